"""The formulas that a report prints: a name, the formula, and a remark."""

from collections.abc import Iterable

Formula = tuple[str, str, str]

_PERPLEXITY = (
    "perplexity",
    "2^(−Σ log₂ p(w | h) / (words + sentences))",
    "The end marker </s> is predicted, and an unknown word scores as <unk>. A word's surprisal "
    "is −log₂ p(w | h), in bits. Below, c is a count in training, h the context, h′ the context "
    "less its first word, T(h) the number of distinct words seen after h, and K the number of "
    "outcomes: the words, </s> and <unk>. Under the unigrams lies the uniform 1 / K.",
)
_METHODS = {
    "mle": ("c(h w) / c(h)", "The longest context that was seen stands in for an unseen one."),
    "add-one": ("(c(h w) + 1) / (c(h) + K)", ""),
    "add-k": ("(c(h w) + k) / (c(h) + k K)", ""),
    "jelinek-mercer": ("λ c(h w) / c(h) + (1 − λ) p(w | h′)", "One weight λ for each order."),
    "witten-bell": ("(c(h w) + T(h) p(w | h′)) / (c(h) + T(h))", ""),
    "absolute": ("(max(c(h w) − D, 0) + D T(h) p(w | h′)) / c(h)", "One D for each order."),
    "katz": (
        "d c(h w) / c(h) if c(h w) > 0, else α(h) p(w | h′)",
        "d is the Good-Turing factor for counts up to 7, and α(h) makes the sum 1.",
    ),
    "kneser-ney-single": (
        "(max(a(h w) − D, 0) + D T(h) p(w | h′)) / Σ a(h ·)",
        "a is the count at the top order, and below it the number of distinct preceding words.",
    ),
    "kneser-ney": (
        "(a(h w) − D) / Σ a(h ·) + γ(h) p(w | h′)",
        "a is the count at the top order, and below it the number of distinct preceding words. "
        "Each order has a D for a = 1, 2 and 3 or more; γ(h) is the mass that they take.",
    ),
    "class-backoff": (
        "(a(h w) − D(h w)) / Σ a(h ·) + γ(h) p(w | h′)",
        "Kneser-Ney with a fitted discount for each n-gram. Bigrams back off to word classes.",
    ),
    "stupid-backoff": (
        "c(h w) / c(h) if c(h w) > 0, else 0.4 S(w | h′)",
        "A score, not a probability.",
    ),
}


def formulas_for(methods: Iterable[str | None]) -> list[Formula]:
    """Perplexity, and each of these methods. A model from another toolkit names none."""
    formulas = [_PERPLEXITY]
    for name in dict.fromkeys(methods):
        if name in _METHODS:
            formula, remark = _METHODS[name]
            symbol = "S" if name == "stupid-backoff" else "p"
            formulas.append((name, f"{symbol}(w | h) = {formula}", remark))
    return formulas
