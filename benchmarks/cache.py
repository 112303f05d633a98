"""What `--cache` gains over Kneser-Ney, and the fitting of its coefficients.

    TALLYGRAM_TEST_DATA=FOLDER python benchmarks/cache.py WORK_FOLDER [CORPUS...] [--fit]

Prints a Markdown table, or with --fit the rows of COEFFICIENTS. Fitting never sees the essays.
"""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

import corpora
import numpy as np
import quality

import tallygram
from tallygram.model.cache.weights import COEFFICIENTS, polls_and_cues
from tallygram.rows.sources import Source
from tallygram.text.vocabulary import BOS
from tallygram.training.corpus import read_corpus

FITTED_ON = {"dailydialog": 3, "bible": 5, "german": 3, "perl-docs": 5, "python-docs": 5}  # orders
TOKENS = 40_000


def shuffled(lines: list[str]) -> list[str]:
    return random.Random(0).sample(lines, len(lines))


def examples(name: str, folder: Path) -> Iterator[tuple[np.ndarray, ...]]:
    """A test in its order, some of it shuffled, and some as documents of two unrelated lines."""
    train, test = quality.prepare(name, folder)
    model, lines = tallygram.train(train, FITTED_ON[name])._model, corpora.lines_of(test)
    texts = (lines, TOKENS, TOKENS), (shuffled(lines), TOKENS // 8, TOKENS)
    for text, size, sentences in (*texts, (shuffled(lines), TOKENS // 8, 2)):
        blocks = read_corpus(Source.of(text), model.tokenizer, model.vocabulary)
        ids = np.concatenate(list(blocks))[:size]
        numbers, (scores, matched) = (np.cumsum(ids == BOS) - 1) // sentences, model.score(ids)
        found = list(polls_and_cues(ids, np.searchsorted(numbers, numbers), scores, matched))
        yield (
            np.array([cues for _, cues in found], np.float32),
            np.array([poll.shares / 10**scores for poll, _ in found]),
            np.array([poll.totals > 0 for poll, _ in found]),
        )


def fit(folder: Path) -> np.ndarray:
    """Maximum likelihood, by expectation-maximisation with a Newton step for each poll in turn."""
    parts = [each for name in FITTED_ON for each in examples(name, folder)]
    cues, ratios, has_votes = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    coefficients, weights = np.zeros(COEFFICIENTS.shape), 0.1 * has_votes
    coefficients[:, 0] = np.log(0.1)
    for _ in range(60):
        for poll, own in enumerate(cues):
            prior = weights[poll] / (1 + weights.sum(axis=0))
            posterior = weights[poll] * ratios[poll] / (1 + (weights * ratios).sum(axis=0))
            curvature = (own * (prior * (1 - prior))) @ own.T + np.eye(len(own))
            coefficients[poll] += np.linalg.solve(curvature, own @ (posterior - prior))
            weights[poll] = np.exp(coefficients[poll] @ own) * has_votes[poll]
    return coefficients


def measure(name: str, folder: Path, smoothing: str) -> list[str]:
    train, test = quality.prepare(name, folder)
    model, lines = tallygram.train(train, quality.ORDER, smoothing), corpora.lines_of(test)
    plain, mixed = model.summarize(test), corpora.write(folder / "shuffled.txt", shuffled(lines))
    cached, *others = (model.summarize(text, cache=True) for text in (test, mixed, lines))
    changes = [cached.perplexity_without_oov / plain.perplexity_without_oov]
    changes += [each.perplexity / plain.perplexity for each in (cached, *others)]
    return [name, f"{plain.perplexity:.1f}", *(f"{change - 1:+.1%}" for change in changes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the prepared texts")
    parser.add_argument("names", nargs="*", metavar="corpus", default=["essays", *FITTED_ON])
    parser.add_argument("--smoothing", default="kneser-ney")
    parser.add_argument("--fit", action="store_true")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    if options.fit:
        for row in fit(options.folder):
            print(f"    [{', '.join(f'{value:5.2f}' for value in row)}],")
        return
    header = ["corpus", "no cache", "known words", "all words", "shuffled", "a sentence a document"]
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    for name in options.names:
        print("|", " | ".join(measure(name, options.folder, options.smoothing)), "|", flush=True)


if __name__ == "__main__":
    main()
