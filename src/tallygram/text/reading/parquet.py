"""Read Parquet, a few rows at a time. Its rows are numbered from 1, in place of lines."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from tallygram.runtime.errors import TallygramError, import_extra
from tallygram.runtime.files import Input
from tallygram.text.blocks import BLOCK_BYTES, Block
from tallygram.text.reading.records import Reading, Rows, Skipped, document_block
from tallygram.text.tables import Columns, objects

MAGIC = b"PAR1\x15"
_FIRST_ROWS = 64


class ParquetRows(Rows):
    format = "parquet"

    def __init__(self, name: str, first: int, table: Any, column: str, file_length: int) -> None:
        self.table, self.names, self.skipped = table, table.column_names, Skipped()
        self._name, self._first, self._column = name, first, column
        self.file_length = file_length  # in rows

    @cached_property
    def text(self) -> Block:  # type: ignore[override]
        try:
            texts = [text or "" for text in self.table[self._column].to_pylist()]
        except UnicodeDecodeError:
            raise TallygramError(
                f"{self._name}: the text is not UTF-8. Get a fresh copy."
            ) from None
        numbers = range(self._first, self._first + len(texts))
        return document_block(self._name, self._first, texts, numbers)

    def columns(self) -> Columns:
        is_temporal = import_extra("pyarrow", "tables").types.is_temporal
        # Python's times would lose nanoseconds.
        exact = (c.cast("string") if is_temporal(c.type) else c for c in self.table.columns)
        return {name: objects(c.to_pylist()) for name, c in zip(self.names, exact, strict=True)}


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
        first, column = 1, _text_column(arrow, source.name, file.schema_arrow, reading)
        if not file.metadata.num_rows:
            yield ParquetRows(source.name, 1, file.schema_arrow.empty_table(), column, 0)
            return
        with source.reading():
            sample = next(file.iter_batches(_FIRST_ROWS, use_threads=False))
        size = max(1, len(sample) * BLOCK_BYTES // max(sample.nbytes, 64 * len(sample)))
        batches = file.iter_batches(size, use_threads=False)
        while True:
            with source.reading():
                batch = next(batches, None)
            if batch is None:
                return
            yield ParquetRows(
                source.name, first, arrow.table(batch), column, file.metadata.num_rows
            )
            first += len(batch)


def _text_column(arrow: Any, name: str, schema: Any, reading: Reading) -> str:
    if len(places := reading.places(schema.names)) != 1:
        raise TallygramError(f"{name} has {reading.lacks_column(schema.names)}")
    kind = schema.field(places[0]).type
    values = kind.value_type if arrow.types.is_dictionary(kind) else kind
    if str(values) not in ("string", "large_string", "string_view", "null"):
        raise TallygramError(
            f"{name}: the column {reading.column!r} holds {kind}, and not text. "
            "Name another with --field."
        )
    return schema.names[places[0]]
