"""Fast n-gram language models. Start with `train` or `load`."""

import importlib
from typing import TYPE_CHECKING, Any

from tallygram.errors import ModelFileError, OptionError, TallygramError

if TYPE_CHECKING:
    from tallygram.api import LanguageModel, load, train
    from tallygram.evaluation import Scores, Summary
    from tallygram.tables import Table

__version__ = "0.1.0"
__all__ = [
    "LanguageModel",
    "ModelFileError",
    "OptionError",
    "Scores",
    "Summary",
    "Table",
    "TallygramError",
    "load",
    "train",
]

# Imported on first use, so that `tallygram --help` does not wait for NumPy and Numba.
_HOMES = {
    "LanguageModel": "api",
    "Scores": "evaluation",
    "Summary": "evaluation",
    "Table": "tables",
    "load": "api",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tallygram' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tallygram.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
