"""Ranges of whole lines in a plain file, which can be read apart from one another."""

import os
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from tallygram.rows.reading.readers import is_parquet, recognised, text_blocks
from tallygram.rows.reading.records import Reading, Rows
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import PathLike, open_input
from tallygram.text.blocks import BLOCK_BYTES, Block, count_lines, is_utf8, line_blocks


class Range(NamedTuple):
    start: int
    end: int
    rows_of: Callable[[Block], Rows]

    def rows(self, path: PathLike, first_line: int, longest: int) -> Iterator[Rows]:
        with open_input(path) as source:
            source.raw.seek(self.start)

            def read(size: int) -> bytes:
                return source.read(min(size, self.end - source.raw.tell()))

            blocks = line_blocks(source.name, read, line=first_line, longest=longest)
            yield from map(self.rows_of, blocks)


def line_ranges(path: PathLike, reading: Reading, size: int) -> list[Range]:
    """Of about this size. None for a file that can only be read from its start."""
    try:
        with open_input(path) as source:
            if not (source.can_be_mapped and is_utf8(reading.encoding)) or is_parquet(path, source):
                return []
            first = next(text_blocks(source, reading, 2 * BLOCK_BYTES))
            if not callable(rows_of := recognised(path, first, reading)[0]):
                return []  # A cell of a table may hold line ends.
            cuts, place, end = [0], size, os.fstat(source.raw.fileno()).st_size
            while place < end:
                source.raw.seek(place)
                if source.raw.readline(BLOCK_BYTES).endswith(b"\n") and source.raw.tell() < end:
                    cuts.append(source.raw.tell())
                place = source.raw.tell() + size
    except (TallygramError, OSError):  # It is reported when this file's turn comes.
        return []
    return [Range(*ends, rows_of) for ends in pairwise([*cuts, end])]


class LineCounter:
    """The number of the line at which a range starts. Asked in order, it reads a file once."""

    def __init__(self) -> None:
        self._last: tuple[PathLike, int, int] = "", 0, 1

    def at(self, path: PathLike, place: int) -> int:
        last_path, start, line = self._last
        if path != last_path or place < start:
            start, line = 0, 1
        with open_input(path) as source:
            source.raw.seek(start)
            while data := source.raw.read(min(BLOCK_BYTES, place - source.raw.tell())):
                is_cut = data.endswith(b"\r") and source.raw.peek(1).startswith(b"\n")  # type: ignore[attr-defined]
                line += count_lines(data) - is_cut
        self._last = path, place, line
        return line
