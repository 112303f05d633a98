"""What a user passed as text: files, folders, sentences or a table."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

from tallygram.rows.grouping import grouped
from tallygram.rows.reading.in_memory import table_rows
from tallygram.rows.reading.ranges import LineRange
from tallygram.rows.reading.readers import file_rows
from tallygram.rows.reading.records import PlainRows, Reading, Rows, Tally
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import InputFile, PathLike, display_name, input_files
from tallygram.text.blocks import MAX_LINE_BYTES, Block
from tallygram.text.items import PYTHON_TEXT, item_blocks

Text = PathLike | Iterable[Any]
Stage = Callable[[Iterator[Rows]], Iterator[Rows]]


@dataclass(frozen=True)
class Input:
    """One file or a range of one, or else text in memory."""

    file: InputFile | None
    reading: Reading
    held: Iterable[Rows] | None = None  # its rows, if they are not to be read from the file
    range: LineRange | None = None
    stages: Sequence[Stage] = ()  # work that must go through its rows in order

    @property
    def name(self) -> str:
        return display_name(self.file) if self.file else PYTHON_TEXT

    @property
    def size(self) -> int | None:
        """In bytes. None if it cannot be read a second time, or by another process."""
        if self.range:
            return self.range.end - self.range.start
        return self.file.stamp.size if self.file and self.file.stamp else None

    def rows(self, longest: int = MAX_LINE_BYTES) -> Iterator[Rows]:
        """A line of over `longest` bytes is an error."""
        if self.held is not None or self.file is None:
            rows = iter(self.held or ())
        elif self.range:
            rows = self.range.rows(self.file, longest)
        else:
            rows = file_rows(self.file, self.reading, longest)
        for stage in self.stages:
            rows = stage(rows)
        return rows

    def through(self, stage: Stage) -> "Input":
        return replace(self, stages=[*self.stages, stage])


@dataclass(frozen=True)
class Source:
    """All the inputs that one argument stands for."""

    inputs: Sequence[Input]
    index: Any = None  # of a pandas Series or data frame

    @staticmethod
    def of(text: Text, reading: Reading | None = None, is_corpus: bool = True) -> "Source":
        """Strings that all name files are refused as a corpus, but are fair as documents."""
        reading = reading or Reading()
        if isinstance(text, Source):
            return text
        source = Source._unjoined(text, reading, is_corpus)
        return source.through(partial(grouped, reading.group)) if reading.group else source

    @staticmethod
    def _unjoined(text: Text, reading: Reading, is_corpus: bool) -> "Source":
        if isinstance(text, str | os.PathLike):
            return Source(_file_inputs([text], reading))
        if (held := table_rows(text, reading)) is None:
            rest = iter(text)
            first = list(islice(rest, 1))
            if first and isinstance(first[0], os.PathLike):
                return Source(_file_inputs([*first, *rest], reading))
            if is_corpus:
                _refuse_file_names(first, rest)
            held = map(PlainRows, item_blocks(chain(first, rest)))
        return Source([Input(None, reading, held)], text.index if hasattr(text, "iloc") else None)  # type: ignore[union-attr]

    def __iter__(self) -> Iterator[Input]:
        return iter(self.inputs)

    @property
    def paths(self) -> list[InputFile]:
        return [each.file for each in self.inputs if each.file]

    @property
    def name(self) -> str:
        return listed_names([each.name for each in self.inputs[:4]])

    def through(self, stage: Stage) -> "Source":
        return replace(self, inputs=[each.through(stage) for each in self.inputs])

    def peeked(self) -> tuple[Rows | None, "Source"]:
        """The first batch, and a source that still has it."""
        first, *others = self.inputs
        rows = replace(first, stages=()).rows()
        batch = list(islice(rows, 1))
        if first.size is None:
            first = replace(first, held=chain(batch, rows))
        return next(iter(batch), None), replace(self, inputs=[first, *others])

    def rows(self, longest: int = MAX_LINE_BYTES) -> Iterator[Rows]:
        return chain.from_iterable(each.rows(longest) for each in self.inputs)

    def blocks(self) -> Iterator[Block]:
        """Just the text. A table's rows are items."""
        yield from blocks_of(self.rows(), tally := Tally())
        tally.report_skipped()


def listed_names(names: list[str]) -> str:
    return ", ".join(names[:3] + ["..."] * (len(names) > 3))


def _file_inputs(paths: Sequence[PathLike], reading: Reading) -> list[Input]:
    """With several fields and several tables, each table is read by the fields that it has."""
    files, fields = input_files(paths), reading.fields
    if len(files) > 1 and len(fields) > 1:
        found = [
            [name for name in fields if _has_field(file, replace(reading, field=name))]
            for file in files
        ]
        if set(chain(*found)) == set(fields):
            return [
                Input(file, replace(reading, field=own or fields))
                for file, own in zip(files, found, strict=True)
            ]
    return [Input(file, reading) for file in files]


def _has_field(file: InputFile, reading: Reading) -> bool:
    """A pipe cannot be tried out, so it must have every field."""
    try:
        rows = file.stamp and next(file_rows(file, replace(reading, skip_bad_rows=True)))
        return rows is None or (
            bool(rows.cells) and (len(rows) > 0 or not rows.tally.first_problem)
        )
    except TallygramError:
        return False


def blocks_of(batches: Iterable[Rows], tally: Tally) -> Iterator[Block]:
    for rows in batches:
        tally.add(rows.tally)
        if rows.text.data or rows.text.items:
            yield rows.text


def _names_a_file(name: str) -> bool:
    return name.startswith(("s3://", "gs://", "hf://")) or os.path.isfile(name)


def _refuse_file_names(taken: list[Any], rest: Iterator[Any]) -> None:
    """That is what `glob.glob` returns. Whatever this takes from `rest`, it adds to `taken`."""
    while taken and isinstance(name := taken[-1], str) and _names_a_file(name):
        if not (following := list(islice(rest, 1))):
            raise TallygramError(
                f"these strings name files ({taken[0]!r}, ...), but strings in a list are "
                "sentences. To read the files, pass pathlib.Path objects."
            )
        taken += following
