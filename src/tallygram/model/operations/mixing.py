"""Linear interpolation of several models, as one backoff model over all their words."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, zip_longest

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.build.builder import IndexBuilder
from tallygram.model.build.links import (
    Family,
    Links,
    log10_backoffs,
    powers_of_ten,
)
from tallygram.model.build.writer import IndexWriter
from tallygram.model.predictor import require_distribution
from tallygram.model.stores.flat import FlatStore
from tallygram.model.stores.store import Listing
from tallygram.model.stores.walk import ListingJob, listings
from tallygram.runtime.arrays import Flags, Floats, Ids
from tallygram.runtime.errors import OptionError, TallygramError, option
from tallygram.runtime.progress import track
from tallygram.runtime.resources import Resources, Workspace
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import BOS, UNK, Vocabulary, split_lines

_LEAST_WEIGHT = 1e-6  # so that a word that only one model knows stays possible


class _Component:
    """One of the models, as a function of ids in the vocabulary of all of them."""

    def __init__(self, model: BackoffModel, to_union: Ids, union_size: int) -> None:
        self.model, self.store, self.to_union = model, model.listed("mixed"), to_union
        self._own_ids = np.full(union_size, UNK, np.uint32)
        self._own_ids[to_union] = np.arange(len(to_union))
        self._knows = np.isin(np.arange(union_size), to_union)

    def probabilities(self, words: Ids) -> Floats:
        """A word that only other models know gets 0, or <unk>'s share would count many times."""
        return 10.0 ** self.model.score_ngrams(self._own_ids[words]) * self._knows[words[:, -1]]

    def probabilities_in_text(self, ids: Ids) -> Floats:
        return (10.0 ** self.model.score(self._own_ids[ids])[0] * self._knows[ids])[ids != BOS]

    def lists(self, words: Ids) -> Flags:
        listed = self._knows[words].all(axis=1) & (words.shape[1] <= self.model.order)
        listed[listed] = self.model.match_ngrams(self._own_ids[words[listed]])[1] == words.shape[1]
        return listed


def _components(models: Sequence[BackoffModel]) -> tuple[Vocabulary, list[_Component]]:
    for model in models:
        require_distribution(model.is_distribution, "a mixture")
        if model.tokenizer != models[0].tokenizer:
            raise TallygramError(
                f"the models' tokenizers differ ({models[0].tokenizer.name} and "
                f"{model.tokenizer.name}), so their tokens cannot be mixed. Train them with the "
                f"same tokenizer, or give {option('tokenizer')} for a file that does not record "
                "its own."
            )
    union = Vocabulary()
    translations = [union.add(*split_lines(model.vocabulary.lines)) for model in models]
    return union, [_Component(*pair, len(union)) for pair in zip(models, translations, strict=True)]


def _fit_weights(components: Sequence[_Component], dev: Iterable[Ids]) -> Floats:
    """Expectation-maximisation: a weight is its model's mean share of the tokens' probabilities."""
    blocks = ([one.probabilities_in_text(ids) for one in components] for ids in dev)
    probabilities = np.concatenate([np.empty((len(components), 0)), *blocks], axis=1)
    probabilities = probabilities[:, probabilities.sum(axis=0) > 0]
    if not probabilities.size:
        raise TallygramError(f"{option('dev')}: the text is empty, so no weights can be fitted.")
    weights = np.full(len(components), 1 / len(components))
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
        raise OptionError(
            f"give one of {option('weights')} and {option('dev')}: either the weights themselves, "
            "or a text to fit them on."
        )
    if weights is not None and (
        len(weights) != count
        or not all(w > 0 for w in weights)
        or not abs(sum(weights) - 1) < 0.011
    ):
        raise OptionError(
            f"{option('weights')} takes {count} numbers above 0 that sum to 1, one for each model"
        )


def _mixed(words: Ids, weights: Floats, probabilities: Sequence[Floats]) -> Listing:
    with np.errstate(divide="ignore"):
        log10 = np.minimum(np.log10(weights @ np.array(probabilities)), 0).astype(np.float32)
    return Listing(words, log10, np.zeros_like(log10))


def _new_ngrams(
    components: Sequence[_Component], weights: Floats, place: int, job: ListingJob
) -> Listing:
    """Some of a model's n-grams, less those that an earlier model lists."""
    listing = job()
    words, own = components[place].to_union[listing.words], listing.log10_probabilities
    for earlier in components[:place]:
        is_new = ~earlier.lists(words)
        words, own = words[is_new], own[is_new]
    listed = powers_of_ten(own)
    each = [listed if one is components[place] else one.probabilities(words) for one in components]
    return _mixed(words, weights, each)


def _normalised(writer: IndexWriter, workspace: Workspace) -> FlatStore:
    """Set the backoff weights, so that every context's probabilities sum to 1."""

    def set_backoffs(family: Family) -> None:
        # Rounding must not leave the unlisted words with nothing.
        leftover = np.maximum(1.0 - family.sum(family.probability), 1e-9)
        backoffs = log10_backoffs(leftover, 1.0 - family.sum(family.lower))
        writer.set_backoffs(family.n - 1, family.contexts, backoffs)

    Links(store := writer.finish(workspace.workers), workspace).each_family(set_backoffs)
    return store


def mix_models(
    models: Sequence[BackoffModel],
    weights: Sequence[float] | None,
    read_dev: Callable[[Tokenizer, Vocabulary], Iterable[Ids]] | None,
    resources: Resources,
) -> BackoffModel:
    workspace = resources.workspace(*(model.vocabulary for model in models))
    vocabulary, components = _components(models)
    shares = (
        _fit_weights(components, read_dev(models[0].tokenizer, vocabulary))
        if read_dev
        else np.array(weights) / np.sum(weights or 1)
    )
    counts = zip_longest(*(one.store.counts for one in components), fillvalue=0)
    builder = IndexBuilder(expected := list(map(sum, counts)), workspace)
    orders = zip_longest(
        *(listings(one.store, workspace.depot) for one in components), fillvalue=()
    )
    for job in chain(*next(orders)):
        job()  # The walk reaches the bigrams only through the unigrams.
    words = np.arange(len(vocabulary), dtype=np.uint32)[:, None]
    builder.add([lambda: _mixed(words, shares, [one.probabilities(words) for one in components])])
    for each in track("Mixing", orders, len(expected) - 1):
        builder.add(
            partial(_new_ngrams, components, shares, place, job)
            for place, jobs in enumerate(each)
            for job in jobs
        )
    settings = {"smoothing": "mixed", "weights": shares.tolist()}
    store = _normalised(builder.write(), workspace)
    settings |= {key: value for key, value in models[0].settings.items() if key == "unknown_word"}
    return BackoffModel(vocabulary, store, models[0].tokenizer, settings)
