"""Standard output and standard error, made to behave alike on every platform."""

import errno
import io
import os
import sys
from contextlib import suppress
from typing import Any, TextIO


class _Redirected(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if os.name == "nt" and error.errno == errno.EINVAL:  # its word for a closed pipe
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
            raise


def _prepared(stream: Any) -> TextIO:
    if stream is None:  # It was closed, as by 2>&-.
        return open(os.devnull, "w", encoding="utf-8")
    if stream.isatty():
        stream.reconfigure(errors="backslashreplace")
        return stream
    buffer = io.BufferedWriter(_Redirected(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(
        buffer, "utf-8", "backslashreplace", newline="\n", line_buffering=stream.line_buffering
    )


def _widen_pipe(descriptor: int) -> None:
    """In Linux's usual 64 kB, the two ends spend much of their time waking each other."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # It is no pipe, or the system allows no more.
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)


def prepare_streams() -> None:
    """A pipe or a file gets UTF-8 and plain line feeds. A terminal keeps its own encoding."""
    sys.stdin = sys.stdin or open(os.devnull, encoding="utf-8")  # noqa: SIM115
    sys.stdout, sys.stderr = _prepared(sys.stdout), _prepared(sys.stderr)
    _widen_pipe(1)


def flush_standard_output() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        discard(sys.stdout)
        error.filename = "standard output"
        raise


def discard(stream: TextIO) -> None:
    """For a stream that takes no more: Python would fail again when it flushes it at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
