"""Let workers open, decompress and parse their own portions of a source.

A portion is some whole files, or a range of a large plain one. Whatever a worker cannot finish is
read here instead: a pipe, a file that it does not see or that would keep the others waiting, a
line too long for its memory, and a mistake, whose line only this process can number.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import Generic, NamedTuple, TypeVar

from tallygram.rows.reading.ranges import LineCounter, Range, line_ranges
from tallygram.rows.reading.readers import file_rows
from tallygram.rows.reading.records import Reading, Rows, Skipped
from tallygram.rows.reading.sources import Source
from tallygram.runtime import progress
from tallygram.runtime.errors import TallygramError, notify
from tallygram.runtime.files import PathLike
from tallygram.runtime.files.inputs import Stamp, input_stamp
from tallygram.runtime.workers import Workers, while_wanted
from tallygram.text.blocks import BLOCK_BYTES, MAX_LINE_BYTES, Block

Result = TypeVar("Result")
BlocksTask = Callable[[Iterator[Block]], Iterable[Result]]

UNSEEN_FILES = (
    "Some workers cannot see these files, so the rows pass through this process. "
    "It is faster to give absolute paths on a file system that all share."
)
_WORKERS_A_READER = 4  # about as many as one reader of a compressed table can keep busy
_PORTIONS_A_WORKER = 8  # so that all finish at about the same time
_MOST_BLOCKS = 32  # in a range, or in a portion of small files
_LEAST_FILE_BYTES = 1000  # Opening a file costs as much as reading these.
_NOT_THE_FIRST_LINE = 2


def most_for_one_worker(total_bytes: int, workers: Workers) -> float:
    """The largest input that one worker can take without keeping the others waiting at the end."""
    return 0 if workers == Workers(1) else total_bytes / min(workers.count, _WORKERS_A_READER) / 2


def _weight(stamp: Stamp | None) -> int:
    return max(stamp.size, _LEAST_FILE_BYTES) if stamp else 0


class _Portion(NamedTuple):
    paths: list[PathLike]
    stamps: list[Stamp | None]
    size: int  # 0 for a pipe
    range: Range | None = None

    def rows(self, reading: Reading, first_line: int, longest: int) -> Iterator[Rows]:
        if self.range is not None:
            return self.range.rows(self.paths[0], first_line, longest)
        return (rows for path in self.paths for rows in file_rows(path, reading, longest))


@dataclass(frozen=True)
class _Outcome(Generic[Result]):
    results: list[Result]
    skipped: Skipped
    is_whole: bool = False
    was_seen: bool = True


def _blocks(batches: Iterable[Rows], skipped: Skipped) -> Iterator[Block]:
    for rows in batches:
        skipped.add(rows.skipped)
        if rows.text.data or rows.text.items:
            yield rows.text


def _read_alone(
    task: BlocksTask[Result], reading: Reading, longest: int, portion: _Portion
) -> _Outcome[Result]:
    results, skipped = list[Result](), Skipped()
    if list(map(input_stamp, portion.paths)) != portion.stamps:
        return _Outcome(results, skipped, was_seen=False)
    first_line = _NOT_THE_FIRST_LINE if portion.range and portion.range.start else 1
    with suppress(TallygramError, OSError):
        rows = while_wanted(portion.rows(reading, first_line, longest))
        results.extend(task(_blocks(rows, skipped)))
        return _Outcome(results, skipped, is_whole=True)
    return _Outcome(results, skipped)


@dataclass
class SharedReading:
    """One pass over a source."""

    source: Source
    workers: Workers
    longest_line: int = MAX_LINE_BYTES  # that a worker may take
    in_ranges: bool = False  # Then blocks depend on the workers, and may not know their lines.

    def __post_init__(self) -> None:
        stamps = list(map(input_stamp, self.source.paths))
        self._total = sum(map(_weight, stamps))
        self._limit = most_for_one_worker(self._total, self.workers)
        self._portions = list(self._divided(stamps))
        self._lines, self._skipped = LineCounter(), Skipped()
        self._done = 0  # portions
        self._open: Iterator[Block] = iter(())  # what remains of those being read here

    def results(
        self,
        on_worker: BlocksTask[Result],
        here: BlocksTask[Result],
        discard: Callable[[Result], object] = id,
        goes_on: Callable[[], bool] = lambda: True,
    ) -> Iterator[Result]:
        """In the text's order, for as long as it `goes_on`.

        `discard` gets what a worker made of a portion that must be read again.
        """
        if self.source.items is not None:
            self._open = self.source.blocks()
            yield from here(self._open)
        task = partial(_read_alone, on_worker, self.source.reading, self.longest_line)
        all_seen, size = True, 0
        for is_for_workers, group in groupby(self._portions, self._is_for_a_worker):
            if not goes_on():
                return
            portions = list(group)
            if not is_for_workers:
                yield from here(self._take(portions))
                continue
            for portion, outcome in zip(portions, self.workers.map(task, portions), strict=True):
                if not goes_on():
                    return
                all_seen, size = all_seen and outcome.was_seen, size + portion.size
                progress.report("Reading", size, self._total)
                lacks_line = portion.range and outcome.skipped.count and not self._skipped.count
                if not outcome.is_whole or lacks_line:
                    for result in outcome.results:
                        discard(result)
                    yield from here(self._take([portion]))
                    continue
                for result in outcome.results:
                    if not goes_on():
                        return
                    yield result
                self._skipped.add(outcome.skipped)
                self._done += 1
        if not all_seen:
            notify(UNSEEN_FILES)
        self._skipped.report()

    def unread(self) -> Iterator[Block]:
        """If `results` ended early: all that they lacked, and perhaps some that they had."""
        return chain(self._open, self._take(self._portions[self._done :]))

    def _take(self, portions: Sequence[_Portion]) -> Iterator[Block]:
        def rows(portion: _Portion) -> Iterator[Rows]:
            first = self._lines.at(portion.paths[0], portion.range.start) if portion.range else 1
            return portion.rows(self.source.reading, first, MAX_LINE_BYTES)

        self._done += len(portions)
        self._open = _blocks(chain.from_iterable(map(rows, portions)), self._skipped)
        return self._open

    def _is_for_a_worker(self, portion: _Portion) -> bool:
        return 0 < portion.size <= self._limit

    def _divided(self, stamps: Sequence[Stamp | None]) -> Iterator[_Portion]:
        blocks = self._total // (_PORTIONS_A_WORKER * self.workers.count * BLOCK_BYTES)
        # Lines end anywhere, and a range just over whole blocks would end in a tiny one.
        size = min(max(blocks, 1), _MOST_BLOCKS) * BLOCK_BYTES - BLOCK_BYTES // 16
        is_divided, most = self.in_ranges and size < self._limit, min(size, self._limit)
        small = _Portion([], [], 0)
        for path, stamp in zip(self.source.paths, stamps, strict=True):
            weight = _weight(stamp)
            if small.paths and not 0 < weight <= most - small.size:
                yield small
                small = _Portion([], [], 0)
            if 0 < weight <= most:
                small.paths.append(path)
                small.stamps.append(stamp)
                small = small._replace(size=small.size + weight)
                continue
            whole = _Portion([path], [stamp], weight)
            ranges = line_ranges(path, self.source.reading, size) if stamp and is_divided else []
            yield from [whole._replace(size=r.end - r.start, range=r) for r in ranges] or [whole]
        if small.paths:
            yield small


def map_blocks(
    task: Callable[[Block], Result], source: Source, workers: Workers
) -> Iterator[Result]:
    """`workers.map(task, source.blocks())`, for small results: a whole file's wait in memory."""
    return SharedReading(source, workers).results(partial(map, task), partial(workers.map, task))
