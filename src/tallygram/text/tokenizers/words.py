"""Tokenizers that look at one written word at a time, so that each distinct one is done once."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Ints, offsets_of, ranges
from tallygram.runtime.errors import import_extra
from tallygram.runtime.lazy import lazy
from tallygram.text.items import check_tokens
from tallygram.text.scanner import scan
from tallygram.text.tokenizers.base import Rewriting
from tallygram.text.tokens import Tokens
from tallygram.text.unicode_forms import normalized
from tallygram.text.vocabulary import MARKERS, UPPER_UNKNOWN, Vocabulary, as_lines


class WordByWord(Rewriting):
    """It works in three stages. Each takes a word on each line, and keeps the lines."""

    memory_per_byte = 32

    def normalize(self, words: str) -> str:
        return words

    def delete(self, words: str) -> str:
        return words

    def divide(self, words: str) -> str:
        """Put spaces between the tokens."""
        raise NotImplementedError

    def split(self, texts: list[str]) -> list[list[str]]:
        divided = _remembering(self)
        return [" ".join(map(divided, text.split())).split() for text in texts]

    def tokens_for(self, token: str, known: Vocabulary) -> list[str]:
        check_tokens([token])
        return self.split([self.as_known(token, known)])[0]

    def refine(self, written: Tokens, known: Vocabulary | None) -> Tokens:
        distinct, ids = written.distinct()
        markers = as_lines(MARKERS)
        words = distinct.lines[len(markers) :].decode()
        whole = self.normalize(words if known is None else self.as_known(words, known))
        kept = self.delete(whole)
        # Each distinct word's tokens are scanned as one sentence.
        parts = scan(markers + self.divide(kept).encode(), 0)
        starts, sizes, dropped = np.zeros((3, len(distinct)), np.int64)
        starts[parts.lines] = parts.offsets[:-1] + 1
        sizes[parts.lines] = np.diff(parts.offsets) - 2
        dropped[len(MARKERS) :] = _line_sizes(whole) - _line_sizes(kept)

        made = sizes[ids]
        chosen, offsets = ranges(starts[ids], made), offsets_of(made)[written.offsets]
        keys, spans = parts.keys[chosen], parts.spans.take(chosen, axis=0)
        lost = None if kept == whole else dropped[ids]
        return Tokens(parts.text, keys, spans, offsets, written.lines, written, lost, made)


def _line_sizes(lines: str) -> Ints:
    """In bytes, less spaces."""
    text = np.frombuffer(lines.replace(" ", "").encode(), np.uint8)
    return np.diff(np.flatnonzero(text == ord("\n")), prepend=-1)


@cache
def _remembering(stages: WordByWord) -> Callable[[str], str]:
    return lru_cache(1 << 16)(lambda word: stages.divide(stages.delete(stages.normalize(word))))


class WithoutPunctuation(WordByWord):
    _CURLY_APOSTROPHE = re.compile(r"’(?<=[^\W\d_]’)(?=[^\W\d_])")

    @property
    def loses(self) -> str:
        return "case and punctuation"

    def normalize(self, words: str) -> str:
        return self._CURLY_APOSTROPHE.sub("'", normalized("NFC", words))


class Words(WithoutPunctuation):
    """`words`: drop punctuation, lower-case, and split contractions as NLTK does."""

    name = "words"

    _NOT_WORD = re.compile(r"[^\w\s']+")
    # Once punctuation is gone, NLTK changes no other words.
    _MAY_SPLIT = re.compile(r"'|cannot|gimme|gonna|gotta|lemme|wanna")
    _BATCH = 2000  # NLTK's patterns have a time limit.

    def delete(self, words: str) -> str:
        return self._NOT_WORD.sub(_combining_marks, words)

    def divide(self, words: str) -> str:
        lines = words.lower().split("\n")
        places = [place for place, word in enumerate(lines) if self._MAY_SPLIT.search(word)]
        for start in range(0, len(places), self._BATCH):
            batch = places[start : start + self._BATCH]
            tokens = _nltk().tokenize("".join(f"| {lines[place]} " for place in batch) + "|")
            for place, split in zip(batch, " ".join(tokens).split("|")[1:-1], strict=True):
                lines[place] = split
        return "\n".join(lines)


def _combining_marks(match: re.Match[str], joiners: str = "") -> str:
    """The marks at the start of a run of non-word characters, if they belong to a letter."""
    run, start, count = match[0], match.start(), 0
    if run[0] < "\x80" or start == 0 or match.string[start - 1] in "\n'":
        return ""
    while count < len(run) and (
        unicodedata.category(run[count])[0] == "M" or run[count] in joiners
    ):
        count += 1
    return run[:count]


@cache
def _nltk() -> Any:
    from nltk.tokenize import NLTKWordTokenizer

    return NLTKWordTokenizer()


class LowerCaseSpeech(WithoutPunctuation):
    """`speech:lower`: words as a recogniser spells them.

    Contractions stay whole. So do Catalan's l·l, and the invisible joiners (U+200C and U+200D)
    that Persian and Indic lexicons spell, and tags such as [noise] and <laugh>.

    `data` has a line for each word of a lexicon that these rules would change, such as !SIL.
    """

    name = "speech:lower"

    _NOT_SPOKEN = re.compile(r"(?:(?!(?<=[lL])·[lL])[^\w\s']|_)+")
    _QUOTE = re.compile(r"'(?:(?<![^\s']')|(?![^\s']))")
    _LOOSE_NON_JOINER = re.compile(r"\u200c+(?!\S)")
    _WITH_OTHER_SPELLING = re.compile(r"(?<!\S)[^\sİ·\u200c\u200d]*[İ·\u200c\u200d]\S*")
    # <S> is no tag, since in lower case it would start a sentence.
    _TAG = re.compile(r"(\[(?<!\w.)[^\W\d_][\w-]*\](?!\w)|<(?<!\w.)(?![sS]>)[^\W\d_][\w-]*>(?!\w))")

    def spelling_as(self, lexicon: Iterable[str]) -> "LowerCaseSpeech":
        listed = set(lexicon).difference(MARKERS, [UPPER_UNKNOWN])
        words = sorted(listed)
        whole = self.normalize("\n".join([*words, ""]))
        cased, made = self.cased(whole), self.divide(self.delete(whole))
        # Of "US" and "us", the one in this tokenizer's case stands for both.
        changed = [
            word
            for word, key, tokens in zip(words, cased.split("\n"), made.split("\n"), strict=False)
            if tokens.strip() != word and (key == word or key not in listed)
        ]
        return replace(self, data=as_lines(changed))

    @lazy
    def _spellings(self) -> dict[str, str]:
        return {
            self.cased(self.normalize(w)): w for w in self.data.decode(errors="replace").split()
        }

    def _spoken(self, words: str) -> str:
        spoken = self._QUOTE.sub(" ", self._NOT_SPOKEN.sub(_marks_or_space, words))
        return self._LOOSE_NON_JOINER.sub("", spoken)

    def _listed(self, word: str) -> str:
        """The word if the lexicon has it, with or without the punctuation around it."""
        forms = word, word.strip('"“”(),;:?!'), word.strip('"“”(),;:?!.')
        return next((form for form in forms if self.cased(form) in self._spellings), "")

    def delete(self, words: str) -> str:
        parts = self._TAG.split(words)
        parts[::2] = map(self._spoken, parts[::2])
        spoken = " ".join(parts)
        if not self.data:
            return spoken
        pairs = zip(words.split("\n"), spoken.split("\n"), strict=True)
        return "\n".join((word != rest and self._listed(word)) or rest for word, rest in pairs)

    def divide(self, words: str) -> str:
        cased = self.cased(words)
        if not self.data:
            return cased
        return re.sub(r"\S+", lambda word: self._spellings.get(word[0], word[0]), cased)

    def cased(self, words: str) -> str:
        return words.replace("İ", "i").lower()  # Python would make an i and a dot of it.

    def as_known(self, text: str, known: Vocabulary) -> str:
        """Some models have İ as an i and a combining dot, and some have no joiners."""

        def are_known(word: str) -> list[bool]:
            return [token in known for token in self.split([word])[0]]

        def respelled(match: re.Match[str]) -> str:
            word = match[0]
            if "İ" in word and all(are_known(dotted := word.replace("İ", "i\u0307"))):
                return dotted
            plain = re.sub("[\u200c\u200d]", "", word).replace("·", "-")
            return plain if any(are_known(plain)) and not all(are_known(word)) else word

        return text if text.isascii() else self._WITH_OTHER_SPELLING.sub(respelled, text)


class UpperCaseSpeech(LowerCaseSpeech):
    name = "speech:upper"

    def cased(self, words: str) -> str:
        return words.upper()


class TurkishLowerCaseSpeech(LowerCaseSpeech):
    """In Turkish and Azerbaijani, the capital of i is İ, and that of ı is I."""

    name = "speech:lower-tr"

    def cased(self, words: str) -> str:
        return super().cased(words.replace("I", "ı"))


class TurkishUpperCaseSpeech(LowerCaseSpeech):
    name = "speech:upper-tr"

    def cased(self, words: str) -> str:
        return words.replace("i", "İ").upper()


def _marks_or_space(match: re.Match[str]) -> str:
    """A soft hyphen stands inside a word, and other symbols stand between two words."""
    marks = _combining_marks(match, "\u200c\u200d")
    return marks + " " * any(unicodedata.category(c) != "Cf" for c in match[0][len(marks) :])


class Jieba(WordByWord):
    """`jieba`: Chinese words."""

    name = "jieba"

    def divide(self, words: str) -> str:
        return " ".join(_jieba().cut(words))

    def written_words(self, tokens: Tokens) -> tuple[Tokens, Ints]:
        """Chinese has no spaces to go by, and these tokens are its words as written."""
        return super().written_words(replace(tokens, written=None, made=None))


@cache
def _jieba() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its own imports and patterns
        segmenter = import_extra("jieba").Tokenizer()
    # Left to itself, it would log, and trust a cache that anyone can write in the temporary folder.
    segmenter.FREQ, segmenter.total = segmenter.gen_pfdict(segmenter.get_dict_file())
    segmenter.initialized = True
    return segmenter
