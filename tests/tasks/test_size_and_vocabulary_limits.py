"""`prune --max-size` and `prune --vocabulary`."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import assert_sums_to_one, contexts_to_try, listed_ngrams, markov_text, small_corpora

import tallygram
from tallygram.runtime.budget import parse_size

FORMATS = [
    ("m.tally", {}), ("m.tally", {"compact": True}), ("m.tally", {"bits": 6}),
    ("m.arpa", {}), ("m.arpa.gz", {}), ("m.klm", {}),
]  # fmt: skip


@pytest.fixture(scope="module")
def model():
    return tallygram.train(markov_text(1500), 4)


@pytest.mark.parametrize(("name", "packing"), FORMATS, ids=str)
def test_a_file_is_just_within_its_size(model, name, packing, tmp_path):
    model.save(path := tmp_path / name, **packing)
    whole = path.stat().st_size
    model.prune(max_size=whole // 2, output=path, **packing)
    assert 0.98 * (whole // 2) < path.stat().st_size <= whole // 2
    assert (
        model.prune(max_size="1GB", output=path, **packing).info()["counts"]
        == (model.info()["counts"])
    )
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("name", "packing"), FORMATS, ids=str)
def test_an_impossible_size_names_the_least_possible(model, name, packing, tmp_path):
    with pytest.raises(tallygram.OptionError, match="at least") as refusal:
        model.prune(max_size=10, output=tmp_path / name, **packing)
    least = int(re.search(r"at least (\d+)", str(refusal.value))[1])
    with pytest.raises(tallygram.OptionError, match="at least"):
        model.prune(max_size=least - 1, output=tmp_path / name, **packing)
    model.prune(max_size=least, output=tmp_path / name, **packing)
    assert (tmp_path / name).stat().st_size == least


def test_a_megabyte_is_a_million_bytes():
    sizes = "20MB", "20m", "20MiB", "1.001 kB", 7
    assert [parse_size("max_size", size, 1000) for size in sizes] == [
        20_000_000,
        20_000_000,
        20 << 20,
        1001,
        7,
    ]
    with pytest.raises(tallygram.OptionError, match="not a size"):
        parse_size("max_size", "-1MB", 1000)


@given(small_corpora, st.integers(1, 4), st.sampled_from(["kneser-ney", "katz", "mle"]))
def test_a_restricted_model_is_the_model_given_that_a_listed_word_comes(text, order, smoothing):
    whole = tallygram.train([*text, ["a", "dropped", "b"]], order, smoothing)
    restricted, words = whole.prune(vocabulary=["b", "a"]), ["<unk>", "</s>", "a", "b"]
    assert set(restricted.vocabulary) == {"<s>", *words}
    assert set(listed_ngrams(restricted)) == {
        ngram for ngram in listed_ngrams(whole) if set(ngram) <= {"<s>", *words}
    }
    contexts = [c for c in contexts_to_try(text, order) if set(c) <= {"<s>", *words}]
    assert_sums_to_one(restricted, contexts)
    for context in contexts:
        before = [whole.probability(word, context) for word in words]
        if sum(before) > 1e-30:
            after = [restricted.probability(word, context) for word in words]
            assert after == pytest.approx([p / sum(before) for p in before], rel=1e-3, abs=1e-6)


def test_a_lexicon_and_a_size_combine(model, cli, tmp_path):
    words = model.vocabulary[3:60]
    model.save(tmp_path / "whole.arpa")
    (tmp_path / "lexicon.txt").write_text("".join(f"{w} AH B\n" for w in [*words, "new"]), "utf-8")
    cli("prune", "whole.arpa", "-o", "m.arpa", "--vocabulary", "lexicon.txt", "--max-size", "9kB")
    assert 8800 < (tmp_path / "m.arpa").stat().st_size <= 9000
    pruned = tallygram.load(tmp_path / "m.arpa")
    assert sorted(pruned.vocabulary[3:]) == sorted(words)
    assert_sums_to_one(pruned, [["<s>"], words[:1], words[:3]])


def test_a_list_with_no_known_word_is_refused(model):
    with pytest.raises(tallygram.TallygramError, match="knows none"):
        model.prune(vocabulary=["WORDS", "IN", "CAPITALS"])
