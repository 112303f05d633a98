"""Read the data frames, tables and arrays that Python callers pass in place of files."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from tallygram.rows.columns import selected
from tallygram.rows.reading.arrow import ArrowRows
from tallygram.rows.reading.records import ColumnRows, PlainRows, Reading, Rows
from tallygram.runtime.arrays import Array
from tallygram.runtime.errors import TallygramError, import_extra
from tallygram.text.items import PYTHON_TEXT, item_blocks

_FRAME_ROWS = 2048  # in a batch


def table_rows(text: Any, reading: Reading) -> Iterator[Rows] | None:
    """None for what is no table or array, and so is a plain iterable.

    Libraries are known by their methods, so none has to be imported to rule it out.
    """
    is_our_table = isinstance(text, dict) and hasattr(text, "columns")
    if is_our_table or (hasattr(text, "iloc") and text.ndim == 2):
        return _frame_rows(text, reading)
    if hasattr(text, "with_format"):  # of Hugging Face's `datasets`
        return _arrow_rows(text.with_format("arrow").iter(_FRAME_ROWS), reading, -1)
    if hasattr(text, "columns") and hasattr(text, "__arrow_c_stream__"):  # pyarrow, Polars
        table = import_extra("pyarrow").table(text)
        return _arrow_rows((table[rows] for rows in _batches(len(table))), reading, len(table))
    if isinstance(text, bytes | Mapping) or hasattr(text, "columns"):
        raise TypeError(f"expected paths, sentences or a table, not {type(text).__name__}")
    if hasattr(text, "to_pylist"):  # an Arrow array
        lists = (text[rows].to_pylist() for rows in _batches(len(text)))
        return map(PlainRows, item_blocks(chain.from_iterable(lists)))
    if isinstance(text, np.ndarray) and text.dtype.kind in "iu":  # Token ids are sliced.
        return map(PlainRows, item_blocks(text))
    return None


def _batches(length: int) -> Iterator[slice]:
    """At least one, so that a table without rows keeps its columns."""
    return (slice(start, start + _FRAME_ROWS) for start in range(0, length or 1, _FRAME_ROWS))


def _arrow_rows(parts: Iterable[Any], reading: Reading, length: int) -> Iterator[Rows]:
    first = 1
    for part in parts:
        yield ArrowRows(PYTHON_TEXT, first, part, reading, length)
        first += len(part)


def _frame_rows(frame: Any, reading: Reading) -> Iterator[Rows]:
    columns = {str(name): _plain_values(column) for name, column in frame.items()}
    if len(columns) < len(frame.columns):
        raise TallygramError("two columns of the data frame have one name. Rename one.")
    lines = np.arange(1, len(frame) + 1)
    for rows in _batches(len(frame)):
        yield ColumnRows(PYTHON_TEXT, rows.start + 1, selected(columns, rows), lines[rows], reading)


def _plain_values(column: Any) -> Array:
    """Objects keep every digit and pandas' own types. Only a missing value needs a plain form."""
    return column if isinstance(column, np.ndarray) else column.to_numpy(object, na_value=None)
