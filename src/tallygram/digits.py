"""Numbers to and from decimal text, for kernels: Python's own are too slow for a billion of them."""

import numpy as np

from tallygram.arrays import Bytes
from tallygram.jit import step

MAX_NUMBER_BYTES = 24

U = np.uint64
_ZERO_AT = 308
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(-_ZERO_AT, _ZERO_AT + 1)])
_INFINITY = np.frombuffer(b"infinity", np.uint8)
_MINUS, _PLUS, _POINT, _ZERO, _E = b"-+.0e"


@step
def write_integer(out: Bytes, at: int, value: int, least_digits: int) -> int:
    """Write a number that is not negative at out[at], and return where it ends."""
    count, rest = 1, U(value)
    while count < least_digits or value >= _POWERS[U(_ZERO_AT + count)]:
        count += 1
    for place in range(at + count - 1, at - 1, -1):
        out[U(place)] = U(_ZERO) + rest % U(10)
        rest //= U(10)
    return at + count


@step
def _scaled(size: float, exponent: int, digits: int) -> int:
    return int(np.int64(size * _POWERS[U(_ZERO_AT + digits - 1 - exponent)] + 0.5))


@step
def write_float(out: Bytes, at: int, value: float, single: bool) -> int:
    """Write a finite number with 12 digits, or if `single` with as many as float32 needs."""
    size = abs(value)
    if size < 1e-290:
        out[at] = _ZERO
        return at + 1
    out[U(at)] = _MINUS
    at += value < 0
    exponent = (size >= 1) + (size >= 0.1) - 2
    while exponent < _ZERO_AT and size >= _POWERS[U(_ZERO_AT + exponent + 1)]:
        exponent += 1
    while size < _POWERS[U(_ZERO_AT + exponent)]:
        exponent -= 1
    digits = 12
    if single:
        digits = 9
        for fewer in (8, 7):
            read_back = _scaled(size, exponent, fewer) * _POWERS[U(_ZERO_AT + exponent + 1 - fewer)]
            digits = fewer if np.float32(read_back) == np.float32(size) else digits
    mantissa = _scaled(size, exponent, digits)
    if mantissa >= _POWERS[U(_ZERO_AT + digits)]:
        mantissa, exponent = mantissa // 10, exponent + 1
    scientific = exponent < -5 or exponent >= digits - 1
    decimals = digits - 1 - (0 if scientific else exponent)
    whole_digits, rest = max(1, digits - decimals), U(mantissa)
    point = at + whole_digits
    for place in range(point + decimals, at - 1, -1):
        if place != point:
            out[U(place)] = U(_ZERO) + rest % U(10)
            rest //= U(10)
    out[U(point)] = _POINT
    at = point + decimals
    while out[U(at)] == _ZERO:
        at -= 1
    at += at > point
    if not scientific:
        return at
    out[at], out[at + 1] = _E, _MINUS if exponent < 0 else _PLUS
    return write_integer(out, at + 2, abs(exponent), np.int64(2))  # type: ignore[arg-type]


@step
def read_float(text: Bytes, at: int) -> tuple[float, int]:
    """The number at text[at], or NaN, and where it ends. The text must end with white space."""
    sign = -1.0 if text[U(at)] == _MINUS else 1.0
    at += (text[U(at)] == _MINUS) | (text[U(at)] == _PLUS)
    mantissa, exponent, digits, after_point = 0.0, 0, 0, False
    whole = U(0)
    while True:
        digit = U(text[U(at)]) - U(_ZERO)
        if digit < U(10):
            fits = whole < U(10**17)
            whole = whole * U(10) + digit if fits else whole
            exponent += (not fits) - after_point
            digits += 1
        elif text[U(at)] == _POINT and not after_point:
            after_point = True
        else:
            break
        at += 1
    if digits == 0:
        while digits < 8 and text[at + digits] | 32 == _INFINITY[digits]:
            digits += 1
        return sign * np.inf if digits in (3, 8) and not after_point else np.nan, at + digits
    if text[U(at)] | 32 == _E:
        negative = text[at + 1] == _MINUS
        at += 1 + (negative or text[at + 1] == _PLUS)
        power = np.int64(0)
        sign = sign if _ZERO <= text[at] <= _ZERO + 9 else np.nan
        while _ZERO <= text[at] <= _ZERO + 9:
            power = min(10 * power + text[at] - _ZERO, 1 << 40)
            at += 1
        exponent += -power if negative else power  # type: ignore[assignment]
    mantissa = float(np.int64(whole))
    return sign * mantissa * _POWERS[U(_ZERO_AT + max(-_ZERO_AT, min(exponent, _ZERO_AT)))], at
