"""Turn a block's sentences into tokens."""

import os
import re
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tallygram.runtime.arrays import Ids, Ints, group_numbers, offsets_of, ranges
from tallygram.runtime.errors import OptionError, TallygramError, import_extra
from tallygram.text import scanner
from tallygram.text.blocks import Block
from tallygram.text.items import joined_tokens
from tallygram.text.scanner import Tokens, scan
from tallygram.text.tokenizers import pieces
from tallygram.text.vocabulary import MARKERS, Vocabulary, as_lines


@dataclass(frozen=True)
class Tokenizer:
    """`whitespace`: words as written."""

    data: bytes = field(default=b"", repr=False)  # whatever must travel with a model

    name: ClassVar[str] = "whitespace"
    rules: ClassVar[int] = scanner.PROSE
    scanning_is_all: ClassVar[bool] = True
    loses: ClassVar[str] = ""  # besides white space. If anything, its bits are no code length.
    has_spellings: ClassVar[bool] = True  # whether tokens are text, and not numbers that name it
    memory_per_byte: ClassVar[int] = 24  # of a long line, while it becomes ids

    def tokenize(self, block: Block, known: Vocabulary | None = None) -> Tokens:
        """`known` holds words that stay whole under `whitespace`, whatever spaces they hold."""
        block.check()
        items = scanner.ITEMS if block.items else 0
        if block.tokenized:
            return scan(block.data, scanner.BOUNDARIES | items)
        return self.refine(
            scan(block.data, self.rules | items, known if self.scanning_is_all else None)
        )

    def encode(self, block: Block, vocabulary: Vocabulary) -> tuple[Tokens, Ids]:
        """A block's tokens, and their ids in a finished vocabulary."""
        tokens = self.tokenize(block, vocabulary)
        return tokens, vocabulary.look_up(*tokens.located)

    def encode_afresh(self, block: Block) -> tuple[Vocabulary, Ids]:
        """For training: a block's own words in order of first sight, and its tokens' ids there."""
        return self.tokenize(block).distinct()

    def fixed_vocabulary(self) -> bytes:
        """Tokens that a model knows even if its text lacks them, each followed by a line end."""
        return b""

    def refine(self, written: Tokens) -> Tokens:
        return written

    def for_scanning(self, sentence: str | Sequence[str]) -> tuple[str, int] | None:
        """Text and rules with which scanning alone tokenizes a sentence. It spares a block."""
        if type(sentence) is list:
            return joined_tokens([sentence])[0], scanner.BOUNDARIES
        if not isinstance(sentence, str):
            return None
        if self.scanning_is_all:
            return sentence, self.rules
        text = sentence.strip(" ")
        if text and text.isprintable() and "<" not in text and "__eou__" not in text:
            return self.split([text])[0], scanner.ONE_SENTENCE
        return None

    def split(self, texts: list[str]) -> list[str]:
        """Where scanning is not all: for sentences without markers, their tokens with spaces."""
        raise NotImplementedError

    def written_words(self, tokens: Tokens) -> tuple[Tokens, Ints]:
        """The words as written, and for each token the place of its word among them."""
        if tokens.written is None:
            return tokens, np.arange(len(tokens.keys))
        return tokens.written, self.origins(tokens, tokens.written)

    def origins(self, tokens: Tokens, written: Tokens) -> Ints:
        raise NotImplementedError

    def join(self, tokens: Sequence[str]) -> str:
        """Tokens as text for people to read."""
        return " ".join(tokens)


class Characters(Tokenizer):
    """`chars`: each character, with ▁ between words."""

    name = "chars"
    rules = scanner.PROSE | scanner.CHARACTERS | scanner.SPACE_TOKENS

    def written_words(self, tokens: Tokens) -> tuple[Tokens, Ints]:
        """As in SentencePiece, ▁ belongs to the word that follows it."""
        begins_word = tokens.spans[:, 0] == tokens.spans[:, 1]  # Markers and ▁ span nothing.
        begins_word[tokens.offsets[:-1] + 1] = True
        return scan(tokens.sentence_lines(), scanner.UNICODE), np.cumsum(begins_word) - 1

    def join(self, tokens: Sequence[str]) -> str:
        return "".join(tokens).replace("▁", " ").strip(" ")


class WordByWord(Tokenizer):
    """A tokenizer that looks at one written word at a time, so each distinct one is done once."""

    scanning_is_all = False

    def rewrite(self, words: str) -> str:
        """For a word on each line, its tokens on that line."""
        raise NotImplementedError

    def split(self, texts: list[str]) -> list[str]:
        return [" ".join(map(_remembering(self), text.split())) for text in texts]

    def _rewritten(self, written: Tokens) -> tuple[Tokens, Ints, Ints]:
        """The distinct words' tokens, and for each written word its first token and how many."""
        distinct = Vocabulary(room=len(written.keys) // 8)
        ids = distinct.add(*written.located)
        markers = as_lines(MARKERS)
        parts = scan(markers + self.rewrite(distinct.lines[len(markers) :].decode()).encode(), 0)
        starts, sizes = np.zeros((2, len(distinct)), np.int64)
        starts[parts.lines] = parts.offsets[:-1] + 1
        sizes[parts.lines] = np.diff(parts.offsets) - 2
        return parts, starts[ids], sizes[ids]

    def refine(self, written: Tokens) -> Tokens:
        parts, starts, sizes = self._rewritten(written)
        chosen, offsets = ranges(starts, sizes), offsets_of(sizes)[written.offsets]
        spans = parts.spans.take(chosen, axis=0)
        return Tokens(parts.text, parts.keys[chosen], spans, offsets, written.lines, written)

    def origins(self, tokens: Tokens, written: Tokens) -> Ints:
        return group_numbers(offsets_of(self._rewritten(written)[2]))


@cache
def _remembering(tokenizer: WordByWord) -> Callable[[str], str]:
    return lru_cache(1 << 16)(tokenizer.rewrite)


class Words(WordByWord):
    """`words`: drop punctuation, lower-case, and split contractions as NLTK does."""

    name = "words"
    loses = "case and punctuation"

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


class Jieba(WordByWord):
    """`jieba`: Chinese words."""

    name = "jieba"

    def rewrite(self, words: str) -> str:
        return " ".join(_jieba().cut(words))

    def written_words(self, tokens: Tokens) -> tuple[Tokens, Ints]:
        """Chinese has no spaces to go by, and these tokens are its words as written."""
        return super().written_words(replace(tokens, written=None))


@cache
def _jieba() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its own imports and patterns
        segmenter = import_extra("jieba", "chinese").Tokenizer()
    # Left to itself, it would log, and trust a cache that anyone can write in the temporary folder.
    segmenter.FREQ, segmenter.total = segmenter.gen_pfdict(segmenter.get_dict_file())
    segmenter.initialized = True
    return segmenter


class SentencePiece(Tokenizer):
    """`sentencepiece:FILE`. It sees whole sentences, since ties break by what came before."""

    name = "sentencepiece"
    scanning_is_all = False

    _UNKNOWN = re.compile(r"\s*(?<!\S)<unk>(?!\S)\s*")

    def split(self, texts: list[str]) -> list[str]:
        return pieces.split_into_pieces(self.data, texts)

    def _split_around_unknown(self, texts: list[str]) -> list[str]:
        return [
            " <unk> ".join(self.split(self._UNKNOWN.split(text))) if "<unk>" in text else split
            for text, split in zip(texts, self.split(texts), strict=True)
        ]

    def refine(self, written: Tokens) -> Tokens:
        return _as_tokens(self._split_around_unknown(written.sentences()), written)

    def origins(self, tokens: Tokens, written: Tokens) -> Ints:
        """However a word is cut, its pieces spell the same. A piece goes where it starts."""
        words, parts = written.strings(), tokens.strings()
        word_sizes = list(map(pieces.spelled_size, self.split(list(words.values))))
        part_sizes = list(map(pieces.spelled_size, parts.values))
        word_starts = offsets_of(np.array(word_sizes)[words.codes])
        part_starts = offsets_of(np.array(part_sizes)[parts.codes])
        sentence = group_numbers(tokens.offsets)
        begin, end = written.offsets[:-1], written.offsets[1:] - 1
        shift = word_starts[begin + 1] - part_starts[tokens.offsets[:-1] + 1]
        origins = np.searchsorted(word_starts, part_starts[:-1] + shift[sentence], "right") - 1
        origins = origins.clip(begin[sentence] + 1, end[sentence] - 1)
        origins[tokens.offsets[:-1]], origins[tokens.offsets[1:] - 1] = begin, end
        return origins

    def join(self, tokens: Sequence[str]) -> str:
        return pieces.pieces_to_text("".join(tokens))


def _as_tokens(sentences: list[str], written: Tokens) -> Tokens:
    # A filler keeps a sentence without pieces from being a blank line.
    filled = scan("".join(f". {sentence}\n" for sentence in sentences).encode(), 0)
    real = np.ones(len(filled.keys), bool)
    real[filled.offsets[:-1] + 1] = False
    offsets = filled.offsets - np.arange(len(filled.offsets))
    spans = filled.spans.compress(real, axis=0)
    return Tokens(filled.text, filled.keys[real], spans, offsets, written.lines, written)


class CCNet(SentencePiece):
    """`ccnet:FILE`: CCNet's normalisation, and then SentencePiece."""

    name = "ccnet"
    loses = "case, accents and digits"

    def split(self, texts: list[str]) -> list[str]:
        return super().split(list(map(pieces.ccnet_normalized, texts)))

    def tokenize(self, block: Block, known: Vocabulary | None = None) -> Tokens:
        """As in CCNet, a document is one sentence, whatever line ends or markers it holds."""
        if block.tokenized or not block.items:
            return super().tokenize(block, known)
        flat = block.data.replace(b"\n", b" ").replace(b"\r", b" ")
        written, documents = (
            scan(flat, scanner.UNICODE | scanner.SKIP_BOM | scanner.ITEMS),
            block.data.split(b"\0"),
        )
        texts = [documents[item].decode() for item in written.lines.tolist()]
        return _as_tokens(self.split(texts), written)


class UnknownPieces(Tokenizer):
    """Stands in where a model from elsewhere holds pieces, and nothing says how to make them."""

    scanning_is_all = False

    def refine(self, written: Tokens) -> Tokens:
        return _as_tokens(self.split([]), written)

    def split(self, texts: list[str]) -> list[str]:
        raise OptionError(
            "this model's words are SentencePiece pieces, so raw words would all be unknown.\n"
            "Give --tokenizer sentencepiece:FILE, or ccnet:FILE for a model of CCNet's, or "
            "whitespace if the text is in pieces already."
        )


TOKENIZERS: dict[str, type[Tokenizer]] = {
    kind.name: kind for kind in (Tokenizer, Words, Characters, Jieba, SentencePiece, CCNet)
}


def tokenizer_named(name: str) -> Tokenizer:
    """From NAME, or NAME:FILE."""
    prefix, _, path = name.partition(":")
    kind = TOKENIZERS.get(prefix)
    if kind is None or issubclass(kind, SentencePiece) != bool(path):
        forms = (n + ":FILE" * issubclass(each, SentencePiece) for n, each in TOKENIZERS.items())
        raise OptionError(f"--tokenizer: {name!r} is not one of {', '.join(forms)}")
    if not path:
        return kind()
    import_extra("sentencepiece", "sentencepiece")
    data = Path(*tokenizer_files(name)).read_bytes()
    try:
        pieces.processor(data)
    except TallygramError as error:
        raise TallygramError(f"{path}: {error}") from None
    return kind(data)


def tokenizer_files(name: str | None) -> list[str]:
    """The file that a tokenizer reads, if any. The shell leaves ~ alone after a colon."""
    return [os.path.expanduser(file)] if (file := (name or "").partition(":")[2]) else []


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
