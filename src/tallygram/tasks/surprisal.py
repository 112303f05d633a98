"""The columns of `tallygram score` for each sentence, token or word of a scored block."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tallygram.model.predictor import Predictor
from tallygram.rows.columns import Columns, as_array, selected
from tallygram.rows.grouping import GroupedRows
from tallygram.rows.sources import Source
from tallygram.rows.table import Table
from tallygram.runtime.arrays import Array, Floats, Ids, Ints, group_numbers, offsets_of
from tallygram.runtime.errors import OptionError, option
from tallygram.tasks.evaluation import ScoredBlock, bits_of
from tallygram.text.fit import unspaced_share
from tallygram.text.strings import Strings
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import UNK

Entropy = Callable[[Ids], Floats]


def _places(scored: ScoredBlock, sentences: Ints) -> Columns:
    return {
        "file": Strings.repeat(scored.block.name, len(sentences)),
        "line": scored.lines[sentences],
        "sentence": sentences + 1,
    }


def _within_sentences(scored: ScoredBlock, units: Tokens, values: Columns) -> Columns:
    """A row for each token or word but <s>, which is not predicted."""
    sentences = group_numbers(units.offsets)
    positions = np.arange(len(sentences)) - units.offsets[sentences]
    columns = {**_places(scored, sentences), "position": positions, **values}
    return selected(columns, np.flatnonzero(positions))


def _spelled_bits(scored: ScoredBlock, origins: Ints, per: str, words: int) -> Floats:
    """Text that the tokenizer dropped is charged to its word, or to the next token."""
    scores, dropped = scored.spelled_scores, scored.dropped_scores
    if per == "word":
        return bits_of(np.bincount(origins, scores, words) + (0 if dropped is None else dropped))
    if dropped is None:
        return bits_of(scores)
    next_tokens = np.searchsorted(origins, np.arange(words))
    return bits_of(scores + np.bincount(next_tokens, dropped, len(scores)))


def surprisal_columns(
    model: Predictor, scored: ScoredBlock, per: str, entropy: Entropy | None
) -> Columns:
    tokens, bits, oov = scored.tokens, bits_of(scored.scores), scored.ids == UNK
    if scored.block.tokenized:
        written, origins = tokens, np.arange(len(bits))
    else:
        written, origins = model.tokenizer.written_words(tokens)
    words, count = written.strings(), len(written.keys)
    values: dict[str, Array | Strings]
    if per == "token":
        values = {
            "word": Strings(words.values, words.codes[origins]),
            "token": words if written is tokens else tokens.strings(),
            "surprisal_bits": bits,
            "matched_order": scored.matched_orders,
            "oov": oov,
        }
        if entropy is not None:
            values["entropy_bits"] = entropy(scored.ids)
        values["spelled_surprisal_bits"] = _spelled_bits(scored, origins, per, count)
        return _within_sentences(scored, tokens, values)
    values = {
        "word": words,
        "tokens": np.bincount(origins, minlength=count),
        "surprisal_bits": np.bincount(origins, bits, count).astype(np.float64),
        "oov": np.bincount(origins[oov], minlength=count) > 0,
    }
    if entropy is not None:
        firsts = np.flatnonzero(np.diff(origins, prepend=-1))
        values["entropy_bits"] = before_word = np.full(count, np.nan)
        before_word[origins[firsts]] = entropy(scored.ids)[firsts]
    values["spelled_surprisal_bits"] = _spelled_bits(scored, origins, per, count)
    return _within_sentences(scored, written, values)


def sentence_columns(model: Predictor, scored: ScoredBlock) -> Columns:
    return {
        **_places(scored, np.arange(scored.totals.sentences)),
        **scored.sentences.columns(model),
        "text": Strings.of(scored.tokens.sentences()),
        **scored.sentences.spelled_columns(model),
    }


def by_member(model: Predictor, columns: Columns, rows: GroupedRows) -> Columns:
    """From a row for each word and each </s>, a row for each of the rows that were joined.

    Such a row usually has one word. If it has several, as a region does, their figures add up.
    """
    tokens = model.tokenizer.encode(
        rows.block_of(rows.member_texts, rows.member_lines), model.vocabulary
    )[0]
    sizes = np.diff(model.tokenizer.written_words(tokens)[0].offsets) - 2
    counts = np.bincount(tokens.lines, sizes, len(rows.member_lines)).astype(np.int64)
    owners, firsts = group_numbers(offsets := offsets_of(counts)), offsets[:-1]
    words = Table([selected(columns, np.diff(as_array(columns["position"]), append=0) == 1)])
    own: dict[str, Any] = {
        "file": Strings.repeat(rows.name, len(counts)),
        "line": rows.member_lines,
    }
    for name, column in list(words.items())[2:]:
        if name in ("sentence", "position", "entropy_bits"):
            own[name] = np.append(column, column[-1:].sum())[firsts]
        elif name == "word":
            own[name] = Strings.of(rows.member_texts)
        else:
            own[name] = np.bincount(owners, column, len(counts)).astype(column.dtype)
    return own


def refuse_a_word_a_row(source: Source) -> Source:
    """In a corpus of reading times, each word would be scored as a sentence of its own."""
    rows, source = source.peeked()
    if rows and rows.cells and len(rows) > 1 and len(rows.names) > 1 and not rows.text.tokenized:
        most_words = max(len(text.split()) for text in rows.text.texts())
        if most_words == 1 and unspaced_share(rows.text) < 0.3:
            raise OptionError(
                f"{rows.name} has one word in each row, so no word would have any context. Name "
                f"the column that tells which rows are one text, as in {option('group', 'item')}. "
                f"If each word does stand alone, give {option('group', '')}."
            )
    return source
