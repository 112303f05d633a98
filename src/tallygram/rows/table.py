"""The rows that Python callers get."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from tallygram.rows.columns import (
    Columns,
    as_array,
    merged_names,
    quick_to_format,
    row_count,
    selected,
    with_columns,
)
from tallygram.rows.encoding import row_format
from tallygram.rows.writing import write_columns
from tallygram.runtime.arrays import Array
from tallygram.runtime.display import html_table, text_table
from tallygram.runtime.errors import import_extra
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers

_SHOWN_ROWS = 10
_SAVED_AT_ONCE = 1 << 16  # rows


class Table(dict[str, Array]):
    """Rows of results, which behave like a simple data frame and need no pandas.

    `table["perplexity"]` is a column, as a NumPy array. `len(table)` is the number of rows, and
    iterating gives the names of the columns. `pandas.DataFrame(table)` works.

    Attributes
    ----------
    index : pandas.Index or None
        The index of the Series or data frame that the rows came from.

    Examples
    --------
    >>> table = tallygram.count(["to be or not to be"], order=2, top=2)
    >>> len(table), table.columns
    (2, ['ngram', 'count'])
    >>> table
     ngram  count
     to be      2
     be or      1
    >>> table.to_pandas().shape
    (2, 2)
    >>> table.save("bigrams.csv")
    """

    def __init__(self, batches: Iterable[Columns] = (), index: Any = None) -> None:
        batches, self.index = list(batches), index
        batches = [batch for batch in batches if row_count(batch)] or batches
        names = reduce(merged_names, map(list, batches), list[str]())
        batches = [with_columns(batch, names) for batch in batches]
        for name in names:
            self[name] = np.concatenate([as_array(batch[name]) for batch in batches])

    def __len__(self) -> int:
        return row_count(self)

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self.keys())

    def to_pandas(self) -> Any:
        """Give the rows as a data frame.

        Returns
        -------
        pandas.DataFrame
            It has the input's index, if the input had one.
        """
        return import_extra("pandas").DataFrame(self, self.index).infer_objects()

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Write the rows to a file.

        Parameters
        ----------
        path : str or Path
            The file to write. An ending such as .gz compresses it.
        format : {"tsv", "csv", "jsonl", "parquet"}, optional
            By default, the one that the name asks for, or else TSV.
        """
        starts = range(0, len(self) or 1, _SAVED_AT_ONCE)
        batches = (selected(self, slice(start, start + _SAVED_AT_ONCE)) for start in starts)
        write_columns(
            map(quick_to_format, batches), path, row_format(path, format), Workers.choose()
        )

    def _first_rows(self) -> tuple[list[Any], str]:
        rows = list(zip(*(column[:_SHOWN_ROWS].tolist() for column in self.values()), strict=True))
        return rows, f"and {len(self) - len(rows):,} more rows" * (len(self) > len(rows))

    def __repr__(self) -> str:
        rows, more = self._first_rows()
        return "\n".join([*text_table(self.columns, rows), more]).rstrip()

    def _repr_html_(self) -> str:
        rows, more = self._first_rows()
        return f"{html_table(self.columns, rows)}<p>{more}</p>"
