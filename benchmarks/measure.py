"""Time whole processes, with their peak memory."""

import os
import statistics
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MB = 1 << 20


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak: float  # resident MB, mapped files included
    anonymous: float  # MB, sampled 20 times a second
    disk: float  # the most MB that the file system held beyond what it had before


def once(command: str, folder: Path) -> Measurement:
    """Run a shell command. If it writes a file `seconds`, that is its time instead."""
    own_time, done = folder / "seconds", threading.Event()
    for old in (own_time, *folder.glob("out.*")):  # Deleting an old output is no part of a job.
        old.unlink(missing_ok=True)
    os.sync()  # so that an earlier command's writes do not slow this one
    anonymous, disk = [0], [psutil.disk_usage(str(folder)).used]
    with open(folder / "errors.log", "w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            ["bash", "-c", command], cwd=folder, stdout=subprocess.DEVNULL, stderr=errors
        )

        def watch():
            with suppress(psutil.Error):
                watched = psutil.Process(process.pid)
                while not done.wait(0.05):
                    usage = watched.memory_info()
                    anonymous.append(usage.rss - usage.shared)
                    disk.append(psutil.disk_usage(str(folder)).used)

        threading.Thread(target=watch).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        done.set()
        if status:
            errors.seek(0)
            raise RuntimeError(f"{command} failed:\n{errors.read()[-2000:]}")
    seconds = float(own_time.read_text()) if own_time.exists() else seconds
    written = (max(disk) - disk[0]) / MB
    return Measurement(seconds, usage.ru_maxrss / 1024, max(anonymous) / MB, written)


def median(command: str, folder: Path, patience: float = 10) -> Measurement:
    """Of three runs; or one run, if that takes longer than `patience` seconds."""
    start, runs = time.perf_counter(), [once(command, folder)]
    if time.perf_counter() - start < patience:
        runs += [once(command, folder), once(command, folder)]
    return Measurement(
        statistics.median(run.seconds for run in runs),
        max(run.peak for run in runs),
        max(run.anonymous for run in runs),
        runs[0].disk,
    )
