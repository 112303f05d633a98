"""Cut a run of Python sentences, which are strings or lists of tokens, into blocks."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np

from tallygram.runtime.errors import TallygramError
from tallygram.text.blocks import BLOCK_BYTES, MAX_LINE_BYTES, Block

PYTHON_TEXT = "the text"


def item_blocks(items: Iterable[Any]) -> Iterator[Block]:
    """Blocks of sentences, each a string, a list of tokens, or missing."""
    remaining, first, count = iter(items), 1, 64
    while batch := list(islice(remaining, count)):
        try:
            runs = [("\0".join(batch), batch, False)]
        except TypeError:
            runs = list(_runs_of_one_kind(batch, first))
        size = 1
        for text, run, tokenized in runs:
            size += len(text)
            yield Block(PYTHON_TEXT, _encode(text, run, first), first, len(run), tokenized)
            first += len(run)
        count = max(1, min(64 * count, count * BLOCK_BYTES // size))


def _runs_of_one_kind(batch: list[Any], first: int) -> Iterator[tuple[str, list[Any], bool]]:
    for is_list, group in groupby(batch, lambda item: isinstance(item, list | tuple | np.ndarray)):
        run = list(group)
        if is_list:
            strings = joined_tokens(run)
        else:
            strings = [_string(item, number) for number, item in enumerate(run, first)]
        yield "\0".join(strings), strings, is_list
        first += len(run)


def _string(item: Any, number: int) -> str:
    if isinstance(item, str):
        return item
    # What data frames hold for a missing text: None, NaN or pandas.NA.
    if (
        item is None
        or type(item).__name__ == "NAType"
        or (isinstance(item, float) and item != item)
    ):
        return ""
    raise TypeError(
        f"item {number} is {type(item).__name__}: a sentence is a string or a list of tokens"
    )


def joined_tokens(sentences: Sequence[Sequence[str]]) -> list[str]:
    try:
        strings = list(map(" ".join, sentences))
    except TypeError:
        raise TypeError("a list of tokens must hold only strings") from None
    # With clean tokens, there is exactly one space after each, and no other white space.
    whole = " ".join(
        ["", *(text for text, s in zip(strings, sentences, strict=True) if len(s)), ""]
    )
    spaces = 1 + sum(map(len, sentences))
    if "  " in whole or whole.count(" ") != spaces or any(c in whole for c in "\t\n\v\f\r"):
        for sentence in sentences:
            check_tokens(sentence)
    return strings


def check_tokens(tokens: Iterable[str]) -> None:
    for token in tokens:
        if not isinstance(token, str):
            raise TypeError(f"a token is a string, not {type(token).__name__}")
        if (data := token.encode(errors="replace")).split() != [data]:
            raise TallygramError(
                f"the token {token!r} is empty or holds white space. "
                "Pass the sentence as a string, or split it into tokens fully."
            )


def _encode(text: str, items: list[str], first: int) -> bytes:
    try:
        data = text.encode()
        if len(data) - np.count_nonzero(np.frombuffer(data, np.uint8)) == len(items) - 1:
            if len(data) > 2 * MAX_LINE_BYTES:
                raise TallygramError(f"item {first} and its neighbours exceed 2 GB. Split them.")
            return data
    except UnicodeEncodeError:
        pass
    number = next(
        number
        for number, item in enumerate(items, first)
        if "\0" in item or item.encode(errors="ignore").decode() != item
    )
    raise TallygramError(
        f"item {number} holds NUL or a lone surrogate. Was its file read in the wrong encoding?"
    )
