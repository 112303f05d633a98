"""Divide a memory budget between the vocabulary, the workers and results kept in memory."""

import re
from dataclasses import dataclass, replace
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

_UNITS = {"": 1, "k": 1 << 10, "m": MB, "g": 1 << 30, "t": 1 << 40}


def parse_size(size: str | int) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d*)?)\s*([kmgt]?)(?:i?b)?", str(size).strip().lower())
    if not match:
        raise OptionError(f"{option('memory')}: {size!r} is not a size such as 600M or 2G")
    return int(float(match[1]) * _UNITS[match[2]])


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
        return Budget(parse_size(memory), True)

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
