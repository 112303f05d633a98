"""The command line: a thin layer over the Python API. Commands import it late, for a quick --help."""

import gc
import logging
import os
import signal
import sys
from types import FrameType
from typing import Annotated, Any, NoReturn

import typer

from tallygram import __version__
from tallygram.cli import lab, models, score, train
from tallygram.cli.terminal import Notices, complain
from tallygram.errors import OptionError, TallygramError

app = typer.Typer(
    help="Fast n-gram language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    lab.lab,
    train.train,
    score.perplexity,
    score.score,
    models.info,
    models.convert,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tallygram {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


class _Stopped(BaseException):
    """A signal, raised so that `with` blocks remove their temporary files."""


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)  # A second one does not wait for the clean-up.
    raise _Stopped(number)


def _raise_again(unraisable: Any) -> None:
    """A signal that lands in a finalizer or in a callback from LLVM would otherwise be lost."""
    if not isinstance(unraisable.exc_value, _Stopped):
        sys.__unraisablehook__(unraisable)
        return
    import threading

    number = unraisable.exc_value.args[0]
    signal.signal(number, _stop)
    threading.Timer(0.02, os.kill, (os.getpid(), number)).start()


def _run() -> object:
    """The exit status."""
    try:
        try:
            app(prog_name="tallygram")
        finally:
            sys.stdout.flush()
    except SystemExit as ending:
        return ending.code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except TallygramError as error:
        complain(str(error))
        return 2 if isinstance(error, OptionError) else 1
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        advice = {
            FileNotFoundError: " Check the name and the current folder.",
            IsADirectoryError: " Name the files in it, as in folder/*.txt.",
        }
        complain(f"{place}{error.strerror or error}.{advice.get(type(error), '')}")
        return 1
    except MemoryError:
        complain("out of memory. To train within a limit, give --memory.")
        return 1
    return 0


def main() -> NoReturn:
    # We call no BLAS routine that gains from threads, and starting them slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage; collecting after them is a tenth of a small job.
    gc.set_threshold(200_000)
    logging.getLogger("tallygram").addHandler(Notices())
    logging.getLogger("tallygram").propagate = False
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    sys.unraisablehook = _raise_again
    try:
        status = _run()
    except _Stopped as stopped:
        complain("interrupted. No unfinished output was kept.")
        os._exit(128 + stopped.args[0])  # Without waiting for threads that are compiling.
    gc.freeze()
    sys.exit(status)  # type: ignore[arg-type]
