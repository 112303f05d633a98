"""Read CSV and TSV: a header, and then rows, in which a quoted cell may span lines."""

import csv
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from tallygram.rows.reading.records import (
    Reading,
    Rows,
    Skipped,
    byte_order_mark,
    document_block,
    lines_of,
)
from tallygram.rows.tables import Columns, objects
from tallygram.runtime.errors import TallygramError
from tallygram.text.blocks import BLOCK_BYTES, Block

DELIMITERS = ",\t;|"
_MAX_CELL = 1 << 25  # characters; it also ends the search for a closing quotation mark


@dataclass(frozen=True)
class _Record:
    line: int
    raw: bytes
    cells: list[str] | None  # None if its quotation marks do not pair up
    overlong: bool = False


def header_cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[:50_000]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _records(lines: Iterator[bytes], delimiter: str, spaced: bool) -> Iterator[_Record]:
    again, taken, number = deque[bytes](), list[bytes](), 1

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, b""):
            taken.append(line)
            yield line.decode(errors="replace")

    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, strict=True, skipinitialspace=spaced
            ):
                if (raw := b"".join(taken)).strip(b" \r\n"):
                    yield _Record(number, raw, cells)
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            # A stray quotation mark must not take the following lines with it.
            again.extendleft(reversed(taken[1:]))
            # Much TSV has no quoting, and a quotation mark in it is just text.
            as_written = taken[0].decode(errors="replace").rstrip("\r\n").split("\t")
            overlong = "field limit" in str(error)
            yield _Record(number, taken[0], as_written if delimiter == "\t" else None, overlong)
            number += 1
            taken.clear()


class DelimitedRows(Rows):
    def __init__(self, table: "_Table", first: int, records: list[_Record], skipped: Skipped):
        self.format = "tsv" if table.delimiter == "\t" else "csv"
        self.header, self.names, self.delimiter = table.header, table.names, table.delimiter
        self.raw, self.skipped = [record.raw for record in records], skipped
        self._cells = [record.cells or [] for record in records]
        self._lines = [record.line for record in records]
        self._name, self._first, self._place = table.start.name, first, table.place

    @cached_property
    def text(self) -> Block:  # type: ignore[override]
        texts = [cells[self._place] for cells in self._cells]
        return document_block(self._name, self._first, texts, self._lines)

    def columns(self) -> Columns:
        return {
            name: objects([cells[place] for cells in self._cells])
            for place, name in enumerate(self.names)
        }


class _Table:
    """What a file's header says, and the checks that follow from it."""

    def __init__(self, start: Block, header: _Record, delimiter: str, reading: Reading) -> None:
        self.start, self.delimiter, self.names = start, delimiter, header.cells or []
        self.header = byte_order_mark(start) + header.raw
        self._check_encoding(header)
        names, where = [name.strip() for name in self.names], f"{start.name}, line {header.line}"
        if not (places := reading.places(names)):
            raise TallygramError(
                f"{where}: the header has {reading.lacks_column(names)}\n"
                "The first row must name the columns, with no title or comment above it."
            )
        if len(places) > 1:
            raise TallygramError(f"{where}: two columns are named {reading.column!r}. Rename one.")
        self.place = places[0]

    def _check_encoding(self, record: _Record) -> None:
        if 0 in record.raw or not record.raw.isascii():
            replace(self.start, data=record.raw, first=record.line).check()

    def check(self, record: _Record) -> None:
        self._check_encoding(record)
        cells, width = record.cells, len(self.names)
        if cells is None and record.overlong:
            problem = f"a cell has over {_MAX_CELL:,} characters, or lacks its closing quote."
        elif cells is None:
            problem = 'its quotation marks do not pair up. Inside a quoted cell, write " as "".'
        elif len(cells) != width:
            problem = (
                f"the header has {width} columns, but this row has {len(cells)}. "
                f"A cell that holds {self.delimiter!r} or a line end needs quotation marks."
            )
        elif width > 1 and cells == self.names:
            problem = "it repeats the header. Pass the files one by one, and not joined."
        elif self.delimiter == "\t" and _could_be_several(record.raw, width):
            problem = (
                "a quotation mark joins lines that each look like a whole row. If it is a stray "
                'quote, put its cell in quotation marks, and write " as "" inside. '
                "If the lines are one row, save the table as CSV or JSON Lines."
            )
        else:
            return
        raise TallygramError(f"{self.start.name}, line {record.line}: {problem}")


def _could_be_several(raw: bytes, width: int) -> bool:
    if b'"' not in raw:
        return False
    tabs = [line.count(b"\t") for line in raw.splitlines() if line]
    return len(tabs) > 1 and set(tabs) == {width - 1}


def delimited_rows(
    start: Block, rest: Iterator[Block], delimiter: str, reading: Reading
) -> Iterator[Rows]:
    """At least one batch, so that a table without rows keeps its header."""
    lines = chain.from_iterable(map(lines_of, chain([start], rest)))
    first_line = start.data.lstrip()[:50_000].splitlines()[0]
    records = _records(lines, delimiter, f"{delimiter} ".encode() in first_line)
    table = _Table(start, next(records), delimiter, reading)
    first, size, batch, skipped = 1, 0, list[_Record](), Skipped()
    for record in records:
        if size >= BLOCK_BYTES:
            yield DelimitedRows(table, first, batch, skipped)
            first, size, batch, skipped = record.line, 0, [], Skipped()
        try:
            table.check(record)
        except TallygramError as problem:
            skipped.reject(problem, reading)
        else:
            batch.append(record)
            size += len(record.raw) + 8 * len(table.names)
    yield DelimitedRows(table, first, batch, skipped)
