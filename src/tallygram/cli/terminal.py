"""What commands print: results on standard output, progress and notices on standard error."""

import logging
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tallygram.cli.streams import discard
from tallygram.runtime import progress
from tallygram.runtime.display import printable, strict_json
from tallygram.runtime.errors import without_secrets
from tallygram.runtime.files import is_standard_output

_QUIET_SECONDS = 0.5


def _remark(text: str) -> None:
    try:
        print(printable(text), file=sys.stderr, flush=True)
    except OSError:  # Nobody reads the remarks, but the job is still wanted.
        discard(sys.stderr)


def complain(message: str) -> None:
    _remark(f"error: {without_secrets(message)}")


def restore_cursor() -> None:
    """A progress bar hides it."""
    if os.isatty(2):
        os.write(2, b"\r\x1b[K\x1b[?25h")


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _remark(record.getMessage())


def show(text: str) -> None:
    print(printable(text))


def show_tokens(line: str) -> None:
    """A pipe or a file gets a model's own bytes, which need not be UTF-8."""
    if sys.stdout.isatty():
        show(line)
    else:
        sys.stdout.buffer.write(f"{line}\n".encode(errors="surrogateescape"))


def show_figures(figures: Mapping[str, Any], as_json: bool, beside: str | None = None) -> None:
    """They go to standard error if the output that they are `beside` takes standard output."""
    width = max(map(len, figures))
    lines = (f"{key.replace('_', ' '):{width}}  {_plain(value)}" for key, value in figures.items())
    text = strict_json(figures) if as_json else printable("\n".join(lines))
    print(text, file=sys.stderr if is_standard_output(beside or "") else sys.stdout)


def _plain(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if 1e-3 < abs(value) < 1e15 else f"{value:.6g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{str(key).replace('_', ' ')} {_plain(v)}" for key, v in value.items())
    if isinstance(value, list):
        return (" | " if value and isinstance(value[0], list) else " ").join(map(_plain, value))
    return "unknown" if value is None else str(value)


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[None]:
    """Show the progress of whatever runs inside, if it takes a while and a person is watching."""
    if not (wanted and sys.stderr.isatty()):
        yield
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, began, current = bar.add_task(""), time.monotonic(), ""

    def listen(stage: str, done: float, total: float | None) -> None:
        nonlocal current, task
        if stage != current:
            bar.remove_task(task)
            current, task = stage, bar.add_task(escape(printable(stage)), total=total)
        bar.update(task, completed=done)
        if time.monotonic() - began > _QUIET_SECONDS:
            bar.start()

    token = progress.listener.set(listen)
    try:
        yield
    finally:
        progress.listener.reset(token)
        if bar.live.is_started:
            bar.stop()


@contextmanager
def running(output: str | None, scheduler: str | None, threads: int | None) -> Iterator[Any]:
    """A cluster's client or None, under a progress bar unless the results go to the same screen."""
    from tallygram.runtime.cluster import connect

    shares_screen = is_standard_output(output or "") and sys.stdout.isatty()
    with progress_bar(not shares_screen), connect(scheduler, threads) as client:
        yield client
