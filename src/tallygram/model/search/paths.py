"""The likeliest sentences that take one candidate from each position: Viterbi's algorithm.

Paths that lead to the same state of the model have the same future, so only the best few of them
are kept. Nothing else is pruned, and the result is exact.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from tallygram.model.predictor import Predictor
from tallygram.model.search.bookkeeping import (
    EMPTY_KEY,
    copy_row,
    enlarged,
    extended,
    insert_ranked,
    new_table,
    set_default,
)
from tallygram.model.search.steppers import IMPOSSIBLE, Stepper, states_after, stepper_of
from tallygram.runtime.arrays import Floats, Ints, offsets_of
from tallygram.runtime.errors import OptionError, TallygramError, option
from tallygram.runtime.jit import allocating_kernel
from tallygram.text.vocabulary import BOS, EOS, MARKERS

Candidates = Iterable[str] | Mapping[str, float]


@dataclass(frozen=True)
class BestPath:
    """A sentence that `LanguageModel.best_paths` found.

    Attributes
    ----------
    tokens : list of str
        The candidate that was chosen at each position.
    log10_probability : float
        The sentence's log10 probability, plus the log10 weights of its candidates.

    Examples
    --------
    >>> (best,) = model.best_paths([["Thank", "Think"], ["you"]])
    >>> best.tokens, round(best.log10_probability - model.score("Thank you"), 3) == 0
    (['Thank', 'you'], True)
    """

    tokens: list[str]
    log10_probability: float


class Groups(NamedTuple):
    """Groups of candidates, one after the other. A position of a sentence names its group."""

    offsets: Ints  # where each group starts, and where the last one ends
    words: Ints
    log10_weights: Floats

    @staticmethod
    def of(
        model: Predictor, choices: Mapping[Any, Candidates], single_words: int
    ) -> tuple["Groups", list[str]]:
        """A group for each of the model's first words alone, and then one for each of `choices`.

        Also the tokens of the latter.
        """
        tokens, weights, sizes = list[str](), [0.0] * single_words, [1] * single_words
        for name, given in choices.items():
            group = given if isinstance(given, Mapping) else dict.fromkeys(given, 0.0)
            is_sound = group and sum(group.values()) < np.inf and {"<s>", "</s>"}.isdisjoint(group)
            if isinstance(given, str) or not is_sound:
                raise TallygramError(
                    f"the candidates for {name!r} are {given!r}. Give a list of one or more "
                    "tokens, or a dict of tokens to log10 weights, without <s> and </s>."
                )
            tokens += group
            weights += group.values()
            sizes.append(len(group))
        words = [*range(single_words), *model.tokenizer.ids_of(tokens, model.vocabulary)]
        return Groups(
            offsets_of(np.array(sizes)), np.array(words, np.int64), np.array(weights)
        ), tokens


@allocating_kernel
def viterbi(stepper: Stepper, groups: Groups, positions: Ints, top: int) -> tuple[Ints, Floats]:
    """Each best path's candidates, and its score. The last position must be that of </s>.

    If `top` is 1, the positions may be of many sentences. The score is then the last one's.

    At each position, every state has `top` paths, best first. Each of them has a *link*, which
    packs its last candidate with the place of the link of the path that it continues.
    """
    states = start = states_after(stepper, np.array([BOS]))
    scores, candidates = np.full((1, top), -np.inf), len(groups.words)
    links, first_link, used = np.empty(0, np.int64), 0, 0
    for group in positions:
        if states is start:
            scores[0, 0] = 0.0
        choices = range(groups.offsets[group], groups.offsets[group + 1])
        most = len(states) * len(choices)
        next_states = np.empty((most, states.shape[1]), np.int64)
        next_scores, numbers, count = np.full((most, top), -np.inf), new_table(most), 0
        if used + most * top > len(links):
            links = enlarged(links, used + most * top)
        for source in range(len(states)):
            for choice in choices:
                state, key = next_states[count], EMPTY_KEY
                copy_row(states[source], state)
                gain = stepper.advance(state, groups.words[choice]) + groups.log10_weights[choice]
                if group != EOS:  # All paths meet at the end of a sentence.
                    for value in state:
                        key = extended(key, value)
                target = set_default(numbers, key, count)
                count += target == count
                for rank in range(top):
                    score = scores[source, rank] + np.fmax(gain, IMPOSSIBLE)
                    link = (first_link + source * top + rank) * candidates + choice
                    if not insert_ranked(
                        next_scores[target], links[used + target * top :], score, link
                    ):
                        break
        states, scores = start if group == EOS else next_states[:count], next_scores
        first_link, used = used, used + count * top
    paths = np.empty((top, len(positions)), np.int64)
    for rank in range(top):
        place = first_link + rank
        for position in range(len(positions) - 1, -1, -1):
            place, paths[rank, position] = divmod(links[place], candidates)
    return paths, scores[0]


def best_paths(model: Predictor, candidates: Iterable[Candidates], top: int = 1) -> list[BestPath]:
    """See `LanguageModel.best_paths`."""
    if top < 1:
        raise OptionError(f"{option('top')} must be at least 1, not {top}")
    first = len(MARKERS)
    groups, tokens = Groups.of(model, dict(enumerate(candidates)), first)
    sizes = np.diff(groups.offsets).tolist()
    positions = np.array([*range(first, len(sizes)), EOS], np.int64)
    paths, scores = viterbi(stepper_of(model), groups, positions, min(top, prod(sizes)))
    scores[scores < IMPOSSIBLE / 2] = -np.inf
    return [
        BestPath([tokens[choice - first] for choice in path[:-1]], score)
        for path, score in zip(paths.tolist(), scores.tolist(), strict=True)
    ]
