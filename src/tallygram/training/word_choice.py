"""Which words a model knows: those of a list, the frequent ones, or all."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tallygram.rows.reading.lists import is_counted, read_list
from tallygram.rows.reading.records import Reading
from tallygram.runtime.errors import (
    TallygramError,
    notify,
    option,
    require_whole_number,
)
from tallygram.runtime.files import PathLike
from tallygram.text.items import check_tokens
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import MARKERS, UNK, UPPER_UNKNOWN, Vocabulary, as_lines
from tallygram.training.text import TrainingText

_VARIANT = re.compile(r"(.+)\(\d+\)")  # a lexicon's further pronunciation
_KALDI_SYMBOL = re.compile(r"<eps>|#\d+|#nonterm\S*")


class Lexicon(list[str]):
    """The words of a lexicon or a symbol table, whose spellings a recogniser depends on."""


@dataclass(frozen=True)
class WordChoice:
    """Which words a model knows. The others become <unk>."""

    listed: Sequence[str] | None = None
    min_count: int = 1
    max_words: int | None = None

    @staticmethod
    def of(
        words: PathLike | Iterable[str] | None, min_count: int, most: int | None, reading: Reading
    ) -> "WordChoice":
        listed = None if words is None else read_word_list(words, reading)
        return WordChoice(listed, min_count, most)

    def __post_init__(self) -> None:
        require_whole_number("min_count", self.min_count, 1)
        require_whole_number("max_vocabulary", self.max_words, 1)

    @property
    def settings(self) -> dict[str, str]:
        """What the model records: the list's name for the unknown word, if it is not ours."""
        return (
            {"unknown_word": UPPER_UNKNOWN} if UPPER_UNKNOWN in _markers(self.listed or ()) else {}
        )

    def applied(self, text: TrainingText, tokenizer: Tokenizer) -> TrainingText:
        fixed = tokenizer.fixed_vocabulary()
        if self == WordChoice() and not fixed:
            return text
        listed = None if self.listed is None else as_tokens(self.listed, text.vocabulary, tokenizer)
        chosen = text.restricted(listed, self.min_count, self.max_words, fixed)
        if lost := int(chosen.frequencies[UNK] - text.frequencies[UNK]):
            share = lost / text.words
            advice = f" Is {option('vocabulary')} spelled as the text is, in the same case?"
            if listed is not None and lost == text.words and self.min_count == 1:
                raise TallygramError(f"every word of the text would become <unk>.{advice}")
            notify(
                f"{lost:,} of {text.words:,} words ({share:.1%}) became <unk>."
                + advice * (listed is not None and share > 0.5)
            )
        return chosen


def _markers(words: Sequence[str]) -> tuple[str, ...]:
    """<UNK> is the unknown word, unless the list has <unk> as well."""
    is_upper = UPPER_UNKNOWN in words and MARKERS[UNK] not in words
    return (*MARKERS, UPPER_UNKNOWN) if is_upper else MARKERS


def as_tokens(words: Sequence[str], known: Vocabulary, tokenizer: Tokenizer) -> bytes:
    """A word that is known is a token already."""
    markers = _markers(words)
    words = [word for word in words if word not in markers]
    tokens = [t for w in words for t in ([w] if w in known else tokenizer.tokens_for(w, known))]
    # Under `chars`, what stands between words is a token too.
    return as_lines(tokens + ["▁"] * (tokenizer.name == "chars" and "▁" in known))


def read_word_list(words: PathLike | Iterable[str], reading: Reading) -> list[str]:
    """Words from an iterable, or from the first column of a list, lexicon or symbol table."""
    if not isinstance(words, str | os.PathLike):
        listed = sorted(words) if isinstance(words, set | frozenset) else list(words)
        check_tokens(listed)
        return listed
    listed, with_columns = [], []
    for entry in read_list(words, reading.encoding):
        word, *rest = map(bytes.decode, f"{entry.text} {entry.rest}".encode().split(None, 1))
        if word != ";;;" or not rest:  # a comment in CMUdict
            listed.append(word)
            with_columns += [entry._replace(rest=text) for text in rest]
    if not listed:
        raise TallygramError(f"{words}: the vocabulary file is empty")
    if not with_columns:
        return listed
    where = with_columns[0].where
    if len(listed) == 1 or 2 * len(with_columns) <= len(listed):
        raise TallygramError(
            f"{where}: more than one word. A vocabulary file has a word on each line, or in the "
            "first column of every line."
        )
    if all(map(str.isdigit, listed)) and not all(map(is_counted, with_columns)):
        raise TallygramError(f"{where}: the first column holds numbers. Put the words first.")
    is_lexicon = "<eps>" in listed or not all(entry.rest.isdigit() for entry in with_columns)
    return (Lexicon if is_lexicon else list)(_without_symbols(listed))


def _without_symbols(listed: list[str]) -> list[str]:
    distinct = set(listed)
    if "<eps>" in distinct:
        listed = [word for word in listed if not _KALDI_SYMBOL.fullmatch(word)]
    repeats = {w for w in distinct if (match := _VARIANT.fullmatch(w)) and match[1] in distinct}
    return [word for word in listed if word not in repeats]
