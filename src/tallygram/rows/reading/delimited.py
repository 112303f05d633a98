"""Read CSV and TSV: a header, and then rows, in which a quoted cell may span lines."""

import csv
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from tallygram.rows.columns import Columns, objects
from tallygram.rows.reading.records import Reading, Rows, Tally, byte_order_mark, lines_of
from tallygram.runtime.errors import TallygramError
from tallygram.text.blocks import BLOCK_BYTES, Block

DELIMITERS = ",\t;|"
_MAX_CELL = 1 << 25  # characters; it also ends the search for a closing quotation mark


class _Record(NamedTuple):
    line: int
    raw: bytes
    cells: list[str]
    problem: str = ""


def header_cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[:50_000]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _has_stray_quote(lines: list[bytes], cells: list[str], delimiter: str, width: int) -> bool:
    """Whether quotation marks have joined what is a row as it stands, with its neighbours or not.

    In CSV a quoted cell is the rule, so only a record of the wrong width is doubted.
    """
    is_whole = [line.count(delimiter.encode()) == width - 1 for line in lines if line.strip()]
    return is_whole[0] and (len(cells) != width or (delimiter == "\t" and any(is_whole[1:])))


def _records(name: str, lines: Iterator[bytes], delimiter: str, spaced: bool) -> Iterator[_Record]:
    again, taken, number, width = deque[bytes](), list[bytes](), 1, 0

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, b""):
            taken.append(line)
            yield line.decode(errors="replace")

    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    while True:
        problem = 'its quotation marks do not pair up. Inside a quoted cell, write " as "".'
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, strict=True, skipinitialspace=spaced
            ):
                raw = b"".join(taken)
                if b'"' in raw and _has_stray_quote(taken, cells, delimiter, width):
                    if width == 1 and len(taken) > 1:
                        raise TallygramError(
                            f"{name}, line {number}: a quotation mark joins lines that may be one "
                            "row or several. If they are one, save the table as CSV or JSON Lines. "
                            "If they are several, delete the heading and save it as .txt."
                        )
                    break
                if raw.strip(b" \r\n"):
                    yield _Record(number, raw, cells)
                    width = width or len(cells)
                number += len(taken)
                taken.clear()
            else:
                return
        except csv.Error as error:
            if "field limit" in str(error):
                problem = f"a cell has over {_MAX_CELL:,} characters, or lacks its closing quote."
        # A stray quotation mark must not take the following lines with it. Much TSV has no
        # quoting at all, so there the mark is just text.
        again.extendleft(reversed(taken[1:]))
        cells = taken[0].decode(errors="replace").rstrip("\r\n").split(delimiter)
        yield _Record(number, taken[0], cells, "" if delimiter == "\t" else problem)
        number, width = number + 1, width or len(cells)
        taken.clear()


class _Header:
    """What a file's first row says, and the checks that follow from it."""

    def __init__(self, start: Block, record: _Record, delimiter: str, reading: Reading) -> None:
        self.start, self.delimiter, self.names = start, delimiter, record.cells
        self.raw = byte_order_mark(start) + record.raw
        self._check_encoding(record)
        try:
            self.text_columns = reading.columns_in(self.names, f"{start.name}, line {record.line}")
        except TallygramError as error:
            raise TallygramError(
                f"{error}\nThe first row must name the columns, with no title or comment above it."
            ) from None

    def _check_encoding(self, record: _Record) -> None:
        if 0 in record.raw or not record.raw.isascii():
            replace(self.start, data=record.raw, first=record.line).check()

    def check(self, record: _Record) -> None:
        self._check_encoding(record)
        cells, width, problem = record.cells, len(self.names), record.problem
        if len(cells) != width:
            problem = problem or (
                f"the header has {width} columns, but this row has {len(cells)}. "
                f"A cell that holds {self.delimiter!r} or a line end needs quotation marks."
            )
        elif width > 1 and cells == self.names:
            problem = "it repeats the header. Pass the files one by one, and not joined."
        if problem:
            raise TallygramError(f"{self.start.name}, line {record.line}: {problem}")


class DelimitedRows(Rows):
    def __init__(self, header: _Header, first: int, records: list[_Record], tally: Tally) -> None:
        self.format = "tsv" if header.delimiter == "\t" else "csv"
        self.name, self.first, self.tally = header.start.name, first, tally
        self.header, self.names, self.delimiter = header.raw, header.names, header.delimiter
        self.raw, self._rows = [each.raw for each in records], [each.cells for each in records]
        self.lines = np.array([each.line for each in records], np.int64)
        self.text_columns = header.text_columns
        self.cells = list(map(self._column, self.text_columns))

    def _column(self, name: str) -> list[str]:
        return list(map(itemgetter(self.names.index(name)), self._rows))

    def columns(self) -> Columns:
        return {name: objects(self._column(name)) for name in self.names}


def delimited_rows(delimiter: str, reading: Reading, blocks: Iterator[Block]) -> Iterator[Rows]:
    """At least one batch, so that a table without rows keeps its header."""
    lines = chain.from_iterable(map(lines_of, chain([start := next(blocks)], blocks)))
    first_line = start.data.lstrip()[:50_000].splitlines()[0]
    records = _records(start.name, lines, delimiter, f"{delimiter} ".encode() in first_line)
    header = _Header(start, next(records), delimiter, reading)

    first, size, batch, tally = 1, 0, list[_Record](), Tally()
    for record in records:
        if size >= BLOCK_BYTES:
            yield DelimitedRows(header, first, batch, tally)
            first, size, batch, tally = record.line, 0, [], Tally()
        try:
            header.check(record)
        except TallygramError as problem:
            tally.reject(problem, reading)
        else:
            batch.append(record)
            size += len(record.raw) + 8 * len(header.names)
    yield DelimitedRows(header, first, batch, tally)
