"""Junk of each kind, mixed with real sentences, is not what `filter` keeps."""

import random
import string

import numpy as np
import pytest

import tallygram

METHODS = [
    "kneser-ney", "kneser-ney-single", "absolute", "witten-bell", "katz", "jelinek-mercer",
    "add-one", "add-k", "class-backoff",
]  # fmt: skip
COUNT = 300
COMMON = ["the", "I", "you", "to", "a", "is", "it", "and", "of", "that"]


def sentences(path, count):
    found = (part.strip() for part in path.read_text("utf-8").split("__eou__"))
    return list(dict.fromkeys(filter(None, found)))[:count]


@pytest.fixture(scope="module")
def training(official_split):
    return sentences(official_split[0], 3000)


@pytest.fixture(scope="module")
def real(official_split):
    return sentences(official_split[1], COUNT)


def junk(kind):
    generator = random.Random(0)

    def word(letters, shortest, longest):
        return "".join(generator.choices(letters, k=generator.randint(shortest, longest)))

    def line():
        length = generator.randint(4, 14)
        if kind == "gibberish":
            return " ".join(word(string.ascii_lowercase, 3, 8) for _ in range(length))
        if kind == "symbols":
            return "Thank you " + " ".join(word("$#@*%", 3, 3) for _ in range(2 * length))
        every = {"hexadecimal": 2, "sparse hexadecimal": 4}[kind]
        return " ".join(
            generator.choice(COMMON) if (n + 1) % every else word("0123456789abcdef", 8, 8)
            for n in range(length)
        )

    return [line() for _ in range(COUNT)]


KINDS = ["gibberish", "symbols", "hexadecimal", "sparse hexadecimal"]


@pytest.fixture(scope="module")
def prose():
    """General English that comes with Python: the paragraphs of its reference manual."""
    from pydoc_data.topics import topics

    paragraphs = (part for text in topics.values() for part in text.split("\n\n"))
    return list(dict.fromkeys(" ".join(part.split()) for part in paragraphs if len(part) > 60))


def share_of_junk_kept(model, real, kind, others=(), **options):
    """Of as many rows as there are real ones."""
    figures = model.rank([*junk(kind), *real, *others], **options)
    return (np.argsort(figures, kind="stable")[: len(real)] < COUNT).mean()


@pytest.mark.parametrize("cap", [None, 500])
@pytest.mark.parametrize("method", METHODS)
def test_at_most_three_in_a_hundred_kept_rows_are_junk(training, real, prose, method, cap):
    model = tallygram.train(training, smoothing=method, max_vocabulary=cap)
    general = tallygram.train(prose[COUNT:], max_vocabulary=cap)
    for kind in KINDS:
        assert share_of_junk_kept(model, real, kind) <= 0.03, kind
        assert share_of_junk_kept(model, real, kind, prose[:COUNT], against=general) <= 0.03, kind


@pytest.mark.parametrize("cap", [None, 500])
def test_symbols_that_the_tokenizer_deletes_are_not_free(training, real, prose, cap):
    model = tallygram.train(training, tokenizer="words", max_vocabulary=cap)
    general = tallygram.train(prose, tokenizer="words", max_vocabulary=cap)
    for options in ({}, {"against": general}):
        assert share_of_junk_kept(model, real, "symbols", **options) <= 0.03
        assert model.rank(["Thank you " + "$$$ ### " * 200, *real], **options).argmax() == 0


@pytest.mark.parametrize("method", ["kneser-ney", "add-one"])
def test_a_text_with_its_own_unk_does_not_favour_gibberish(training, real, method):
    known = tallygram.train(training, max_vocabulary=500)
    marked = [[word if word in known else "<unk>" for word in line.split()] for line in training]
    assert share_of_junk_kept(tallygram.train(marked, smoothing=method), real, "gibberish") <= 0.03
