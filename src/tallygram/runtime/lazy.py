"""An attribute that is computed on first use."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """`functools.cached_property` as it is from Python 3.12 on: without a lock.

    In earlier versions all instances share one lock. A child that is forked while another thread
    holds it, for example while that thread loads a kernel, would wait for it forever.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: Any = None) -> Value:
        if instance is None:
            raise AttributeError(self._compute.__name__)
        instance.__dict__[self._compute.__name__] = value = self._compute(instance)
        return value
