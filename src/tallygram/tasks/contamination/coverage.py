"""The test's own rows, with how much of each the corpus holds, and where."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import numpy as np

from tallygram.rows.reading.records import Rows
from tallygram.rows.reading.sources import Source
from tallygram.rows.tables import Columns, objects
from tallygram.runtime.arrays import Ints
from tallygram.tasks.contamination.search import LINES_AN_INPUT, NOWHERE
from tallygram.tasks.documents.annotating import Annotating


@dataclass(frozen=True)
class HeldSource(Source):
    """One that was read into memory, since a pipe or an iterator cannot be read again."""

    batches: Sequence[Rows] = field(default=(), repr=False)

    @staticmethod
    def read(source: Source) -> "HeldSource":
        return HeldSource(**vars(source), batches=list(source.rows()))

    def rows(self) -> Iterator[Rows]:
        return iter(self.batches)


@dataclass(frozen=True)
class Coverage(Annotating):
    """The arrays have a value for each item."""

    test: HeldSource
    inputs: Sequence[str]  # the corpus's names
    sizes: Ints
    covered: Ints
    places: Ints
    for_parquet: bool = False

    def __post_init__(self) -> None:
        """Columns that clash are refused at once, so an empty coverage can try a test out."""
        super().__post_init__()
        for rows in self.test.batches:
            self._prefixed(rows)

    def settings(self) -> object:
        return None  # It is never resumed.

    @cached_property
    def _first_items(self) -> dict[Rows, int]:
        batches = self.test.batches
        return dict(zip(batches, accumulate(map(len, batches), initial=0), strict=False))

    def added(self, rows: Rows) -> Columns:
        items = slice(self._first_items[rows], self._first_items[rows] + len(rows))
        is_clean = self.places[items] == NOWHERE
        inputs, lines = np.divmod(self.places[items], LINES_AN_INPUT)
        # Parquet needs the type of a column even where all are missing.
        masked = np.ma.masked_array(lines, is_clean) if self.for_parquet else None
        with np.errstate(invalid="ignore"):
            return {
                "covered": self.covered[items] / self.sizes[items],
                "source_file": objects([*self.inputs, None])[np.where(is_clean, -1, inputs)],
                "source_line": np.where(is_clean, objects([None]), lines)
                if masked is None
                else masked,
            }
