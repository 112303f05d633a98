"""Read Parquet, a few rows at a time. Its rows are numbered from 1, in place of lines."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np

from tallygram.rows.reading.records import Reading, Rows, Skipped, document_block
from tallygram.rows.tables import Columns, objects
from tallygram.runtime.errors import TallygramError, import_extra
from tallygram.runtime.files import Input
from tallygram.text.blocks import BLOCK_BYTES, Block
from tallygram.text.items import IdBlock

MAGIC = b"PAR1\x15"
_MAX_STEP = 256  # rows that are decoded before their size is known
_ROW_BYTES = 64  # what even an empty row costs, once it is scored


class ParquetRows(Rows):
    format = "parquet"

    def __init__(
        self, name: str, first: int, table: Any, reading: Reading, file_length: int
    ) -> None:
        self.table, self.names, self.skipped = table, table.column_names, Skipped()
        self.file_length = file_length  # in rows
        self._name, self._first, self._column = name, first, _text_column(name, table, reading)

    @cached_property
    def text(self) -> Block:  # type: ignore[override]
        numbers = np.arange(self._first, self._first + len(self._column))
        if _holds_ids(self._column.type):
            compute = import_extra("pyarrow.compute", "tables")
            values = compute.list_flatten(self._column).to_numpy()
            sizes = compute.list_value_length(self._column).fill_null(0).to_numpy()
            return IdBlock.of(self._name, values, sizes, self._first, numbers)
        try:
            texts = [text or "" for text in self._column.to_pylist()]
        except UnicodeDecodeError:
            raise TallygramError(
                f"{self._name}: the text is not UTF-8. Get a fresh copy."
            ) from None
        return document_block(self._name, self._first, texts, numbers)

    def columns(self) -> Columns:
        exact = (column.cast(_with_times_as_text(column.type)) for column in self.table.columns)
        return {name: objects(c.to_pylist()) for name, c in zip(self.names, exact, strict=True)}


def _with_times_as_text(kind: Any) -> Any:
    """The same type, but for its times at any depth: Python's own would lose nanoseconds."""
    arrow = import_extra("pyarrow", "tables")
    if arrow.types.is_temporal(kind):
        return arrow.string()
    fields = [kind.field(place) for place in range(kind.num_fields)]
    changed = [field.with_type(_with_times_as_text(field.type)) for field in fields]
    if changed == fields:
        return kind
    if arrow.types.is_map(kind):
        return arrow.map_(*changed[0].type)
    return arrow.struct(changed) if arrow.types.is_struct(kind) else arrow.large_list(*changed)


def parquet_rows(source: Input, reading: Reading) -> Iterator[Rows]:
    """At least one batch, so that a table without rows keeps its columns."""
    arrow, parquet = import_extra("pyarrow", "tables"), import_extra("pyarrow.parquet", "tables")
    with ExitStack() as stack:
        stream: Any = source.raw
        if not source.can_be_mapped:  # The format keeps its index at the end.
            stream = stack.enter_context(tempfile.TemporaryFile())
            stream.writelines(iter(lambda: source.read(BLOCK_BYTES), b""))
        with source.reading():
            file = parquet.ParquetFile(stream, buffer_size=BLOCK_BYTES, pre_buffer=False)
        first, length, steps = 1, file.metadata.num_rows, _steps(file)
        while True:
            with source.reading():
                table = arrow.Table.from_batches(_a_block_of(steps), file.schema_arrow)
            if len(table) or first == 1:
                yield ParquetRows(source.name, first, table, reading, length)
            if not len(table):
                return
            first += len(table)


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


def _holds_ids(kind: Any) -> bool:
    types = import_extra("pyarrow", "tables").types
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return is_list and types.is_integer(kind.value_type)


def _text_column(name: str, table: Any, reading: Reading) -> Any:
    types = import_extra("pyarrow", "tables").types
    while not reading.places(table.column_names) and any(map(types.is_struct, table.schema.types)):
        table = table.flatten()  # It names a struct's fields as in "meta.text".
    if len(places := reading.places(table.column_names)) > 1:
        raise TallygramError(f"{name}: two columns are named {reading.column!r}. Rename one.")
    if not places:
        raise TallygramError(f"{name} has {reading.lacks_column(table.column_names)}")
    kind = table.schema.types[places[0]]
    values = kind.value_type if types.is_dictionary(kind) else kind
    if str(values) not in ("string", "large_string", "string_view", "null") and not _holds_ids(
        kind
    ):
        raise TallygramError(
            f"{name}: the column {reading.column!r} holds {kind}, and not text or lists of "
            "token ids. Name another with --field."
        )
    return table.column(places[0])
