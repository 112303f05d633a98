"""`chars`: each character, with ▁ between words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from unicodedata import is_normalized
from weakref import WeakKeyDictionary

import numpy as np

from tallygram.runtime.arrays import Ids, Ints
from tallygram.text import scanner
from tallygram.text.blocks import Block
from tallygram.text.fit import CJK_CHARACTER
from tallygram.text.scanner import scan
from tallygram.text.tokenizers.base import Tokenizer
from tallygram.text.tokens import Tokens
from tallygram.text.unicode_forms import with_known_characters
from tallygram.text.vocabulary import UNK, Vocabulary, short_key

SPACE = "▁"
_UNSPACED = scanner.PROSE | scanner.CHARACTERS
_SPACED = _UNSPACED | scanner.SPACE_TOKENS


class CharacterSet(NamedTuple):
    """What a model of characters knows."""

    space: str  # its token for the space between words; "" if it has none, as in Chinese
    characters: set[str]

    @property
    def rules(self) -> int:
        return _SPACED if self.space else _UNSPACED


_character_sets: WeakKeyDictionary[Vocabulary, CharacterSet] = WeakKeyDictionary()


def character_set_of(vocabulary: Vocabulary) -> CharacterSet:
    """Other toolkits write a space as <space> or |. Among Chinese characters, | is just a sign."""
    if vocabulary not in _character_sets:
        known = vocabulary.words.tolist() if vocabulary.has_spellings else []
        is_chinese = "的" in vocabulary or CJK_CHARACTER.search("".join(known))
        spaces = (SPACE, "<space>") if is_chinese else (SPACE, "<space>", "|")
        space = next(filter(vocabulary.__contains__, spaces), "")
        _character_sets[vocabulary] = CharacterSet(space, {" ", *known})
    return _character_sets[vocabulary]


class Characters(Tokenizer):
    name = "chars"
    joins_forms = False
    memory_per_byte = 32

    def _scan(self, block: Block, known: Vocabulary | None) -> Tokens:
        known_set = CharacterSet(SPACE, set()) if known is None else character_set_of(known)
        tokens = scan(block.data, known_set.rules | (scanner.ITEMS if block.items else 0))
        if known_set.space not in (SPACE, ""):
            tokens.keys[tokens.keys == scanner.SPACE_KEY] = short_key(known_set.space)
        return tokens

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
        space, settled = known_set = character_set_of(known)
        rules = known_set.rules
        if space not in (SPACE, ""):  # The scanner alone writes no other.
            return None, rules
        if sentence.isascii() or (is_normalized("NFC", sentence) and settled.issuperset(sentence)):
            return sentence, rules
        return with_known_characters(sentence, known), rules

    def tokens_for(self, token: str, known: Vocabulary) -> list[str]:
        space = character_set_of(known).space or SPACE
        return [space] if token.isspace() else list(with_known_characters(token, known))

    def written_words(self, tokens: Tokens) -> tuple[Tokens, Ints]:
        """As in SentencePiece, ▁ belongs to the word that follows it."""
        starts, ends = tokens.spans.T
        begins_word = starts == ends  # Markers and ▁ span nothing.
        begins_word[1:] |= starts[1:] != ends[:-1]
        begins_word[tokens.offsets[:-1] + 1] = True
        return scan(tokens.sentence_lines(), scanner.UNICODE), np.cumsum(begins_word) - 1

    def join(self, tokens: Sequence[str]) -> str:
        return "".join(tokens).replace(SPACE, " ").replace("<space>", " ").strip(" ")
