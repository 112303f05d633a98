"""Notice that a model and a text do not go together, or that a text needs a tokenizer chosen.

A stop needs evidence from the model's own words, so junk and other languages never cause one.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import filterfalse
from typing import Literal

from tallygram.runtime.errors import OptionError, TallygramError, notify, option
from tallygram.text.blocks import Block
from tallygram.text.vocabulary import Vocabulary

_CJK = "\u3041-\u30ff\u3400-\u9fff\U00020000-\U0002ffff"
CJK_CHARACTER = re.compile(f"[{_CJK}]")
_UNSPACED = rf"[{_CJK}](?:[{_CJK}]{{4,}}|[{_CJK}]*[，。！？、][{_CJK}，。！？、]*)"
_TAG = re.compile(r"<\S+>|\[\S+\]|__eou__")  # <unk> and [NOISE] say nothing of a tokenizer.
_FEWEST_CHARACTERS = 8  # Fewer make a toy model of words such as "a" and "b".
JUDGED_BYTES = 1 << 15  # from the start of a job's text


def _sample(data: bytes | memoryview) -> list[bytes]:
    """A few pieces from all over the data. If it is short, all of it."""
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
            f"U+{ord(match[0]):04X}, is also a Unicode space.\nKeep such tokens with "
            f"{option('tokenizer', 'ascii')}, or drop them with "
            f"{option('tokenizer', 'whitespace')}."
        )


def notice_unknown_words(tokenizer_name: str, counts: Mapping[str, int]) -> None:
    if counts["words"] >= 10 and 2 * counts["oov"] > counts["words"]:
        notify(
            f"{counts['oov'] / counts['words']:.0%} of the text's tokens are unknown to the model, "
            "so its scores mean little. Is the text in the model's language, and split as its "
            f"training text was? It was read with {option('tokenizer', tokenizer_name)}."
        )


class LostTokenizer:
    """What the words of a model that records no tokenizer suggest that it had."""

    words_are: str
    choices: str

    def shows_in(self, text: str, vocabulary: Vocabulary) -> bool:
        """Whether a text without tags is plainly not split as the model's words are."""
        raise NotImplementedError

    def check(self, text: str, vocabulary: Vocabulary) -> None:
        if self.shows_in(_TAG.sub(" ", text), vocabulary):
            raise OptionError(
                f"this model's words are {self.words_are}, but the text's are not, and the file "
                f"records no tokenizer.\nName one in {option('tokenizer')}: {self.choices}, or "
                "whitespace to score the text as it is."
            )


@dataclass
class LostPieces(LostTokenizer):
    mark: str  # of a word's start
    words_are = "subword pieces"
    choices = "sentencepiece:FILE, hf:NAME_OR_FILE, ccnet:FILE for a model of CCNet's"

    def shows_in(self, text: str, vocabulary: Vocabulary) -> bool:
        """Many raw words are pieces too, so it is the lack of marks that tells.

        But a sentence's first word has no Ġ, so known pieces without one may be sound.
        """
        lines = sum(map(bool, map(str.strip, text.splitlines())))
        lacks_marks = 2 * text.count(self.mark) < lines
        return lacks_marks and (self.mark != "Ġ" or bool(_unknown(text, vocabulary)))


class LostCharacters(LostTokenizer):
    words_are, choices = "single characters", "chars"

    def shows_in(self, text: str, vocabulary: Vocabulary) -> bool:
        """A lone "OK" or "2019" is no evidence: Chinese that is split keeps them whole."""
        longer = [word for word in text.split() if len(word) > 1 and word not in vocabulary]
        characters = "".join(longer)
        if 2 * len(longer) <= len(text.split()) or (characters.isascii() and len(characters) <= 4):
            return False
        return 2 * sum(character in vocabulary for character in characters) > len(characters)


class LostSegmenter(LostTokenizer):
    words_are, choices = "Chinese or Japanese with spaces between them", "jieba"

    def shows_in(self, text: str, vocabulary: Vocabulary) -> bool:
        unknown = _unknown(text, vocabulary) if re.search(_UNSPACED, text) else []
        return 2 * len(unknown) > len(text.split()) and _unspaced_share(" ".join(unknown)) > 0.5


@dataclass
class LostCase(LostTokenizer):
    """A capital is no proof of a mistake, so this gives one notice and never stops a job."""

    case: Literal["lower", "upper"]
    was_noticed: bool = False

    def check(self, text: str, vocabulary: Vocabulary) -> None:
        if self.was_noticed or getattr(words := _TAG.sub("", text), self.case)() == words:
            return
        self.was_noticed = True
        notify(
            f"The model's words are all in {self.case} case, so the text's other words are unknown "
            f"to it. Name the tokenizer that it was trained with, such as "
            f"{option('tokenizer', f'speech:{self.case}')}."
        )


def _unknown(text: str, vocabulary: Vocabulary) -> list[str]:
    return [word for word in text.split() if word not in vocabulary]


def sample_words(vocabulary: Vocabulary) -> list[str]:
    """Some hundreds of words, less tags. Empty if it has no spellings."""
    if not vocabulary.has_spellings:
        return []
    words = (word for piece in _sample(vocabulary.text.data) for word in piece.split(b"\n")[1:-1])
    return list(filterfalse(_TAG.fullmatch, (word.decode(errors="replace") for word in words)))


def lost_tokenizer(words: list[str]) -> LostTokenizer | None:
    """From a sample of the words of a model that records no tokenizer."""
    for mark, share in (("▁", 0.02), ("Ġ", 0.2)):
        # Even among Chinese pieces some start with ▁, and even in Maltese few words with Ġ.
        if sum(word.startswith(mark) for word in words) >= max(2, share * len(words)):
            return LostPieces(mark)
    if len(words) >= _FEWEST_CHARACTERS and sum(len(w) > 1 for w in words) <= 0.01 * len(words):
        return LostCharacters()
    if 2 * len(list(filter(CJK_CHARACTER.match, words))) > len(words):
        return LostSegmenter()
    letters = "".join(words)
    return (
        LostCase("lower") if letters.islower() else LostCase("upper") if letters.isupper() else None
    )
