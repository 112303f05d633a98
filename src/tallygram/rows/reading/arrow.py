"""Read Parquet files and Arrow tables. Their rows are numbered from 1, in place of lines."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from tallygram.rows.columns import Columns, objects
from tallygram.rows.reading.records import Reading, Rows, Tally, as_document, not_a_document
from tallygram.runtime.errors import TallygramError, import_extra
from tallygram.runtime.files import OpenFile
from tallygram.runtime.lazy import lazy
from tallygram.text.blocks import BLOCK_BYTES, Block
from tallygram.text.items import IdBlock

PARQUET_MAGIC = b"PAR1\x15"
_MAX_STEP = 256  # rows that are decoded before their size is known
_ROW_BYTES = 64  # what even an empty row costs, once it is scored


def _pyarrow(module: str = "") -> Any:
    return import_extra(f"pyarrow{module}")


class ArrowRows(Rows):
    format = "parquet"

    def __init__(self, name: str, first: int, table: Any, reading: Reading, length: int) -> None:
        """`length` is the number of rows in the whole input."""
        self.name, self.first, self.table, self._length = name, first, table, length
        self.names, self.tally, self._reading = table.column_names, Tally(), reading
        self.lines = np.arange(first, first + len(table))
        is_struct = _pyarrow().types.is_struct
        while {*reading.fields} - {*table.column_names} and any(map(is_struct, table.schema.types)):
            table = table.flatten()  # It names a struct's fields as in "meta.text".
        self.text_columns = reading.columns_in(table.column_names, name)
        self._texts = table.select(self.text_columns)

    @lazy
    def cells(self) -> list[list[Any]]:  # type: ignore[override]
        return list(map(self._documents, self.text_columns))

    def _documents(self, name: str) -> list[Any]:
        try:
            return [as_document(cell, self._reading) for cell in self._texts[name].to_pylist()]
        except UnicodeDecodeError:
            raise TallygramError(f"{self.name}: the text is not UTF-8. Get a fresh copy.") from None
        except (TypeError, OverflowError):
            raise not_a_document(self.name, name) from None

    @lazy
    def text(self) -> Block:
        """Token ids go from Arrow's arrays to ours, with no Python object for each."""
        types, (column, *others) = _pyarrow().types, self._texts.columns
        if others or not (
            column.type.num_fields == 1 and types.is_integer(column.type.field(0).type)
        ):
            return super().text
        compute = _pyarrow(".compute")
        values = compute.list_flatten(column).to_numpy()
        sizes = compute.list_value_length(column).fill_null(0).to_numpy()
        return IdBlock.of(self.name, values, sizes, self.first, self.lines)

    def columns(self) -> Columns:
        """An index of pandas' that has a name is a column like any other."""
        exact = (column.cast(_with_times_as_text(column.type)) for column in self.table.columns)
        values = {name: c.to_pylist() for name, c in zip(self.names, exact, strict=True)}
        if (index := self._range_index()) and index[0] is not None:
            values.setdefault(str(index[0]), list(index[1]))
        return {name: objects(column) for name, column in values.items()}

    def _range_index(self) -> tuple[Any, range] | None:
        """The name of a pandas RangeIndex, and its ids for these rows.

        Parquet has no column for one, only its start and step in the metadata. As in pandas, a
        range that is not as long as the file stands for the default index.
        """
        match (self.table.schema.pandas_metadata or {}).get("index_columns"):
            case [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]:
                if len(ids := range(start, stop, step)) != self._length:
                    name, ids = None, range(self._length)
                return name, ids[self.first - 1 :][: len(self)]
        return None

    def with_index(self, keeps_all_rows: bool) -> Any:
        """The table to write, in which a RangeIndex is a column unless it only counts the rows."""
        index, table = self._range_index(), self.table
        if index is None:
            return table
        name, ids = index
        if keeps_all_rows and (name, ids.start, ids.step) == (None, self.first - 1, 1):
            return table
        field = "__index_level_0__" if name is None else str(name)
        while field in self.names:
            field = f"__{field}__"
        pandas = table.schema.pandas_metadata
        column = {"name": name, "field_name": field, "metadata": None}
        pandas["columns"].append({**column, "pandas_type": "int64", "numpy_type": "int64"})
        pandas["index_columns"] = [field]
        metadata = {**table.schema.metadata, b"pandas": json.dumps(pandas)}
        return table.append_column(field, [np.array(ids, np.int64)]).replace_schema_metadata(
            metadata
        )


def parquet_rows(source: OpenFile, reading: Reading) -> Iterator[Rows]:
    """At least one batch, so that a table without rows keeps its columns."""
    parquet = _pyarrow(".parquet")
    with ExitStack() as stack:
        stream: Any = source.raw
        if not source.is_seekable:  # The format keeps its index at the end.
            stream = stack.enter_context(tempfile.TemporaryFile())
            stream.writelines(iter(lambda: source.read(BLOCK_BYTES), b""))
        with source.reading():
            file = parquet.ParquetFile(stream, buffer_size=BLOCK_BYTES, pre_buffer=False)
        first, length, steps = 1, file.metadata.num_rows, _steps(file)
        while True:
            with source.reading():
                table = _pyarrow().Table.from_batches(_a_block_of(steps), file.schema_arrow)
            if len(table) or first == 1:
                yield ArrowRows(source.name, first, table, reading, length)
            if not len(table):
                return
            first += len(table)


def _with_times_as_text(kind: Any) -> Any:
    """The same type, but for its times at any depth: Python's own would lose nanoseconds."""
    arrow = _pyarrow()
    if arrow.types.is_temporal(kind):
        return arrow.string()
    fields = [kind.field(place) for place in range(kind.num_fields)]
    changed = [field.with_type(_with_times_as_text(field.type)) for field in fields]
    if changed == fields:
        return kind
    if arrow.types.is_map(kind):
        return arrow.map_(*changed[0].type)
    return arrow.struct(changed) if arrow.types.is_struct(kind) else arrow.large_list(*changed)


def _steps(file: Any) -> Iterator[Any]:
    """Small batches, since neither the first rows nor the average tell the size of the next."""
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        in_a_block = group.num_rows * BLOCK_BYTES // max(1, group.total_byte_size)
        yield from file.iter_batches(min(in_a_block + 1, _MAX_STEP), [number], use_threads=False)


def _a_block_of(steps: Iterator[Any]) -> list[Any]:
    batches, size = [], 0
    while size < BLOCK_BYTES and (batch := next(steps, None)) is not None:
        batches.append(batch)
        size += max(batch.get_total_buffer_size(), _ROW_BYTES * len(batch))
    return batches
