"""Temporary files and folders, which are removed however the job ends, short of SIGKILL."""

import os
import shutil
import threading
from collections.abc import Callable
from typing import TypeVar

Made = TypeVar("Made")

_paths: set[str] = set()
_lock = threading.Lock()


def create(path: str, make: Callable[[str], Made]) -> Made:
    with _lock:
        made = make(path)
        _paths.add(path)
        return made


def remove(path: str) -> bool:
    """Whether it is gone. Windows may still show an open file, until it is closed."""
    for _ in range(100):  # A task that was abandoned may still be writing into a folder.
        if not os.path.isdir(path):
            break
        shutil.rmtree(path, ignore_errors=True)
    try:
        os.unlink(path)
    except OSError:
        return not os.path.lexists(path)
    finally:
        _paths.discard(path)
    return True


def remove_all() -> list[str]:
    """For a process that is about to end: nothing more can be created afterwards.

    Return those that could not be removed.
    """
    _lock.acquire()
    return [path for path in sorted(_paths) if not remove(path)]


def _after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    _paths.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
