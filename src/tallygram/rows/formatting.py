"""Columns in, the bytes of TSV, CSV or JSON Lines out."""

import base64
import json
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from json.encoder import encode_basestring
from typing import Any

import numpy as np

from tallygram.rows.columns import Columns, as_array, row_count
from tallygram.runtime.arrays import Bytes, Floats, Ints, offsets_of
from tallygram.runtime.digits import MAX_NUMBER_BYTES, write_float, write_integer
from tallygram.runtime.jit import kernel, load8, signed, step, store8, unsigned
from tallygram.text.strings import Strings

# What a spreadsheet would run. A negative number starts like a formula, but is none.
_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?\Z)(\s*[=+\-@＝＋－＠]|[\t\r])")

_INTEGER, _FLOAT, _STRING = range(3)
_MINUS = ord("-")


def _delimited(delimiter: str, guard_formulas: bool) -> Callable[[str], str]:
    def cell(text: str) -> str:
        if guard_formulas and _FORMULA.match(text):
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
        if not isinstance(value, str | int | float | list | tuple | dict | None):
            value = _as_text(value)
        if isinstance(value, str):
            return self.quote(value)
        if value is None or value != value:
            return self.missing
        if value in (np.inf, -np.inf):
            return self.infinite[value < 0]
        try:
            text = _to_json(value)
        except ValueError:
            text = _to_json(_finite(value))
        return text if self.quote is encode_basestring else self.quote(text)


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
    # SRILM's count files, and lines of plain text.
    "counts": _Style(str, "\t", "\n"),
    "text": _Style(str, "\t", "\n"),
    "jsonl": _Style(encode_basestring, ", ", "}\n", "null", ("null", "null"), ("false", "true")),
}


@step
def _copy(pool: Bytes, offsets: Ints, index: int, out: Bytes, at: int) -> int:
    """Eight bytes at a time. Most pieces fit the first step, so the loop is seldom mispredicted."""
    start, end = offsets[unsigned(index)], offsets[unsigned(index + 1)]
    store8(out, at, load8(pool, start))
    for offset in range(8, end - start, 8):
        store8(out, at + offset, load8(pool, start + offset))
    return at + end - start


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
                out[at] = _MINUS  # A number that is not negative overwrites it.
                number = cells[column, row]
                at = write_integer(out, at + (number < 0), abs(number), signed(1))
            elif kinds[column] == _STRING:
                at = _copy(pool, offsets, cells[column, row], out, at)
            elif abs(value) < np.inf:
                at = write_float(out, at, value)
            else:
                at = _copy(pool, offsets, columns + 1 + (value > 0) + 2 * (value < 0), out, at)
        at = _copy(pool, offsets, columns, out, at)
    return int(at)


def header_line(names: Iterable[str], format: str) -> bytes:
    style = _STYLES[format]
    line = style.delimiter.join(map(style.quote, names)) + style.line_end
    # Without a byte-order mark, Excel reads CSV in the system's legacy encoding.
    return (line * (format in ("csv", "tsv"))).encode("utf-8-sig" if format == "csv" else "utf-8")


def format_rows(columns: Columns, format: str) -> bytes:
    return _format(columns, _STYLES[format])


def format_cells(columns: Columns, format: str, delimiter: str) -> list[bytes]:
    """Each row without its line end, to be joined to a row that a file has already."""
    style = _STYLES[format]
    if delimiter:
        style = replace(style, quote=_delimited(delimiter, format == "csv"), delimiter=delimiter)
    return _format(columns, replace(style, line_end="\0")).split(b"\0")[:-1]


def _pooled(strings: list[str]) -> tuple[Bytes, Ints]:
    """Their UTF-8, padded for `_copy`, and where each starts. One `encode` holds the GIL least."""
    pool = np.frombuffer("".join([*strings, "\0" * 8]).encode(errors="replace"), np.uint8)
    character_starts = np.flatnonzero(pool & 0xC0 != 0x80)
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    return pool, character_starts[offsets_of(lengths)]


def _format(columns: Columns, style: _Style) -> bytes:
    strings = ["", *[style.delimiter] * (len(columns) - 1)]
    if style.quote is encode_basestring:
        strings = [
            f"{s or '{'}{style.quote(name)}: " for s, name in zip(strings, columns, strict=True)
        ]
    fixed = len(strings) + 1
    strings += [style.line_end, style.missing, *style.infinite]
    cells = np.empty((len(columns), row_count(columns)), np.int64)
    kinds = np.full(len(columns), _INTEGER)
    firsts: dict[int, int] = {}  # Columns such as `word` and `token` often share their values.
    for place, column in enumerate(columns.values()):
        if isinstance(column, Strings):
            if id(column.values) not in firsts:
                firsts[id(column.values)] = len(strings)
                strings += map(style.quote, column.values)
            kinds[place], cells[place] = _STRING, column.codes + firsts[id(column.values)]
        elif column.dtype == object or hasattr(column, "mask"):
            kinds[place], cells[place] = _STRING, np.arange(len(column)) + len(strings)
            strings += map(style.cell, as_array(column))
        elif column.dtype == bool:
            kinds[place], cells[place] = _STRING, column + len(strings)
            strings += style.flags
        elif column.dtype.kind == "f":
            kinds[place], cells.view(np.float64)[place] = _FLOAT, column
        else:
            cells[place] = column
    pool, offsets = _pooled(strings)
    sizes = np.diff(offsets)
    row_size = sizes[:fixed].sum() + MAX_NUMBER_BYTES * len(columns)
    strings_size = sum(sizes.take(cells[place]).sum() for place in np.flatnonzero(kinds == _STRING))
    out = np.empty(row_size * cells.shape[1] + strings_size + 8, np.uint8)
    size = _join(cells, cells.view(np.float64), kinds, pool, offsets, out)
    return out[:size].tobytes()
