"""`chars`: each character, with ▁ between words."""

from collections.abc import Sequence
from dataclasses import replace
from unicodedata import is_normalized
from weakref import WeakKeyDictionary

import numpy as np

from tallygram.runtime.arrays import Ids, Ints
from tallygram.text import scanner
from tallygram.text.blocks import Block
from tallygram.text.scanner import scan
from tallygram.text.tokenizers.base import Tokenizer
from tallygram.text.tokens import Tokens
from tallygram.text.unicode_forms import with_known_characters
from tallygram.text.vocabulary import UNK, Vocabulary

SPACE = "▁"
_UNSPACED = scanner.PROSE | scanner.CHARACTERS
_SPACED = _UNSPACED | scanner.SPACE_TOKENS

_alphabets: WeakKeyDictionary[Vocabulary, tuple[int, set[str]]] = WeakKeyDictionary()


def _alphabet(vocabulary: Vocabulary) -> tuple[int, set[str]]:
    """The rules for a model, and characters that are never rewritten in a text in NFC.

    A model without ▁, such as one of Chinese, has nothing to say about spaces.
    """
    if vocabulary not in _alphabets:
        known = vocabulary.words.tolist() if vocabulary.has_spellings else []
        _alphabets[vocabulary] = _SPACED if SPACE in vocabulary else _UNSPACED, {" ", *known}
    return _alphabets[vocabulary]


class Characters(Tokenizer):
    name = "chars"
    joins_forms = False
    memory_per_byte = 32

    def _scan(self, block: Block, known: Vocabulary | None) -> Tokens:
        rules = _SPACED if known is None else _alphabet(known)[0]
        return scan(block.data, rules | (scanner.ITEMS if block.items else 0))

    def _in_known_forms(self, block: Block, known: Vocabulary | None) -> Tokens:
        text = with_known_characters(block.data.decode(), () if known is None else known)
        tokens = self._scan(replace(block, data=text.encode()), known)
        return replace(tokens, written=super().tokenize_text(block, None))

    def tokenize_text(self, block: Block, known: Vocabulary | None) -> Tokens:
        is_composed = block.data.isascii() or is_normalized("NFC", block.data.decode())
        return self._scan(block, known) if is_composed else self._in_known_forms(block, known)

    def encode(self, block: Block, vocabulary: Vocabulary) -> tuple[Tokens, Ids]:
        """Text in NFC is rewritten too, if the model may know only the parts of a character."""
        tokens, ids = super().encode(block, vocabulary)
        if block.tokenized or tokens.written or block.data.isascii():
            return tokens, ids
        if is_normalized("NFD", tokens.lines_of(np.flatnonzero(ids == UNK)).decode()):
            return tokens, ids
        tokens = self._in_known_forms(block, vocabulary)
        return tokens, vocabulary.look_up(*tokens.located)

    def scannable(self, sentence: str, known: Vocabulary) -> tuple[str | None, int]:
        rules, settled = _alphabet(known)
        if sentence.isascii() or (is_normalized("NFC", sentence) and settled.issuperset(sentence)):
            return sentence, rules
        return with_known_characters(sentence, known), rules

    def tokens_for(self, token: str, known: Vocabulary) -> list[str]:
        return [SPACE] if token.isspace() else list(with_known_characters(token, known))

    def written_words(self, tokens: Tokens) -> tuple[Tokens, Ints]:
        """As in SentencePiece, ▁ belongs to the word that follows it."""
        starts, ends = tokens.spans.T
        begins_word = starts == ends  # Markers and ▁ span nothing.
        begins_word[1:] |= starts[1:] != ends[:-1]
        begins_word[tokens.offsets[:-1] + 1] = True
        return scan(tokens.sentence_lines(), scanner.UNICODE), np.cumsum(begins_word) - 1

    def join(self, tokens: Sequence[str]) -> str:
        return "".join(tokens).replace(SPACE, " ").strip(" ")
