"""How often each context occurs, which is what pruning weighs its n-grams by.

The usual weight is the product of the model's probabilities for the history's words. Under
Kneser-Ney that misleads, since its short n-grams do not estimate frequencies. We use how often the
history occurs in the model's own output: its stationary distribution.
"""

from collections.abc import Callable

import numpy as np

from tallygram.model.build.links import Family, Links
from tallygram.runtime.arrays import Floats, Floats32, Ids
from tallygram.runtime.jit import kernel, prefetch, signed, unsigned
from tallygram.runtime.progress import track
from tallygram.text.vocabulary import BOS, EOS

_ROUNDS = 8
_AHEAD = 24  # entries from a prefetch to its use

# For each order, a weight for each node.
Histories = Callable[[Links], list[Floats32]]


def chain_rule_histories(links: Links) -> list[Floats32]:
    """The product of each context's words' probabilities."""
    weights, nodes, unigrams = links.by_node(np.float32), links.node[0], links.probability[0]
    weights[0][nodes] = unigrams
    weights[0][nodes[BOS]] = unigrams[EOS]

    def extend(family: Family) -> None:
        if len(own := links.node[family.n][family.rows]):
            weights[family.n][own] = family.spread(weights) * family.probability

    links.each_family(extend)
    return weights


@kernel
def _consult(
    first: int, end: int, shorter: Ids, backoff: Floats32, ends_with: Floats32, consulted: Floats,
    below: Floats,
) -> None:  # fmt: skip
    """Find the weight with which each context's probabilities enter the next word's distribution.

    That is the chance that the text ends with it, corrected for its longer contexts, which pass on
    only their backoff weight. `consulted` comes with the longer contexts' corrections summed up.
    This adds the chance, and sums up the corrections for the order below in `below`.
    """
    for node in range(unsigned(first), unsigned(end)):
        consulted[node] += ends_with[node]
        below[shorter[node]] += consulted[node] * backoff[node] - ends_with[node]


@kernel
def _continue(
    first: int, end: int, first_followers: Ids, consulted: Floats, backoff: Floats32,
    probability: Floats32, suffix: Ids, node: Ids, gain: Floats, ends_with: Floats32,
    lower: Floats32, gain_below: Floats,
) -> None:  # fmt: skip
    """Each n-gram's chance after one more word. This uses up `consulted` and `gain`.

    The chance is what the n-gram gets from its context, plus a *gain*: what the longer n-grams that
    end in it get beyond the probability that backing off would have given them.
    """
    for context in range(first, end):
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


def stationary_histories(links: Links) -> list[Floats32]:
    """For each context, the chance that the text so far ends with it.

    Each round lets the model add one more word to a text that has the last round's chances.
    """
    ends_with, backoffs = chain_rule_histories(links), links.by_node(np.float32)
    consulted, gains = links.by_node(np.float64), links.by_entry(np.float64, with_top=False)
    for order, own in zip(links.orders, backoffs, strict=True):
        np.exp(np.multiply(order.log10_backoffs, np.float32(np.log(10.0)), out=own), out=own)
    context_orders = range(len(links.orders) - 1)
    for _ in track("Weighing histories", range(_ROUNDS), _ROUNDS):
        root = np.ones(1)  # The text always ends with the empty context.
        for n in reversed(context_orders):
            below = consulted[n - 1] if n else root
            arrays = links.shorter[n], backoffs[n], ends_with[n], consulted[n], below
            links.each_span(n, _consult, *arrays)
        for n in reversed(context_orders):
            links.each_span(
                n, _continue, links.orders[n].first_followers, consulted[n], backoffs[n],
                links.probability[n + 1], links.suffix[n + 1], links.node[n + 1], gains[n + 1],
                ends_with[n + 1], links.probability[n], gains[n],
            )  # fmt: skip
        words = np.maximum(root * links.probability[0] + gains[0], 0.0)
        gains[0].fill(0)
        words[BOS], words[EOS] = words[EOS], 0  # A sentence's end is the next one's start.
        ends_with[0][links.node[0]] = words
        for order, chances in zip(links.orders, ends_with, strict=True):
            # No history ends in </s>, and none is the spare node.
            first_key, next_key = order.first_keys[EOS : EOS + 2].tolist()
            chances[first_key - EOS : next_key - EOS - 1] = chances[-1] = 0
            chances /= np.float32(words.sum())
    return ends_with
