"""The compact store."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from texts import assert_loads, listed_ngrams, markov_text, put_to_work, resealed, small_corpora

import tallygram
from tallygram.model.build import compacting
from tallygram.model.stores import store, walk

FIXTURES = Path(__file__).parent.parent / "fixtures"
LINES, TEST = markov_text(3000), [*markov_text(3300)[-400:], "never seen w1 w2"]


def packed(model, path, **options):
    model.save(path, **(options or {"compact": True}))
    return tallygram.load(path)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    flat = tallygram.train(LINES, 4)
    return flat, packed(flat, tmp_path_factory.mktemp("compact") / "m.tally")


@given(
    small_corpora,
    st.integers(1, 5),
    st.sampled_from(["kneser-ney", "katz", "add-one", "mle", "stupid-backoff"]),
    st.sampled_from([0, 1]),
)
def test_any_model_keeps_its_ngrams_and_its_scores_bit_for_bit(
    tmp_path_factory, sentences, order, smoothing, threshold
):
    flat = tallygram.train(sentences, order, smoothing, prune=[0, threshold][:order])
    compact = packed(flat, tmp_path_factory.mktemp("any") / "m.tally")
    text = [*sentences, *(sentence[::-1] for sentence in sentences)]
    assert listed_ngrams(compact) == listed_ngrams(flat)
    np.testing.assert_array_equal(*(m.evaluate(text).log10_probabilities for m in (compact, flat)))


def test_every_job_gives_what_it_gives_on_the_flat_file(pair, tmp_path):
    def results(model, name):
        model.save(arpa := tmp_path / f"{name}.arpa")
        model.save(native := tmp_path / f"{name}.tally")
        return (
            {k: list(v) for k, v in model.table(TEST, per="token", entropy=True).items()},
            [model.score(line) for line in TEST],
            model.predict("w1 w2", 20),
            model.generate(20, seed=1) + model.generate(3, seed=1, top_p=0.8),
            listed_ngrams(model.prune(threshold=1e-4)),
            listed_ngrams(tallygram.mix([model, pair[0]], [0.5, 0.5])),
            pickle.loads(pickle.dumps(model)).evaluate(TEST).perplexity,
            (arpa.read_bytes(), native.read_bytes()),
        )

    assert [model.info()["compact"] for model in pair] == [False, True]
    assert results(pair[1], "compact") == results(pair[0], "flat")


def test_pieces_and_samples_of_any_size_give_the_same_scores(pair, tmp_path, monkeypatch):
    for module in (compacting, store, walk):
        monkeypatch.setattr(module, "CHUNK", 50)
    monkeypatch.setattr(compacting, "_SAMPLED_VALUES", 100)
    monkeypatch.setattr(compacting, "_MOST_LEVELS", 3)
    compact = packed(pair[0], tmp_path / "m.tally")
    assert compact.evaluate(TEST).to_dict() == pair[0].evaluate(TEST).to_dict()


def test_odd_arpa_files_keep_their_scores(shared, tmp_path):
    for path in (shared / "arpa/good").iterdir():
        flat = tallygram.load(path)
        text = [list(ngram) for ngram in listed_ngrams(flat)]
        scores = (m.evaluate(text) for m in (flat, packed(flat, tmp_path / "m.tally")))
        np.testing.assert_array_equal(*(each.log10_probabilities for each in scores))


@pytest.mark.parametrize(("bits", "error"), [(4, 0.15), (8, 0.012), (16, 1e-4)])
def test_rounded_values_are_few_and_near(pair, tmp_path, bits, error):
    exact, rounded = map(listed_ngrams, (pair[0], packed(pair[0], tmp_path / "m.tally", bits=bits)))
    trigrams = [ngram for ngram in exact if len(ngram) == 3]
    assert exact.keys() == rounded.keys()
    assert len({rounded[ngram] for ngram in trigrams}) <= 2**bits
    assert np.mean([abs(exact[ngram] - rounded[ngram]) for ngram in trigrams]) < error
    assert all(exact[ngram] == rounded[ngram] for ngram in exact if len(ngram) == 1)


def test_rounding_keeps_a_zero_probability_zero_and_no_other(tmp_path):
    rounded = packed(tallygram.train(LINES, 3, "mle"), tmp_path / "m.tally", bits=4)
    assert np.isfinite(rounded.evaluate(LINES).perplexity)
    assert rounded.score(f"{LINES[0]} never") == -np.inf


def test_on_real_text_it_is_far_smaller_than_kenlms_tries(official_split, peer, tmp_path):
    model = tallygram.train(official_split[0], 5)
    model.save(arpa := tmp_path / "m.arpa")
    whole = model.evaluate(official_split[1]).perplexity
    for options, theirs in [({"compact": True}, []), ({"bits": 8}, ["-a", 22, "-q", 8, "-b", 8])]:
        peer("build_binary", "-S", "200M", *theirs, "trie", arpa, trie := tmp_path / "m.bin")
        ours = packed(model, tmp_path / "m.tally", **options)
        assert ours.info()["size"] < 0.65 * trie.stat().st_size
        assert ours.evaluate(official_split[1]).perplexity == pytest.approx(whole, rel=0.002)


@pytest.mark.parametrize(
    ("name", "options"),
    [("m.arpa", {"compact": True}), ("m.tally", {"bits": 3}), ("m.tally", {"bits": 17})],
)
def test_impossible_packing_is_refused(pair, tmp_path, name, options):
    with pytest.raises(tallygram.OptionError, match="`bits`"):
        pair[0].save(tmp_path / name, **options)


@pytest.mark.parametrize("name", ["flat", "compact", "8-bit"])
def test_files_of_format_version_2_open_whole(name):
    # An add-one trigram model of "A b." and "a caterpillar", with the tokenizer `words`.
    model = tallygram.load(FIXTURES / f"version-2-{name}.tally")
    assert (model.tokenizer, model.info()["counts"]) == ("words", [6, 5, 4])
    assert model.score("A, b!") == pytest.approx(math.log10(3 / 7 * 2 / 7 * 2 / 6))
    assert model.predict("a caterpillar", 1) == [
        {"token": "</s>", "probability": pytest.approx(2 / 6)}
    ]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["flat", "compact", "8-bit"])
@settings(max_examples=120)
@given(st.data())
def test_a_forged_file_of_version_2_gives_only_clear_errors(tmp_path_factory, name, data):
    file = bytearray((FIXTURES / f"version-2-{name}.tally").read_bytes())
    assert_loads(resealed(bytes(file)), tmp_path_factory.mktemp("whole"))
    values = st.sampled_from(b"\0\1\x7f\x80\xff0139") | st.integers(0, 255)
    from_the_end = st.integers(9, len(file) - 8)
    for place, value in data.draw(
        st.lists(st.tuples(from_the_end, values), min_size=1, max_size=12)
    ):
        file[-place] = value
    put_to_work(resealed(bytes(file)), tmp_path_factory.mktemp("forged"))
