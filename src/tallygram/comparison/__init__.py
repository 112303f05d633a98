"""Many models on one test text, with intervals and a verdict. Start with `compare`."""

from tallygram.comparison.entry import compare
from tallygram.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
