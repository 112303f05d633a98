import csv
import io
import json
import math
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import Oracle
from texts import markov_text, small_corpora

import tallygram
from tallygram.model import formats
from tallygram.model.stores.store import BATCH
from tallygram.rows.formatting import format_rows
from tallygram.runtime.errors import import_extra
from tallygram.text.strings import Strings


def test_the_figures_can_be_worked_out_on_paper():
    model = tallygram.train(["a b", "a c"], order=2, smoothing="add-one")
    scores = model.evaluate(["a b", "z"])
    # Five outcomes. "a b": 3/7, 2/7, 2/6. "z": 1/7 for the unknown word, then 1/5.
    first, unknown, end = 3 / 7 * 2 / 7 * 2 / 6, 1 / 7, 1 / 5
    assert scores.log10_probabilities == pytest.approx(np.log10([first, unknown * end]))
    assert (scores.sentences, scores.words, scores.oov) == (2, 3, 1)
    assert scores.perplexity == pytest.approx((first * unknown * end) ** (-1 / 5))
    assert scores.perplexity_without_oov == pytest.approx((first * end) ** (-1 / 4))
    assert scores.mean_sentence_perplexity == pytest.approx(
        (first ** (-1 / 3) + (unknown * end) ** -0.5) / 2
    )


@given(
    small_corpora,
    st.sampled_from([1, 2, 3, 7, 32]),
    st.sampled_from(["kneser-ney", "stupid-backoff"]),
)
def test_batches_and_single_calls_give_the_oracles_scores(sentences, order, smoothing):
    long = [word for words in sentences for word in words] * 9
    model, oracle = (
        tallygram.train([*sentences, long], order, smoothing),
        Oracle([*sentences, long], order, smoothing),
    )
    tests = [*sentences, long[::-1][:600], (long * BATCH)[: BATCH + 50]]
    padded = (["<s>", *words, "</s>"] for words in tests)
    expected = [
        sum(
            math.log10(oracle.probability(p[i], p[max(0, i - order) : i])) for i in range(1, len(p))
        )
        for p in padded
    ]
    assert model.evaluate(tests).log10_probabilities == pytest.approx(expected, rel=1e-5, abs=1e-5)
    assert [model.score(" ".join(words)) for words in tests] == pytest.approx(
        expected, rel=1e-5, abs=1e-5
    )


def test_an_iterable_gives_one_value_for_each_item():
    model = tallygram.train(["a b", "c"])
    a, c = model.score("a b"), model.score("c")
    items = [
        "a b",
        "",
        None,
        ["c"],
        math.nan,
        "a b\nc",
        [],
        " \n",
        "c __eou__ c",
        ("a", "b"),
        "c\n",
    ]
    expected = [a, math.nan, math.nan, c, math.nan, a + c, math.nan, math.nan, 2 * c, a, c]
    np.testing.assert_allclose(model.evaluate(iter(items * 30)).log10_probabilities, expected * 30)
    singles = [model.score(item) for item in items]
    np.testing.assert_allclose(singles, np.nan_to_num(expected, nan=model.score("")))
    assert len(model.evaluate([]).log10_probabilities) == 0


def test_what_is_probably_a_mistake_raises(tmp_path):
    (path := tmp_path / "t.txt").write_text("a b\n")
    model = tallygram.train([path, path])
    assert model.info()["settings"]["words"] == 4
    with pytest.raises(ValueError, match="Path"):
        tallygram.train([str(path), str(path)])
    assert model.evaluate([str(path), "a b"]).sentences == 2
    for tokens in (["a b"], ["a", ""], [""], ["a\n"], ["a b", ""]):
        with pytest.raises(ValueError, match="empty or holds white space"):
            model.evaluate([["a"], tokens])
    with pytest.raises(ValueError, match="white space"):
        model.probability("b", ["a b"])
    with pytest.raises(ValueError, match="NUL"):
        model.evaluate([["a"], ["a\0b"]])
    for call in (
        lambda: model.evaluate([1]),
        lambda: model.evaluate([b"a"]),
        lambda: model.distribution("a b"),
    ):
        with pytest.raises(TypeError):
            call()
    with pytest.raises(FileNotFoundError):
        model.evaluate("a b")
    for order in (0, 33, 2.5):
        with pytest.raises(ValueError, match="`order`"):
            tallygram.train(path, order)


def test_a_fixed_vocabulary_gives_unseen_words_probability(tmp_path):
    (path := tmp_path / "words.txt").write_bytes(b"\xef\xbb\xbfb\r\n\r\nnever \r\n<s>\r\nb\r\n")
    for vocabulary in (path, ["b", "never"]):
        model = tallygram.train(["a b b", "c"], 1, "add-one", vocabulary=vocabulary)
        assert model.vocabulary == ["<unk>", "<s>", "</s>", "b", "never"]
        assert [model.probability(w) for w in ("a", "b", "never")] == pytest.approx([0.3, 0.3, 0.1])
    path.write_text("b\nnever 12\n")
    with pytest.raises(ValueError, match="line 2: more than one word"):
        tallygram.train(["a"], vocabulary=path)


@pytest.mark.parametrize("options", [{"min_count": 2}, {"max_vocabulary": 2}])
def test_rare_words_become_unk(options):
    model = tallygram.train(["a b x a", "b y a"], **options)
    written_out = tallygram.train(["a b <unk> a", "b <unk> a"])
    assert model.vocabulary[3:] == ["a", "b"]
    assert model.score("b x a b") == written_out.score("b x a b")


def test_threads_change_nothing_and_can_share_a_model():
    lines = markov_text(3000) * 30
    model = tallygram.train(lines[:2000], 4)
    one, three = (model.evaluate(lines, threads=count) for count in (1, 3))
    assert one.to_dict() == three.to_dict() == model.summarize(lines).to_dict()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.score, lines[:500])) == one.log10_probabilities[:500].tolist()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods()))
)
def test_a_model_can_be_sent_to_other_processes(method):
    lines = markov_text(200)
    model = tallygram.train(lines)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(model.evaluate, [lines]).perplexity == model.evaluate(lines).perplexity


@pytest.mark.posix
def test_a_large_model_is_pickled_by_its_path_and_a_small_one_whole(tmp_path, monkeypatch):
    tallygram.train(markov_text(500)).save(path := tmp_path / "m.tally")
    whole = pickle.dumps(tallygram.load(path))
    monkeypatch.setattr(formats.reading, "SMALL", 0)
    model = tallygram.load(path)
    by_path = pickle.dumps(model)
    assert len(by_path) < 1000
    assert pickle.loads(by_path).score("w1 w2") == model.score("w1 w2")
    tallygram.train(["other"]).save(path)
    assert pickle.loads(whole).score("w1 w2") == pickle.loads(pickle.dumps(model)).score("w1 w2")
    with pytest.raises(tallygram.TallygramError, match="has changed"):
        pickle.loads(by_path)


@pytest.mark.parametrize("tokenizer", ["whitespace", "words", "chars"])
@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*"aB.' \n\xa0\ufeff\u0301", "n't", "<s>", "__eou__"])).map("".join)
)
def test_a_single_call_equals_the_batch(tokenizer, text):
    model = tallygram.train(["a b B. don't", "b a n't"], tokenizer=tokenizer)
    expected = model.evaluate([text, text.split()]).log10_probabilities
    expected[np.isnan(expected)] = model.score("")  # A blank item is missing, and not empty.
    np.testing.assert_allclose([model.score(text), model.score(text.split())], expected)


@given(
    st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False),
            st.integers(0, 10**15),
            st.text(st.characters(exclude_categories=["Cs"], min_codepoint=1)),
        ),
        min_size=1,
    )
)
def test_rows_read_back_as_they_were(rows):
    numbers, integers, texts = zip(*rows, strict=True)
    columns = {"x": np.array(numbers), "n": np.array(integers), "text": Strings.of(texts)}
    from_json = [
        json.loads(line).values() for line in format_rows(columns, "jsonl").split(b"\n")[:-1]
    ]
    from_tsv = csv.reader(
        io.StringIO(format_rows(columns, "tsv").decode(), newline=""), "excel-tab"
    )
    for parsed in (from_json, from_tsv):
        for (x, n, text), row in zip(parsed, rows, strict=True):
            assert (float(x), int(n), text) == (
                pytest.approx(row[0], rel=1e-11, abs=1e-290),
                *row[1:],
            )


def test_a_missing_extra_is_told_from_one_that_fails_to_load(tmp_path, monkeypatch):
    (tmp_path / "broken_extra.py").write_text("raise ImportError('needs NumPy 9')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(tallygram.TallygramError, match="fails to load: needs NumPy 9"):
        import_extra("broken_extra")
    with pytest.raises(
        tallygram.TallygramError, match=r"not installed\. Run: pip install absent_extra"
    ):
        import_extra("absent_extra")
