"""Fit the gate on held-out tokens. It is ln λ = output(max(0, hidden(x))), for the features x."""

from typing import NamedTuple

import numpy as np

from tallygram.model.mixture.model import Mixture
from tallygram.model.mixture.scorer import MOST_LN_WEIGHT
from tallygram.model.mixture.views import WIDTH, feature_count, slots_of
from tallygram.runtime.arrays import Array, Floats, Floats32, Ids, Ints
from tallygram.runtime.depot import Depot
from tallygram.text.vocabulary import BOS
from tallygram.training.smoothing.ascent import Ascent, Scale

ASCENT = Ascent("Fitting weights", batch=256, epochs=8, rate=0.01, decay=6.0)
PRIOR_LN_WEIGHT = -4.0


class Examples(NamedTuple):
    """A row for each held-out token."""

    features: Array
    ratios: Floats32  # each slot's probability, over the word model's

    @staticmethod
    def of(model: Mixture, ids: Ids, depot: Depot) -> "Examples":
        slots, tokens = slots_of(model.views, model.order), int(np.count_nonzero(ids != BOS))
        features = depot.allocate((tokens, feature_count(model.gate)), np.float32)
        ratios, filled = depot.allocate((tokens, len(slots)), np.float32), 0
        for batch in model.examine(ids):
            new = slice(filled, filled + len(batch[0]))
            (features[new], ratios[new]), filled = batch, new.stop
        return Examples(features, ratios)


class Gate:
    """While it is fitted, it sees scaled features, and its output is relative to the prior."""

    def __init__(self, examples: Examples, tokens: Ints) -> None:
        random, features = np.random.default_rng(0), examples.features.shape[1]
        self._examples, self._slots = examples, examples.ratios.shape[1]
        self._scale = Scale.of(examples.features[random.choice(tokens, 8 * ASCENT.batch)])
        self._parameters = np.zeros((1 + features + 1 + WIDTH, WIDTH), np.float32)
        self._hidden, self._output = np.split(self._parameters, [1 + features])
        self._hidden[1:] = random.normal(0, features**-0.5, (features, WIDTH))
        ASCENT.run(self._parameters, self._gradient, random.permutation(tokens))

    def _forward(self, tokens: Ints) -> tuple[Floats32, Floats32, Floats32, Floats32]:
        """The inputs, the hidden units, each slot's λ, and its λ q / p."""
        raw, output = self._examples.features.take(tokens, axis=0), self._output[:, : self._slots]
        x = (raw - self._scale.mean) * self._scale.inverse_deviation
        units = np.maximum(x @ self._hidden[1:] + self._hidden[0], 0)
        ln_weights = np.minimum(units @ output[1:] + (output[0] + PRIOR_LN_WEIGHT), MOST_LN_WEIGHT)
        weights = np.exp(ln_weights) * (raw[:, 1 : 2 * self._slots : 2] < 0)
        return x, units, weights, weights * self._examples.ratios.take(tokens, axis=0)

    def _gradient(self, tokens: Ints) -> Floats32:
        x, units, weights, masses = self._forward(tokens)
        slopes = masses / _one_plus_sum(masses) - weights / _one_plus_sum(weights)
        inner = slopes @ self._output[1:, : self._slots].T * (units > 0)
        gradient = np.zeros_like(self._parameters)
        hidden, output = gradient[: len(self._hidden)], gradient[len(self._hidden) :, : self._slots]
        hidden[0], hidden[1:] = inner.sum(axis=0), x.T @ inner
        output[0], output[1:] = slopes.sum(axis=0), units.T @ slopes
        gradient /= len(tokens)
        return gradient

    def log_gains(self, tokens: Ints) -> Floats:
        """For each token, the natural log of its probability over that under the word model."""
        _, _, weights, masses = self._forward(tokens)
        return np.log(_one_plus_sum(masses) / _one_plus_sum(weights), dtype=float).ravel()

    def as_stored(self) -> Floats32:
        """The layers for the model's file, with the scaling and the prior folded into them."""
        hidden, output = self._hidden.copy(), self._output.copy()
        hidden[1:] *= self._scale.inverse_deviation[:, None]
        hidden[0] -= self._scale.mean @ hidden[1:]
        output[0] += PRIOR_LN_WEIGHT
        return np.vstack([hidden, output])


def _one_plus_sum(rows: Floats32) -> Floats32:
    return 1 + rows @ np.ones((rows.shape[1], 1), np.float32)
