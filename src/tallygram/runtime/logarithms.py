"""Logarithms that the compiler can vectorise. Without AVX-512, NumPy's take three times as long."""

from math import log, log10, sqrt

import numpy as np

from tallygram.runtime.arrays import Floats, Floats32
from tallygram.runtime.jit import kernel, step

_MANTISSA_BITS, _SINGLE_MANTISSA_BITS = 52, 23
_SINGLE_ONE = int(np.float32(1).view(np.int32))
_CUBIC = np.array([0.10775074, -0.72038339, 2.09992118, -1.48678737], np.float32)
_ROOT_OF_HALF = int(np.float64(sqrt(0.5)).view(np.int64))
_LN_2, _LOG10_E = log(2), log10(np.e)


@step
def ln(value: float) -> float:
    """To 13 digits, for a positive number. It is 2^e m with m near 1, where the series is quick:

    ln m = 2 (s + s³/3 + s⁵/5 + ...)    for s = (m - 1) / (m + 1)
    """
    bits = np.float64(value).view(np.int64)
    exponent = bits - _ROOT_OF_HALF >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    s, series = (mantissa - 1) / (mantissa + 1), 0.0
    for power in range(15, 0, -2):
        series = series * (s * s) + 2 / power
    return float(np.int32(exponent) * _LN_2 + s * series)


@step
def rough_ln(value: np.float32) -> np.float32:
    """To within 0.0006, and several times as fast: a cubic in the mantissa, from 1 to 2."""
    bits, cubic = np.float32(value).view(np.int32), np.float32(_CUBIC[0])
    exponent = np.int32(bits - _SINGLE_ONE >> _SINGLE_MANTISSA_BITS)
    mantissa = np.int32(bits & (1 << _SINGLE_MANTISSA_BITS) - 1 | _SINGLE_ONE).view(np.float32)
    for power in range(1, len(_CUBIC)):
        cubic = cubic * mantissa + _CUBIC[power]
    return np.float32(exponent) * np.float32(_LN_2) + cubic


@kernel
def _log10(values: Floats, out: Floats32) -> None:
    for i in range(len(values)):
        value = values[i]
        otherwise = -np.inf if value == 0 else value if value > 0 else np.nan
        out[i] = ln(value) * _LOG10_E if 0 < value < np.inf else otherwise


def log10_of(values: Floats) -> Floats32:
    """NumPy's log10, rounded to float32."""
    _log10(values, out := np.empty(len(values), np.float32))
    return out
