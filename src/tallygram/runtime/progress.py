"""How long jobs report their progress. The command line listens; by default nobody does."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, float, float | None], None]

listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(stage: str, done: float, total: float | None) -> None:
    if (listen := listener.get()) is not None:
        listen(stage, done, total)


def track(stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        report(stage, done, total)
        yield item


@dataclass
class ColdStart:
    """Its listener is told if even the first kernel that a process needs must be compiled."""

    listener: Callable[[], None] | None = None


cold_start = ColdStart()
