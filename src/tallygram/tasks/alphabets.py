"""Refuse a model whose words are not those that a recogniser's labels spell.

A decoder looks up each word as the labels spell it. With such a model it finds few of them, and
transcribes worse than with no model at all.
"""

import re
import string
import unicodedata
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from tallygram.model.predictor import Predictor
from tallygram.runtime.errors import TallygramError
from tallygram.text.fit import LostCharacters, LostPieces, lost_tokenizer, sample_words
from tallygram.text.tokenizers.subwords import Subwords
from tallygram.text.tokenizers.words import Words
from tallygram.text.vocabulary import MARKERS

_WORDS_JUDGED = 20_000
_SPECIAL = re.compile(r"<.+>|\[.+\]")  # such as <unk> and [noise]
# Other languages have words like the last three, so those alone prove nothing.
_ENGLISH_ENDINGS, _OTHER_ENDINGS = ("n't", "'re", "'ve", "'ll"), ("'s", "'m", "'d")


class _Fault(NamedTuple):
    """Why the labels cannot spell a word."""

    description: str
    tolerated: float  # the share of a sound model's words that may have it
    advice: str = ""  # what the tokenizer alone does not mend


_CASE = _Fault("are in another case", 0.03)
_PUNCTUATION = _Fault("have punctuation that the labels lack", 0.05)
_APOSTROPHE = _Fault("have an apostrophe, which no label is", 0.02, ", on text without any")
_LETTERS = _Fault("have letters that the labels lack", 0.10, ", on text in the labels' letters")
_DIGITS = _Fault("have digits that the labels lack", 0.25, ", on text with numbers spelled out")


def check_alphabet(model: Predictor, labels: Iterable[str]) -> None:
    """`labels` are characters, or pieces with ▁ at the start of a word."""
    characters = set("".join(each for each in labels if not _SPECIAL.fullmatch(each))) - set("▁ ")
    if misfit := _misfit(model, characters):
        problem, advice = misfit
        is_upper = sum(map(str.isupper, characters)) > sum(map(str.islower, characters))
        raise TallygramError(
            f"{model.origin.path if model.origin else 'the model'} does not fit the decoder's "
            f"labels: {problem}. It would make the transcripts worse.\nTrain it with "
            f"--tokenizer speech:{'upper' if is_upper else 'lower'}{advice}."
        )


def _misfit(model: Predictor, characters: set[str]) -> tuple[str, str] | None:
    if _has_pieces(model):
        return "its tokens are parts of words, and the decoder asks about whole ones", ""
    shares = _likeliest_words(model, characters)
    faults = {word: _fault(word, characters) for word in shares}
    for fault in (_CASE, _PUNCTUATION, _LETTERS, _DIGITS, _APOSTROPHE):
        words = [word for word in shares if faults[word] == fault]
        if (share := sum(map(shares.__getitem__, words))) > fault.tolerated:
            examples = ", ".join(map(repr, words[:3]))
            return f"{share:.0%} of its words {fault.description} ({examples})", fault.advice
    if ending := _split_ending(model, shares):
        return f'it splits contractions, so "{ending}" is a word', ", on text that has them whole"
    return None


def _has_pieces(model: Predictor) -> bool:
    kind = lost_tokenizer(sample_words(model.vocabulary))
    # Chinese characters can be a decoder's words, but then no token stands for a space.
    has_space = any(space in model.vocabulary for space in ("▁", "|", "<space>", "<0x20>"))
    return (
        isinstance(model.tokenizer, Subwords)
        or isinstance(kind, LostPieces)
        or (has_space and (isinstance(kind, LostCharacters) or model.tokenizer.name == "chars"))
    )


def _likeliest_words(model: Predictor, characters: set[str]) -> dict[str, float]:
    """Words and their shares of the unigram probability, the greatest first."""
    vocabulary = model.vocabulary
    unigrams = 10.0 ** model.score_ngrams(np.arange(len(vocabulary), dtype=np.uint32)[:, None])
    if not vocabulary.has_spellings:
        ids = {word: vocabulary.id_of(word) for word in _short_words(characters)}
        known = sorted((-unigrams[n], word) for word, n in ids.items() if n >= len(MARKERS))
        return {word: -share for share, word in known}
    likeliest = np.argsort(-unigrams, kind="stable")[:_WORDS_JUDGED]
    pairs = zip(vocabulary.words[likeliest], unigrams[likeliest].tolist(), strict=True)
    words = {word: share for word, share in pairs if share and not _SPECIAL.fullmatch(word)}
    total = sum(words.values())
    return {word: share / total for word, share in words.items()}


def _short_words(characters: set[str]) -> set[str]:
    """What to ask a file that holds only the hashes of its words."""
    letters = {each.lower() for each in characters if each.lower() != each.upper()}
    words = {*letters, *map("".join, product(letters, letters)), *string.punctuation}
    words |= {"the", "and", "don't", "you're", "i've", "i'll", *_ENGLISH_ENDINGS}
    return {case(word) for word in words for case in (str.lower, str.upper, str.capitalize)}


def _fault(word: str, characters: set[str]) -> _Fault | None:
    if not (lacking := set(word) - characters):
        return None
    if lacking == {"'"}:
        return _APOSTROPHE
    kinds = {unicodedata.category(c)[0] for c in lacking if not set(c.swapcase()) <= characters}
    if not kinds:
        return _CASE
    return _DIGITS if "N" in kinds else _LETTERS if kinds & {"L", "M"} else _PUNCTUATION


def _split_ending(model: Predictor, shares: dict[str, float]) -> str | None:
    """The end of a contraction that is likelier by itself than inside words."""
    found = [(word.lower(), share) for word, share in shares.items() if "'" in word]
    for ending in _ENGLISH_ENDINGS + _OTHER_ENDINGS * isinstance(model.tokenizer, Words):
        alone = sum(share for word, share in found if word == ending)
        if 2 * alone > sum(share for word, share in found if word.endswith(ending)):
            return ending
    return None
