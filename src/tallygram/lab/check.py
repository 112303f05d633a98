"""A student's perplexity in, the differences from the assignment that would give it out.

The search tries no difference, then each one, then each pair, and so on. The more combinations it
tries, the likelier it is that one gives the figure by chance. Each further difference multiplies
their number by less than ten, so each further digit of the figure allows one more difference.
"""

import re
import string
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import cache
from itertools import combinations
from math import isfinite, log
from typing import Any

import numpy as np

from tallygram.lab.assignment import Conventions, Events
from tallygram.runtime.arrays import ranges
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.language import say
from tallygram.runtime.layout import wrapped
from tallygram.text.blocks import Block
from tallygram.text.scanner import scan
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.tokenizers.words import Words, _nltk
from tallygram.text.vocabulary import MARKERS, Vocabulary, as_lines, split_lines
from tallygram.training.corpus import Corpus

_MOST_DIFFERENCES = 3
_DIGITS_TO_SPARE = 2
_NEAREST_SHOWN = 3
_WORDS = Words()

# Other ways to split text. Each has what it deletes, and whether NLTK then splits contractions.
SPLITTINGS = {
    "contractions are not split": (r"[^\w\s']", False),
    "apostrophes are deleted too": (r"[^\w\s]", True),
    "apostrophes are deleted too, and words are split at spaces": (r"[^\w\s]", False),
    "only string.punctuation is deleted, and words are split at spaces": (
        f"[{re.escape(string.punctuation)}]",
        False,
    ),
    "punctuation is kept, and words are split at spaces": ("", False),
}

# Each difference from the assignment, as it is described, and what it changes in `Conventions`.
_OF_BOTH: dict[str, dict[str, Any]] = {
    **{description: {"splitting": description} for description in SPLITTINGS},
    "case is kept": {"keeps_case": True},
    "V counts only the words": {"added_to_v": 0},
    "V counts the words and one of <s>, </s> and <unk>": {"added_to_v": 1},
    "V counts the words and two of <s>, </s> and <unk>": {"added_to_v": 2},
    "V counts the words, <s>, </s> and <unk>": {"added_to_v": 3},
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
    },
    "bigram": {
        "</s> is not predicted": {"markers": 1},
        "there are no markers, and the first word is not predicted": {"markers": 0},
        "there are no markers, and the unigram model predicts the first word": {
            "markers": 0,
            "starts_with_unigram": True,
        },
        "after an unknown word, V is added to the log probability instead of log(1 / (V + 1)), "
        "which is a bug in a widely copied solution": {"adds_v_after_unknown": True},
    },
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


def _rewritten(words: str, splitting: str, keeps_case: bool) -> str:
    """`words` has a word on each line, as it is written. Each line becomes that word's tokens."""
    pattern, splits_contractions = SPLITTINGS.get(splitting, (None, True))
    kept = _WORDS.delete(_WORDS.normalize(words)) if pattern is None else re.sub(pattern, "", words)
    if not splits_contractions:
        return kept if keeps_case else kept.lower()
    if not keeps_case:
        return _WORDS.divide(kept)
    # `divide` also lowers the case, so NLTK gets the few words that it may split as they are.
    pairs = zip(kept.split("\n"), kept.lower().split("\n"), strict=True)
    return "\n".join(
        " ".join(_nltk().tokenize(word)) if Words._MAY_SPLIT.search(lowered) else word
        for word, lowered in pairs
    )


def _event_maker(texts: Iterable[Iterable[Block]]) -> Callable[[str, bool], Events]:
    """Read the training text and the test once. Then each splitting handles only distinct words."""
    written = Vocabulary()
    texts_as_written = [
        np.concatenate(
            [
                written.add(*split_lines(words.lines))[ids]
                for words, ids in map(Tokenizer().encode_afresh, blocks)
            ],
            dtype=np.intp,
        )
        for blocks in texts
    ]
    markers = as_lines(MARKERS)
    words = written.lines.removeprefix(markers).decode()

    @cache
    def events(splitting: str, keeps_case: bool) -> Events:
        # Each written word is scanned as a sentence, between markers that are then left off.
        tokens = scan(markers + _rewritten(words, splitting, keeps_case).encode(), 0)
        ids, (starts, sizes) = tokens.distinct()[1], np.zeros((2, len(written)), int)
        starts[tokens.lines] = tokens.offsets[:-1] + 1
        sizes[tokens.lines] = np.diff(tokens.offsets) - 2
        train, test = (ids[ranges(starts[text], sizes[text])] for text in texts_as_written)
        return Events(train, Corpus.of([test]))

    return events


def _combinations(count: int) -> Iterator[tuple[list[str], Conventions]]:
    """Each way to differ from the assignment in so many respects, with their descriptions."""
    for model, own in _OF_MODEL.items():
        differences = own | _OF_BOTH
        for chosen in combinations(differences, count):
            changes = [change for name in chosen for change in differences[name].items()]
            if len(dict(changes)) == len(changes):  # No two change the same thing.
                yield list(chosen), Conventions(model, **dict(changes))


def check_figure(figure: Decimal, texts: Iterable[Iterable[Block]]) -> dict[str, Any]:
    """The simplest ways to get a figure to its last digit, or else the ways that come nearest.

    `texts` are the training text and the test.
    """
    events = _event_maker(texts)
    target, digits = float(figure), figure.as_tuple()
    # Programs that add in another order differ in the last few digits of a float.
    tolerance = 10.0 ** int(digits.exponent) / 2 + 1e-9 * target
    most = min(max(len(digits.digits) - _DIGITS_TO_SPARE, 1), _MOST_DIFFERENCES)

    def tried(differences: list[str], way: Conventions) -> dict[str, Any]:
        perplexities = events(way.splitting, way.keeps_case).perplexities(way)
        return {
            "model": way.model,
            "perplexity": float(perplexities.mean()),
            "differences": differences,
        }

    def distance(trial: dict[str, Any]) -> float:
        return abs(trial["perplexity"] - target)

    trials: list[dict[str, Any]] = []
    for count in range(most + 1):
        for differences, way in _combinations(count):
            trial = tried(differences, way)
            # Empty sentences are rare and move only the last digits, so this difference is free.
            if tolerance < distance(trial) < target / 100:
                without = tried([*differences, _EMPTY], way._replace(drops_empty_sentences=True))
                trial = without if distance(without) <= tolerance else trial
            if isfinite(trial["perplexity"]):
                trials.append(trial)
        if matches := [trial for trial in trials if distance(trial) <= tolerance]:
            break
    return {
        "figure": str(figure),
        "matches": matches,
        "nearest": [] if matches else sorted(trials, key=distance)[:_NEAREST_SHOWN],
    }


def describe_check(figures: dict[str, Any]) -> str:
    check = figures["check"]
    unigram, bigram = (figures[model]["mean_sentence_perplexity"] for model in _OF_MODEL)
    own = "The assignment's figures are {unigram:.4f} (unigram) and {bigram:.4f} (bigram)."
    paragraphs = [say(own, unigram=unigram, bigram=bigram)]
    if check["matches"]:
        paragraphs.append(say("You would get {figure} in this way:", **check))
    else:
        missed = (
            "None of the usual differences gives {figure}. Give all the digits that you have, "
            "since more digits allow a wider search, or check one sentence with {option}. "
            "These come nearest, though that may be chance:"
        )
        paragraphs.append(say(missed, option=option("explain"), **check))
    lines = list(map(wrapped, paragraphs))
    for trial in check["matches"] or check["nearest"]:
        lines += ["", f"{say(trial['model'])}, {trial['perplexity']:.4f}"]
        differences = trial["differences"] or ["exactly as the assignment asks"]
        lines += [wrapped(f"- {say(difference)}", "  ") for difference in differences]
    return "\n".join(lines)
