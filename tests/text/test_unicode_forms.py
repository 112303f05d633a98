"""NFC and NFD are one text, and ids written as characters are never touched."""

import random
from unicodedata import normalize

import numpy as np
import pytest

import tallygram

WORDS = ["café", "Việt", "người", "한국어", "й", "é", "naïve", "a", "the", "за\u0301мок", "ẹ\u0301"]
TEXT = [" ".join(random.Random(seed).choices(WORDS, k=6)) for seed in range(40)]
TEST = [*TEXT[:8], "crème é__eou__café", "café\xa0été"]


def in_form(form, lines):
    return [normalize(form, line) for line in lines]


def from_elsewhere(tmp_path, sentences, **options):
    """A model that knows exactly these tokens, and records no tokenizer."""
    tallygram.train(sentences, 2, tokenizer="ascii").save(path := tmp_path / "m.arpa")
    path.write_bytes(path.read_bytes().removeprefix(b"# tokenizer: ascii\n"))
    return tallygram.load(path, **options)


def assert_forms_agree(model):
    composed, decomposed = (model.evaluate(in_form(form, TEST)) for form in ("NFC", "NFD"))
    assert composed.oov_counts[:8].sum() == 0
    assert composed.signature == decomposed.signature
    np.testing.assert_array_equal(composed.log10_probabilities, decomposed.log10_probabilities)
    for form in ("NFC", "NFD"):
        singly = list(map(model.score, in_form(form, TEST)))
        np.testing.assert_allclose(singly, composed.log10_probabilities)


@pytest.mark.parametrize("tokenizer", ["whitespace", "chars"])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_test_scores_the_same_in_either_form(tokenizer, form):
    assert_forms_agree(tallygram.train(in_form(form, TEXT), tokenizer=tokenizer))


@pytest.mark.parametrize("tokenizer", ["whitespace", "chars"])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_so_it_does_under_a_model_from_elsewhere(tmp_path, tokenizer, form):
    split = str.split if tokenizer == "whitespace" else lambda line: list(line.replace(" ", "▁"))
    sentences = list(map(split, in_form(form, TEXT)))
    assert_forms_agree(from_elsewhere(tmp_path, sentences, tokenizer=tokenizer))


def test_a_word_in_neither_form_is_found_from_both(tmp_path):
    model = from_elsewhere(tmp_path, [["Vi\xea\u0323t", "Nam"]])
    assert model.evaluate([normalize(form, "Việt") for form in ("NFC", "NFD")]).oov == 0
    assert model.probability("Việt") == model.probability("Vi\xea\u0323t")


def test_a_model_that_knows_both_forms_keeps_them_apart(tmp_path):
    model = from_elsewhere(tmp_path, [["caf\xe9"], ["caf\xe9"], ["cafe\u0301"]])
    assert model.score("caf\xe9") > model.score("cafe\u0301") > model.score("tea")


def test_rows_show_the_text_as_written():
    model, text = tallygram.train(["caf\xe9 a"]), "cafe\u0301 a"
    assert model.table([text])["text"].tolist() == [text]
    assert model.table([text], per="word")["word"].tolist() == [*text.split(), "</s>"]


@pytest.mark.parametrize("tokenizer", ["whitespace", "ascii", "chars"])
def test_ids_that_are_marks_or_compatibility_characters_stay_distinct(tokenizer):
    ids = ["e", "\u0301", "\u0341", "\xe9", "\u212b", "\xc5", "\uf900", "\u8c48", "\u0958"]
    model = tallygram.train([" ".join(ids)], tokenizer=tokenizer)
    assert set(model.vocabulary[3:]) - {"▁"} == set(ids)
    assert model.evaluate([" ".join(ids), "\u2126"]).oov_counts.tolist() == [0, 1]
    assert tallygram.train(["\u03a9"], tokenizer=tokenizer).evaluate(["\u2126"]).oov == 1


def test_ascii_keeps_ids_that_are_unicode_spaces(tmp_path):
    (path := tmp_path / "ids.txt").write_bytes("\ufeffe \x85 f \xa0\r\nf \u2003 \x1c\n".encode())
    model = tallygram.train(path, 2, tokenizer="ascii")
    assert set(model.vocabulary[3:]) == {"e", "f", "\x85", "\xa0", "\u2003", "\x1c"}
    elsewhere = from_elsewhere(tmp_path, [["e", "\x85"]])
    assert elsewhere.evaluate(["e \x85 \xa0"]).oov_counts.tolist() == [1]


@pytest.mark.parametrize("tokenizer", ["whitespace", "chars"])
def test_training_text_that_mixes_the_forms_is_one_text(tokenizer):
    mixed = tallygram.train([*TEXT[:20], *in_form("NFD", TEXT[20:])], tokenizer=tokenizer)
    assert_forms_agree(mixed)
    clean = tallygram.train(TEXT, tokenizer=tokenizer)
    assert mixed.evaluate(TEST).perplexity == pytest.approx(clean.evaluate(TEST).perplexity)


def test_ids_as_characters_need_a_choice_of_tokenizer(shared):
    path = shared / "cases" / "inputs" / "ids-as-characters.txt"
    with pytest.raises(tallygram.TallygramError, match=r"(?s)U\+0085.*tokenizer='ascii"):
        tallygram.train(path)
    assert tallygram.train(path, tokenizer="ascii").info()["counts"][0] == 7
    assert tallygram.train(["a \xa0 cat", "今 \u3000 天"]).vocabulary[3:] == [
        "a",
        "cat",
        "今",
        "天",
    ]
