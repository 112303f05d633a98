"""Predict a word through its class, and choose the unseen bigrams that get an entry for that.

The class-based probability is q(w | v) = p(w) r(v, w), for the unigram probability p. For one
clustering, r = P(c(w) | v) / p(c(w)). The classes of v's own followers are smoothed with those that
follow v's class:

    P(d | v) = (N(v, d) + strength * P(d | c(v))) / (N(v, ·) + strength)

where N counts bigram types. The mean over several clusterings is better than any one of them.

A backoff model can give a word its q only by listing the bigram. The other words share what is
left, in proportion to p. So the best bigrams to list are those where q differs most from p, in the
contexts that back off most often.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Floats32, Ids, Ints, group_numbers, offsets_of
from tallygram.runtime.jit import allocating_kernel, signed, step, unsigned
from tallygram.training.counting.counts import NgramCounts, Shard
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.class_backoff.exchange import UNCLASSED, Graph

CLASS_COUNTS = (32, 64, 128, 192, 320, 608)  # whole numbers of vector registers
PASSES = 5
_DISCOUNT = 0.9
UNIGRAM_SHARE = 0.03
STRENGTH_PER_CLASS = 0.7
UNLISTED_RATIO = 0.6  # about what the words that are not listed end up with
CANDIDATES_PER_EXTRA = 32
MAX_EXTRAS_PER_BIGRAM = 12  # or a shard would outgrow its memory
_CLUSTERINGS = len(CLASS_COUNTS)
# A candidate's *grade* is the leading bits of its score. Grades are counted in a histogram, which
# is the same however the text is sharded.
_GRADE_SHIFT = 17
_GRADES = 1 << (31 - _GRADE_SHIFT)  # Seen bigrams get this one, which is above all.


class ClassModel(NamedTuple):
    """The classes of all clusterings are numbered in one sequence."""

    classes: Array  # [word, clustering]
    ratios: Floats32  # [c, d less its offset]: P(d | c) / p(d)
    inverse_shares: Floats32  # 1 / p(d), or 0 for words that have no class
    offsets: Ints  # where each clustering's classes start

    @staticmethod
    def of(graph: Graph, clusterings: list[Ints], unigrams: Floats) -> "ClassModel":
        """A clustering has the class of each frequent word, and then one for all rare words."""
        sizes = np.array(CLASS_COUNTS)
        offsets = offsets_of(sizes)
        classes = np.empty((len(unigrams), len(sizes)), np.uint16)
        ratios = np.zeros((offsets[-1], sizes.max()), np.float32)
        inverse_shares = np.zeros(offsets[-1], np.float32)
        for k, clustering in enumerate(clusterings):
            own = slice(offsets[k], offsets[k + 1])
            of_word = clustering.take(np.arange(len(unigrams)), mode="clip")
            shares = np.bincount(of_word, unigrams, sizes[k])
            classes[:, k] = of_word + offsets[k]
            np.divide(1, shares, out=inverse_shares[own], where=shares > 0)
            inverse_shares[own][UNCLASSED] = 0
            within_classed = inverse_shares[own] * (1 - shares[UNCLASSED])
            ratios[own, : sizes[k]] = _ratios(
                graph.class_bigrams(clustering, sizes[k]), within_classed
            )
        return ClassModel(classes, ratios, inverse_shares, offsets)


def _ratios(bigrams: Ints, inverse_shares: Array) -> Floats:
    """Absolute discounting, interpolated with the shares. Unclassed words keep their share."""
    kept, totals = np.maximum(bigrams - _DISCOUNT, 0), np.maximum(bigrams.sum(axis=1), 1)
    leftover = 1 - kept.sum(axis=1) / totals
    ratios = kept / totals[:, None] * inverse_shares + leftover[:, None]
    ratios[:, UNCLASSED] = 1
    return ratios


@step
def _class_ratios(model: ClassModel, word: int, followers: Ids, ratio_of_class: Floats32) -> None:
    """After a word with these followers: each class's part of r(v, w)."""
    share = (1 - UNIGRAM_SHARE) / _CLUSTERINGS
    for k in range(_CLUSTERINGS):
        own = ratio_of_class[model.offsets[k] : model.offsets[k + 1]]
        strength = STRENGTH_PER_CLASS * len(own)
        weight, prior = share / (len(followers) + strength), model.ratios[model.classes[word, k]]
        for d in range(len(own)):
            own[d] = np.float32(weight * strength) * prior[d]
        for follower in followers:
            d = model.classes[follower, k]
            ratio_of_class[d] += weight * model.inverse_shares[d]
        own[UNCLASSED] = share


@step
def _ratio(model: ClassModel, ratio_of_class: Floats32, word: int) -> np.float32:
    ratio = np.float32(UNIGRAM_SHARE)
    for k in range(_CLUSTERINGS):
        ratio += ratio_of_class[model.classes[unsigned(word), k]]
    return ratio


@step
def _grade(ratio: np.float32, weight: np.float32) -> int:
    """The score is the weight times an approximation to the divergence r ln r - r + 1."""
    excess, usual = ratio - np.float32(UNLISTED_RATIO), ratio + np.float32(2 * UNLISTED_RATIO)
    return int(np.float32(weight * excess * excess / usual).view(np.int32)) >> _GRADE_SHIFT


@allocating_kernel
def _list(
    model: ClassModel, first_word: Ints, offsets: Ints, seen: Ids, unigrams: Floats, reach: int,
    pass_grade: int, tally: Ints, new_offsets: Ints, places: Ints, words: Ids, ratios: Floats32,
) -> None:  # fmt: skip
    """Write each context's seen followers and the candidates that pass, in order, with r(v, w).

    A context with n followers has the reach * n most frequent words as candidates, so the work
    is linear in the number of bigrams. `places` says where the seen ones went. If `tally` is not
    empty, it only counts the candidates' grades.
    """
    out, ratio_of_class = 0, np.empty(len(model.inverse_shares), np.float32)
    all_ratios, all_grades = np.empty(len(unigrams), np.float32), np.empty(len(unigrams), np.int32)
    for context in range(len(first_word)):
        row, end = offsets[context], offsets[context + 1]
        _class_ratios(model, first_word[context], seen[row:end], ratio_of_class)
        grades, followers = all_grades[: reach * (end - row)], end - row
        for word in range(len(grades)):
            all_ratios[word] = _ratio(model, ratio_of_class, word)
        for word in range(len(grades)):
            grades[word] = _grade(all_ratios[word], np.float32(followers * unigrams[word]))
        while row < end and seen[row] < len(grades):
            grades[seen[row]], row = _GRADES, row + 1
        if len(tally):
            for grade in grades:
                tally[unsigned(grade)] += 1
            continue
        first = out
        for word in range(len(grades)):
            words[unsigned(out)] = word
            out += grades[word] >= pass_grade
        for word in seen[row:end]:
            words[out], out = word, out + 1
        row = offsets[context]
        for place in range(first, out):
            ratios[place] = _ratio(model, ratio_of_class, signed(words[place]))
            if row < end and seen[row] == words[place]:
                places[row], row = place, row + 1
        new_offsets[context + 1] = out


@dataclass(frozen=True)
class Listed:
    """A shard's bigrams together with the unseen ones that are listed."""

    level: Level
    seen: Ints  # where each of the original bigrams is
    ratios: Floats32  # r(v, w)

    def backoff(self, unigrams: Floats, threshold: int = 0) -> tuple[Floats, Floats]:
        """What bigrams back off to: a probability for each, and for the rest a factor on p(w)."""
        level = self.level
        plain = unigrams.take(level.word)
        if threshold:
            plain[level.counts <= threshold] = 0
        by_class = plain * self.ratios
        listed, unlisted = level.sum_by_context(by_class), 1 - level.sum_by_context(plain)
        unlisted = np.maximum(unlisted, 0)
        factor = np.maximum(1 - listed, UNIGRAM_SHARE * unlisted + 1e-9) / (unlisted + 1e-9)
        total = listed + factor * unlisted  # 1, but for rounding and the bounds above
        return by_class / total.take(level.context), factor / total


@dataclass(frozen=True)
class Lister:
    model: ClassModel
    unigrams: Floats
    reach: int = 0
    pass_grade: int = _GRADES
    extras: int = 0  # over all shards

    def choosing(self, counts: NgramCounts, wanted: int) -> "Lister":
        """Set the grade that lets through as many as possible, but no more than are wanted."""
        bigrams = int(counts.unigrams.predecessors.sum())
        wanted = min(wanted, MAX_EXTRAS_PER_BIGRAM * bigrams)
        if not wanted:
            return self
        grader = replace(self, reach=CANDIDATES_PER_EXTRA * (1 + wanted // bigrams))
        grades = np.zeros(_GRADES + 1, np.int64)
        for tally in counts.up_to(2).map("Choosing bigrams", grader._grades):
            grades[:-1] += tally
        passing = grades[::-1].cumsum()[::-1]
        grade = max(1, int(np.argmax(passing <= wanted)))  # Grade 0 gains nothing, as with <s>.
        return replace(grader, pass_grade=grade, extras=int(passing[grade]))

    def _grades(self, shard: Shard) -> Ints:
        tally = np.zeros(_GRADES + 1, np.int64)
        self._run(shard.levels[0], shard.borrowed[0], tally)
        return tally[:-1]

    def _run(self, level: Level, first: int, tally: Ints) -> tuple[Ints, Ints, Ids, Floats32]:
        followers = np.diff(level.offsets)
        candidates = np.minimum(self.reach * followers, len(self.unigrams)).sum()
        capacity = len(level) + min(int(candidates), self.extras) + 1
        out = (
            np.zeros(len(followers) - first + 1, np.int64), np.empty(len(level), np.int64),
            np.empty(capacity, np.uint32), np.empty(capacity, np.float32),
        )  # fmt: skip
        _list(
            self.model, level.first_word[first:].astype(np.int64), level.offsets[first:],
            level.word, self.unigrams, self.reach, self.pass_grade, tally, *out,
        )  # fmt: skip
        return out

    def listed(self, level: Level) -> Listed:
        offsets, seen, words, ratios = self._run(level, 0, np.zeros(0, np.int64))
        words, counts = words[: offsets[-1]], np.zeros(offsets[-1], np.int64)
        counts[seen] = level.counts
        longer = Level(
            2, group_numbers(offsets), words, counts, counts[:0], words, level.first_word
        )
        return Listed(longer, seen, ratios[: len(words)])
