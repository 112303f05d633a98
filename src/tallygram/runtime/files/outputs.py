"""Write a file so that it appears whole or not at all, and never in place of an input."""

import errno
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import xxhash
from xopen import xopen

from tallygram.runtime import progress, scratch
from tallygram.runtime.errors import OptionError, TallygramError, import_extra
from tallygram.runtime.files import remote, sharing
from tallygram.runtime.files.inputs import InputFile
from tallygram.runtime.files.kinds import PathLike, compression, extension, identity, url_of

_MAX_LINKS = 40
_ARCHIVES = ".7z .br .lz .lz4 .lzma .lzo .rar .snappy .tar .tbz2 .tgz .txz .zip"
_OTHER_FORMATS = (
    ".arrow .avro .db .doc .docx .dta .feather .h5 .hdf5 .jpg .npy .npz .numbers .ods .orc .pdf "
    ".pickle .pkl .png .rds .sav .sqlite .xls .xlsb .xlsm .xlsx"
)
# Other programs would trust these endings, and fail on what we write.
_ADVICE_BY_ENDING = {
    **dict.fromkeys(_ARCHIVES.split(), "To compress, end the name in .gz, .bz2, .xz or .zst."),
    **dict.fromkeys(_OTHER_FORMATS.split(), "Name a .csv (for Excel), .tsv, .jsonl or .parquet."),
}


def _descriptor(path: PathLike) -> int | None:
    """The number of the open file that a name such as `-`, /dev/stdout or /dev/fd/3 stands for."""
    if (name := os.fspath(path)) == "-":
        return 1
    for _ in range(_MAX_LINKS):
        folder, last = os.path.split(name)
        if last.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(last)
        if not os.path.islink(name):
            break
        name = os.path.join(folder, os.readlink(name))
    return None


def is_standard_output(path: PathLike) -> bool:
    return _descriptor(path) == 1


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    inputs = list(inputs)
    if (descriptor := _descriptor(path)) is None:
        _check_name(path)
        check_outside(path, inputs)
    if (written := identity(path if descriptor is None else descriptor)) is None:
        return
    for source in inputs:
        if identity(0 if os.fspath(source) == "-" else source) == written:
            name = "standard output" if descriptor == 1 else path
            raise TallygramError(f"{name} is also an input. Choose another name for the output.")


def make_folder_for(path: PathLike) -> None:
    if not url_of(path):  # An object store has no folders.
        os.makedirs(os.path.dirname(path), exist_ok=True)


def check_outside(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuse an output that the next run would take for an input."""
    for folder in filter(None, {getattr(each, "folder", None) for each in inputs}):
        if Path(path).resolve().is_relative_to(Path(folder).resolve()):
            raise OptionError(
                f"{path} is within the input {folder}, so the next run would read it as input "
                "too. Choose a place outside that folder."
            )


def _check_name(path: PathLike) -> None:
    if os.path.isdir(path) or (url_of(path) or "").endswith("/"):
        raise OptionError(f"{path} is a folder. Name a file to write.")
    if advice := _ADVICE_BY_ENDING.get(extension(path)):
        raise OptionError(f"{path}: Tallygram does not write {extension(path)} files. {advice}")
    if url := url_of(path):
        remote.check_writable(url.rpartition("/")[0])
        return
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise TallygramError(f"{path}: the folder {folder} does not exist. Create it first.")
    if is_pipe_or_device(path):
        return
    if not os.access(os.path.dirname(os.path.realpath(path)), os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    if sharing.is_held(os.fspath(path)):
        raise TallygramError(f"{path} is open in a program. Close it there, or use another name.")


def is_pipe_or_device(path: PathLike) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def open_output(path: PathLike, drafts: PathLike | None = None) -> Iterator[BinaryIO]:
    """Write a file, compressed if its name says so. It takes that name only once it is whole.

    Until then it is hidden beside its place, or in `drafts`, a folder on the same file system.
    """
    check_output(path)
    kind = compression(path)
    with (
        _destination(path, drafts) as raw,
        xopen(raw, "wb", threads=0, format=kind) if kind else nullcontext(raw) as stream,
    ):
        if kind == "zst":  # With no write at all, it would leave no frame, and so no sound file.
            getattr(stream, "raw", stream).write(b"")
        yield stream
    if os.fspath(path) == "-":
        raw.flush()


def _destination(path: PathLike, drafts: PathLike | None) -> AbstractContextManager[BinaryIO]:
    if (descriptor := _descriptor(path)) == 1:
        sys.stdout.flush()
    if os.fspath(path) == "-":
        return nullcontext(sys.stdout.buffer)
    if url := url_of(path):
        return _uploaded(url)
    if descriptor is not None:  # Opened afresh, a file behind `>>` would lose what it holds.
        return open(descriptor, "wb", closefd=False)
    return open(path, "wb") if is_pipe_or_device(path) else _whole_file(path, drafts)


@contextmanager
def _whole_file(path: PathLike, drafts: PathLike | None) -> Iterator[BinaryIO]:
    target, mark = Path(os.path.realpath(path)), os.urandom(6).hex()
    partial = os.path.join(drafts or target.parent, f".{target.name[:50]}.{mark}.partial")
    try:
        with scratch.create(partial, lambda name: open(name, "x+b", opener=sharing.opener)) as raw:
            if target.exists():
                shutil.copymode(target, partial)
            yield raw
            if target.exists():  # Or a power cut could leave neither the old file nor the new.
                _sync(raw)
        try:
            sharing.replace(partial, str(target))
        except OSError as error:
            shutil.move(partial, spare := target.with_name(f"new-{mark}-{target.name[-50:]}"))
            raise TallygramError(
                f"{path} cannot be replaced ({error.strerror}). The result is whole, in {spare}"
            ) from error
    except OSError as error:
        if error.errno and error.filename in (None, partial):
            error.filename = os.fspath(path)
        raise
    finally:
        scratch.remove(partial)


@contextmanager
def _uploaded(url: str) -> Iterator[BinaryIO]:
    """It is written to a temporary file first, so a job that fails sends nothing."""
    draft = os.path.join(tempfile.gettempdir(), f"tallygram-{os.urandom(6).hex()}")
    scratch.create(draft, lambda name: os.mkdir(name, 0o700))
    try:
        with open(file := os.path.join(draft, "output"), "x+b", opener=sharing.opener) as raw:
            yield raw
        remote.upload(file, url)
    finally:
        scratch.remove(draft)


def local_copy(path: PathLike) -> PathLike:
    """The file itself, unless it is at a URL. That is downloaded once for each of its versions."""
    if not (url := url_of(path)):
        return path
    cache = os.environ.get("TALLYGRAM_CACHE") or import_extra("platformdirs").user_cache_dir(
        "tallygram"
    )
    source = InputFile.of(url)
    version = xxhash.xxh3_128_hexdigest(repr([url, source.stamp]).encode())
    copy = Path(cache, version, re.sub(r"[^\w.-]", "_", source.relative_path.name[-100:]))
    # If the server tells no version, nothing shows that an earlier copy is still right.
    if not (source.stamp and source.stamp.version and copy.exists()):
        copy.parent.mkdir(parents=True, exist_ok=True)
        with remote.Download(url) as download, _whole_file(copy, None) as file:
            while data := download.read(1 << 20):
                file.write(data)
                progress.report(f"Downloading {copy.name}", download.tell(), download.size)
    return replace(source, location=str(copy))  # Messages still name the URL.


def _sync(file: BinaryIO) -> None:
    file.flush()
    try:
        os.fsync(file.fileno())
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems cannot.
            raise
