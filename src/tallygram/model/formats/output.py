"""Where a model that is being made goes: straight into its file, so that it is held only once."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import BinaryIO

from tallygram.model import formats
from tallygram.model.backoff import Outline
from tallygram.model.build.packing import Packing
from tallygram.model.build.writer import Allocate, IndexWriter
from tallygram.model.formats import native
from tallygram.model.origin import SMALL
from tallygram.model.stored import StoredModel
from tallygram.runtime.arrays import Bytes
from tallygram.runtime.budget import Budget
from tallygram.runtime.depot import Depot
from tallygram.runtime.files import PathLike, open_output, url_of
from tallygram.runtime.memory_maps import SharedFile
from tallygram.runtime.resources import Resources, Workspace


class ModelOutput:
    def __init__(
        self, path: PathLike | None, resources: Resources, packing: Packing, stack: ExitStack
    ) -> None:
        self._path, self._resources, self._packing, self._stack = path, resources, packing, stack
        self._workers = Budget.of(resources.memory).workers(resources.workers)
        self._stream: BinaryIO | None = None
        self._file: Bytes | None = None
        if path is not None:
            packing.check_format(format := formats.check_model_output(path))
            if format == "native" and not url_of(path):  # What is uploaded cannot stay mapped.
                self._stream = stack.enter_context(open_output(path))

    def allocate(self, outline: Outline, elsewhere: Allocate, is_all: bool = True) -> IndexWriter:
        """A writer that fills the file itself if it can, and else cells from `elsewhere`.

        It cannot unless the index `is_all` of the model, as it is not in a mixture.
        """
        is_large = 4 * outline.shape.cell_count > SMALL
        if self._stream is not None and self._packing.is_flat and is_large and is_all:
            self._file = native.map_native(outline, self._stream)
        if self._stream is None or self._file is None:
            return IndexWriter(outline.shape, elsewhere)
        writer = IndexWriter(outline.shape, partial(native.index_of, self._file))
        writer.file = SharedFile.of(self._stream, writer.cells.ctypes.data - self._file.ctypes.data)
        return writer

    def pack(self, model: StoredModel, depot: Depot) -> StoredModel:
        workspace = Workspace(self._workers, depot)
        return model if self._packing.is_flat else self._packing.apply(model, workspace)

    def finish(self, model: StoredModel) -> StoredModel:
        """Complete the file, and give the model that the user may keep."""
        if self._path is None:
            return model
        if self._file is not None:
            native.seal(self._file, self._workers)
            self._stack.close()
            return formats.read_model(self._path, self._workers, verify=False)
        workspace = self._resources.workspace(model.vocabulary)
        if self._stream is not None:
            native.write_native(model, self._stream, workspace)
        else:
            formats.write_model(model, self._path, workspace)
        return model


@contextmanager
def open_model_output(
    path: PathLike | None, resources: Resources, packing: Packing
) -> Iterator[ModelOutput]:
    with ExitStack() as stack:
        yield ModelOutput(path, resources, packing, stack)
