from typing import NamedTuple

from numba import njit

import tallygram


class Box(NamedTuple):
    size: int
    order: float


def test_our_methods_shadow_no_field_of_the_hosts_tuples():
    assert tallygram.train(["a b"]).evaluate(["a b"]).words == 2
    assert njit(lambda box: box.size + box.order)(Box(2, 0.5)) == 2.5
