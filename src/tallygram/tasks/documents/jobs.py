"""A job: some of the inputs, and the files that they become."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from tallygram.rows.reading.records import Rows
from tallygram.rows.reading.sources import Source
from tallygram.runtime.files import PathLike, is_standard_output

Result = TypeVar("Result")


class Batch(NamedTuple):
    rows: Rows
    format: str  # of the output


@dataclass(frozen=True)
class Job:
    source: Source
    outputs: Sequence[PathLike]
    format: str | None = None  # None to go by the first rows
    text_format: str = "text"  # what plain text then becomes
    first_input: int = 0  # its place among all the inputs
    records: Path | None = None  # how the names of its records start, if it can be resumed
    conditions: object = None  # on which it may be resumed
    drafts: Path | None = None  # where unfinished outputs lie, if not beside the finished ones
    lease: Path | None = None  # a folder that exists for as long as the job is wanted

    def is_abandoned(self) -> bool:
        return self.lease is not None and not self.lease.is_dir()

    def while_wanted(self, results: Iterable[Result]) -> Iterator[Result]:
        """When another job fails, or on Ctrl-C, a worker need not finish its file."""
        for result in results:
            if self.is_abandoned():
                raise CancelledError
            yield result

    def format_for(self, first: Rows) -> str:
        if first.format == "parquet" and is_standard_output(self.outputs[0]):
            return self.format or "tsv"  # Parquet is no use on a screen or in a pipe.
        return self.format or (self.text_format if first.format == "text" else first.format)

    def batches(self) -> Iterator[Batch]:
        format = None
        for rows in self.source.rows():
            format = format or self.format_for(rows)
            yield Batch(rows, format)


def each_input(source: Source) -> list[Source]:
    return [replace(source, paths=[path], folders=()) for path in source.paths] or [source]
