"""Measurements in, a report's charts and example sentences out."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tallygram.comparison.grid import Cell, Grid
from tallygram.comparison.language import say
from tallygram.comparison.measuring import Measurement, TokenizedTest
from tallygram.comparison.report import Chart
from tallygram.comparison.report.charts import Series, line_chart, scatter_chart
from tallygram.comparison.report.page import Disagreement, Shading, Word
from tallygram.comparison.wording import LABELS, number
from tallygram.runtime.arrays import Flags, Floats
from tallygram.tasks.evaluation import perplexity_of
from tallygram.text.vocabulary import UNK

_SENTENCES_SHOWN = 6
_TOKENS_SHOWN = 80


def by_order(figures: dict[str, Any]) -> Chart | None:
    key, points = figures["ranked_by"], dict[str, list[tuple[int, float]]]()
    rows = [row for row in figures["models"] if row["rank"]]
    # Saved models may have no method on record, or the same method and order twice.
    places = Counter((row["smoothing"], row["order"]) for row in rows)
    by_method = max(places.values(), default=0) == 1
    for row in rows:
        label = (by_method and row["smoothing"]) or row["name"]
        points.setdefault(label, []).append((row["order"], row[key]))
    return line_chart(
        say("{figure} against order", figure=say(LABELS[key]).capitalize()),
        say("Lower is better. A line that turns upwards has more context than its method can use."),
        (say("order"), say(LABELS[key])),
        [Series(label, *np.array(sorted(pairs)).T) for label, pairs in points.items()],
        log_x=False,
    )


def learning_curve(grid: Grid, models: Sequence[Measurement], seed: int) -> Chart | None:
    steps = [*grid.on_less_text(list(map(Cell.of, models)), seed), models]
    words = np.array([step[0].facts["settings"]["words"] for step in steps])
    totals = np.array([[each.log10.sum() for each in step] for step in steps])
    curves = perplexity_of(totals.T, grid.test.events.sum())
    return line_chart(
        say("Learning curve"),
        say(
            "Models trained on random shares of the training sentences, all with the whole text's "
            "vocabulary. A line that is still falling would gain from more text."
        ),
        (say("training words"), say("perplexity")),
        [Series(each.name, words, curve) for each, curve in zip(models, curves, strict=True)],
        log_x=True,
    )


def by_sentence(
    title: str, pair: Mapping[str, Floats], in_train: Flags | None, key: str = "perplexity"
) -> Chart | None:
    (first, x), (second, y) = pair.items()
    series = [Series("a test sentence", x, y)]
    if in_train is not None:
        groups = (say("not in training"), ~in_train), (say("also in training"), in_train)
        series = [Series(label, x[chosen], y[chosen]) for label, chosen in groups]
    caption = say(
        "Each dot is a sentence's {figure} under two models. Below the diagonal, the model on "
        "the vertical axis predicts it better: {below:,} of {count:,} sentences.",
        figure=say(LABELS[key]), below=np.sum(y < x), count=len(x),
    )  # fmt: skip
    return scatter_chart(title, caption, (first, second), series)


def disagreements(test: TokenizedTest, models: Sequence[Measurement]) -> list[Disagreement]:
    """The distinct sentences whose highest and lowest perplexity are furthest apart, by ratio."""
    if len(models) < 2:
        return []
    log10 = np.array([each.log10 for each in models])
    distinct = np.sort(np.unique(test.corpus.fingerprints(), return_index=True)[1])
    spread = (np.ptp(log10, axis=0) / test.events)[distinct]

    def shading(model: Measurement, sentence: int) -> Shading:
        assert model.token_scores is not None
        start, end = test.corpus.offsets[sentence : sentence + 2].tolist()
        words = [
            Word(
                test.tokens[at],
                abs(float(model.token_scores[at])) * math.log2(10),
                test.corpus.ids[at] == UNK,
            )
            for at in range(start + 1, min(end, start + 1 + _TOKENS_SHOWN))
        ]
        perplexity = number(perplexity_of(model.log10[sentence], test.events[sentence]))
        return Shading(model.name, perplexity, words, end - start - 1 - len(words))

    found = []
    for sentence in distinct[np.argsort(-spread, kind="stable")[:_SENTENCES_SHOWN]].tolist():
        extremes = np.argsort(-log10[:, sentence], kind="stable")[[0, -1]]
        shadings = [shading(models[place], sentence) for place in extremes]
        found.append(Disagreement(int(test.lines[sentence]), shadings))
    return found
