"""Every classic smoothing method in plain dicts, written from the formulas and not the engine."""

from collections import Counter, defaultdict
from functools import cache


class Oracle:
    def __init__(self, sentences, order, smoothing, k=1.0, discount=None, weights=None):
        self.order, self.smoothing = order, smoothing
        self.k, self.discount, self.weights = k, discount, weights
        self.outcomes = sorted({word for words in sentences for word in words} | {"</s>", "<unk>"})
        raw = Counter()
        for words in sentences:
            padded = ("<s>", *words, "</s>")
            for end in range(2, len(padded) + 1):
                raw.update(padded[start:end] for start in range(max(0, end - order), end))
        counts = dict(raw)
        if smoothing.startswith("kneser-ney"):
            counts.update(Counter(ngram[1:] for ngram in raw if len(ngram) > 1))
        self.followers, self.n = defaultdict(dict), defaultdict(Counter)
        for ngram, count in counts.items():
            self.followers[ngram[:-1]][ngram[-1]] = count
            self.n[len(ngram)][count] += 1
        self._p = cache(self._p)  # Katz asks for every lower probability, at every order.

    def probability(self, word, context=()):
        known = [w if w in self.outcomes or w == "<s>" else "<unk>" for w in (*context, word)]
        return self._p(known[-1], tuple(known[-self.order : -1]))

    def _lower(self, word, context):
        return self._p(word, context[1:]) if context else 1 / len(self.outcomes)

    def _p(self, word, context):
        seen, order = self.followers.get(context, {}), len(context) + 1
        count, total = seen.get(word, 0), sum(seen.values())
        if self.smoothing in ("add-one", "add-k"):
            return (count + self.k) / (total + self.k * len(self.outcomes))
        if self.smoothing == "stupid-backoff":
            return count / total if count or not context else 0.4 * self._lower(word, context)
        lower = self._lower(word, context)
        if not total:
            return lower
        if self.smoothing == "mle":
            return count / total
        if self.smoothing == "jelinek-mercer":
            return self.weights[order - 1] * count / total + (1 - self.weights[order - 1]) * lower
        if self.smoothing == "witten-bell":
            return (count + len(seen) * lower) / (total + len(seen))
        if self.smoothing == "katz":
            return self._katz(word, context, lower)
        taken = sum(self._discount(order, c) for c in seen.values())
        return ((count - self._discount(order, count) if count else 0) + taken * lower) / total

    def _discount(self, order, count):
        n = self.n[order]
        if self.smoothing != "kneser-ney":
            return self.discount or (n[1] / (n[1] + 2 * n[2]) if n[1] and n[2] else 0.5)
        discounts = [0.5, 1.0, 1.5]
        if n[1] and n[2] and n[3]:
            y = n[1] / (n[1] + 2 * n[2])
            estimated = [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)]
            if all(0 < d <= k for k, d in zip((1, 2, 3), estimated, strict=True)):
                discounts = estimated
        return discounts[min(count, 3) - 1]

    def _good_turing(self, order, count):
        n = self.n[order]
        if count > 7:
            return count
        if n[1] and 8 * n[8] != n[1]:
            a = 8 * n[8] / n[1]
            factor = ((count + 1) * n[count + 1] / (count * n[count]) - a) / (1 - a)
            if 0 < factor <= 1:
                return factor * count
        return count - self._discount(order, count)

    def _katz(self, word, context, lower):
        seen = self.followers[context]
        kept = {w: self._good_turing(len(context) + 1, c) for w, c in seen.items()}
        total = sum(seen.values()) + (kept == seen)
        leftover = 1 - sum(kept.values()) / total
        unseen = [w for w in self.outcomes if w not in seen]
        if not unseen:
            return kept[word] / total + leftover * lower
        if word in seen:
            return kept[word] / total
        return leftover * lower / sum(self._lower(w, context) for w in unseen)
