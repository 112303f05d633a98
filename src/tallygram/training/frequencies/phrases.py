"""Count some given phrases, of any lengths, in one pass and in flat memory."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tallygram.rows.columns import Columns
from tallygram.rows.reading.lists import is_counted, read_list
from tallygram.rows.reading.records import Reading
from tallygram.rows.scheduling import map_blocks
from tallygram.rows.sources import Source
from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import TallygramError, option
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers
from tallygram.text.blocks import Block
from tallygram.text.fit import unspaced_share
from tallygram.text.items import item_blocks
from tallygram.text.phrases import Phrases, matchable
from tallygram.text.strings import Strings
from tallygram.text.tokenizers import Tokenizer, tokenizer_named
from tallygram.text.vocabulary import Vocabulary
from tallygram.training.corpus import Corpus
from tallygram.training.frequencies.ngrams import Selection
from tallygram.training.reading import check_spacing


def read_phrases(phrases: PathLike | Iterable[str], reading: Reading) -> list[str]:
    """Each distinct phrase once, in alphabetical order."""
    if isinstance(phrases, str | os.PathLike):
        entries = read_list(phrases, reading.encoding)
        if odd := [entry for entry in entries if entry.rest and not is_counted(entry)]:
            raise TallygramError(
                f"{odd[0].where}: more than one column. Put a phrase on each line, or the heading "
                "'phrase' above the column to read."
            )
        phrases = [entry.text for entry in entries]
    if not (distinct := sorted({phrase.strip() for phrase in phrases} - {""})):
        raise TallygramError(f"{option('phrases')}: there is no phrase to count")
    return distinct


@dataclass(frozen=True)
class _Counter:
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    phrases: Phrases

    @staticmethod
    def of(phrases: Sequence[str], tokenizer: Tokenizer) -> "_Counter":
        vocabulary, encoded = Vocabulary(), []
        for block in item_blocks(phrases):
            tokens = tokenizer.tokenize(block)
            sentences = np.bincount(
                tokens.lines[np.diff(tokens.offsets) > 2], minlength=block.items
            )
            if len(odd := np.flatnonzero(sentences != 1)):
                problem = "is several sentences" if sentences[odd[0]] else "has no token"
                raise TallygramError(
                    f"{option('phrases')}: {phrases[block.first - 1 + odd[0]]!r} {problem} under "
                    f"{option('tokenizer', tokenizer.name)}. Leave it out."
                )
            encoded.append(vocabulary.add(*tokens.located))
        corpus = Corpus.of(encoded)
        # Only a phrase that writes its markers keeps them.
        starts = corpus.offsets[:-1] + [not phrase.startswith("<s> ") for phrase in phrases]
        sizes = corpus.offsets[1:] - [not phrase.endswith(" </s>") for phrase in phrases] - starts
        return _Counter(tokenizer, vocabulary, Phrases.of(corpus.ids, starts, sizes))

    def count(self, block: Block) -> tuple[Ints, Ints, float]:
        """The originals that a block has, how often, and its share of text without spaces."""
        text = matchable(*self.tokenizer.encode(block, self.vocabulary))
        counts = np.zeros(len(self.phrases.sizes), np.int64)
        for _, found in self.phrases.find(text):
            counts += np.bincount(found, minlength=len(counts))
        present = np.flatnonzero(counts)
        return present, counts[present], unspaced_share(block)


def ranked_phrases(
    source: Source, phrases: list[str], chosen: str | None, selection: Selection, workers: Workers
) -> Columns:
    """`chosen` names the tokenizer."""
    tokenizer = tokenizer_named(chosen or Tokenizer.name)
    counter, counts = _Counter.of(phrases, tokenizer), np.zeros(len(phrases), np.int64)
    for number, (present, more, unspaced) in enumerate(map_blocks(counter.count, source, workers)):
        if number == 0 and chosen is None:
            check_spacing(source, tokenizer, unspaced)
        counts[present] += more
    counts = counts[counter.phrases.originals]
    order = np.argsort(-counts, kind="stable")
    order = order[counts[order] >= selection.min_count][: selection.top]
    return {"ngram": Strings(phrases, order), "count": counts[order]}
