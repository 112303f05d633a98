"""What the report of a comparison holds."""

from collections.abc import Sequence
from typing import Any

from tallygram.comparison import illustrations, wording
from tallygram.comparison.grid import Cell, Grid
from tallygram.comparison.language import say
from tallygram.comparison.measuring import Measurement
from tallygram.comparison.report import Chart, Page, ResultTable
from tallygram.comparison.report.formulas import formulas_for
from tallygram.comparison.report.page import Disagreement
from tallygram.comparison.saved import Findings
from tallygram.runtime.arrays import Flags
from tallygram.tasks.evaluation import perplexity_of

_COUNTS = ("sentences", "words")


def _rounded(value: Any) -> str:
    if isinstance(value, list):
        nested = bool(value) and isinstance(value[0], list)
        return (" | " if nested else " ").join(map(_rounded, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def settings_of(figures: dict[str, Any]) -> list[tuple[str, str]]:
    drawn = say("sentences") if figures["test_lines"] == 1 else say("lines")
    bootstrap = "{resamples:,} resamples of the test's {drawn}, seed {seed}"
    settings = [(say("Bootstrap"), say(bootstrap, drawn=drawn, **figures))]
    if "train" in figures:
        text = figures.get("dev") or say("a held-out part of the training text")
        settings.append((say("Fitting"), say("where a method needs it, on {text}", text=text)))
    for row in figures["models"]:
        used = [f"{say(k)}: {_rounded(v)}" for k, v in row["settings"].items() if k not in _COUNTS]
        if used:
            settings.append((row["name"], "; ".join(used).replace("_", " ")))
    return settings


def results_table(figures: dict[str, Any], also: Sequence[str] = wording.SPELLED) -> ResultTable:
    caption = say(
        "Lower is better. Each model is set against the best on the same resampled lines."
    )
    if "train" in figures:
        caption += say(" “Unseen only” leaves out the test sentences that are also in training.")
    return ResultTable(*wording.table(figures, also), caption)


def _page(
    figures: dict[str, Any], charts: Sequence[Chart | None], sentences: list[Disagreement]
) -> Page:
    return Page(
        title="Which language model is better?",
        facts=wording.facts(figures),
        verdict=[wording.verdict(figures)],
        tables=[results_table(figures)],
        notes=wording.notes(figures),
        charts=[chart for chart in charts if chart],
        disagreements=sentences,
        formulas=formulas_for(row["smoothing"] for row in figures["models"]),
        settings=settings_of(figures),
    )


def grid_page(
    figures: dict[str, Any], grid: Grid, measured: list[Measurement], in_train: Flags
) -> Page:
    by_name = {each.name: each for each in measured}
    ranked = [by_name[row["name"]] for row in wording.by_rank(figures) if row["rank"]]
    if not ranked:
        return _page(figures, [], [])
    best_of_order = {each.facts["order"]: each for each in reversed(ranked)}
    leaders = [best_of_order[order] for order in sorted(best_of_order)]
    # Maximum likelihood may be finite at one order and not at another.
    methods = [Cell.of(each).smoothing for each in ranked]
    method = next((name for name in methods if name != "mle"), "mle")
    cells = [Cell(method, 1), Cell(method, 2)]
    missing = [cell for cell in cells if cell.name not in by_name]
    by_name |= {each.name: each for each in grid.measure(missing)}
    pair = {c.name: perplexity_of(by_name[c.name].log10, grid.test.events) for c in cells}
    charts = [
        illustrations.by_order(figures),
        illustrations.learning_curve(grid, leaders, figures["seed"]),
        illustrations.by_sentence("Unigram against bigram", pair, in_train),
    ]
    return _page(figures, charts, illustrations.disagreements(grid.test, ranked))


def saved_page(findings: Findings) -> Page:
    figures, ranked, key = findings.figures, findings.ranked, findings.figures["ranked_by"]
    if len(ranked) < 2:
        return _page(figures, [], [])
    pair = {
        f"{label}: {each.name}": getattr(each.sentences, key)
        for label, each in (("second", ranked[1]), ("first", ranked[0]))
    }
    charts = [
        illustrations.by_order(figures),
        illustrations.by_sentence("The two leading models", pair, None, key),
    ]
    if findings.test is None:
        return _page(figures, charts, [])
    shaded = ranked if key == "perplexity" else [each.spelled() for each in ranked]
    return _page(figures, charts, illustrations.disagreements(findings.test, shaded))
