"""The conventions of chapter 3 of Jurafsky and Martin, and interpolation with flat weights."""

import math
from itertools import permutations

import pytest
from oracle import Oracle
from texts import markov_text

import tallygram
from tallygram import lab

SAM = ["I am Sam", "Sam I am", "I do not like green eggs and ham"]
FLAT = {"order": 3, "smoothing": "interpolation", "weights": [0.1, 0.3, 0.6]}
BIGRAM = {"order": 2, "textbook": True}


@pytest.mark.parametrize(
    ("options", "ngram", "expected"),
    [
        (BIGRAM | {"smoothing": "add-one"}, "am Sam", (1 + 1) / (2 + 11)),
        (BIGRAM | {"smoothing": "laplace"}, "am Sam", (1 + 1) / (2 + 11)),
        (BIGRAM | {"smoothing": "kneser-ney-single", "discount": 0.75}, "am Sam", 0.225),
        (FLAT, "I am Sam", 0.1 * 2 / 17 + 0.3 * 1 / 2 + 0.6 * 1 / 2),
        (FLAT, "ham I am", 0.1 * 2 / 17 + 0.3 * 2 / 3),
        (FLAT, "<s> I", 0.1 * 3 / 17 + 0.9 * 2 / 3),
        ({"smoothing": "mle", "textbook": True}, "ham I am", 0),
        ({"smoothing": "mle"}, "ham I am", 2 / 3),
        (BIGRAM | {"smoothing": "add-one"}, "am zebra", 0),
        # Under a least count of 2, the words are I, am, Sam and <unk>.
        (BIGRAM | {"smoothing": "add-one", "min_count": 2}, "I zebra", (1 + 1) / (3 + 5)),
    ],
)
def test_the_chapters_figures(options, ngram, expected, tmp_path):
    *context, word = ngram.split()
    tallygram.train(SAM, output=tmp_path / "m.tally", **options)
    model = tallygram.load(tmp_path / "m.tally")
    assert model.probability(word, context) == pytest.approx(expected, rel=1e-6, abs=0)


def test_interpolation_equals_a_plain_script_on_dailydialog(official_split, tmp_path):
    train, test = (
        [part.split() for part in path.read_text("utf-8").split("__eou__") if part.strip()]
        for path in official_split
    )
    oracle = Oracle(train, 1, "mle")
    known = {word for word, count in oracle.followers[()].items() if count >= 2}
    train, test = ([[w if w in known else "<unk>" for w in s] for s in t] for t in (train, test))
    oracle = Oracle([], **FLAT)
    oracle.sentences = train
    logs = [math.log(oracle._flat(w, s[:n])) for s in test for n, w in enumerate([*s, "</s>"])]
    tallygram.train(official_split[0], min_count=2, output=tmp_path / "m.arpa", **FLAT)
    found = tallygram.load(tmp_path / "m.arpa").evaluate(official_split[1]).perplexity
    assert found == pytest.approx(math.exp(-sum(logs) / len(logs)), rel=1e-6)


def test_fitted_flat_weights_beat_their_neighbours_on_the_dev_text():
    lines, dev = markov_text(800), markov_text(300, seed=1)

    def model(**options):
        return tallygram.train(lines, 3, "interpolation", min_count=2, **options)

    weights = model(dev=dev).info()["settings"]["weights"]
    best = model(weights=weights).evaluate(dev).perplexity
    for giver, taker in permutations(range(3), 2):
        nudged = list(weights)
        nudged[giver] -= 0.03
        nudged[taker] += 0.03
        assert nudged[giver] < 0 or best < model(weights=nudged).evaluate(dev).perplexity


def test_weights_that_sum_to_one_are_not_silently_read_as_recursive(cli, tmp_path):
    (tmp_path / "sam.txt").write_text("\n".join(SAM))
    options = "--smoothing", "jelinek-mercer", "--weights", "0.1,0.3,0.6"
    for command in ("train sam.txt -o m.tally", "compare sam.txt sam.txt", "explain sam.txt I"):
        message = cli(*command.split(), *options, status=2).stderr
        assert "--smoothing interpolation" in message
        assert "--smoothing recursive-interpolation" in message
    model = tallygram.train(SAM, 2, "recursive-interpolation", weights=[0.4, 0.6])
    assert model.info()["smoothing"] == "jelinek-mercer"
    expected = 0.6 * 1 / 2 + 0.4 * (0.4 * 2 / 17 + 0.6 / 12)
    assert model.probability("Sam", ["am"]) == pytest.approx(expected)


def test_compare_takes_the_textbooks_options(tmp_path, caplog):
    lines, test = markov_text(300), markov_text(100, seed=1)
    options = {"textbook": True, "min_count": 2}
    methods = "laplace,add-one,interpolation,katz"
    result = tallygram.compare(
        lines, test, [2, 3], methods, weights=[0.1, 0.3, 0.6], html=tmp_path / "r.html", **options
    )
    assert [row["smoothing"] for row in result.models[::2]] == ["add-one", "interpolation", "katz"]
    for row in result.models:
        flat = {2: [0.1, 0.9], 3: [0.1, 0.3, 0.6]}[row["order"]]
        weights = flat if row["smoothing"] == "interpolation" else None
        model = tallygram.train(lines, row["order"], row["smoothing"], weights=weights, **options)
        assert row["perplexity"] == pytest.approx(model.evaluate(test).perplexity)
    assert "no uniform distribution" in (tmp_path / "r.html").read_text("utf-8")
    assert "min_count" not in caplog.text
    assert tallygram.compare(lines, ["zebra"], textbook=True).best is None
    assert "min_count=2" in caplog.text


def test_in_the_lab_rare_words_become_one_of_the_v_words():
    # N = 6, and V = 3: a, b and <unk>, which stands for c and d.
    figures = lab.run(["a b a", "b c d"], ["a zebra"], min_count=2).figures
    assert figures["unigram"]["mean_sentence_perplexity"] == pytest.approx(9 / 3)
    expected = (2 / 6 * 1 / 6 * 2 / 6) ** (-1 / 3)
    assert figures["bigram"]["mean_sentence_perplexity"] == pytest.approx(expected)
