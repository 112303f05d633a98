"""`bos` and `eos`: text that need not start or end a sentence."""

import numpy as np
import pytest

import tallygram

TRAIN = ["the cat sat on the mat", "the dog sat", "a cat saw the dog", "on the mat sat a dog"]
PIECES = ["sat on the mat", "cat", "the emu sat", "dog saw a cat on the mat", "émeu"]
EDGES = [{"bos": bos, "eos": eos} for bos in (True, False) for eos in (True, False)]


@pytest.mark.peer
@pytest.mark.parametrize("edges", EDGES)
def test_fragments_score_as_in_kenlm(tmp_path, edges):
    model = tallygram.train(TRAIN, 4)
    model.save(tmp_path / "m.arpa")
    theirs = pytest.importorskip("kenlm").Model(str(tmp_path / "m.arpa"))
    expected = [theirs.score(piece, **edges) for piece in PIECES]
    assert model.evaluate(PIECES, **edges).log10_probabilities == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("tokenizer", ["whitespace", "ascii", "words", "chars", "bytes"])
@pytest.mark.parametrize("smoothing", ["kneser-ney", "stupid-backoff"])
def test_a_single_call_equals_the_batch(tokenizer, smoothing):
    model = tallygram.train(TRAIN, 3, smoothing, tokenizer)
    texts = [*PIECES, "?!", "the mat __eou__ a dog", "sat\nthe cat\n", ["a", "cat"]]
    for edges in EDGES:
        singles = [model.score(text, **edges) for text in texts]
        np.testing.assert_allclose(singles, model.evaluate(texts, **edges).log10_probabilities)


def test_figures_count_only_what_is_predicted():
    model = tallygram.train(TRAIN, 3)
    scores = model.evaluate(["the cat"], bos=False, eos=False)
    probability = model.probability("the") * model.probability("cat", ["the"])
    for figure in ("", "spelled_", "mean_sentence_"):
        assert getattr(scores, f"{figure}perplexity") == pytest.approx(probability ** (-1 / 2))
    # Each known token also pays the same share of the reserve.
    whole = model.summarize(["the cat"])
    share = (8 * whole.bits_per_byte + whole.log10_probability * np.log2(10)) / 3
    assert 7 * scores.bits_per_byte == pytest.approx(2 * share - np.log2(probability))


def test_a_sentence_with_nothing_to_predict_is_left_out_of_the_mean():
    model = tallygram.train(TRAIN, 2, tokenizer="words")
    scores = model.evaluate(["?!", "the cat"], eos=False)
    assert scores.mean_sentence_perplexity == pytest.approx(scores.perplexities[1])


def test_add_one_has_no_probability_for_a_word_without_context():
    model = tallygram.train(TRAIN, 2, "add-one")
    for call, text in ((model.score, "cat"), (model.evaluate, ["cat"])):
        with pytest.raises(tallygram.TallygramError, match="shorter contexts"):
            call(text, bos=False)
