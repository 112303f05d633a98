"""Fit the network: the likelihood of held-out tokens, and its gradient."""

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Floats32, Ints
from tallygram.training.smoothing.ascent import Ascent, Scale
from tallygram.training.smoothing.class_backoff.examples import FEATURE_STEP, FOLLOWERS, Examples
from tallygram.training.smoothing.class_backoff.features import FEATURES
from tallygram.training.smoothing.class_backoff.network import Network, discounted_share

UNITS = 24
BATCH = 512
# The prior is Kneser-Ney.
ASCENT = Ascent("Fitting discounts", BATCH, epochs=3, rate=0.035, decay=8.0)
_IS_FOLLOWER = np.array([0] + [1] * FOLLOWERS, np.float32)  # of the slots


class Batch:
    """Some tokens, and the n-grams in their slots."""

    def __init__(self, examples: Examples, tokens: Ints) -> None:
        self.weights = examples.weights.take(tokens, axis=0)
        self.slots = np.flatnonzero(self.weights > 0)
        rows = examples.rows.take(tokens, axis=0).take(self.slots)
        self.features = examples.features.take(rows, axis=0).astype(np.float32)
        self.features *= FEATURE_STEP
        self.odds = examples.odds.take(rows)

    def likelihood(self, corrections: Array, lowest: Floats) -> tuple[Floats, Floats32]:
        """Each token's probability, and the slope of its logarithm in each n-gram's correction."""
        shares = np.zeros_like(self.weights)
        shares.ravel()[self.slots] = discounted_share(self.odds, corrections)
        taken = self.weights * shares
        kept = self.weights[:, :, 0] - taken[:, :, 0]
        leftover = np.where(self.weights[:, :, 1] > 0, taken @ _IS_FOLLOWER, 1)
        probabilities = [lowest]
        for n in range(kept.shape[1]):
            probabilities.append(kept[:, n] + leftover[:, n] * probabilities[n])
        slopes, influence = taken * (1 - shares), 1 / probabilities[-1]
        for n in reversed(range(kept.shape[1])):
            slopes[:, n, 0] *= -influence
            slopes[:, n, 1:] *= (influence * probabilities[n])[:, None]
            influence = influence * leftover[:, n]
        return probabilities[-1], slopes.take(self.slots)


def _network(parameters: Floats32, scale: Scale) -> Network:
    hidden = parameters[:, :FEATURES] * scale.inverse_deviation
    return Network(hidden, parameters[:, -2] - hidden @ scale.mean, parameters[:, -1].copy())


def _gradient(batch: Batch, lowest: Floats, network: Network, scale: Scale) -> Floats32:
    units = network.hidden @ batch.features.T  # a row for each, since NumPy is slow on short rows
    units += network.bias[:, None]
    active = (units > 0).astype(np.float32)
    units *= active
    slopes = batch.likelihood(network.output @ units, lowest)[1]
    by_bias = active @ slopes
    active *= slopes
    by_hidden = (active @ batch.features - np.outer(by_bias, scale.mean)) * scale.inverse_deviation
    inner = np.column_stack([by_hidden, by_bias]) * network.output[:, None]
    return np.column_stack([inner, units @ slopes]) / np.float32(len(lowest))


def fit_network(examples: Examples, tokens: Ints) -> Network:
    random = np.random.default_rng(0)
    scale = Scale.of(Batch(examples, random.choice(tokens, 8 * BATCH)).features)
    # A row for each unit: its weights, its bias, and its output weight, which starts at 0.
    parameters = random.normal(0, FEATURES**-0.5, (UNITS, FEATURES + 2)).astype(np.float32)
    parameters[:, -1] = 0

    def gradient_on(chosen: Ints) -> Floats32:
        network = _network(parameters, scale)
        return _gradient(Batch(examples, chosen), examples.by_class[chosen], network, scale)

    ASCENT.run(parameters, gradient_on, random.permutation(tokens))
    return _network(parameters, scale)


def log_gains(examples: Examples, network: Network, tokens: Ints) -> Floats:
    """For each token, the natural log of its probability over that under Kneser-Ney."""
    gains = []
    for chosen in np.array_split(tokens, 1 + len(tokens) // BATCH):
        batch = Batch(examples, chosen)
        corrections = network(np.ascontiguousarray(batch.features.T))
        fitted = batch.likelihood(corrections, examples.by_class[chosen])[0]
        plain = batch.likelihood(np.zeros_like(corrections), examples.unigram[chosen])[0]
        gains.append(np.log(fitted / plain))
    return np.concatenate(gains)
