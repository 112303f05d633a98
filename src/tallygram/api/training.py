"""`tallygram.train`."""

from collections.abc import Iterable, Sequence
from typing import Any

from tallygram.api.model import LanguageModel
from tallygram.files import PathLike
from tallygram.smoothing import check_method
from tallygram.smoothing.method import Parameters
from tallygram.text.sources import Reading, Source, Text
from tallygram.training import (
    Resources,
    WordChoice,
    open_trainer,
    pruning_thresholds,
    read_word_list,
)
from tallygram.workers import Workers


def train(
    text: Text,
    order: int = 3,
    smoothing: str = "kneser-ney",
    tokenizer: str | None = None,
    *,
    vocabulary: PathLike | Iterable[str] | None = None,
    min_count: int = 1,
    max_vocabulary: int | None = None,
    prune: Sequence[int] | None = None,
    k: float | None = None,
    discount: float | None = None,
    weights: Sequence[float] | None = None,
    extra_ngrams: float | None = None,
    dev: Text | None = None,
    encoding: str = "UTF-8",
    field: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    memory: str | int | None = None,
    temp_dir: PathLike | None = None,
    client: Any = None,
) -> LanguageModel:
    """Train on a path, several Paths, or any iterable of sentences: strings or lists of tokens.

    The options are those of `tallygram train`. The default tokenizer is "whitespace".
    """
    parameters, thresholds = (
        Parameters(k, discount, weights, extra_ngrams),
        pruning_thresholds(order, prune),
    )
    check_method(smoothing, parameters)
    reading = Reading(encoding, field, skip_bad_rows)
    listed = None if vocabulary is None else read_word_list(vocabulary, reading)
    with open_trainer(
        Source.of(text, reading),
        thresholds,
        tokenizer,
        words=WordChoice(listed, min_count, max_vocabulary),
        dev=None if dev is None else Source.of(dev, reading),
        resources=Resources(Workers.choose(threads, client), memory, temp_dir),
    ) as trainer:
        return LanguageModel(trainer.model(smoothing, parameters=parameters))
