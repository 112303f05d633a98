"""What a user allows a job, and what a job on models gets of it."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from tallygram.runtime.budget import Budget
from tallygram.runtime.depot import Depot, allocated_bytes
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.files import PathLike, is_standard_output
from tallygram.runtime.files.outputs import is_pipe_or_device
from tallygram.runtime.workers import Workers


def temp_dir_for(output: PathLike | None, temp_dir: PathLike | None = None) -> PathLike | None:
    """The output's folder, if it has one. The system's is often small, and not shared."""
    if temp_dir or output is None or is_standard_output(output) or is_pipe_or_device(output):
        return temp_dir
    return folder if os.path.isdir(folder := os.path.dirname(os.path.realpath(output))) else None


class WordList(Protocol):
    has_spellings: bool

    @property
    def lines(self) -> bytes: ...

    def __len__(self) -> int: ...


class Workspace(NamedTuple):
    """Threads that each work on a bounded piece, and a depot for all that grows with a model."""

    workers: Workers
    depot: Depot


@dataclass(frozen=True)
class Resources:
    workers: Workers = field(default_factory=Workers.choose)
    memory: str | int | None = None
    temp_dir: PathLike | None = None
    may_refuse: bool = True  # False if a later step needs more, and so knows the amount to name

    def __post_init__(self) -> None:
        if self.memory is not None:
            Budget.of(self.memory)
        if self.temp_dir is not None and not Path(self.temp_dir).is_dir():
            raise OptionError(f"{option('temp_dir')}: {self.temp_dir} is not a folder")

    def workspace(self, *vocabularies: WordList) -> Workspace:
        """What is left beside vocabularies, and beside the models that earlier steps have made."""
        words = sum(map(len, vocabularies))
        text_bytes = sum(len(each.lines) for each in vocabularies if each.has_spellings)
        budget = Budget.of(self.memory).less_vocabulary(words, text_bytes)
        if self.may_refuse and not budget.is_enough:
            raise budget.refusal(f"Working on {words:,} words")
        return Workspace(budget.workers(self.workers), self._depot(budget))

    def depot(self) -> Depot:
        """For the time before the vocabulary is known."""
        return self._depot(Budget.of(self.memory))

    def _depot(self, budget: Budget) -> Depot:
        return Depot(self.temp_dir, budget.kept - allocated_bytes())
