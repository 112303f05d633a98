"""How often each context occurs, which is what pruning weighs its n-grams by.

The usual weight is the product of the model's probabilities for the history's words. Under
Kneser-Ney that misleads, since its short n-grams do not estimate frequencies. We use how often the
history occurs in the model's own output: its stationary distribution.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from tallygram.model.build.links import Family, Links, for_families
from tallygram.runtime.arrays import Floats, Floats32, Ids, read_only
from tallygram.runtime.jit import kernel, prefetch, signed, unsigned
from tallygram.runtime.progress import track
from tallygram.runtime.resources import Workspace
from tallygram.text.vocabulary import BOS, EOS

_ROUNDS = 8
_AHEAD = 24  # entries from a prefetch to its use

# For each order below the top, a weight for each node.
Histories = Callable[[list[Links], Workspace], list[Floats32]]


def chain_rule_histories(linked: list[Links], workspace: Workspace) -> list[Floats32]:
    """The product of each context's words' probabilities."""
    weights = [workspace.depot.allocate(len(links.shorter), np.float32) for links in linked[:-1]]
    unigrams = linked[0]
    weights[0][unigrams.node] = unigrams.probability
    weights[0][unigrams.node[BOS]] = unigrams.probability[EOS]

    def extend(n: int, family: Family) -> None:
        weights[n][linked[n].node[family.rows]] = family.spread(weights[n - 1]) * family.probability

    for n in range(1, len(weights)):
        for_families(linked[n - 1], linked[n], partial(extend, n), workspace.workers)
    return weights


@kernel
def _consult(
    shorter: Ids, backoff: Floats32, ends_with: Floats32, consulted: Floats, below: Floats
) -> None:
    """A context is consulted when the text ends with it, except as far as longer ones answer.

    `consulted` holds that correction at first, and `below` gets it for the order below.
    """
    for node in range(len(shorter) - 1):
        consulted[node] += ends_with[node]
        below[shorter[node]] += consulted[node] * backoff[node] - ends_with[node]


@kernel
def _continue(
    first_followers: Ids, consulted: Floats, backoff: Floats32,
    probability: Floats32, suffix: Ids, node: Ids, gain: Floats, ends_with: Floats32,
    lower: Floats32, gain_below: Floats,
) -> None:  # fmt: skip
    """Each n-gram's chance after one more word. This uses up `consulted` and `gain`.

    It is what the context gives, and a *gain*: what longer n-grams get in place of backing off.
    """
    for context in range(len(first_followers) - 1):
        reaching, consulted[context] = consulted[context], 0.0
        passed_on = reaching * backoff[context]
        for row in range(signed(first_followers[context]), signed(first_followers[context + 1])):
            entry = unsigned(row)
            chance = reaching * probability[entry]
            if len(node):
                prefetch(ends_with, signed(node[unsigned(min(row + _AHEAD, len(node) - 1))]))
                chance, gain[entry] = max(chance + gain[entry], 0.0), 0.0
                ends_with[node[entry]] = chance
            gain_below[suffix[entry]] += chance - passed_on * lower[suffix[entry]]


def _backoffs(links: Links, workspace: Workspace) -> Floats32:
    backoffs = workspace.depot.allocate(len(links.shorter), np.float32)
    np.multiply(links.order.log10_backoffs, np.float32(np.log(10.0)), out=backoffs)
    return np.exp(backoffs, out=backoffs)


def stationary_histories(linked: list[Links], workspace: Workspace) -> list[Floats32]:
    """For each context, the chance that the text so far ends with it."""
    ends_with = [*chain_rule_histories(linked, workspace), np.empty(0, np.float32)]
    backoffs = [_backoffs(links, workspace) for links in linked[:-1]]
    consulted = [workspace.depot.allocate(len(each), np.float64) for each in backoffs]
    gains = [workspace.depot.allocate(len(links.node), np.float64) for links in linked]
    for _ in track("Weighing histories", range(_ROUNDS), _ROUNDS):
        root = np.ones(1)  # The text always ends with the empty context.
        for n in reversed(range(len(backoffs))):
            shorter = consulted[n - 1] if n else root
            _consult(linked[n].shorter, backoffs[n], ends_with[n], consulted[n], shorter)
        for n in range(len(backoffs), 0, -1):
            links, below = linked[n], linked[n - 1]
            _continue(
                read_only(below.order.first_followers), consulted[n - 1], backoffs[n - 1],
                links.probability, links.suffix, links.node, gains[n], ends_with[n],
                below.probability, gains[n - 1],
            )  # fmt: skip
        words = np.maximum(root * linked[0].probability + gains[0], 0.0)
        gains[0].fill(0)
        words[BOS], words[EOS] = words[EOS], 0  # A sentence's end is the next one's start.
        ends_with[0][linked[0].node] = words
        for links, chances in zip(linked[:-1], ends_with, strict=False):
            first_key, next_key = links.order.first_keys[EOS : EOS + 2].tolist()
            chances[first_key - EOS : next_key - EOS - 1] = chances[-1] = 0
            chances /= np.float32(words.sum())
    return ends_with[:-1]
