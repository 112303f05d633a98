"""Sentences to SentencePiece's pieces, and the normalisation that CCNet applies first."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from tallygram.runtime.errors import TallygramError, import_extra

_BYTE_PIECE = re.compile("<0x[0-9A-F]{2}>")

# CCNet's models were trained with exactly these replacements, by what they become.
_PUNCTUATION = {
    '"': "«»“”„《》「」", "'": "´’", ",": "、，", ".": "。", ". ": "．", "...": "…", ":": "∶：",
    ";": "；", "?": "？", "!": "！", "(": "（", ")": "）", "[": "【", "]": "】", "<": "\u3008",
    ">": "\u3009", "-": "–━►", " - ": "—", "~": "～", "%": "％",
}  # fmt: skip


class _Replacements(dict[int, str]):
    """A table for `str.translate` that works out each character when it is first seen."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        plain = (new for new, old in _PUNCTUATION.items() if character in old)
        by_category = {"Mn": "", "Cc": "", "Nd": "0"}
        self[code] = by_category.get(unicodedata.category(character), next(plain, character))
        return self[code]


_REPLACEMENTS = _Replacements()


def ccnet_normalized(text: str) -> str:
    """Lower case, no accents, 0 for digits, ASCII punctuation, and no controls or line ends."""
    return unicodedata.normalize("NFD", text.strip().lower()).translate(_REPLACEMENTS)


@lru_cache(maxsize=4)
def processor(model: bytes) -> Any:
    sentencepiece = import_extra("sentencepiece", "sentencepiece")
    loaded = sentencepiece.SentencePieceProcessor()
    try:
        loaded.LoadFromSerializedProto(model)
    except (RuntimeError, ValueError, OSError):
        raise TallygramError("not a SentencePiece model. Its name often ends in .model.") from None
    return loaded


def split_into_pieces(model: bytes, texts: list[str]) -> list[str]:
    """For each text, its pieces with spaces between them."""
    encoded = processor(model).encode(texts, out_type=str, num_threads=1) if texts else []
    return [" ".join(pieces).replace("\n", " ").replace("\r", " ") for pieces in encoded]


def spelled_size(pieces: str) -> int:
    """How many bytes of normalised text these pieces stand for, leaving spaces out."""
    return len(b"".join(_BYTE_PIECE.sub("b", pieces).replace("▁", "").encode().split()))


def pieces_to_text(pieces: str) -> str:
    """Pieces without spaces between them, as text."""
    data = re.sub(
        _BYTE_PIECE.pattern.encode(),
        lambda match: bytes([int(match[0][1:-1], 16)]),
        pieces.encode(errors="replace"),
    )
    return " ".join(data.decode(errors="replace").replace("▁", " ").split())
