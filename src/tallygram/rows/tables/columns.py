"""A batch of rows, held as columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Array
from tallygram.runtime.errors import TallygramError, import_extra
from tallygram.text.strings import Strings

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
