"""The share of a command's user time that its main thread takes. Usage: FOLDER [JOB...]

That part is not divided among threads, so it bounds what more cores can gain. FOLDER is one that
run.py has made, such as WORK/22M. Each job first runs on a small text, so start-up is left out.
"""

import contextlib
import os
import resource
import statistics
import sys

from tallygram.cli import app
from tallygram.runtime.allocator import keep_freed_memory

JOBS = {
    "train": "train {}train.txt --order 5 -o out.tally",
    "count --top": "count {}train.txt --top 500",
    "count": "count {}train.txt",
    "prune": "prune {}m.tally -o out.tally --threshold 1e-7",
    "score --per token": "score {0}m.tally {0}test.txt --per token",
    "perplexity": "perplexity {0}m.tally {0}test.txt",
}
CORES = 16


def seconds(arguments):
    """User time of this thread and of all threads, and the system time of all."""

    def used():
        own, whole = map(resource.getrusage, (resource.RUSAGE_THREAD, resource.RUSAGE_SELF))
        return own.ru_utime, whole.ru_utime, whole.ru_stime

    with contextlib.suppress(FileNotFoundError):
        os.unlink("out.tally")
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
        before = used()
        app(arguments.split(), standalone_mode=False)
        return [after - earlier for after, earlier in zip(used(), before, strict=True)]


def main(folder, *names):
    os.chdir(folder)
    keep_freed_memory()  # as commands do
    print(f"| job | user time | system time | main thread | estimate for {CORES} cores |")
    print("| --- | --- | --- | --- | --- |")
    for name in names or JOBS:
        seconds(JOBS[name].format("../10k/"))
        runs = [seconds(JOBS[name].format("")) for _ in range(int(os.environ.get("RUNS", 3)))]
        own, user, system = map(statistics.median, zip(*runs, strict=True))
        gain = 1 / (own / user + (1 - own / user) / CORES)
        print(f"| `{name}` | {user:.1f} s | {system:.1f} s | {own / user:.0%} | {gain:.1f}× |")


if __name__ == "__main__":
    main(*sys.argv[1:])
