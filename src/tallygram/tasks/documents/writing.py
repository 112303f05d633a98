"""Rows back out. In their own format they keep their bytes; otherwise they are converted."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, BinaryIO

import numpy as np

from tallygram.runtime.arrays import Flags
from tallygram.runtime.errors import TallygramError, import_extra
from tallygram.runtime.files import PathLike, open_output
from tallygram.text.reading.parquet import ParquetRows
from tallygram.text.reading.records import Rows
from tallygram.text.tables import (
    Columns,
    for_terminal,
    format_rows,
    header_line,
    objects,
    row_count,
    selected,
    to_arrow,
)


@dataclass(frozen=True)
class Chunk:
    """Rows that are ready for a `Writer`."""

    source: str
    format: str
    body: Any  # bytes; Columns that must first be matched with the header; or a PyArrow table
    names: Sequence[str] = ()
    header: bytes = b""
    delimiter: str = ""


def composed(source: str, columns: Columns, format: str) -> Chunk:
    if format == "parquet":
        return Chunk(source, format, to_arrow(columns))
    if format == "jsonl":
        return Chunk(source, format, format_rows(columns, format) if row_count(columns) else b"")
    delimiter = "," if format == "csv" else "\t"
    return Chunk(source, format, columns, list(columns), header_line(columns, format), delimiter)


def own_columns(rows: Rows) -> Columns:
    columns = rows.columns()
    if len(columns) < len(rows.names):
        raise TallygramError(
            f"{rows.text.name}: two columns have one name. Rename one, or write {rows.format}."
        )
    return columns


def _converted(rows: Rows, columns: Columns, format: str) -> Chunk:
    if format == "text":
        raise TallygramError(
            f"{rows.text.name} is a table, but the first input is plain text. "
            "Give --output-dir, or --format jsonl."
        )
    return composed(rows.text.name, columns, format)


def chosen_rows(rows: Rows, chosen: Flags, format: str) -> Chunk:
    name = rows.text.name
    if format != rows.format:
        return _converted(rows, selected(own_columns(rows), np.flatnonzero(chosen)), format)
    if isinstance(rows, ParquetRows):
        return Chunk(name, format, rows.table.filter(chosen))
    body = b"".join(compress(rows.raw, chosen.tolist()))
    return Chunk(name, format, body, rows.names, rows.header, rows.delimiter)


def extended_rows(rows: Rows, added: Columns, format: str) -> Chunk:
    """With more columns, of numbers, after their own."""
    name = rows.text.name
    if format != rows.format:
        return _converted(rows, {**own_columns(rows), **added}, format)
    if isinstance(rows, ParquetRows):
        table, new = rows.table, to_arrow(added)
        for column in added:
            table = table.append_column(column, new[column])
        return Chunk(name, format, table)
    cells = format_rows(added, format)
    if format == "jsonl":
        heads = [row.rstrip()[:-1] for row in rows.raw]
        tails = [b", " + tail[1:] for tail in cells.splitlines(keepends=True)]
        return Chunk(name, format, b"".join(chain.from_iterable(zip(heads, tails, strict=True))))
    delimiter = rows.delimiter.encode()
    names = header_line(added, format).removeprefix(BOM_UTF8)
    lines = (names + cells).replace(b"," if format == "csv" else b"\t", delimiter).splitlines()
    line_end = rows.header[len(rows.header.rstrip(b"\r\n")) :] or b"\n"
    header, *body = (
        row.rstrip(b"\r\n") + delimiter + tail + line_end
        for row, tail in zip([rows.header, *rows.raw], lines, strict=True)
    )
    return Chunk(name, format, b"".join(body), [*rows.names, *added], header, rows.delimiter)


def _is_empty(chunk: Chunk) -> bool:
    return not (row_count(chunk.body) if isinstance(chunk.body, dict) else len(chunk.body))


class Writer:
    """Joins chunks into one file. The first that has rows settles the columns."""

    def __init__(self, stream: BinaryIO, stack: ExitStack, on_terminal: bool) -> None:
        self._stream, self._stack, self._on_terminal = stream, stack, on_terminal
        self._first: Chunk | None = None
        self._empty: Chunk | None = None
        self._parquet: Any = None
        self._line_is_open = False

    def write(self, chunk: Chunk) -> None:
        if _is_empty(chunk):
            self._empty = self._empty or chunk
            return
        first = self._first or self._begin(chunk)
        if chunk.format == "parquet":
            self._parquet.write_table(_matched_table(chunk, first))
        else:
            self._put(_matched_bytes(chunk, first))

    def finish(self) -> None:
        """A table without rows still has its columns."""
        if self._first is None and (empty := self._empty) and empty.format not in ("text", "jsonl"):
            self._begin(empty)

    def _begin(self, chunk: Chunk) -> Chunk:
        self._first = chunk
        if chunk.format != "parquet":
            self._put(chunk.header)
            self._line_is_open &= chunk.header != BOM_UTF8
        elif self._on_terminal:
            raise TallygramError("Parquet is not for a terminal. Name a file with -o.")
        else:
            writer = import_extra("pyarrow.parquet", "tables").ParquetWriter
            self._parquet = self._stack.enter_context(writer(self._stream, chunk.body.schema))
        return chunk

    def _put(self, data: bytes) -> None:
        if self._line_is_open:  # An input lacked its last line end.
            self._stream.write(b"\n")
        self._stream.write(for_terminal(data) if self._on_terminal else data)
        self._line_is_open = data[-1:] not in b"\r\n"


def _mismatch(chunk: Chunk, first: Chunk, difference: str) -> TallygramError:
    return TallygramError(
        f"{chunk.source}: some rows have {difference} than the first rows of {first.source}, so "
        f"they cannot share a {chunk.format} file. Give --format jsonl"
        + (", or --output-dir." if chunk.source != first.source else ".")
    )


def _matched_bytes(chunk: Chunk, first: Chunk) -> bytes:
    if chunk.delimiter != first.delimiter:
        raise _mismatch(chunk, first, "another delimiter")
    if isinstance(chunk.body, bytes):
        if chunk.delimiter and list(chunk.names) != list(first.names):
            raise _mismatch(chunk, first, "other columns")
        return chunk.body
    if not set(chunk.names) <= set(first.names):
        raise _mismatch(chunk, first, "other columns")
    return format_rows(with_columns(chunk.body, first.names), chunk.format)


def with_columns(columns: Columns, names: Sequence[str]) -> Columns:
    """In this order, and empty where they are lacking."""
    count = row_count(columns)
    return {name: columns[name] if name in columns else objects([None] * count) for name in names}


def _matched_table(chunk: Chunk, first: Chunk) -> Any:
    arrow, schema = import_extra("pyarrow", "tables"), first.body.schema
    if chunk.body.schema.equals(schema):
        return chunk.body
    try:
        table = arrow.concat_tables(
            [schema.empty_table(), chunk.body], promote_options="permissive"
        )
    except arrow.ArrowException:
        table = chunk.body
    if not table.schema.equals(schema):
        raise _mismatch(chunk, first, "other columns or types")
    return table


@contextmanager
def open_writer(path: PathLike) -> Iterator[Writer]:
    with open_output(path) as stream, ExitStack() as stack:
        writer = Writer(stream, stack, os.fspath(path) == "-" and stream.isatty())
        yield writer
        writer.finish()
