"""Fast n-gram language models. Start with `train` or `load`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tallygram.runtime.allocator import on_roomy_stack
from tallygram.runtime.errors import ModelFileError, OptionError, TallygramError

if TYPE_CHECKING:
    from tallygram.api.contamination import overlap
    from tallygram.api.corpora import classify, write_classes
    from tallygram.api.counting import count
    from tallygram.api.loading import load
    from tallygram.api.mixing import mix
    from tallygram.api.model import LanguageModel
    from tallygram.api.training import train
    from tallygram.comparison import compare
    from tallygram.explanation import explain
    from tallygram.rows.tables import Table
    from tallygram.tasks.summaries import Scores, Summary

__version__ = "0.2.0"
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
    "write_classes",
]

# Imported on first use, so that `tallygram --help` does not wait for NumPy and Numba.
_HOMES = {
    "LanguageModel": "api.model",
    "Scores": "tasks.summaries",
    "Summary": "tasks.summaries",
    "Table": "text.tables",
    "classify": "api.corpora",
    "compare": "comparison",
    "count": "api.counting",
    "explain": "explanation",
    "load": "api.loading",
    "mix": "api.mixing",
    "overlap": "api.contamination",
    "train": "api.training",
    "write_classes": "api.corpora",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tallygram' has no attribute {name!r}")
    return getattr(on_roomy_stack(lambda: import_module(f"tallygram.{_HOMES[name]}")), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
