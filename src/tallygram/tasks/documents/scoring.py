"""`tallygram score`: a row for each sentence, token, word, document or file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from operator import itemgetter
from typing import ClassVar, NamedTuple

import numpy as np

from tallygram.model.predictor import Predictor, require_distribution
from tallygram.rows.reading.parquet import ParquetRows
from tallygram.rows.reading.records import Reading, Rows, Skipped
from tallygram.rows.reading.sources import Source
from tallygram.rows.tables import Columns, Table, format_by_name, selected
from tallygram.runtime.arrays import Array
from tallygram.runtime.errors import OptionError, TallygramError
from tallygram.runtime.workers import Workers
from tallygram.tasks.documents.annotating import Annotating
from tallygram.tasks.documents.chunks import composed, holds_objects, joined_table
from tallygram.tasks.documents.destinations import Layout
from tallygram.tasks.documents.jobs import Job, each_input
from tallygram.tasks.documents.pandas_index import named_index
from tallygram.tasks.documents.parts import Part, Tally, nothing_to_score, write_parts
from tallygram.tasks.evaluation import ScoredBlock, Units, score_block
from tallygram.tasks.rows import BlockRows, Entropy, SentenceNumbers, block_rows
from tallygram.text.strings import Strings

UNITS = ("sentence", "token", "word", "document", "file")


def scoring(
    model: Predictor, per: str, entropy: Entropy | None, prefix: str
) -> "DocumentScores | NewRows":
    if per not in UNITS:
        raise OptionError(f"--per: {per!r} is not one of {', '.join(UNITS)}")
    if per in ("token", "word"):
        require_distribution(model.is_distribution, "surprisal")
    elif entropy is not None:
        raise OptionError("--entropy goes with --per token or --per word")
    if per == "document":
        return DocumentScores(prefix, model)
    if prefix:
        raise OptionError("--prefix goes with --per document")
    return (FileScores if per == "file" else SentenceScores)(model, per, entropy)


def document_units(scored: ScoredBlock, rows: Rows) -> Units:
    return scored.sentences.grouped(scored.tokens.lines, len(rows))


def _figures(model: Predictor, units: Units) -> Columns:
    return {**units.columns(model), **units.spelled_columns(model)}


@dataclass(frozen=True)
class DocumentScores(Annotating):
    model: Predictor

    summed: ClassVar = ("words", "oov")

    def settings(self) -> object:
        return ["score", self.model.digest]

    def added(self, rows: Rows) -> Columns:
        return _figures(self.model, document_units(score_block(self.model, rows.text), rows))


def _counts(rows: int, units: Units) -> dict[str, int]:
    return {"rows": rows, "words": int(units.words.sum()), "oov": int(units.oov.sum())}


class _Found(NamedTuple):
    name: str  # of the input
    columns: Columns
    counts: dict[str, int]  # "rows" is 0 if there was nothing to score
    skipped: Skipped
    is_open_ended: bool = False


@dataclass(frozen=True)
class NewRows:
    """Rows that are not the input's own. A subclass finds them."""

    model: Predictor
    per: str
    entropy: Entropy | None

    layout: ClassVar = Layout("tsv")

    def _found(self, source: Source, workers: Workers) -> Iterator[_Found]:
        raise NotImplementedError

    @cached_property
    def _settings(self) -> object:
        return ["score", self.model.digest, self.per, bool(self.entropy)]

    def conditions(self, job: Job) -> object:
        return self._settings

    def write(self, job: Job, workers: Workers) -> Tally:
        def part(found: _Found) -> Part:
            # In Parquet a column of objects has no type yet, if all so far are null.
            is_untyped = job.format == "parquet" and any(map(holds_objects, found.columns.values()))
            is_open_ended = found.is_open_ended or is_untyped
            chunk = composed(found.name, found.columns, job.format or "tsv", is_open_ended)
            return Part([chunk], found.counts, found.skipped)

        return write_parts(job, map(part, self._found(job.source, workers)))

    def batches(self, source: Source, workers: Workers) -> Iterator[Columns]:
        count, skipped = 0, Skipped()
        for found in self._found(source, workers):
            count += found.counts["rows"]
            skipped.add(found.skipped)
            if count or source.items is not None:
                yield found.columns
        if not count and source.items is None:
            raise nothing_to_score(source, skipped)
        skipped.report()

    def table(self, source: Source, workers: Workers) -> Table:
        return joined_table(self.batches(source, workers))


class SentenceScores(NewRows):
    """For sentences, or the tokens or words in them."""

    def _batch(self, reading: Reading, rows: Rows) -> tuple[BlockRows, _Found]:
        scored = score_block(self.model, rows.text)
        found = block_rows(self.model, self.per, self.entropy, scored)
        documents = scored.tokens.lines[np.asarray(found.columns["sentence"]) - 1]
        others = selected(_other_columns(rows, reading, found.columns), documents)
        is_open_ended = rows.format == "jsonl"
        counts = _counts(found.sentences, scored.sentences)
        return found, _Found(rows.text.name, others, counts, rows.skipped, is_open_ended)

    def _found(self, source: Source, workers: Workers) -> Iterator[_Found]:
        numbered = SentenceNumbers()
        may_differ = len(source.paths) > 1 and any(map(format_by_name, source.paths))
        for ours, theirs in workers.map(partial(self._batch, source.reading), source.rows()):
            yield theirs._replace(
                columns={**numbered(ours), **theirs.columns},
                is_open_ended=theirs.is_open_ended or may_differ,
            )


def _other_columns(rows: Rows, reading: Reading, ours: Columns) -> Columns:
    """A table's columns besides the text. `input_` sets apart a name that is also one of ours."""
    if rows.format == "text":
        return {}
    text = [rows.names[place] for place in reading.places([n.strip() for n in rows.names])]
    names = [name for name in rows.names if name not in text]
    if names.count("") > 1:  # the unused columns of a spreadsheet
        names = list(filter(None, names))
    if len(set(names)) < len(names):
        raise TallygramError(f"{rows.text.name}: two columns have one name. Rename one.")
    index = named_index(rows) if isinstance(rows, ParquetRows) else {}
    theirs, others = {**(rows.columns() if names else {}), **index}, {}
    for name in (*names, *index):
        free = name
        while free in ours or free in others or (free != name and free in theirs):
            free = f"input_{free}"
        others[free] = _quick_to_repeat(np.asarray(theirs[name]))
    return others


def _quick_to_repeat(column: Array) -> Array | Strings:
    """An object would be formatted anew for each of its document's tokens."""
    kinds = set(map(type, column))
    if kinds == {str}:
        return Strings.of(column.tolist())
    if kinds == {int} and column.min() >= 0 and column.max() < 2**63:
        return column.astype(np.int64)
    return column


def _total(units: Units) -> Units:
    """One unit, or none if there is no sentence."""
    return units.grouped(np.zeros(len(units.words), np.int64), min(1, len(units.words)))


class FileScores(NewRows):
    def _sum(self, placed: tuple[int, Rows]) -> tuple[int, Units, Skipped]:
        place, rows = placed
        return place, _total(score_block(self.model, rows.text).sentences), rows.skipped

    def _found(self, source: Source, workers: Workers) -> Iterator[_Found]:
        inputs = each_input(source)
        placed = ((place, rows) for place, each in enumerate(inputs) for rows in each.rows())
        for place, sums in groupby(workers.map(self._sum, placed), itemgetter(0)):
            units, skipped, name = Units.join([]), Skipped(), inputs[place].name
            for _, more, left_out in sums:
                units = _total(Units.join([units, more]))
                skipped.add(left_out)
            units = units.grouped(np.zeros(len(units.words), np.int64), 1)
            figures = _figures(self.model, units)
            columns = {"file": Strings.of([name]), **figures, "sentences": units.sentences}
            yield _Found(name, columns, _counts(1, units), skipped)
