"""Turn a block's sentences into tokens and ids. Here, tokenizers are found by name."""

import os

from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.files import local_copy
from tallygram.text.fit import lost_tokenizer, sample_words
from tallygram.text.tokenizer_names import NAMES
from tallygram.text.tokenizers.base import Ascii, Tokenizer
from tallygram.text.tokenizers.characters import Characters
from tallygram.text.tokenizers.hugging_face import HuggingFace
from tallygram.text.tokenizers.integers import Integers
from tallygram.text.tokenizers.pieces import CCNet, SentencePiece
from tallygram.text.tokenizers.subwords import Utf8Bytes
from tallygram.text.tokenizers.words import (
    Jieba,
    LowerCaseSpeech,
    TurkishLowerCaseSpeech,
    TurkishUpperCaseSpeech,
    UpperCaseSpeech,
    Words,
)
from tallygram.text.vocabulary import MARKERS, Vocabulary

__all__ = [
    "TOKENIZERS",
    "Tokenizer",
    "tokenizer_files",
    "tokenizer_for",
    "tokenizer_named",
]

TOKENIZERS: dict[str, type[Tokenizer]] = {
    kind.name: kind
    for kind in (
        Tokenizer, Ascii, Words, LowerCaseSpeech, UpperCaseSpeech, TurkishLowerCaseSpeech,
        TurkishUpperCaseSpeech, Characters, Utf8Bytes, Integers, Jieba, SentencePiece, CCNet,
        HuggingFace,
    )
}  # fmt: skip


def _parse(name: str) -> tuple[type[Tokenizer], str]:
    """NAME or NAME:FILE, as a kind and a file. The shell leaves ~ alone after a colon."""
    if not isinstance(name, str):
        raise OptionError(
            f"{option('tokenizer')} takes a name, not a {type(name).__name__}: a model stores its "
            "tokenizer, and cannot store code. Apply yours first, and pass each sentence as a list "
            "of tokens or ids. For one of Hugging Face's, give hf:NAME_OR_FILE."
        )
    name = name.replace("hf://", "hf:hf://") if name.startswith("hf://") else name
    prefix, _, file = (name, "", "") if name in TOKENIZERS else name.partition(":")
    kind = TOKENIZERS.get(prefix)
    if kind is None or kind.needs_file != bool(file):
        raise OptionError(f"{option('tokenizer')}: {name!r} is not one of {', '.join(NAMES)}")
    return kind, os.path.expanduser(file)


def tokenizer_named(name: str) -> Tokenizer:
    kind, file = _parse(name)
    return kind.from_file(os.fspath(local_copy(file))) if file else kind()


def tokenizer_for(vocabulary: Vocabulary) -> Tokenizer:
    """For a model that records none: the one that its words prove, or else a wary `whitespace`."""
    words = sample_words(vocabulary)
    if len(vocabulary) == len(MARKERS) + 256 and all(
        map(vocabulary.__contains__, Utf8Bytes().spellings())
    ):
        return Utf8Bytes()
    if all(len(word) == 1 for word in words) and "\x85" in vocabulary:  # ids as characters
        return Ascii()
    return Tokenizer(suspected=lost_tokenizer(words))


def tokenizer_files(name: str | None) -> list[str]:
    """The file that a tokenizer reads, if any."""
    file = "" if name is None else _parse(name)[1]
    file = os.path.join(file, "tokenizer.json") if os.path.isdir(file) else file
    return [file] if os.path.exists(file) else []
