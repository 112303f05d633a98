"""`tallygram score`: a row for each sentence, token, word, document or file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import numpy as np

from tallygram.model.predictor import Predictor, require_distribution
from tallygram.rows.columns import Columns, as_array, quick_to_format, selected
from tallygram.rows.destinations import Layout
from tallygram.rows.grouping import GroupedRows
from tallygram.rows.reading.records import PlainRows, Rows
from tallygram.rows.running import Outcome, Task, prefixed
from tallygram.rows.sources import Source
from tallygram.rows.table import Table
from tallygram.runtime.errors import OptionError, TallygramError, option
from tallygram.tasks.evaluation import Units, score_block
from tallygram.tasks.surprisal import Entropy, by_member, sentence_columns, surprisal_columns
from tallygram.text.strings import Strings

UNITS = ("sentence", "token", "word", "document", "file")


def scoring(model: Predictor, per: str, entropy: Entropy | None, prefix: str) -> Task:
    if per not in UNITS:
        raise OptionError(f"{option('per')}: {per!r} is not one of {', '.join(UNITS)}")
    if per in ("token", "word"):
        require_distribution(model.is_distribution, "surprisal")
    elif entropy is not None:
        raise OptionError(
            f"{option('entropy')} works only with {option('per', 'token')} or "
            f"{option('per', 'word')}"
        )
    if per == "document":
        return DocumentScores(model, prefix)
    if prefix:
        raise OptionError(f"{option('prefix')} works only with {option('per', 'document')}")
    return FileScores(model) if per == "file" else SentenceScores(model, per, entropy)


def _figures(model: Predictor, units: Units) -> Columns:
    return {**units.columns(model), **units.spelled_columns(model)}


@dataclass(frozen=True)
class DocumentScores(Task):
    """Of several fields, each gets columns that start with its name."""

    model: Predictor
    prefix: str

    def settings(self, source: Source) -> object:
        return ["score", self.model.digest, self.prefix]

    def __call__(self, rows: Rows) -> Outcome:
        added, counts, names = dict[str, Any](), Counter[str](), rows.text_columns
        for name, block in zip(names, rows.texts_by_field(), strict=True):
            units = score_block(self.model, block).by_document(len(rows))
            start = f"{name.strip()}_" if len(names) > 1 else ""
            added |= {start + key: column for key, column in _figures(self.model, units).items()}
            counts.update(units.counts)
        return Outcome(prefixed(self.prefix, added), counts=counts)


@dataclass(frozen=True)
class SentenceScores(Task):
    """Rows for sentences, or for the tokens or words in them."""

    model: Predictor
    per: str
    entropy: Entropy | None = None

    layout = Layout("tsv")

    def settings(self, source: Source) -> object:
        return ["score", self.model.digest, self.per, bool(self.entropy)]

    def __call__(self, rows: Rows) -> Outcome:
        is_one_field = len(rows.text_columns) == 1
        block, owners = (rows.text, None) if is_one_field else rows.separate_texts()
        scored = score_block(self.model, block)
        if self.per == "sentence":
            columns = sentence_columns(self.model, scored)
        else:
            columns = surprisal_columns(self.model, scored, self.per, self.entropy)
        if self.per == "word" and isinstance(rows, GroupedRows):
            columns = by_member(self.model, columns, rows)
            columns = {**columns, **other_columns(rows, rows.members, columns)}
        elif type(rows) is not PlainRows:
            items = scored.tokens.lines[as_array(columns["sentence"]) - 1]
            if owners is not None:
                field = Strings(rows.text_columns, items % len(rows.text_columns))
                columns, items = {**columns, "field": field}, owners[items]
            columns = {**columns, **selected(other_columns(rows, None, columns), items)}
        return Outcome(
            new_rows=columns, counts={"rows": scored.totals.sentences, **scored.sentences.counts}
        )

    def in_order(self, outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
        """A worker cannot know how many sentences came before its own, so it counts from 1."""
        before = 0
        for outcome in outcomes:
            columns: Any = outcome.new_rows
            columns["sentence"] += before
            before += outcome.counts["rows"]
            yield outcome


def other_columns(rows: Rows, theirs: Columns | None, ours: Columns) -> Columns:
    """A table's columns besides the text. `input_` sets apart a name that is also one of ours."""
    left_out = [*rows.text_columns, *(PlainRows.names if rows.format == "text" else ())]
    left_out += [""] * (rows.names.count("") > 1)  # the empty columns of a spreadsheet
    names = [name for name in rows.names if name not in left_out]
    if len(set(names)) < len(names):
        raise TallygramError(f"{rows.name}: two columns have the same name. Rename one.")
    if theirs is None:
        theirs = rows.columns() if names or rows.format == "parquet" else {}
    others = {}
    for name in filterfalse(left_out.__contains__, theirs):
        free = name
        while free in ours or free in others or (free != name and free in theirs):
            free = f"input_{free}"
        others[free] = theirs[name]
    return quick_to_format(others)  # Each value is repeated for each of its document's tokens.


@dataclass(frozen=True)
class FileScores(Task):
    model: Predictor

    layout = Layout("tsv")

    def settings(self, source: Source) -> object:
        return ["score", self.model.digest, "file"]

    def __call__(self, rows: Rows) -> Outcome:
        """One row with the batch's sums, or none if it has no sentence."""
        units = score_block(self.model, rows.text).sentences
        total = units.grouped(np.zeros(len(units.words), np.int64), min(1, len(units.words)))
        sums = {"file": Strings.of([rows.name]), **vars(total)}
        return Outcome(new_rows=sums, counts={"rows": 1, **units.counts})

    def in_order(self, outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
        sums = Table(outcome.new_rows or {} for outcome in outcomes)
        name, units = sums.pop("file")[:1], Units(**sums)
        total = units.grouped(np.zeros(len(units.words), np.int64), 1)
        yield Outcome(
            new_rows={"file": name, **_figures(self.model, total), "sentences": total.sentences}
        )
