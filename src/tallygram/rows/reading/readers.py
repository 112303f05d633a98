"""Open a file, and hand it to the reader of its format."""

import re
from collections.abc import Iterator
from itertools import chain

from tallygram.rows.reading.arrow import PARQUET_MAGIC, parquet_rows
from tallygram.rows.reading.recognition import recognised
from tallygram.rows.reading.records import Reading, Rows
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import OpenFile, PathLike, format_by_name, model_format, open_input
from tallygram.text.blocks import BLOCK_BYTES, MAX_LINE_BYTES, Block, line_blocks, utf8_reader

_ARCHIVE = re.compile(rb"PK\x03\x04|.{256}\0ustar", re.DOTALL)


def text_blocks(
    source: OpenFile, reading: Reading, longest: int = MAX_LINE_BYTES
) -> Iterator[Block]:
    """The lines of an open file. There is one block even if it is empty."""
    read = utf8_reader(source, reading.encoding)
    start = read(BLOCK_BYTES)
    if model_format(start[:4096]):
        raise TallygramError(
            f"{source.name} is a language model, but text is expected here. "
            "Check the order of the arguments."
        )
    if _ARCHIVE.match(start):
        raise TallygramError(
            f"{source.name} is a zip or tar archive, or an Office file. Unpack it and name the "
            "folder, or save it as text or CSV."
        )
    if not start:
        return iter([Block(source.name, b"", 1)])
    return line_blocks(source.name, read, start, reading.encoding, longest=longest)


def is_parquet(path: PathLike, source: OpenFile, reading: Reading) -> bool:
    with source.reading():
        magic: bytes = source.stream.peek(8)  # type: ignore[attr-defined]
    return (reading.format or format_by_name(path)) == "parquet" or magic.startswith(PARQUET_MAGIC)


def file_rows(path: PathLike, reading: Reading, longest: int = MAX_LINE_BYTES) -> Iterator[Rows]:
    """At least one batch for any file. A line of over `longest` bytes is an error."""
    with open_input(path) as source:
        if is_parquet(path, source, reading):
            yield from parquet_rows(source, reading)
            return
        blocks = text_blocks(source, reading, longest)
        read = recognised(path, first := next(blocks), reading)
        yield from read(chain([first], blocks))
