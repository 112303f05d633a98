"""A document's earlier tokens vote on the next one: each for itself, if it had the same context.

A *poll* is the votes under one kind of context, such as the last two tokens. A vote weakens in
steps as it ages, and then ends, and all sums are of integers. So a token's score depends only on
the last REACH tokens, to the last bit, wherever the text was cut into blocks.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Floats32, Ids, Ints
from tallygram.runtime.jit import allocating_kernel, signed, unsigned
from tallygram.text.vocabulary import BOS, scramble

# A token that is up to AGES[k] places back has VOTES[k]: roughly the inverse of its distance.
AGES, VOTES = (32, 128, 512, 2048, 8192), (256, 96, 24, 5, 1)
RECORD_SPANS = 2048, 64  # over how many tokens a poll's record is kept
_LONGEST_CONTEXT = 3
REACH = AGES[-1] + max(RECORD_SPANS) + _LONGEST_CONTEXT + 1

_CHANGE_AGES, _CHANGES = np.array([0, *AGES]), np.diff([0, *VOTES, 0]).astype(np.int32)
_TRIAL_WEIGHT, _TRIALS_ASSUMED, _WHOLE_CREDIT = 0.1, 10, 1 << 16
_NONE = -1


@allocating_kernel
def _extended(contexts: Ints, ids: Ids) -> Ints:
    """Name each pair of a context and a token by the first place where it occurs."""
    size = 2
    while size < 2 * len(ids):
        size *= 2
    table, names = np.zeros(size, np.uint32), np.full(len(ids), _NONE, np.int64)
    for i in range(len(ids)):
        if contexts[i] != _NONE:
            slot = signed(scramble(unsigned(contexts[i] << 32 | ids[i])) & unsigned(size - 1))
            first = signed(table[slot]) - 1
            while first != _NONE and (contexts[first] != contexts[i] or ids[first] != ids[i]):
                slot = (slot + 1) & (size - 1)
                first = signed(table[slot]) - 1
            names[i] = i if first == _NONE else first
            table[slot] = names[i] + 1
    return names


@allocating_kernel
def _count(contexts: Ints, ngrams: Ints, ids: Ids) -> tuple[Floats, Array, Array]:
    """For each token: its share of the votes in its context, their total, and the words voted for.

    Neither <unk> nor <s> votes. Unknown words are not one word, and must not gain from each other.
    """
    size = len(ids)
    shares, totals, choices = np.zeros(size), np.zeros(size, np.int32), np.zeros(size, np.int32)
    of_ngram, of_context = np.zeros(size, np.int32), np.zeros((size, 2), np.int32)
    for i in range(size):
        if contexts[i] != _NONE and ids[i] != BOS:
            totals[i], choices[i] = of_context[contexts[i], 0], of_context[contexts[i], 1]
            shares[i] = of_ngram[ngrams[i]] / max(totals[i], 1)
        for k in range(len(_CHANGES)):
            voter = unsigned(i - _CHANGE_AGES[k])
            if i >= _CHANGE_AGES[k] and ids[voter] > BOS and contexts[voter] != _NONE:
                ngram, context = unsigned(ngrams[voter]), unsigned(contexts[voter])
                before = of_ngram[ngram]
                of_ngram[ngram] = after = before + _CHANGES[k]
                of_context[context, 0] += _CHANGES[k]
                of_context[context, 1] += signed(before == 0) - signed(after == 0)
    return shares, totals, choices


@allocating_kernel
def _records(shares: Floats, totals: Array, probabilities: Floats, documents: Ints) -> Floats32:
    """A poll's *record* before each token: how well it predicted those of each recent span.

    The poll is mixed in with a trial weight. The record is the share of those tokens' probability
    that it then supplied, divided by that weight. This is one step of expectation-maximisation:
    above 1, the poll deserves more weight here.
    """
    records = np.empty((len(RECORD_SPANS), len(shares)), np.float32)
    credits, trials = np.zeros(len(shares) + 1, np.int64), np.zeros(len(shares) + 1, np.int64)
    for i in range(len(shares)):
        for row in range(len(RECORD_SPANS)):
            start = unsigned(max(i - RECORD_SPANS[row], documents[i]))
            earned = (credits[i] - credits[start]) * (1 / (_WHOLE_CREDIT * _TRIAL_WEIGHT))
            records[row, i] = (earned + _TRIALS_ASSUMED) / (
                trials[i] - trials[start] + _TRIALS_ASSUMED
            )
        own = _TRIAL_WEIGHT * shares[i]
        credit = own / (own + (1 - _TRIAL_WEIGHT) * probabilities[i]) if own else 0.0
        credits[i + 1] = credits[i] + signed(_WHOLE_CREDIT * credit)
        trials[i + 1] = trials[i] + (totals[i] > 0)
    return records


class Poll(NamedTuple):
    """The votes under one kind of context. Each array has a value for each token."""

    contexts: Ints  # equal where the document and the context are
    shares: Floats
    totals: Array
    choices: Array

    def records(self, probabilities: Floats, documents: Ints) -> Floats32:
        return _records(self.shares, self.totals, probabilities, documents)

    def last_voters(self, ids: Ids) -> tuple[Ids, Floats]:
        """The tokens that vote at the last place, and the share of each."""
        places = np.flatnonzero((self.contexts[:-1] == self.contexts[-1]) & (ids[:-1] > BOS))
        votes = np.array([*VOTES, 0])[np.searchsorted(AGES, len(ids) - 1 - places)]
        return ids[places], votes / max(self.totals[-1], 1)


def _one_place_on(names: Ints, ids: Ids) -> Ints:
    """What ends at a token is a context for the next, within a sentence."""
    moved = np.concatenate([[_NONE], names])[:-1]
    moved[ids == BOS] = _NONE
    return moved


def polls(ids: Ids, documents: Ints) -> Iterator[Poll]:
    """Five polls, whose contexts are the last 0, 1, 2 and 3 tokens, and the last token but one.

    `documents` holds for each token the place of the <s> that starts its document.
    """
    words = _extended(documents, ids)
    yield Poll(documents, *_count(documents, words, ids))
    ngrams = words
    for _ in range(_LONGEST_CONTEXT):
        contexts = _one_place_on(ngrams, ids)
        ngrams = _extended(contexts, ids)
        yield Poll(contexts, *_count(contexts, ngrams, ids))
    contexts = _one_place_on(_one_place_on(words, ids), ids)
    yield Poll(contexts, *_count(contexts, _extended(contexts, ids), ids))
