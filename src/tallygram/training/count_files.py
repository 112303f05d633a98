"""Count files in, a counted text out. SRILM's format has on each line an n-gram and its count."""

import re
from collections.abc import Iterator

import numpy as np

from tallygram.rows.reading.readers import text_blocks
from tallygram.rows.sources import Source
from tallygram.runtime.arrays import ranges
from tallygram.runtime.budget import Budget
from tallygram.runtime.errors import TallygramError, notify, option
from tallygram.runtime.files import open_input
from tallygram.text import scanner
from tallygram.text.blocks import Block
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import BOS, EOS, Vocabulary
from tallygram.training.counting.tables import CountedText, NgramTable, completed
from tallygram.training.reading import by_frequency

_BYTES_PER_WORD = 100  # of a listed n-gram, while the tables are sorted: measured
_MOST_DIGITS = 15  # Counts are added up as doubles.
_THIRD_COLUMN = re.compile(rb"\t\S+[ \t]+\S")  # A rank, tag or year would pass for a word.


def _parsed(block: Block, vocabulary: Vocabulary) -> Iterator[NgramTable]:
    """A table for each order that the block has."""
    block.check()
    tokens = scanner.scan(block.data, scanner.SKIP_BOM)
    # The scanner puts each line between markers of its own, so the count stands last but one.
    starts, ends = tokens.offsets[:-1] + 1, tokens.offsets[1:] - 2
    ids, sizes = vocabulary.add(*tokens.located), ends - starts
    numbers = tokens.lines_of(ends).splitlines()
    is_bad = sizes == 0
    is_bad |= np.array([not n.isdigit() or len(n) > _MOST_DIGITS for n in numbers], bool)
    if match := _THIRD_COLUMN.search(block.data):
        is_bad |= block.numbers(tokens.lines) == block.line_at(match.start())
    for size in np.unique(sizes):
        own = np.flatnonzero(sizes == size)
        words = ids[ranges(starts[own], sizes[own])].reshape(len(own), size)
        is_bad[own] |= (words[:, 1:] == BOS).any(axis=1) | (words[:, :-1] == EOS).any(axis=1)
        if is_bad.any():
            raise TallygramError(
                f"{block.name}, line {block.numbers(tokens.lines[is_bad][0])}: expected an n-gram "
                "and then its count in digits, with no heading and no other column. <s> can only "
                "start an n-gram, and </s> can only end one."
            )
        yield NgramTable(words, np.array([int(numbers[i]) for i in own]))


def read_counts(
    source: Source, order: int, tokenizer: Tokenizer, budget: Budget
) -> tuple[CountedText, Budget]:
    """The sum of the files, and what is left of the budget. Their words are tokens already."""
    vocabulary, tables = Vocabulary(), list[NgramTable]()
    for file in source.paths:
        longest = 0
        with open_input(file) as opened:
            for block in text_blocks(opened, source.inputs[0].reading):
                for table in _parsed(block, vocabulary):
                    budget = budget.less(_BYTES_PER_WORD * table.words.size)
                    if budget.is_enough:  # If not, go on, so as to name a budget that serves.
                        tables.append(table)
                    longest = max(longest, table.order if table.counts.any() else 0)
        if longest < order:
            raise TallygramError(
                f"{file} counts no {order}-grams. "
                + (f"Give {option('order', longest)}." if longest else "It is empty.")
            )
    budget = budget.less_vocabulary(len(vocabulary), len(vocabulary.text))
    budget = budget.reserving(0, "training on these counts")
    tables = completed(tables)[:order]
    frequencies = np.zeros(len(vocabulary), np.int64)
    frequencies[tables[0].words[:, 0]] = tables[0].counts
    if not frequencies[EOS]:
        notify("The counts have no </s>, so the model cannot learn where sentences end.")
    text = by_frequency(vocabulary, frequencies, [], tokenizer)
    return CountedText(**vars(text), tables=tables), budget
