"""Find the files that names stand for, and open them for reading."""

import io
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from tallygram.runtime import progress
from tallygram.runtime.errors import TallygramError, notify, without_secrets
from tallygram.runtime.files import remote, sharing
from tallygram.runtime.files.decompression import decompressed
from tallygram.runtime.files.kinds import (
    PathLike,
    Stamp,
    compression,
    display_name,
    format_by_name,
    identity,
    url_of,
)

_ABOUT_A_DATASET = re.compile(r"(?i)(readme|licen[cs]e)(\.md|\.txt|\.rst)?|dataset_infos?\.json")
_DOWNLOAD_BYTES = 1 << 20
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


def stamp_of(path: PathLike) -> Stamp | None:
    """None for what is missing, or is no regular file."""
    if url := url_of(path):
        with suppress(FileNotFoundError):
            return remote.stamp(url)
    if url or os.fspath(path) == "-" or not os.path.isfile(path):
        return None
    status = os.stat(path)
    return Stamp(status.st_size, status.st_mtime_ns)


@dataclass(frozen=True)
class InputFile:
    """A path that leads to the same file from any process, and prints as the user typed it."""

    typed: str
    location: str = field(repr=False)  # A URL may hold a password.
    stamp: Stamp | None  # None for a pipe, which cannot be read twice
    folder: str | None  # the folder that the user named, if the file was found in one

    @staticmethod
    def of(path: PathLike, folder: str | None = None) -> "InputFile":
        """A missing file is noticed now, and not an hour into a job."""
        if url := url_of(path):
            return _at_url(url, remote.stamp(url))
        if (location := os.fspath(path)) != "-":
            os.stat(path)
            location = os.path.join(os.getcwd(), location)
        _refuse_if_guarded(path)
        return InputFile(os.fspath(path), location, stamp_of(path), folder)

    @property
    def relative_path(self) -> Path:
        """Below the folder that was named, or else just the file's name."""
        path = Path(self.typed)
        return path.relative_to(self.folder or path.parent)

    def is_unchanged(self) -> bool:
        """False too on a machine that does not see the file."""
        return self.stamp is None or stamp_of(self) == self.stamp

    def __fspath__(self) -> str:
        return self.location

    def __str__(self) -> str:
        return self.typed


def input_files(paths: Sequence[PathLike]) -> list[InputFile]:
    """The named files, and the data files in the named folders.

    A folder adds no file that is there already, since the pattern `corpus/**` matches both.
    """
    paths = [match for path in paths for match in _matches(path) or [path]]
    files, taken = [], set(map(os.path.abspath, paths))
    for path in paths:
        if isinstance(path, InputFile):
            files.append(path)
        elif (found := _files_in(path)) is None:
            files.append(InputFile.of(path))
        else:
            files += [file for file in found if os.path.abspath(file) not in taken]
            taken.update(map(os.path.abspath, found))
    return files


def _matches(path: PathLike) -> list[PathLike]:
    """No shell expands a pattern in a URL. The listing has the stamps, which saves requests."""
    stamps = remote.matches(url) if (url := url_of(path)) else {}
    return [name if name.endswith("/") else _at_url(name, stamps[name]) for name in stamps]


def _at_url(url: str, stamp: Stamp | None, folder: str | None = None) -> InputFile:
    return InputFile(without_secrets(url), url, stamp, folder and without_secrets(folder))


def _files_in(path: PathLike) -> list[InputFile] | None:
    """None unless this is a folder."""
    if url := url_of(path):
        if (stamps := remote.files_below(url)) is None:
            return None
        return _data_files(url, [_at_url(name, stamps[name], url) for name in stamps])
    if os.fspath(path) == "-" or not os.path.isdir(path):
        return None
    found = _files_under(Path(path), set())
    return _data_files(path, [InputFile.of(file, os.fspath(path)) for file in found])


def _data_files(folder: PathLike, files: list[InputFile]) -> list[InputFile]:
    """Spark and pyarrow start their own files with _, and a dataset has a card and a licence."""
    data = [file for file in files if not re.search(r"(^|/)[_.]", file.relative_path.as_posix())]
    if any(map(format_by_name, data)):
        data = [file for file in data if not _ABOUT_A_DATASET.fullmatch(file.relative_path.name)]
    if not data:
        raise TallygramError(
            f"the folder {display_name(folder)} holds no files, or only hidden ones and ones "
            "that start with _."
        )
    if skipped := set(files).difference(data):
        notify(
            f"Skipped {len(skipped):,} of the files in {display_name(folder)} as not data, such "
            f"as {min(map(display_name, skipped))}. To read such a file, name it."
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
    size: int | None  # of `raw`; None for a pipe

    @property
    def is_seekable(self) -> bool:
        return self.stream is self.raw and self.raw.seekable()

    def read(self, size: int) -> bytes:
        with self.reading():
            return self.stream.read(size)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report progress, and name the file when its compression is broken."""
        with _naming_damage(self.name):
            yield
        progress.report(self.name, self.raw.tell() if self.size else 0, self.size)


@contextmanager
def open_input(path: PathLike) -> Iterator[OpenFile]:
    _refuse_if_guarded(path)
    name = display_name(path)
    with ExitStack() as stack:
        raw: Any
        if url := url_of(path):
            raw = stack.enter_context(io.BufferedReader(remote.Download(url), _DOWNLOAD_BYTES))
            size = raw.raw.size
        elif os.fspath(path) != "-" and os.path.isdir(path):
            raise TallygramError(f"{name} is a folder, but one file is expected here.")
        else:
            is_piped = os.fspath(path) == "-"
            raw = (
                sys.stdin.buffer
                if is_piped
                else stack.enter_context(open(path, "rb", opener=sharing.opener))
            )
            size = (status := os.fstat(raw.fileno())).st_size
            if not stat.S_ISREG(status.st_mode):
                raw, size = io.BufferedReader(_Pipe(raw)), None
        with _naming_damage(name):
            stream = decompressed(raw, compression(path))
        yield OpenFile(name, stream, raw, size)
