"""The formulas that a report prints: a name, the formula, and a remark."""

from collections.abc import Iterable

from tallygram.comparison.language import say
from tallygram.training.smoothing import METHODS, smoothing_named

Formula = tuple[str, str, str]

_PERPLEXITY = (
    "perplexity",
    "2^(−Σ log₂ p(w | h) / (words + sentences))",
    "The end marker </s> is predicted, and an unknown word scores as <unk>. A word's surprisal "
    "is −log₂ p(w | h), in bits. Below, c is a count in training, h the context, h′ the context "
    "less its first word, T(h) the number of distinct words seen after h, and K the number of "
    "outcomes: the words, </s> and <unk>. Under the unigrams lies the uniform 1 / K.",
)


def formulas_for(methods: Iterable[str | None]) -> list[Formula]:
    """Perplexity, and each of these methods. A model from another toolkit names none."""
    known = {name: smoothing_named(name) for name in methods if name and name in METHODS}
    formulas = [_PERPLEXITY, *((name, each.formula, each.remark) for name, each in known.items())]
    return [(say(name), say(formula), say(remark)) for name, formula, remark in formulas]
