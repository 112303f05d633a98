"""Join encoded batches of rows into a file."""

import pickle
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import IO, Any, BinaryIO

from tallygram.rows.columns import Columns, merged_names, with_columns
from tallygram.rows.encoding import Encoded, Target, encode_columns
from tallygram.rows.formatting import format_rows, header_line
from tallygram.runtime.display import printable
from tallygram.runtime.errors import TallygramError, import_extra, option
from tallygram.runtime.files import PathLike, is_standard_output, open_output
from tallygram.runtime.resources import temp_dir_for
from tallygram.runtime.workers import Workers


class Writer:
    """The first batch that has rows settles the columns.

    If later batches may have others, all wait on disk until the last has shown what they are.
    """

    def __init__(self, path: PathLike, stream: BinaryIO, stack: ExitStack) -> None:
        self._path, self._stream, self._stack = path, stream, stack
        self._on_terminal = is_standard_output(path) and stream.isatty()
        self._layout: Encoded | None = None  # a batch with the header and columns of the file
        self._waiting: IO[bytes] | None = None
        self._empty: Encoded | None = None
        self._parquet: Any = None
        self._line_is_open = False

    def write(self, batch: Encoded) -> None:
        if batch.is_empty:
            self._empty = self._empty or batch
            return
        if self._layout is None:
            self._layout = batch
            if batch.target.columns_may_change:
                file = tempfile.TemporaryFile(dir=temp_dir_for(self._path))  # noqa: SIM115
                self._waiting = self._stack.enter_context(file)
            else:
                self._begin(batch)
        if self._waiting is None:
            self._put(_fitted(self._layout, batch))
        else:
            pickle.dump(batch, self._waiting, pickle.HIGHEST_PROTOCOL)
            self._layout = _widened(self._layout, batch)

    def finish(self, workers: Workers) -> None:
        if self._layout is None:
            # A table without rows still has its columns.
            if self._empty and self._empty.target.format not in ("text", "jsonl"):
                self._begin(self._empty)
        elif self._waiting is not None:
            self._begin(self._layout)
            for body in workers.local.map(partial(_fitted, self._layout), unpickled(self._waiting)):
                self._put(body)

    def _begin(self, layout: Encoded) -> None:
        if layout.target.format != "parquet":
            self._put(layout.header)
            self._line_is_open &= layout.header != BOM_UTF8
        elif self._on_terminal:
            raise TallygramError(
                "Parquet is a binary format, so it is not for a terminal. Name a file with "
                f"{option('output')}."
            )
        else:
            writer = import_extra("pyarrow.parquet").ParquetWriter
            try:
                self._parquet = self._stack.enter_context(writer(self._stream, layout.body.schema))
            except NotImplementedError as error:  # as for an object that is always empty
                raise TallygramError(
                    f"{layout.input_name}: {error} Or give {option('format', 'jsonl')}."
                ) from None

    def _put(self, body: Any) -> None:
        if self._parquet is not None:
            self._parquet.write_table(body)
            return
        if self._line_is_open:  # An input lacked its last line end.
            self._stream.write(b"\n")
        if self._on_terminal:
            body = printable(body.decode(errors="replace").replace("\r\n", "\n")).encode()
        self._stream.write(body)
        self._line_is_open = body[-1:] not in b"\r\n"


def unpickled(file: Any) -> Iterator[Any]:
    """All that this process has pickled into a temporary file of its own."""
    file.seek(0)
    while file.peek(1):
        yield pickle.load(file)


def _mismatch(layout: Encoded, batch: Encoded, difference: str) -> TallygramError:
    other_way = f", or {option('output_dir')}" * (batch.input_name != layout.input_name)
    return TallygramError(
        f"{batch.input_name}: some rows have {difference} than the first rows of "
        f"{layout.input_name}, so they cannot share a {batch.target.format} file. "
        f"Give {option('format', 'jsonl')}{other_way}."
    )


def _promoted(layout: Encoded, batch: Encoded, table: Any) -> Any:
    """An Arrow table from the batch, in columns and types that also hold the layout's."""
    arrow = import_extra("pyarrow")
    try:
        tables = [layout.body.schema.empty_table(), table]
        return arrow.concat_tables(tables, promote_options="permissive")
    except arrow.ArrowException as error:
        raise _mismatch(layout, batch, f"other types ({error})") from None


def _widened(layout: Encoded, batch: Encoded) -> Encoded:
    """A layout that holds this batch's columns too."""
    if batch.target.format == "parquet":
        names = merged_names(layout.body.column_names, batch.body.column_names)
        return replace(layout, body=_promoted(layout, batch, batch.body[:0]).select(names))
    names = merged_names(layout.names, batch.names)
    return replace(layout, names=names, header=header_line(names, batch.target.format))


def _fitted(layout: Encoded, batch: Encoded) -> Any:
    """The batch's body in the file's columns."""
    if batch.target.format == "parquet":
        if batch.body.schema.equals(layout.body.schema):
            return batch.body
        if not (table := _promoted(layout, batch, batch.body)).schema.equals(layout.body.schema):
            raise _mismatch(layout, batch, "other columns or types")
        return table
    if batch.delimiter != layout.delimiter:
        raise _mismatch(layout, batch, "another delimiter")
    if isinstance(batch.body, dict) and set(batch.names) <= set(layout.names):
        return format_rows(with_columns(batch.body, layout.names), batch.target.format)
    if batch.delimiter and list(batch.names) != list(layout.names):
        raise _mismatch(layout, batch, "other columns")
    return batch.body


@contextmanager
def open_writer(path: PathLike, workers: Workers, drafts: str | None = None) -> Iterator[Writer]:
    with open_output(path, drafts) as stream, ExitStack() as stack:
        writer = Writer(path, stream, stack)
        yield writer
        writer.finish(workers)


def write_columns(
    batches: Iterable[Columns], path: PathLike, format: str, workers: Workers
) -> None:
    """Write rows that come from no input."""
    with open_writer(path, workers) as writer:
        for batch in workers.local.map(
            partial(encode_columns, "the table", Target(format)), batches
        ):
            writer.write(batch)
