"""Set up a mixture: build it without the held-out text, fit its gate, then build it from all."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.mixture.model import Mixture
from tallygram.model.mixture.views import View, gate_shape
from tallygram.model.stores.store import ListedStore
from tallygram.runtime.arrays import Floats32, Ids
from tallygram.runtime.errors import OptionError, notify
from tallygram.training.smoothing.ascent import proven_gain, to_fit_and_to_check
from tallygram.training.smoothing.class_backoff.fitting import Fit, held_out_sentences, windows_of
from tallygram.training.smoothing.class_backoff.remainder import Remainder
from tallygram.training.smoothing.discounting import Discounting, kneser_ney
from tallygram.training.smoothing.method import Composite, Evidence, Method, smoothing
from tallygram.training.smoothing.mixture.gate import Examples, Gate
from tallygram.training.smoothing.mixture.views import CountedText

_BYTES_PER_WORD = 260  # the views' tables, and the unigrams of skips


@smoothing(
    "p(w | h) = Σ λᵢ(h) pᵢ(w | h)",
    "Several models, interpolated. In a trained mixture they are class backoff, class models and "
    "skipping models, and a small network sets the weights λ from the history.",
    parameters=("extra_ngrams",),
    fitted=True,
    grid="named",
    is_backoff=False,
)
def mixture(evidence: Evidence) -> Method | Composite:
    counts, plain = evidence.counts, cast(Discounting, kneser_ney.set_up(evidence))
    if counts.prune[0]:
        raise OptionError("a mixture's words cannot be pruned by --prune. Use --min-count.")
    if counts.order == 1:
        notify("Order 1 has no history to weigh a mixture by: using Kneser-Ney.")
        return plain
    if (held_out := held_out_sentences(evidence)) is None:
        notify("There is too little new held-out text to fit a mixture: using Kneser-Ney.")
        return plain

    text = evidence.fitting_text
    budget = text.budget.reserving(_BYTES_PER_WORD * len(counts.vocabulary), "This mixture")
    text.depot.shrink(budget.kept)
    whole = rest = CountedText(replace(text, budget=budget), counts)
    if text.dev is None:
        rest = CountedText.of(replace(whole.text, text=whole.without(held_out)), counts.prune)
    on_rest, windows = replace(evidence, counts=rest.counts), windows_of(held_out.ids, counts.order)
    fit = Fit.of(on_rest, plain, Remainder.whole(rest.counts), windows)
    method: Method = fit.method if fit else plain
    clusterings = rest.clusterings()
    views = rest.views(clusterings)
    gate, gain = _fit_gate(rest, rest.store(method, rest is not whole), views, held_out.ids)
    if rest is not whole:
        whole.release(rest.text.text)
        views, method = [], fit.on_all(evidence, plain) if fit else plain
    if gain is None:
        simpler = "class backoff" if fit else "Kneser-Ney"
        notify(f"A mixture shows no gain on held-out text: using {simpler}.")
        return method
    views = views or whole.views(whole.clusterings(clusterings))
    gain += (1 - gain) * fit.method.held_out_gain if fit else 0
    return Composite(method, partial(_complete, views, gate, gain))


def _complete(views: list[View], gate: Floats32, gain: float, words: BackoffModel) -> Mixture:
    ngrams, store = sum(sum(view.store.counts) for view in views), cast(ListedStore, words.store)
    settings = {**words.settings, "held_out_gain": round(gain, 4), "view_ngrams": ngrams}
    return Mixture(words.vocabulary, store, views, gate, words.tokenizer, settings)


def _fit_gate(
    text: CountedText, words: ListedStore, views: list[View], ids: Ids
) -> tuple[Floats32, float | None]:
    """The gate, and its gain over the word model if that is proven."""
    blank = np.zeros(gate_shape(views, text.counts.order), np.float32)
    model = Mixture(text.counts.vocabulary, words, views, blank)
    examples = Examples.of(model, ids, text.counts.depot)
    to_fit, to_check = to_fit_and_to_check(len(examples.ratios))
    gate = Gate(examples, to_fit)
    return gate.as_stored(), proven_gain(gate.log_gains(to_check))
