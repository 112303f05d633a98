"""The ways in which students turn the course's files into tokens."""

import re
import string
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial

import numpy as np

from tallygram.lab.assignment import Events, Preprocessing
from tallygram.runtime.arrays import ranges
from tallygram.text.blocks import Block
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.tokenizers.words import Words, _nltk
from tallygram.text.vocabulary import EOS, MARKERS, Vocabulary, split_lines
from tallygram.training.corpus import Corpus

_WORDS = Words()
_OTHER_THAN_WORD = re.compile(r"[^\w\s]")
_ASCII_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
_ENDS_IN_EOU = re.compile(rb"(?m)__eou__[ \t\r]*$")

# Ways to be rid of punctuation. Some change the text, and others choose among its tokens.
_TEXT_CHANGES: dict[str, Callable[[str], str]] = {
    "apostrophes are deleted with the punctuation": partial(_OTHER_THAN_WORD.sub, ""),
    "only string.punctuation is deleted": partial(_ASCII_PUNCTUATION.sub, ""),
    "punctuation and apostrophes become spaces": partial(_OTHER_THAN_WORD.sub, " "),
    "string.punctuation becomes spaces": partial(_ASCII_PUNCTUATION.sub, " "),
    "only the letters a to z and digits are kept": partial(re.sub, r"[^a-zA-Z0-9\s]", ""),
    "only the letters a to z are kept": partial(re.sub, r"[^a-zA-Z\s]", ""),
}
_TOKEN_CHOICES: dict[str, Callable[[str], bool]] = {
    "punctuation is kept": bool,
    "tokens in string.punctuation are dropped": lambda token: token not in string.punctuation,
    "only tokens that pass isalpha() are kept": str.isalpha,
    "only tokens that pass isalnum() are kept": str.isalnum,
}
CLEANINGS = [*_TEXT_CHANGES, *_TOKEN_CHOICES]


def is_usual(cleaning: str, splits_at_spaces: bool, keeps_case: bool) -> bool:
    """Each way costs a pass over the texts, so unlikely pairs of choices are not tried."""
    if cleaning in ("", "punctuation is kept"):
        return True
    return not keeps_case and not (splits_at_spaces and cleaning in _TOKEN_CHOICES)


def _is_plain(word: str) -> bool:
    """Every cleaning and every splitting leaves such a word as it is."""
    return word.isascii() and word.isalpha() and not Words._MAY_SPLIT.search(word.lower())


@lru_cache(1 << 16)
def _by_nltk(word: str, is_last: bool) -> list[str]:
    """A word that does not end its sentence gets a dummy word after it, to keep its full stop."""
    if _is_plain(word):
        return [word]
    return _nltk().tokenize(word) if is_last else _nltk().tokenize(f"{word} x")[:-1]


class Preprocessor:
    """It reads the training text and the test once. Then each way handles only distinct words."""

    def __init__(self, texts: Iterable[Iterable[Block]]) -> None:
        written, texts_as_ids, self._trailing = Vocabulary(), [], []
        for blocks in map(list, texts):
            encoded = map(Tokenizer().encode_afresh, blocks)
            pieces = [written.add(*split_lines(words.lines))[ids] for words, ids in encoded]
            texts_as_ids.append(np.concatenate(pieces, dtype=np.int64))
            self._trailing.append(sum(len(_ENDS_IN_EOU.findall(block.data)) for block in blocks))
        self._words = written.words.tolist()
        # NLTK splits off a full stop only at the end, so there a word gets a second id.
        self._texts = [ids + len(written) * (np.roll(ids, -1) == EOS) for ids in texts_as_ids]
        used = np.flatnonzero(np.bincount(np.concatenate(self._texts))).tolist()
        is_plain = [*[True] * len(MARKERS), *map(_is_plain, self._words[len(MARKERS) :])] * 2
        self._others = [number for number in used if not is_plain[number]]
        self._plain_ids, self.events = cache(self._numbered_words), cache(self._events)

    def _numbered_words(self, keeps_case: bool) -> tuple[dict[str, int], list[int]]:
        numbers = dict[str, int]()
        words = self._words if keeps_case else map(str.lower, self._words)
        return numbers, [numbers.setdefault(word, len(numbers)) for word in words]

    def _events(self, preprocessing: Preprocessing) -> Events:
        cleaning, splits_at_spaces, keeps_case = preprocessing
        clean = _TEXT_CHANGES.get(cleaning, str) if cleaning else _as_the_assignment
        is_chosen = _TOKEN_CHOICES.get(cleaning, bool)
        shared_numbers, plain_ids = self._plain_ids(keeps_case)
        numbers, ids = dict(shared_numbers), plain_ids * 2
        starts, sizes = np.arange(len(ids)), np.ones(len(ids), np.int64)
        for number in self._others:
            is_last, word = divmod(number, len(self._words))
            cleaned = clean(self._words[word])
            tokens = (cleaned if keeps_case else cleaned.lower()).split()
            if not splits_at_spaces:
                tokens = [each for token in tokens for each in _by_nltk(token, bool(is_last))]
            starts[number] = len(ids)
            for token in filter(is_chosen, tokens):
                ids.append(numbers.setdefault(token, len(numbers)))
            sizes[number] = len(ids) - starts[number]
        all_ids = np.array(ids, np.uint32)
        train, test = (all_ids[ranges(starts[text], sizes[text])] for text in self._texts)
        return Events(train, Corpus.of([test]), *self._trailing)


def _as_the_assignment(word: str) -> str:
    return _WORDS.delete(_WORDS.normalize(word))
