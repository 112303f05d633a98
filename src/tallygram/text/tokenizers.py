"""Turn a block's sentences into tokens."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from tallygram.arrays import offsets_of, ranges
from tallygram.errors import OptionError
from tallygram.text import scanner
from tallygram.text.blocks import Block
from tallygram.text.scanner import Tokens, scan
from tallygram.vocabulary import MARKERS, Vocabulary, as_lines


@dataclass(frozen=True)
class Tokenizer:
    """`whitespace`: words as written."""

    data: bytes = b""  # whatever must travel with a model

    name: ClassVar[str] = "whitespace"
    rules: ClassVar[int] = scanner.PROSE
    scanning_is_all: ClassVar[bool] = True

    def tokenize(self, block: Block, known: Vocabulary | None = None) -> Tokens:
        """`known` holds words that stay whole under `whitespace`, whatever spaces they hold."""
        block.check()
        items = scanner.ITEMS if block.items else 0
        if block.tokenized:
            return scan(block.data, scanner.MARKERS | items)
        return self.refine(
            scan(block.data, self.rules | items, known if self.scanning_is_all else None)
        )

    def refine(self, written: Tokens) -> Tokens:
        return written


class Characters(Tokenizer):
    """`chars`: each character, with ▁ between words."""

    name = "chars"
    rules = scanner.PROSE | scanner.CHARACTERS


class WordByWord(Tokenizer):
    """A tokenizer that looks at one written word at a time, so each distinct one is done once."""

    scanning_is_all = False

    def rewrite(self, words: str) -> str:
        """For a word on each line, its tokens on that line."""
        raise NotImplementedError

    def refine(self, written: Tokens) -> Tokens:
        distinct = Vocabulary(room=len(written.keys) // 8)
        ids = distinct.add(*written.located)
        markers = as_lines(MARKERS)
        pieces = scan(markers + self.rewrite(distinct.lines[len(markers) :].decode()).encode(), 0)
        starts, sizes = np.zeros((2, len(distinct)), np.int64)
        starts[pieces.lines] = pieces.offsets[:-1] + 1
        sizes[pieces.lines] = np.diff(pieces.offsets) - 2
        chosen = ranges(starts[ids], sizes[ids])
        offsets = offsets_of(sizes[ids])[written.offsets]
        spans = pieces.spans.take(chosen, axis=0)
        return Tokens(pieces.text, pieces.keys[chosen], spans, offsets, written.lines, written)


class Words(WordByWord):
    """`words`: drop punctuation, lower-case, and split contractions as NLTK does."""

    name = "words"

    _CURLY_APOSTROPHE = re.compile(r"’(?<=[^\W\d_]’)(?=[^\W\d_])")
    _NOT_WORD = re.compile(r"[^\w\s']+")
    # Once punctuation is gone, NLTK changes no other words.
    _MAY_SPLIT = re.compile(r"'|cannot|gimme|gonna|gotta|lemme|wanna")
    _BATCH = 2000  # NLTK's patterns have a time limit.

    def rewrite(self, words: str) -> str:
        words = self._CURLY_APOSTROPHE.sub("'", unicodedata.normalize("NFC", words))
        lines = self._NOT_WORD.sub(_combining_marks, words).lower().split("\n")
        places = [place for place, word in enumerate(lines) if self._MAY_SPLIT.search(word)]
        for start in range(0, len(places), self._BATCH):
            batch = places[start : start + self._BATCH]
            tokens = _nltk().tokenize("".join(f"| {lines[place]} " for place in batch) + "|")
            for place, split in zip(batch, " ".join(tokens).split("|")[1:-1], strict=True):
                lines[place] = split
        return "\n".join(lines)


def _combining_marks(match: re.Match[str]) -> str:
    """The marks at the start of a run of non-word characters, if they belong to a letter."""
    run, start, count = match[0], match.start(), 0
    if run[0] < "\x80" or start == 0 or match.string[start - 1] in "\n'":
        return ""
    while count < len(run) and unicodedata.category(run[count])[0] == "M":
        count += 1
    return run[:count]


@cache
def _nltk() -> Any:
    from nltk.tokenize import NLTKWordTokenizer

    return NLTKWordTokenizer()


TOKENIZERS: dict[str, type[Tokenizer]] = {
    kind.name: kind for kind in (Tokenizer, Words, Characters)
}


def tokenizer_named(name: str) -> Tokenizer:
    if name not in TOKENIZERS:
        raise OptionError(f"--tokenizer: {name!r} is not one of {', '.join(TOKENIZERS)}")
    return TOKENIZERS[name]()


_CJK = "\u3041-\u30ff\u3400-\u9fff\U00020000-\U0002ffff"
_UNSPACED = re.compile(rf"[{_CJK}](?:[{_CJK}]{{4,}}|[{_CJK}]*[，。！？、][{_CJK}，。！？、]*)")


def unspaced_share(block: Block) -> float:
    """Roughly, the share of a block that is Chinese or Japanese with no spaces between words."""
    if block.tokenized or block.data.isascii():
        return 0.0
    stride = max(1024, len(block.data) // 8)
    sample = b" ".join(block.data[at : at + 1024] for at in range(0, len(block.data), stride))
    text = sample.replace(b"__eou__", b" ").decode(errors="ignore")
    return sum(map(len, _UNSPACED.findall(text))) / max(1, len("".join(text.split())))
