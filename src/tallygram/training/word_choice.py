"""Which words a model knows: those of a list, the frequent ones, or all."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

from tallygram.rows.reading.sources import Reading, file_blocks
from tallygram.runtime.errors import OptionError, TallygramError, notify
from tallygram.runtime.files import PathLike
from tallygram.text.items import check_tokens
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import MARKERS, UNK, Vocabulary, as_lines
from tallygram.training.text import TrainingText

_VARIANT = re.compile(r"(.+)\(\d+\)")  # a lexicon's further pronunciation
_KALDI_SYMBOL = re.compile(r"<eps>|#\d+|<UNK>")


@dataclass(frozen=True)
class WordChoice:
    """Which words a model knows. The others become <unk>."""

    listed: Sequence[str] | None = None
    min_count: int = 1
    max_words: int | None = None

    def __post_init__(self) -> None:
        for option, value in (
            ("--min-count", self.min_count),
            ("--max-vocabulary", self.max_words),
        ):
            if value is not None and (not isinstance(value, Integral) or value < 1):
                raise OptionError(f"{option} must be a whole number from 1 up, not {value!r}")

    def applied(self, text: TrainingText, tokenizer: Tokenizer) -> TrainingText:
        fixed = tokenizer.fixed_vocabulary()
        if self == WordChoice() and not fixed:
            return text
        listed = None if self.listed is None else as_tokens(self.listed, text.vocabulary, tokenizer)
        chosen = text.restricted(listed, self.min_count, self.max_words, fixed)
        if lost := int(chosen.frequencies[UNK] - text.frequencies[UNK]):
            share = lost / text.words
            advice = " Is --vocabulary spelled as the text is, in the same case?"
            if listed is not None and lost == text.words and self.min_count == 1:
                raise TallygramError(f"every word of the text would become <unk>.{advice}")
            notify(
                f"{lost:,} of {text.words:,} words ({share:.1%}) became <unk>."
                + advice * (listed is not None and share > 0.5)
            )
        return chosen


def as_tokens(words: Sequence[str], known: Vocabulary, tokenizer: Tokenizer) -> bytes:
    """A word that is known is a token already."""
    tokens = [t for w in words for t in ([w] if w in known else tokenizer.tokens_for(w, known))]
    # Under `chars`, what stands between words is a token too.
    return as_lines(tokens + ["▁"] * (tokenizer.name == "chars" and "▁" in known))


def read_word_list(words: PathLike | Iterable[str], reading: Reading) -> list[str]:
    """Words from an iterable, or from the first column of a list, lexicon or symbol table."""
    if not isinstance(words, str | os.PathLike):
        listed = sorted(words) if isinstance(words, set | frozenset) else list(words)
        check_tokens(listed)
        return listed
    listed, with_columns, example, only_numbers = [], 0, "", True
    for block in file_blocks(words, reading):
        block.check()
        lines = block.data.removeprefix("\ufeff".encode()).splitlines()
        for number, line in enumerate(lines, block.first):
            if (columns := line.split(None, 1)) and not (columns[0] == b";;;" and columns[1:]):
                listed.append(columns[0].decode())
                if columns[1:]:
                    with_columns += 1
                    only_numbers &= columns[1].strip().isdigit()
                    example = example or f"{block.name}, line {number}"
    if not listed:
        raise TallygramError(f"{words}: the vocabulary file is empty")
    if with_columns and (len(listed) == 1 or 2 * with_columns <= len(listed)):
        raise TallygramError(
            f"{example}: more than one word. A vocabulary file has a word on each line, or in the "
            "first column of every line."
        )
    if with_columns and all(word.isdigit() for word in listed) and not only_numbers:
        raise TallygramError(f"{example}: the first column holds numbers. Put the words first.")
    return _without_symbols(listed) if with_columns else listed


def _without_symbols(listed: list[str]) -> list[str]:
    distinct = set(listed)
    if "<eps>" in distinct:
        listed = [word for word in listed if not _KALDI_SYMBOL.fullmatch(word)]
    repeats = {w for w in distinct if (match := _VARIANT.fullmatch(w)) and match[1] in distinct}
    return [word for word in listed if word not in repeats and word not in MARKERS]
