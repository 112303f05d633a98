"""Cut a run of Python sentences, which are strings or lists of tokens or ids, into blocks."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Array, Ints
from tallygram.runtime.errors import TallygramError
from tallygram.text.blocks import BLOCK_BYTES, Block, document_block

PYTHON_TEXT = "the text"
_IDS_IN_A_BLOCK = BLOCK_BYTES // 2

Token = str | int
Sentence = str | Sequence[str] | Sequence[int] | Array


@dataclass(frozen=True, kw_only=True)
class IdBlock(Block):
    """Items that are rows of token ids. As text, each is empty."""

    values: Array
    sizes: Ints  # of each row

    @staticmethod
    def of(
        name: str, values: Array, sizes: Array, first: int, item_lines: Ints | None = None
    ) -> "IdBlock":
        block = IdBlock(
            name, bytes(max(0, len(sizes) - 1)), first, len(sizes), True, item_lines=item_lines,
            values=values, sizes=sizes.astype(np.int64),
        )  # fmt: skip
        if values.dtype.kind not in "iu" or values.ndim != 1:
            raise TallygramError(
                f"{name}: token ids must be rows of whole numbers, of 64 bits or less"
            )
        signed = values.view(np.int64) if values.dtype == np.uint64 else values
        if signed.min(initial=0) < 0:
            place = int(np.argmax(signed < 0))
            row = np.searchsorted(np.cumsum(sizes), [place], "right")
            raise TallygramError(
                f"{name}, {'item' if item_lines is None else 'line'} {block.numbers(row)[0]}: "
                f"{values[place]} is not a token id. Leave out padding and masked labels."
            )
        return block

    @staticmethod
    def of_rows(
        name: str, rows: Sequence[Any], first: int, item_lines: Ints | None = None
    ) -> "IdBlock":
        sizes = np.fromiter(map(len, rows), np.int64, len(rows))
        if not sizes.any():
            values = np.empty(0, np.int64)
        elif isinstance(rows[0], np.ndarray):
            values = np.concatenate([row for row in rows if len(row)])
        else:
            try:
                values = np.frombuffer(array("q", chain.from_iterable(rows)), np.int64)
            except (TypeError, OverflowError):
                values = np.empty(0, object)
        return IdBlock.of(name, values, sizes, first, item_lines)


def item_blocks(items: Iterable[Any]) -> Iterator[Block]:
    """Blocks of sentences, each a string, a list of tokens or of ids, or missing."""
    if isinstance(items, np.ndarray) and items.dtype.kind in "iu":
        yield from _array_blocks(np.atleast_2d(items))
        return
    remaining, first, count = iter(items), 1, 64
    while batch := list(islice(remaining, count)):
        try:
            blocks = [document_block(PYTHON_TEXT, first, batch)]
        except TypeError:
            blocks = list(_blocks_of_one_kind(batch, first))
        yield from blocks
        first += len(batch)
        size = sum(4 * len(b.values) if isinstance(b, IdBlock) else len(b.data) for b in blocks)
        count = max(1, min(64 * count, count * BLOCK_BYTES // (size + len(batch))))


def _array_blocks(rows: Array) -> Iterator[Block]:
    if rows.ndim != 2:
        raise TallygramError(
            f"an array of token ids needs two axes, with a row for each sentence, not {rows.ndim}"
        )
    width = rows.shape[1]
    count = max(1, _IDS_IN_A_BLOCK // (width + 2))
    for start in range(0, len(rows), count):
        part = np.asarray(rows[start : start + count])
        yield IdBlock.of(PYTHON_TEXT, part.ravel(), np.full(len(part), width), start + 1)


def _kind_of(item: Any) -> str:
    if not isinstance(item, list | tuple | np.ndarray):
        return "text"
    return "ids" if len(item) and isinstance(item[0], int | np.integer) else "tokens"


def _by_kind(batch: list[Any]) -> Iterable[tuple[str, Iterable[Any]]]:
    """The usual batch, of lists of strings, is told without a Python call for each item."""
    if set(map(type, batch)) == {list} and set(
        map(type, map(itemgetter(0), filter(None, batch)))
    ) == {str}:
        return [("tokens", batch)]
    return groupby(batch, _kind_of)


def _blocks_of_one_kind(batch: list[Any], first: int) -> Iterator[Block]:
    for kind, group in _by_kind(batch):
        run = list(group)
        if kind == "ids":
            yield IdBlock.of_rows(PYTHON_TEXT, run, first)
        elif kind == "tokens":
            yield _token_block(run, first)
        else:
            texts = [_string(item, n) for n, item in enumerate(run, first)]
            yield document_block(PYTHON_TEXT, first, texts)
        first += len(run)


def is_missing(item: Any) -> bool:
    """What data frames hold for a missing text: None, NaN or pandas.NA."""
    return (
        item is None
        or type(item).__name__ == "NAType"
        or (isinstance(item, float) and item != item)
    )


def _string(item: Any, number: int) -> str:
    if isinstance(item, str):
        return item
    if is_missing(item):
        return ""
    raise TypeError(
        f"item {number} is {type(item).__name__}: a sentence is a string or a list of tokens"
    )


def joined_tokens(sentence: list[str]) -> str:
    (text,) = _joined([sentence])
    if text.split() != sentence:
        check_tokens(sentence)
    return text


def _joined(sentences: Sequence[Sequence[str]]) -> list[str]:
    try:
        return list(map(" ".join, sentences))
    except TypeError:
        raise TypeError("a list of tokens must hold only strings, or only whole numbers") from None


def _token_block(sentences: Sequence[Sequence[str]], first: int) -> Block:
    block = document_block(PYTHON_TEXT, first, _joined(sentences), tokenized=True)
    # Clean tokens are as many runs of visible bytes, with only the joins between them.
    sizes = np.fromiter(map(len, sentences), np.int64, len(sentences))
    is_visible = np.frombuffer(block.data + b" ", np.uint8) > ord(" ")
    ends, joins = np.count_nonzero(is_visible[:-1] > is_visible[1:]), np.maximum(sizes, 1).sum()
    if ends != sizes.sum() or np.count_nonzero(is_visible) + joins != len(is_visible):
        check_tokens(chain.from_iterable(sentences))
    return block


def check_tokens(tokens: Iterable[str]) -> None:
    for token in tokens:
        if not isinstance(token, str):
            raise TypeError(f"a token is a string, not {type(token).__name__}")
        if (data := token.encode(errors="replace")).split() != [data] or 0 in data:
            raise TallygramError(
                f"the token {token!r} is empty or holds white space or NUL. "
                "Pass the sentence as a string, or split it into tokens fully."
            )
