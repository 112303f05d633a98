"""Every classic smoothing method in plain dicts, written from the formulas and not the engine."""

import math
from collections import Counter, defaultdict
from functools import cache, cached_property
from itertools import product


class Oracle:
    def __init__(
        self, sentences, order, smoothing, k=1.0, discount=None, weights=None, textbook=False
    ):
        self.order, self.smoothing = order, smoothing
        self.k, self.discount, self.weights = k, discount, weights
        self.outcomes = sorted({word for words in sentences for word in words} | {"</s>", "<unk>"})
        self.textbook, self.sentences = textbook, sentences
        if textbook and not any("<unk>" in words for words in sentences):
            self.outcomes.remove("<unk>")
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
        if self.smoothing == "interpolation":
            return self._flat(known[-1], known[:-1])
        if known[-1] not in self.outcomes:
            return 0
        return self._p(known[-1], tuple(known[-self.order : -1]))

    @cached_property
    def _padded(self):
        """Counts of n-grams and of contexts, with order - 1 start markers as in the textbook."""
        ngrams, contexts = Counter(), Counter()
        for words in self.sentences:
            padded = ("<s>",) * (self.order - 1) + (*words, "</s>")
            for end, n in product(range(self.order, len(padded) + 1), range(1, self.order + 1)):
                ngrams[padded[end - n : end]] += 1
                contexts[padded[end - n : end - 1]] += 1
        return ngrams, contexts

    def _flat(self, word, context):
        ngrams, contexts = self._padded
        padded = ("<s>",) * self.order + (*context, word)
        return sum(
            weight * ngrams[padded[-n:]] / contexts[padded[-n:-1]]
            for n, weight in enumerate(self.weights, 1)
            if contexts[padded[-n:-1]]
        )

    def _lower(self, word, context):
        return self._p(word, context[1:]) if context else 1 / len(self.outcomes)

    def _p(self, word, context):
        seen, order = self.followers.get(context, {}), len(context) + 1
        count, total = seen.get(word, 0), sum(seen.values())
        if self.smoothing in ("add-one", "add-k"):
            return (count + self.k) / (total + self.k * len(self.outcomes))
        if self.smoothing == "stupid-backoff":
            return count / total if count or not context else 0.4 * self._lower(word, context)
        if self.textbook and (self.smoothing == "mle" or not context):
            return count / total if total else 0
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


class MixtureOracle:
    """It is given what was learnt: the word model, each word's classes, and the gate's weights."""

    def __init__(self, sentences, order, word_model, clusterings, gate):
        self.order, self.word_model, self.gate = order, word_model, gate
        counts = Counter(word for words in sentences for word in [*words, "</s>"])
        # A view has streams: its counts, how far back each symbol is, a word's symbols, its share.
        self.views = []
        for classes in clusterings:
            mass, totals = {w: max(counts[w] - 0.5, 0.25) for w in classes}, Counter()
            for word, name in classes.items():
                totals[name] += mass[word]
            text = Oracle([[classes[w] for w in s] for s in sentences], min(order, 5), "kneser-ney")
            shares = {word: mass[word] / totals[name] for word, name in classes.items()}
            self.views.append([(text, [0, 1, 2, 3, 4], [classes.get] * 5, shares.get)])
        skipped = [
            [f"{s[at]} {1 if (at - phase) % 3 == 0 else 2}" for at in range(len(s))
             if (at - phase) % 3 != 1]
            for s in sentences for phase in range(3)
        ]  # fmt: skip
        text = Oracle(skipped, min(order - 1, 4), "kneser-ney")
        one, two = (lambda w, step=step: w if w == "</s>" else f"{w} {step}" for step in (1, 2))
        streams = ([0, 1, 3, 4], [one, two] * 2), ([0, 2, 3, 5], [two, one] * 2)
        self.views.append([(text, *stream, lambda word: 1) for stream in streams])

    def probability(self, word, context):
        window, features, slots = [word, *context[::-1]][: self.order], [], []
        for view, n in product(self.views, range(1, 5)):
            for text, backs, symbols, share in view:
                if n >= text.order or backs[n] >= self.order:
                    continue
                seen = {}
                if backs[n] < len(window):
                    before = tuple(symbols[k](window[backs[k]]) for k in range(n, 0, -1))
                    seen = text.followers.get(before, {})
                kept = {w: count - text._discount(n + 1, count) for w, count in seen.items()}
                total = sum(kept.values())
                backoff = 1 - total / sum(seen.values()) if seen else 1
                features += [math.log(1 + len(seen)), math.log10(backoff)]
                slots.append(kept.get(symbols[0](word), 0) / total * share(word) if total else None)
        for n in range(1, self.order):
            followers, log10_backoff = self.word_model.describe(window[n:0:-1], n)
            features += [math.log(1 + followers), log10_backoff]
        hidden, output = self.gate[: 1 + len(features)], self.gate[1 + len(features) :]
        units = (hidden[0] + features @ hidden[1:]).clip(0)
        mass, total = self.word_model.probability(word, context), 1
        for q, ln_weight in zip(slots, output[0] + units @ output[1:], strict=False):
            if q is not None:
                mass, total = mass + math.exp(ln_weight) * q, total + math.exp(ln_weight)
        return mass / total
