"""Run tasks on threads or on a Dask cluster, and hand back their results in order."""

import math
import os
import pickle
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice, repeat
from typing import Any, TypeVar

from tallygram import __version__
from tallygram.runtime import container
from tallygram.runtime.allocator import free_one_large_block
from tallygram.runtime.errors import OptionError, TallygramError, interface, option

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 1024
_LARGEST_BUNDLE = 32

_job = threading.local()  # of a thread in a pool


def usable_cores() -> int:
    """A container shows all the host's cores, however little of their time it may use."""
    visible = getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count() or 1))
    return math.ceil(min(len(visible(0)), _cpu_quota()))


# Read once, because every batch call chooses its workers.
_cpu_quota = cache(container.cpu_quota)


@dataclass(frozen=True)
class Workers:
    count: int
    client: Any = None  # a distributed.Client; None for threads of this process

    @staticmethod
    def choose(threads: int | None = None, client: Any = None) -> "Workers":
        if threads is not None and not 1 <= threads <= MAX_THREADS:
            raise OptionError(f"{option('threads')} must be from 1 to {MAX_THREADS}, not {threads}")
        if client is not None:
            return Workers(max(1, sum(client.nthreads().values())), client)
        return Workers(threads or usable_cores())

    @property
    def local(self) -> "Workers":
        """Threads of this process, for work that is not worth sending to a cluster."""
        return self if self.client is None else Workers.choose()

    def map(
        self, task: Callable[[Item], Result], items: Iterable[Item], bundle: int = 1
    ) -> Iterator[Result]:
        """Like `map`, taking only a few items ahead, so that memory stays flat.

        A cluster gets `bundle` items at a time, since each of its tasks costs milliseconds.
        """
        items = iter(items)
        if self.client is not None:
            # The task may hold a model, so it is sent once, and each worker unpacks it once.
            # The scheduler keeps it, as it would not keep scattered data, for when workers die.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                packed = self.client.submit(bytes, pickle.dumps(task), pure=False)
            sender = __version__, interface.is_command_line, packed.key
            submit = partial(self.client.submit, _call, pickle.dumps(sender), packed, pure=False)
            bundles = map(pickle.dumps, iter(lambda: list(islice(items, bundle)), []))
            yield from chain.from_iterable(_in_order(submit, bundles, self._tasks_in_flight()))
            return
        first = list(islice(items, 2))
        if len(first) == 2:
            free_one_large_block()
        if self.count == 1 or len(first) < 2:
            yield from map(task, chain(first, items))
            return
        # A pool for each job, because a lasting one would not survive a fork.
        ended = threading.Event()
        pool = ThreadPoolExecutor(self.count, initializer=setattr, initargs=(_job, "ended", ended))
        try:
            yield from _in_order(
                lambda item: pool.submit(task, item), chain(first, items), repeat(2 * self.count)
            )
        finally:
            ended.set()  # After an error or Ctrl-C, results are not wanted.
            pool.shutdown(wait=False)

    def _tasks_in_flight(self) -> Iterator[int]:
        """Workers may join a cluster at any time, so it is asked again every second."""
        while True:
            threads, asked = max(1, sum(self.client.nthreads().values())), time.monotonic()
            while time.monotonic() < asked + 1:
                yield 4 * threads

    def bundle_for(self, count: int) -> int:
        """For so many quick items with small results."""
        return min(max(1, -(-count // (2 * self.count))), _LARGEST_BUNDLE)

    def run(self, task: Callable[[Item], object], items: Iterable[Item]) -> None:
        deque(self.map(task, items), maxlen=0)


def while_wanted(items: Iterable[Item]) -> Iterator[Item]:
    """For a long task: its thread stops once nobody waits for the result."""
    ended = getattr(_job, "ended", None)
    for item in items:
        if ended is not None and ended.is_set():
            raise CancelledError
        yield item


_unpacked: dict[str, Callable[[Any], Any]] = {}


def _call(sender: bytes, task: bytes, items: bytes) -> list[Any]:
    version, interface.is_command_line, name = pickle.loads(sender)
    if version != __version__:
        raise TallygramError(
            f"a worker has Tallygram {__version__}, but this is {version}. Install the same on all."
        )
    if (function := _unpacked.get(name)) is None:
        free_one_large_block()
        _unpacked.clear()
        function = _unpacked[name] = pickle.loads(task)
    return list(map(function, pickle.loads(items)))


def _in_order(
    submit: Callable[[Item], Any], items: Iterator[Item], ahead: Iterator[int]
) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            while len(pending) >= next(ahead):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
