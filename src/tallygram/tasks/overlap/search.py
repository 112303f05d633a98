"""One pass over a corpus. Then the test's rows gain how much of each was found, and where."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf

import numpy as np

from tallygram.rows.columns import objects, selected
from tallygram.rows.destinations import Layout
from tallygram.rows.reading.records import Rows
from tallygram.rows.running import Outcome, Task, prefixed, read_notes
from tallygram.rows.scheduling import Job
from tallygram.rows.sources import Source
from tallygram.runtime.arrays import Array, Floats, Ints, offsets_of, sum_by
from tallygram.runtime.errors import TallygramError
from tallygram.tasks.overlap.runs import Runs
from tallygram.text.tokenizers import Tokenizer

# A place is one number, so that the first is the least: an input's number, and then a line's.
_LINES_AN_INPUT = 1 << 40
_NOWHERE = np.iinfo(np.int64).max


@dataclass(frozen=True)
class CorpusSearch(Task):
    """Its notes are the runs that a batch holds, and the first line of each."""

    runs: Runs
    min_length: int | None  # of a run that removes its document; None if no rows are written

    layout = Layout()

    def settings(self, source: Source) -> object:
        return ["overlap", self.runs.digest, self.min_length]

    def __call__(self, rows: Rows) -> Outcome:
        block, owners = rows.separate_texts()
        longest, findings = np.zeros(len(rows), np.int64), []  # the longest run in each row
        for length, (runs, holders) in enumerate(self.runs.find(block), 1):
            longest[owners[holders]] = length
            distinct, firsts = np.unique(runs, return_index=True)
            findings.append([distinct, block.numbers(holders[firsts])])
        is_kept = longest < (self.min_length or inf)
        counts = {"matching": int(np.count_nonzero(longest)), "removed": int((~is_kept).sum())}
        return Outcome(
            chosen=[is_kept] * bool(self.min_length), counts=counts, notes=np.hstack(findings)
        )


def first_places(runs: Runs, jobs: Sequence[Job]) -> Ints:
    """For each original run, from jobs that have searched one input each."""
    places = np.full(len(runs), _NOWHERE, np.int64)
    for number, job in enumerate(jobs):
        for found, lines in read_notes(job.notes):
            np.minimum.at(places, found, number * _LINES_AN_INPUT + lines)
    return places


class Coverage(Task):
    """The test, which is held in memory. An item is one of its rows, and may have several texts."""

    def __init__(
        self, test: Source, tokenizer: Tokenizer, length: int, min_length: int, prefix: str
    ) -> None:
        inputs = [replace(each, held=list(each.rows())) for each in test.inputs]
        self.test, self._prefix = replace(test, inputs=inputs), prefix
        self._length, self._min_length = length, min_length
        self._batches = list(self.test.rows())
        self._first_items = offsets_of(np.array(list(map(len, self._batches))))
        blocks, owners = [], []
        for rows, first_item in zip(self._batches, self._first_items, strict=False):
            block, own_items = rows.separate_texts()
            blocks.append(block)
            owners.append(first_item + own_items)
        self.runs = Runs.of(blocks, list(map(len, owners)), tokenizer, length)
        if not len(self.runs):
            raise TallygramError(f"{test.name}: the test has no word to look for.")
        self.first_block, self._owners = blocks[0], np.concatenate(owners)
        self.sizes = self._by_item(self.runs.text_sizes)
        self.record(first_places(self.runs, []), [])

    def _by_item(self, by_text: Array) -> Floats:
        return sum_by(self._owners, by_text, self._first_items[-1])

    def record(self, places: Ints, input_names: Sequence[str]) -> None:
        """Work out the columns that the items gain."""
        covered, text_places = self.runs.by_text(places, _NOWHERE)
        is_short = self.runs.text_sizes < self._length
        self.short_matches = self._by_item((covered > 0) & is_short)
        self.covered, firsts = self._by_item(covered), np.full(len(self.sizes), _NOWHERE, np.int64)
        # A short choice such as "Yes" is found anywhere, and must not hide where the question is.
        is_telling = (covered > 0) & (self.runs.text_sizes >= self._min_length)
        is_used = is_telling | (self._by_item(is_telling) == 0)[self._owners]
        np.minimum.at(firsts, self._owners[is_used], text_places[is_used])
        is_clean, (inputs, lines) = firsts == _NOWHERE, np.divmod(firsts, _LINES_AN_INPUT)
        with np.errstate(invalid="ignore"):
            columns = {
                "covered": self.covered / self.sizes,
                "source_file": objects([*input_names, None])[np.where(is_clean, -1, inputs)],
                "source_line": np.ma.masked_array(lines, is_clean),
            }
        for rows, ends in zip(self._batches, pairwise(self._first_items), strict=True):
            rows.attached = selected(prefixed(self._prefix, columns), slice(*ends))

    def __call__(self, rows: Rows) -> Outcome:
        return Outcome(rows.attached)
