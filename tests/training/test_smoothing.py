import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk import lm
from oracle import Oracle
from texts import assert_sums_to_one, contexts_to_try, markov_text, small_corpora

import tallygram

CLASSIC = [
    "mle", "add-one", "add-k", "jelinek-mercer", "witten-bell", "absolute", "katz",
    "kneser-ney-single", "kneser-ney", "stupid-backoff",
]  # fmt: skip
SMOOTHED = [name for name in CLASSIC if name not in ("mle", "stupid-backoff")]
THREE = ["the cat sat", "the dog sat", "a cat ran"]


def given_parameters(smoothing, order):
    weights = [0.9, 0.3, 0.6, 0.5, 0.2][:order]
    flat = [weight / sum(weights) for weight in weights]
    return {
        "add-k": {"k": 0.03},
        "jelinek-mercer": {"weights": weights},
        "interpolation": {"weights": flat},
    }.get(smoothing, {})


def assert_matches_oracle(sentences, order, smoothing, textbook=False):
    parameters = given_parameters(smoothing, order) | {"textbook": textbook}
    model = tallygram.train(sentences, order, smoothing, **parameters)
    oracle = Oracle(sentences, order, smoothing, **parameters)
    for context in contexts_to_try(sentences, order):
        for word in [*oracle.outcomes[:12], "zebra"]:
            expected = oracle.probability(word, context)
            assert model.probability(word, context) == pytest.approx(expected, rel=1e-5, abs=0)
    # The textbook's mle and interpolation give nothing for a context that was never seen.
    if smoothing not in ("stupid-backoff", "interpolation") and (smoothing, textbook) != (
        "mle",
        True,
    ):
        assert_sums_to_one(model, contexts_to_try(sentences, order))


@pytest.mark.parametrize("textbook", [False, True])
@pytest.mark.parametrize("smoothing", [*CLASSIC, "interpolation"])
@given(sentences=small_corpora, order=st.integers(1, 5))
def test_each_method_matches_the_oracle_and_sums_to_one(smoothing, textbook, sentences, order):
    assert_matches_oracle(sentences, order, smoothing, textbook)


@pytest.mark.parametrize("smoothing", CLASSIC)
def test_each_method_matches_the_oracle_where_its_discounts_can_be_estimated(smoothing):
    assert_matches_oracle([line.split() for line in markov_text(600, words=90)], 3, smoothing)


# In "a b", "a b", "a c": c(a) = 3, c(b) = 2, c(c) = 1 and c(</s>) = 3, of 9 tokens. With <unk>
# there are 5 outcomes. b and c have one predecessor each, as has a; </s> has two.
@pytest.mark.parametrize(
    ("smoothing", "parameters", "expected"),
    [
        ("mle", {}, 2 / 3),
        ("stupid-backoff", {}, 2 / 3),
        ("add-one", {}, (2 + 1) / (3 + 5)),
        ("add-k", {"k": 0.5}, 2.5 / 5.5),
        ("jelinek-mercer", {"weights": [0.9, 0.6]}, 0.6 * 2 / 3 + 0.4 * (0.9 * 2 / 9 + 0.1 / 5)),
        ("witten-bell", {}, (2 + 2 * (2 + 4 / 5) / (9 + 4)) / (3 + 2)),
        ("absolute", {"discount": 0.5}, (1.5 + 2 * 0.5 * (1.5 + 4 * 0.5 / 5) / 9) / 3),
        ("kneser-ney-single", {"discount": 0.5}, (1.5 + 2 * 0.5 * (0.5 + 4 * 0.5 / 5) / 5) / 3),
        # Bigrams: n1, n2, n3 = 2, 2, 1, so Y = 1/3, D1 = 1/3 and D2 = 1.5. Unigrams fall back.
        ("kneser-ney", {}, (0.5 + (1 / 3 + 1.5) * (0.5 + (3 * 0.5 + 1) / 5) / 5) / 3),
        # Good-Turing: 2* = 3 n3 / n2 = 1.5.
        ("katz", {}, 1.5 / 3),
    ],
)
def test_b_after_a_can_be_worked_out_on_paper(smoothing, parameters, expected):
    model = tallygram.train(["a b", "a b", "a c"], 2, smoothing, **parameters)
    assert model.probability("b", ["a"]) == pytest.approx(expected)


def test_stupid_backoff_pays_for_each_step_down_even_from_an_unseen_context():
    model = tallygram.train(["a b", "a b", "a c"], 3, "stupid-backoff")
    assert model.probability("b", ["c", "c"]) == pytest.approx(0.4 * 0.4 * 2 / 9)
    assert model.score("c") == pytest.approx(math.log10(0.4 * 1 / 9 * 0.4 * 1))


@pytest.mark.parametrize("smoothing", SMOOTHED)
@pytest.mark.parametrize("order", [1, 2, 3, 4, 5])
def test_three_sentences_give_no_zero_and_survive_arpa(smoothing, order, tmp_path):
    model = tallygram.train(THREE, order, smoothing)
    model.save(tmp_path / "m.arpa")
    reloaded = tallygram.load(tmp_path / "m.arpa")
    contexts = list(contexts_to_try([line.split() for line in THREE], order))
    assert_sums_to_one(model, contexts)
    for context in contexts:
        for word in set(model.vocabulary) - {"<s>"}:
            assert reloaded.probability(word, context) == model.probability(word, context) > 0


def nltk_model(kind, order, sentences, **parameters):
    model = kind(order=order, **parameters)
    padded = [["<s>", *line.split(), "</s>"] for line in sentences]
    ngrams = (
        [tuple(words[i:j]) for j in range(2, len(words) + 1) for i in range(max(0, j - order), j)]
        for words in padded
    )
    model.fit(ngrams, [word for words in padded for word in words])
    return model


@pytest.mark.parametrize(
    ("smoothing", "kind"), [("mle", lm.MLE), ("stupid-backoff", lm.StupidBackoff)]
)
def test_unsmoothed_scores_are_nltks(smoothing, kind):
    lines = markov_text(200, words=30)
    ours, theirs = tallygram.train(lines, 3, smoothing), nltk_model(kind, 3, lines)
    for context in contexts_to_try([line.split() for line in lines], 3):
        if smoothing == "stupid-backoff" or theirs.context_counts(tuple(context)).N():
            for word in ours.vocabulary[2:]:
                assert ours.probability(word, context) == pytest.approx(
                    theirs.score(word, context), rel=1e-5
                )


def test_add_k_is_nltks_lidstone_once_nltk_stops_counting_the_begin_marker():
    lines = markov_text(200, words=30)
    ours, theirs = (
        tallygram.train(lines, 2, "add-k", k=0.2),
        nltk_model(lm.Lidstone, 2, lines, gamma=0.2),
    )
    theirs.vocab._len -= 1
    for context in contexts_to_try([line.split() for line in lines], 2):
        for word in ours.vocabulary[2:]:
            assert ours.probability(word, context) == pytest.approx(
                theirs.score(word, context), rel=1e-5
            )


@pytest.mark.parametrize(
    ("smoothing", "kind", "parameters"),
    [
        ("witten-bell", lm.WittenBellInterpolated, {}),
        ("absolute", lm.AbsoluteDiscountingInterpolated, {"discount": 0.7}),
        ("kneser-ney-single", lm.KneserNeyInterpolated, {"discount": 0.7}),
    ],
)
def test_interpolated_methods_are_nltks_above_the_unigrams(smoothing, kind, parameters):
    lines = markov_text(200, words=30)
    ours, theirs = (
        tallygram.train(lines, 3, smoothing, **parameters),
        nltk_model(kind, 3, lines, **parameters),
    )
    # NLTK leaves unigrams unsmoothed, so that unknown words get zero.
    theirs.estimator.unigram_score = ours.probability
    for context in contexts_to_try([line.split() for line in lines], 3):
        if len(context) == 2:
            for word in ours.vocabulary[2:]:
                assert ours.probability(word, context) == pytest.approx(
                    theirs.score(word, context), rel=1e-5
                )


@pytest.mark.parametrize("order", [1, 3])
def test_fitted_parameters_beat_their_neighbours_on_the_dev_text(order):
    lines, dev = markov_text(800), markov_text(300, seed=1)

    def perplexity(smoothing, **parameters):
        return tallygram.train(lines, order, smoothing, **parameters).evaluate(dev).perplexity

    k = tallygram.train(lines, order, "add-k", dev=dev).info()["settings"]["k"]
    assert all(perplexity("add-k", k=k) < perplexity("add-k", k=k * f) for f in (0.8, 1.25))
    weights = tallygram.train(lines, order, "jelinek-mercer", dev=dev).info()["settings"]["weights"]
    best = perplexity("jelinek-mercer", weights=weights)
    for nudge in [*np.eye(order) * 0.1, *np.eye(order) * -0.1]:
        nudged = (weights + nudge).tolist()
        if min(nudged) > 0 and max(nudged) < 1:
            assert best < perplexity("jelinek-mercer", weights=nudged)


def test_duplicated_sentences_do_not_teach_the_fit_to_memorise():
    lines = markov_text(600)
    text = lines[:300] * 3 + lines[300:]
    model = tallygram.train(text, 3, "jelinek-mercer")
    assert model.info()["settings"]["weights"][2] < 0.3
    assert model.info()["settings"]["sentences"] == len(text)


def test_mle_reports_its_first_zero_and_stupid_backoff_refuses_a_perplexity(tmp_path):
    scores = tallygram.train(THREE, 2, "mle").evaluate(["the cat sat", "the cat dog"])
    assert scores.perplexity == math.inf
    assert scores.zero_probability_tokens == 2
    assert scores.first_zero_probability == {"file": "the text", "line": 2, "token": "dog"}
    scores = tallygram.train(THREE, 2, "stupid-backoff").evaluate(["the cat"])
    assert scores.log10_probabilities[0] == pytest.approx(math.log10(2 / 3 * 1 / 2 * 0.4 * 3 / 12))
    with pytest.raises(tallygram.TallygramError, match="not probabilities"):
        _ = scores.perplexity
    for smoothing in ("mle", "stupid-backoff"):
        with pytest.raises(tallygram.TallygramError, match="cannot be written as ARPA"):
            tallygram.train(THREE, 2, smoothing).save(tmp_path / "m.arpa")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("smoothing", "parameters"),
    [
        ("kneser", {}),
        ("add-k", {"k": 0}),
        ("add-k", {"k": math.nan}),
        ("absolute", {"discount": 1.5}),
        ("kneser-ney", {"discount": 0.5}),
        ("jelinek-mercer", {"weights": [0.5, 1.0, 0.5]}),
        ("jelinek-mercer", {"weights": [0.5, 0.6]}),
        ("interpolation", {"weights": [0.5, 0.5]}),
        ("interpolation", {"weights": [0.5, 0.5, 0.5]}),
        ("interpolation", {"weights": [-0.5, 0.75, 0.75]}),
        ("class-backoff", {"textbook": True}),
    ],
)
def test_impossible_parameters_are_refused(smoothing, parameters):
    with pytest.raises(tallygram.OptionError, match="`"):
        tallygram.train(THREE, 3, smoothing, **parameters)


@pytest.mark.parametrize(
    ("tokenizer", "order", "expected"),
    [
        ("whitespace", 2, (72.8066, 66.5889)),
        ("whitespace", 3, (41.1421, 37.4198)),
        ("whitespace", 5, (28.3997, 25.7472)),
        ("words", 2, (106.2016, 98.2606)),
        ("words", 3, (55.2297, 50.7981)),
        ("words", 5, (36.7684, 33.7055)),
    ],
)
def test_kneser_ney_gives_kenlms_perplexities_on_dailydialog(
    official_split, tokenizer, order, expected
):
    scores = tallygram.train(official_split[0], order, tokenizer=tokenizer).evaluate(
        official_split[1]
    )
    assert (scores.perplexity, scores.perplexity_without_oov) == pytest.approx(expected, rel=1e-5)


def test_add_one_refuses_a_context_whose_counts_it_lacks():
    model = tallygram.train(["a b", "a b", "a c"], 3, "add-one")
    assert model.probability("b", ["<s>", "a"]) == pytest.approx((2 + 1) / (3 + 5))
    with pytest.raises(tallygram.TallygramError, match="shorter contexts"):
        model.probability("b", ["a"])
