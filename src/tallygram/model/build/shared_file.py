"""Let other processes, perhaps on other machines, fill rooms of a model's file.

They write, and do not map: two machines that map one page would each save all of it.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash

from tallygram.model.build.writer import Room, Stretch
from tallygram.runtime.arrays import Bytes, Ids
from tallygram.runtime.errors import TallygramError


def _digest(rooms: Iterable[Room]) -> int:
    digest = xxhash.xxh3_64()
    for room in rooms:
        digest.update(room.entries.data)
        digest.update(room.nodes.data)
    return digest.intdigest()


class _Span(NamedTuple):
    start: int  # in bytes
    cells: int


class FileRooms(NamedTuple):
    """Some rooms, as another process finds them."""

    path: str
    rooms: list[tuple[_Span, _Span, int, bool]]

    def fill(self, stretches: Sequence[Stretch]) -> int | None:
        """A digest of what was written, or None if this process cannot write the file."""
        filled = []
        try:
            with open(self.path, "r+b") as file:
                for (*spans, first_entry, has_nodes), stretch in zip(
                    self.rooms, stretches, strict=True
                ):
                    entries, nodes = (np.empty(span.cells, np.uint32) for span in spans)
                    filled.append(Room(entries, nodes, first_entry, has_nodes))
                    filled[-1].fill(stretch)
                    for span, cells in zip(spans, (entries, nodes), strict=True):
                        file.seek(span.start)
                        file.write(cells.data)
        except OSError:
            return None
        return _digest(filled)


@dataclass(frozen=True)
class SharedFile:
    path: str
    mapped: Bytes

    def hand_over(self) -> None:
        """Save this machine's pages now, or they would later be saved over the others' writing."""
        with open(self.path, "r+b") as file:
            os.fsync(file.fileno())

    def rooms(self, rooms: Iterable[Room]) -> FileRooms:
        def span(cells: Ids) -> _Span:
            return _Span(cells.ctypes.data - self.mapped.ctypes.data, len(cells))

        spans = [
            (span(room.entries), span(room.nodes), room.first_entry, room.has_nodes)
            for room in rooms
        ]
        return FileRooms(self.path, spans)

    def take_back(self, written: Iterable[tuple[Sequence[Room], int]]) -> None:
        """Check that these rooms hold what their writers' digests say."""
        open(self.path, "rb").close()  # Opening makes a network file system drop stale pages.
        if any(_digest(rooms) != digest for rooms, digest in written):
            raise TallygramError(
                f"what the workers wrote in {os.path.dirname(self.path)} did not all arrive here. "
                "Give -o a file on a disk of this machine alone, and --temp-dir a shared folder."
            )
