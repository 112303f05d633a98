"""Make a batch of rows ready for the writer. Workers do this.

Rows that stay in their own format keep their bytes. Other rows are converted through `Columns`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from tallygram.rows.columns import Columns, as_array, holds_objects, row_count, selected, to_arrow
from tallygram.rows.formatting import format_cells, format_rows, header_line
from tallygram.rows.reading.arrow import ArrowRows
from tallygram.rows.reading.records import Rows
from tallygram.runtime.arrays import Flags
from tallygram.runtime.errors import OptionError, TallygramError, import_extra, option
from tallygram.runtime.files import PathLike, extension, format_by_name
from tallygram.text.strings import Strings

OUTPUT_FORMATS = ("tsv", "csv", "jsonl", "parquet")
_NOT_FOR_ROWS = (".html", ".htm", ".xml", ".tally", ".arpa", ".klm")


def row_format(path: PathLike, format: str | None) -> str:
    """As given, or by the file's name, or else TSV."""
    if format is not None and format not in OUTPUT_FORMATS:
        raise OptionError(
            f"{option('format')}: {format!r} is not one of {', '.join(OUTPUT_FORMATS)}"
        )
    if format is None and extension(path) in _NOT_FOR_ROWS:
        raise OptionError(
            f"{path}: rows are written as .tsv, .csv, .jsonl or .parquet. Choose a name with one "
            "of those endings."
        )
    return format or format_by_name(path) or "tsv"


class Target(NamedTuple):
    """What an output wants."""

    format: str  # "columns" for a Python caller
    columns_may_change: bool = False  # Later rows may bring other columns, or wider types.


@dataclass(frozen=True)
class Encoded:
    input_name: str
    target: Target
    body: Any  # bytes, a PyArrow table, or Columns that must wait until all columns are known
    names: Sequence[str] = ()
    header: bytes = b""
    delimiter: str = ""

    @property
    def is_empty(self) -> bool:
        return not (row_count(self.body) if isinstance(self.body, dict) else len(self.body))


def encode_columns(input_name: str, target: Target, columns: Columns) -> Encoded:
    format, names = target.format, list(columns)
    if format == "parquet":
        # A column of objects has no type yet, if all so far are null.
        may_change = target.columns_may_change or any(map(holds_objects, columns.values()))
        return Encoded(input_name, Target(format, may_change), to_arrow(columns), names)
    if format == "columns":
        return Encoded(input_name, target, columns)
    if not (delimiter := {"csv": ",", "tsv": "\t"}.get(format)):
        return Encoded(
            input_name, Target(format), format_rows(columns, format) if row_count(columns) else b""
        )
    body = columns if target.columns_may_change else format_rows(columns, format)
    return Encoded(input_name, target, body, names, header_line(names, format), delimiter)


def own_columns(rows: Rows) -> Columns:
    if len(set(rows.names)) < len(rows.names):
        raise TallygramError(
            f"{rows.name}: two columns have the same name. Rename one, or write the output as "
            f"{rows.format}."
        )
    return rows.columns()


def _converted(rows: Rows, target: Target, columns: Columns) -> Encoded:
    if target.format == "text":
        raise TallygramError(
            f"{rows.name} is a table, but the first input is plain text, so they cannot share "
            f"this output. Give {option('output_dir')}, or {option('format', 'jsonl')}."
        )
    return encode_columns(rows.name, target, columns)


def _filtered(table: Any, chosen: Flags) -> Any:
    arrow = import_extra("pyarrow")
    try:
        return table.filter(chosen)
    except arrow.ArrowNotImplementedError:  # as for string_view, however deeply nested
        runs = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
        slices = [table[start:end] for start, end in runs.tolist()]
        return arrow.concat_tables([table[:0], *slices]).combine_chunks()


def encode_chosen(rows: Rows, target: Target, chosen: Flags) -> Encoded:
    """Some of the rows, as they are."""
    if target.format != rows.format or target.format == "columns":
        return _converted(rows, target, selected(own_columns(rows), np.flatnonzero(chosen)))
    target = Target(rows.format)
    if isinstance(rows, ArrowRows):
        return Encoded(rows.name, target, _filtered(rows.with_index(False), chosen))
    body = b"".join(compress(rows.raw, chosen.tolist()))
    return Encoded(rows.name, target, body, rows.names, rows.header, rows.delimiter)


def encode_extended(rows: Rows, target: Target, added: Columns) -> Encoded:
    """All the rows, with more columns after their own: of numbers, or of texts and None.

    Plain text has room for only one column, so there the new one takes the text's place.
    """
    format = target.format
    if format == rows.format == "text":
        texts = format_rows(added, format).split(b"\n")[:-1]
        return Encoded(rows.name, Target(format), rows.rewritten(texts))
    if clashes := [name for name in rows.names if name in added]:
        raise TallygramError(
            f"{rows.name} already has a column {clashes[0]!r}. Give the new columns a new prefix, "
            f"such as {option('prefix', 'lm_')}"
        )
    if format == "parquet":  # A batch in which all are None would leave the type open.
        added = {
            n: Strings.of(list(as_array(c))) if holds_objects(c) else c for n, c in added.items()
        }
    if format != rows.format or format == "columns":
        return _converted(rows, target, {**own_columns(rows), **added})
    target = Target(format)
    if isinstance(rows, ArrowRows):
        table, new = rows.with_index(True), to_arrow(added)
        for name in added:
            table = table.append_column(name, new[name])
        return Encoded(rows.name, target, table)

    cells = format_cells(added, format, rows.delimiter)
    if format == "jsonl":
        pairs = zip(rows.raw, cells, strict=True)
        body = b"".join([b"%b, %b}\n" % (row.rstrip()[:-1], new[1:]) for row, new in pairs])
        return Encoded(rows.name, target, body)
    cells[:0] = format_cells({name: Strings.of([name]) for name in added}, format, rows.delimiter)
    line_end = rows.header[len(rows.header.rstrip(b"\r\n")) :] or b"\n"
    header, *lines = (
        row.rstrip(b"\r\n") + rows.delimiter.encode() + new + line_end
        for row, new in zip([rows.header, *rows.raw], cells, strict=True)
    )
    return Encoded(
        rows.name, target, b"".join(lines), [*rows.names, *added], header, rows.delimiter
    )
