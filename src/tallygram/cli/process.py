"""The process that a command owns: its settings, its signals and its exit status."""

import atexit
import gc
import logging
import os
import signal
import sys
import threading
from types import FrameType
from typing import NoReturn

import click

from tallygram.cli.streams import discard, flush_standard_output, prepare_streams
from tallygram.cli.terminal import Notices, complain, restore_cursor
from tallygram.runtime import scratch
from tallygram.runtime.allocator import keep_freed_memory
from tallygram.runtime.display import printable
from tallygram.runtime.errors import OptionError, TallygramError, interface
from tallygram.runtime.files import guard_standard_output
from tallygram.runtime.progress import cold_start

_AMPLE_MEMORY = 1 << 31


def _stopping_signals() -> list[signal.Signals]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform == "win32":
        numbers.append(signal.SIGBREAK)
    elif signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    return numbers


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    for each in _stopping_signals():  # A second Ctrl-C must not break into the cleaning.
        signal.signal(each, lambda number, frame: None)
    try:
        left = scratch.remove_all()
        restore_cursor()
        files = f"Delete what is left: {', '.join(left)}" if left else "No temporary file is left"
        message = f"error: interrupted. {files}. Standard output or a pipe may be cut short.\n"
        # Not through sys.stderr, whose lock the job may hold.
        os.write(2, printable(message).encode(errors="backslashreplace"))
    finally:  # The terminal may have gone.
        os._exit(128 + number)


def _run(app: click.Group) -> int | str:
    """The exit status, as `sys.exit` takes it."""
    try:
        try:
            # On Windows, Click would expand * and %PATH% even in a prompt or a context.
            status = app(prog_name="tallygram", standalone_mode=False, windows_expand_args=False)
        finally:
            flush_standard_output()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "tallygram"
        complain(f"{error.format_message()}\nSee: {command} --help")
        return 2
    except SystemExit as error:
        return error.code or 0
    except BrokenPipeError:
        discard(sys.stdout)
        return 0
    except TallygramError as error:
        complain(str(error))
        return 2 if isinstance(error, OptionError) else 1
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        missing = isinstance(error, FileNotFoundError)
        advice = " Check the name and the current folder." if missing else ""
        complain(f"{place}{error.strerror or error}.{advice}")
        return 1
    except MemoryError:
        complain("out of memory. To train within a limit, give --memory.")
        return 1
    return status or 0


def _compile_ahead() -> None:
    """On a first run, let another core compile what this command or the next will need."""
    from tallygram import warming
    from tallygram.runtime.budget import available_memory
    from tallygram.runtime.workers import usable_cores

    if usable_cores() > 1 and available_memory() > _AMPLE_MEMORY:
        atexit.register(warming.start(warming.ahead).kill)


def run_process(app: click.Group) -> NoReturn:
    # We call no BLAS routine that gains from threads, and starting them slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba and NLTK import these if they are installed, for features that we never use. That
    # would double the time of a small job.
    for unused in ("scipy", "sklearn"):
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    # Imports make many objects and no garbage; collecting after them is a tenth of a small job.
    gc.set_threshold(200_000)
    keep_freed_memory()
    interface.is_command_line = True
    cold_start.listener = _compile_ahead
    logging.getLogger("tallygram").addHandler(Notices())
    logging.getLogger("tallygram").propagate = False
    prepare_streams()
    guard_standard_output()
    for number in _stopping_signals():
        signal.signal(number, _stop)
    # Python handles signals on the main thread, and only between calls. So the job runs on
    # another, and Ctrl-C need not wait for a long sort or for the compiler.
    statuses: list[int | str] = []
    job = threading.Thread(target=lambda: statuses.append(_run(app)))
    job.start()
    while job.is_alive():
        job.join(0.02)  # Windows does not end a wait for a signal.
    gc.freeze()
    sys.exit(statuses[0] if statuses else 1)
