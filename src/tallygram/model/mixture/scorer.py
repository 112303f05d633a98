"""The mixture's rule: word ids in, the log10 probability of each out.

A batch of positions is scored in three stages, which leave what they find in one `FOUND` record:

1. The word model scores all positions.
2. Each slot looks up all positions, and gives the probability q of the word that stands there.
3. For one position at a time, the gate turns the features of its contexts into the weights λ.
"""

from math import log

import numpy as np

from tallygram.model.mixture.views import MAX_VIEW_ORDER, MAX_VIEWS, WIDTH, MixtureCells
from tallygram.model.scorer import STATE, score_into
from tallygram.model.stores.store import BATCH, MAX_ORDER, SEARCH, ListedCells, Search
from tallygram.runtime.arrays import Array, Bytes, Flags, Floats, Floats32, Ids, Ints, Record
from tallygram.runtime.jit import allocating_kernel, kernel, on_stack, signed, step, unsigned

POSITIONS = BATCH - 12  # A batch must fit a search. Rows a power of two apart share cache sets.
MOST_FOLLOWERS = 4095  # that the gate can tell apart
MOST_LN_WEIGHT = 15.0
_LN_1_PLUS = np.log1p(np.arange(MOST_FOLLOWERS + 1)).astype(np.float32)
_LN_10 = log(10)
_STREAMS = 2 * MAX_VIEWS

Found = Record
FOUND = np.dtype(
    [
        ("history", np.int64, POSITIONS),  # how many words of its sentence stand before a position
        # From the word model, as `score_into` leaves them:
        ("scores", np.float64, POSITIONS),
        ("matched", np.uint8, POSITIONS),
        ("states", np.int64, (POSITIONS, MAX_ORDER + 1)),
        # From the views:
        ("nodes", np.int64, (_STREAMS, MAX_VIEW_ORDER, POSITIONS)),  # of the last 1, 2, ... symbols
        ("labels", np.int64, (_STREAMS, POSITIONS)),  # of the longest n-gram sought so far, or -1
        ("q", np.float32, (WIDTH, POSITIONS)),  # a row for each slot
        # Two rows for each slot's context, and then for each of the word model's:
        ("features", np.float32, (2 * (WIDTH + MAX_ORDER), POSITIONS)),
        # From the gate, for the position that it weighed last:
        ("units", np.float32, WIDTH),
        ("weights", np.float32, WIDTH),
    ]
)
# The last few words, and the scorer's arrays for them.
_COLUMNS = {"scores": np.float64, "ids": np.uint32, "matched": np.uint8, "is_first": np.uint8}
_WINDOW = np.dtype([(name, kind, MAX_ORDER) for name, kind in _COLUMNS.items()])

Work = tuple[Array, Array]


def new_work() -> Work:
    """The working arrays of the kernels here."""
    return np.empty(1, FOUND), np.empty(1, SEARCH)


@step
def _describe_contexts(
    cells: ListedCells, n: int, nodes: Ints, back: int, reach: int, history: Ints,
    features: Floats32, search: Search,
) -> int:  # fmt: skip
    """Write the two features of each position's context: ln(1 + followers) and log10 backoff.

    The context is the node `back` places earlier, if the position has `reach` words before it.
    Without a context, both features are 0. The positions that have one are listed in `search`,
    and their number is returned.
    """
    count = unsigned(0)
    for i in range(len(history)):
        context = nodes[unsigned(i - back)] if history[i] >= reach else -1
        search.position[count], search.context[count] = i, context
        features[0, i] = features[1, i] = 0
        count += unsigned(context >= 0)
    for k in range(count):  # With no branch in this loop, its cache misses overlap.
        context, position = search.context[k], unsigned(search.position[k])
        start, end = cells.followers(n, context)
        features[0, position] = _LN_1_PLUS[min(unsigned(end - start), unsigned(MOST_FOLLOWERS))]
        features[1, position] = cells.log10_backoff(n - 1, context)
    return signed(count)


@step
def _keep_where_suffix_was_found(labels: Ints, search: Search, count: int) -> int:
    """An n-gram cannot be listed unless its suffix is. Returns how many look-ups remain."""
    kept = unsigned(0)
    for k in range(count):
        i = search.position[k]
        search.position[kept], search.context[kept] = i, search.context[k]
        search.label[kept] = labels[unsigned(i)]
        kept += unsigned(search.label[kept] >= 0)
    return signed(kept)


@step
def _look_up_words(
    mixture: MixtureCells, ids: Ids, is_first: Flags, found: Found, searches: Array
) -> None:
    cells, count = mixture.stores[0], len(ids)
    for i in range(count):
        found.history[i] = 0 if i == 0 or is_first[i] else found.history[i - 1] + 1
        for n in range(cells.order() + 1):
            found.states[i, n] = -1
    results = found.scores[:count], found.matched[:count], found.states[:count]
    score_into(cells, 0.0, ids, is_first, searches, on_stack(STATE).nodes, *results)
    for n in range(1, cells.order()):
        features = found.features[2 * (len(mixture.slots) + n - 1) :]
        history = found.history[:count]
        _describe_contexts(cells, n, found.states[:, n], 1, n, history, features, searches[0])


@step
def _look_up_symbols(mixture: MixtureCells, ids: Ids, found: Found, search: Search) -> None:
    """Find each stream's unigrams, on which the slots build."""
    for stream in range(len(mixture.symbols)):
        for i in range(len(ids)):
            search.label[i] = mixture.symbols[stream, ids[i]]
        mixture.stores[mixture.stream_stores[stream]].find(signed(0), search, len(ids))
        for i in range(len(ids)):
            found.nodes[stream, 0, i], found.labels[stream, i] = search.node[i], search.label[i]


@step
def _look_up_slots(mixture: MixtureCells, ids: Ids, found: Found, search: Search) -> None:
    """Slots are sorted by order, so each one's contexts and suffixes have been found already."""
    history = found.history[: len(ids)]
    for number in range(len(mixture.slots)):
        slot, q, features = mixture.slots[number], found.q[number], found.features[2 * number :]
        cells, contexts = mixture.stores[slot.store], found.nodes[slot.source, slot.n - 1]
        nodes, labels = found.nodes[slot.stream, slot.n], found.labels[slot.stream]
        n, shares = slot.n, mixture.shares[slot.stream]
        count = _describe_contexts(
            cells, n, contexts, slot.step, slot.reach, history, features, search
        )
        count = _keep_where_suffix_was_found(labels, search, count)
        cells.find(n, search, count)
        for i in range(len(ids)):
            nodes[i], labels[i], q[i] = -1, -1, 0
        for k in range(count):
            position, entry = unsigned(search.position[k]), search.entry[k]
            if entry >= 0:
                nodes[position], labels[position] = search.node[k], search.label[k]
                of_symbol = np.exp(np.float32(_LN_10) * cells.log10_probability(n, entry))
                q[position] = of_symbol * shares[ids[position]]


@step
def _weigh(gate: Floats32, slots: int, found: Found, i: int) -> None:
    """Run the gate for position i, and leave each slot's λ in `found.weights`.

    Each layer is a bias and then a row of weights for each input. The loops take two or four rows
    at a time, which saves loads and stores.
    """
    x, units, weights, width = found.features, found.units, found.weights, gate.shape[1]
    hidden, output = gate[: -1 - WIDTH], gate[-1 - WIDTH :]
    for j in range(width):
        units[j], weights[j] = hidden[0, j], output[0, j]
    for row in range(0, len(hidden) - 1, 2):
        a, b = x[unsigned(row), i], x[unsigned(row + 1), i]
        if a != 0:  # Otherwise the position does not have this context.
            by_a, by_b = hidden[unsigned(row + 1)], hidden[unsigned(row + 2)]
            for j in range(width):
                units[j] += a * by_a[j] + b * by_b[j]
    for j in range(width):
        units[j] = max(units[j], np.float32(0))
    for row in range(0, WIDTH, 4):
        a, b, c, d = units[row], units[row + 1], units[row + 2], units[row + 3]
        by = output[row + 1 :]
        for j in range(width):
            weights[j] += a * by[0, j] + b * by[1, j] + (c * by[2, j] + d * by[3, j])
    for slot in range(slots):
        keeps_some = x[2 * slot + 1, i] < 0  # A context whose backoff is 1 predicts nothing itself.
        weights[slot] = np.exp(min(weights[slot], np.float32(MOST_LN_WEIGHT))) if keeps_some else 0


def _mix(
    mixture: MixtureCells, records: Array, searches: Array, ids: Ids, is_first: Flags, first: int,
    scores: Floats, matched: Bytes,
) -> None:  # fmt: skip
    """Score the words from place `first` on. One that `is_first` has no history."""
    found, slots = records[0], len(mixture.slots)
    while first < len(ids):
        start = max(0, first + 1 - mixture.order())  # with the history of the first word
        end = min(start + POSITIONS, len(ids))
        _look_up_words(mixture, ids[start:end], is_first[start:end], found, searches)
        _look_up_symbols(mixture, ids[start:end], found, searches[0])
        _look_up_slots(mixture, ids[start:end], found, searches[0])
        for place in range(first, end):
            i = unsigned(place - start)
            _weigh(mixture.gate, slots, found, i)
            mass, total = np.exp(_LN_10 * found.scores[i]), 1.0
            for slot in range(slots):
                mass += found.weights[slot] * found.q[slot, i]
                total += found.weights[slot]
            scores[place], matched[place] = np.log(mass / total) / _LN_10, found.matched[i]
        first = end


mix_into, mix_ids = step(_mix), kernel(_mix)  # for other kernels to call, and for Python


@step
def mix_sentence(
    mixture: MixtureCells, work: Work, ids: Ids, is_first: Flags, searches: Array, state: Ints,
    scores: Floats, matched: Bytes, states: None,
) -> None:  # fmt: skip
    """`mix_into` with the signature of `score_into`, for single calls."""
    mix_into(mixture, work[0], searches, ids, is_first, signed(0), scores, matched)


@step
def mix_word(mixture: MixtureCells, work: Work, state: Ints, word: int) -> tuple[float, int]:
    """Like `score_word`, but place n of the state holds the id of the nth last word, or -1."""
    window, last = on_stack(_WINDOW), 0
    for back in range(mixture.order() - 1, 0, -1):
        if unsigned(state[back]) < unsigned(mixture.symbols.shape[1]):
            window.ids[last], window.is_first[last], last = state[back], False, last + 1
    window.ids[last], window.is_first[last] = word, False
    ids, is_first = window.ids[: last + 1], window.is_first[: last + 1]
    mix_into(mixture, work[0], work[1], ids, is_first, signed(last), window.scores, window.matched)
    for back in range(1, mixture.order()):
        state[back] = signed(ids[last + 1 - back]) if back <= last + 1 else -1
    return window.scores[last], signed(window.matched[last])


@allocating_kernel
def mix_distribution(
    mixture: MixtureCells, records: Array, i: int, probabilities: Floats32
) -> None:
    """Turn the word model's distribution at the position just scored into the mixture's."""
    found, total, contexts = records[0], 1.0, np.zeros(MAX_VIEW_ORDER, np.int64)
    for stream in range(len(mixture.symbols)):
        cells = mixture.stores[mixture.stream_stores[stream]]
        of_symbol, symbols = np.zeros(cells.size(0), np.float32), np.empty(cells.size(0), np.uint32)
        for number, slot in enumerate(mixture.slots):
            weight = found.weights[number]
            if slot.stream != stream or not weight > 0:
                continue
            for n in range(1, slot.n + 1):
                contexts[n] = found.nodes[slot.source, n - 1, i - slot.step]
            start, end = cells.followers(slot.n, contexts[slot.n])
            followers = symbols[: end - start]
            cells.spell(slot.n, start, contexts, followers)
            for k, symbol in enumerate(followers):
                log10 = cells.log10_probability(slot.n, start + k)
                of_symbol[symbol] += weight * np.exp(np.float32(_LN_10) * log10)
            total += weight
        for word, symbol in enumerate(mixture.symbols[stream]):
            probabilities[word] += of_symbol[symbol] * mixture.shares[stream, word]
    for word in range(len(probabilities)):
        probabilities[word] /= np.float32(total)
