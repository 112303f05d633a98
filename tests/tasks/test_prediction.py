import json
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import markov_text, small_corpora

import tallygram
from tallygram.model.operations import generation
from tallygram.model.operations.entropy import next_word_entropy
from tallygram.training.smoothing import METHODS as SMOOTHING

METHODS = st.sampled_from(["kneser-ney", "katz", "add-one", "mle", "witten-bell"])
CONTEXTS = st.lists(st.sampled_from(["a", "b", "c", "zebra"]), max_size=5)


def brute_force(model, context):
    words = set(model.vocabulary) - {"<s>"}
    return {word: model.probability(word, ["<s>", *context]) for word in words}


def assert_predicts_like_brute_force(model, context, top, prefix=""):
    expected = {w: p for w, p in brute_force(model, context).items() if w.startswith(prefix)}
    predictions = model.predict(context, top, prefix=prefix)
    best = sorted(expected.values())[::-1][:top]
    assert [p["probability"] for p in predictions] == pytest.approx(best)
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


@pytest.mark.parametrize("smoothing", ["kneser-ney", "katz", "add-one", "mle"])
@pytest.mark.parametrize(
    "options",
    [{"top_k": 1}, {"top_k": 30}, {"top_p": 0.9}, {"top_k": 50, "top_p": 0.7, "temperature": 1.5}],
    ids=str,
)
def test_top_k_and_top_p_draw_the_words_that_a_full_ranking_would(smoothing, options, monkeypatch):
    model = tallygram.train(markov_text(1500), 4, smoothing)
    with monkeypatch.context() as only_kernels:
        only_kernels.delattr(generation, "_draw_from_whole")
        quick = model.generate(60, seed=2, max_length=30, **options)
    monkeypatch.setattr(generation, "_kernel", lambda *_: lambda _, ids, length: (length, 0))
    assert quick == model.generate(60, seed=2, max_length=30, **options)


@pytest.mark.parametrize("store", ["m.tally", "compact.tally", "m.klm"])
@pytest.mark.parametrize("smoothing", sorted(set(SMOOTHING) - {"stupid-backoff", "mixture"}))
def test_each_row_of_a_distribution_sums_to_one_and_equals_probability(smoothing, store, tmp_path):
    if (smoothing, store) == ("mle", "m.klm"):
        store = "m.tally"  # KenLM's file cannot hold its zeros.
    tallygram.train(markov_text(600), 3, smoothing).save(tmp_path / store, compact=store[0] == "c")
    model = tallygram.load(tmp_path / store)
    contexts = [["<s>", *line.split()[:size]] for size, line in enumerate(markov_text(5, seed=3))]
    if smoothing == "interpolation":  # After a context that was never seen, its sum is below 1.
        contexts = [["<s>", *line.split()[:2]] for line in markov_text(600)[:5]]
    else:
        contexts += [["zebra", "w1"], ["w2", "<s>"]]
        contexts += [[], ["w1"]] * (not smoothing.startswith("add"))
    rows = model.distribution(contexts)
    expected = [[model.probability(word, each) for word in model.vocabulary] for each in contexts]
    assert rows.dtype == np.float32
    np.testing.assert_allclose(10.0 ** rows.astype(float), expected, rtol=1e-5)
    np.testing.assert_allclose(np.sum(expected, axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("tokens", [["w2"], ["w9", "zebra", "<s>", "w2", "w9", "</s>"] * 9, []])
def test_a_distribution_has_the_callers_columns(tokens):
    model, contexts = tallygram.train(markov_text(2000)), [["w1"], [], ["<s>", "w3"]]
    columns = [
        model.vocabulary.index(token) if token in model.vocabulary else 0 for token in tokens
    ]
    whole = model.distribution(contexts)
    np.testing.assert_allclose(model.distribution(contexts, tokens), whole[:, columns], rtol=1e-6)
    assert model.distribution([], tokens).shape == (0, len(tokens))
    with pytest.raises(TypeError, match="must be lists"):
        model.distribution("w1 w2")


def test_predict_from_the_middle_of_a_sentence():
    model = tallygram.train(["a b", "x a c", "y a c"], 3)
    assert [model.predict("a", 1, bos=bos)[0]["token"] for bos in (True, False)] == ["b", "c"]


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
