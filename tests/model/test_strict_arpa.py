"""NeMo's reader of ARPA files allows no comment: not before \\data\\, and not after \\end\\."""

import pytest

import tallygram


def read_strictly(path):
    """The n-grams of each order, from a file that has the format's own lines and no others."""
    header, *sections, end = path.read_text("utf-8").split("\n\n")
    first, *counts = header.split("\n")
    assert (first, end) == ("\\data\\", "\\end\\\n")
    ngrams = []
    for order, (count, section) in enumerate(zip(counts, sections, strict=True), 1):
        heading, *lines = section.split("\n")
        assert (heading, count) == (f"\\{order}-grams:", f"ngram {order}={len(lines)}")
        ngrams.append([line.split("\t")[1].split(" ") for line in lines])
    return ngrams


def as_characters(*ids):
    return [chr(n + 100) for n in ids]


def test_a_model_of_ids_as_characters_has_no_comment_and_keeps_its_tokenizer(tmp_path, caplog):
    sentence = as_characters(33, 60, 1)  # The first two are Unicode spaces.
    model = tallygram.train([sentence], 3, tokenizer="ascii")
    model.save(tmp_path / "m.arpa")
    assert sentence in read_strictly(tmp_path / "m.arpa")[2]
    assert "tokenizer" not in caplog.text
    assert tallygram.load(tmp_path / "m.arpa").score(" ".join(sentence)) == model.score(sentence)


def test_a_notice_comes_if_such_a_models_words_do_not_prove_its_tokenizer(tmp_path, caplog):
    tallygram.train([as_characters(60, 1)], 2, tokenizer="ascii").save(tmp_path / "m.arpa")
    assert as_characters(60, 1) in read_strictly(tmp_path / "m.arpa")[1]
    assert "tokenizer='ascii'" in caplog.text


@pytest.mark.parametrize("tokenizer", ["ascii", "bytes", "words", "chars"])
def test_every_other_model_comes_back_with_its_tokenizer(tmp_path, tokenizer):
    tallygram.train(["Ten\xa0km away"], tokenizer=tokenizer).save(tmp_path / "m.arpa")
    assert tallygram.load(tmp_path / "m.arpa").info()["tokenizer"] == tokenizer


def test_the_comment_that_older_versions_wrote_is_still_read(tmp_path):
    tallygram.train([as_characters(1, 2)]).save(path := tmp_path / "m.arpa")
    path.write_bytes(b"# tokenizer: ascii\n" + path.read_bytes())
    assert tallygram.load(path).info()["tokenizer"] == "ascii"
