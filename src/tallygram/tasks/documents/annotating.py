"""Tasks that give each document's own row more columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from tallygram.rows.reading.records import Rows, Skipped, reporting_skipped
from tallygram.rows.reading.sources import Source
from tallygram.rows.tables import Columns, Table
from tallygram.runtime.errors import OptionError, TallygramError
from tallygram.runtime.workers import Workers
from tallygram.tasks.documents.chunks import extended_rows, joined_table, own_columns
from tallygram.tasks.documents.destinations import Layout
from tallygram.tasks.documents.jobs import Batch, Job
from tallygram.tasks.documents.parts import Part, Tally, write_parts


@dataclass(frozen=True)
class Annotating:
    """A subclass says what is `added`, and by which `settings`."""

    prefix: str

    layout: ClassVar = Layout(text_format="tsv")
    summed: ClassVar[tuple[str, ...]] = ()  # added columns whose totals are wanted

    def __post_init__(self) -> None:
        if self.prefix and not self.prefix.replace(".", "_").replace("-", "_").isidentifier():
            raise OptionError("--prefix starts with a letter, and holds letters, digits, _ . or -")

    def added(self, rows: Rows) -> Columns:
        raise NotImplementedError

    def settings(self) -> object:
        raise NotImplementedError

    def _prefixed(self, rows: Rows) -> Columns:
        added = {self.prefix + name: column for name, column in self.added(rows).items()}
        if clashes := [name for name in rows.names if name in added]:
            raise TallygramError(
                f"{rows.text.name} already has a column {clashes[0]!r}. "
                f"Set the new ones apart, as with --prefix {self.prefix}lm_"
            )
        return added

    @cached_property
    def _conditions(self) -> object:
        return [self.settings(), self.prefix]

    def conditions(self, job: Job) -> object:
        return self._conditions

    def _part(self, batch: Batch) -> Part:
        rows, format = batch
        added = self._prefixed(rows)
        sums = {name: int(np.asarray(added[self.prefix + name]).sum()) for name in self.summed}
        return Part([extended_rows(rows, added, format)], {"rows": len(rows), **sums}, rows.skipped)

    def write(self, job: Job, workers: Workers) -> Tally:
        return write_parts(job, workers.map(self._part, job.batches()))

    def _columns(self, rows: Rows) -> tuple[Columns, Skipped]:
        added = self._prefixed(rows)
        return {**own_columns(rows), **added}, rows.skipped

    def table(self, source: Source, workers: Workers) -> Table:
        return joined_table(reporting_skipped(workers.map(self._columns, source.rows())))
