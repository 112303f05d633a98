"""A model that has lost its tokenizer stops, and junk never makes one stop."""

import pytest

import tallygram
from tallygram import OptionError, TallygramError

PROSE = ["Could you pass me the salt, Mary?", "The salt is here. Thank you!", "I know. We saw it."]
JUNK = [
    "0x1F 9A zzq $$$",
    "今天天气很好，我们去公园吧。",
    "Der Hund Schläft Im Garten",
    "QWERTY UIOP",
]


def without_tokenizer(tmp_path, tokenizer):
    tallygram.train(PROSE, tokenizer=tokenizer).save(path := tmp_path / "m.arpa")
    path.write_bytes(b"\\data\\" + path.read_bytes().partition(b"\\data\\")[2])
    return path


def test_a_model_without_its_tokenizer_stops_and_names_it(tmp_path):
    path, text = without_tokenizer(tmp_path, "chars"), " ".join(PROSE)
    for call in (lambda model: model.evaluate(PROSE), lambda model: model.score(text)):
        with pytest.raises(OptionError, match="`tokenizer`: chars"):
            call(tallygram.load(path))
    expected = tallygram.train(PROSE, tokenizer="chars").score(text)
    assert tallygram.load(path, tokenizer="chars").score(text) == pytest.approx(expected)
    assert tallygram.load(path, tokenizer="whitespace").evaluate(PROSE).oov > 0


@pytest.mark.parametrize("tokenizer", ["words", "speech:lower", "speech:upper"])
def test_another_case_than_the_models_gives_one_notice_and_no_stop(tmp_path, tokenizer, caplog):
    model, title = tallygram.load(without_tokenizer(tmp_path, tokenizer)), "The Salt Is Here"
    assert model.rank([title])[0] == model.rank([title, *["the salt is here"] * 500])[0]
    assert model.score(title) == pytest.approx(model.score(title.split()))
    assert caplog.text.count("words are all in") == 1


def test_a_mismatch_is_decided_once_before_any_output(tmp_path):
    model = tallygram.load(without_tokenizer(tmp_path, "chars"))
    (split := tmp_path / "a.txt").write_text("s a l t\n" * 5)
    (raw := tmp_path / "b.txt").write_text("the salt is here\n")
    assert len(model.table([split, raw])) == 6
    with pytest.raises(OptionError, match="records no tokenizer"):
        model.table([raw, split], output_dir=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_model_of_bytes_is_recognised(tmp_path):
    assert tallygram.load(without_tokenizer(tmp_path, "bytes")).tokenizer == "bytes"


@pytest.mark.parametrize("tokenizer", ["whitespace", "words"])
def test_junk_and_other_languages_stop_nothing(tmp_path, tokenizer):
    model = tallygram.load(without_tokenizer(tmp_path, tokenizer))
    assert model.evaluate([*JUNK * 20, "the salt"]).oov == 12 * 20


def test_text_that_is_split_already_needs_no_tokenizer(tmp_path):
    assert tallygram.load(without_tokenizer(tmp_path, "chars")).evaluate(["s a l t ▁ i s"]).oov == 0


@pytest.mark.parametrize(
    ("known", "sound", "unknown", "raw"),
    [
        ("今 天 天 气 很 好 O K 2 0 1 9", "2019", 1, "今天"),
        ("Hello ! Ġsaid Ġthe Ġcat", "Hello !", 0, "Hello cat"),
    ],
    ids=["a number", "a first word"],
)
def test_a_short_sound_sentence_stops_nothing(tmp_path, known, sound, unknown, raw):
    tallygram.train([known]).save(tmp_path / "m.arpa")
    model = tallygram.load(tmp_path / "m.arpa")
    assert model.evaluate([sound]).oov == unknown
    assert model.score(sound) == pytest.approx(model.score(sound.split()))
    with pytest.raises(OptionError, match="records no tokenizer"):
        model.score(raw)


def test_chinese_characters_from_elsewhere_score_the_same_with_spaces_or_without(shared):
    inputs = shared / "cases" / "inputs"
    model = tallygram.load(inputs / "chinese-characters.bin", tokenizer="chars")
    for name in ("chinese-unspaced.txt", "chinese-spaced.txt"):
        assert model.evaluate(inputs / name).log10_probability == pytest.approx(-2.0785, abs=1e-4)
        assert model.score((inputs / name).read_text("utf-8")) == pytest.approx(-2.0785, abs=1e-4)
    assert model.table(["今天 天气"], per="word")["tokens"].tolist() == [2, 2, 1]
    for name in ("chinese-characters.bin", "chinese-pieces.arpa"):
        with pytest.raises(OptionError, match="`tokenizer`"):
            tallygram.load(inputs / name).evaluate(inputs / "chinese-unspaced.txt")


def test_a_token_that_the_tokenizer_never_makes_is_mended_or_refused():
    words = tallygram.train(["I help you.", "I don't"], tokenizer="words")
    assert words.probability("you", ["I", "help"]) == words.probability("you", ["i", "help"])
    assert words.probability("Zebra") == words.probability("<unk>")
    with pytest.raises(TallygramError, match=r"\['do', \"n't\"\]"):
        words.probability("don't", ["i"])
    characters = tallygram.train(["ab c"], tokenizer="chars")
    assert characters.probability(" ", ["b"]) == characters.probability("▁", ["b"])
    with pytest.raises(TallygramError, match=r"\['a', 'b'\]"):
        characters.probability("ab")


def test_insisting_on_whitespace_is_stored(tmp_path):
    path = without_tokenizer(tmp_path, "chars")
    tallygram.load(path, tokenizer="whitespace").save(tmp_path / "chosen.tally")
    assert tallygram.load(tmp_path / "chosen.tally").evaluate(PROSE).words == 18
    tallygram.load(path).save(tmp_path / "unchosen.tally")
    with pytest.raises(OptionError, match="single characters"):
        tallygram.load(tmp_path / "unchosen.tally").evaluate(PROSE)


def test_a_chinese_word_model_asks_for_a_segmenter(tmp_path):
    tallygram.train(["今天 天气 很 好 ， 我们 去 公园 吧"]).save(tmp_path / "m.arpa")
    model = tallygram.load(tmp_path / "m.arpa")
    assert model.evaluate(["我们 去 学校", "an English line"]).oov == 4
    with pytest.raises(OptionError, match="`tokenizer`: jieba"):
        model.evaluate(["今天天气很好，我们去公园吧"])
