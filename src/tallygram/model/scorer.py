"""The one scorer: word ids in, the backed-off log10 probability of each out.

It works order by order over a batch of positions, so that their cache misses overlap. It only
looks n-grams up: in our index, or in the hash tables of a KenLM file.
"""

import numpy as np

from tallygram.model.stores import flat as ngrams
from tallygram.model.stores.flat import (
    BATCH,
    CONTEXT,
    ENTRIES,
    ENTRY,
    ENTRY_COUNT,
    FIRST_KEYS,
    NODE,
    NODES,
    WIDTH,
    WORD,
    find_in_order,
)
from tallygram.runtime.arrays import Bytes, Floats, Ids, Ints, Keys
from tallygram.runtime.jit import as_float, kernel, load8, prefetch, signed, step, unsigned
from tallygram.text.scanner import ONE_SENTENCE, scan_text
from tallygram.text.vocabulary import BOS, EOS, MAX_WORDS, UNK, look_up

# A scorer's layout is the index's, with a row of settings added.
HASHED, KENLM_BOS, KENLM_EOS, UNLISTED_BACKOFF, WORD_COUNT = range(5)
# For hash tables, ENTRY_COUNT is the number of buckets, and this column their size in cells.
BUCKET_CELLS = FIRST_KEYS

_POSITION, _ROWS = ngrams.FIND_ROWS, ngrams.FIND_ROWS + WIDTH
_SIGN = 0x80000000
NO_CONTEXT = 1 << 31  # added to an id: score this word as if nothing came before it


@step
def _kenlm_id(word: int, layout: Ints) -> np.uint64:
    """KenLM keeps <s> and </s> wherever the ARPA file had them; we move them to the front."""
    begin, end = layout[-1, KENLM_BOS], layout[-1, KENLM_EOS]
    other = word - 2
    other += other >= min(begin, end)
    other += other >= max(begin, end)
    return unsigned(other if word > EOS else begin * (word == BOS) + end * (word == EOS))


@step
def _find_hashed(cells: Ids, layout: Ints, n: int, ids: Ids, count: int, work: Ints) -> None:
    """Like `find_in_order`. An entry or node is a probability's cell; the backoff follows."""
    table, buckets, width = layout[n, ENTRIES], layout[n, ENTRY_COUNT], layout[n, BUCKET_CELLS]
    for i in range(count):
        key = unsigned(0)
        for back in range(n + 1):
            word = _kenlm_id(ids[unsigned(work[_POSITION + i] - back)] & MAX_WORDS, layout)
            mixed = key * unsigned(8978948897894561157)
            key = mixed ^ (word + unsigned(1)) * unsigned(17894857484156487943) if back else word
        work[WORD + i], work[ENTRY + i] = key, key % unsigned(buckets) if n else key
        prefetch(cells, table + width * work[ENTRY + i])
    for i in range(count):
        bucket = work[ENTRY + i]
        cell = table + width * bucket if n == 0 else -1
        for _ in range(buckets if n else 0):
            key = load8(cells, table + width * bucket)
            if key == unsigned(work[WORD + i]):
                cell = table + width * bucket + 2
            if cell >= 0 or key == 0:
                break
            bucket = bucket + 1 if bucket + 1 < buckets else 0
        # A backoff of minus zero marks an n-gram that is no context.
        is_context = cell >= 0 and n < len(layout) - 2 and cells[unsigned(cell + 1)] != _SIGN
        work[ENTRY + i], work[NODE + i] = cell, cell if is_context else -1


@step
def _score_batch(
    cells: Ids, layout: Ints, ids: Ids, restart: int, work: Ints, scores: Floats, lengths: Bytes
) -> None:
    order, hashed, count = len(layout) - 1, layout[-1, HASHED] != 0, len(ids)
    for i in range(count):
        work[_POSITION + i], work[WORD + i], lengths[2 * i + 1] = i, ids[i] & MAX_WORDS, 0
    # KenLM uses a probability's sign bit as a flag.
    stride, sign = (1, _SIGN) if hashed else (2, 0)
    backoffs = 0
    for n in range(order):
        if hashed:
            _find_hashed(cells, layout, n, ids, count, work)
        else:
            find_in_order(cells, layout, n, count, work)
        context_backoffs, backoffs = backoffs, 1 if hashed else layout[n, NODES] + 1
        probabilities = 0 if hashed else layout[n, ENTRIES] + 1
        looked_up, count = count, signed(0)
        for i in range(looked_up):
            at, entry, node = work[_POSITION + i], work[ENTRY + i], work[NODE + i]
            if entry < 0:
                cell = context_backoffs + stride * work[CONTEXT + i]
                scores[unsigned(at)] += as_float(cells[unsigned(cell)])
                continue
            scores[unsigned(at)] = as_float(cells[unsigned(probabilities + stride * entry)] | sign)
            lengths[unsigned(2 * at)] = n + 1
            if node >= 0:
                lengths[unsigned(2 * at + 1)] = n + 1
                if at + 1 < len(ids) and restart != ids[unsigned(at + 1)] < NO_CONTEXT:
                    # Every n-gram's suffix is listed, so without that there is no point in looking.
                    after = min(i + 1, looked_up - 1)
                    if (work[_POSITION + after] != at + 1) | (work[ENTRY + after] < 0):
                        scores[unsigned(at + 1)] += as_float(
                            cells[unsigned(backoffs + stride * node)]
                        )
                        continue
                    work[unsigned(_POSITION + count)] = at + 1
                    work[unsigned(CONTEXT + count)] = node
                    work[unsigned(WORD + count)] = ids[unsigned(at + 1)]
                    count += 1
        if count == 0:
            break


@kernel
def score_ids(cells: Ids, layout: Ints, ids: Ids, restart: int) -> tuple[Floats, Bytes]:
    """The log10 probability of each word after those before it, and two lengths for each.

    They are that of the longest listed n-gram that ends there, and that of the longest context.
    The word `restart` is not predicted, and what came before it is forgotten.
    """
    overlap = len(layout) - 2
    scores, lengths = np.empty(len(ids), np.float64), np.empty(2 * len(ids), np.uint8)
    work = np.empty(_ROWS, np.int64)
    # A batch starts early, for context. Going backwards, the next overwrites what lacked it.
    for end in range(len(ids), 0, -BATCH):
        first = max(0, end - BATCH - overlap)
        _score_batch(
            cells, layout, ids[first:end], restart, work, scores[first:], lengths[2 * first :]
        )
    for i in range(len(ids)):
        scores[i] = 0.0 if ids[i] == restart else scores[i]
    if layout[-1, UNLISTED_BACKOFF]:
        history = 0
        for i in range(1, len(ids)):
            history = 0 if ids[i] == restart or ids[i] >= NO_CONTEXT else min(history + 1, overlap)
            scores[i] += as_float(layout[-1, UNLISTED_BACKOFF]) * max(
                0, history - lengths[2 * i - 1]
            )
    return scores, lengths


@kernel
def score_last(cells: Ids, layout: Ints, packed_ids: bytes) -> tuple[float, int, int]:
    """`score_ids` for the last of a few words, without the cost of handing arrays to Python."""
    given = np.frombuffer(packed_ids, np.uint32)
    ids = np.empty(len(given), np.uint32)
    for i in range(len(ids)):  # A decoder's state may come from another model.
        ids[i] = given[i] if given[i] < layout[-1, WORD_COUNT] else UNK
    scores, lengths = score_ids(cells, layout, ids, signed(-1))
    return scores[-1], lengths[-2], lengths[-1]


@kernel
def sentence_ids(table: Keys, words: Bytes, data: bytes, rules: int, begin: bool, end: bool) -> Ids:
    """Scan and look up padded text in one call.

    Under the rule ONE_SENTENCE, a blank text is a sentence too, and `begin` and `end` say
    whether it has its <s> and </s>.
    """
    text = np.frombuffer(data, np.uint8)
    keys, spans, _ = scan_text(text, rules, table, words)
    ids = np.empty(max(2, len(keys)), np.uint32)
    ids[0], ids[1] = BOS, EOS
    look_up(table, words, text, keys, spans, signed(UNK), ids[: len(keys)])
    return ids[1 - begin : len(ids) - 1 + end] if len(keys) or rules & ONE_SENTENCE else ids[:0]


@kernel
def score_sentence(
    cells: Ids, layout: Ints, table: Keys, words: Bytes, data: bytes, rules: int, begin: bool,
    end: bool,
) -> float:  # fmt: skip
    """The sum over `sentence_ids`. NaN if there is no sentence."""
    ids = sentence_ids(table, words, data, rules, begin, end)
    scores, _ = score_ids(cells, layout, ids, -1 if rules & ONE_SENTENCE else BOS)
    total = 0.0 if len(ids) or rules & ONE_SENTENCE else np.nan
    for i in range(begin, len(scores)):
        total += scores[i]
    return total
