"""A source of any size in, a training text out, within a memory budget."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, groupby, islice, takewhile
from typing import NamedTuple

import numpy as np

from tallygram.rows.scheduling import jobs_of, read_blocks
from tallygram.rows.sources import Source
from tallygram.runtime.arrays import Bytes, Ids, Ints, Keys
from tallygram.runtime.budget import MB, Budget
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.errors import TallygramError, option
from tallygram.runtime.workers import Workers
from tallygram.text import fit, unicode_forms
from tallygram.text.blocks import BLOCK_BYTES, Block, TooLongForWorkerError
from tallygram.text.items import IdBlock
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import BOS, MARKERS, Vocabulary, split_lines
from tallygram.training.sketch import WordSketch
from tallygram.training.text import Piece, TrainingText

_PER_BYTE_WAITING = 4  # the long lines that wait behind the one being tokenized
_PER_ID = 40
_CLUSTER_BATCH = 16 * MB
_PER_FILE = 1000  # its name, and its block while that waits
_SURVEYED_OF_ITERABLE = 64  # blocks: an iterable may have no end


class _Numbered(NamedTuple):
    """Some blocks, with their words numbered apart from those of all others."""

    ids: Parcel[Ids]
    words: Parcel[tuple[tuple[Bytes, Keys, Ids], Ints]]  # as a vocabulary takes them, and counts
    size: int  # in bytes
    unspaced: float  # the bytes of Chinese or Japanese without spaces, if no tokenizer was chosen


_Encode = Callable[[list[Block]], _Numbered]


def _size(block: Block) -> int:
    return len(block.values if isinstance(block, IdBlock) else block.data)


def _batches(blocks: Iterable[Block], least: int = 0) -> Iterator[list[Block]]:
    """Small files go together, or each would take pages of memory or files of its own."""
    batch, size = list[Block](), 0
    for block in blocks:
        batch.append(block)
        size += _size(block) + _PER_FILE
        if size >= max(least, BLOCK_BYTES // 4):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _encode(tokenizer: Tokenizer, was_chosen: bool, depot: Depot, blocks: list[Block]) -> _Numbered:
    words, ids = tokenizer.encode_afresh(blocks[0])
    if others := [tokenizer.encode_afresh(block) for block in blocks[1:]]:
        words = Vocabulary(words.lines)
        ids = np.concatenate([ids, *(words.add(*split_lines(v.lines))[i] for v, i in others)])
    if not was_chosen and tokenizer.name == Tokenizer.name:
        for block in blocks:
            fit.refuse_ids_as_characters(block)
    unspaced = 0 if was_chosen else sum(fit.unspaced_share(b) * len(b.data) for b in blocks)
    counts = np.bincount(ids, minlength=len(words))
    listed = depot.put((split_lines(words.lines), counts))
    return _Numbered(depot.put(ids), listed, sum(map(_size, blocks)), unspaced)


def _encode_alone(
    encode: _Encode, batch_bytes: int, longest: int, blocks: Iterable[Block]
) -> Iterator[_Numbered]:
    for batch in _batches(blocks, batch_bytes):
        if max(map(_size, batch)) > longest:
            raise TooLongForWorkerError(batch[0].name)
        yield encode(batch)


@dataclass
class TextReader:
    """Reads one source. Afterwards, `rest` is what the later stages have of the budget."""

    source: Source
    tokenizer: Tokenizer
    tokenizer_was_chosen: bool
    workers: Workers
    depot: Depot
    budget: Budget
    _vocabulary: Vocabulary = field(default_factory=Vocabulary)
    _long_line: tuple[int, str] = (0, "")  # the memory that the longest takes, and where it is

    def read(self) -> TrainingText:
        counts, pieces, size, unspaced = np.zeros(0, np.int64), [], 0, 0.0
        self.budget = self.budget.less(_PER_FILE * len(self.source.paths))
        for batch in self._encoded():
            words, own_counts = batch.words.get()
            translation = self._vocabulary.add(*words)
            if len(counts) < len(self._vocabulary):
                counts = np.pad(counts, (0, len(self._vocabulary.table) // 2 + 1 - len(counts)))
            counts[translation] += own_counts
            pieces.append(Piece(batch.ids, self.depot.put(translation), int(own_counts.sum())))
            del words, own_counts  # Windows cannot remove a file that is mapped.
            self.depot.release(batch.words)
            self.depot.shrink(self.rest.kept)
            size, unspaced = size + batch.size, unspaced + batch.unspaced
            if size > 1 << 25:
                check_spacing(self.source, self.tokenizer, unspaced / size)
        check_spacing(self.source, self.tokenizer, unspaced / max(size, 1))
        counts = counts[: len(self._vocabulary)]
        if not len(counts) or counts.sum() == 2 * counts[BOS]:
            raise TallygramError(
                f"{self.source.name}: empty, or without a single word. Nothing to count."
            )
        return by_frequency(self._vocabulary, counts, pieces, self.tokenizer)

    @property
    def rest(self) -> Budget:
        words = self._vocabulary
        return self.budget.less(self._long_line[0]).less_vocabulary(len(words), len(words.text))

    def _encoded(self) -> Iterator[_Numbered]:
        """Past the budget, the rest is only surveyed."""
        per_byte = max(_PER_ID, self.tokenizer.memory_per_byte) + _PER_BYTE_WAITING
        longest = max(2 * BLOCK_BYTES, self.budget.per_worker(self.workers) // 4 // per_byte)
        jobs = list(jobs_of(self.source, self.workers, in_ranges=True))
        encode = partial(_encode, self.tokenizer, self.tokenizer_was_chosen, self.depot)
        # Words are merged here one batch at a time, so a cluster merges more of them first.
        batch_bytes = min(longest // 2, _CLUSTER_BATCH) if self.workers.client else 0
        unread = list[Block]()

        def fits(_: object) -> bool:
            return self.rest.is_enough

        def while_it_fits(blocks: Iterable[Block]) -> Iterator[tuple[bool, list[Block]]]:
            for batch in _batches(blocks):
                is_long = self._reserve_for(batch[-1])
                if not self.rest.is_enough:
                    unread.extend(batch)
                    return
                self.depot.shrink(self.rest.kept)
                yield is_long, batch

        def encode_here(blocks: Iterable[Block]) -> Iterator[_Numbered]:
            """Long lines are taken one at a time."""
            for is_long, group in groupby(while_it_fits(blocks), lambda pair: pair[0]):
                workers = Workers(1) if is_long else self.workers
                yield from workers.map(encode, (batch for _, batch in group))

        alone = partial(_encode_alone, encode, batch_bytes, longest)
        for done, (blocks, encoded) in enumerate(
            read_blocks(alone, jobs, self.workers, longest), 1
        ):
            yield from encode_here(blocks) if encoded is None else takewhile(fits, encoded)
            if not self.rest.is_enough:
                later = chain(blocks, *(job.source.blocks() for job in jobs[done:]))
                limit = None if self.source.paths else _SURVEYED_OF_ITERABLE
                raise self._refusal(chain(unread, islice(later, limit)))

    def _reserve_for(self, block: Block) -> bool:
        """A line is never divided, so a long one must fit whole. Returns whether it is long."""
        per_unit = _PER_ID if isinstance(block, IdBlock) else self.tokenizer.memory_per_byte
        if _size(block) <= 2 * BLOCK_BYTES:
            return False
        needed = (per_unit + _PER_BYTE_WAITING) * _size(block)
        where = f"{block.name}, line {block.first}: a line or block of {_size(block) // MB} MB"
        self._long_line = max(self._long_line, (needed, where))
        return needed > self.budget.per_worker(self.workers) // 4

    def _refusal(self, unread: Iterable[Block]) -> TallygramError:
        """Go through the rest in little memory, so as to name a budget that serves for all."""
        sketch = WordSketch()
        sketch.add(self._vocabulary)
        for block in unread:
            self._reserve_for(block)
            for part in _parts(block):
                sketch.add(self.tokenizer.tokenize(part).distinct()[0])
        words, text_bytes = sketch.upper_bounds()
        # A vocabulary's text grows threefold at a time.
        whole = self.budget.less(self._long_line[0]).less_vocabulary(words, 3 * text_bytes)
        if self._long_line[0] > whole.reserved - self.budget.reserved - self._long_line[0]:
            return whole.refusal(self._long_line[1])
        return whole.refusal(f"a vocabulary of up to {words:,} words")


def by_frequency(
    words: Vocabulary, counts: Ints, pieces: list[Piece], tokenizer: Tokenizer
) -> TrainingText:
    """Renumber the words that were seen, from the most frequent down."""
    same = np.arange(len(counts), dtype=np.uint32)
    if tokenizer.joins_forms:
        same = unicode_forms.merged_forms(words, counts)
        counts = np.bincount(same, counts, len(same)).astype(np.int64)
    kept = np.argsort(-counts[len(MARKERS) :], kind="stable") + len(MARKERS)
    return TrainingText(counts, words, pieces, same).keeping(words, counts, kept[counts[kept] > 0])


def check_spacing(source: Source, tokenizer: Tokenizer, unspaced_share: float) -> None:
    """For a tokenizer that nobody chose."""
    if unspaced_share > 0.3:
        raise TallygramError(
            f"{source.name} looks like Chinese or Japanese without spaces, so each sentence "
            f"would be one word.\nChoose {option('tokenizer', 'chars')} (each character), jieba "
            "(Chinese words) or sentencepiece:FILE, or insist with "
            f"{option('tokenizer', tokenizer.name)}."
        )


def _parts(block: Block) -> Iterator[Block]:
    """A long line in pieces, which have about the same words as the whole."""
    if len(block.data) <= 2 * BLOCK_BYTES:
        yield block
        return
    for start in range(0, len(block.data), BLOCK_BYTES):
        data = block.data[start : start + BLOCK_BYTES].decode(errors="ignore").encode()
        yield replace(block, data=data)
