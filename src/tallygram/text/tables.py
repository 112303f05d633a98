"""Rows of results: columns in, TSV, CSV, JSON Lines or a data frame out."""

import base64
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from json.encoder import encode_basestring
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Array, Bytes, Floats, Ints, offsets_of
from tallygram.runtime.digits import MAX_NUMBER_BYTES, write_float, write_integer
from tallygram.runtime.display import html_table, printable
from tallygram.runtime.errors import OptionError, TallygramError, import_extra
from tallygram.runtime.files import PathLike, extension, open_output
from tallygram.runtime.jit import kernel, signed, step, unsigned

FORMATS = ("tsv", "csv", "jsonl", "parquet")

_BY_NAME = {
    ".tsv": "tsv", ".tab": "tsv", ".csv": "csv", ".parquet": "parquet", ".pq": "parquet",
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl",
}  # fmt: skip
_NOT_FOR_ROWS = (".html", ".htm", ".xml", ".tally", ".arpa", ".klm")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")

_INTEGER, _FLOAT, _STRING = range(3)


@dataclass(frozen=True)
class Strings:
    """A column of text. Row i is values[codes[i]], so a value that recurs is formatted once."""

    values: Sequence[str]
    codes: Array

    @staticmethod
    def of(values: Sequence[str]) -> "Strings":
        return Strings(values, np.arange(len(values)))

    @staticmethod
    def repeat(value: str, count: int) -> "Strings":
        return Strings([value], np.zeros(count, np.int64))

    def __len__(self) -> int:
        return len(self.codes)

    def to_array(self) -> Array:
        return np.array(self.values, object)[self.codes]


# Arrays hold floats, flags, integers from 0 up, or the objects of a user's own column.
Columns = Mapping[str, Array | Strings]


def objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def selected(columns: Columns, places: Array) -> Columns:
    return {
        name: Strings(c.values, c.codes[places]) if isinstance(c, Strings) else c[places]
        for name, c in columns.items()
    }


def to_arrow(columns: Columns) -> Any:
    """A PyArrow table, with null for NaN."""
    arrow = import_extra("pyarrow", "tables")

    def convert(name: str, column: Array | Strings) -> Any:
        try:
            if isinstance(column, Strings):
                return arrow.array(column.values, "string").take(column.codes)
            return arrow.array(column, from_pandas=True)
        except (arrow.ArrowException, OverflowError, UnicodeError) as error:
            raise TallygramError(
                f"Parquet cannot hold the column {name!r} ({error}). Write JSON Lines instead."
            ) from None

    return arrow.table({name: convert(name, column) for name, column in columns.items()})


class Table(Mapping[str, Array]):
    """Columns by name, as NumPy arrays."""

    def __init__(self, batches: Iterable[Columns]) -> None:
        self._batches = list(batches)

    def __getitem__(self, name: str) -> Array:
        parts = [batch[name] for batch in self._batches]
        return np.concatenate([p.to_array() if isinstance(p, Strings) else p for p in parts])

    def __iter__(self) -> Iterator[str]:
        return iter(self._batches[0] if self._batches else ())

    def __len__(self) -> int:
        return len(list(iter(self)))

    def to_pandas(self) -> Any:
        return import_extra("pandas", "pandas").DataFrame(dict(self))

    def save(self, path: PathLike, format: str | None = None) -> None:
        chosen = row_format(path, format)
        with open_output(path) as stream:
            if chosen == "parquet":
                import_extra("pyarrow.parquet", "tables").write_table(to_arrow(self), stream)
                return
            for number, columns in enumerate(self._batches):
                chunk = header_line(columns, chosen) * (number == 0) + format_rows(columns, chosen)
                stream.write(for_terminal(chunk) if stream.isatty() else chunk)

    def _repr_html_(self) -> str:
        columns = list(self.values())
        rows = list(zip(*(column[:40].tolist() for column in columns), strict=True))
        more = len(columns[0]) - len(rows) if columns else 0
        return html_table(list(self), rows) + (f"<p>and {more:,} more rows</p>" if more else "")


def format_by_name(path: PathLike) -> str | None:
    return _BY_NAME.get(extension(path))


def row_format(path: PathLike, format: str | None) -> str:
    """As given, or by the file's name, or else TSV."""
    if format is not None and format not in FORMATS:
        raise OptionError(f"--format: {format!r} is not one of {', '.join(FORMATS)}")
    if format is None and extension(path) in _NOT_FOR_ROWS:
        raise OptionError(f"{path}: rows are written as .tsv, .csv, .jsonl or .parquet.")
    return format or format_by_name(path) or "tsv"


def _delimited(delimiter: str, guard_formulas: bool) -> Callable[[str], str]:
    def cell(text: str) -> str:
        if guard_formulas and (
            text.lstrip()[:1] in tuple("=+-@＝＋－＠") or text[:1] in ("\t", "\r")
        ):
            text = "'" + text
        if '"' in text or delimiter in text or "\n" in text or "\r" in text:
            return '"' + text.replace('"', '""') + '"'
        return text

    return cell


@dataclass(frozen=True)
class _Style:
    quote: Callable[[str], str]
    delimiter: str
    line_end: str
    missing: str = ""
    infinite: tuple[str, str] = ("inf", "-inf")
    flags: tuple[str, str] = ("0", "1")

    def cell(self, value: Any) -> str:
        """Any value from a user's table. In CSV and TSV, a nested one is written as JSON."""
        is_json = self.quote is encode_basestring
        if not isinstance(value, str | int | float | list | tuple | dict | None):
            value = _as_text(value)
        if isinstance(value, str):
            return value if not is_json and _NEGATIVE_NUMBER.fullmatch(value) else self.quote(value)
        if value is None or value != value:
            return self.missing
        if value in (np.inf, -np.inf):
            return self.infinite[value < 0]
        try:
            text = _to_json(value)
        except ValueError:
            text = _to_json(_finite(value))
        return text if is_json else self.cell(text)


def _finite(value: Any) -> Any:
    """With null, at any depth, for the numbers that JSON lacks."""
    if isinstance(value, dict):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _as_text(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_as_text).encode

_STYLES = {
    "tsv": _Style(_delimited("\t", False), "\t", "\n"),
    # A spreadsheet would take -inf for a formula.
    "csv": _Style(_delimited(",", True), ",", "\r\n", infinite=("inf", "'-inf")),
    "jsonl": _Style(encode_basestring, ", ", "}\n", "null", ("null", "null"), ("false", "true")),
}


@step
def _copy(pool: Bytes, offsets: Ints, index: int, out: Bytes, at: int) -> int:
    for place in range(offsets[index], offsets[index + 1]):
        out[unsigned(at)] = pool[unsigned(place)]
        at += 1
    return at


@kernel
def _join(cells: Ints, floats: Floats, kinds: Ints, pool: Bytes, offsets: Ints, out: Bytes) -> int:
    """Write rows from cells[column, row]; `floats` is the same memory. Return the length.

    The pool starts with what precedes each column, the line end, and NaN, inf and -inf.
    """
    at, columns = signed(0), len(kinds)
    for row in range(cells.shape[1]):
        for column in range(columns):
            at = _copy(pool, offsets, column, out, at)
            value = floats[column, row]
            if kinds[column] == _INTEGER:
                at = write_integer(out, at, cells[column, row], signed(1))
            elif kinds[column] == _STRING:
                at = _copy(pool, offsets, cells[column, row], out, at)
            elif abs(value) < np.inf:
                at = write_float(out, at, value, False)
            else:
                at = _copy(pool, offsets, columns + 1 + (value > 0) + 2 * (value < 0), out, at)
        at = _copy(pool, offsets, columns, out, at)
    return int(at)


def header_line(names: Iterable[str], format: str) -> bytes:
    style = _STYLES[format]
    line = style.delimiter.join(map(style.quote, names)) + style.line_end
    # Without a byte-order mark, Excel reads CSV in the system's legacy encoding.
    return b"" if format == "jsonl" else line.encode("utf-8-sig" if format == "csv" else "utf-8")


def format_rows(columns: Columns, format: str) -> bytes:
    style = _STYLES[format]
    strings = ["", *[style.delimiter] * (len(columns) - 1)]
    if format == "jsonl":
        strings = [
            f"{s or '{'}{style.quote(name)}: " for s, name in zip(strings, columns, strict=True)
        ]
    fixed = len(strings) + 1
    strings += [style.line_end, style.missing, *style.infinite]
    cells = np.empty((len(columns), row_count(columns)), np.int64)
    kinds = np.full(len(columns), _INTEGER)
    for place, column in enumerate(columns.values()):
        if isinstance(column, Strings):
            kinds[place], cells[place] = _STRING, column.codes + len(strings)
            strings += map(style.quote, column.values)
        elif column.dtype == object:
            kinds[place], cells[place] = _STRING, np.arange(len(column)) + len(strings)
            strings += map(style.cell, column)
        elif column.dtype == bool:
            kinds[place], cells[place] = _STRING, column + len(strings)
            strings += style.flags
        elif column.dtype.kind == "f":
            kinds[place], cells.view(np.float64)[place] = _FLOAT, column
        else:
            cells[place] = column
    encoded = [text.encode(errors="replace") for text in strings]
    sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
    row_size = sizes[:fixed].sum() + MAX_NUMBER_BYTES * len(columns)
    out = np.empty(row_size * cells.shape[1] + sizes[cells[kinds == _STRING]].sum(), np.uint8)
    pool = np.frombuffer(b"".join(encoded), np.uint8)
    return out[
        : _join(cells, cells.view(np.float64), kinds, pool, offsets_of(sizes), out)
    ].tobytes()


def for_terminal(chunk: bytes) -> bytes:
    return printable(chunk.decode(errors="replace").replace("\r\n", "\n")).encode()
