"""Choose the unseen bigrams that get an entry of their own.

A backoff model can give a word its class-based probability q only by listing the bigram. The
other words share what is left, in proportion to their unigram probability p. So the best to list
are those where q differs most from p, in the contexts that back off most often.
"""

from dataclasses import dataclass, replace

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Floats32, Ids, Ints, group_numbers
from tallygram.runtime.jit import kernel, signed, unsigned
from tallygram.training.counting.counts import Shard
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.class_backoff.classes import ClassModel
from tallygram.training.smoothing.class_backoff.exchange import UNCLASSED
from tallygram.training.smoothing.class_backoff.remainder import Remainder

UNIGRAM_SHARE = 0.03
STRENGTH_PER_CLASS = 0.7
UNLISTED_RATIO = 0.6  # about what the words that are not listed end up with
CANDIDATES_PER_EXTRA = 32
MAX_EXTRAS_PER_BIGRAM = 12  # or a shard would outgrow its memory

# A grade is the leading bits of a 32-bit score: integers add up the same over any shards.
_GRADE_SHIFT = 17
_GRADES = 1 << (31 - _GRADE_SHIFT)


@kernel
def _list(
    first_word: Ints, offsets: Ints, seen: Ids, unigrams: Floats, classes: Array, table: Floats32,
    inverse_shares: Floats32, class_offsets: Ints, reach: int, pass_grade: int, grades: Ints,
    new_offsets: Ints, places: Ints, words: Ids, ratios: Floats32,
) -> None:  # fmt: skip
    """Write each context's seen followers and the candidates that pass, in order, with r(v, w).

    A context with n followers has the reach * n most frequent words as candidates, so the work
    is linear in the number of bigrams. `grades` counts them; `places` says where seen ones went.
    """
    clusterings, out = len(class_offsets) - 1, 0
    share = (1 - UNIGRAM_SHARE) / clusterings
    ratio_of_class = np.zeros(len(inverse_shares), np.float32)
    for context in range(len(first_word)):
        row, end = offsets[context], offsets[context + 1]
        followers = end - row
        for k in range(clusterings):
            own = ratio_of_class[class_offsets[k] : class_offsets[k + 1]]
            strength = STRENGTH_PER_CLASS * len(own)
            weight = share / (followers + strength)
            prior = table[classes[first_word[context], k]]
            for d in range(len(own)):
                own[d] = np.float32(weight * strength) * prior[d]
            for i in range(row, end):
                ratio_of_class[classes[seen[i], k]] += weight * inverse_shares[classes[seen[i], k]]
            own[UNCLASSED] = share
        word, candidates = signed(0), min(reach * followers, len(unigrams))
        while word < candidates or row < end:
            if word >= candidates:
                word = signed(seen[row])
            ratio = UNIGRAM_SHARE
            for k in range(clusterings):
                ratio += ratio_of_class[classes[unsigned(word), k]]
            words[unsigned(out)], ratios[unsigned(out)] = word, ratio
            if row < end and seen[unsigned(row)] == word:
                places[row] = out
                row, out = row + 1, out + 1
            else:
                # Close to the divergence r ln r - r + 1, without its logarithm.
                divergence = (ratio - UNLISTED_RATIO) ** 2 / (ratio + 2 * UNLISTED_RATIO)
                score = np.float32(followers * unigrams[unsigned(word)] * divergence)
                grade = score.view(np.int32) >> _GRADE_SHIFT
                grades[unsigned(grade)] += 1
                out += signed(grade >= pass_grade)
            word += 1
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

    def choosing(self, text: Remainder, wanted: int) -> "Lister":
        """Set the grade that lets through as many as possible, but no more than are wanted."""
        bigrams = int(text.counts.unigrams.predecessors.sum())
        wanted = min(wanted, MAX_EXTRAS_PER_BIGRAM * bigrams)
        if not wanted:
            return self
        grader = replace(self, reach=CANDIDATES_PER_EXTRA * (1 + wanted // bigrams))
        grades = np.zeros(_GRADES + 1, np.int64)
        for part in text.map("Choosing bigrams", grader._grades, 2):
            grades[:-1] += part
        passing = grades[::-1].cumsum()[::-1]
        grade = max(1, int(np.argmax(passing <= wanted)))  # Grade 0 gains nothing, as with <s>.
        return replace(grader, pass_grade=grade, extras=int(passing[grade]))

    def _grades(self, shard: Shard) -> Ints:
        return self._run(shard.levels[0], shard.borrowed[0])[0]

    def _run(self, level: Level, first: int = 0) -> tuple[Ints, Ints, Ints, Ids, Floats32]:
        followers = np.diff(level.offsets)
        candidates = np.minimum(self.reach * followers, len(self.unigrams)).sum()
        room = len(level) + min(int(candidates), self.extras) + 1
        out = (
            np.zeros(_GRADES, np.int64), np.zeros(len(followers) - first + 1, np.int64),
            np.empty(len(level), np.int64), np.empty(room, np.uint32), np.empty(room, np.float32),
        )  # fmt: skip
        model = self.model
        _list(
            level.first_word[first:].astype(np.int64), level.offsets[first:], level.word,
            self.unigrams, model.classes, model.ratios, model.inverse_shares, model.offsets,
            self.reach, self.pass_grade, *out,
        )  # fmt: skip
        return out

    def listed(self, level: Level) -> Listed:
        _, offsets, seen, words, ratios = self._run(level)
        words, counts = words[: offsets[-1]], np.zeros(offsets[-1], np.int64)
        counts[seen] = level.counts
        longer = Level(
            2, group_numbers(offsets), words, counts, counts[:0], words, level.first_word
        )
        return Listed(longer, seen, ratios[: len(words)])
