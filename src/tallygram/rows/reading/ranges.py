"""Ranges of whole lines in a plain file, which can be read apart from one another."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tallygram.rows.reading.readers import is_parquet, text_blocks
from tallygram.rows.reading.recognition import LineByLine, recognised
from tallygram.rows.reading.records import Reading, Rows
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import PathLike, open_input
from tallygram.text.blocks import BLOCK_BYTES, count_lines, is_utf8, line_blocks

_NOT_THE_FIRST_LINE = 2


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


class LineRange(NamedTuple):
    start: int  # in bytes
    end: int
    reader: LineByLine
    counter: LineCounter | None  # None if lines need not have their true numbers

    def rows(self, path: PathLike, longest: int) -> Iterator[Rows]:
        line = _NOT_THE_FIRST_LINE if self.start else 1
        if self.counter is not None:
            line = self.counter.at(path, self.start)
        with open_input(path) as source:
            source.raw.seek(self.start)

            def read(size: int) -> bytes:
                return source.read(min(size, self.end - source.raw.tell()))

            yield from self.reader(line_blocks(source.name, read, line=line, longest=longest))


def line_ranges(path: PathLike, reading: Reading, size: int) -> list[LineRange]:
    """Of about this size. There are none in a file that can only be read from its start."""
    try:
        with open_input(path) as source:
            if not (source.is_seekable and is_utf8(reading.encoding)) or is_parquet(
                path, source, reading
            ):
                return []
            first = next(text_blocks(source, reading, 2 * BLOCK_BYTES))
            if not isinstance(reader := recognised(path, first, reading), LineByLine):
                return []  # A cell of a table may hold line ends.
            cuts, place, end = [0], size, source.size or 0
            while place < end:
                source.raw.seek(place)
                if source.raw.readline(BLOCK_BYTES).endswith(b"\n") and source.raw.tell() < end:
                    cuts.append(source.raw.tell())
                place = source.raw.tell() + size
    except (TallygramError, OSError):  # It is reported when this file's turn comes.
        return []
    counter = LineCounter()
    return [LineRange(*ends, reader, counter) for ends in pairwise([*cuts, end])]
