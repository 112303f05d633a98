import json
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import markov_text, small_corpora

import tallygram
from tallygram.tasks.operations.entropy import next_word_entropy

METHODS = st.sampled_from(["kneser-ney", "katz", "add-one", "mle", "witten-bell"])
CONTEXTS = st.lists(st.sampled_from(["a", "b", "c", "zebra"]), max_size=5)


def brute_force(model, context):
    words = set(model.vocabulary) - {"<s>"}
    return {word: model.probability(word, ["<s>", *context]) for word in words}


def assert_predicts_like_brute_force(model, context, top, prefix=""):
    expected = {w: p for w, p in brute_force(model, context).items() if w.startswith(prefix)}
    predictions = model.predict(context, top, prefix=prefix)
    assert [p["probability"] for p in predictions] == pytest.approx(
        sorted(expected.values())[::-1][:top]
    )
    assert len({p["token"] for p in predictions}) == len(predictions)
    assert all(p["probability"] == pytest.approx(expected[p["token"]]) for p in predictions)


@given(
    small_corpora,
    st.integers(1, 4),
    METHODS,
    CONTEXTS,
    st.integers(1, 9),
    st.sampled_from(["", "a", "<"]),
)
def test_predict_equals_brute_force(sentences, order, smoothing, context, top, prefix):
    assert_predicts_like_brute_force(
        tallygram.train(sentences, order, smoothing), context, top, prefix
    )


@pytest.mark.parametrize("smoothing", ["kneser-ney", "katz"])
def test_predict_equals_brute_force_on_a_larger_vocabulary(smoothing):
    lines = markov_text(2000)
    model = tallygram.train(lines, 4, smoothing)
    for line in markov_text(25, seed=5):
        for top, prefix in ((1, ""), (10, ""), (1000, ""), (5, "w1"), (5, "x")):
            assert_predicts_like_brute_force(model, line.split()[:3], top, prefix)


def test_the_context_goes_through_the_models_tokenizer():
    model = tallygram.train(["I don't know.", "You do it."], 3, tokenizer="words")
    assert model.predict("I DON'T", 1)[0]["token"] == "know"
    model = tallygram.train(["ab c", "abd", "abd"], 3, tokenizer="chars")
    assert [model.predict(text, 1)[0]["token"] for text in ("ab", "ab ")] == ["d", "c"]


@given(small_corpora, st.integers(1, 4), METHODS, CONTEXTS)
def test_entropy_is_that_of_the_whole_distribution(sentences, order, smoothing, words):
    model = tallygram.train(sentences, order, smoothing)
    ids = np.array(
        [model._model.vocabulary.id_of(w) for w in ["<s>", *words, "</s>"] * 2], np.uint32
    )
    expected = [
        -sum(p * math.log2(p) for p in brute_force(model, words[:end]).values() if p)
        for end in range(len(words) + 1)
    ]
    entropies = next_word_entropy(model._model, ids).reshape(2, -1)[:, 1:]
    np.testing.assert_allclose(entropies, [expected, expected], atol=1e-5)


def sampling_distribution(model, context, temperature=1.0, top_k=None, top_p=1.0):
    weights = {
        w: p ** (1 / temperature) for w, p in brute_force(model, context).items() if w != "<unk>"
    }
    ranked, kept = sorted(weights, key=weights.get, reverse=True)[:top_k], {}
    total = sum(weights[word] for word in ranked)
    for word in ranked:
        if sum(kept.values()) < top_p * total:
            kept[word] = weights[word]
    return {word: weight / sum(kept.values()) for word, weight in kept.items()}


def assert_passes_chi_square(observed, probabilities):
    total = sum(observed.values())
    assert set(observed) <= set(probabilities)
    common = [key for key, p in probabilities.items() if p * total >= 5]
    cells = [(observed[key], probabilities[key] * total) for key in common]
    rest = total - sum(o for o, _ in cells), total - sum(e for _, e in cells)
    statistic = sum((o - e) ** 2 / e for o, e in [*cells, rest] if e > 0.5)
    # The 99.9th percentile, by Wilson and Hilferty's approximation.
    spread = 2 / (9 * len(cells))
    assert statistic < len(cells) * (1 - spread + 3.09 * math.sqrt(spread)) ** 3


@pytest.mark.parametrize("smoothing", ["kneser-ney", "katz"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0.6},
        {"temperature": 2.0},
        {"top_k": 4},
        {"top_p": 0.6, "temperature": 0.8},
    ],
    ids=str,
)
def test_generated_pairs_of_words_follow_the_model(smoothing, options):
    model = tallygram.train(markov_text(3000, words=14), 3, smoothing, max_vocabulary=11)
    sentences = model.generate(12000, seed=1, prompt="w1", max_length=2, **options)
    observed = Counter(tuple([*sentence.split(), "</s>"][1:3]) for sentence in sentences)
    expected = {}
    for first, p in sampling_distribution(model, ["w1"], **options).items():
        if first == "</s>":
            expected[first,] = p
            continue
        for second, q in sampling_distribution(model, ["w1", first], **options).items():
            expected[first, second] = p * q
    assert_passes_chi_square(observed, expected)


def test_generation_is_seeded_bounded_and_never_unknown():
    model = tallygram.train(["<unk> a " * 300, "a <unk> b"], 3)
    sentences = model.generate(50, seed=3, max_length=7)
    assert (
        sentences
        == model.generate(50, seed=3, max_length=7)
        != model.generate(50, seed=4, max_length=7)
    )
    assert tallygram.train(["a b c d e"], 2, "mle").generate(max_length=3) == ["a b c"]
    assert "<" not in "".join(sentences + model.generate(5, seed=0, temperature=0.01))
    assert tallygram.train(["a <unk>"], 2, "mle").generate(2) == ["a", "a"]


def test_generated_characters_are_joined_into_text():
    assert tallygram.train(["ab cd"], 3, "mle", "chars").generate() == ["ab cd"]


def test_predict_and_generate_from_the_command_line(cli, tmp_path):
    model = tallygram.train(markov_text(200), 3)
    model.save(tmp_path / "m.tally")
    printed = cli("predict", "m.tally", "w1 w8", "--top", 3, "--prefix", "w", "--json").stdout
    assert json.loads(printed) == model.predict("w1 w8", 3, prefix="w")
    assert cli("generate", "m.tally", "--count", 5, "--seed", 9).stdout.split("\n")[
        :-1
    ] == model.generate(5, seed=9)
    assert "--top-p" in cli("generate", "m.tally", "--top-p", 0, status=2).stderr
