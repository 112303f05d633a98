"""Numbers to and from decimal text, for kernels. Python's own are too slow."""

import numpy as np

from tallygram.arrays import Bytes
from tallygram.jit import leading_zeros, signed, step, store8, unsigned

MAX_NUMBER_BYTES = 32  # that writing one may touch

_ZERO_AT = 308
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(-_ZERO_AT, _ZERO_AT + 1)])
_WHOLE_POWERS = 10 ** np.arange(17, dtype=np.uint64)
_ZEROS = unsigned(0x3030303030303030)
_INFINITY = np.frombuffer(b"infinity", np.uint8)
_MINUS, _PLUS, _POINT, _ZERO, _E = b"-+.0e"


@step
def write_integer(out: Bytes, at: int, value: int, least_digits: int) -> int:
    """Write a number that is not negative at out[at], and return where it ends."""
    count, rest = 1, unsigned(value)
    while count < least_digits or value >= _POWERS[unsigned(_ZERO_AT + count)]:
        count += 1
    for place in range(at + count - 1, at - 1, -1):
        out[unsigned(place)] = unsigned(_ZERO) + rest % unsigned(10)
        rest //= unsigned(10)
    return at + count


@step
def _eight_digits(number: np.uint64) -> np.uint64:
    """A digit in each byte, first digit lowest: split into halves, quarters and eighths at once."""
    high, low = divmod(number, unsigned(10_000))
    parts = high | low << unsigned(32)
    high = parts * unsigned(10486) >> unsigned(20) & unsigned(0x7F0000007F)  # each // 100
    parts = high | parts - high * unsigned(100) << unsigned(16)
    high = parts * unsigned(103) >> unsigned(10) & unsigned(0xF000F000F000F)  # each // 10
    return high | parts - high * unsigned(10) << unsigned(8)


@step
def _scaled(size: float, exponent: int, digits: int) -> int:
    return signed(size * _POWERS[unsigned(_ZERO_AT + digits - 1 - exponent)] + 0.5)


@step
def write_float(out: Bytes, at: int, value: float, single: bool) -> int:
    """Write a finite number with 12 digits, or if `single` with as many as float32 needs."""
    size = abs(value)
    if size < 1e-290:
        out[at] = _ZERO
        return at + 1
    out[unsigned(at)] = _MINUS
    at += value < 0
    exponent = (size >= 1) + (size >= 0.1) - 2
    while exponent < _ZERO_AT and size >= _POWERS[unsigned(_ZERO_AT + exponent + 1)]:
        exponent += 1
    while size < _POWERS[unsigned(_ZERO_AT + exponent)]:
        exponent -= 1
    digits = 12
    if single:
        digits = 9
        for fewer in (8, 7):
            read_back = (
                _scaled(size, exponent, fewer) * _POWERS[unsigned(_ZERO_AT + exponent + 1 - fewer)]
            )
            digits = fewer if np.float32(read_back) == np.float32(size) else digits
    mantissa = _scaled(size, exponent, digits)
    if mantissa >= _POWERS[unsigned(_ZERO_AT + digits)]:
        mantissa, exponent = mantissa // 10, exponent + 1
    scientific = exponent < -5 or exponent >= digits - 1
    decimals = digits - 1 - (0 if scientific else exponent)
    whole, fraction = divmod(unsigned(mantissa), _WHOLE_POWERS[unsigned(decimals)])
    at = write_integer(out, at, signed(whole), signed(1))
    high, low = divmod(fraction * _WHOLE_POWERS[unsigned(16 - decimals)], unsigned(10**8))
    high, low = _eight_digits(high), _eight_digits(low)
    out[unsigned(at)] = _POINT
    store8(out, at + 1, high | _ZEROS)
    store8(out, at + 9, low | _ZEROS)
    at += max(2, 17 - (leading_zeros(low) >> 3) if low else 9 - (leading_zeros(high) >> 3))
    if not scientific:
        return at
    out[at], out[at + 1] = _E, _MINUS if exponent < 0 else _PLUS
    return write_integer(out, at + 2, abs(exponent), signed(2))


@step
def read_float(text: Bytes, at: int) -> tuple[float, int]:
    """The number at text[at], or NaN, and where it ends. The text must end with white space."""
    sign = -1.0 if text[unsigned(at)] == _MINUS else 1.0
    at += (text[unsigned(at)] == _MINUS) | (text[unsigned(at)] == _PLUS)
    exponent, digits, after_point = 0, 0, False
    whole = unsigned(0)
    while True:
        digit = unsigned(text[unsigned(at)]) - unsigned(_ZERO)
        if digit < unsigned(10):
            fits = whole < unsigned(10**17)
            whole = whole * unsigned(10) + digit if fits else whole
            exponent += (not fits) - after_point
            digits += 1
        elif text[unsigned(at)] == _POINT and not after_point:
            after_point = True
        else:
            break
        at += 1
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
    return sign * mantissa * _POWERS[
        unsigned(_ZERO_AT + max(-_ZERO_AT, min(exponent, _ZERO_AT)))
    ], at
