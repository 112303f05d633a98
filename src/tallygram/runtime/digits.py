"""Numbers to and from decimal text, for kernels. Python's own are too slow."""

import numpy as np

from tallygram.runtime.arrays import Array, Bytes, Floats32
from tallygram.runtime.jit import (
    allocating_kernel,
    as_float,
    leading_zeros,
    load8,
    opaque,
    signed,
    step,
    store8,
    trailing_zeros,
    unsigned,
)

MAX_NUMBER_BYTES = 32  # Writing one number may overwrite so many bytes.

_TINY = 1e-290  # Anything smaller is written as 0.
_ZERO_AT = 308  # the place of 10^0 in _POWERS
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(-_ZERO_AT, _ZERO_AT + 1)])
_WHOLE_POWERS = 10 ** np.arange(9, dtype=np.uint64)
_ZEROS, _HIGH_BITS = unsigned(0x3030303030303030), unsigned(0x8080808080808080)
_INFINITY = np.frombuffer(b"infinity", np.uint8)
_MINUS, _PLUS, _POINT, _ZERO, _E = b"-+.0e"


@step
def write_integer(out: Bytes, at: int, value: int, least_digits: int) -> int:
    """Write a number that is not negative at out[at], and return where it ends."""
    if value < 10**8:
        digits = _eight_digits(unsigned(value))
        skipped = min(trailing_zeros(digits) >> 3, 8 - least_digits)
        store8(out, at, (digits | _ZEROS) >> unsigned(8 * skipped))
        return at + 8 - skipped
    count, rest = 9, unsigned(value)
    while value >= _POWERS[unsigned(_ZERO_AT + count)]:
        count += 1
    for place in range(at + count - 1, at - 1, -1):
        out[unsigned(place)] = unsigned(_ZERO) + rest % unsigned(10)
        rest //= unsigned(10)
    return at + count


@step
def _eight_digits(number: np.uint64) -> np.uint64:
    """A number's eight digits, one in each byte, with the first digit in the lowest.

    The 64 bits serve as two lanes, then four, then eight. Each step divides all lanes at once.
    """
    high, low = divmod(number, unsigned(10_000))
    lanes = high | low << unsigned(32)
    high = lanes * unsigned(10486) >> unsigned(20) & unsigned(0x7F0000007F)  # each // 100
    lanes = high | lanes - high * unsigned(100) << unsigned(16)
    high = lanes * unsigned(103) >> unsigned(10) & unsigned(0xF000F000F000F)  # each // 10
    return high | lanes - high * unsigned(10) << unsigned(8)


@step
def _exponent(size: float) -> int:
    exponent = (signed(np.float64(size).view(np.int64) >> 52) - 1023) * 78913 >> 18  # log10(2)
    return int(exponent + (size >= _POWERS[unsigned(_ZERO_AT + exponent + 1)]))


@allocating_kernel
def _shortest(sizes: Floats32, digits: Array, exponents: Array) -> None:
    """Write the rows that `decimals_of` returns. There are two loops so that one is vectorised."""
    scales = np.empty(len(sizes))
    for i in range(len(sizes)):
        exponents[i] = _exponent(max(np.float64(sizes[i]), 1e-99))
        scales[i] = _POWERS[unsigned(_ZERO_AT + 8 - exponents[i])]
    bits = sizes.view(np.uint32)
    for i in range(len(sizes)):
        exact = sizes[i] * scales[i]
        slack = 0.499 * (exact - as_float(np.uint32(bits[i] - 1)) * scales[i])
        best = np.floor(exact + 0.5)
        for unit in (10.0, 100.0):
            shorter = np.floor(exact * (1 / unit) + 0.5) * unit
            best = shorter if abs(shorter - exact) < slack else best
        digits[i] = np.int32(best)


def decimals_of(values: Floats32) -> Array:
    """For `write_single`: rows of digits and of exponents, which read back as these numbers.

    Of the nine digits, up to two are rounded away where that changes nothing.
    """
    decimals = np.empty((2, len(values)), np.int32)
    _shortest(np.abs(values), *decimals)
    return decimals


@step
def write_single(out: Bytes, at: int, value: float, digits: int, exponent: int) -> int:
    return _write_decimal(
        out, at, value, unsigned(digits), unsigned(0), signed(exponent), signed(8)
    )


@step
def write_float(out: Bytes, at: int, value: float) -> int:
    """Write a finite number with 12 digits."""
    size = max(abs(value), _TINY)
    exponent = _exponent(size)
    digits = signed(size * _POWERS[unsigned(_ZERO_AT + 11 - exponent)] + 0.5)
    high, low = divmod(unsigned(digits * 10**5), unsigned(10**8))
    return _write_decimal(out, at, value, high, low, exponent, signed(11))


@step
def _write_decimal(
    out: Bytes, at: int, value: float, high: int, low: int, exponent: int, widest: int
) -> int:
    """`high` has the first nine digits, and `low` eight more. The usual sizes take no branch."""
    if abs(value) < _TINY:
        out[unsigned(at)] = _ZERO
        return at + 1
    out[unsigned(at)] = _MINUS
    at += value < 0
    if high >= unsigned(10**9):
        high, exponent = unsigned(10**8), exponent + 1
    first, high = divmod(high, unsigned(10**8))
    high, low = _eight_digits(high), _eight_digits(low)
    others = 16 - (leading_zeros(low) >> 3) if low else 8 - (leading_zeros(high) >> 3)
    shift = exponent if -6 < exponent < widest else 0
    # Write d.ddd or 0.00dddd, and then move the point to the right.
    store8(out, at, _ZEROS)
    rest = at + 2 - min(shift, 0)
    out[unsigned(at + 1)] = _POINT
    out[unsigned(rest - 1 - (shift >= 0))] = unsigned(_ZERO) + first
    store8(out, rest, high | _ZEROS)
    store8(out, rest + 8, low | _ZEROS)
    for place in range(at + 1, at + 1 + shift):
        out[unsigned(place)], out[unsigned(place + 1)] = out[unsigned(place + 1)], _POINT
    at = rest + max(others, shift + 1)
    if shift == exponent:
        return at
    out[at], out[at + 1] = _E, _MINUS if exponent < 0 else _PLUS
    return write_integer(out, at + 2, abs(exponent), signed(2))


@step
def _leading_digits(eight: np.uint64) -> tuple[np.uint64, int]:
    """The number that these bytes start with, and how many digits it has."""
    digits = eight ^ _ZEROS
    count = trailing_zeros((digits + unsigned(0x7676767676767676) | digits) & _HIGH_BITS) >> 3
    half = unsigned(32 - 4 * count)
    lanes = digits << half << half
    lanes = lanes * unsigned(10 << 8 | 1) >> unsigned(8) & unsigned(0xFF00FF00FF00FF)
    lanes = lanes * unsigned(100 << 16 | 1) >> unsigned(16) & unsigned(0xFFFF0000FFFF)
    return lanes * unsigned(10_000 << 32 | 1) >> unsigned(32), count


@step
def read_float(text: Bytes, at: int) -> tuple[float, int]:
    """The number at text[at], or NaN, and where it ends. 16 bytes must follow the text.

    The processor predicts signs and points well. So `opaque` keeps their tests as branches, where
    the compiler would use arithmetic that the following loads have to wait for.
    """
    sign = -1.0 if text[unsigned(at)] == _MINUS else 1.0
    if text[unsigned(at)] == _MINUS or text[unsigned(at)] == _PLUS:
        at = opaque(at + 1)
    whole, exponent, start = unsigned(0), 0, at
    while _ZERO <= text[unsigned(at)] <= _ZERO + 9:
        fits = whole < unsigned(10**17)
        whole = whole * unsigned(10) + unsigned(text[unsigned(at)] - _ZERO) if fits else whole
        exponent, at = exponent + (not fits), at + 1
    after_point = text[unsigned(at)] == _POINT
    if after_point:
        at = opaque(at + 1)
    while _ZERO <= text[unsigned(at)] <= _ZERO + 9:
        # Numbers have about eight digits, so a branch between these two would be mispredicted.
        first, first_count = _leading_digits(load8(text, at))
        rest, rest_count = _leading_digits(
            load8(text, at + 8) & unsigned(opaque(-(first_count >> 3)))
        )
        for number, count in ((first, first_count), (rest, rest_count)):
            fits = whole < unsigned(10**10)
            whole = whole * _WHOLE_POWERS[unsigned(count)] + number if fits else whole
            exponent, at = exponent - count * fits, at + count
    digits = at - start - after_point
    if digits == 0:
        while digits < 8 and text[at + digits] | 32 == _INFINITY[digits]:
            digits += 1
        return sign * np.inf if digits in (3, 8) and not after_point else np.nan, at + digits
    if text[unsigned(at)] | 32 == _E:
        negative = text[at + 1] == _MINUS
        at += 1 + (negative or text[at + 1] == _PLUS)
        power = signed(0)
        sign = sign if _ZERO <= text[at] <= _ZERO + 9 else np.nan
        while _ZERO <= text[at] <= _ZERO + 9:
            power = min(10 * power + text[at] - _ZERO, 1 << 40)
            at += 1
        exponent += -power if negative else power
    mantissa = float(signed(whole))
    scale = _POWERS[unsigned(_ZERO_AT + max(-_ZERO_AT, min(exponent, _ZERO_AT)))]
    return sign * mantissa * scale, at
