"""What a file's name, or its first bytes, say that it is."""

import os
import re
from pathlib import Path

PathLike = str | os.PathLike[str]

COMPRESSIONS = {
    ".gz": "gz", ".gzip": "gz", ".bz2": "bz2", ".bzip2": "bz2", ".xz": "xz",
    ".zst": "zst", ".zstd": "zst",
}  # fmt: skip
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


def compression(path: PathLike) -> str | None:
    """The one that the name's ending asks for, in any capitals."""
    return COMPRESSIONS.get(Path(path).suffix.lower())


def extension(path: PathLike) -> str:
    """The ending that tells a file's format: ".csv" for "Table.CSV.gz"."""
    name = Path(path)
    return (Path(name.stem) if compression(name) else name).suffix.lower()
