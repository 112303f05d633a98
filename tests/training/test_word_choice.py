"""Vocabulary lists, as people have them."""

import pytest

import tallygram

TEXT = ["Paris is big", "don't go to Paris"]


def known(model):
    return set(model.vocabulary) - {"<s>", "</s>", "<unk>"}


def test_a_list_goes_through_the_tokenizer():
    model = tallygram.train(TEXT, tokenizer="words", vocabulary=["PARIS", "Don't", "Rome"])
    assert known(model) == {"paris", "do", "n't", "rome"}


def test_training_says_what_share_became_unknown(caplog):
    tallygram.train(TEXT, vocabulary=["Paris", "is", "big", "go", "to"])
    assert "1 of 7 words (14.3%) became <unk>" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffis\r\nbig\r\n",
        "is\t12\nbig\t3\n",
        ";;; a lexicon\nis  IH Z\nis(2)  IH S\nbig  B IH G\n",
        "<eps> 0\n<UNK> 1\nis 2\nbig 3\n#0 4\n<s> 5\n</s> 6\n",
    ],
)
def test_a_file_gives_the_words_of_its_first_column(content, tmp_path):
    (tmp_path / "v.txt").write_bytes(content.encode())
    assert known(tallygram.train(TEXT, vocabulary=tmp_path / "v.txt")) == {"is", "big"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [("is\nNew York\nbig\n", "line 2: more than one"), ("  2 is\n  1 big\n", "holds numbers")],
)
def test_a_list_whose_first_column_is_not_its_words_is_refused(content, cause, tmp_path):
    (tmp_path / "v.txt").write_bytes(content.encode())
    with pytest.raises(tallygram.TallygramError, match=cause):
        tallygram.train(TEXT, vocabulary=tmp_path / "v.txt")


def test_a_list_that_matches_nothing_is_refused():
    with pytest.raises(tallygram.TallygramError, match="same case"):
        tallygram.train(TEXT, vocabulary=["PARIS", "IS"])
