"""Rows made ready to write. In their own format they keep their bytes, or else are converted."""

import csv
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, compress
from typing import Any

import numpy as np

from tallygram.rows.reading.parquet import ParquetRows
from tallygram.rows.reading.records import Rows
from tallygram.rows.tables import (
    Columns,
    Table,
    format_rows,
    header_line,
    objects,
    row_count,
    selected,
    to_arrow,
)
from tallygram.runtime.arrays import Array, Flags
from tallygram.runtime.errors import TallygramError, import_extra
from tallygram.tasks.documents.pandas_index import named_index, with_index
from tallygram.text.strings import Strings


@dataclass(frozen=True)
class Chunk:
    """Rows that are ready for a `Writer`."""

    source: str
    format: str
    body: Any  # bytes; Columns that must first be matched with the header; or a PyArrow table
    names: Sequence[str] = ()
    header: bytes = b""
    delimiter: str = ""
    is_open_ended: bool = False  # Later rows may bring other columns, or wider types.


def composed(source: str, columns: Columns, format: str, is_open_ended: bool = False) -> Chunk:
    if format == "parquet":
        return Chunk(source, format, to_arrow(columns), list(columns), is_open_ended=is_open_ended)
    if format == "jsonl":
        return Chunk(source, format, format_rows(columns, format) if row_count(columns) else b"")
    delimiter = "," if format == "csv" else "\t"
    header = header_line(columns, format)
    return Chunk(source, format, columns, list(columns), header, delimiter, is_open_ended)


def own_columns(rows: Rows) -> Columns:
    columns = rows.columns()
    if len(columns) < len(rows.names):
        raise TallygramError(
            f"{rows.text.name}: two columns have one name. Rename one, or write {rows.format}."
        )
    return {**columns, **named_index(rows)} if isinstance(rows, ParquetRows) else columns


def _converted(rows: Rows, columns: Columns, format: str) -> Chunk:
    if format == "text":
        raise TallygramError(
            f"{rows.text.name} is a table, but the first input is plain text. "
            "Give --output-dir, or --format jsonl."
        )
    return composed(rows.text.name, columns, format, rows.format == "jsonl")


def _filtered(table: Any, chosen: Flags) -> Any:
    arrow = import_extra("pyarrow", "tables")
    try:
        return table.filter(chosen)
    except arrow.ArrowNotImplementedError:  # as for string_view, however deeply nested
        runs = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
        slices = [table[start:end] for start, end in runs.tolist()]
        return arrow.concat_tables([table[:0], *slices]).combine_chunks()


def chosen_rows(rows: Rows, chosen: Flags, format: str) -> Chunk:
    name = rows.text.name
    if format != rows.format:
        return _converted(rows, selected(own_columns(rows), np.flatnonzero(chosen)), format)
    if isinstance(rows, ParquetRows):
        return Chunk(name, format, _filtered(with_index(rows, even_if_default=True), chosen))
    body = b"".join(compress(rows.raw, chosen.tolist()))
    return Chunk(name, format, body, rows.names, rows.header, rows.delimiter)


def holds_objects(column: Array | Strings) -> bool:
    return isinstance(column, np.ndarray) and column.dtype == object


def _typed(column: Array | Strings) -> Array | Strings:
    return Strings.of(list(np.asarray(column))) if holds_objects(column) else column


def extended_rows(rows: Rows, added: Columns, format: str) -> Chunk:
    """With more columns after their own: of numbers, or of lines of text and None."""
    name = rows.text.name
    if format == "parquet":  # A batch in which all are None would leave the type open.
        added = {key: _typed(column) for key, column in added.items()}
    if format != rows.format:
        return _converted(rows, {**own_columns(rows), **added}, format)
    if isinstance(rows, ParquetRows):
        table, new = with_index(rows, even_if_default=False), to_arrow(added)
        for column in added:
            table = table.append_column(column, new[column])
        return Chunk(name, format, table)
    cells = format_rows(added, format)
    if format == "jsonl":
        heads = [row.rstrip()[:-1] for row in rows.raw]
        tails = [b", " + tail[1:] for tail in cells.splitlines(keepends=True)]
        return Chunk(name, format, b"".join(chain.from_iterable(zip(heads, tails, strict=True))))
    delimiter = rows.delimiter.encode()
    lines = (header_line(added, format).removeprefix(BOM_UTF8) + cells).splitlines()
    if delimiter not in b",\t":
        lines = [_with_delimiter(line, delimiter) for line in lines]
    line_end = rows.header[len(rows.header.rstrip(b"\r\n")) :] or b"\n"
    header, *body = (
        row.rstrip(b"\r\n") + delimiter + tail + line_end
        for row, tail in zip([rows.header, *rows.raw], lines, strict=True)
    )
    return Chunk(name, format, b"".join(body), [*rows.names, *added], header, rows.delimiter)


def _with_delimiter(line: bytes, delimiter: bytes) -> bytes:
    """A line of CSV, with another delimiter than the comma."""
    if b'"' not in line and delimiter not in line:
        return line.replace(b",", delimiter)
    cells = next(csv.reader([line.decode()]))
    return delimiter.join(b'"%b"' % cell.replace('"', '""').encode() for cell in cells)


def with_columns(columns: Columns, names: Sequence[str]) -> Columns:
    """In this order, and empty where they are lacking."""
    count = row_count(columns)
    return {name: columns[name] if name in columns else objects([None] * count) for name in names}


def merged_names(known: Sequence[str], names: Sequence[str]) -> list[str]:
    """A new name goes before the known ones that end both lists, which keeps our columns last."""
    new, shared_end = set(names).difference(known), 0
    for ours, theirs in zip(reversed(known), reversed(names), strict=False):
        if ours != theirs:
            break
        shared_end += 1
    place = len(known) - shared_end
    return [*known[:place], *filter(new.__contains__, names), *known[place:]]


def joined_table(batches: Iterable[Columns]) -> Table:
    batches = list(batches)
    batches = [batch for batch in batches if row_count(batch)] or batches
    names = reduce(merged_names, map(list, batches), list[str]())
    return Table(with_columns(batch, names) for batch in batches)
