"""Linear interpolation of several models, as one backoff model over all their words."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise, zip_longest

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.build.builder import IndexBuilder
from tallygram.model.build.links import Family, for_families, link_ngrams, log10_backoffs
from tallygram.model.build.writer import IndexWriter
from tallygram.model.predictor import require_distribution
from tallygram.model.stores.flat import FlatStore
from tallygram.model.stores.store import ListedStore, Listing
from tallygram.model.stores.walk import Job, listings
from tallygram.runtime.arrays import Floats, Ids
from tallygram.runtime.errors import OptionError, TallygramError, option
from tallygram.runtime.progress import track
from tallygram.runtime.resources import Resources, Workspace
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import BOS, MISSING, UNK, Vocabulary, split_lines

_LEAST_WEIGHT = 1e-6  # so that a word that only one model knows stays possible


@dataclass(frozen=True)
class _Part:
    """A model, and the translation between its ids and the mixture's."""

    model: BackoffModel
    store: ListedStore
    to_mixture: Ids
    from_mixture: Ids  # MISSING for a word that it does not know

    def probabilities(self, words: Ids) -> Floats:
        """A word that only other models know gets 0: this one's <unk> goes to the mixture's."""
        ids = self.from_mixture[words]
        scores = self.model.score_ngrams(np.where(ids == MISSING, np.uint32(UNK), ids))
        return np.where(ids[:, -1] == MISSING, 0.0, 10.0**scores)

    def lists(self, words: Ids) -> np.ndarray:
        ids = self.from_mixture[words]
        listed = (ids != MISSING).all(axis=1) & (words.shape[1] <= self.model.order)
        if listed.any():
            listed[listed] = self.model.match_ngrams(ids[listed])[1] == words.shape[1]
        return listed


def _parts(models: Sequence[BackoffModel]) -> tuple[Vocabulary, list[_Part]]:
    for model in models:
        require_distribution(model.is_distribution, "a mixture")
        if model.tokenizer != models[0].tokenizer:
            raise TallygramError(
                f"the models' tokenizers differ ({models[0].tokenizer.name} and "
                f"{model.tokenizer.name}), so their tokens cannot be mixed. Train them alike, or "
                "give --tokenizer for a file that does not record its own."
            )
    union, parts = Vocabulary(), []
    translations = [union.add(*split_lines(model.vocabulary.lines)) for model in models]
    for model, to_mixture in zip(models, translations, strict=True):
        from_mixture = np.full(len(union), MISSING, np.uint32)
        from_mixture[to_mixture] = np.arange(len(to_mixture))
        parts.append(_Part(model, model.listed("mixed"), to_mixture, from_mixture))
    return union, parts


def _fit_weights(parts: Sequence[_Part], dev: Iterable[Ids]) -> Floats:
    """Expectation-maximisation: a weight is its model's mean share of the tokens' probabilities."""
    blocks = [np.empty((len(parts), 0))]
    for ids in dev:
        rows = []
        for part in parts:
            own = part.from_mixture[ids]
            scores = part.model.score(np.where(own == MISSING, np.uint32(UNK), own))[0]
            rows.append(np.where(own == MISSING, 0.0, 10.0**scores)[ids != BOS])
        blocks.append(np.array(rows))
    probabilities = np.concatenate(blocks, axis=1)
    probabilities = probabilities[:, probabilities.sum(axis=0) > 0]
    if not probabilities.size:
        raise TallygramError(f"{option('dev')}: the text is empty, so no weights can be fitted.")
    weights = np.full(len(parts), 1 / len(parts))
    for _ in range(1000):
        previous = weights
        weights = weights * (probabilities @ (1 / (weights @ probabilities)))
        weights = np.maximum(weights / weights.sum(), _LEAST_WEIGHT)
        if np.abs(weights - previous).max() < 1e-6:
            break
    return weights / weights.sum()


def check_weights(count: int, weights: Sequence[float] | None, has_dev: bool) -> None:
    if count < 2:
        raise OptionError("mixing takes two models or more")
    if (weights is None) != has_dev:
        raise OptionError("give one of --weights and --dev")
    if weights is not None and (
        len(weights) != count
        or not all(w > 0 for w in weights)
        or not abs(sum(weights) - 1) < 0.011
    ):
        raise OptionError(
            f"--weights takes {count} numbers above 0 that sum to 1, one for each model"
        )


def _mixed(words: Ids, weights: Floats, probabilities: Sequence[Floats]) -> Listing:
    with np.errstate(divide="ignore"):
        log10 = np.minimum(np.log10(weights @ np.array(probabilities)), 0).astype(np.float32)
    return Listing(words, log10, np.zeros_like(log10))


def _new_ngrams(parts: Sequence[_Part], weights: Floats, place: int, job: Job) -> Listing:
    """Some of a model's n-grams, less those that an earlier model lists."""
    listing = job()
    words, own = parts[place].to_mixture[listing.words], listing.log10_probabilities
    for earlier in parts[:place]:
        is_new = ~earlier.lists(words)
        words, own = words[is_new], own[is_new]
    listed = np.exp(own.astype(np.float64) * np.log(10.0))
    each = [listed if part is parts[place] else part.probabilities(words) for part in parts]
    return _mixed(words, weights, each)


def _normalised(writer: IndexWriter, workspace: Workspace) -> FlatStore:
    """Set the backoff weights, so that every context's probabilities sum to 1."""

    def set_backoffs(family: Family) -> None:
        # Rounding must not leave the unlisted words with nothing.
        leftover = np.maximum(1.0 - family.sum(family.probability), 1e-9)
        family.log10_backoff[:] = log10_backoffs(leftover, 1.0 - family.sum(family.lower))

    for below, links in pairwise(link_ngrams(writer.orders, workspace)):
        for_families(below, links, set_backoffs, workspace.workers)
    return writer.finish(workspace.workers)


def mix_models(
    models: Sequence[BackoffModel],
    weights: Sequence[float] | None,
    read_dev: Callable[[Tokenizer, Vocabulary], Iterable[Ids]] | None,
    resources: Resources,
) -> BackoffModel:
    workspace = resources.workspace(*(model.vocabulary for model in models))
    vocabulary, parts = _parts(models)
    shares = (
        _fit_weights(parts, read_dev(models[0].tokenizer, vocabulary))
        if read_dev
        else np.array(weights) / np.sum(weights or 1)
    )
    counts = zip_longest(*(part.store.counts for part in parts), fillvalue=0)
    builder = IndexBuilder(expected := list(map(sum, counts)), workspace)
    orders = zip_longest(*(listings(part.store, workspace.depot) for part in parts), fillvalue=())
    for job in chain(*next(orders)):
        job()  # These lead to the bigrams.
    words = np.arange(len(vocabulary), dtype=np.uint32)[:, None]
    builder.add([lambda: _mixed(words, shares, [part.probabilities(words) for part in parts])])
    for each in track("Mixing", orders, len(expected) - 1):
        builder.add(
            partial(_new_ngrams, parts, shares, place, job)
            for place, jobs in enumerate(each)
            for job in jobs
        )
    settings = {"smoothing": "mixed", "weights": shares.tolist()}
    store = _normalised(builder.write(), workspace)
    return BackoffModel(vocabulary, store, models[0].tokenizer, settings)
