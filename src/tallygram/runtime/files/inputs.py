"""Find the files that names stand for, and open them for reading."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from tallygram.runtime import progress
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import sharing
from tallygram.runtime.files.decompression import decompressed
from tallygram.runtime.files.kinds import PathLike, compression, display_name, identity

_guarded: set[tuple[int, int]] = set()


def guard_standard_output() -> None:
    """From now on, refuse to read the file that standard output goes to. Commands call this."""
    if (file := identity(1)) is not None:
        _guarded.add(file)


def _refuse_if_guarded(path: PathLike) -> None:
    if _guarded and identity(0 if os.fspath(path) == "-" else path) in _guarded:
        raise TallygramError(
            f"{display_name(path)} is an input, but standard output goes to it too. "
            "Redirect the output to another file."
        )


def input_files(paths: Iterable[PathLike]) -> list[PathLike]:
    """With each folder replaced by its files. A missing one is found now, not an hour into a job.

    A folder adds no file that is there already: the pattern `corpus/**` matches both.
    """
    named = list(paths)
    files, taken = list[PathLike](), set(map(os.path.abspath, named))
    for path in named:
        if os.fspath(path) == "-" or not os.path.isdir(path):
            files.append(path)
            continue
        if not (found := list(_files_under(Path(path), set()))):
            raise TallygramError(f"the folder {display_name(path)} holds no files but hidden ones.")
        files += [file for file in found if os.path.abspath(file) not in taken]
        taken.update(map(os.path.abspath, found))
    for path in files:
        if os.fspath(path) != "-":
            os.stat(path)
        _refuse_if_guarded(path)
    return files


def _files_under(folder: Path, visited: set[str]) -> Iterator[Path]:
    if (real := os.path.realpath(folder)) in visited:  # Links may lead in a circle.
        return
    visited.add(real)
    for name in sorted(name for name in os.listdir(folder) if not name.startswith(".")):
        status = os.stat(folder / name)
        if getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN:
            continue
        if stat.S_ISDIR(status.st_mode):
            yield from _files_under(folder / name, visited)
        elif stat.S_ISREG(status.st_mode):
            yield folder / name


class Stamp(NamedTuple):
    """Enough to recognise a file within one run."""

    size: int
    modified: int


def can_be_reread(path: PathLike) -> bool:
    return os.fspath(path) != "-" and os.path.isfile(path)


def input_stamp(path: PathLike) -> Stamp | None:
    if not can_be_reread(path):
        return None
    status = os.stat(path)
    return Stamp(status.st_size, status.st_mtime_ns)


class _Pipe(io.RawIOBase):
    """It never claims to be seekable, as Windows' pipes do, and a peek waits for enough bytes."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._ended = stream, False

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def readinto(self, buffer: Any) -> int:
        size = 0 if self._ended else self._stream.readinto(buffer)
        self._ended = size < len(buffer)  # A terminal would wait for another Ctrl-D.
        return size


@contextmanager
def _naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (TallygramError, MemoryError):
        raise
    except Exception as error:  # Each compression library has its own classes.
        raise TallygramError(
            f"{name}: the file ends early or is damaged ({error}). Get a fresh copy."
        ) from error


@dataclass
class Input:
    """A file open for reading, decompressed."""

    name: str
    stream: BinaryIO
    raw: BinaryIO

    @property
    def can_be_mapped(self) -> bool:
        return self.stream is self.raw and self.raw.seekable()

    def read(self, size: int) -> bytes:
        with self.reading():
            return self.stream.read(size)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report progress, and name the file when its compression is broken."""
        with _naming_damage(self.name):
            yield
        if self.raw.seekable():
            progress.report(self.name, self.raw.tell(), os.fstat(self.raw.fileno()).st_size)
        else:
            progress.report(self.name, 0, None)


@contextmanager
def open_input(path: PathLike) -> Iterator[Input]:
    _refuse_if_guarded(path)
    name = display_name(path)
    with ExitStack() as stack:
        raw: Any
        if os.fspath(path) == "-":
            raw = sys.stdin.buffer
        elif os.path.isdir(path):
            raise TallygramError(f"{name} is a folder, but one file is expected here.")
        else:
            raw = stack.enter_context(open(path, "rb", opener=sharing.opener))
        if not stat.S_ISREG(os.fstat(raw.fileno()).st_mode):
            raw = io.BufferedReader(_Pipe(raw))
        with _naming_damage(name):
            stream = decompressed(raw, compression(path))
        yield Input(name, stream, raw)
