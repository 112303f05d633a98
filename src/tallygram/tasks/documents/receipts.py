"""Records of finished work, by which a rerun knows what it may skip."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from tallygram import __version__
from tallygram.model.backoff import BackoffModel
from tallygram.runtime.files import PathLike, open_output


def model_digest(model: BackoffModel) -> str:
    """Of the content, since a model need not come from a file."""
    digest = xxhash.xxh3_128(json.dumps([model.tokenizer.name, model.settings]).encode())
    for table in model.tables:
        digest.update(table.data)
    digest.update(model.vocabulary.lines + model.tokenizer.data)
    return digest.hexdigest()


def input_stamp(path: PathLike) -> list[Any]:
    """What any write changes, even one that keeps the size and puts the date back."""
    status = os.stat(path)
    return [os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@dataclass(frozen=True)
class Receipt:
    path: Path
    conditions: Any  # plain JSON: everything on which the outputs depend
    outputs: Sequence[PathLike]

    def _state(self) -> str:
        stamps = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, self.outputs)]
        return json.dumps([__version__, self.conditions, stamps])

    def counts(self) -> dict[str, int] | None:
        """What was counted, if this very work was finished and its outputs are untouched."""
        try:
            recorded = json.loads(self.path.read_bytes())
            return dict(recorded["counts"]) if recorded["state"] == self._state() else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def write(self, counts: dict[str, int]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with open_output(self.path) as stream:
            stream.write(json.dumps({"state": self._state(), "counts": counts}).encode())
