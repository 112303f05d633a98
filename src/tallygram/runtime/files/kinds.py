"""What a file is: by its name, by its first bytes, and to the system."""

import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from tallygram.runtime.errors import without_secrets

PathLike = str | os.PathLike[str]

COMPRESSIONS = {
    ".gz": "gz", ".gzip": "gz", ".bz2": "bz2", ".bzip2": "bz2", ".xz": "xz",
    ".zst": "zst", ".zstd": "zst",
}  # fmt: skip
_TABLE_FORMATS = {
    ".tsv": "tsv", ".tab": "tsv", ".csv": "csv", ".parquet": "parquet", ".pq": "parquet",
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl",
}  # fmt: skip
# The kinds of URL, and the package through which fsspec reads each.
DRIVERS = {
    "s3": "s3fs", "gs": "gcsfs", "hf": "huggingface_hub", "http": "aiohttp", "https": "aiohttp",
}  # fmt: skip
# pathlib makes "s3:/bucket" of "s3://bucket", and on Windows it turns the slashes round.
_URL = re.compile(rf"({'|'.join(DRIVERS)}):[/\\]+(.*)", re.DOTALL)
NATIVE_MAGIC = b"\x89TALLY\r\n"
KENLM_MAGIC = b"mmap lm http://kheafield.com/code"
ARPA_HEADER = re.compile(rb"(?:\A|[\r\n])(?:\xef\xbb\xbf)?[ \t]*\\data\\\s*?[\r\n]\s*(?=ngram\s)")


def url_of(path: PathLike) -> str | None:
    match = _URL.match(os.fspath(path))
    return match and f"{match[1]}://{match[2].replace(os.sep, '/')}"


def model_format(start: bytes) -> str | None:
    """The model format that a file with this beginning has, if any."""
    if start.startswith(NATIVE_MAGIC):
        return "native"
    if start.startswith(KENLM_MAGIC):
        return "kenlm"
    return "arpa" if b"\\data\\" in start and ARPA_HEADER.search(start) else None


def identity(file: PathLike | int) -> tuple[int, int] | None:
    """What tells a regular file from all others, under any of its names or descriptors."""
    if not isinstance(file, int) and (url := url_of(file)):
        return 0, hash(url)
    try:
        status = os.stat(file)
    except OSError:
        return None
    # Some of Windows' network drives number every file 0.
    is_known = stat.S_ISREG(status.st_mode) and status.st_ino != 0
    return (status.st_dev, status.st_ino) if is_known else None


def display_name(path: PathLike) -> str:
    name = os.fsencode(getattr(path, "typed", path)).decode(errors="replace")
    return "standard input" if name == "-" else without_secrets(name)


def _name(path: PathLike) -> Path:
    return Path(without_secrets(os.fspath(path)))  # A URL's ending stands before its query.


def compression(path: PathLike) -> str | None:
    """The one that the name's ending asks for, in any capitals."""
    return COMPRESSIONS.get(_name(path).suffix.lower())


def extension(path: PathLike) -> str:
    """The ending that tells a file's format: ".csv" for "Table.CSV.gz"."""
    name = _name(path)
    return (Path(name.stem) if compression(name) else name).suffix.lower()


def format_by_name(path: PathLike) -> str | None:
    """The format of table that a name asks for, if any."""
    return _TABLE_FORMATS.get(extension(path))


class Stamp(NamedTuple):
    """Enough to tell that a file is still the same."""

    size: int
    version: int | str | None  # a local file's time of change, or what its store says of a URL
