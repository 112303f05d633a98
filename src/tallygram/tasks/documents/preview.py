"""`filter` without a rule: how the rows' figures are spread, and real rows at each likely cut."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tallygram.rows.reading.records import Rows
from tallygram.rows.reading.sources import Source
from tallygram.runtime.arrays import Floats, Ints
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.workers import Workers
from tallygram.tasks.documents.jobs import Job
from tallygram.tasks.documents.parts import nothing_to_score
from tallygram.tasks.documents.passes import RankedInput, rank_inputs
from tallygram.tasks.documents.percentiles import nth_smallest, stored_values
from tallygram.tasks.documents.ranking import Ranking
from tallygram.tasks.documents.writing import scratch_beside

_PERCENTILES = (1, 5, 10, 30, 50, 70, 90, 95, 99)
_LIKELY_CUTS = (10, 30, 50, 70, 90)
_BINS = 12
_AT_EACH_END, _ON_EACH_SIDE = 3, 2  # examples
_SHOWN_CHARACTERS = 200


def preview(ranking: Ranking, source: Source, workers: Workers) -> dict[str, Any]:
    """Exact, and in flat memory: the values wait on disk, as they do for `--keep`."""
    with scratch_beside("-") as scratch:
        inputs, tally = rank_inputs(ranking, [Job(source, [])], scratch, workers)
        if not tally.counts["rows"]:
            raise nothing_to_score(source, tally.skipped)
        files = [each.values for each in inputs]
        if not (ranked := sum(int((values == values).sum()) for values in _values(files))):
            raise TallygramError(f"{source.name}: no row has a word. Nothing to rank.")
        quantiles = {
            f"{percent}%": nth_smallest(files, max(1, int(ranked * (percent / 100) + 0.5)))[0]
            for percent in _PERCENTILES
        }
        tally.skipped.report()
        return {
            "rows": tally.counts["rows"] + tally.skipped.count,
            "empty": tally.counts["rows"] - ranked,
            "skipped": tally.skipped.count,
            "ranked_by": ranking.measure,
            "quantiles": quantiles,
            "histogram": _histogram(files, list(quantiles.values()), len(ranking.models) == 1),
            "examples": _examples(inputs, quantiles),
        }


def _values(files: Sequence[Path]) -> Iterator[Floats]:
    return (values for file in files for values in stored_values(file))


def _histogram(
    files: Sequence[Path], quantiles: Sequence[float], is_logarithmic: bool
) -> list[dict[str, Any]]:
    """The bins follow the bulk of the rows. The last is open, since junk has no bound."""
    finite = [value for value in quantiles if np.isfinite(value)] or [1.0]
    low, high = finite[0], finite[-1]
    if is_logarithmic:
        high = min(high, 1e4 * float(np.median(finite)))
    edges = np.unique((np.geomspace if is_logarithmic else np.linspace)(low, high, _BINS - 1))
    counts = np.zeros(len(edges) + 1, np.int64)
    for values in _values(files):
        counts += np.bincount(edges.searchsorted(values[values == values]), minlength=len(counts))
    limits = [*edges.tolist(), np.inf]
    return [{"up_to": a, "rows": b} for a, b in zip(limits, counts.tolist(), strict=True)]


def _nearest(files: Sequence[Path], cut: float, under: int, over: int) -> Ints:
    """The places, among all rows, of the last few at or under a value and the first few over it."""
    places, best, start = np.empty(0, np.int64), np.empty(0), 0
    for values in _values(files):
        ranked = np.flatnonzero(values == values)
        places, best = np.append(places, start + ranked), np.append(best, values[ranked])
        order = best.argsort(kind="stable")
        middle = int((best <= cut).sum())
        chosen = order[max(0, middle - under) : middle + over]
        places, best, start = places[chosen], best[chosen], start + len(values)
    return places


def _examples(
    inputs: Sequence[RankedInput], quantiles: dict[str, float]
) -> dict[str, list[dict[str, Any]]]:
    files = [each.values for each in inputs]
    cuts = [f"{percent}%" for percent in _LIKELY_CUTS]
    groups = {
        "best": _nearest(files, -np.inf, _AT_EACH_END, _AT_EACH_END),
        **{cut: _nearest(files, quantiles[cut], _ON_EACH_SIDE, _ON_EACH_SIDE) for cut in cuts},
        "worst": _nearest(files, np.inf, _AT_EACH_END, 0),
    }
    wanted, found, start = np.unique(np.concatenate(list(groups.values()))), {}, 0
    for rows, values in (batch for each in inputs for batch in each.rows_and_values()):
        for place in wanted[(start <= wanted) & (wanted < start + len(values))].tolist():
            found[place] = {"value": float(values[place - start]), **_shown(rows, place - start)}
        start += len(values)
    return {name: [found[place] for place in places.tolist()] for name, places in groups.items()}


def _shown(rows: Rows, place: int) -> dict[str, Any]:
    block = rows.text
    data = block.data.split(b"\0")[place] if block.items else rows.raw[place]
    text = " ".join(data[: 8 * _SHOWN_CHARACTERS].decode(errors="ignore").split())
    return {
        "file": block.name,
        "line": int(block.numbers(np.array([place]))[0]),
        "text": text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 3] + "...",
    }
