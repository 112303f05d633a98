"""Choose a file's reader: by its name, or else by how it starts."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import chain

from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import Input, PathLike, extension, model_format, open_input
from tallygram.text.blocks import BLOCK_BYTES, Block, line_blocks, utf8_reader
from tallygram.text.reading import parquet
from tallygram.text.reading.delimited import DELIMITERS, delimited_rows, header_cells
from tallygram.text.reading.json_lines import JsonRows
from tallygram.text.reading.records import PlainRows, Reading, Rows
from tallygram.text.tables import format_by_name

_JSON_OBJECT = re.compile(r'\{\s*"[^"\n]*"\s*:')
_JSON_ARRAY = re.compile(r'\[\s*(\{\s*"|"[^"\n]*"\s*[,\]])')
_COLUMN_NAME = re.compile(r"[A-Za-z_][\w.:-]*( [\w.:-]+)?|")
_AS_PROSE = "To read it as plain text, give --field ''."


def text_blocks(source: Input, reading: Reading) -> Iterator[Block]:
    """The lines of an open file. There is one block even if it is empty."""
    read = utf8_reader(source, reading.encoding)
    start = read(BLOCK_BYTES)
    if model_format(start[:4096]):
        raise TallygramError(
            f"{source.name} is a language model, but text is expected here. "
            "Check the order of the arguments."
        )
    if not start:
        return iter([Block(source.name, b"", 1)])
    return line_blocks(source.name, read, start, reading.encoding)


def file_rows(path: PathLike, reading: Reading) -> Iterator[Rows]:
    """At least one batch for any file."""
    named = format_by_name(path)
    with open_input(path) as source:
        with source.reading():
            magic = source.stream.peek(8)  # type: ignore[attr-defined]
        if named == "parquet" or magic.startswith(parquet.MAGIC):
            yield from parquet.parquet_rows(source, reading)
            return
        blocks = text_blocks(source, reading)
        first = next(blocks)
        start = first.data[: 1 << 16].removeprefix(BOM_UTF8).decode(errors="replace").lstrip()
        if reading.field == "" or 0 in first.data[:4]:
            if reading.field != "":
                first.check()  # UTF-16, in which nothing below would be recognised
            yield from map(PlainRows, chain([first], blocks))
        elif _JSON_ARRAY.match(start) and (named == "jsonl" or extension(path) != ".txt"):
            raise TallygramError(
                f"{source.name} holds a JSON array, but JSON Lines has an object on each line. "
                f"Convert it: jq -c '.[]'\n{_AS_PROSE}"
            )
        elif named == "jsonl" or _JSON_OBJECT.match(start):
            yield from (JsonRows(block, reading) for block in chain([first], blocks))
        elif start and (delimiter := _delimiter(path, source.name, start, reading)):
            yield from delimited_rows(first, blocks, delimiter, reading)
        else:
            yield from map(PlainRows, chain([first], blocks))


def _delimiter(path: PathLike, name: str, start: str, reading: Reading) -> str | None:
    """The one that sets the text's column apart in the header. None for plain text."""
    lines = re.split("[\r\n]+", start.replace("\0", ""), maxsplit=2)
    usual = {"csv": ",", "tsv": "\t"}.get(format_by_name(path) or "", "")
    headers = {each: header_cells(lines[0], each) for each in usual + DELIMITERS}
    widest = max(headers, key=lambda each: len(headers[each]))
    # Plain text may stand beside tables on one command line, under the same --field.
    is_table = bool(usual or (reading.field and extension(path) != ".txt"))
    for delimiter, cells in headers.items():
        if reading.places(cells) and (is_table or _is_header(lines, delimiter, names_text=True)):
            return delimiter
    if is_table:
        return widest
    if extension(path) != ".txt" and _is_header(lines, widest, names_text=False):
        raise TallygramError(
            f"{name} looks like a table, but has {reading.lacks_column(headers[widest])}\n"
            + _AS_PROSE
        )
    return None


def _is_header(lines: list[str], delimiter: str, names_text: bool) -> bool:
    """Whether the first line is a row of names, unlike prose, which has spaces after commas."""
    cells = header_cells(lines[0], delimiter)
    if len(cells) < 2 or f"{delimiter} " in lines[0]:
        return False
    return names_text or (
        all(map(_COLUMN_NAME.fullmatch, cells))
        and sum(map(bool, cells)) > 1
        and len(lines) > 1
        and (len(header_cells(lines[1], delimiter)) == len(cells) or lines[1].count('"') % 2 == 1)
    )
