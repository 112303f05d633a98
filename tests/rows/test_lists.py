"""Lists of words and phrases, as people save them."""

import pytest

import tallygram
from tallygram import TallygramError

TEXT = ["to be or not to be", "- to be"]


def counted(path):
    table = tallygram.count(TEXT, phrases=path)
    return dict(zip(table["ngram"], table["count"].tolist(), strict=True))


@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.jsonl", "a.parquet", "a.txt", "a.tsv.gz"])
def test_counts_own_output_is_a_list_of_phrases(name, tmp_path):
    if "parquet" in name:
        pytest.importorskip("pyarrow")
    tallygram.count(TEXT, 2, output=tmp_path / name)
    assert counted(tmp_path / name) == {"to be": 3, "be or": 1, "or not": 1, "not to": 1, "- to": 1}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", "to be\r\n\r\nor\r\n"),
        ("a.counts", "to be\t9\nor\t1\n"),
        ("a.csv", "\ufeffId;Phrase\n1;to be\n2;or\n;\n"),
        ("a.csv", 'to be\n"or"\n'),
        ("a.tsv", "phrase\nto be\nor\n"),
    ],
)
def test_phrases_with_a_heading_or_without(name, data, tmp_path):
    (tmp_path / name).write_bytes(data.encode())
    assert counted(tmp_path / name) == {"to be": 3, "or": 1}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.tsv", "word\tcount\nbe\t3\nor\t1\n"),
        ("a.txt", "word\tcount\nbe\t3\nor\t1\n"),
        ("a.csv", "rank,Word\n1,be\n2,or\n"),
        ("a.csv", "be,3\nor,1\n"),
        ("a.tsv", "be\tB IY\nor\tAO R\n"),
    ],
)
def test_a_vocabulary_in_a_table(name, data, tmp_path):
    (tmp_path / name).write_text(data)
    assert tallygram.train(TEXT, vocabulary=tmp_path / name).vocabulary[3:] == ["be", "or"]


@pytest.mark.parametrize("data", ["word\t7\nbe\t3\n", "word\tW ER1 D\nbe\tB IY1\n", "word\nbe\n"])
def test_the_word_word_is_no_heading(data, tmp_path):
    (tmp_path / "a.txt").write_text(data)
    assert "word" in tallygram.train(TEXT, vocabulary=tmp_path / "a.txt")


@pytest.mark.parametrize("name", ["a.tsv", "a.csv"])
def test_a_heading_that_we_do_not_know_is_refused(name, tmp_path):
    data = "Wort,Anzahl\nbe,3\nor,1\n"
    (tmp_path / name).write_text(data.replace(",", "\t") if name == "a.tsv" else data)
    for call in (counted, lambda path: tallygram.train(TEXT, vocabulary=path)):
        with pytest.raises(TallygramError, match=r"line 1: .* looks like a heading"):
            call(tmp_path / name)


def test_phrases_beside_other_text_are_refused(tmp_path):
    (tmp_path / "a.tsv").write_text("1\tto be\n2\tor\n")
    with pytest.raises(TallygramError, match="line 1: more than one column"):
        counted(tmp_path / "a.tsv")
