"""Tell what a user passed as text, and read it as blocks."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from tallygram.rows.reading.readers import file_rows, text_blocks
from tallygram.rows.reading.records import PlainRows, Rows, reporting_skipped
from tallygram.rows.reading.records import Reading as Reading
from tallygram.runtime.arrays import Array
from tallygram.runtime.errors import OptionError, TallygramError
from tallygram.runtime.files import PathLike, display_name, input_files, open_input
from tallygram.text.blocks import Block
from tallygram.text.items import PYTHON_TEXT, item_blocks

Sentence = str | Sequence[str] | Sequence[int] | Array | None
Text = PathLike | Iterable[os.PathLike[str]] | Iterable[Sentence]


@dataclass(frozen=True)
class Source:
    """Files, or else an iterable of sentences."""

    paths: Sequence[PathLike]
    items: Iterable[Any] | None
    reading: Reading
    folders: Sequence[PathLike] = ()  # those that were named; their files are among `paths`

    @staticmethod
    def of(text: "Text | Source", reading: Reading | None = None) -> "Source":
        reading = reading or Reading()
        if isinstance(text, Source):
            return text
        if isinstance(text, str | os.PathLike):
            return Source._of_paths([text], reading)
        if isinstance(text, bytes | Mapping) or hasattr(text, "columns"):
            raise TypeError(f"expected paths or sentences, not {type(text).__name__}")
        if isinstance(text, np.ndarray) and text.dtype.kind in "iu":
            return Source([], text, reading)  # Token ids are sliced, and not walked.
        items: Iterator[Any] = iter(text)
        first = list(islice(items, 1))
        if first and isinstance(first[0], os.PathLike):
            return Source._of_paths([*first, *items], reading)
        while first and _names_a_file(first[-1]):
            if not (following := list(islice(items, 1))):
                raise TallygramError(
                    f"these strings name files ({first[0]!r}, ...), but strings in a list are "
                    "sentences. To read the files, pass pathlib.Path objects."
                )
            first += following
        return Source([], chain(first, items), reading)

    @staticmethod
    def _of_paths(paths: Sequence[PathLike], reading: Reading) -> "Source":
        return Source(input_files(paths), None, reading, list(filter(os.path.isdir, paths)))

    def check_outside(self, folder: PathLike) -> None:
        """Refuse a folder of outputs that the next run would take for inputs."""
        for own in self.folders:
            if Path(folder).resolve().is_relative_to(Path(own).resolve()):
                raise OptionError(
                    f"--output-dir: {folder} is within the input {own}, so its files would be "
                    "read as input too. Choose a folder outside it."
                )

    @property
    def name(self) -> str:
        names = [display_name(path) for path in self.paths]
        return ", ".join(names[:3] + ["..."] * (len(names) > 3)) or PYTHON_TEXT

    def rows(self) -> Iterator[Rows]:
        if self.items is not None:
            yield from map(PlainRows, item_blocks(self.items))
        for path in self.paths:
            yield from file_rows(path, self.reading)

    def blocks(self) -> Iterator[Block]:
        """Just the text. A table's rows are items."""
        blocks = reporting_skipped((rows.text, rows.skipped) for rows in self.rows())
        return (block for block in blocks if block.data or block.items)


def _names_a_file(item: Any) -> bool:
    return isinstance(item, str) and os.path.isfile(item)


def file_blocks(path: PathLike, reading: Reading) -> Iterator[Block]:
    """The lines of a file, whatever its format."""
    with open_input(path) as source:
        yield from text_blocks(source, reading)
