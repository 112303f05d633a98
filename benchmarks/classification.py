"""The classifier beside tuned fastText, a TF-IDF SVM and heliport.

    python benchmarks/classification.py FOLDER [accuracy] [speed]

Prints Markdown tables. It needs fasttext-numpy2, heliport and scikit-learn, and data in FOLDER:

    micromamba create -p FOLDER/nltk -c conda-forge --no-deps --always-copy nltk_data
    chmod -R go-w FOLDER/nltk  # NLTK reads no hard link, and no file that others may write.
    apt-get download fortunes fortunes-{bg,br,cs,de,eo,es,ga,it,pl,ru}
    for package in *.deb; do dpkg -x $package FOLDER/debian; done

The peers' results are kept in FOLDER/results. Delete that to measure them again.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import cache
from pathlib import Path

import nltk
import numpy as np
from nltk import corpus

import tallygram

FOLDER = Path(sys.argv[1])
FORTUNES = FOLDER / "debian/usr/share/games/fortunes"
nltk.data.path[:0] = map(str, [*FOLDER.glob("nltk/nltk_data"), *FOLDER.glob("nltk/*/nltk_data")])
# heliport takes only the codes of languages that it knows.
LANGUAGES = {
    "bul": "bg/*", "ces": "cs/*", "deu": "de/*", "eng": "[cdpw]*", "epo": "eo/*", "gle": "ga/*",
    "ita": "it/*", "pol": "pl/*", "por": "brasil", "rus": "ru/*", "spa": "es/*",
}  # fmt: skip
TOPICS = "art computers drugs education food law linux love medicine politics science sports work"


def fortunes(pattern):
    for path in sorted(FORTUNES.glob(pattern)):
        if path.is_file() and path.suffix not in (".dat", ".u8") and not path.name.endswith("-sk"):
            yield from path.read_text("utf-8", "replace").split("\n%\n")


def languages():
    for language, pattern in LANGUAGES.items():
        texts = (
            re.split(r"\n\s+-", fortune)[0] for fortune in fortunes(pattern)
        )  # less the author
        texts = sorted({text for text in texts if 4 <= len(text.split()) <= 40})
        yield from ((text, language) for text in sample(texts, 2000))


def books():
    for name in corpus.gutenberg.fileids():
        if re.match("austen|chesterton|edgeworth|melville|milton|whitman", name):
            sentences = re.split(r"(?<=[a-z]{3}[.!?])\s+", corpus.gutenberg.raw(name))
            yield from ((text, name.split("-")[0]) for text in sample(sentences, 1500))


def sentences_of(reader):
    for label in reader.categories():
        yield from ((" ".join(words), label) for words in reader.sents(categories=label))


def documents_of(reader):
    for name in reader.fileids():
        if len(labels := reader.categories(name)) == 1:
            yield reader.raw(name), labels[0]


def news():
    pairs = list(documents_of(corpus.reuters))
    sizes = Counter(label for _, label in pairs)
    return [(text, label) for text, label in pairs if sizes[label] >= 20]


def names():
    return [(n, file[:-4]) for file in corpus.names.fileids() for n in corpus.names.words(file)]


SETS = {
    "language": languages,
    "language of two words": languages,
    "author": books,
    "genre": lambda: sample(list(sentences_of(corpus.brown)), 20_000),
    "sentence sentiment": lambda: sentences_of(corpus.sentence_polarity),
    "review sentiment": lambda: documents_of(corpus.movie_reviews),
    "subjectivity": lambda: sentences_of(corpus.subjectivity),
    "gender of a name": names,
    # These two were kept aside until the design was fixed.
    "news topic": news,
    "fortune topic": lambda: [(text, t) for t in TOPICS.split() for text in fortunes(t)],
}


def sample(items, count):
    return random.Random(0).sample(items, min(count, len(items)))


def split(pairs):
    """Training texts and labels, then test texts and labels. No text is in both."""
    distinct = {" ".join(text.split()): label for text, label in pairs if text.strip()}
    pairs = sample(list(distinct.items()), len(distinct))
    cut = len(pairs) * 4 // 5
    return [
        list(column) for part in (pairs[:cut], pairs[cut:]) for column in zip(*part, strict=True)
    ]


def two_words(text):
    words = text.split()
    return " ".join(words[len(words) // 2 - 1 :][:2])


@cache
def data(name):
    texts, labels, tests, answers = split(SETS[name]())
    return texts, labels, list(map(two_words, tests)) if "two" in name else tests, answers


# Each of these trains, and returns a function that predicts, and the size of its files.


def ours(texts, labels, folder, **options):
    table = tallygram.Table([{"text": np.array(texts, object), "y": np.array(labels, object)}])
    classifier = tallygram.train(table, label="y", output=folder / "ours", **options)
    return lambda tests: tallygram.classify(classifier, tests), size_of(folder / "ours")


def fast_text(texts, labels, folder):
    import fasttext

    lines = (f"__label__{label} {text}\n" for text, label in zip(texts, labels, strict=True))
    (folder / "train.txt").write_text("".join(lines), "utf-8")
    # With fewer than 11 threads it leaves part of its matrix unset, and can stop with NaN.
    model = fasttext.train_supervised(
        str(folder / "train.txt"), wordNgrams=2, minn=2, maxn=5, epoch=25, lr=0.5, thread=11,
        verbose=0,
    )  # fmt: skip

    def predict(tests):
        return {"label": [best.removeprefix("__label__") for [best] in model.predict(tests)[0]]}

    return predict, 4 * model.get_dimension() * (model.bucket + len(model.words))


def svm(texts, labels, folder):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    model = make_pipeline(make_union(words, characters), LinearSVC()).fit(texts, labels)
    return lambda tests: {"label": model.predict(tests)}, 0


def heliport(texts, labels, folder):
    for name in ("counts", "binary"):
        (folder / name).mkdir()
    codes = sorted(set(labels))
    for code in codes:
        own = (text for text, label in zip(texts, labels, strict=True) if label == code)
        (folder / f"{code}.train").write_text("\n".join(own), "utf-8")
    (folder / "counts/languagelist").write_text("\n".join(codes))
    (folder / "counts/confidenceThresholds").write_text("".join(f"{c}\t0\n" for c in codes))
    for command in (
        ["create-model", "counts", *(f"{code}.train" for code in codes)],
        ["binarize", "--not-strict", "counts", "binary"],
    ):
        subprocess.run(["heliport", "--quiet", *command], cwd=folder, check=True)

    def predict(tests):
        command = ["heliport", "-q", "identify", "-c", "-n", "-m", folder / "binary"]
        found = subprocess.check_output(command, input="\n".join(tests), encoding="utf-8")
        return {"label": found.split()}

    return predict, size_of(folder / "binary")


def size_of(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def calibration_error(probabilities, are_right):
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum(probabilities * 10, 9).astype(int)
    return np.abs(np.bincount(bins, probabilities - are_right)).sum() / len(bins)


def measure(train, texts, labels, tests, answers, **options):
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        start = time.perf_counter()
        predict, size = train(texts, labels, Path(folder), **options)
        trained = time.perf_counter()
        found = predict(tests)
        rate = len(tests) / (time.perf_counter() - trained)
    are_right = np.array(found["label"], object) == np.array(answers, object)
    result = {"accuracy": 100 * are_right.mean(), "seconds": trained - start, "rate": rate}
    if "probability" in found:
        result["error"] = calibration_error(found["probability"], are_right)
    return {**result, "size": size}


def of_peer(train, name, parts):
    if not (path := FOLDER / "results" / f"{train.__name__}, {name}.json").exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(measure(train, *parts)))
    return json.loads(path.read_text())


def print_row(*cells):
    print(
        "|", " | ".join(f"{c:.1f}" if isinstance(c, float) else c for c in cells), "|", flush=True
    )


def print_heading(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def accuracy():
    print_heading("task", "classes", "texts", "fastText", "SVM", "Tallygram", "calibration error")
    rows = []
    for name in SETS:
        texts, labels, *_ = parts = data(name)
        results = of_peer(fast_text, name, parts), of_peer(svm, name, parts), measure(ours, *parts)
        rows.append([result["accuracy"] for result in results])
        sizes = f"{len(set(labels))}", f"{len(texts):,}"
        print_row(name, *sizes, *rows[-1], f"{results[-1]['error']:.3f}")
    print_row("mean", "", "", *np.mean(rows, axis=0), "")
    for name in list(SETS)[:2]:
        print(f"\nheliport, {name}: {of_peer(heliport, name, data(name))['accuracy']:.1f}")


def speed():
    """100,000 lines of fortunes, by language, so that heliport can take part."""
    lines = [
        (line, language)
        for language, pattern in LANGUAGES.items()
        for fortune in fortunes(pattern)
        for line in fortune.splitlines()
        if len(line.split()) >= 4
    ]
    texts, labels, *tests = split(lines)
    parts = texts[:100_000], labels[:100_000], *tests
    assert len(parts[0]) == 100_000
    measure(ours, *(part[:2000] for part in parts))  # so that compiling is not timed
    print_heading("classifier", "accuracy", "training, s", "texts a second", "size, MB")
    for name, result in {
        "Tallygram": measure(ours, *parts),
        "Tallygram, `--bits 8`": measure(ours, *parts, bits=8),
        "fastText": of_peer(fast_text, "speed", parts),
        "heliport": of_peer(heliport, "speed", parts),
    }.items():
        rate = f"{round(result['rate'], -3):,.0f}"
        print_row(name, result["accuracy"], result["seconds"], rate, result["size"] / 1e6)


if __name__ == "__main__":
    for table in sys.argv[2:] or ["accuracy", "speed"]:
        {"accuracy": accuracy, "speed": speed}[table]()
