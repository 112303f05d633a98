"""Keep the ids of a data frame's rows when they are chosen from or joined.

Parquet has no column for a pandas RangeIndex, only its start and step in the metadata. Those
hold for the whole file alone, so the ids become a column, as pandas stores any other index.
"""

import json
from typing import Any

import numpy as np

from tallygram.rows.reading.parquet import ParquetRows
from tallygram.rows.tables import Columns, objects
from tallygram.runtime.arrays import Ints


def _range_index(rows: ParquetRows) -> dict[str, Any] | None:
    """As in pandas, a range that is not as long as the file means the default."""
    match (rows.table.schema.pandas_metadata or {}).get("index_columns"):
        case [{"kind": "range", "start": start, "stop": stop, "step": step} as index]:
            fits = len(range(start, stop, step)) == rows.file_length
            return dict(index) if fits else {"name": None, "start": 0, "step": 1}
    return None


def _ids(rows: ParquetRows, index: dict[str, Any]) -> Ints:
    places = np.arange(len(rows), dtype=np.int64) + rows.text.first - 1
    return index["start"] + index["step"] * places


def named_index(rows: ParquetRows) -> Columns:
    """For other formats, in which an index that has a name is a column like any other."""
    index = _range_index(rows)
    if index is None or index["name"] is None or str(index["name"]) in rows.names:
        return {}
    return {str(index["name"]): objects(_ids(rows, index).tolist())}


def with_index(rows: ParquetRows, even_if_default: bool) -> Any:
    """The rows' table. The default index, which only counts them, survives while all are kept."""
    index, table = _range_index(rows), rows.table
    if index is None:
        return table
    if not even_if_default and (index["name"], index["start"], index["step"]) == (None, 0, 1):
        return table
    field = "__index_level_0__" if index["name"] is None else str(index["name"])
    while field in rows.names:
        field = f"__{field}__"
    pandas = table.schema.pandas_metadata
    column = {"name": index["name"], "field_name": field, "metadata": None}
    pandas["columns"].append({**column, "pandas_type": "int64", "numpy_type": "int64"})
    pandas["index_columns"] = [field]
    metadata = {**table.schema.metadata, b"pandas": json.dumps(pandas)}
    return table.append_column(field, [_ids(rows, index)]).replace_schema_metadata(metadata)
