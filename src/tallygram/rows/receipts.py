"""Records of finished work in an output folder, by which a rerun knows what it may skip.

They hold hashes and no paths, so the folder can be moved or published.
"""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from tallygram import __version__
from tallygram.rows.reading.records import Tally
from tallygram.runtime.files import InputFile, PathLike, open_output
from tallygram.text.blocks import BLOCK_BYTES

RECORDS_FOLDER = ".tallygram"
_ENDING = ".done.json"


def content_digest(path: PathLike) -> str:
    """Dates can be put back, and some systems keep no other trace of a change."""
    digest = xxhash.xxh3_128()
    with open(path, "rb") as stream:
        while data := stream.read(BLOCK_BYTES):
            digest.update(data)
    return digest.hexdigest()


def place_digest(path: PathLike, folder: Path) -> str:
    """Where an input lies, as seen from the output folder."""
    place = os.path.realpath(path)
    with suppress(ValueError):  # On another drive there is no relative path.
        place = os.path.relpath(place, os.path.realpath(folder))
    return xxhash.xxh3_128_hexdigest(os.fsencode(place))


def _read(path: Path) -> dict[str, Any]:
    """Empty if there is no such record, or none that this version wrote."""
    with suppress(OSError, ValueError, TypeError):
        record = dict(json.loads(path.read_bytes()))
        if record.keys() == {"name", "place", "content", "state", "counts"}:
            return record
    return {}


def earlier_names(folder: Path) -> dict[str, Path]:
    """The `Receipt.name` of each input that has been written to this folder, by its place."""
    records = filter(None, map(_read, (folder / RECORDS_FOLDER).rglob(f"*{_ENDING}")))
    names = {record["place"]: Path(record["name"]) for record in records}
    return {
        place: name for place, name in names.items() if not name.anchor and ".." not in name.parts
    }


@dataclass(frozen=True)
class Receipt:
    """The record for one input."""

    stem: Path  # the record's path, less its ending
    input: InputFile
    name: Path  # the input's relative path, which its outputs mirror
    place: str

    @property
    def _path(self) -> Path:
        return Path(f"{self.stem}{_ENDING}")

    def is_of_another_input(self) -> bool:
        """An input that was changed is still in its place, and one that was moved is unchanged."""
        record = _read(self._path)
        is_elsewhere = bool(record) and record["place"] != self.place
        return is_elsewhere and record["content"] != content_digest(self.input)

    def finish(
        self, work: Callable[[], Tally], settings: object, outputs: Sequence[PathLike]
    ) -> Tally:
        """Do the work, unless the outputs are still as the same content and settings left them."""

        def state() -> str:
            stamps = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, outputs)]
            return xxhash.xxh3_128_hexdigest(json.dumps([__version__, settings, stamps]).encode())

        self._path.parent.mkdir(parents=True, exist_ok=True)
        earlier, content = _read(self._path), content_digest(self.input)
        is_there = earlier.get("content") == content and all(map(os.path.exists, outputs))
        is_done = is_there and earlier["state"] == state()
        tally = Tally(Counter(earlier["counts"])) if is_done else work()
        record = {
            "name": self.name.as_posix(),
            "place": self.place,
            "content": content,
            "state": state(),
            "counts": tally.counts,
        }
        if record != earlier:
            with open_output(self._path) as stream:
                stream.write(json.dumps(record).encode())
        tally.counts["finished_earlier"] = int(is_done)
        return tally
