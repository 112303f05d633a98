"""Fit the network: maximise the likelihood of held-out tokens by Adam (Kingma and Ba, 2015)."""

from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Floats32, Ints
from tallygram.runtime.progress import track
from tallygram.training.smoothing.class_backoff.examples import Examples
from tallygram.training.smoothing.class_backoff.features import FEATURES
from tallygram.training.smoothing.class_backoff.network import Network, discounted_share

UNITS = 24
BATCH = 256
EPOCHS = 6
MIN_STEPS = 200
RATE = 0.01
DECAY = 8.0  # the weight of the prior that Kneser-Ney is right, in tokens


class Batch:
    """Some tokens, and the n-grams in their slots."""

    def __init__(self, examples: Examples, tokens: Ints) -> None:
        self.weights = examples.weights[tokens]
        self.slots = np.flatnonzero(self.weights)
        rows = examples.rows[tokens].take(self.slots)
        self.features = examples.features.take(rows, axis=0).astype(np.float32)
        self.odds = examples.odds.take(rows)

    def likelihood(self, corrections: Array, lowest: Floats) -> tuple[Floats, Floats32]:
        """Each token's probability, and the slope of its logarithm in each n-gram's correction."""
        shares = np.zeros_like(self.weights)
        shares.ravel()[self.slots] = discounted_share(self.odds, corrections)
        taken = self.weights * shares
        kept = self.weights[:, :, 0] - taken[:, :, 0]
        leftover = np.where(self.weights[:, :, 1] > 0, taken[:, :, 1:].sum(axis=2), 1)
        probabilities = [lowest]
        for n in range(kept.shape[1]):
            probabilities.append(kept[:, n] + leftover[:, n] * probabilities[n])
        slopes, influence = taken * (1 - shares), 1 / probabilities[-1]
        for n in reversed(range(kept.shape[1])):
            slopes[:, n, 0] *= -influence
            slopes[:, n, 1:] *= (influence * probabilities[n])[:, None]
            influence = influence * leftover[:, n]
        return probabilities[-1], slopes.take(self.slots)


@dataclass(frozen=True)
class _Scale:
    """The fit sees features with mean 0 and deviation about 1."""

    mean: Floats32
    inverse_deviation: Floats32

    def network(self, parameters: Floats32) -> Network:
        hidden = parameters[:, :FEATURES] * self.inverse_deviation
        return Network(hidden, parameters[:, -2] - hidden @ self.mean, parameters[:, -1].copy())


def _gradient(batch: Batch, lowest: Floats, network: Network, scale: _Scale) -> Floats32:
    units = np.maximum(batch.features @ network.hidden.T + network.bias, 0)
    slopes = batch.likelihood(units @ network.output, lowest)[1]
    active = (units > 0) * slopes[:, None]
    by_bias = np.ones_like(slopes) @ active
    by_hidden = (
        active.T @ batch.features - np.outer(by_bias, scale.mean)
    ) * scale.inverse_deviation
    inner = np.column_stack([by_hidden, by_bias]) * network.output[:, None]
    return np.column_stack([inner, slopes @ units]) / np.float32(len(lowest))


def fit_network(examples: Examples, tokens: Ints) -> Network:
    random = np.random.default_rng(0)
    typical = Batch(examples, random.choice(tokens, 8 * BATCH)).features
    scale = _Scale(typical.mean(axis=0), 1 / np.maximum(typical.std(axis=0), np.float32(0.3)))
    # A row for each unit: its weights, its bias, and its output weight, which starts at 0.
    parameters = random.normal(0, FEATURES**-0.5, (UNITS, FEATURES + 2)).astype(np.float32)
    parameters[:, -1] = 0
    mean, square = np.zeros_like(parameters), np.zeros_like(parameters)
    steps = max(MIN_STEPS, EPOCHS * len(tokens) // BATCH)
    queue = np.resize(random.permutation(tokens), (steps, BATCH))
    for step, chosen in track("Fitting discounts", enumerate(queue, 1), steps):
        network = scale.network(parameters)
        gradient = _gradient(Batch(examples, chosen), examples.by_class[chosen], network, scale)
        gradient -= DECAY / len(tokens) * parameters
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        rate = RATE * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        parameters += rate * mean / (np.sqrt(square) + 1e-8)
    return scale.network(parameters)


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
