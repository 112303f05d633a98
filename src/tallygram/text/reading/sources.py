"""Tell what a user passed as text, and read it as blocks."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import PathLike, display_name, open_input
from tallygram.text.blocks import Block
from tallygram.text.items import PYTHON_TEXT, item_blocks
from tallygram.text.reading.readers import file_rows, text_blocks
from tallygram.text.reading.records import PlainRows, Rows, reporting_skipped
from tallygram.text.reading.records import Reading as Reading

Text = PathLike | Iterable[os.PathLike[str]] | Iterable[str | Sequence[str] | None]


@dataclass(frozen=True)
class Source:
    """Files, or else an iterable of sentences."""

    paths: Sequence[PathLike]
    items: Iterable[Any] | None
    reading: Reading

    @staticmethod
    def of(text: "Text | Source", reading: Reading | None = None) -> "Source":
        reading = reading or Reading()
        if isinstance(text, Source):
            return text
        if isinstance(text, str | os.PathLike):
            return Source(_existing([text]), None, reading)
        if isinstance(text, bytes | Mapping) or hasattr(text, "columns"):
            raise TypeError(f"expected paths or sentences, not {type(text).__name__}")
        items: Iterator[Any] = iter(text)
        first = list(islice(items, 1))
        if first and isinstance(first[0], os.PathLike):
            return Source(_existing([*first, *items]), None, reading)
        while first and _names_a_file(first[-1]):
            if not (following := list(islice(items, 1))):
                raise TallygramError(
                    f"these strings name files ({first[0]!r}, ...), but strings in a list are "
                    "sentences. To read the files, pass pathlib.Path objects."
                )
            first += following
        return Source([], chain(first, items), reading)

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


def _existing(paths: list[Any]) -> list[PathLike]:
    """Find a missing file now, and not an hour into the job."""
    for path in paths:
        if os.fspath(path) != "-" and stat.S_ISDIR(os.stat(path).st_mode):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    return paths


def file_blocks(path: PathLike, reading: Reading) -> Iterator[Block]:
    """The lines of a file, whatever its format."""
    with open_input(path) as source:
        yield from text_blocks(source, reading)
