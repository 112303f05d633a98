"""What people write today, for jobs that no peer has a command for. Usage: NAME ARGUMENTS..."""

import json
import math
import re
import sys
from collections import Counter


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


if __name__ == "__main__":
    {"lab": lab, "documents": documents}[sys.argv[1]](*sys.argv[2:])
