"""Write KenLM's probing file, filling its hash tables where they lie.

KenLM keeps two flags in sign bits. A probability is stored without its sign if the n-gram is the
suffix of a longer one. A backoff of zero is stored as minus zero unless the n-gram is a context.
Threads hash n-grams and set these flags in the order below. One thread inserts, always in the
same order, so the file does not depend on the number of threads.
"""

from functools import partial
from typing import BinaryIO

import numpy as np

from tallygram.model.formats.kenlm_header import Header, counts_for_kenlm
from tallygram.model.formats.kenlm_words import hash_words
from tallygram.model.stored import StoredModel
from tallygram.model.stores.hashes import longer_hash, probe
from tallygram.model.stores.store import ListedStore, Listing
from tallygram.model.stores.walk import ListingJob, listings
from tallygram.runtime.arrays import Flags, Ids, Keys
from tallygram.runtime.errors import notify, option
from tallygram.runtime.jit import kernel, prefetch, signed, step, store8, unsigned
from tallygram.runtime.memory_maps import map_output, own_pages
from tallygram.runtime.progress import report
from tallygram.runtime.resources import Workspace
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import split_lines

_USUAL_MAX_ORDER = 6
_SIGN = np.uint32(1 << 31)
_PROBABILITY, _BACKOFF = -2, -1  # the last cells of a bucket, below the top order
_LOOKAHEAD = 24


@step
def _hash_of(words: Ids, row: int, start: int, end: int) -> np.uint64:
    key = unsigned(words[row, unsigned(end - 1)])
    for column in range(end - 2, start - 1, -1):
        key = longer_hash(key, signed(words[row, unsigned(column)]))
    return key


@kernel
def _hash_ngrams(words: Ids, keys: Keys, suffix_keys: Keys) -> None:
    for row in range(len(words)):
        suffix_keys[row] = suffix = _hash_of(words, row, signed(1), words.shape[1])
        keys[row] = longer_hash(suffix, signed(words[row, 0]))


@kernel
def _hash_contexts(words: Ids, may_lack_backoff: Flags, keys: Keys) -> int:
    """Hash the contexts whose backoff may be zero, as far as their last word tells. Count them."""
    count, length = 0, words.shape[1] - 1
    for row in range(len(words)):
        if may_lack_backoff[words[row, unsigned(length - 1)]]:
            key = _hash_of(words, row, signed(0), length)
            if count == 0 or keys[count - 1] != key:
                keys[count] = key
                count += 1
    return count


@step
def _bucket(table: Ids, keys: Keys, i: int, wanted: np.uint64) -> int:
    """Probe for `wanted` from where the ith key belongs. Also fetch the bucket of a later key."""
    buckets, width = unsigned(len(table)), table.shape[1]
    cell = signed(keys[unsigned(min(i + _LOOKAHEAD, len(keys) - 1))] % buckets) * width
    prefetch(table, cell)
    prefetch(table, cell + 12)  # Probing often runs into the next cache line.
    return probe(table, signed(0), width, len(table), signed(keys[i] % buckets), wanted)[0]


@kernel
def _insert(table: Ids, keys: Keys, values: Ids) -> None:
    """A row of `table` is a bucket: a key in two cells, and then a column of `values`."""
    for i in range(len(keys)):
        bucket = _bucket(table, keys, i, unsigned(0))
        store8(table, bucket * table.shape[1], keys[i])
        table[unsigned(bucket), 2] = values[0, i]
        if table.shape[1] > 3:
            table[unsigned(bucket), 3] = values[1, i]


@kernel
def _clear_signs(table: Ids, keys: Keys, cell: int, limit: np.uint32) -> None:
    """Clear the sign in one cell of these n-grams' buckets, if that cell is at most `limit`."""
    for i in range(len(keys)):
        bucket = unsigned(_bucket(table, keys, i, keys[i]))
        if table[bucket, cell] <= limit:
            table[bucket, cell] &= ~_SIGN


def _stored_values(listing: Listing) -> Ids:
    """Probabilities and backoffs, flagged as if no longer n-gram extended these."""
    values = np.empty((2, len(listing)), np.uint32)
    values[0] = np.minimum(listing.log10_probabilities, 0).view(np.uint32) | _SIGN
    values[1] = (-(0 - listing.log10_backoffs)).view(np.uint32)  # Either zero becomes minus zero.
    return values


def _flag(below: Ids, keys: Keys, cell: int, limit: np.uint32) -> None:
    if below.shape[1] > 2:
        _clear_signs(below, keys, cell % below.shape[1], limit)
    else:  # Unigrams have no keys: the hash of one word is its id.
        below[keys[below[keys, cell] <= limit], cell] &= ~_SIGN


def _prepare(
    below: Ids, table: Ids, may_lack_backoff: Flags, job: ListingJob
) -> tuple[Keys, Ids, Ids]:
    """Flag the suffixes and contexts of some n-grams.

    Return what `_insert` takes, and the last words of the n-grams that have no backoff.
    """
    listing = job()
    keys, shorter = np.empty((2, len(listing)), np.uint64)
    _hash_ngrams(listing.words, keys, shorter)
    _flag(below, shorter, _PROBABILITY, ~np.uint32(0))
    contexts = shorter[: _hash_contexts(listing.words, may_lack_backoff, shorter)]
    _flag(below, contexts, _BACKOFF, _SIGN)
    is_top = table.shape[1] == 3
    lacking = listing.words[slice(0) if is_top else listing.log10_backoffs == 0, -1]
    return keys, _stored_values(listing), lacking


def _fill_ngrams(store: ListedStore, tables: list[Ids], workspace: Workspace) -> None:
    size, workers, orders = store.counts[0], workspace.workers, listings(store, workspace.depot)
    for listing in workers.map(lambda job: job(), next(orders)):
        tables[0][listing.words[:, 0]] = _stored_values(listing).T
    lacks_backoff, written = tables[0][:size, _BACKOFF] == _SIGN, size
    for jobs, below, table in zip(orders, tables, tables[1:], strict=False):
        prepare = partial(_prepare, below, table, lacks_backoff)
        lacks_backoff = np.zeros(size, np.bool_)  # by last word, for this order's n-grams
        for keys, values, lacking in workers.map(prepare, jobs):
            _insert(table, keys, values)
            lacks_backoff[lacking] = True
            written += len(keys)
            report("Writing", written, sum(store.counts))


def _fill_words(table: Ids, lines: bytes) -> None:
    """Our ids serve as KenLM's. <unk> is whatever the table does not hold."""
    hashes = hash_words(*split_lines(lines))[1:]
    ids = np.arange(1, len(hashes) + 1, dtype=np.uint32)
    _insert(table, hashes, ids[None])


def _warn_of_limits(model: StoredModel) -> None:
    if model.tokenizer.name != Tokenizer.name:
        notify(
            f"A KenLM file cannot record the tokenizer, {model.tokenizer.name}. "
            f"Give {option('tokenizer')} when you load it, and give other programs text that is "
            "already split that way."
        )
    if model.order > _USUAL_MAX_ORDER:
        notify(
            f"The order is {model.order}, and KenLM is usually built for up to {_USUAL_MAX_ORDER}. "
            f"To load this file, it must be compiled with KENLM_MAX_ORDER={model.order}."
        )


def write_probing(model: StoredModel, stream: BinaryIO, workspace: Workspace) -> None:
    store, lines = model.listed("converted"), model.vocabulary.lines
    header = Header(counts_for_kenlm(model.counts))
    _warn_of_limits(model)
    front = bytes(header) + np.array([0, len(model.vocabulary)], "<u4").tobytes()
    shapes = header.probing_shapes
    ends = np.cumsum([rows * width for rows, width in shapes])
    tables_end = len(front) + 4 * int(ends[-1])
    mapped = map_output(stream, size := tables_end + len(lines))
    data = own_pages(size) if mapped is None else mapped
    data[: len(front)] = np.frombuffer(front, np.uint8)
    data[tables_end:] = np.frombuffer(lines.replace(b"\n", b"\0"), np.uint8)
    sections = np.split(data[len(front) : tables_end].view(np.uint32), ends[:-1])
    words, *tables = map(np.reshape, sections, shapes)
    _fill_words(words, lines)
    _fill_ngrams(store, tables, workspace)
    if mapped is None:
        stream.write(data.data)
