"""What people write today, for jobs that no peer has a command for. Usage: NAME ARGUMENTS..."""

import json
import math
import re
import sys
import unicodedata
from bisect import bisect_right
from collections import Counter, defaultdict
from functools import cache
from itertools import repeat


def lab(train, test):
    """NLTK once an utterance, and counts in dicts."""
    from nltk.tokenize import NLTKWordTokenizer

    tokenize = NLTKWordTokenizer().tokenize

    def utterances(path):
        with open(path, encoding="utf-8") as file:
            texts = [text for line in file for text in line.split("__eou__") if text.strip()]
        return [tokenize(re.sub(r"[^\w\s']", "", text).lower()) for text in texts]

    unigrams, contexts, bigrams = Counter(), Counter(), Counter()
    for words in utterances(train):
        unigrams.update(words)
        contexts.update(["<s>", *words])
        bigrams.update(zip(["<s>", *words], [*words, "</s>"], strict=True))
    total, types, first, second = sum(unigrams.values()), len(unigrams), [], []
    for words in filter(None, utterances(test)):
        logs = [math.log2((unigrams[word] + 1) / (total + types)) for word in words]
        first.append(2 ** (-sum(logs) / len(logs)))
        pairs = zip(["<s>", *words], [*words, "</s>"], strict=True)
        logs = [math.log2((bigrams[pair] + 1) / (contexts[pair[0]] + types + 1)) for pair in pairs]
        second.append(2 ** (-sum(logs) / len(logs)))
    print(sum(first) / len(first), sum(second) / len(second))


def documents(model, path, most=None):
    """Add a perplexity to each JSON line; or keep the lines up to a perplexity."""
    import kenlm

    model = kenlm.Model(model)
    with open(path, encoding="utf-8") as file:
        for line in file:
            row, log10, events = json.loads(line), 0.0, 0
            for sentence in row["text"].split("\n"):
                log10 += model.score(sentence)
                events += len(sentence.split()) + 1
            row["perplexity"] = 10 ** (-log10 / events)
            if most is None:
                print(json.dumps(row))
            elif row["perplexity"] <= float(most):
                print(line, end="")


def count(path, order, top):
    counts = Counter()
    with open(path, encoding="utf-8") as lines:
        for words in map(str.split, lines):
            counts.update(_runs(words, int(order)))
    for ngram, times in counts.most_common(int(top)):
        print(" ".join(ngram), times, sep="\t")


_MARKER, _WORD = re.compile(r"__eou__|</?s>"), re.compile(r"[^\W_]+")


def _lines_of_words(path):
    """As `overlap` splits English."""
    with open(path, encoding="utf-8") as file:
        for line in file:
            line = unicodedata.normalize("NFKC", line).casefold()
            yield _WORD.findall(_MARKER.sub(" ", line) if "_" in line or "<" in line else line)


def _runs(words, length):
    return zip(*(words[start:] for start in range(length)), strict=False)


def _print_overlap(items, length, first_line_of):
    """A row for each item: the share of it that is covered, and the first line that matches."""
    for words in items:
        size, covered, lines = min(length, len(words)), set(), []
        for start, run in enumerate(_runs(words, size)):
            if line := first_line_of(run):
                covered.update(range(start, start + size))
                lines.append(line)
        print(
            f"{len(covered) / len(words):.12g}" if words else "", min(lines, default=""), sep="\t"
        )


def overlap_sets(test, corpus, length="13"):
    """A set of the test's runs for each length, against which each line's runs are tried."""
    items, wanted, first_lines = list(_lines_of_words(test)), defaultdict(set), {}
    for words in filter(None, items):
        size = min(int(length), len(words))
        wanted[size].update(_runs(words, size))
    for line, words in enumerate(_lines_of_words(corpus), 1):
        shifted = [words[start:] for start in range(int(length))]
        for size, runs in wanted.items():
            for run in runs.intersection(zip(*shifted[:size], strict=False)):
                first_lines.setdefault(run, line)
    _print_overlap(items, int(length), first_lines.get)


def overlap_tokengrams(test, corpus, length="13"):
    """A suffix array of the corpus. Only the test's words get ids, which keeps them small."""
    from tokengrams import InMemoryIndex

    items, id_of, ids, line_starts = list(_lines_of_words(test)), {}, [], []
    items = [[id_of.setdefault(word, len(id_of) + 1) for word in words] for words in items]
    for words in _lines_of_words(corpus):
        line_starts.append(len(ids))
        ids.extend(map(id_of.get, words, repeat(0)))
        ids.append(0)
    index = InMemoryIndex(ids, vocab=max(len(id_of) + 1, 1 << 16))

    @cache
    def first_line_of(run):
        places = index.positions(run)
        return bisect_right(line_starts, min(places)) if places else None

    _print_overlap(items, int(length), first_line_of)


if __name__ == "__main__":
    scripts = (lab, documents, count, overlap_sets, overlap_tokengrams)
    {script.__name__: script for script in scripts}[sys.argv[1]](*sys.argv[2:])
