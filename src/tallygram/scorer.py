"""The one scorer: word ids in, the backed-off log10 probability of each out.

It works order by order over a batch of positions, so that their cache misses overlap. It only
looks n-grams up: in our index, or in the hash tables of a KenLM file.
"""

import numpy as np

from tallygram import ngrams
from tallygram.arrays import Bytes, Floats, Ids, Ints, Keys
from tallygram.jit import as_float, kernel, load8, prefetch, step
from tallygram.ngrams import BATCH, ENTRIES, ENTRY, ENTRY_COUNT, NODE, NODE_COUNT, NODES, WORD
from tallygram.text.scanner import ONE_SENTENCE, scan_text
from tallygram.vocabulary import BOS, EOS, UNK, look_up

# A scorer's layout is the index's, with a row of settings added.
HASHED, KENLM_BOS, KENLM_EOS, UNLISTED_BACKOFF = range(4)
# For hash tables, ENTRY_COUNT is the number of buckets, and this column their size in cells.
BUCKET_CELLS = ngrams.FIRST_KEYS

_POSITION, _MATCHED, _CONTEXT = range(ngrams.FIND_ROWS, ngrams.FIND_ROWS + 3)
_ROWS = ngrams.FIND_ROWS + 3
_SIGN = 0x80000000

U = np.uint64


@step
def _kenlm_id(word: int, layout: Ints) -> np.uint64:
    """KenLM keeps <s> and </s> wherever the ARPA file had them; we move them to the front."""
    begin, end = layout[-1, KENLM_BOS], layout[-1, KENLM_EOS]
    if word <= EOS:
        return U(begin if word == BOS else end if word == EOS else 0)
    word -= 2
    word += word >= min(begin, end)
    return U(word + (word >= max(begin, end)))


@step
def _find_hashed(cells: Ids, layout: Ints, n: int, ids: Ids, count: int, work: Ints) -> None:
    """Like `_find_listed`. An entry or node is the cell of the probability; the backoff follows."""
    table, buckets, width = layout[n, ENTRIES], layout[n, ENTRY_COUNT], layout[n, BUCKET_CELLS]
    for i in range(count):
        key = _kenlm_id(work[WORD, i], layout)
        for back in range(1, n + 1):
            word = _kenlm_id(np.int64(ids[work[_POSITION, i] - back]), layout)  # type: ignore[arg-type]
            key = key * U(8978948897894561157) ^ (word + U(1)) * U(17894857484156487943)
        work[WORD, i], work[ENTRY, i] = key, key % U(buckets) if n else key
        prefetch(cells, table + width * work[ENTRY, i])
    for i in range(count):
        bucket = work[ENTRY, i]
        cell = table + width * bucket if n == 0 else -1
        for _ in range(buckets if n else 0):
            key = load8(cells, table + width * bucket)
            if key == U(work[WORD, i]):
                cell = table + width * bucket + 2
            if cell >= 0 or key == 0:
                break
            bucket = bucket + 1 if bucket + 1 < buckets else 0
        # A backoff of minus zero marks an n-gram that is no context.
        is_context = cell >= 0 and n < len(layout) - 2 and cells[cell + 1] != _SIGN
        work[ENTRY, i], work[NODE, i] = cell, cell if is_context else -1


@step
def _find_listed(cells: Ids, layout: Ints, n: int, count: int, work: Ints) -> None:
    """Find (n+1)-grams from their context's node and their word, as `ngrams.find_into` does."""
    entries, first_keys = layout[n, ENTRIES], layout[n, ngrams.FIRST_KEYS]
    if n == 0:
        for i in range(count):
            word = work[WORD, i]
            key, first_key = cells[U(entries + 2 * word)], cells[U(first_keys + word)]
            work[ENTRY, i] = word
            work[NODE, i] = ngrams.node_of(np.int64(key), word, first_key, layout[0, NODE_COUNT])  # type: ignore[arg-type]
    else:
        ngrams.find_into(
            cells[layout[n - 1, NODES] :], cells[entries : entries + 2 * layout[n, ENTRY_COUNT]],
            cells[first_keys:], layout[n, NODE_COUNT], count, work,
        )  # fmt: skip


@step
def _score_batch(
    cells: Ids, layout: Ints, ids: Ids, restart: int, work: Ints, sums: Floats
) -> None:
    """Leave each position's probability in sums[0] and the backoffs to add to it in sums[1]."""
    order, hashed, count = len(layout) - 1, layout[-1, HASHED] != 0, len(ids)
    for i in range(count):
        work[_POSITION, i], work[WORD, i], work[_CONTEXT, i] = i, ids[i], 0
    for n in range(order):
        if hashed:
            _find_hashed(cells, layout, n, ids, count, work)
        else:
            _find_listed(cells, layout, n, count, work)
        stride, nodes = (1, 1) if hashed else (2, layout[n, NODES] + 1)
        probabilities = 0 if hashed else layout[n, ENTRIES] + 1
        sign = _SIGN if hashed else 0  # KenLM uses a probability's sign bit as a flag.
        found = 0
        for i in range(count):
            position, entry, node = work[_POSITION, i], work[ENTRY, i], work[NODE, i]
            prefetch(cells, nodes + stride * node)
            work[_POSITION, U(found)], work[ENTRY, U(found)] = position, entry
            work[NODE, U(found)] = node
            found += entry >= 0
        for i in range(found):
            at = U(work[_POSITION, i])
            bits = np.uint32(cells[U(probabilities + stride * work[ENTRY, i])] | sign)
            sums[0, at], sums[1, at], work[_MATCHED, at] = as_float(bits), 0.0, n + 1
        count = 0
        for i in range(found):
            position, node = work[_POSITION, i], work[NODE, i]
            if node >= 0:
                work[_CONTEXT, U(position)] = n + 1
                at = U(position + 1)
                if position + 1 < len(ids) and ids[at] != restart:
                    sums[1, at] += as_float(cells[U(nodes + stride * node)])
                    work[_POSITION, U(count)], work[NODE, U(count)] = at, node
                    work[WORD, U(count)] = ids[at]
                    # Every n-gram's suffix is listed, so there is no point in looking without it.
                    count += work[_MATCHED, at] == n + 1
        if count == 0:
            break


@kernel
def score_ids(cells: Ids, layout: Ints, ids: Ids, restart: int) -> tuple[Floats, Bytes]:
    """The log10 probability of each word after those before it, and two lengths for each.

    They are that of the longest listed n-gram that ends there, and that of the longest context.
    The word `restart` is not predicted, and what came before it is forgotten.
    """
    order = len(layout) - 1
    scores, lengths = np.empty(len(ids), np.float64), np.empty((len(ids), 2), np.uint8)
    width = min(len(ids), BATCH + order) + 1
    work, sums = np.empty((_ROWS, width), np.int64), np.empty((2, width), np.float64)
    unlisted_backoff = as_float(np.uint32(layout[-1, UNLISTED_BACKOFF]))
    history = context = 0
    for start in range(0, len(ids), BATCH):
        first, end = max(0, start - order + 1), min(start + BATCH, len(ids))
        _score_batch(cells, layout, ids[first:end], restart, work, sums)
        for i in range(start, end):
            at = U(i - first)
            score = sums[0, at] + sums[1, at] + unlisted_backoff * (history - context)
            scores[U(i)] = 0.0 if ids[U(i)] == restart else score
            history = min(1 if ids[U(i)] == restart else history + 1, order - 1)
            context = work[_CONTEXT, at]
            lengths[U(i), 0], lengths[U(i), 1] = work[_MATCHED, at], context
    return scores, lengths


@kernel
def score_last(cells: Ids, layout: Ints, packed_ids: bytes) -> tuple[float, int, int]:
    """`score_ids` for the last of a few words, without the cost of handing arrays to Python."""
    ids = np.frombuffer(packed_ids, np.uint32).copy()
    scores, lengths = score_ids(cells, layout, ids, np.int64(-1))  # type: ignore[arg-type]
    return scores[-1], lengths[-1, 0], lengths[-1, 1]


@kernel
def score_sentence(
    cells: Ids,
    layout: Ints,
    table: Keys,
    words: Bytes,
    data: bytes,
    rules: int,
    begin: bool,
    end: bool,
) -> float:
    """Scan, look up and score padded text in one call. NaN if it holds no sentence.

    Under the rule ONE_SENTENCE, <s> and </s> count only if `begin` and `end` say so.
    """
    text = np.frombuffer(data, np.uint8)
    keys, spans, _ = scan_text(text, rules, table, words)
    ids = np.empty(max(2, len(keys)), np.uint32)
    ids[0], ids[1] = BOS, EOS
    look_up(table, words, text, keys, spans, np.int64(UNK), ids[: len(keys)])  # type: ignore[arg-type]
    if not len(keys) and not rules & ONE_SENTENCE:
        return np.nan
    restart = -1 if rules & ONE_SENTENCE else BOS
    scores, _ = score_ids(cells, layout, ids[1 - begin : len(ids) - 1 + end], restart)
    total = 0.0
    for i in range(begin, len(scores)):
        total += scores[i]
    return total
