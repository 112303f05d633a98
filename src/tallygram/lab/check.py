"""A student's perplexity in, the differences from the assignment that would give it out.

The search tries no difference, then each one, then each pair, and so on. The more combinations it
tries, the likelier it is that one gives the figure by chance. Each further difference multiplies
their number by about ten, so each further digit of the figure allows one more difference.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations, product
from math import isfinite, log
from typing import Any

from tallygram.lab.assignment import Conventions, Preprocessing
from tallygram.lab.preprocessing import CLEANINGS, Preprocessor, is_usual
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.language import say
from tallygram.runtime.layout import wrapped
from tallygram.runtime.workers import Workers

_MOST_DIFFERENCES = 3  # besides those of V, and empty sentences
_DIGITS_TO_SPARE = 2
_NEAREST_SHOWN = 3


# Each difference from the assignment, as it is described, and what it changes in `Conventions`.
_OF_BOTH: dict[str, dict[str, Any]] = {
    **{description: {"cleaning": description} for description in CLEANINGS},
    "words are split at spaces, not by NLTK": {"splits_at_spaces": True},
    "empty sentences are kept, even the one after a line's last __eou__": {
        "has_trailing_sentences": True
    },
    "case is kept": {"keeps_case": True},
    "V also counts the test's unknown words": {"has_test_words_in_v": True},
    "a sentence's length counts only its words": {"added_to_length": 0},
    "a sentence's length counts its words and one marker": {"added_to_length": 1},
    "a sentence's length counts its words and both markers": {"added_to_length": 2},
    "the perplexity is that of the whole text, not a mean over sentences": {"is_whole_text": True},
    "the logarithm is natural, but the power is of 2": {"base_error": log(2)},
    "the logarithm has base 2, but the power is of e": {"base_error": 1 / log(2)},
    "the logarithm has base 10, but the power is of 2": {"base_error": log(2, 10)},
    "the logarithm has base 10, but the power is of e": {"base_error": 1 / log(10)},
}
_OF_MODEL: dict[str, dict[str, dict[str, Any]]] = {
    "unigram": {
        "</s> is counted and predicted like a word": {"markers": 1},
        "<s> and </s> are counted and predicted like words": {"markers": 2},
        "<s> and </s> are counted, but only </s> is predicted": {
            "markers": 1,
            "counts_unpredicted": 1,
        },
        "<s> and </s> are counted, but not predicted": {"markers": 0, "counts_unpredicted": 2},
    },
    "bigram": {
        "</s> is not predicted": {"markers": 1},
        "there are no markers, and the first word is not predicted": {"markers": 0},
        "the test's unigrams are scored too, as NLTK's everygrams": {"adds_unigrams": True},
        "there are no markers, and the unigram model predicts the first word": {
            "markers": 0,
            "starts_with_unigram": True,
        },
        "after an unknown word, V is added to the log probability instead of log(1 / (V + 1)), "
        "which is a bug in a widely copied solution": {"adds_v_after_unknown": True},
    },
}
# These move only the last digits, so they are tried only where a figure is close already.
_OF_V = {
    "V counts only the words": 0,
    "V counts the words and one of <s>, </s> and <unk>": 1,
    "V counts the words and two of <s>, </s> and <unk>": 2,
    "V counts the words, <s>, </s> and <unk>": 3,
}
_EMPTY = "training sentences without words are left out"


def parse_figure(figure: str | float) -> Decimal:
    """A Decimal remembers how many digits were typed."""
    if not re.fullmatch(r"\d*\.?\d+(e[-+]?\d\d?)?", str(figure)) or not float(figure):
        raise OptionError(
            f"{option('check')} takes a perplexity with all its digits, such as 836.17, "
            f"not {figure!r}"
        )
    return Decimal(str(figure))


def _combinations(count: int, cleans: bool) -> Iterator[tuple[list[str], Conventions]]:
    """Each way to differ from the assignment in so many respects, with their descriptions."""
    for model, own in _OF_MODEL.items():
        differences = own | _OF_BOTH
        for chosen in combinations(differences, count):
            changes = [change for name in chosen for change in differences[name].items()]
            way = Conventions(model, **dict(changes))
            is_possible = len(dict(changes)) == len(changes)  # No two change the same thing.
            if is_possible and bool(way.cleaning) == cleans and is_usual(*way.preprocessing):
                yield list(chosen), way


def _refinements(
    differences: list[str], way: Conventions
) -> Iterator[tuple[list[str], Conventions]]:
    """The same way with each V, and with or without the empty sentences of the training text."""
    ways = [(differences, way)]
    ways += [([name, *differences], way._replace(added_to_v=v)) for name, v in _OF_V.items()]
    for named, each in ways:
        yield named, each
        yield [*named, _EMPTY], each._replace(drops_empty_sentences=True)


def _digits_needed(differences: list[str]) -> int:
    """How many digits it takes to tell such a way from chance."""
    # There are many cleanings to choose from. Empty sentences are rare, and change next to nothing.
    return sum(1 + (name in CLEANINGS) - (name == _EMPTY) for name in differences)


def check_figure(figure: Decimal, preprocessor: Preprocessor, workers: Workers) -> dict[str, Any]:
    """The simplest ways to get a figure to its last digit, or else the ways that come nearest."""
    target, digits = float(figure), figure.as_tuple()
    # Programs that add in another order differ in the last few digits of a float.
    tolerance = 10.0 ** int(digits.exponent) / 2 + 1e-9 * target
    usable_digits = max(len(digits.digits) - _DIGITS_TO_SPARE, 1)

    # Three more words in V change a figure by less than this share.
    reach = 0.002 + 8 / preprocessor.events(Preprocessing()).train_types

    def tried(differences: list[str], way: Conventions) -> dict[str, Any]:
        events = preprocessor.events(way.preprocessing)
        perplexity = float(events.perplexities(way).mean())
        return {"model": way.model, "perplexity": perplexity, "differences": differences}

    def distance(trial: dict[str, Any]) -> float:
        return abs(trial["perplexity"] - target)

    # Of the ways that give one figure, only the simplest is kept.
    trials: dict[tuple[str, str], dict[str, Any]] = {}
    # Each cleaning takes a pass over the texts, so those come last.
    for cleans, count in product([False, True], range(_MOST_DIFFERENCES + 1)):
        ways = [
            each
            for each in _combinations(count, cleans)
            if _digits_needed(each[0]) <= usable_digits
        ]
        list(workers.map(preprocessor.events, {way.preprocessing for _, way in ways}))
        for differences, way in ways:
            found = [tried(differences, way)]
            if tolerance < distance(found[0]) < target * reach:
                refined = _refinements(differences, way)
                found = [
                    tried(*each) for each in refined if _digits_needed(each[0]) <= usable_digits
                ]
            for trial in found:
                if isfinite(trial["perplexity"]):
                    trials.setdefault((way.model, f"{trial['perplexity']:.10g}"), trial)
        if matches := [trial for trial in trials.values() if distance(trial) <= tolerance]:
            fewest = min(len(trial["differences"]) for trial in matches)
            matches = [trial for trial in matches if len(trial["differences"]) == fewest]
            return {"figure": str(figure), "matches": matches, "nearest": []}
    # Among so many ways some are near by chance, so each further difference must come much nearer.
    nearest = sorted(trials.values(), key=lambda t: distance(t) * 10 ** len(t["differences"]))
    return {"figure": str(figure), "matches": [], "nearest": nearest[:_NEAREST_SHOWN]}


def describe_check(figures: dict[str, Any]) -> str:
    check = figures["check"]
    unigram, bigram = (figures[model]["mean_sentence_perplexity"] for model in _OF_MODEL)
    own = "The assignment's figures are {unigram:.4f} (unigram) and {bigram:.4f} (bigram)."
    paragraphs = [say(own, unigram=unigram, bigram=bigram)]
    if check["matches"]:
        paragraphs.append(say("You would get {figure} in this way:", **check))
    else:
        missed = (
            "None of the usual differences gives {figure}. A figure of eight digits or more gets "
            "the widest search. To find another difference, compare one sentence's arithmetic "
            "with {option}. These simple ways come nearest, though that may be chance:"
        )
        paragraphs.append(say(missed, option=option("explain"), **check))
    lines = list(map(wrapped, paragraphs))
    for trial in check["matches"] or check["nearest"]:
        lines += ["", f"{say(trial['model'])}, {trial['perplexity']:.4f}"]
        differences = trial["differences"] or ["exactly as the assignment asks"]
        lines += [wrapped(f"- {say(difference)}", "  ") for difference in differences]
    return "\n".join(lines)
