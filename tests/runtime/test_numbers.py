"""The vectorised logarithms and decimal digits, against NumPy's and Python's."""

import random

import numpy as np
import pytest

from tallygram.model.formats.arpa_lines import format_lines, parse_lines
from tallygram.model.stores.store import Listing
from tallygram.runtime.jit import allocating_kernel
from tallygram.text.blocks import Block
from tallygram.text.vocabulary import Vocabulary, as_lines
from tallygram.training.smoothing.class_backoff.exchange import rough_ln

RANDOM = np.random.default_rng(0)


def test_the_rough_logarithm_keeps_its_bound():
    @allocating_kernel
    def errors(values):
        return np.array([rough_ln(value) - np.log(value) for value in values])

    assert abs(errors(10 ** RANDOM.uniform(-1, 10, 10_000).astype(np.float32))).max() < 0.0006


def written(values, words=("a",)):
    vocabulary, values = Vocabulary(as_lines(words)), np.array(values, np.float32)
    ids = np.resize(np.arange(3, len(vocabulary), dtype=np.uint32), (len(values), 2))
    return b"".join(format_lines(Listing(ids, -abs(values), values), vocabulary, False))


def test_every_float32_reads_back_here_and_in_python():
    anything = RANDOM.integers(0, 0x7E000000, 100_000, np.uint32).view(np.float32)
    edges = np.float32([*2.0 ** np.arange(-149, 125), *10.0 ** np.arange(-44, 38)])
    values = np.concatenate([anything, edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf)])
    text = written(values := values * RANDOM.choice(np.float32([-1, 1]), len(values)))
    assert (
        np.float32([float(line.split()[-1]) for line in text.splitlines()]).tolist()
        == values.tolist()
    )
    assert parse_lines(Block("", text, 1), 2).log10_backoffs.tolist() == values.tolist()


@pytest.mark.parametrize("number", ["-0.30103", "-1.5", "-99.0", "-0.001234567", "0", "-1.0e-07"])
def test_short_numbers_stay_short(number):
    assert written([number]).decode() == f"{number}\ta a\t{number}\n"


def test_words_of_any_length_are_written_whole():
    words = ["x" * size for size in (*range(1, 35), 500, 100_000)]
    assert written([-1] * 18, words).split()[1::4] == [word.encode() for word in words[::2]]
    assert written([-1] * 18, words).split()[2::4] == [word.encode() for word in words[1::2]]


@pytest.mark.parametrize("seed", range(3))
def test_numbers_of_any_length_are_read_as_python_reads_them(seed):
    chance = random.Random(seed)

    def digits(most):
        return "".join(chance.choices("0001234599", k=chance.randint(0, most)))

    numbers = [
        chance.choice(["", "-", "+"]) + mantissa + chance.choice(["", "", "e-7", "E+02"])
        for _ in range(2000)
        if (
            mantissa := digits(chance.choice([1, 25])) + chance.choice(["", "." + digits(30)])
        ).strip(".")
        and float(mantissa) < 1e30
    ]
    text = "\n".join(f"-1 a {number}" for number in numbers).encode()
    read = parse_lines(Block("", text, 1), 1).log10_backoffs
    np.testing.assert_allclose(read, np.float32(list(map(float, numbers))), rtol=2e-7, atol=1e-44)
