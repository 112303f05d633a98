"""The tables of docs/reference/methods.md that set the mixture against the other methods.

    TALLYGRAM_TEST_DATA=FOLDER python benchmarks/predictors.py TABLE WORK_FOLDER [CORPUS...]

The corpora are those of quality.py, at order 5. `choice` has times, so it needs a quiet machine.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from quality import CORPORA, ORDER, prepare

import tallygram
from tallygram.model.mixture.views import slots_of
from tallygram.rows.sources import Source
from tallygram.runtime.depot import Depot
from tallygram.training.corpus import read_corpus
from tallygram.training.smoothing.mixture.gate import Examples, Gate

METHODS = ("kneser-ney", "class-backoff", "mixture")
Rows = Iterator[list[str]]


def seconds(job: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def change(new: float, old: float) -> str:
    return f"{new:.2f}" if new == old else f"{new:.2f} ({new / old - 1:+.1%})"


def choice(names: list[str], folder: Path) -> Rows:
    yield ["model", "`perplexity`", "training", "tokens scored a second", "file", "compact"]
    for train, test in (prepare(name, folder) for name in names or ["essays"]):
        (long := folder / "long.test").write_bytes(test.read_bytes() * 20)
        flat, compact, baseline = folder / "flat.tally", folder / "compact.tally", None
        for method in METHODS:
            model = tallygram.train(train, ORDER, method)  # This also compiles the kernels.
            training = seconds(lambda m=method, t=train: tallygram.train(t, ORDER, m), 2)
            model.save(flat)
            model.save(compact, compact=True)
            sizes = [f"{path.stat().st_size / 1e6:.0f} MB" for path in (flat, compact)]
            for cache in (False, True):
                summary = model.summarize(test, cache=cache)
                baseline = baseline or summary.perplexity
                scoring = seconds(lambda m=model, c=cache, t=long: m.summarize(t, cache=c), 3)
                speed = f"{20 * (summary.words + summary.sentences) / scoring / 1e6:.1f}M"
                name = f"`{method}`" + ", `--cache`" * cache
                yield [
                    name,
                    change(summary.perplexity, baseline),
                    f"{training:.1f} s",
                    speed,
                    *sizes,
                ]


def corpora(names: list[str], folder: Path) -> Rows:
    """Each perplexity over Kneser-Ney's: without unknown words, and with them."""
    yield ["corpus", "`class-backoff`", "`mixture`", "`mixture`, `--cache`"]
    for name in names or CORPORA:
        train, test = prepare(name, folder)
        results = []
        for method in METHODS:
            results.append((model := tallygram.train(train, ORDER, method)).summarize(test))
        old, *others = *results, model.summarize(test, cache=True)
        yield [name] + [
            f"{new.perplexity_without_oov / old.perplexity_without_oov - 1:+.1%} / "
            f"{new.perplexity / old.perplexity - 1:+.1%}"
            for new in others
        ]


def ablation(names: list[str], folder: Path) -> Rows:
    """The rise in perplexity without each view. Each half of the test fits a gate for the other."""
    yield ["corpus", "coarse classes", "medium", "fine", "all classes", "skips"]
    for name in names or ["essays", "dailydialog"]:
        train, test = prepare(name, folder)
        model = tallygram.train(train, ORDER, "mixture")._model
        ids = np.concatenate(list(read_corpus(Source.of(test), model.tokenizer, model.vocabulary)))
        examples, views = Examples.of(model, ids, Depot()), slots_of(model.views, ORDER)["store"]
        gains = [
            gain_with(examples, ~np.isin(views, dropped))
            for dropped in ([], [1], [2], [3], [1, 2, 3], [4])
        ]
        yield [name, *(f"{np.exp(gains[0] - gain) - 1:+.1%}" for gain in gains[1:])]


def gain_with(examples: Examples, slots: np.ndarray) -> float:
    features = np.append(slots, [True] * (ORDER - 1)).repeat(2)
    kept = Examples(examples.features.compress(features, 1), examples.ratios.compress(slots, 1))
    halves = np.array_split(np.arange(len(kept.ratios)), 2)
    gains = [Gate(kept, a).log_gains(b) for a, b in (halves, halves[::-1])]
    return float(np.concatenate(gains).mean())


def main() -> None:
    tables = {table.__name__: table for table in (choice, corpora, ablation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("folder", type=Path, help="for the prepared texts and the models")
    parser.add_argument("names", nargs="*", metavar="corpus", help=", ".join(CORPORA))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for number, row in enumerate(tables[options.table](options.names, options.folder)):
        print("|", " | ".join(row), "|" + ("\n|" + " --- |" * len(row)) * (not number), flush=True)


if __name__ == "__main__":
    main()
