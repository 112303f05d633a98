"""The limits that a Linux container puts on this process, in version 1 or 2 of control groups."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path


def free_memory(root: Path = Path("/")) -> float:
    """Bytes left under the tightest limit, if any. The cache of files counts as free."""

    def left(group: Path, version: int) -> float:
        limit, used = (
            ("memory.max", "anon") if version == 2 else ("memory.limit_in_bytes", "total_rss")
        )
        usage = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
        return int((group / limit).read_text()) - int(usage.get(used, 0))

    return min(_limits("memory", left, root), default=math.inf)


def cpu_quota(root: Path = Path("/")) -> float:
    """How many cores' worth of time the process may use, which is infinite without a quota."""

    def cores(group: Path, version: int) -> float:
        names = ["cpu.max"] if version == 2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
        return quota / period if quota > 0 else math.inf

    return min(_limits("cpu", cores, root), default=math.inf)


def _limits(controller: str, read: Callable[[Path, int], float], root: Path) -> Iterator[float]:
    for group, version in _groups(controller, root):
        try:
            yield read(group, version)
        except (OSError, ValueError):  # No such group, or its limit is "max".
            continue


def _groups(controller: str, root: Path) -> Iterator[tuple[Path, int]]:
    """The folder and version of the process's own group and of each above it: all of them bind."""
    listing, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, name = line.split(":", 2)
        for group in (path := Path(name.lstrip("/")), *path.parents):
            if not controllers:
                yield mount / group, 2
            elif controller in controllers.split(","):
                yield mount / controller / group, 1
