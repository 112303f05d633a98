"""`filter` without a rule: how the rows' values are spread, and real rows at each likely cut."""

from collections.abc import Sequence
from itertools import chain
from math import log1p
from typing import Any

import numpy as np

from tallygram.rows.reading.records import Rows
from tallygram.rows.running import require_rows
from tallygram.rows.scheduling import Job
from tallygram.rows.sources import Source
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import PathLike, check_output, open_output
from tallygram.runtime.workers import Workers
from tallygram.tasks.filtering.passes import FirstPass
from tallygram.tasks.filtering.preview_pages import preview_page
from tallygram.tasks.filtering.ranking import Ranking
from tallygram.text.fit import notice_unknown_words

_PERCENTILES = (1, 5, 10, 30, 50, 70, 90, 95, 99)
_LIKELY_CUTS = (10, 30, 50, 70, 90)
_BINS = 12
_AT_EACH_END, _ON_EACH_SIDE = 3, 2  # examples
_SHOWN_CHARACTERS = 200


def preview(
    ranking: Ranking,
    source: Source,
    workers: Workers,
    page: PathLike | None,
    models: Sequence[PathLike],
) -> dict[str, Any]:
    """The figures, which are also written as a `page` if one is named."""
    if page is not None:
        check_output(page, [*source.paths, *models])
    figures = _figures(ranking, source, workers)
    if page is not None:
        with open_output(page) as stream:
            stream.write(preview_page(figures).encode())
    return figures


def _figures(ranking: Ranking, source: Source, workers: Workers) -> dict[str, Any]:
    """Exact, and in flat memory: the values wait on disk, as they do for a share."""
    with Depot() as depot:
        first = FirstPass(ranking, [Job(source)], depot, workers)
        require_rows(source, first.tally)
        if not first.count:
            raise TallygramError(f"{source.name}: no row has a word. Nothing to rank.")
        first.tally.report_skipped()
        notice_unknown_words(ranking.models[0].tokenizer.name, counts := first.tally.counts)
        quantiles = {f"{percent}%": first.quantile(percent / 100, 1)[0] for percent in _PERCENTILES}
        return {
            "rows": counts["rows"] + counts["skipped"],
            "empty": counts["rows"] - first.count,
            "skipped": counts["skipped"],
            "ranked_by": ranking.measure,
            "quantiles": quantiles,
            "histogram": _histogram(first, list(quantiles.values()), len(ranking.models) == 1),
            "examples": _examples(first, quantiles),
        }


def _histogram(
    first: FirstPass, quantiles: list[float], is_perplexity: bool
) -> list[dict[str, Any]]:
    """The bins cover all but the outer hundredths of the rows.

    The perplexity of junk can have hundreds of digits, so there each bin is a fixed share wider
    in bits than the one before.
    """
    finite = [value for value in quantiles if np.isfinite(value)] or [1.0]
    edges = np.linspace(finite[0], finite[-1], _BINS - 1)
    if is_perplexity:
        edges[1:-1] = np.expm1(np.geomspace(log1p(edges[0]), log1p(edges[-1]), len(edges)))[1:-1]
    edges = np.unique(edges.clip(finite[0], finite[-1]))
    counts = np.zeros(len(edges) + 1, np.int64)
    for values in first.values():
        counts += np.bincount(edges.searchsorted(values[values == values]), minlength=len(counts))
    limits = [*edges.tolist(), np.inf]
    return [{"up_to": a, "rows": b} for a, b in zip(limits, counts.tolist(), strict=True)]


def _nearest(first: FirstPass, cut: float, under: int, over: int) -> list[int]:
    """The places, among all rows, of the last few at or under a value and the first few over it."""
    places, best, start = np.empty(0, np.int64), np.empty(0), 0
    for values in first.values():
        ranked = np.flatnonzero(values == values)
        places, best = np.append(places, start + ranked), np.append(best, values[ranked])
        middle = int((best <= cut).sum())
        chosen = best.argsort(kind="stable")[max(0, middle - under) : middle + over]
        places, best, start = places[chosen], best[chosen], start + len(values)
    return places.tolist()


def _examples(first: FirstPass, quantiles: dict[str, float]) -> dict[str, list[dict[str, Any]]]:
    cuts = [f"{percent}%" for percent in _LIKELY_CUTS]
    groups = {
        "best": _nearest(first, -np.inf, _AT_EACH_END, _AT_EACH_END),
        **{cut: _nearest(first, quantiles[cut], _ON_EACH_SIDE, _ON_EACH_SIDE) for cut in cuts},
        "worst": _nearest(first, np.inf, _AT_EACH_END, 0),
    }
    found, start = {}, 0
    for rows in Source(first.inputs).rows():
        for place in chain(*groups.values()):
            if 0 <= place - start < len(rows.attached):
                found[place] = _shown(rows, place - start)
        start += len(rows.attached)
    return {name: [found[place] for place in places] for name, places in groups.items()}


def _shown(rows: Rows, place: int) -> dict[str, Any]:
    block = rows.text
    data = block.data.split(b"\0")[place] if block.items else rows.raw[place]
    text = " ".join(data[: 8 * _SHOWN_CHARACTERS].decode(errors="ignore").split())
    return {
        "value": float(rows.attached[place]),
        "file": block.name,
        "line": int(block.numbers(np.array([place]))[0]),
        "text": text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 3] + "...",
    }
