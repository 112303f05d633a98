"""The rows that Python callers get."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tallygram.rows.tables.columns import Columns, to_arrow
from tallygram.rows.tables.formatting import for_terminal, format_rows, header_line
from tallygram.rows.tables.names import row_format
from tallygram.runtime.arrays import Array
from tallygram.runtime.display import html_table
from tallygram.runtime.errors import import_extra
from tallygram.runtime.files import PathLike, open_output
from tallygram.text.strings import Strings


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
