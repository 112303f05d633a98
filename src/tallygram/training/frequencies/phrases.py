"""Count some given phrases, of any lengths, in one pass and in flat memory."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import numpy as np

from tallygram.runtime.arrays import Ints, locate, offsets_of
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers
from tallygram.text.blocks import Block
from tallygram.text.corpus import Corpus
from tallygram.text.fit import unspaced_share
from tallygram.text.items import item_blocks
from tallygram.text.reading.sources import Reading, Source, file_blocks
from tallygram.text.scanner import UNK_KEY
from tallygram.text.tables import Columns, Strings
from tallygram.text.tokenizers import Tokenizer, tokenizer_named
from tallygram.text.vocabulary import MISSING, UNK, Vocabulary
from tallygram.training.frequencies.ngrams import Selection
from tallygram.training.reading import check_spacing


def read_phrases(phrases: PathLike | Iterable[str], reading: Reading) -> list[str]:
    """Each distinct phrase once, in alphabetical order. A file has one on each line."""
    if isinstance(phrases, str | os.PathLike):
        blocks = list(file_blocks(phrases, reading))
        for block in blocks:
            block.check()
        lines = b"".join(block.data for block in blocks).splitlines()
        phrases = (line.decode().removeprefix("\ufeff") for line in lines)
    if not (distinct := sorted({phrase.strip() for phrase in phrases} - {""})):
        raise TallygramError("--phrases: there is no phrase to count")
    return distinct


@dataclass(frozen=True)
class _Trie:
    """A node is a prefix of some phrases. Its key is its parent's place, and its last word."""

    vocabulary: Vocabulary
    keys: list[Ints]  # sorted, for each depth
    nodes: Ints  # of each phrase, numbered through all depths

    @staticmethod
    def of(phrases: Sequence[str], tokenizer: Tokenizer) -> "_Trie":
        vocabulary, encoded = Vocabulary(), []
        for block in item_blocks(phrases):
            tokens = tokenizer.tokenize(block)
            sentences = np.bincount(
                tokens.lines[np.diff(tokens.offsets) > 2], minlength=block.items
            )
            if len(odd := np.flatnonzero(sentences != 1)):
                raise TallygramError(
                    f"--phrases: {phrases[block.first - 1 + odd[0]]!r} has no token under "
                    f"--tokenizer {tokenizer.name}, or is more than one sentence."
                )
            encoded.append(vocabulary.add(*tokens.located))
        corpus = Corpus.of(encoded)
        # Only a phrase that writes its markers keeps them.
        starts = corpus.offsets[:-1] + [not phrase.startswith("<s> ") for phrase in phrases]
        sizes = corpus.offsets[1:] - [not phrase.endswith(" </s>") for phrase in phrases] - starts
        keys, nodes = list[Ints](), np.zeros(len(phrases), np.int64)
        for depth in range(sizes.max()):
            longer = np.flatnonzero(sizes > depth)
            pairs = nodes[longer] << 32 | corpus.ids[starts[longer] + depth]
            distinct, nodes[longer] = np.unique(pairs, return_inverse=True)
            keys.append(distinct)
        return _Trie(
            vocabulary, keys, nodes + offsets_of(np.array(list(map(len, keys))))[sizes - 1]
        )

    def count(self, tokenizer: Tokenizer, block: Block) -> Ints:
        """Walk down from all places of a block at once, and count the nodes reached."""
        tokens, ids = tokenizer.encode(block, self.vocabulary)
        places = np.flatnonzero(is_known := (ids != UNK) | (tokens.keys == UNK_KEY))
        ids = np.append(np.where(is_known, ids, MISSING), MISSING)
        nodes, counts = np.zeros(len(places), np.int64), []
        for keys in self.keys:
            nodes = locate(keys, nodes << 32 | ids[places])
            places, nodes = places[nodes >= 0] + 1, nodes[nodes >= 0]
            counts.append(np.bincount(nodes, minlength=len(keys)))
        return np.concatenate(counts)[self.nodes]


def ranked_phrases(
    source: Source, phrases: list[str], chosen: str | None, selection: Selection, workers: Workers
) -> Columns:
    """`chosen` names the tokenizer."""
    tokenizer, blocks = tokenizer_named(chosen or Tokenizer.name), source.blocks()
    trie, counts = _Trie.of(phrases, tokenizer), np.zeros(len(phrases), np.int64)
    if (first := list(islice(blocks, 1))) and chosen is None:
        check_spacing(source, tokenizer, unspaced_share(first[0]))
    for part in workers.map(partial(trie.count, tokenizer), chain(first, blocks)):
        counts += part
    order = np.argsort(-counts, kind="stable")
    order = order[counts[order] >= selection.min_count][: selection.top]
    return {"ngram": Strings(phrases, order), "count": counts[order]}
