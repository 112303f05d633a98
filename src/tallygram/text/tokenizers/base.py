"""What every tokenizer does, and the two that only split on white space."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import ClassVar

import numpy as np

from tallygram.runtime.arrays import Ids, Ints
from tallygram.runtime.errors import OptionError, TallygramError, option
from tallygram.text import scanner, unicode_forms
from tallygram.text.blocks import Block
from tallygram.text.fit import LostTokenizer
from tallygram.text.items import IdBlock, Sentence, Token, check_tokens, joined_tokens
from tallygram.text.scanner import scan
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import MARKERS, PADDING, UNK, Vocabulary


@dataclass(frozen=True)
class Tokenizer:
    """`whitespace`: words as written."""

    data: bytes = field(default=b"", repr=False)  # whatever must travel with a model
    suspected: LostTokenizer | None = field(default=None, compare=False)  # if it is only a default

    name: ClassVar[str] = "whitespace"
    rules: ClassVar[int] = scanner.PROSE
    needs_file: ClassVar[bool] = False
    joins_forms: ClassVar[bool] = True  # a word in NFC and in NFD is one word
    has_spellings: ClassVar[bool] = True  # whether tokens are text, and not numbers that name it
    memory_per_byte: ClassVar[int] = 13  # of a long line while it becomes ids: measured, at worst

    @classmethod
    def from_file(cls, name: str) -> "Tokenizer":
        raise NotImplementedError

    @property
    def loses(self) -> str:
        """Besides white space. If anything, its bits are no code length."""
        return ""

    @property
    def keeps_spaces(self) -> bool:
        """Whether a run of white space inside a sentence is kept, byte for byte."""
        return False

    def fixed_vocabulary(self) -> bytes:
        """Tokens that a model knows even if its text lacks them, each followed by a line end."""
        return b""

    def spelling_as(self, lexicon: Iterable[str]) -> "Tokenizer":
        """A tokenizer that spells these words as they are here, if this one can be taught to."""
        return self

    # Blocks

    def encode(self, block: Block, vocabulary: Vocabulary) -> tuple[Tokens, Ids]:
        """A block's tokens, and their ids in a finished vocabulary."""
        tokens = self.tokenize(block, vocabulary)
        ids = vocabulary.look_up(*tokens.located)
        if self.joins_forms and not block.data.isascii():
            tokens, ids = unicode_forms.with_known_forms(tokens, ids, vocabulary)
        return tokens, ids

    def encode_afresh(self, block: Block) -> tuple[Vocabulary, Ids]:
        """For training: a block's own words in order of first sight, and its tokens' ids there."""
        return self.tokenize(block).distinct()

    def tokenize(self, block: Block, known: Vocabulary | None = None) -> Tokens:
        """`known` holds words that stay whole under `whitespace`, whatever spaces they hold."""
        if isinstance(block, IdBlock):
            filled = np.flatnonzero(block.sizes)
            return Tokens.of_codes(block.values, block.sizes[filled], self.spell, filled)
        block.check()
        if block.tokenized:
            return scan(block.data, scanner.BOUNDARIES | scanner.ITEMS)
        return self.tokenize_text(block, known)

    def tokenize_text(self, block: Block, known: Vocabulary | None) -> Tokens:
        return scan(block.data, self.rules | (scanner.ITEMS if block.items else 0), known)

    def spell(self, codes: Ints) -> bytes:
        """The tokens that these numbers stand for, each followed by a line end."""
        raise OptionError(
            f"these tokens are numbers, which the tokenizer {self.name} does not take. "
            f"For a model of token ids, give {option('tokenizer', 'ids')}."
        )

    # Single sentences and tokens

    def scanner_input(self, sentence: Sentence, known: Vocabulary) -> tuple[bytes, int] | None:
        """Padded text and rules from which `scan_ids_into` gets what `encode` would.

        That spares a block. None if the sentence needs one.
        """
        if isinstance(sentence, str):
            text, rules = self.scannable(sentence, known)
        elif type(sentence) is list and sentence and type(sentence[0]) is str:
            text, rules = joined_tokens(sentence), scanner.BOUNDARIES
        else:
            return None
        if text is None or "\0" in text or not known.has_spellings:
            return None
        if text.isascii() or not self.joins_forms or unicode_forms.words_are_settled(text, known):
            try:
                return text.encode() + PADDING, rules
            except UnicodeEncodeError:  # a lone surrogate
                pass
        return None

    def scannable(self, sentence: str, known: Vocabulary) -> tuple[str | None, int]:
        """Text and rules with which scanning alone tokenizes a sentence, if there are any."""
        return sentence, self.rules

    def ids_of(self, tokens: Sequence[Token], vocabulary: Vocabulary) -> list[int]:
        """An id for each given token. One that this tokenizer never makes is mended or refused."""
        try:
            ids = list(map(vocabulary.id_of, tokens))  # type: ignore[arg-type]
        except TypeError:
            ids = [UNK] * len(tokens)
        if UNK in ids:
            pairs = zip(ids, tokens, strict=True)
            return [known or self._mended_id(token, vocabulary) for known, token in pairs]
        return ids

    def _mended_id(self, token: Token, vocabulary: Vocabulary) -> int:
        if isinstance(token, Integral) and token >= 0:
            return vocabulary.id_of(self.spell(np.array([token], np.int64))[:-1].decode())
        if not isinstance(token, str):
            raise TypeError(f"a token is a string or an id from 0 up, not {token!r}")
        if token in MARKERS or token in vocabulary:
            return vocabulary.id_of(token)
        made = self.tokens_for(token, vocabulary)
        if len(made) != 1:
            raise TallygramError(
                f"{token!r} is not a token of this model's tokenizer, {self.name}, "
                f"which makes {made or 'nothing'} of it. Pass such tokens instead."
            )
        return vocabulary.id_of(made[0])

    def tokens_for(self, token: str, known: Vocabulary) -> list[str]:
        """What an unknown string that was given as one token really is."""
        check_tokens([token])
        return [unicode_forms.known_form(token, known) if self.joins_forms else token]

    # Back to text

    def written_words(self, tokens: Tokens) -> tuple[Tokens, Ints]:
        """The words as written, and for each token the place of its word among them."""
        made = 1 if tokens.made is None else tokens.made
        written = tokens.written or tokens
        return written, np.arange(len(written.keys)).repeat(made)

    def join(self, tokens: Sequence[str]) -> str:
        """Tokens as text for people to read."""
        return " ".join(tokens)


class Ascii(Tokenizer):
    """`ascii`: whatever stands between ASCII white space, as in KenLM."""

    name = "ascii"
    rules = scanner.ASCII_PROSE
    joins_forms = False


class Rewriting(Tokenizer):
    """A tokenizer that makes its tokens from the words or sentences that the scanner found."""

    joins_forms = False

    def split(self, texts: list[str]) -> list[list[str]]:
        """The tokens of sentences that hold no markers."""
        raise NotImplementedError

    def refine(self, written: Tokens, known: Vocabulary | None) -> Tokens:
        raise NotImplementedError

    def as_known(self, text: str, known: Vocabulary) -> str:
        """The text, with each word that has several spellings in one that the model knows."""
        return text

    def tokenize_text(self, block: Block, known: Vocabulary | None) -> Tokens:
        return self.refine(super().tokenize_text(block, None), known)

    def scannable(self, sentence: str, known: Vocabulary) -> tuple[str | None, int]:
        text = self.as_known(sentence.strip(" "), known)
        is_simple = text and text.isprintable() and "<" not in text and "__eou__" not in text
        return " ".join(self.split([text])[0]) if is_simple else None, scanner.ONE_SENTENCE
