"""`count` agrees with collections.Counter."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import WORDS, markov_text, small_corpora, write_lines

import tallygram
from tallygram import count
from tallygram.training.counting import counter
from tallygram.training.frequencies import ngrams, ranking


def counted(sentences, order, markers=False):
    padded = [["<s>", *words, "</s>"] if markers else words for words in sentences]
    counts = Counter(tuple(w[i : i + order]) for w in padded for i in range(len(w) - order + 1))
    return [(" ".join(g), n) for g, n in sorted(counts.items(), key=lambda p: (-p[1], p[0]))]


def rows(table):
    return list(zip(table["ngram"].tolist(), table["count"].tolist(), strict=True))


@given(
    small_corpora, st.integers(1, 9), st.booleans(), st.none() | st.integers(1, 9),
    st.integers(0, 3), st.integers(1, 30),
)  # fmt: skip
def test_counts_equal_a_counters_however_the_work_is_divided(
    text, order, markers, top, least, size
):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counter, "SHARD_SIZE", size)
        patch.setattr(ngrams, "MERGED_AT_ONCE", size)
        patch.setattr(ranking, "SAMPLE_EVERY", 2)
        table = count(text, order, top=top, min_count=least, markers=markers)
    assert rows(table) == [row for row in counted(text, order, markers) if row[1] >= least][:top]


def test_counts_of_real_text_equal_a_counters(official_split):
    lines = official_split[1].read_text("utf-8").replace("__eou__", "\n").splitlines()
    assert rows(count(official_split[1])) == counted([line.split() for line in lines], 3)


@given(
    small_corpora,
    st.lists(st.lists(st.sampled_from([*WORDS, "z"]), min_size=1, max_size=3), min_size=1),
)
def test_phrases_of_any_lengths_are_counted_within_sentences(text, phrases):
    known = Counter(dict(row for order in (1, 2, 3) for row in counted(text, order)))
    phrases = list(map(" ".join, phrases))
    expected = sorted({(p, known[p]) for p in phrases}, key=lambda row: (-row[1], row[0]))
    assert rows(count(text, phrases=phrases)) == expected


def test_phrases_go_through_the_tokenizer_and_may_name_markers(tmp_path):
    (tmp_path / "p.txt").write_bytes("\ufeffNew York\r\n\r\n<s> new\r\nyork </s>\r\n".encode())
    table = count(
        ["New York, new york!", "in NEW YORK"], tokenizer="words", phrases=tmp_path / "p.txt"
    )
    assert rows(table) == [("New York", 3), ("york </s>", 2), ("<s> new", 1)]
    with pytest.raises(tallygram.TallygramError, match="has no token"):
        count(["a"], tokenizer="words", phrases=["a", "?!"])


def test_a_count_file_has_every_order_unquoted(tmp_path):
    count(['a "', "a"], 2, markers=True, output=tmp_path / "x.counts")
    assert (tmp_path / "x.counts").read_bytes() == (
        b'</s>\t2\n<s>\t2\na\t2\n"\t1\n<s> a\t2\n" </s>\t1\na "\t1\na </s>\t1\n'
    )


@pytest.mark.parametrize(("order", "body"), [(2, "a b\t2\nb a\t1\n"), (9, "")])
def test_rows_are_written_under_their_heading(order, body, tmp_path):
    count(write_lines(tmp_path / "t.txt", ["a b a b"]), order, output=tmp_path / "x.tsv")
    assert (tmp_path / "x.tsv").read_text("utf-8") == "ngram\tcount\n" + body


@pytest.mark.dask
def test_a_cluster_counts_what_threads_count(tmp_path, monkeypatch):
    from tallygram.runtime.cluster import connect

    text = markov_text(500)
    monkeypatch.setattr(counter, "SHARD_SIZE", 900)
    with connect("local", 1) as client:
        table = count(text, 3, client=client, temp_dir=tmp_path)
    assert rows(table) == counted([line.split() for line in text], 3)


def test_chinese_without_spaces_needs_a_tokenizer():
    text = ["我们今天去公园散步，我们很高兴。"]
    with pytest.raises(tallygram.TallygramError, match="chars"):
        count(text, phrases=["我们"])
    assert rows(count(text, tokenizer="chars", phrases=["我们"])) == [("我们", 2)]
    assert rows(count(text, 2, "chars", top=1)) == [("我 们", 2)]


def test_equal_counts_are_in_alphabetical_order_however_long_the_words():
    random = np.random.default_rng(0)
    ends = ["".join(random.choice(list("a\x01bé中"), size)) for size in random.integers(0, 5, 60)]
    words = list({"x" * start + end for start in (1, 12, 15, 16, 17, 40) for end in ends})
    assert tallygram.count([words], order=1)["ngram"].tolist() == sorted(words)
