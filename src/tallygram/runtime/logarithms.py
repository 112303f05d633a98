"""Logarithms that the compiler can vectorise. Without AVX-512, NumPy's take three times as long."""

from math import log, log10, sqrt

import numpy as np

from tallygram.runtime.arrays import Floats, Floats32
from tallygram.runtime.jit import kernel, step

_MANTISSA_BITS = 52
_ROOT_OF_HALF = int(np.float64(sqrt(0.5)).view(np.int64))
_LN_2, _LOG10_E = log(2), log10(np.e)


@step
def ln(value: float) -> float:
    """The logarithm of a positive number 2^e m, with m near 1, to 13 digits. It uses the series

    ln m = 2 (s + s³/3 + s⁵/5 + ...)    for s = (m - 1) / (m + 1)
    """
    bits = np.float64(value).view(np.int64)
    exponent = bits - _ROOT_OF_HALF >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    s, series = (mantissa - 1) / (mantissa + 1), 0.0
    for power in range(15, 0, -2):
        series = series * (s * s) + 2 / power
    return float(np.int32(exponent) * _LN_2 + s * series)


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
