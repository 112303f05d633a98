"""How much better class backoff predicts than Kneser-Ney, as KenLM's `query` measures it.

    TALLYGRAM_TEST_DATA=FOLDER python benchmarks/quality.py WORK_FOLDER [CORPUS...]

Prints a Markdown table. Test sentences that occur in training are left out.
"""

import argparse
import html
import os
import re
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import corpora

from tallygram.api.model import LanguageModel
from tallygram.model.backoff import BackoffModel
from tallygram.model.build.writer import IndexWriter
from tallygram.rows.sources import Source
from tallygram.runtime.workers import Workers
from tallygram.training.smoothing import fit_method
from tallygram.training.smoothing.class_backoff.listing import Lister
from tallygram.training.smoothing.class_backoff.method import ClassBackoff
from tallygram.training.smoothing.estimation import fill_index, plan_index
from tallygram.training.smoothing.method import Evidence, Method, Parameters
from tallygram.training.trainer import Resources, open_trainer

ORDER = 5
PACKAGES = (
    f"anarchism bible-kjv debian-handbook fortunes-de fortunes-ru perl-doc {corpora.PACKAGES}"
)
Split = tuple[list[str], list[str]]


def utterances(name: str) -> list[str]:
    if "TALLYGRAM_TEST_DATA" not in os.environ:
        raise SystemExit("Set TALLYGRAM_TEST_DATA to the folder that has data/dailydialog.")
    text = corpora.read(Path(os.environ["TALLYGRAM_TEST_DATA"], "data", name))
    return [" ".join(words) for part in re.split("__eou__|\n", text) if (words := part.split())]


def installed(folder: str, pattern: str) -> list[str]:
    if not (files := sorted(Path(folder).rglob(pattern))):
        raise SystemExit(f"{folder} is missing: apt-get install {PACKAGES}")
    return [corpora.read(file) for file in files]


def split(texts: Iterable[str], words: int | None = None) -> Split:
    """Every tenth run of 100 sentences is for the test. Training stops at `words`."""
    train, test, total = [], [], 0
    for number, line in enumerate(line for text in texts for line in corpora.sentences(text)):
        if number // 100 % 10 == 9:
            test.append(line)
        else:
            train.append(line)
            total += line.count(" ") + 1
        if words is not None and total >= words:
            break
    return train, test


def dailydialog(_: Path) -> Split:
    train, test = (utterances(f"dailydialog/dialogues_{part}.txt") for part in ("train", "test"))
    return train, test


def chinese(_: Path) -> Split:
    train, test = (
        [" ".join(line.replace(" ", "▁")) for line in utterances(f"xdailydialog/zh_{part}.txt")]
        for part in ("dev", "test")
    )
    return train, test


def book(folder: str, words: int | None = None) -> Split:
    pages = installed(f"/usr/share/doc/{folder}", "sec*.html")
    return split((html.unescape(re.sub(r"<[^>]*>", "", page)) for page in pages), words)


def bible(_: Path) -> Split:
    command = ["bible", "-l0", "gen1:1-rev22:21"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return split(re.findall(r"^ +\d+ (.*)", text, re.MULTILINE))


def fortunes(language: str) -> Split:
    files = installed(f"/usr/share/games/fortunes/{language}", "*.u8")
    return split(text.replace("\n%\n", "\n\n") for text in files)


def english(folder: Path) -> Split:
    train, held_out, _ = corpora.english(folder)
    return corpora.lines_of(train), corpora.lines_of(held_out)


CORPORA: dict[str, Callable[[Path], Split]] = {
    "dailydialog": dailydialog,
    "chinese": chinese,
    "essays-100k": lambda _: book("anarchism/html", 100_000),
    "essays": lambda _: book("anarchism/html", 1_000_000),
    "bible": bible,
    "german": lambda _: fortunes("de"),
    "python-docs": lambda _: split(installed("/usr/share/doc/python3.11/html/_sources", "*.txt")),
    "english": english,
    # These were first tried when the method was finished.
    "russian": lambda _: fortunes("ru"),
    "french": lambda _: book("debian-handbook/html/fr-FR"),
    "perl-docs": lambda _: split(installed("/usr/share/perl/5.36/pod", "*.pod")),
}


def prepare(name: str, folder: Path) -> tuple[Path, Path]:
    train_file, test_file = folder / f"{name}.train", folder / f"{name}.test"
    if not test_file.exists():
        train, test = CORPORA[name](folder)
        seen = set(train)
        corpora.write(train_file, train)
        corpora.write(test_file, (line for line in test if line not in seen))
    return train_file, test_file


def query(model: LanguageModel, test: Path) -> tuple[float, float]:
    """KenLM's perplexities for the exported model: without unknown words, and with them."""
    arpa = test.with_suffix(".arpa")
    model.save(arpa)
    with test.open() as text:
        command = ["query", "-v", "summary", str(arpa)]
        output = subprocess.run(command, stdin=text, capture_output=True, text=True, check=True)
    arpa.unlink()
    with_oov, without_oov = re.findall(r"Perplexity \w+ OOVs:\s+(\S+)", output.stdout)
    return float(without_oov), float(with_oov)


def stages(method: Method) -> list[Method]:
    """The model with classes for seen bigrams only, and then with the unseen ones too."""
    if not isinstance(method, ClassBackoff):
        return [method, method]
    network = replace(method.network, output=0 * method.network.output)
    seen_only = Lister(method.lister.model, method.lister.unigrams)
    return [replace(method, network=network, lister=seen_only), replace(method, network=network)]


def measure(name: str, folder: Path, parameters: Parameters, threads: int | None) -> list[str]:
    train, test = prepare(name, folder)
    resources = Resources(Workers.choose(threads))
    with open_trainer(Source.of(train), [0] * ORDER, "whitespace", resources=resources) as trainer:

        def model(method: Method) -> LanguageModel:
            vocabulary, shape = plan_index(trainer.counts, method)
            fill_index(writer := IndexWriter(shape), trainer.counts, method, len(vocabulary))
            return LanguageModel(BackoffModel(vocabulary, writer.finish(trainer.workers)))

        evidence = Evidence(trainer.counts, parameters, trainer.fitting_text)
        method = fit_method("class-backoff", evidence)
        old = query(model(fit_method("kneser-ney", evidence)), test)
        new = query(model(method), test)
        steps = [
            model(stage).summarize(test, threads=threads).perplexity_without_oov
            for stage in stages(method)
        ]
        growth = 1 + method.extra_bigrams / trainer.counts.survey.ngrams.sum()
        words = trainer.text.words
    steps = [old[0], *steps, new[0]]
    return [
        name,
        f"{words:,}",
        *(f"{a:.2f} → {b:.2f} ({b / a - 1:+.1%})" for a, b in zip(old, new, strict=True)),
        *(f"{(b - a) / old[0]:+.1%}" for a, b in zip(steps, steps[1:], strict=False)),
        f"{growth:.2f}×",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the prepared texts and the models")
    parser.add_argument("names", nargs="*", metavar="corpus", help=", ".join(CORPORA))
    parser.add_argument("--extra-ngrams", type=float)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    if unknown := set(options.names) - set(CORPORA):
        parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(CORPORA)}")
    options.folder.mkdir(parents=True, exist_ok=True)
    parameters = Parameters(extra_ngrams=options.extra_ngrams)
    header = [
        "corpus", "words", "`perplexity_without_oov`", "`perplexity`",
        "classes", "unseen bigrams", "discounts", "n-grams",
    ]  # fmt: skip
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    for name in options.names or CORPORA:
        row = measure(name, options.folder, parameters, options.threads)
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
