"""Join chunks of rows into a file."""

import os
import pickle
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, BinaryIO

from tallygram.rows.tables import for_terminal, format_rows, header_line, row_count
from tallygram.runtime import scratch
from tallygram.runtime.errors import TallygramError, import_extra
from tallygram.runtime.files import PathLike, is_standard_output, open_output
from tallygram.tasks.documents.chunks import Chunk, merged_names, with_columns


def _is_empty(chunk: Chunk) -> bool:
    return not (row_count(chunk.body) if isinstance(chunk.body, dict) else len(chunk.body))


class _Waiting:
    """Chunks in a file that has no name, and the columns that will hold them all."""

    def __init__(self, file: IO[bytes], first: Chunk) -> None:
        self._file, self._count, self.shape = file, 0, first
        self.add(first)

    def add(self, chunk: Chunk) -> None:
        pickle.dump(chunk, self._file, pickle.HIGHEST_PROTOCOL)
        self._count += 1
        shape = self.shape
        if chunk.format == "parquet":
            names = merged_names(shape.body.column_names, chunk.body.column_names)
            body = _widened(chunk, shape, chunk.body.schema.empty_table()).select(names)
            self.shape = replace(shape, body=body)
        elif isinstance(chunk.body, dict):
            names = merged_names(shape.names, chunk.names)
            self.shape = replace(shape, names=names, header=header_line(names, chunk.format))

    def chunks(self) -> Iterator[Chunk]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))


class Writer:
    """The first chunk that has rows settles the columns.

    If it is open-ended, all chunks wait on disk until the last has shown what the columns are.
    """

    def __init__(self, path: PathLike, stream: BinaryIO, stack: ExitStack) -> None:
        self._path, self._stream, self._stack = path, stream, stack
        self._on_terminal = is_standard_output(path) and stream.isatty()
        self._waiting: _Waiting | None = None
        self._first: Chunk | None = None
        self._empty: Chunk | None = None
        self._parquet: Any = None
        self._line_is_open = False

    def write(self, chunk: Chunk) -> None:
        if _is_empty(chunk):
            self._empty = self._empty or chunk
        elif self._waiting is not None:
            self._waiting.add(chunk)
        elif self._first is None and chunk.is_open_ended:
            file = tempfile.TemporaryFile(dir=folder_beside(self._path))  # noqa: SIM115
            self._waiting = _Waiting(self._stack.enter_context(file), chunk)
        else:
            self._append(chunk, self._first or self._begin(chunk))

    def _append(self, chunk: Chunk, first: Chunk) -> None:
        if chunk.format == "parquet":
            self._parquet.write_table(_matched_table(chunk, first))
        else:
            self._put(_matched_bytes(chunk, first))

    def finish(self) -> None:
        if self._waiting is not None:
            first = self._begin(self._waiting.shape)
            for chunk in self._waiting.chunks():
                self._append(chunk, first)
        # A table without rows still has its columns.
        if self._first is None and (empty := self._empty) and empty.format not in ("text", "jsonl"):
            self._begin(empty)

    def _begin(self, chunk: Chunk) -> Chunk:
        self._first = chunk
        if chunk.format != "parquet":
            self._put(chunk.header)
            self._line_is_open &= chunk.header != BOM_UTF8
        elif self._on_terminal:
            raise TallygramError("Parquet is not for a terminal. Name a file with -o.")
        else:
            writer = import_extra("pyarrow.parquet", "tables").ParquetWriter
            try:
                self._parquet = self._stack.enter_context(writer(self._stream, chunk.body.schema))
            except NotImplementedError as error:  # as for an object that is always empty
                raise TallygramError(f"{chunk.source}: {error} Or give --format jsonl.") from None
        return chunk

    def _put(self, data: bytes) -> None:
        if self._line_is_open:  # An input lacked its last line end.
            self._stream.write(b"\n")
        self._stream.write(for_terminal(data) if self._on_terminal else data)
        self._line_is_open = data[-1:] not in b"\r\n"


def _mismatch(chunk: Chunk, first: Chunk, difference: str) -> TallygramError:
    return TallygramError(
        f"{chunk.source}: some rows have {difference} than the first rows of {first.source}, so "
        f"they cannot share a {chunk.format} file. Give --format jsonl"
        + (", or --output-dir." if chunk.source != first.source else ".")
    )


def _matched_bytes(chunk: Chunk, first: Chunk) -> bytes:
    if chunk.delimiter != first.delimiter:
        raise _mismatch(chunk, first, "another delimiter")
    if isinstance(chunk.body, bytes):
        if chunk.delimiter and list(chunk.names) != list(first.names):
            raise _mismatch(chunk, first, "other columns")
        return chunk.body
    if not set(chunk.names) <= set(first.names):
        raise _mismatch(chunk, first, "other columns")
    return format_rows(with_columns(chunk.body, first.names), chunk.format)


def _widened(chunk: Chunk, first: Chunk, table: Any) -> Any:
    """A table from the chunk, in columns and types that also hold the first chunk's."""
    arrow = import_extra("pyarrow", "tables")
    try:
        tables = [first.body.schema.empty_table(), table]
        return arrow.concat_tables(tables, promote_options="permissive")
    except arrow.ArrowException as error:
        raise _mismatch(chunk, first, f"other types ({error})") from None


def _matched_table(chunk: Chunk, first: Chunk) -> Any:
    if chunk.body.schema.equals(first.body.schema):
        return chunk.body
    table = _widened(chunk, first, chunk.body)
    if not table.schema.equals(first.body.schema):
        raise _mismatch(chunk, first, "other columns or types")
    return table


def folder_beside(output: PathLike) -> Path:
    """For temporary files, since the system's own folder is often small, or in memory."""
    is_file = os.path.isfile(output) or not os.path.exists(output)
    if not is_file or is_standard_output(output):
        return Path(tempfile.gettempdir())
    return Path(output).resolve().parent


@contextmanager
def scratch_beside(output: PathLike) -> Iterator[Path]:
    folder = str(folder_beside(output) / f".tallygram-{os.urandom(6).hex()}")
    scratch.create(folder, lambda name: os.mkdir(name, 0o700))
    try:
        yield Path(folder)
    finally:
        scratch.remove(folder)


@contextmanager
def open_writer(path: PathLike, drafts: Path | None) -> Iterator[Writer]:
    with open_output(path, drafts) as stream, ExitStack() as stack:
        writer = Writer(path, stream, stack)
        yield writer
        writer.finish()
