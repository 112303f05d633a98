"""`sentencepiece:FILE`, and `ccnet:FILE`, which normalises first."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import TallygramError, import_extra
from tallygram.runtime.lazy import lazy
from tallygram.text import scanner
from tallygram.text.blocks import Block
from tallygram.text.items import check_tokens
from tallygram.text.scanner import scan
from tallygram.text.tokenizers.subwords import Subwords, escaped, losses, unescaped
from tallygram.text.tokens import Tokens
from tallygram.text.unicode_forms import normalized
from tallygram.text.vocabulary import Vocabulary, as_lines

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
    return normalized("NFD", text.strip().lower()).translate(_REPLACEMENTS)


@lru_cache(maxsize=4)
def _processor(model: bytes) -> Any:
    sentencepiece = import_extra("sentencepiece")
    loaded = sentencepiece.SentencePieceProcessor()
    try:
        loaded.LoadFromSerializedProto(model)
    except (RuntimeError, ValueError, OSError):
        raise TallygramError("not a SentencePiece model. Its name often ends in .model.") from None
    return loaded


class SentencePiece(Subwords):
    """It sees whole sentences, since ties break by what came before."""

    name = "sentencepiece"
    needs_file = True
    memory_per_byte = 90

    _UNKNOWN = re.compile(r"\s*(?<!\S)<unk>(?!\S)\s*")

    @classmethod
    def from_file(cls, name: str) -> "SentencePiece":
        import_extra("sentencepiece")
        data = Path(name).read_bytes()
        try:
            _processor(data)
        except TallygramError as error:
            raise TallygramError(f"{name}: {error}") from None
        return cls(data)

    @lazy
    def loses(self) -> str:
        return losses(lambda one, other: self._pieces([one]) != self._pieces([other]))

    def _pieces(self, texts: list[str]) -> list[list[str]]:
        """As strings, since the id of an unknown piece would not say how it is spelled."""
        return _processor(self.data).encode(texts, out_type=str, num_threads=1) if texts else []

    def split(self, texts: list[str]) -> list[list[str]]:
        return [list(map(escaped, pieces)) for pieces in self._pieces(texts)]

    def refine(self, written: Tokens, known: Vocabulary | None) -> Tokens:
        texts = written.sentences()
        sentences = self._pieces(texts)
        for place, text in enumerate(texts):
            if "<unk>" in text:
                first, *others = self._pieces(self._UNKNOWN.split(text))
                sentences[place] = [*first, *chain.from_iterable(["<unk>", *p] for p in others)]
        return _as_tokens(sentences, written)

    def tokens_for(self, token: str, known: Vocabulary) -> list[str]:
        check_tokens([token])
        processor, made = _processor(self.data), self.split([token])[0]
        is_piece = processor.piece_to_id(token) != processor.unk_id()
        return [token] if is_piece or token in made else made

    def join(self, tokens: Sequence[str]) -> str:
        return " ".join(unescaped("".join(tokens)).replace("▁", " ").split())


def _as_tokens(sentences: list[list[str]], written: Tokens) -> Tokens:
    code_of: defaultdict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, chain.from_iterable(sentences)), np.uint32)
    sizes = np.fromiter(map(len, sentences), np.int64)

    def spell(codes: Ints) -> bytes:
        return as_lines(map(escaped, np.array(list(code_of), object)[codes]))

    return Tokens.of_codes(codes, sizes, spell, written.lines, written)


class CCNet(SentencePiece):
    name = "ccnet"

    @property
    def loses(self) -> str:
        return "case, accents and digits"

    def _pieces(self, texts: list[str]) -> list[list[str]]:
        return super()._pieces(list(map(ccnet_normalized, texts)))

    def tokenize_text(self, block: Block, known: Vocabulary | None) -> Tokens:
        """As in CCNet, a document is one sentence, whatever line ends or markers it holds."""
        if not block.items:
            return super().tokenize_text(block, known)
        flat = block.data.replace(b"\n", b" ").replace(b"\r", b" ")
        written = scan(flat, scanner.UNICODE | scanner.SKIP_BOM | scanner.ITEMS)
        documents = block.data.split(b"\0")
        texts = [documents[item].decode() for item in written.lines.tolist()]
        return _as_tokens(self._pieces(texts), written)
