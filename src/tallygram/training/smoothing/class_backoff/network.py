"""A small network that corrects Kneser-Ney's discount D of an n-gram with adjusted count a.

    D' / (a - D') = D / (a - D) * exp(f(x))        f(x) = output · max(0, hidden x + bias)

Whatever f is, the new discount D' lies between 0 and a, so the model stays a distribution.
"""

from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Array, Floats32
from tallygram.runtime.jit import kernel

_BLOCK = 256
_LIMIT = 8.0  # on f, for n-grams unlike any that the fit has seen


@kernel
def _forward(x: Floats32, hidden: Floats32, bias: Floats32, output: Floats32, f: Floats32) -> None:
    """Add f(x) for each column of x. Unlike BLAS, it rounds the same wherever a column stands."""
    unit = np.zeros(_BLOCK, np.float32)
    for start in range(0, len(f), _BLOCK):
        out = f[start : start + _BLOCK]
        for j in range(len(bias)):
            for i in range(len(out)):
                unit[i] = bias[j]
            for feature in range(len(x)):
                weight, values = hidden[j, feature], x[feature, start : start + _BLOCK]
                for i in range(len(out)):
                    unit[i] += weight * values[i]
            weight = output[j]
            for i in range(len(out)):
                out[i] += weight * max(unit[i], np.float32(0))


@dataclass(frozen=True)
class Network:
    hidden: Floats32  # [unit, feature]
    bias: Floats32
    output: Floats32

    def __call__(self, features: Floats32) -> Floats32:
        corrections = np.zeros(features.shape[1], np.float32)
        _forward(features, self.hidden, self.bias, self.output, corrections)
        return corrections


def discounted_share(odds: Array, corrections: Array) -> Array:
    """D' / a."""
    odds = odds * np.exp(np.clip(corrections, -_LIMIT, _LIMIT))
    return odds / (1 + odds)
