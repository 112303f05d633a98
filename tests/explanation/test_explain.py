"""What `explain` prints can be recomputed by hand, and comes to the model's own probability."""

import json
import math
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import markov_text, small_corpora

import tallygram
from tallygram.training.smoothing import LEARNED, METHODS

CLASSIC = [name for name in METHODS if name not in LEARNED]
SAM = ["I am Sam", "Sam I am", "I do not like green eggs and ham"]


def value_of(formula):
    return eval(formula.replace("×", "*").replace("−", "-").replace("^", "**"), {"inf": math.inf})


def assert_adds_up(result, model, sentence):
    """Each printed equation holds, and each step feeds the one above it."""
    tokens = ["<s>", *sentence, "</s>"]
    assert [token["token"] for token in result.tokens] == tokens[1:]
    for place, token in enumerate(result.tokens, 1):
        expected = model.probability(tokens[place], tokens[:place])
        assert token["probability"] == pytest.approx(expected, rel=1e-5, abs=0)
        assert token["steps"][0]["probability"] == token["probability"]
        for step, below in zip(token["steps"], token["steps"][1:], strict=False):
            assert step["ngram"].split()[1:] == below["ngram"].split()
            assert step["formula"].endswith(f"{below['probability']:g}") or (
                f"× {below['probability']:g})" in step["formula"]
            )
    steps = sum(len(token["steps"]) for token in result.tokens)
    equations = re.findall(
        r"(?m)(?:\S  +|^ +backoff weight )([\dm(][^=\n]*) = (\S+)$", repr(result)
    )
    assert len(equations) >= steps
    for formula, value in equations:
        assert value_of(formula) == pytest.approx(float(value), rel=1e-4, abs=0), formula
    if model.info()["smoothing"] == "stupid-backoff":
        assert result.perplexity is None
    else:
        assert result.perplexity == pytest.approx(model.evaluate([sentence]).perplexity, rel=1e-5)


def assert_counts_are_a_counters(result, sentences):
    ngrams = Counter()
    for words in sentences:
        padded = ("<s>", *words, "</s>")
        ngrams.update(
            padded[a:b] for b in range(2, len(padded) + 1) for a in range(max(0, b - 6), b)
        )
    for step in (step for token in result.tokens for step in token["steps"]):
        ngram = tuple(step["ngram"].split())
        assert step["count"] == ngrams[ngram]
        assert step["context_count"] == sum(n for g, n in ngrams.items() if g[:-1] == ngram[:-1])
        if "continuation_count" in step:
            assert step["continuation_count"] == sum(g[1:] == ngram for g in ngrams)
            assert step["continuation_total"] == sum(
                len(g) > 1 and g[1:-1] == ngram[:-1] for g in ngrams
            )


@pytest.mark.parametrize("smoothing", CLASSIC)
@given(sentences=small_corpora, order=st.integers(1, 4), textbook=st.booleans(), data=st.data())
def test_the_steps_add_up_and_their_counts_are_a_counters(
    smoothing, sentences, order, textbook, data
):
    words = sorted({word for words in sentences for word in words})
    sentence = data.draw(st.lists(st.sampled_from([*words, "zebra"]), min_size=1, max_size=6))
    model = tallygram.train(sentences, order, smoothing, textbook=textbook)
    result = tallygram.explain(sentences, sentence, order, smoothing, textbook=textbook)
    assert_adds_up(result, model, sentence)
    assert_counts_are_a_counters(result, sentences)
    assert_adds_up(tallygram.explain(model, sentence), model, sentence)


@pytest.mark.parametrize("smoothing", CLASSIC)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prune": [0, 0, 1]},
        {"prune": [2]},
        {"prune": [2], "textbook": True},
        {"min_count": 3, "textbook": True},
        {"vocabulary": ["w1", "w2", "w3", "unseen"], "textbook": True},
    ],
    ids=str,
)
def test_the_steps_add_up_under_trains_options(smoothing, options):
    lines = markov_text(400, words=90)
    sentence = [*" ".join([*lines[:2], *markov_text(4, 1, words=90)]).split(), "zebra", "unseen"]
    result = tallygram.explain(lines, sentence, 3, smoothing, **options)
    assert_adds_up(result, tallygram.train(lines, 3, smoothing, **options), sentence)


def test_the_steps_add_up_on_a_text_of_many_shards(official_split):
    sentence = ["I", "would", "like", "a", "zebra", ",", "please", "."]
    result = tallygram.explain(official_split[0], sentence, 4)
    assert_adds_up(result, tallygram.train(official_split[0], 4), sentence)


@pytest.mark.parametrize("smoothing", CLASSIC)
def test_the_steps_add_up_where_a_word_is_divided_among_shards(smoothing, monkeypatch):
    monkeypatch.setattr("tallygram.training.counting.counter.SHARD_SIZE", 200)
    lines = markov_text(600, words=12)
    sentence = [*" ".join([*lines[:3], *markov_text(9, 1, words=12)]).split(), "zebra", "w1"]
    result = tallygram.explain(lines, sentence, 4, smoothing)
    assert_adds_up(result, tallygram.train(lines, 4, smoothing), sentence)
    assert_counts_are_a_counters(result, [line.split() for line in lines])


def test_kneser_ney_is_derived_as_in_the_chapter(cli, tmp_path):
    (tmp_path / "sam.txt").write_text("\n".join(SAM))
    options = "--order", 2, "--smoothing", "kneser-ney-single", "--discount", 0.75, "--textbook"
    figures = json.loads(cli("explain", "sam.txt", "I am Sam", *options, "--json").stdout)
    bigram, unigram = figures["tokens"][2]["steps"]
    assert (bigram["ngram"], bigram["count"], bigram["discount"]) == ("am Sam", 1, 0.75)
    assert (unigram["continuation_count"], unigram["continuation_total"]) == (2, 15)
    shown = cli("explain", "sam.txt", "I am Sam", *options).stdout
    assert "max(1 − 0.75, 0) / 2 + 0.75 × 0.133333 = 0.225" in shown
    assert f"= {figures['perplexity']:.4f}" in shown


def test_it_says_which_conventions_apply():
    def shown(sentence, smoothing, **options):
        return " ".join(tallygram.explain(SAM, sentence, 2, smoothing, **options).conventions)

    assert "K = 12 tokens can be predicted: </s>, <unk> and" in shown("I", "add-one")
    assert "K = 11 tokens can be predicted: </s> and" in shown("I", "add-one", textbook=True)
    assert "uniform 1 / K" in shown("I", "witten-bell")
    assert "1 / K" not in shown("I", "witten-bell", textbook=True) + shown("I", "interpolation")
    assert "min_count=2" in shown("zebra", "interpolation")
    assert "min_count" not in shown("zebra", "katz")


def test_the_grid_has_the_chapters_three_tables():
    grid = tallygram.explain(SAM, "I am I", 3, "add-one", textbook=True, grid=True).grid
    assert grid["counts"] == {
        "<s>": {"I": 2, "am": 0, "</s>": 0},
        "I": {"I": 0, "am": 2, "</s>": 0},
        "am": {"I": 0, "am": 0, "</s>": 1},
    }
    assert grid["probabilities"]["I"] == pytest.approx({"I": 1 / 14, "am": 3 / 14, "</s>": 1 / 14})
    assert grid["implied_counts"]["I"]["am"] == pytest.approx((2 + 1) * 3 / (3 + 11))


ARPA = """\\data\\
ngram 1=5
ngram 2=2

\\1-grams:
-2\t<unk>
-99\t<s>\t-0.25
-0.5\t</s>
-0.6\ta\t-0.125
-0.7\tb

\\2-grams:
-0.1\t<s> a
-0.2\ta </s>

\\end\\
"""


@pytest.mark.parametrize("name", ["m.arpa", "m.arpa.gz", "m.tally", "m.klm"])
def test_a_model_file_shows_its_chain_of_backoffs(name, tmp_path):
    (tmp_path / "typed.arpa").write_text(ARPA)
    tallygram.load(tmp_path / "typed.arpa").save(tmp_path / name)
    result = tallygram.explain(tmp_path / name, "a b")
    steps = [[step["ngram"] for step in token["steps"]] for token in result.tokens]
    assert steps == [["<s> a"], ["a b", "b"], ["b </s>", "</s>"]]
    assert math.log10(result.tokens[1]["steps"][0]["backoff"]) == pytest.approx(-0.125)
    assert result.perplexity == pytest.approx(10 ** ((0.1 + 0.125 + 0.7 + 0.5) / 3))


def test_notebooks_get_escaped_tables_and_pandas_a_row_for_each_step():
    result = tallygram.explain(["<b> x", "x y"], "<b> y", 2, grid=True)
    assert "<b>" not in result._repr_html_()
    assert "&lt;b&gt; y" in result._repr_html_()
    frame = result.to_pandas()
    assert frame["ngram"].tolist() == ["<s> <b>", "<b>", "<b> y", "y", "y </s>", "</s>"]
    assert frame.query("step == 0")["probability"].prod() ** (-1 / 3) == pytest.approx(
        result.perplexity
    )


@pytest.mark.parametrize("smoothing", CLASSIC)
def test_in_chinese_no_english_is_left_but_names_and_formulas(smoothing):
    text, names = (
        ["1 2 3", "3 2 1", "1 2"],
        rf"{smoothing}|Good-Turing|<unk>|log2|max|inf|min_count",
    )
    results = [tallygram.explain(tallygram.train(text, 2, smoothing), "1 3 9", language="zh")]
    for options in ({"grid": True}, {"textbook": True}, {"prune": [0, 1]}):
        results.append(tallygram.explain(text, "1 2 9", 2, smoothing, language="zh", **options))
    assert re.findall("[A-Za-z]{2,}", re.sub(names, "", " ".join(map(repr, results)))) == []


@pytest.mark.parametrize(
    ("source", "sentence", "options", "message"),
    [
        ("model", "I", {"order": 3}, "needs a training text"),
        ("model", "I", {"textbook": True}, "needs a training text"),
        ("model", "I", {"grid": True}, "needs a training text"),
        ("cached", "I", {}, "no single chain"),
        ("text", "I", {"smoothing": "mixture"}, "no formula"),
        ("text", "I", {"order": 1, "grid": True}, "bigrams"),
        ("text", " ", {}, "blank"),
    ],
)
def test_what_cannot_be_explained_is_refused(source, sentence, options, message):
    model = tallygram.train(SAM)
    sources = {"text": SAM, "model": model, "cached": model.with_cache()}
    with pytest.raises(tallygram.TallygramError, match=message):
        tallygram.explain(sources[source], sentence, **options)
