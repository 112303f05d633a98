"""A sentence in, the steps to each token's probability out, from counts or from a finished model.

A *window* is a token's id and then those of the tokens before it, the nearest first, as
`windows_at` gives them. A token's steps go from its longest n-gram down, as far as they matter.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.runtime.arrays import Array, Floats, Ids
from tallygram.text.vocabulary import BOS, EOS, UNK
from tallygram.training.corpus import windows_at
from tallygram.training.counting.counts import NgramCounts
from tallygram.training.counting.levels import Level, find_windows, following
from tallygram.training.smoothing.method import Method, Step, Working

StepFinder = Callable[[Ids], Iterable[list[Working]]]  # windows in, the steps of each out
GRID_CAPTIONS = {
    "counts": "Bigram counts. A row is the first word, and a column the word after it.",
    "probabilities": "Probabilities under the bigram model.",
    "implied_counts": "The counts that smoothing implies: each probability times its row's count.",
}


def _longest(window: Ids) -> int:
    """The order of the longest n-gram in a window, where <s> is repeated before a sentence."""
    return min(len(window), int(np.sum(window != BOS)) + 1)


def explained_tokens(tokens: Array, ids: Ids, order: int, steps_of: StepFinder) -> list[Working]:
    """A record for each token of some sentences, except <s>, which is never predicted."""
    names, places = np.where(ids == UNK, "<unk>", tokens), np.flatnonzero(ids != BOS)
    windows, records = windows_at(ids, places, order), []
    for place, window, steps in zip(places, windows, steps_of(windows), strict=True):
        words = names[place + 1 - _longest(window) : place + 1]
        records.append(
            {
                "token": tokens[place],
                "context": " ".join(words[:-1]),
                "probability": steps[0]["probability"],
                "steps": [{"ngram": " ".join(words[n:]), **step} for n, step in enumerate(steps)],
            }
        )
    return records


def steps_from_counts(
    method: Method, levels: list[Level], uniform: Floats, prune: Sequence[int], windows: Ids
) -> list[list[Working]]:
    """Run the estimator that trains a model, and pick out its numbers for each window."""
    unigrams = method.estimate_unigrams(levels[0], uniform)
    estimates = [unigrams, *method.estimate_shard(levels[1:], unigrams.probabilities, prune)]
    chains: list[list[Working]] = [[] for _ in windows]
    for estimate, found in zip(estimates, find_windows(levels, windows), strict=True):
        level = estimate.level
        counts, kept = method.counts_in(level), method.kept(level)
        for chain, window, context, row in zip(chains, windows, *found, strict=True):
            if level.order > _longest(window):
                continue
            # A context or an n-gram that was never seen has the number -1, and so no rows.
            siblings, own = level.of_context(context), slice(row, row + 1)
            count = int(level.counts[own].sum())
            lower = chain[0]["probability"] if chain else uniform[window[0]]
            backoff = estimate.backoffs[context] if context >= 0 else method.unlisted_backoff
            is_listed = level.order == 1 or count > prune[level.order - 1]
            step = Step(
                level.order,
                is_longest=level.order == _longest(window),
                ngram_count=int(counts[own].sum()),
                followers=counts[siblings][counts[siblings] > 0],
                total=int(counts[siblings].sum()),
                kept=kept[row] if is_listed else 0.0,
                leftover=1 - kept[siblings].sum(),
                backoff=float(backoff),
                lower=lower,
                probability=float(estimate.probabilities[row] if is_listed else backoff * lower),
            )
            record: Working = {"count": count, "context_count": int(level.counts[siblings].sum())}
            if counts is not level.counts and not step.is_longest:
                record |= {"continuation_count": step.ngram_count, "continuation_total": step.total}
            needs_lower = backoff > 0 and (not is_listed or step.probability != step.kept)
            if not uniform[window[0]]:  # the textbook's <unk>, if training lacks it
                record["formula"], needs_lower = "0", False
            elif method.has_plain_unigrams and level.order == 1:
                # Pruned words are left out of the total.
                record["formula"] = f"{step.ngram_count} / {counts[uniform > 0].sum()}"
            elif any(prune):
                # Pruned n-grams add to the backoff weight, so the method's own formula fails.
                record["formula"] = f"{step.kept:g}" + f" + {backoff:g} × {lower:g}" * bool(
                    needs_lower
                )
            elif context < 0 and method.has_lower_orders:
                record |= step.backing_off
            else:
                record |= method.working(step)
            if not (needs_lower and (method.has_lower_orders or any(prune))):
                chain.clear()
            chain.insert(0, record | {"probability": step.probability})
    return chains


def steps_from_shards(
    method: Method, counts: NgramCounts, uniform: Floats, windows: Ids
) -> list[list[Working]]:
    """Each window is worked out in the shard that has the most of its contexts."""
    if not counts.shards:
        return steps_from_counts(method, [counts.unigrams], uniform, counts.prune, windows)
    chains: list[list[Working]] = [[] for _ in windows]
    most_contexts = np.zeros(len(windows), np.int64)
    for stored in counts.shards:
        levels = [counts.unigrams, *stored.open(counts.order).levels]
        # A shard with none of the windows' contexts adds nothing, once each has its unigram step.
        if most_contexts.all() and not len(following(levels[1:], windows[:, 1])):
            continue
        contexts = sum(context >= 0 for context, _ in find_windows(levels, windows))
        if len(places := np.flatnonzero(contexts > most_contexts)):
            found = steps_from_counts(method, levels, uniform, counts.prune, windows[places])
            for place, chain in zip(places, found, strict=True):
                chains[place] = chain
        most_contexts = np.maximum(most_contexts, contexts)
    return chains


def steps_from_model(model: BackoffModel, windows: Ids) -> Iterator[list[Working]]:
    """The backoff weights down to the longest n-gram that the model lists."""
    for window in windows:
        chain: list[Working] = []
        for order in range(1, _longest(window) + 1):
            (log10,), (matched,) = model.match_ngrams(window[None, order - 1 :: -1])
            probability = float(10**log10)
            if matched == order:
                chain = [{"formula": f"10^{log10:.7g}", "probability": probability}]
            else:
                lower = chain[0]["probability"]
                # If the shorter n-gram gets zero, the weight cannot be seen, and does not matter.
                step = {"backoff": probability / lower} if lower else {}
                formula = f"{step['backoff']:g} × {lower:g}" if lower else "0"
                chain.insert(0, step | {"formula": formula, "probability": probability})
        yield chain


def bigram_grid(tokens: Array, ids: Ids, steps_of: StepFinder) -> dict[str, Any]:
    """The textbook's three tables, each as table[context][word]."""
    names = dict(zip(ids, np.where(ids == UNK, "<unk>", tokens), strict=True))
    pairs = [(w, context) for context in names for w in names if context != EOS and w != BOS]
    grid: dict[str, Any] = {table: {} for table in GRID_CAPTIONS}
    for (word, context), (step, *_) in zip(pairs, steps_of(np.array(pairs)), strict=True):
        values = step["count"], step["probability"], step["probability"] * step["context_count"]
        for table, value in zip(grid.values(), values, strict=True):
            table.setdefault(names[context], {})[names[word]] = value
    return grid
