import numpy as np
import pytest

from tallygram.runtime.sorting import sorted_keys


@pytest.mark.parametrize("size", [0, 1, 2, 5000])
@pytest.mark.parametrize("bits", [0, 1, 12, 13, 25, 51])
def test_the_radix_sort_agrees_with_numpys(size, bits):
    values = np.random.default_rng(bits).integers(0, 1 << bits, size, np.uint64)
    keys = values << np.uint64(13) | np.arange(size, dtype=np.uint64)
    assert np.array_equal(sorted_keys(keys.copy(), 13), np.sort(keys))
