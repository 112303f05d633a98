"""Open a file, and hand it to the reader of its format."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from tallygram.rows.reading import parquet
from tallygram.rows.reading.delimited import delimited_rows
from tallygram.rows.reading.json_lines import JsonRows
from tallygram.rows.reading.recognition import delimiter_of, is_json_lines, refuse_counts
from tallygram.rows.reading.records import PlainRows, Reading, Rows
from tallygram.rows.tables import format_by_name
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import Input, PathLike, model_format, open_input
from tallygram.text.blocks import BLOCK_BYTES, MAX_LINE_BYTES, Block, line_blocks, utf8_reader

_ARCHIVE = re.compile(rb"PK\x03\x04|.{256}\0ustar", re.DOTALL)


def text_blocks(source: Input, reading: Reading, longest: int = MAX_LINE_BYTES) -> Iterator[Block]:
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


def is_parquet(path: PathLike, source: Input) -> bool:
    with source.reading():
        magic: bytes = source.stream.peek(8)  # type: ignore[attr-defined]
    return format_by_name(path) == "parquet" or magic.startswith(parquet.MAGIC)


def recognised(
    path: PathLike, first: Block, reading: Reading
) -> tuple[Callable[[Block], Rows] | str, Reading]:
    """What makes rows of any block of a text file, or else the delimiter of its table."""
    if reading.field == "":
        return PlainRows, reading
    if 0 in first.data[:4]:
        first.check()  # UTF-16, in which nothing below would be recognised
    reading = replace(reading, may_be_prose=format_by_name(path) is None and not reading.field)
    if is_json_lines(path, first):
        return partial(JsonRows, reading=reading), reading
    refuse_counts(path, first)
    return delimiter_of(path, first, reading) or PlainRows, reading


def file_rows(path: PathLike, reading: Reading, longest: int = MAX_LINE_BYTES) -> Iterator[Rows]:
    """At least one batch for any file."""
    with open_input(path) as source:
        if is_parquet(path, source):
            yield from parquet.parquet_rows(source, reading)
            return
        blocks = text_blocks(source, reading, longest)
        format, reading = recognised(path, first := next(blocks), reading)
        if callable(format):
            yield from map(format, chain([first], blocks))
        else:
            yield from delimited_rows(first, blocks, format, reading)
