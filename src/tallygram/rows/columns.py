"""A batch of rows, held as columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Array
from tallygram.runtime.errors import TallygramError, import_extra
from tallygram.text.strings import Strings

# Arrays hold floats, flags, integers (masked where missing), or the objects of a user's column.
Columns = Mapping[str, Array | Strings]


def objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def as_array(column: Array | Strings) -> Array:
    if isinstance(column, Strings):
        return column.to_array()
    return objects(column.tolist()) if hasattr(column, "mask") else column


def holds_objects(column: Array | Strings) -> bool:
    return isinstance(column, np.ndarray) and column.dtype == object


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def selected(columns: Columns, places: Array | slice) -> Columns:
    return {
        name: Strings(c.values, c.codes[places]) if isinstance(c, Strings) else c[places]
        for name, c in columns.items()
    }


def to_arrow(columns: Columns) -> Any:
    """A PyArrow table, with null for NaN."""
    arrow = import_extra("pyarrow")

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


def quick_to_format(columns: Columns) -> Columns:
    """Objects are formatted one by one in Python. Text and whole numbers have a faster way."""

    def typed(column: Array | Strings) -> Array | Strings:
        values = as_array(column).tolist() if holds_objects(column) else []
        kinds = set(map(type, values))
        if kinds == {str}:
            distinct = {value: code for code, value in enumerate(set(values))}
            return Strings(list(distinct), np.fromiter(map(distinct.get, values), np.int64))
        if kinds == {int} and max(map(abs, values)) < 2**63:
            return np.array(values, np.int64)
        return column

    return {name: typed(column) for name, column in columns.items()}
