"""Users' files: inputs that may be compressed, and outputs that appear whole or not at all."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from tallygram.runtime import progress, scratch
from tallygram.runtime.errors import OptionError, TallygramError

PathLike = str | os.PathLike[str]

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
NATIVE_MAGIC = b"\x89TALLY\r\n"
KENLM_MAGIC = b"mmap lm http://kheafield.com/code"
ARPA_HEADER = re.compile(rb"(?:\A|[\r\n])(?:\xef\xbb\xbf)?[ \t]*\\data\\\s*?[\r\n]\s*(?=ngram\s)")


def model_format(start: bytes) -> str | None:
    """The model format that a file with this beginning has, if any."""
    if start.startswith(NATIVE_MAGIC):
        return "native"
    if start.startswith(KENLM_MAGIC):
        return "kenlm"
    return "arpa" if b"\\data\\" in start and ARPA_HEADER.search(start) else None


def display_name(path: PathLike) -> str:
    name = os.fsencode(path).decode(errors="replace")
    return "standard input" if name == "-" else name


def extension(path: PathLike) -> str:
    """The ending that tells a file's format: ".csv" for "Table.CSV.gz"."""
    name = Path(path)
    return (Path(name.stem) if name.suffix in COMPRESSIONS else name).suffix.lower()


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
        try:
            yield
        except (TallygramError, MemoryError):
            raise
        except Exception as error:  # Each compression library has its own classes.
            raise TallygramError(
                f"{self.name}: the file ends early or is damaged ({error}). Get a fresh copy."
            ) from error
        if self.raw.seekable():
            progress.report(self.name, self.raw.tell(), os.fstat(self.raw.fileno()).st_size)
        else:
            progress.report(self.name, 0, None)


@contextmanager
def open_input(path: PathLike) -> Iterator[Input]:
    with ExitStack() as stack:
        raw = sys.stdin.buffer if os.fspath(path) == "-" else stack.enter_context(open(path, "rb"))
        stream = xopen(raw, "rb", threads=0)
        yield Input(display_name(path), stream, raw)


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    if os.fspath(path) == "-":
        return
    if os.path.isdir(path):
        raise OptionError(f"{path} is a folder. Name a file to write.")
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise TallygramError(f"{path}: the folder {folder} does not exist. Create it first.")
    if not os.path.isfile(path):
        return
    for source in inputs:
        try:
            status = os.fstat(0) if os.fspath(source) == "-" else os.stat(source)
        except OSError:
            continue  # Whoever reads it will say what is wrong.
        if os.path.samestat(status, os.stat(path)):
            raise TallygramError(f"{path} is also an input. Choose another name for the output.")


@contextmanager
def open_output(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file, compressed if its name says so. It takes that name only once it is whole."""
    if os.fspath(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    check_output(path)
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.partial")
    compression = Path(path).suffix[1:] if Path(path).suffix in COMPRESSIONS else None
    try:
        with (
            scratch.create(str(partial), lambda name: open(name, "x+b")) as raw,
            xopen(raw, "wb", threads=0, format=compression) as compressed,
        ):
            if target.exists():
                shutil.copymode(target, partial)
            yield compressed
        os.replace(partial, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = os.fspath(path)
        raise
    finally:
        scratch.remove(str(partial))
