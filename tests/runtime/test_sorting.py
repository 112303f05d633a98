import numpy as np
import pytest

from tallygram.runtime.sorting import nth_smallest, sorted_keys


@pytest.mark.parametrize("size", [0, 1, 2, 5000])
@pytest.mark.parametrize("bits", [0, 1, 12, 13, 25, 51])
def test_the_radix_sort_agrees_with_numpys(size, bits):
    values = np.random.default_rng(bits).integers(0, 1 << bits, size, np.uint64)
    keys = values << np.uint64(13) | np.arange(size, dtype=np.uint64)
    assert np.array_equal(sorted_keys(keys.copy(), 13), np.sort(keys))


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_the_nth_smallest_is_that_of_a_sort(kind):
    random = np.random.default_rng(0)
    special = [
        np.nan,
        -np.nan,
        0.0,
        -0.0,
        np.inf,
        -np.inf,
        1e-44,
        1,
        np.nextafter(kind(1), kind(2)),
    ]
    values = random.choice(np.array([*special, *random.normal(size=12)], kind), 80)
    chunks, ordered = [values[:0], *np.array_split(values, 7)], np.sort(values[~np.isnan(values)])
    for n, value in enumerate(ordered, 1):
        assert nth_smallest(lambda: chunks, n) == (value, (ordered[:n] == value).sum())
    with pytest.raises(IndexError):
        nth_smallest(lambda: chunks, len(ordered) + 1)
