"""Divide a memory budget between the vocabulary, the workers and results kept in memory."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

from tallygram.runtime import container
from tallygram.runtime.errors import OptionError, TallygramError, option
from tallygram.runtime.workers import Workers

MB = 1 << 20

# Measured upper bounds, in bytes.
_PROCESS = 190 * MB  # Python, NumPy, and Numba when it has just compiled
_PER_WORD = 170  # the hash table while it grows, then the unigram arrays
_PER_WORKER = 40 * MB  # the least that one needs: a few blocks of text, or a small shard
_PER_WINDOW_AND_ORDER = 110  # a shard being counted or estimated, and those queued behind it
_PER_WINDOW = 200  # the features of class backoff


def parse_size(name: str, size: str | int, kilo: int) -> int:
    """The bytes in an option's value. `kilo` is what K stands for; Ki is always 1024."""
    match = re.fullmatch(r"(\d+(?:\.\d*)?)\s*(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if not match:
        raise OptionError(f"{option(name)}: {size!r} is not a size such as 600M, 20MiB or 1.5GB")
    return int(Decimal(match[1]) * (1024 if match[3] else kilo) ** " kmgt".index(match[2] or " "))


def available_memory(root: Path = Path("/")) -> int:
    """What this process could use in all, within the limits of its container."""
    import psutil

    free = min(psutil.virtual_memory().available, container.free_memory(root))
    return int(free) + min(_PROCESS, int(psutil.Process().memory_info().rss)) // 2


@dataclass(frozen=True)
class Budget:
    total: int
    chosen: bool  # by the user
    reserved: int = _PROCESS

    @staticmethod
    def of(memory: str | int | None) -> "Budget":
        if memory is None:
            return Budget(max(int(0.9 * available_memory()), _PROCESS + 3 * _PER_WORKER), False)
        return Budget(parse_size("memory", memory, 1024), True)

    def less(self, size: int) -> "Budget":
        """What is left once this is set aside. It may not be enough: see `reserving`."""
        return replace(self, reserved=self.reserved + size)

    def less_vocabulary(self, words: int, text_bytes: int) -> "Budget":
        return self.less(_PER_WORD * words + 2 * text_bytes)

    @property
    def needed(self) -> int:
        return self.reserved + 2 * _PER_WORKER

    @property
    def is_enough(self) -> bool:
        return self.needed <= self.total

    def refusal(self, purpose: str) -> TallygramError:
        limit = f"{option('memory')} is" if self.chosen else "The memory available is"
        return TallygramError(
            f"{purpose} needs at least {-(-self.needed // MB)}M of memory. "
            f"{limit} {self.total // MB}M: raise it."
        )

    def reserving(self, size: int, purpose: str) -> "Budget":
        if not (rest := self.less(size)).is_enough:
            raise rest.refusal(purpose)
        return rest

    @property
    def kept(self) -> int:
        """Bytes for results that wait for the next stage."""
        return (max(self.total, self.needed) - self.reserved) // 3

    def workers(self, wanted: Workers) -> Workers:
        """As many of these as fit."""
        if wanted.client is not None:
            return wanted
        return Workers(max(1, min(wanted.count, self.kept * 3 // 2 // _PER_WORKER)))

    def per_worker(self, workers: Workers) -> int:
        return self.kept * 3 // 2 // (1 if workers.client is not None else workers.count)

    def shard_size(self, workers: Workers, order: int) -> int:
        return self.per_worker(workers) // (_PER_WINDOW_AND_ORDER * order + _PER_WINDOW)
