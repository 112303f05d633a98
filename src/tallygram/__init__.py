"""Fast n-gram language models. Start with `train` or `load`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tallygram.runtime.errors import ModelFileError, OptionError, TallygramError

if TYPE_CHECKING:
    from tallygram.api.classifying import classify, write_classes
    from tallygram.api.counting import count
    from tallygram.api.mixing import mix
    from tallygram.api.model import LanguageModel, load
    from tallygram.api.overlap import overlap
    from tallygram.api.training import train
    from tallygram.comparison import compare
    from tallygram.explanation import explain
    from tallygram.rows.table import Table
    from tallygram.tasks.summaries import Scores, Summary
    from tallygram.warming import warm

__version__ = "0.3.0"
__all__ = [
    "LanguageModel",
    "ModelFileError",
    "OptionError",
    "Scores",
    "Summary",
    "Table",
    "TallygramError",
    "classify",
    "compare",
    "count",
    "explain",
    "load",
    "mix",
    "overlap",
    "train",
    "warm",
    "write_classes",
]

# Imported on first use, so that `tallygram --help` does not wait for NumPy and Numba.
_HOMES = {
    "LanguageModel": "api.model",
    "Scores": "tasks.summaries",
    "Summary": "tasks.summaries",
    "Table": "rows.table",
    "classify": "api.classifying",
    "compare": "comparison",
    "count": "api.counting",
    "explain": "explanation",
    "load": "api.model",
    "mix": "api.mixing",
    "overlap": "api.overlap",
    "train": "api.training",
    "warm": "warming",
    "write_classes": "api.classifying",
}


def __getattr__(name: str) -> Any:
    if name in ("ctc", "kenlm", "lab", "sklearn"):
        return import_module(f"tallygram.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'tallygram' has no attribute {name!r}")
    return getattr(import_module(f"tallygram.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
