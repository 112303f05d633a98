"""Which input each file in an output folder belongs to, over all the runs that wrote there."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tallygram.runtime.files import PathLike, open_output
from tallygram.tasks.documents.receipts import receipt_path

RECORDS_FOLDER = ".tallygram"


@dataclass(frozen=True)
class Claims:
    """A small file for each output, so that runs on different inputs can share a folder."""

    folder: Path

    def records(self, output: Path) -> Path:
        return self.folder / RECORDS_FOLDER / output.relative_to(self.folder)

    def _file(self, output: Path) -> Path:
        return Path(f"{self.records(output)}.input.json")

    def _spellings(self, path: PathLike) -> list[str]:
        """One holds if the folder is moved alone, and the other if it moves with the input."""
        spellings = [os.path.realpath(path)]
        with suppress(ValueError):  # on another drive
            spellings.append(os.path.relpath(spellings[0], os.path.realpath(self.folder)))
        return spellings

    def owner(self, output: Path) -> list[str]:
        """Empty if there is none, or if the user has deleted the finished output."""
        if not output.exists() and receipt_path(self.records(output)).exists():
            return []
        try:
            return list(json.loads(self._file(output).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return []

    def owns(self, path: PathLike, output: Path) -> bool:
        return bool(owner := self.owner(output)) and not set(owner).isdisjoint(
            self._spellings(path)
        )

    def are_free(self, path: PathLike, outputs: Sequence[Path]) -> bool:
        return all(not self.owner(output) or self.owns(path, output) for output in outputs)

    def claim(self, path: PathLike, output: Path) -> None:
        if self.owner(output) != (spellings := self._spellings(path)):
            self._file(output).parent.mkdir(parents=True, exist_ok=True)
            with open_output(self._file(output)) as stream:
                stream.write(json.dumps(spellings).encode())
