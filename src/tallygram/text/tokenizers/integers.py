"""`ids`: whole numbers from another tokenizer. A number's word is its digits."""

import re

import numpy as np

from tallygram.runtime.arrays import Bytes, Ids, Ints
from tallygram.runtime.digits import write_integer
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.jit import kernel, signed
from tallygram.text import scanner
from tallygram.text.blocks import Block
from tallygram.text.items import Sentence
from tallygram.text.tokenizers.base import Tokenizer
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import MARKERS, PADDING, UNK, Vocabulary, as_lines

_ID = re.compile(r"0|[1-9][0-9]*|<unk>")
_IDS = re.compile(rf"(?:(?:{_ID.pattern})(?:[ \n]|\Z))*")
_LONGEST_LINE = len(f"{2**63}\n")
_NEWLINE = ord("\n")


@kernel
def _write_lines(numbers: Ints, out: Bytes) -> int:
    used = signed(0)
    for number in numbers:
        used = write_integer(out, used, number, signed(1)) + 1
        out[used - 1] = _NEWLINE
    return int(used)


def _check(block: Block, tokens: Tokens, some_words: bytes) -> None:
    """If one of these words is no id, say where the first such token is."""
    if _IDS.fullmatch(some_words.decode()):
        return
    words = tokens.strings().to_array()
    place = next(
        n for n, word in enumerate(words) if word not in MARKERS and not _ID.fullmatch(word)
    )
    sentence = np.searchsorted(tokens.offsets, [place], "right") - 1
    raise TallygramError(
        f"{block.name}, {'item' if block.items and block.item_lines is None else 'line'} "
        f"{block.numbers(tokens.lines[sentence])[0]}: {words[place][:40]!r} is not a token id. "
        "The tokenizer ids takes whole numbers with spaces between them, such as 464 3290 13."
    )


class Integers(Tokenizer):
    name = "ids"
    joins_forms = False
    has_spellings = False

    def spell(self, codes: Ints) -> bytes:
        out = np.empty(_LONGEST_LINE * len(codes), np.uint8)
        return out[: _write_lines(codes, out)].tobytes()

    def encode(self, block: Block, vocabulary: Vocabulary) -> tuple[Tokens, Ids]:
        tokens, ids = super().encode(block, vocabulary)
        _check(block, tokens, tokens.lines_of(np.flatnonzero(ids == UNK)))
        return tokens, ids

    def encode_afresh(self, block: Block) -> tuple[Vocabulary, Ids]:
        tokens = self.tokenize(block)
        words, ids = tokens.distinct()
        if tokens.numbered is None:
            _check(block, tokens, words.lines.removeprefix(as_lines(MARKERS)))
        return words, ids

    def scanner_input(self, sentence: Sentence, known: Vocabulary) -> tuple[bytes, int] | None:
        if not isinstance(sentence, str | list):
            return None
        text = sentence if isinstance(sentence, str) else " ".join(map(str, sentence))
        is_simple = known.has_spellings and _IDS.fullmatch(text)
        return (text.encode() + PADDING, scanner.BOUNDARIES) if is_simple else None

    def tokens_for(self, token: str, known: Vocabulary) -> list[str]:
        return [token] if _ID.fullmatch(token) else []
