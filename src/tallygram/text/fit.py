"""Notice that a model and a text do not go together, or that a text needs a tokenizer chosen.

A stop needs evidence from the model's own words, so junk and other languages never cause one.
"""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tallygram.runtime.arrays import Ids
from tallygram.runtime.errors import OptionError, TallygramError, notify
from tallygram.text.blocks import Block
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import MARKERS, UNK, Vocabulary

_CJK = "\u3041-\u30ff\u3400-\u9fff\U00020000-\U0002ffff"
CJK_CHARACTER = re.compile(f"[{_CJK}]")
_UNSPACED = rf"[{_CJK}](?:[{_CJK}]{{4,}}|[{_CJK}]*[，。！？、][{_CJK}，。！？、]*)"
_TAG = re.compile(r"<.+>|\[.+\]")  # <unk> and [NOISE] say nothing of a tokenizer.
_TOKENS_JUDGED = 4000  # of each block
_FEWEST_CHARACTERS = 8  # Fewer make a toy model of words such as "a" and "b".


def _sample(data: bytes | memoryview) -> list[bytes]:
    """A few stretches from all over the data. If it is short, all of it."""
    if len(data) <= 8192:
        return [bytes(data)]
    return [bytes(data[at : at + 1024]) for at in range(0, len(data), len(data) // 8)]


def _unspaced_share(text: str) -> float:
    return sum(map(len, re.findall(_UNSPACED, text))) / max(1, len("".join(text.split())))


def unspaced_share(block: Block) -> float:
    """Roughly, the share of a block that is Chinese or Japanese with no spaces between words."""
    if block.tokenized or block.data.isascii():
        return 0.0
    sample = b" ".join(_sample(block.data)).replace(b"__eou__", b" ")
    return _unspaced_share(sample.decode(errors="ignore"))


def refuse_ids_as_characters(block: Block) -> None:
    """For training with no tokenizer chosen: stop if some tokens would be taken for spaces."""
    if block.tokenized or block.data.isascii():
        return
    opening = block.data[:1024].replace(b"\0", b" ").decode(errors="ignore").lstrip("\ufeff")
    if re.search(r"\S\S", opening, re.ASCII):
        return
    # Not U+3000, which is a true space between Chinese characters.
    alone = (
        r"(?<![^ \t\r\n\0])[\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f](?![^ \t\r\n\0])"
    )
    if match := re.search(alone, block.data.decode(errors="ignore")):
        raise TallygramError(
            f"{block.name} looks like token ids written as characters, and one of them, "
            f"U+{ord(match[0]):04X}, is also a Unicode space.\nKeep such tokens with --tokenizer "
            "ascii, or drop them with --tokenizer whitespace."
        )


def notice_unknown_words(tokenizer_name: str, words: int, unknown: int) -> None:
    if words >= 10 and 2 * unknown > words:
        notify(
            f"{unknown / words:.0%} of the text's tokens are unknown to the model, so its "
            "perplexity means little. Is the text in the model's language, and split as its "
            f"training text was? It was read with --tokenizer {tokenizer_name}."
        )


@dataclass(frozen=True)
class LostTokenizer:
    """What the words of a model that records no tokenizer suggest that it had."""

    words_are: ClassVar[str]
    choices: ClassVar[str]

    def may_show_in(self, text: str) -> bool:
        """A quick test. If false, `check` would pass this text."""
        raise NotImplementedError

    def shows_in(self, unknown: list[str], words: int, vocabulary: Vocabulary) -> bool:
        """From the unknown ones among so many words of a text."""
        raise NotImplementedError

    def check(self, tokens: Tokens, ids: Ids, vocabulary: Vocabulary) -> None:
        judged = ids[:_TOKENS_JUDGED]
        unknown = tokens.lines_of(np.flatnonzero(judged == UNK)).decode().split()
        words = len(unknown) + int(np.count_nonzero(judged >= len(MARKERS)))
        if self.shows_in([w for w in unknown if not _TAG.fullmatch(w)], words, vocabulary):
            raise OptionError(
                f"this model's words are {self.words_are}, but the text's are not, and the file "
                f"records no tokenizer.\nGive --tokenizer {self.choices}, or whitespace to score "
                "the text as it is."
            )


@dataclass(frozen=True)
class LostPieces(LostTokenizer):
    mark: str  # of a word's start

    words_are = "subword pieces"
    choices = "sentencepiece:FILE, hf:NAME_OR_FILE, ccnet:FILE for a model of CCNet's"

    def may_show_in(self, text: str) -> bool:
        return self.mark not in text

    def check(self, tokens: Tokens, ids: Ids, vocabulary: Vocabulary) -> None:
        """Many raw words are pieces too, so it is the lack of marks that tells."""
        if 2 * tokens.text.tobytes().count(self.mark.encode()) < len(tokens.lines):
            super().check(tokens, ids, vocabulary)

    def shows_in(self, unknown: list[str], words: int, vocabulary: Vocabulary) -> bool:
        """A sentence's first word has no Ġ, so known pieces without one may be sound."""
        return bool(unknown) or self.mark != "Ġ"


class LostCharacters(LostTokenizer):
    words_are, choices = "single characters", "chars"

    def may_show_in(self, text: str) -> bool:
        return re.search(r"\S\S", text) is not None

    def shows_in(self, unknown: list[str], words: int, vocabulary: Vocabulary) -> bool:
        """A lone "OK" or "2019" is no evidence: Chinese that is split keeps them whole."""
        longer = [word for word in unknown if len(word) > 1]
        characters = "".join(longer)[:_TOKENS_JUDGED]
        if 2 * len(longer) <= words or (characters.isascii() and len(characters) <= 4):
            return False
        return 2 * sum(character in vocabulary for character in characters) > len(characters)


class LostSegmenter(LostTokenizer):
    words_are, choices = "Chinese or Japanese with spaces between them", "jieba"

    def may_show_in(self, text: str) -> bool:
        return re.search(_UNSPACED, text) is not None

    def shows_in(self, unknown: list[str], words: int, vocabulary: Vocabulary) -> bool:
        return 2 * len(unknown) > words and _unspaced_share(" ".join(unknown)) > 0.5


class LostLowerCase(LostTokenizer):
    words_are, choices = "in lower case", "words or speech:lower"
    fold = staticmethod(str.lower)

    def may_show_in(self, text: str) -> bool:
        return self.fold(text) != text

    def shows_in(self, unknown: list[str], words: int, vocabulary: Vocabulary) -> bool:
        """In prose, a word in ten has a capital."""
        stems = (re.search(r"\w+", word) for word in unknown if self.may_show_in(word))
        cured = sum(self.fold(stem[0]) in vocabulary for stem in stems if stem)
        return cured >= max(3, 0.03 * words)


class LostUpperCase(LostLowerCase):
    words_are, choices = "in capitals", "speech:upper"
    fold = staticmethod(str.upper)


def sample_words(vocabulary: Vocabulary) -> list[str]:
    """Some hundreds of words, less tags. Empty if it has no spellings."""
    if not vocabulary.has_spellings:
        return []
    stretches = (part.split(b"\n")[1:-1] for part in _sample(vocabulary.text.data))
    words = (word.decode(errors="replace") for stretch in stretches for word in stretch)
    return [word for word in words if not _TAG.fullmatch(word)]


def lost_tokenizer(words: list[str]) -> LostTokenizer | None:
    """From a sample of the words of a model that records no tokenizer."""
    for mark, share in (("▁", 0.02), ("Ġ", 0.2)):
        # Even among Chinese pieces some start with ▁, and even in Maltese few words with Ġ.
        marked = [word for word in words if word.startswith(mark)]
        if len(marked) >= max(2, share * len(words)):
            return LostPieces(mark)
    if len(words) >= _FEWEST_CHARACTERS and sum(len(w) > 1 for w in words) <= 0.01 * len(words):
        return LostCharacters()
    in_cjk = [word for word in words if not word.isascii() and re.match(f"[{_CJK}]", word)]
    if 2 * len(in_cjk) > len(words):
        return LostSegmenter()
    cased = [word for word in words if word.lower() != word.upper()]
    for kind in (LostLowerCase(), LostUpperCase()):
        if cased and sum(map(kind.may_show_in, cased)) <= 0.005 * len(cased):
            return kind
    return None
