"""The mixture's rule: word ids in, the log10 probability of each out.

A batch of positions goes through the slots together, as it goes through a backoff model's orders.
Then the gate weighs each position's slots.
"""

from math import log

import numpy as np

from tallygram.model.mixture.views import MAX_VIEW_ORDER, MAX_VIEWS, WIDTH, Parts
from tallygram.model.scorer import score_into
from tallygram.model.stores.store import BATCH, MAX_ORDER, ListedCells, Search
from tallygram.runtime.arrays import Array, Bytes, Flags, Floats, Floats32, Ids, Ints, Record
from tallygram.runtime.jit import kernel, signed, step, unsigned

POSITIONS = BATCH - 12  # They must fit a search, and rows a power of two apart share cache sets.
MOST_FOLLOWERS = 4095  # that the gate can tell apart
MOST_LN_WEIGHT = 15.0

_LN_1_PLUS = np.log1p(np.arange(MOST_FOLLOWERS + 1)).astype(np.float32)
_LN_10 = log(10)
_STREAMS = 2 * MAX_VIEWS

# A record of this type holds a batch. The last index is the position, except in `states`.
Room = Record
ROOM = np.dtype(
    [
        ("history", np.int64, POSITIONS),  # how many words stand before it
        ("nodes", np.int64, (_STREAMS, MAX_VIEW_ORDER, POSITIONS)),  # of the last 1, 2, ... symbols
        ("labels", np.int64, (_STREAMS, POSITIONS)),  # of the latest order's n-gram, or -1
        ("states", np.int64, (POSITIONS, MAX_ORDER + 1)),  # these four are the word model's
        ("state", np.int64, MAX_ORDER + 1),
        ("scores", np.float64, POSITIONS),
        ("matched", np.uint8, POSITIONS),
        ("features", np.float32, (2 * (WIDTH + MAX_ORDER), POSITIONS)),
        ("q", np.float32, (WIDTH, POSITIONS)),
        ("units", np.float32, WIDTH),  # these two are of the latest position
        ("weights", np.float32, WIDTH),
    ]
)


@step
def _describe(
    cells: ListedCells, n: int, contexts: Ints, back: int, reach: int, history: Ints,
    features: Floats32, search: Search,
) -> int:  # fmt: skip
    """Write how many followers each context has, and how little it trusts them; or zeros.

    A position's context is `back` places before it. Returns how many have one, and lists them.
    """
    count = unsigned(0)
    for i in range(len(history)):
        context = contexts[unsigned(i - back)] if history[i] >= reach else -1
        search.position[count], search.context[count] = i, context
        features[0, i] = features[1, i] = 0
        count += unsigned(context >= 0)
    for k in range(count):  # With no branch in this loop, its cache misses overlap.
        context, place = search.context[k], unsigned(search.position[k])
        start, end = cells.followers(n, context)
        features[0, place] = _LN_1_PLUS[min(unsigned(end - start), unsigned(MOST_FOLLOWERS))]
        features[1, place] = cells.log10_backoff(n - 1, context)
    return signed(count)


@step
def _keep_where_suffix_was_found(labels: Ints, search: Search, count: int) -> int:
    kept = unsigned(0)
    for k in range(count):
        i = search.position[k]
        search.position[kept], search.context[kept] = i, search.context[k]
        search.label[kept] = labels[unsigned(i)]
        kept += unsigned(search.label[kept] >= 0)
    return signed(kept)


@step
def _look_up_views(parts: Parts, ids: Ids, room: Room, search: Search) -> None:
    """First each stream's unigrams, and then each slot."""
    streams, history = len(parts.symbols), room.history[: len(ids)]
    for turn in range(streams + len(parts.slots)):
        number = max(turn - streams, 0)
        slot, count = parts.slots[number], len(ids)
        stream, n = (turn, 0) if turn < streams else (slot.stream, slot.n)
        cells = parts.stores[parts.stream_stores[stream]]
        nodes, labels, q = room.nodes[stream, n], room.labels[stream], room.q[number]
        if n:
            contexts, out = room.nodes[slot.source, n - 1], room.features[2 * number :]
            count = _describe(cells, n, contexts, slot.step, slot.reach, history, out, search)
            count = _keep_where_suffix_was_found(labels, search, count)
        else:
            for i in range(count):
                search.position[i], search.label[i] = i, parts.symbols[stream, ids[i]]
        cells.find(n, search, count)
        for i in range(len(ids)):
            nodes[i], labels[i], q[i] = -1, -1, 0
        for k in range(count):
            i, entry = unsigned(search.position[k]), search.entry[k]
            nodes[i], labels[i] = search.node[k], search.label[k] if entry >= 0 else -1
            if n and entry >= 0:
                of_symbol = np.exp(np.float32(_LN_10) * cells.log10_probability(n, entry))
                q[i] = of_symbol * parts.shares[stream, ids[i]]


@step
def _look_up_words(parts: Parts, ids: Ids, is_first: Flags, room: Room, searches: Array) -> None:
    cells, count = parts.stores[0], len(ids)
    for i in range(count):
        room.history[i] = 0 if i == 0 or is_first[i] else room.history[i - 1] + 1
        for n in range(cells.order() + 1):
            room.states[i, n] = -1
    results = room.scores[:count], room.matched[:count], room.states[:count]
    score_into(cells, 0.0, ids, is_first, searches, room.state[: cells.order() + 1], *results)
    for n in range(1, cells.order()):
        out = room.features[2 * (len(parts.slots) + n - 1) :]
        _describe(cells, n, room.states[:, n], 1, n, room.history[:count], out, searches[0])


@step
def _weigh(gate: Floats32, slots: int, room: Room, i: int) -> None:
    """Leave λ of each slot in `weights`. Several rows at a time spare loads and stores."""
    x, units, weights, width = room.features, room.units, room.weights, gate.shape[1]
    hidden, output = gate[: -1 - WIDTH], gate[-1 - WIDTH :]
    for j in range(width):
        units[j], weights[j] = hidden[0, j], output[0, j]
    for row in range(0, len(hidden) - 1, 2):
        a, b = x[unsigned(row), i], x[unsigned(row + 1), i]
        if a != 0:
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
        keeps_some = x[2 * slot + 1, i] < 0
        weights[slot] = np.exp(min(weights[slot], np.float32(MOST_LN_WEIGHT))) if keeps_some else 0


@step
def mix_into(
    parts: Parts, rooms: Array, searches: Array, ids: Ids, is_first: Flags, first: int,
    scores: Floats, matched: Bytes,
) -> None:  # fmt: skip
    """Score the words from place `first` on. One that `is_first` has no history."""
    room, slots = rooms[0], len(parts.slots)
    while first < len(ids):
        start = max(0, first + 1 - parts.stores[0].order())
        end = min(start + POSITIONS, len(ids))
        _look_up_words(parts, ids[start:end], is_first[start:end], room, searches)
        _look_up_views(parts, ids[start:end], room, searches[0])
        for place in range(first, end):
            i = unsigned(place - start)
            _weigh(parts.gate, slots, room, i)
            mass, total = np.exp(_LN_10 * room.scores[i]), 1.0
            for slot in range(slots):
                mass += room.weights[slot] * room.q[slot, i]
                total += room.weights[slot]
            scores[place], matched[place] = np.log(mass / total) / _LN_10, room.matched[i]
        first = end


@kernel
def mix_ids(
    parts: Parts, rooms: Array, searches: Array, ids: Ids, is_first: Flags, first: int,
    scores: Floats, matched: Bytes,
) -> None:  # fmt: skip
    mix_into(parts, rooms, searches, ids, is_first, first, scores, matched)


@kernel
def mix_distribution(parts: Parts, rooms: Array, i: int, probabilities: Floats32) -> None:
    """Turn the word model's distribution at the position just scored into the mixture's."""
    room, total, contexts = rooms[0], 1.0, np.zeros(MAX_VIEW_ORDER, np.int64)
    for stream in range(len(parts.symbols)):
        cells = parts.stores[parts.stream_stores[stream]]
        of_symbol, symbols = np.zeros(cells.size(0), np.float32), np.empty(cells.size(0), np.uint32)
        for number, slot in enumerate(parts.slots):
            weight = room.weights[number]
            if slot.stream != stream or not weight > 0:
                continue
            for n in range(1, slot.n + 1):
                contexts[n] = room.nodes[slot.source, n - 1, i - slot.step]
            start, end = cells.followers(slot.n, contexts[slot.n])
            followers = symbols[: end - start]
            cells.spell(slot.n, start, contexts, followers)
            for k, symbol in enumerate(followers):
                log10 = cells.log10_probability(slot.n, start + k)
                of_symbol[symbol] += weight * np.exp(np.float32(_LN_10) * log10)
            total += weight
        for word, symbol in enumerate(parts.symbols[stream]):
            probabilities[word] += of_symbol[symbol] * parts.shares[stream, word]
    for word in range(len(probabilities)):
        probabilities[word] /= np.float32(total)
