import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import (
    assert_sums_to_one,
    contexts_to_try,
    listed_ngrams,
    listings_of,
    markov_text,
    query_perplexity,
    small_corpora,
    write_lines,
)

import tallygram
from tallygram.model.build.links import Links
from tallygram.model.operations import histories, pruning
from tallygram.runtime.resources import Resources

METHODS = st.sampled_from(["kneser-ney", "katz", "add-one", "witten-bell", "mle"])


@given(small_corpora, st.integers(2, 4), METHODS, st.sampled_from([[0, 1], [0, 2], [1]]))
def test_count_pruning_drops_rare_ngrams_and_still_sums_to_one(sentences, order, smoothing, prune):
    model = tallygram.train(sentences, order, smoothing, prune=prune)
    padded = [("<s>", *words, "</s>") for words in sentences]
    counts = Counter(
        p[i : i + n] for p in padded for n in range(2, order + 1) for i in range(len(p) - n + 1)
    )
    assert {g for g in listed_ngrams(model) if len(g) > 1} == {
        g for g, c in counts.items() if c > prune[-1]
    }
    assert_sums_to_one(model, contexts_to_try(sentences, order))


@pytest.mark.parametrize("prune", [[0, 0, 1], [0, 1, 2], [1, 1, 3]], ids=str)
def test_count_pruning_matches_lmplz(prune, official_split, peer, tmp_path):
    train, test = (
        write_lines(
            tmp_path / path.name, path.read_text("utf-8").replace("\n", "").split("__eou__")[:20000]
        )
        for path in official_split
    )
    arpa = peer("lmplz", "-o", 3, "-S", "100M", "--prune", *prune, input=train.read_bytes()).stdout
    (tmp_path / "k.arpa").write_bytes(arpa)
    model = tallygram.train(train, 3, prune=prune)
    assert model.info()["counts"] == tallygram.load(tmp_path / "k.arpa").info()["counts"]
    assert model.evaluate(test).perplexity == pytest.approx(
        query_perplexity(peer, tmp_path / "k.arpa", test), rel=1e-4
    )


@given(small_corpora, st.integers(1, 4), METHODS, st.integers(0, 30))
def test_entropy_pruning_meets_its_size_and_sums_to_one(sentences, order, smoothing, room):
    model = tallygram.train(sentences, order, smoothing)
    counts = model.info()["counts"]
    pruned = model.prune(max_ngrams=counts[0] + room)
    assert sum(pruned.info()["counts"]) == min(sum(counts), counts[0] + room)
    assert listed_ngrams(pruned).items() <= listed_ngrams(model).items()
    assert_sums_to_one(pruned, contexts_to_try(sentences, order))


def test_a_threshold_of_zero_changes_no_score():
    model, test = tallygram.train(markov_text(300), 4), markov_text(100, seed=1)
    np.testing.assert_array_equal(
        model.prune(threshold=0).evaluate(test).log10_probabilities,
        model.evaluate(test).log10_probabilities,
    )


def test_the_threshold_is_the_rise_in_perplexity_from_losing_one_ngram():
    model = tallygram.train(markov_text(200, words=6), 2, "witten-bell")
    words = [word for word in model.vocabulary if word != "<s>"]
    states = ["<s>" if word == "</s>" else word for word in words]
    matrix = np.array([[model.probability(word, [state]) for word in words] for state in states])
    frequency = np.linalg.matrix_power(matrix, 100)[0]
    unigrams, listed, rises = (
        np.array([model.probability(w) for w in words]),
        listed_ngrams(model),
        {},
    )
    for state, weight, before in zip(states, frequency, matrix, strict=True):
        for word in (word for word in words if (state, word) in listed):
            kept = np.array([(state, other) in listed and other != word for other in words])
            after = np.where(kept, before, unigrams * before[~kept].sum() / unigrams[~kept].sum())
            rises[state, word] = math.exp(weight * (before * np.log(before / after)).sum()) - 1
    for threshold in (1e-4, 1e-3, 1e-2):
        survivors = {g for g in listed_ngrams(model.prune(threshold=threshold)) if len(g) == 2}
        assert survivors == {g for g, rise in rises.items() if rise >= threshold}


def test_history_weights_are_frequencies_in_the_models_own_text():
    model = tallygram.train(markov_text(400, words=8), 4)
    workspace = Resources().workspace()
    weights = histories.stationary_histories(Links(model._model.store, workspace))
    sentences = [("<s>", *sentence.split()) for sentence in model.generate(30000, seed=0)]
    counts = Counter(s[i : i + 3] for s in sentences for i in range(len(s) - 2))
    (ids,) = (each.words for each in listings_of(model._model.store) if each.words.shape[1] == 3)
    nodes = model._model.states(ids.ravel())[2::3, 3]
    trigrams = np.array(model.vocabulary)[ids[nodes >= 0]].tolist()
    observed = [counts[tuple(trigram)] / sum(map(len, sentences)) for trigram in trigrams]
    np.testing.assert_allclose(weights[2][nodes[nodes >= 0]], observed, rtol=0.08, atol=2.5e-4)


def test_kneser_ney_prunes_better_with_true_history_weights(official_split):
    model = tallygram.train(official_split[0], 4)
    limits, workspace = pruning.Limits(max_ngrams=100_000), Resources().workspace()
    usual = pruning.prune(model._model, limits, workspace, histories=histories.chain_rule_histories)
    ours, theirs = model.prune(max_ngrams=100_000), tallygram.LanguageModel(usual)
    assert (
        ours.evaluate(official_split[1]).perplexity < theirs.evaluate(official_split[1]).perplexity
    )


@given(small_corpora, small_corpora, st.integers(1, 4), st.integers(1, 4), METHODS)
def test_a_mixture_lists_the_weighted_sums_and_sums_to_one(
    first, second, order, other_order, smoothing
):
    second = [*second, ["only", "a", "here"]]
    models = tallygram.train(first, order, smoothing), tallygram.train(second, other_order)
    mixed = tallygram.mix(models, [0.7, 0.3])
    assert set(listed_ngrams(mixed)) == {*listed_ngrams(models[0]), *listed_ngrams(models[1])}
    for *context, word in listed_ngrams(mixed):
        if smoothing == "add-one" and len(context) < order - 1 and context[:1] != ["<s>"]:
            continue  # It has no formula for so short a context.
        p, q = (m.probability(word, context) * (word in m.vocabulary) for m in models)
        assert mixed.probability(word, context) == pytest.approx(0.7 * p + 0.3 * q, rel=1e-5)
    assert_sums_to_one(mixed, contexts_to_try(first + second, mixed.order))


def test_fitted_weights_recover_the_share_of_each_source():
    models = tallygram.train(["a " * 50], 1), tallygram.train(["b " * 50], 1)
    weights = tallygram.mix(models, dev=["a a a b " * 25]).info()["settings"]["weights"]
    assert weights == pytest.approx([0.75, 0.25], abs=1e-3)


def test_models_that_cannot_be_mixed_or_pruned_are_refused():
    model = tallygram.train(["a b"])
    for weights in (None, [1.0], [0.7, 0.7], [1.0, 0.0], [math.nan, 0.5]):
        with pytest.raises(tallygram.OptionError, match="`weights`"):
            tallygram.mix([model, model], weights)
    with pytest.raises(tallygram.TallygramError, match="tokenizers differ"):
        tallygram.mix([model, tallygram.train(["a b"], tokenizer="chars")], [0.5, 0.5])
    with pytest.raises(tallygram.OptionError, match="at least 5"):
        model.prune(max_ngrams=4)
    with pytest.raises(tallygram.TallygramError, match="not probabilities"):
        tallygram.train(["a b"], smoothing="stupid-backoff").prune(threshold=1e-3)


def test_pruned_and_mixed_models_load_in_kenlm(cli, peer, tmp_path):
    test = write_lines(tmp_path / "test.txt", markov_text(200, seed=2))
    tallygram.train(markov_text(900), 4).save(tmp_path / "a.tally")
    tallygram.train(markov_text(500, seed=1, words=400), 2, "katz").save(tmp_path / "b.arpa")
    cli("prune", "a.tally", "-o", "pruned.arpa", "--max-ngrams", 2000)
    cli("mix", "a.tally", "b.arpa", "-o", "mixed.arpa", "--dev", test)
    for path in (tmp_path / "pruned.arpa", tmp_path / "mixed.arpa"):
        assert tallygram.load(path).evaluate(test).perplexity == pytest.approx(
            query_perplexity(peer, path, test), rel=1e-5
        )


def test_mixed_models_do_not_claim_to_be_made_by_a_smoothing_method():
    mixed = tallygram.mix([tallygram.train(["a"]), tallygram.train(["b"])], [0.5, 0.5])
    assert mixed.info()["smoothing"] == "mixed"
