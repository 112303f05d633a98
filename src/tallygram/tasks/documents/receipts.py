"""Records of finished work, by which a rerun knows what it may skip."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import xxhash

from tallygram import __version__
from tallygram.runtime.files import PathLike, open_output
from tallygram.tasks.documents.jobs import Job
from tallygram.text.blocks import BLOCK_BYTES


def _file_digest(path: PathLike) -> str:
    """Dates can be put back, and some systems keep no other trace of a change."""
    digest = xxhash.xxh3_128()
    with open(path, "rb") as stream:
        while data := stream.read(BLOCK_BYTES):
            digest.update(data)
    return digest.hexdigest()


def receipt_path(records: Path) -> Path:
    return Path(f"{records}.done.json")


@dataclass(frozen=True)
class Receipt:
    path: Path
    conditions: object  # plain JSON: everything on which the outputs depend
    outputs: Sequence[PathLike]

    @staticmethod
    def of(job: Job, records: Path) -> "Receipt":
        [path], reading = job.source.paths, asdict(job.source.reading)
        everything = [job.conditions, job.format, reading, str(path), _file_digest(path)]
        return Receipt(receipt_path(records), everything, job.outputs)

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
