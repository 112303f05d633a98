"""Tokenizers that cut whole sentences into pieces of words, and the simplest of them: `bytes`."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from tallygram.runtime.arrays import Array, Ints, group_numbers, offsets_of
from tallygram.runtime.errors import TallygramError
from tallygram.text import scanner
from tallygram.text.tokenizers.base import Rewriting
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import Vocabulary, as_lines

# What would part a token, end a sentence, or be <unk> to KenLM.
_RESERVED = re.compile(r"[\0\t-\r ]|^<(?=(?:/?s|UNK)>\Z)|_(?=_eou__)")
_ESCAPE = re.compile(rb"<(?:0x|U\+00)([0-9A-F]{2})>")
# White space as SentencePiece and byte-level tokenizers write it.
_SPACE_SIGNS = re.compile(r"[▁ĠĉċČ]|<(?:0x|U\+00)(?:20|0[9A-D])>")
# What a tokenizer loses if it gives both texts the same tokens.
_MINIMAL_PAIRS = {
    "case": ("A", "a"),
    "the spaces around punctuation": ("a.", "a ."),
    "rare characters": ("\U00013000", "\U00013001"),
    "ligatures and full-width forms": ("ﬁ？", "fi?"),
}


def losses(tells_apart: Callable[[str, str], bool]) -> str:
    return ", ".join(name for name, pair in _MINIMAL_PAIRS.items() if not tells_apart(*pair))


@lru_cache(1 << 16)
def escaped(token: str) -> str:
    """A token as a word that ARPA files can hold: a line feed is <U+000A>."""
    return _RESERVED.sub(lambda match: f"<U+{ord(match[0]):04X}>", token) or "<empty>"


def unescaped(tokens: str) -> str:
    """Also joins pieces such as <0xE4> into characters."""
    data = _ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), tokens.encode(errors="replace"))
    return data.decode(errors="replace")


def _spelled_size(pieces: str) -> int:
    """How many bytes of normalised text these pieces stand for, leaving spaces out."""
    return len(_ESCAPE.sub(b"?", _SPACE_SIGNS.sub("", pieces).encode()))


class Subwords(Rewriting):
    def written_words(self, tokens: Tokens) -> tuple[Tokens, Ints]:
        """However a word is cut, its pieces spell the same. A piece goes where it starts."""
        written = tokens.written
        if written is None:
            return super().written_words(tokens)
        words, parts = written.strings(), tokens.strings()
        word_sizes = [_spelled_size("".join(pieces)) for pieces in self.split(list(words.values))]
        part_sizes = list(map(_spelled_size, parts.values))
        word_starts = offsets_of(np.array(word_sizes)[words.codes])
        part_starts = offsets_of(np.array(part_sizes)[parts.codes])
        sentence = group_numbers(tokens.offsets)
        begin, end = written.offsets[:-1], written.offsets[1:] - 1
        shift = word_starts[begin + 1] - part_starts[tokens.offsets[:-1] + 1]
        origins = np.searchsorted(word_starts, part_starts[:-1] + shift[sentence], "right") - 1
        origins = origins.clip(begin[sentence] + 1, end[sentence] - 1)
        origins[tokens.offsets[:-1]], origins[tokens.offsets[1:] - 1] = begin, end
        return written, origins


class FixedSubwords(Subwords):
    """Numbers the tokens of a fixed list, and sees the white space inside a sentence."""

    rules = scanner.ASCII_PROSE

    def spellings(self) -> Array:
        """Each token, by its number."""
        raise NotImplementedError

    def number(self, texts: list[str]) -> tuple[Array, Ints]:
        """The numbers of the texts' tokens, and how many each text has."""
        raise NotImplementedError

    def fixed_vocabulary(self) -> bytes:
        return as_lines(word for word in self.spellings().tolist() if word != "<unk>")

    def spell(self, codes: Ints) -> bytes:
        spellings = self.spellings()
        if codes.max(initial=0) >= len(spellings):
            raise TallygramError(
                f"the id {codes.max()} is not among the {len(spellings):,} of the tokenizer "
                f"{self.name}. Was the text encoded with another?"
            )
        return as_lines(spellings[codes].tolist())

    def split(self, texts: list[str]) -> list[list[str]]:
        codes, sizes = self.number(texts)
        tokens, offsets = self.spellings()[codes].tolist(), offsets_of(sizes).tolist()
        return [tokens[start:end] for start, end in pairwise(offsets)]

    def refine(self, written: Tokens, known: Vocabulary | None) -> Tokens:
        codes, sizes = self.number(written.sentences())
        return Tokens.of_codes(codes, sizes, self.spell, written.lines, written)


_BYTES = np.array([chr(b) if 32 < b < 127 else f"<0x{b:02X}>" for b in range(256)], object)


class Utf8Bytes(FixedSubwords):
    """`bytes`: visible ASCII stands for itself, and the rest is written as <0x20>."""

    name = "bytes"
    memory_per_byte = 36

    @property
    def keeps_spaces(self) -> bool:
        return True

    def spellings(self) -> Array:
        return _BYTES

    def number(self, texts: list[str]) -> tuple[Array, Ints]:
        encoded = list(map(str.encode, texts))
        return np.frombuffer(b"".join(encoded), np.uint8), np.fromiter(map(len, encoded), np.int64)

    def tokens_for(self, token: str, known: Vocabulary) -> list[str]:
        return [token] if token in _BYTES else self.split([token])[0]

    def join(self, tokens: Sequence[str]) -> str:
        data = (
            int(token[3:5], 16) if len(token) > 1 else ord(token)
            for token in tokens
            if token in _BYTES
        )
        return bytes(data).decode(errors="replace").replace("\n", " ").replace("\r", " ")
