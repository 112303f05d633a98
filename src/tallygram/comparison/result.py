"""Measurements in, the figures of a comparison out."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from tallygram.comparison import wording
from tallygram.comparison.bootstrap import FIGURES, RESAMPLES, estimate
from tallygram.comparison.measuring import Measurement, TokenizedTest, finite
from tallygram.runtime.arrays import Flags, Ints
from tallygram.runtime.display import html_table, printable
from tallygram.runtime.errors import import_extra
from tallygram.tasks.evaluation import perplexity_of

Row = dict[str, Any]
RANKING = ("rank", "ratio_to_best", "ratio_interval", "differs_from_best")


def ranked_rows(
    measured: Sequence[Measurement], units: Ints, seed: int, key: str = "perplexity"
) -> list[Row]:
    """A row for each model, in the order given. One that lacks the figure takes no rank."""
    empty = dict.fromkeys(("perplexity", "interval", "perplexity_unseen", *RANKING))
    rows: list[Row] = [
        {"name": each.name, "order": None, "smoothing": None, **empty, **each.facts}
        | {"reason": each.reason, wording.interval_key(key): None}
        for each in measured
    ]
    usable = [
        place
        for place, row in enumerate(rows)
        if (row["reason"] is None if key == "perplexity" else row[key] is not None)
    ]
    if usable:
        estimates = estimate(FIGURES[key], [measured[p].sentences for p in usable], units, seed)
        pairs = sorted(zip(usable, estimates, strict=True), key=lambda pair: pair[1].value)
        for rank, (place, found) in enumerate(pairs, 1):
            figures = dict(vars(found), rank=rank)
            figures[key] = figures.pop("value")
            figures[wording.interval_key(key)] = figures.pop("interval")
            rows[place].update(figures)
    return rows


def rank_by(
    key: str, rows: list[Row], measured: Sequence[Measurement], units: Ints, seed: int
) -> None:
    """Replace the rows' ranking with that by another figure."""
    for row, ranked in zip(rows, ranked_rows(measured, units, seed, key), strict=True):
        row.update({name: ranked[name] for name in (*RANKING, wording.interval_key(key))})


def spelled_figure(rows: list[Row]) -> str:
    """For models of one tokenizer: the bits, unless it loses text."""
    has_bits = any(row["bits_per_byte"] is not None for row in rows)
    return "bits_per_byte" if has_bits else "spelled_perplexity"


def ranked_alike(measured: Sequence[Measurement], units: Ints, seed: int) -> tuple[list[Row], str]:
    """The rows of models that share a vocabulary, and the figure that ranks them.

    It is the perplexity, unless the lowest owes its lead to what it gives <unk>.
    """
    rows = ranked_rows(measured, units, seed)
    key = spelled_figure(rows)
    usable = [row for row in rows if row["rank"] and row[key] is not None and row["oov"]]
    if not usable or min(usable, key=itemgetter(key, "rank"))["rank"] == 1:
        return rows, "perplexity"
    rank_by(key, rows, measured, units, seed)
    return rows, key


def figures_of_test(test: TokenizedTest, seed: int) -> dict[str, Any]:
    return {
        "test": test.name,
        "test_lines": test.line_count,
        "test_sentences": len(test.corpus),
        "seed": seed,
        "resamples": RESAMPLES,
    }


def figures_of_words(test: TokenizedTest, longest: Measurement) -> dict[str, Any]:
    """What is the same for all models that share a vocabulary."""
    return {
        "tokenizer": longest.facts["tokenizer"],
        "test_words": test.words,
        "test_oov": longest.facts["oov"],
        "oov_rate": longest.facts["oov_rate"],
    }


def figures_of_grid(
    train: str, test: TokenizedTest, measured: Sequence[Measurement], in_train: Flags, seed: int
) -> dict[str, Any]:
    (rows, key), new = ranked_alike(measured, test.units, seed), ~in_train
    for row, each in zip(rows, measured, strict=True):
        if each.reason is None:
            events = int(np.sum(test.events[new]))
            row["perplexity_unseen"] = finite(perplexity_of(each.log10[new].sum(), events))
    longest = max(measured, key=lambda each: each.facts["order"])
    return {
        "train": train,
        "train_sentences": longest.facts["settings"]["sentences"],
        "train_words": longest.facts["settings"]["words"],
        **figures_of_test(test, seed),
        **figures_of_words(test, longest),
        "test_sentences_in_train": int(in_train.sum()),
        "matched_orders": longest.facts["matched_orders"],
        "ranked_by": key,
        "models": rows,
    }


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. Print it, show it in Jupyter, or call `to_pandas`."""

    figures: dict[str, Any]

    @property
    def models(self) -> list[Row]:
        return self.figures["models"]

    @property
    def best(self) -> Row | None:
        """The model of rank 1. Whether its lead is clear is in the others' `differs_from_best`."""
        return next((row for row in self.models if row["rank"] == 1), None)

    @property
    def verdict(self) -> str:
        return wording.verdict(self.figures)

    def to_dict(self) -> dict[str, Any]:
        best = self.best and self.best["name"]
        notes = wording.notes(self.figures)
        return {**deepcopy(self.figures), "best": best, "verdict": self.verdict, "notes": notes}

    def to_pandas(self) -> Any:
        """A row for each model. Each interval becomes two columns, and a missing figure NaN."""
        return import_extra("pandas", "pandas").DataFrame(map(_flat, self.models))

    def __repr__(self) -> str:
        return printable(wording.describe(self.figures))

    def _repr_html_(self) -> str:
        remarks = [[text] for text in (self.verdict, *wording.notes(self.figures))]
        return (
            html_table(["", ""], wording.facts(self.figures))
            + html_table(*wording.table(self.figures))
            + html_table(["verdict"], remarks)
        )


def _flat(row: Row) -> Row:
    flat = {}
    for key, value in row.items():
        if key.endswith("interval"):
            flat[f"{key}_low"], flat[f"{key}_high"] = value or (np.nan, np.nan)
        else:
            is_figure = "perplexity" in key or key in ("ratio_to_best", "bits_per_byte")
            flat[key] = np.nan if value is None and is_figure else value
    return flat
