"""Words as people and other toolkits spell them."""

import unicodedata

import numpy as np
import pytest

import tallygram

PERSIAN, CATALAN, MALAYALAM = "می\u200cرویم", "col·legi", "അവന്\u200d"


def words_of(text, tokenizer):
    return tallygram.train([text], 1, tokenizer=tokenizer).vocabulary[3:]


@pytest.mark.parametrize("tokenizer", ["whitespace", "words", "chars", "speech:lower"])
def test_glued_markers_are_boundaries(tokenizer):
    plain = tallygram.train(["the cat sat.", "the dog sat."], 2, tokenizer=tokenizer)
    text = "<s>the cat sat.</s><s>the dog sat.</s>"
    glued = tallygram.train([text], 2, tokenizer=tokenizer)
    assert glued.vocabulary == plain.vocabulary
    both = plain.score("the cat sat.") + plain.score("the dog sat.")
    assert plain.score(text) == pytest.approx(both) == glued.evaluate([text]).log10_probability


def test_a_known_word_with_a_marker_in_it_stays_whole():
    model = tallygram.train([["<s>the", "a</s>b", "x<y"]], 1)
    scores = model.evaluate(["<s>the a</s>b x<y"])
    assert (scores.words, scores.oov, scores.sentences) == (3, 0, 1)


def test_turkish_casing():
    text = "İki iki Işık ışık kir kır"
    assert words_of(text, "speech:lower") == ["iki", "işık", "ışık", "kir", "kır"]
    assert words_of(text, "speech:lower-tr") == ["iki", "ışık", "kir", "kır"]
    assert words_of(text, "speech:upper-tr") == ["İKİ", "IŞIK", "KİR", "KIR"]


def test_speech_keeps_what_lexicons_spell():
    text = f"{PERSIAN}، {CATALAN.upper()} {MALAYALAM}. a·b ما\u200c 👨\u200d👧"
    assert words_of(text, "speech:lower") == [PERSIAN, CATALAN, MALAYALAM, "a", "b", "ما"]


def test_a_model_finds_the_words_that_it_knows_in_another_spelling():
    known = ["i\u0307ki", PERSIAN.replace("\u200c", ""), "col", "legi"]
    model, text = tallygram.train([known], 2, tokenizer="speech:lower"), f"İki {PERSIAN} {CATALAN}"
    assert model.score(text) == pytest.approx(model.score(known))
    rows = model.table([text], per="word")
    assert rows["word"].tolist() == [*text.split(), "</s>"] and not rows["oov"].any()


@pytest.mark.parametrize("space", ["|", "<space>"])
def test_a_character_model_has_its_own_token_for_a_space(space, tmp_path):
    spelled = [*"go", space, *"left"]
    tallygram.train([spelled, [*"no", space, *"right"]], 2).save(tmp_path / "m.arpa")
    model = tallygram.load(tmp_path / "m.arpa", tokenizer="chars")
    assert model.score("go left") == pytest.approx(model.score(spelled))
    assert model.table(["go left"], per="token")["token"].tolist() == [*spelled, "</s>"]


def test_a_bar_between_words_scores_as_in_kenlm(shared):
    model = tallygram.load(shared / "cases/inputs/bar-between-words.arpa", tokenizer="chars")
    assert model.score("go left") == pytest.approx(-4.1054, abs=1e-4)


def test_a_bar_among_chinese_characters_is_no_space():
    model = tallygram.train([[*"今天|天气"]], 2, tokenizer="chars")
    assert model.score("今天 天气") == model.score("今天天气")


@pytest.mark.parametrize("tokenizer", ["whitespace", "words", "chars", "speech:lower"])
def test_a_long_run_of_marks_is_never_sorted_whole(tokenizer, monkeypatch):
    """Sorting it takes quadratic time."""
    normalize, longest = unicodedata.normalize, []

    def measuring(form, text):
        longest.append(sum(map(bool, map(unicodedata.combining, text))))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", measuring)
    text = "a" + "\u0301\u0316" * 5000
    assert tallygram.train([text], 1, tokenizer=tokenizer).score(text) < 0
    assert tallygram.overlap([text], [text])["covered"] == [1]
    assert 0 < max(longest) <= 100


def test_bytes_sets_nothing_aside_for_unknown_words():
    scores = tallygram.train(["abc abd"], 2, tokenizer="bytes").evaluate(["abz"])
    assert scores.bits_per_byte == pytest.approx(np.log2(scores.perplexity), rel=1e-12)


@pytest.mark.parametrize(("rule", "is_lossless"), [("nmt_nfkc", False), ("identity", True)])
def test_pieces_that_are_normalised_give_no_code_length(rule, is_lossless, tmp_path):
    with open(tmp_path / "sp.model", "wb") as file:
        pytest.importorskip("sentencepiece").SentencePieceTrainer.train(
            sentence_iterator=iter(["a fine day", "the end."]),
            model_writer=file,
            model_type="char",
            normalization_rule_name=rule,
            minloglevel=2,
        )
    model = tallygram.train(["a fine day"], 2, tokenizer=f"sentencepiece:{tmp_path / 'sp.model'}")
    assert (model.evaluate(["a day"]).bits_per_byte is not None) == is_lossless
