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
from tallygram.runtime.files import (
    InputFile,
    PathLike,
    open_input,
    open_output,
    remote,
    stamp_of,
    url_of,
)
from tallygram.runtime.files.outputs import make_folder_for
from tallygram.text.blocks import BLOCK_BYTES

RECORDS_FOLDER = ".tallygram"
_ENDING = ".done.json"


def _content_digest(file: InputFile) -> str:
    """A store vouches for its objects' versions, but a local file's date can be put back."""
    if file.stamp and isinstance(file.stamp.version, str):
        return xxhash.xxh3_128_hexdigest(repr([file.typed, file.stamp]).encode())
    digest = xxhash.xxh3_128()
    with open_input(file) as source:
        while data := source.raw.read(BLOCK_BYTES):
            digest.update(data)
    return digest.hexdigest()


def place_digest(file: InputFile, folder: str) -> str:
    """Where an input lies, as seen from the output folder."""
    place = file.typed if url_of(file) else os.path.realpath(file)
    if not (url_of(file) or url_of(folder)):
        with suppress(ValueError):  # On another drive there is no relative path.
            place = os.path.relpath(place, os.path.realpath(folder))
    return xxhash.xxh3_128_hexdigest(os.fsencode(place))


def _read(path: PathLike) -> dict[str, Any]:
    """Empty if there is no such record, or none that this version wrote."""
    with suppress(FileNotFoundError, json.JSONDecodeError, TypeError), open_input(path) as source:
        record = dict(json.loads(source.stream.read()))
        if record.keys() == {"name", "place", "content", "state", "counts"}:
            return record
    return {}


def earlier_names(folder: str) -> dict[str, Path]:
    """The `Receipt.name` of each input that has been written to this folder, by its place."""
    pattern, below = f"**/*{_ENDING}", f"{folder}/{RECORDS_FOLDER}"
    paths = remote.matches(f"{below}/{pattern}") if url_of(folder) else Path(below).glob(pattern)
    records = filter(None, map(_read, paths))
    names = {record["place"]: Path(record["name"]) for record in records}
    return {
        place: name for place, name in names.items() if not name.anchor and ".." not in name.parts
    }


@dataclass(frozen=True)
class Receipt:
    """The record for one input."""

    stem: str  # the record's path, less its ending
    input: InputFile
    name: Path  # the input's relative path, which its outputs mirror
    place: str

    @property
    def _path(self) -> str:
        return self.stem + _ENDING

    def is_of_another_input(self) -> bool:
        """An input that was changed is still in its place, and one that was moved is unchanged."""
        record = _read(self._path)
        is_elsewhere = bool(record) and record["place"] != self.place
        return is_elsewhere and record["content"] != _content_digest(self.input)

    def finish(
        self, work: Callable[[], Tally], settings: object, outputs: Sequence[PathLike]
    ) -> Tally:
        """Do the work, unless the outputs are still as the same content and settings left them."""

        def state() -> str:
            stamps = list(map(stamp_of, outputs))
            return xxhash.xxh3_128_hexdigest(json.dumps([__version__, settings, stamps]).encode())

        make_folder_for(self._path)
        earlier, content = _read(self._path), _content_digest(self.input)
        is_done = earlier.get("content") == content and earlier["state"] == state()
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
