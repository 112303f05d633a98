"""Tokens for telling whether two texts say the same, however each was typeset or tokenized.

Python looks at each distinct character once, and a kernel rewrites the text from that.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from tallygram.runtime.arrays import Array, Bytes, Ids, offsets_of
from tallygram.runtime.jit import kernel, load8, store8, unsigned
from tallygram.text import scanner
from tallygram.text.blocks import Block
from tallygram.text.items import IdBlock
from tallygram.text.tokenizers.base import Tokenizer
from tallygram.text.tokens import Tokens
from tallygram.text.unicode_forms import normalized
from tallygram.text.vocabulary import PADDING, Vocabulary, padded

# A character parts tokens, is part of one, is one, or belongs to the character before it.
_GAP, _LETTER, _ALONE, _MARK = range(4)
_CHARACTER = np.dtype([("start", "u4"), ("bytes", "u2"), ("kind", "u2")])  # by code point
_MARKERS = re.compile(b"__eou__"), re.compile(b"</?s>")  # Apart, each is found by its first byte.
_CERTAIN_GAP, _PIECE_BYTES = re.compile(b"[\0\n ]"), 1 << 18
_SPACE = ord(" ")
_UNSPACED_SCRIPTS = (
    "CJK ", "IDEOGRAPHIC ", "HIRAGANA ", "KATAKANA", "BOPOMOFO ", "YI ", "THAI ", "LAO ", "KHMER ",
    "MYANMAR ",
)  # fmt: skip
_GAPS_BY_USE = (
    "\u02bc\u200b"  # Unicode has this apostrophe as a letter, and this space as a format.
)


def _is_in_words(character: str) -> bool:
    return unicodedata.category(character)[0] in "LNM" and character not in _GAPS_BY_USE


@cache
def _folded(code: int) -> tuple[int, bytes]:
    """A character's kind, and what it becomes."""
    character = chr(code)
    if character in "\0\r\n":
        return _GAP, character.encode()
    category = unicodedata.category(character)
    is_invisible = category == "Cf" or "VARIATION SELECTOR" in unicodedata.name(character, "")
    if is_invisible and character not in _GAPS_BY_USE:
        return _MARK, b""
    form = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    spelling = "".join(part if _is_in_words(part) else " " for part in form).encode()
    if not _is_in_words(form[0]):
        return _GAP, b" "
    if unicodedata.category(form[0])[0] == "M":
        return _MARK, spelling
    if unicodedata.name(form[0], "").startswith(_UNSPACED_SCRIPTS):
        return _ALONE, spelling
    return (_LETTER, spelling) if _is_in_words(character) else (_GAP, b" ")  # ™ is no "tm".


@kernel
def _count_characters(codes: Ids, counts: Ids) -> None:
    for code in codes:
        counts[code] += 1


@kernel
def _rewrite(codes: Ids, characters: Array, spellings: Bytes, out: Bytes) -> int:
    """Write each character's spelling, with spaces where tokens part. Return the bytes written."""
    used, previous = 0, _GAP
    for code in codes:
        kind, start, size = characters[code].kind, characters[code].start, characters[code].bytes
        if kind != _MARK:
            out[unsigned(used)] = _SPACE
            used += (kind == _ALONE) | (previous == _ALONE)
            previous = kind
        elif previous == _GAP:  # It goes with the symbol that it marks.
            out[unsigned(used)] = _SPACE
            used += 1
            continue
        store8(out, used, load8(spellings, start))
        if size > 8:  # Seldom, so this spares setting up the loop.
            for offset in range(8, size, 8):
                store8(out, used + offset, load8(spellings, start + offset))
        used += size
    return used


def _pieces(data: bytes) -> Iterator[bytes]:
    """Folding takes up to twelve times a text's size, so it is done in pieces that end in a gap."""
    start = 0
    while start < len(data):
        gap = _CERTAIN_GAP.search(data, start + _PIECE_BYTES)
        end = gap.end() if gap else len(data)
        yield data[start:end]
        start = end


def _fold(data: bytes) -> bytes:
    codes = np.frombuffer(data.decode().encode("utf-32-le"), np.uint32)
    counts = np.zeros(int(codes.max()) + 1, np.uint32)
    _count_characters(codes, counts)
    present = np.flatnonzero(counts > 0)
    kinds, spellings = zip(*map(_folded, present.tolist()), strict=True)
    sizes, characters = np.array(list(map(len, spellings))), np.empty(len(counts), _CHARACTER)
    characters["kind"][present], characters["bytes"][present] = kinds, sizes
    characters["start"][present] = offsets_of(sizes)[:-1]
    out = np.empty(counts[present] @ (sizes + 1) + len(PADDING), np.uint8)
    folded = out[: _rewrite(codes, characters, padded(b"".join(spellings)), out)].tobytes()
    if sizes[np.equal(kinds, _MARK)].any():
        return normalized("NFD", folded.decode()).encode()  # Marks have an order.
    return folded


class Folding(Tokenizer):
    """Runs of letters and digits, without case. In scripts without spaces, single characters."""

    name = "folding"
    joins_forms = False

    def tokenize(self, block: Block, known: Vocabulary | None = None) -> Tokens:
        """Lists of tokens are folded too, or they would match no text."""
        return super().tokenize(
            block if isinstance(block, IdBlock) else replace(block, tokenized=False)
        )

    def tokenize_text(self, block: Block, known: Vocabulary | None) -> Tokens:
        data = block.data
        for marker in _MARKERS:
            data = marker.sub(b" ", data)
        return scanner.scan(
            b"".join(map(_fold, _pieces(data))), scanner.ITEMS if block.items else 0
        )
