"""Rows for tokens and words: their values, their alignment, and their colours."""

import csv
import json
import os
import re
from math import log2

import numpy as np
import pytest
from texts import markov_text

import tallygram
from tallygram import TallygramError


@pytest.fixture(scope="module")
def bigram():
    return tallygram.train(["a b", "a c"], order=2, smoothing="add-one")


def as_lists(table):
    return {name: column.tolist() for name, column in table.items()}


def test_each_token_and_each_sentence_end_has_a_row(bigram, tmp_path):
    (path := tmp_path / "a.txt").write_text("\na b __eou__ zebra\n")
    rows = as_lists(bigram.table(path, per="token"))
    extra = np.subtract(rows.pop("spelled_surprisal_bits"), rows["surprisal_bits"])
    assert (extra > 0).tolist() == rows["oov"] and extra.min() == 0
    assert rows == {
        "file": [str(path)] * 5,
        "line": [2] * 5,
        "sentence": [1, 1, 1, 2, 2],
        "position": [1, 2, 3, 1, 2],
        "word": ["a", "b", "</s>", "zebra", "</s>"],
        "token": ["a", "b", "</s>", "zebra", "</s>"],
        # (c(v w) + 1) / (c(v) + 5)
        "surprisal_bits": pytest.approx(-np.log2([3 / 7, 2 / 7, 2 / 6, 1 / 7, 1 / 5])),
        "matched_order": [2, 2, 2, 1, 1],
        "oov": [False, False, False, True, False],
    }


def test_entropy_is_that_of_the_distribution_before_the_token(bigram):
    after_start, after_a = np.array([[3, 1, 1, 1, 1], [2, 2, 1, 1, 1]]) / 7
    expected = [-(p * np.log2(p)).sum() for p in (after_start, after_a)]
    for per in ("token", "word"):
        assert bigram.table(["a"], per=per, entropy=True)["entropy_bits"] == pytest.approx(expected)


@pytest.mark.peer
def test_surprisal_and_matched_orders_are_kenlms(tmp_path):
    kenlm = pytest.importorskip("kenlm")
    model, sentences = tallygram.train(markov_text(400), order=4), markov_text(50, seed=1)
    model.save(tmp_path / "m.arpa")
    theirs = kenlm.Model(str(tmp_path / "m.arpa"))
    scores, orders, oov = zip(
        *(each for s in sentences for each in theirs.full_scores(s)), strict=True
    )
    table = model.table(sentences, per="token")
    assert table["surprisal_bits"] == pytest.approx(-np.array(scores) * log2(10), abs=1e-4)
    assert (tuple(table["matched_order"]), tuple(table["oov"])) == (orders, oov)


def test_a_word_is_shown_as_written_and_keeps_its_row_without_tokens():
    model = tallygram.train(["I don't know"], tokenizer="words")
    tokens, words = (as_lists(model.table(["Don't - Go!"], per=per)) for per in ("token", "word"))
    assert tokens["word"] == ["Don't", "Don't", "Go!", "</s>"]
    assert tokens["token"] == ["do", "n't", "go", "</s>"]
    assert (words["word"], words["tokens"]) == (["Don't", "-", "Go!", "</s>"], [2, 0, 1, 1])
    do, not_, go, end = tokens["surprisal_bits"]
    assert words["surprisal_bits"] == pytest.approx([do + not_, 0, go, end])
    assert words["oov"] == [False, False, True, False]


def test_the_space_between_characters_belongs_to_the_next_word():
    model = tallygram.train(["ab c"], tokenizer="chars")
    table = model.table(["ab  <unk> é▁", ["a", "b"]], per="token")
    assert " ".join(table["token"]) == "a b ▁ <unk> ▁ é ▁ </s> a b </s>"
    assert " ".join(table["word"]) == "ab ab <unk> <unk> é▁ é▁ é▁ </s> a b </s>"


@pytest.mark.parametrize("tokenizer", ["whitespace", "words", "chars"])
def test_tokens_words_sentences_and_documents_add_up(tokenizer):
    model, lines = tallygram.train(markov_text(200), tokenizer=tokenizer), markov_text(60, seed=3)
    documents = [f"{a} , isn't\n...\n{b}" for a, b in zip(lines[::2], lines[1::2], strict=True)]
    expected = [-log2(10) * model.score(document) for document in documents]
    for per in ("token", "word", "sentence", "document"):
        table = model.table(documents, per=per)
        bits = (
            table["surprisal_bits"]
            if per in ("token", "word")
            else -log2(10) * table["log10_probability"]
        )
        assert np.bincount(table["line"] - 1, bits) == pytest.approx(expected)
    whole = model.table(documents, per="document")
    spelled = np.log2(whole["spelled_perplexity"]) * (whole["words"] + 3)
    for per in ("token", "word"):
        table = model.table(documents, per=per)
        bits = np.bincount(table["line"] - 1, table["spelled_surprisal_bits"])
        assert bits == pytest.approx(spelled)


def test_scores_that_are_not_probabilities_give_no_surprisal():
    with pytest.raises(TallygramError, match="surprisal"):
        tallygram.train(["a b"], smoothing="stupid-backoff").table(["a"], per="token")


def test_a_token_stays_text_in_a_spreadsheet(bigram, tmp_path):
    bigram.write_scores(['=1+1 "你"'], tmp_path / "out.csv", per="token")
    with open(tmp_path / "out.csv", encoding="utf-8-sig", newline="") as file:
        assert [row["word"] for row in csv.DictReader(file)] == ["'=1+1", '"你"', "</s>"]


def test_a_surprising_word_is_shaded_darker_and_controls_are_not_obeyed():
    model = tallygram.train(["a b"] * 2000 + ["a c"], order=2)
    _, line = model.shade(["a c\x1b[2J"])
    (likely, a), (unlikely, c), _ = re.findall(r"48;5;(\d+)m(.*?)\x1b\[0m", line)
    assert (a, c) == ("a", "c\\u001b[2J")
    assert int(likely) == 231 > int(unlikely)


def test_color_is_only_for_a_terminal(bigram, cli, tmp_path):
    bigram.save(tmp_path / "m.tally")
    command = "score", "m.tally", "-", "--color"
    plain, forced = ({**os.environ, "FORCE_COLOR": value} for value in ("", "1"))
    assert cli(*command, input="a b", env=plain).stdout.startswith("file\tline")
    assert "ma\x1b[0m" in cli(*command, input="a b", env=forced).stdout


STORY = ["If", "you", "go,", "Mr.", "Li", "will wave.'", "Then", "", "stop!", "Go", "now"]
ITEMS = [1] * 9 + [2] * 2


@pytest.fixture
def story(tmp_path):
    rows = (
        f"{word}\t{zone}\t{item}\n"
        for zone, (word, item) in enumerate(zip(STORY, ITEMS, strict=True))
    )
    (tmp_path / "story.tsv").write_text("word\tzone\titem\n" + "".join(rows))
    return tmp_path / "story.tsv"


@pytest.mark.parametrize("tokenizer", ["whitespace", "words", "chars", "bytes"])
@pytest.mark.parametrize("block_bytes", [30, 1 << 20])
def test_a_word_a_row_gets_the_surprisal_of_its_sentence(
    story, tokenizer, block_bytes, monkeypatch
):
    monkeypatch.setattr("tallygram.rows.reading.delimited.BLOCK_BYTES", block_bytes)
    model = tallygram.train(["If you go, wave.", "Go now", "Then you stop!"], tokenizer=tokenizer)
    whole = model.table(["If you go, Mr. Li will wave.'", "Then  stop!", "Go now"], per="word")
    bits = whole["surprisal_bits"][whole["word"] != "</s>"].tolist()
    bits = [*bits[:5], sum(bits[5:7]), bits[7], 0, *bits[8:]]

    table = model.table(story, per="word", field="word", group="item", entropy=True)
    assert table["word"].tolist() == STORY and table["zone"].tolist() == list(map(str, range(11)))
    assert table["surprisal_bits"] == pytest.approx(bits)
    assert table["line"].tolist() == list(range(2, 13))
    assert table["sentence"].tolist() == [1] * 6 + [2] * 3 + [3] * 2
    documents = model.table(story, per="document", field="word", group="item")
    assert documents["log10_probability"][1] == pytest.approx(model.score("Go now"))


def test_a_word_a_row_without_a_group_is_refused(cli, shared, tmp_path):
    tallygram.train(["If you go, wave."]).save(tmp_path / "m.tally")
    command = (
        "score",
        "m.tally",
        shared / "cases/inputs/a-word-a-row.tsv",
        "--per=word",
        "--field=word",
    )
    assert "--group" in cli(*command, status=2).stderr
    assert cli(*command, "--group", "item").stdout.count("\n") == 1 + 8
    assert cli(*command, "--group", "").stdout.count("\n") == 1 + 16
    assert "no field 'itme'" in cli(*command, "--group", "itme", status=1).stderr


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ('"Are you sure?" she asked.', 1),
        ('"Are you sure?" Nobody knew.', 2),
        ("Prof. Li left the U.S. at 5 p.m. with books etc. today.", 1),
        ("It was 5 p.m. We left.", 2),
        ("all is in lower case. it still ends.", 2),
    ],
)
def test_a_word_a_row_ends_sentences_where_a_reader_would(tmp_path, text, sentences):
    path = tmp_path / "words.jsonl"
    path.write_text("".join(json.dumps({"item": 1, "text": word}) + "\n" for word in text.split()))
    table = tallygram.train(["a b"]).table(path, per="word", group="item")
    assert table["sentence"][-1] == sentences
