"""Scored text in, the rows of `tallygram score` out."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tallygram.evaluation import ScoredBlock, score_source
from tallygram.model import BackoffModel
from tallygram.tables import Columns, Strings
from tallygram.text.sources import Source
from tallygram.workers import Workers


def _sentence_rows(model: BackoffModel, scored: ScoredBlock) -> tuple[bool, int, Columns]:
    count = scored.totals.sentences
    columns: Columns = {
        "file": Strings.repeat(scored.block.name, count),
        "line": scored.lines,
        "sentence": np.arange(1, count + 1),
        **scored.sentences.columns(model),
        "text": Strings.of(scored.tokens.sentences()),
    }
    return scored.block.first == 1, count, columns


def score_rows(model: BackoffModel, source: Source, workers: Workers) -> Iterator[Columns]:
    before = 0
    for new_file, count, columns in score_source(
        model, source, workers, partial(_sentence_rows, model)
    ):
        before = 0 if new_file else before
        yield {**columns, "sentence": np.asarray(columns["sentence"]) + before}
        before += count
