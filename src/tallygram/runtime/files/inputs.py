"""Find the files that names stand for, and open them for reading."""

import io
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from tallygram.runtime import progress
from tallygram.runtime.errors import TallygramError, notify
from tallygram.runtime.files import sharing
from tallygram.runtime.files.decompression import decompressed
from tallygram.runtime.files.kinds import (
    PathLike,
    compression,
    display_name,
    format_by_name,
    identity,
)

_ABOUT_A_DATASET = re.compile(r"(?i)(readme|licen[cs]e)(\.md|\.txt|\.rst)?|dataset_infos?\.json")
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


class Stamp(NamedTuple):
    """Enough to tell, within one run, that a file is still the same."""

    size: int
    modified: int


def _stamp(path: PathLike) -> Stamp | None:
    if os.fspath(path) == "-" or not os.path.isfile(path):
        return None
    status = os.stat(path)
    return Stamp(status.st_size, status.st_mtime_ns)


@dataclass(frozen=True)
class InputFile:
    """A path that leads to the same file from any process, and prints as the user typed it."""

    typed: str
    location: str
    stamp: Stamp | None  # None for a pipe, which cannot be read twice
    folder: str | None  # the folder that the user named, if the file was found in one

    @staticmethod
    def of(path: PathLike, folder: str | None = None) -> "InputFile":
        if (location := os.fspath(path)) != "-":
            os.stat(path)  # A missing file is noticed now, and not an hour into a job.
            location = os.path.join(os.getcwd(), location)
        _refuse_if_guarded(path)
        return InputFile(os.fspath(path), location, _stamp(path), folder)

    def is_unchanged(self) -> bool:
        """False too on a machine that does not see the file."""
        return _stamp(self) == self.stamp

    def __fspath__(self) -> str:
        return self.location

    def __str__(self) -> str:
        return self.typed


def input_files(paths: Sequence[PathLike]) -> list[InputFile]:
    """The named files, and the data files in the named folders.

    A folder adds no file that is there already, since the pattern `corpus/**` matches both.
    """
    files, taken = [], set(map(os.path.abspath, paths))
    for path in paths:
        if os.fspath(path) == "-" or not os.path.isdir(path):
            files.append(InputFile.of(path))
            continue
        found = _data_files(Path(path))
        new = (file for file in found if os.path.abspath(file) not in taken)
        files += [InputFile.of(file, os.fspath(path)) for file in new]
        taken.update(map(os.path.abspath, found))
    return files


def _data_files(folder: Path) -> list[Path]:
    """Spark and pyarrow start their own files with _, and a dataset has a card and a licence."""
    visible = list(_files_under(folder, set()))
    data = [
        file for file in visible if not re.search(r"(^|/)_", file.relative_to(folder).as_posix())
    ]
    if any(format_by_name(file) for file in data):
        data = [file for file in data if not _ABOUT_A_DATASET.fullmatch(file.name)]
    if not data:
        raise TallygramError(
            f"the folder {display_name(folder)} holds no files, or only hidden ones and ones "
            "that start with _."
        )
    if skipped := sorted(set(visible).difference(data)):
        notify(
            f"Skipped {len(skipped):,} of the files in {display_name(folder)} as not data, such "
            f"as {display_name(skipped[0].name)}. To read such a file, name it."
        )
    return data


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
class OpenFile:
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
def open_input(path: PathLike) -> Iterator[OpenFile]:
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
        yield OpenFile(name, stream, raw)
