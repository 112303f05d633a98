"""How often the better text or model is chosen: by <unk> alone, and with unknown words spelled.

    TALLYGRAM_TEST_DATA=FOLDER python benchmarks/unknown_words.py

Prints a Markdown table. All models are Kneser-Ney trigrams.
"""

import html
import logging
import random
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import corpora
import numpy as np
import quality

import tallygram

PACKAGES = "anarchism bible-kjv perl-doc fortunes fortunes-{bg,br,cs,de,eo,es,ga,it,pl,ru}"
FORTUNES = Path("/usr/share/games/fortunes")
LANGUAGES = ("", "bg", "brasil", "cs", "de", "eo", "es", "ga", "it", "pl", "ru")
BOOKS = ("gen1:1-deu34:12", "luke1:1-24:53", "rom1:1-16:27", "eccl1:1-12:14", "james1:1-5:20")
MORE_BOOKS = "psa1:1-150:6 acts1:1-28:31 heb1:1-13:25 prov1:1-31:31 1pet1:1-5:14 ruth1:1-4:22"
TESTS_A_CLASS = 500
Split = tuple[list[str], list[str]]


def split(sentences: Iterable[str], words: int = 100_000) -> Split:
    """A fifth of the distinct sentences is for the test. Training stops at `words`."""
    distinct = list(dict.fromkeys(sentences))
    random.Random(0).shuffle(distinct)
    test, train = distinct[: len(distinct) // 5], distinct[len(distinct) // 5 :]
    sizes = np.cumsum([sentence.count(" ") + 1 for sentence in train])
    return train[: np.searchsorted(sizes, words)], test[:TESTS_A_CLASS]


def sentences(texts: Iterable[str]) -> Iterator[str]:
    return (sentence for text in texts for sentence in corpora.sentences(text))


def fortunes(language: str) -> Iterator[str]:
    place = FORTUNES / language
    if not place.exists():
        raise SystemExit(f"{place} is missing: apt-get install {PACKAGES}")
    files = [place] if place.is_file() else sorted(place.iterdir())
    plain = (f for f in files if f.is_file() and not f.is_symlink() and f.suffix != ".dat")
    texts = (corpora.read(f) for f in plain if language or f.name != "brasil")
    return sentences(text.replace("\n%\n", "\n\n") for text in texts)


def verses(passage: str) -> Iterator[str]:
    command = ["bible", "-l0", passage]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return sentences(re.findall(r"^ +\d+ (.*)", text, re.MULTILINE))


def two_words(sentence: str) -> str | None:
    pairs = re.findall(r"(?<!\S)[^\W\d_]+ [^\W\d_]+(?!\S)", sentence)
    return pairs[len(pairs) // 2] if pairs else None


def with_a_typo(sentence: str, choose: random.Random) -> str | None:
    """Two different neighbouring letters, inside a word, change places."""
    places = [found.start() for found in re.finditer(r"(?<=[a-z])(?=([a-z])(?!\1)[a-z])", sentence)]
    if not places:
        return None
    at = choose.choice(places)
    return sentence[:at] + sentence[at + 1] + sentence[at] + sentence[at + 2 :]


def accuracy(classes: list[Split], whole: bool = True, **options: int) -> list[str]:
    """Each text goes to the model that scores it best: over all texts (the mean over classes)."""
    texts = [text for _, test in classes for text in test]
    truth = np.repeat(np.arange(len(classes)), [len(test) for _, test in classes])
    models = {str(n): tallygram.train(each[0], 3, **options) for n, each in enumerate(classes)}
    scores = [model.evaluate(texts, bos=whole, eos=whole) for model in models.values()]
    choices = (
        np.argmin([each.perplexities for each in scores], axis=0),
        np.argmin([each.bits_per_bytes for each in scores], axis=0),
    )
    shares = []
    for chosen in choices:
        is_right = chosen == truth
        by_class = np.bincount(truth, is_right) / np.bincount(truth)
        shares.append(f"{is_right.mean():.1%} ({by_class.mean():.1%})")
    return shares


def languages() -> Iterator[list[str]]:
    splits = (split(fortunes(language)) for language in LANGUAGES)
    classes = [(train, list(filter(None, map(two_words, test)))) for train, test in splits]
    yield ["the language of two words, of 11, as fragments", *accuracy(classes, False)]
    yield ["the same, with `--min-count 2`", *accuracy(classes, False, min_count=2)]
    yield ["the two words taken for a whole sentence", *accuracy(classes)]
    yield ["the same, with `--min-count 2`", *accuracy(classes, min_count=2)]


def authors() -> Iterator[list[str]]:
    essays = quality.installed("/usr/share/doc/anarchism/html", "secA*.html")
    sources = {
        300_000: quality.utterances("dailydialog/dialogues_train.txt"),
        100_000: verses(BOOKS[0]),
        30_000: sentences(html.unescape(re.sub(r"<[^>]*>", "", page)) for page in essays),
        10_000: sentences(quality.installed("/usr/share/perl/5.36/pod", "perlfaq*.pod")),
        3_000: fortunes("literature"),
    }
    classes = [split(source, words) for words, source in sources.items()]
    yield ["the source of a sentence, of 5, with 3,000 to 300,000 words each", *accuracy(classes)]
    books = [split(verses(passage)) for passage in BOOKS]
    yield ["the part of the Bible that a sentence is from, of 5", *accuracy(books)]
    yield ["the same, with `--min-count 2`", *accuracy(books, min_count=2)]
    books = [split(verses(passage)) for passage in MORE_BOOKS.split()]
    yield ["one of 6 other parts", *accuracy(books)]


def dialogues() -> Iterator[list[str]]:
    train, test = quality.dailydialog(Path())
    models = [tallygram.train(train, 3, max_vocabulary=size) for size in (None, 5000, 100)]
    choose = random.Random(0)
    pairs = [(right, wrong) for right in test if (wrong := with_a_typo(right, choose))]
    right, wrong = (models[1].evaluate(list(texts)) for texts in zip(*pairs, strict=True))
    was_known = [
        all(a == b or a in models[1] for a, b in zip(*map(str.split, pair), strict=True))
        for pair in pairs
    ]
    for name, chosen in (
        ("a DailyDialog sentence preferred to its copy with a typo, 5,000 words known", ...),
        ("the same, where the mistyped word was one of those", was_known),
    ):
        plain = (right.perplexities < wrong.perplexities)[chosen]
        spelled = (right.spelled_perplexities < wrong.spelled_perplexities)[chosen]
        yield [name, f"{plain.mean():.2%}", f"{spelled.mean():.2%}", ""]
    size, scores = sum(len(line.encode()) + 1 for line in test), [m.evaluate(test) for m in models]
    yield [
        "DailyDialog's bits a byte with all, 5,000 and 100 words known",
        ", ".join(f"{-each.log10_probability * np.log2(10) / size:.2f}" for each in scores),
        ", ".join(f"{each.bits_per_byte:.2f}" for each in scores),
    ]


if __name__ == "__main__":
    logging.getLogger("tallygram").setLevel(logging.ERROR)
    print("| task | `<unk>` alone | spelled |\n| --- | --- | --- |")
    for task in (languages, authors, dialogues):
        for row in task():
            print(f"| {' | '.join(row)} |", flush=True)
