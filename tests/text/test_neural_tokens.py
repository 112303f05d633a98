"""The tokens of neural models: `hf:`, `bytes`, `ids`, and words for speech."""

import json
import pickle

import numpy as np
import pytest

import tallygram
from tallygram import OptionError, TallygramError
from tallygram.text.tokenizer_names import NAMES
from tallygram.text.tokenizers import TOKENIZERS


def tokens_of(model, sentences):
    return [t for t in model.table(sentences, per="token")["token"].tolist() if t != "</s>"]


def assert_single_calls_agree(model, sentences):
    expected = model.evaluate(sentences).log10_probabilities
    expected[np.isnan(expected)] = model.score([])  # A blank item is missing, and not empty.
    np.testing.assert_allclose(list(map(model.score, sentences)), expected)


@pytest.fixture
def hugging_face(tmp_path):
    """A tiny tokenizer, saved with truncation and a start token, and with awkward tokens."""
    pytest.importorskip("tokenizers")
    tokens = ["[UNK]", "<s>", "</s>", " ", "\t", "\n", "a", "b", "c", "ab", " ab", "unused"]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    start, text = (
        {"SpecialToken": {"id": "<s>", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    )
    description = {
        "version": "1.0",
        "truncation": {
            "max_length": 2,
            "strategy": "LongestFirst",
            "stride": 0,
            "direction": "Right",
        },
        "added_tokens": [{"id": 1, "content": "<s>", "special": True, **flags}],
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [start, text],
            "pair": [text, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
        },
        "decoder": {"type": "Fuse"},
        "model": {
            "type": "BPE",
            "unk_token": "[UNK]",
            "vocab": {token: number for number, token in enumerate(tokens)},
            "merges": [["a", "b"], [" ", "ab"]],
        },
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(description))
    return tmp_path / "tokenizer.json"


def test_hugging_face_tokens_travel_with_the_model(hugging_face, tmp_path):
    tallygram.train(["ab ab c"], tokenizer=f"hf:{hugging_face}").save(tmp_path / "m.tally")
    hugging_face.unlink()
    model = pickle.loads(pickle.dumps(tallygram.load(tmp_path / "m.tally")))
    assert tokens_of(model, ["ab ab\tcz"]) == ["ab", "<U+0020>ab", "<U+0009>", "c", "<unk>"]
    assert model.table(["ab ab c"], per="word")["tokens"].tolist() == [1, 1, 2, 1]
    assert model.evaluate(["a<s>b"]).sentences == 1
    assert model.score([9, 10]) == model.score("ab ab")
    assert_single_calls_agree(model, ["ab ab c", "a<s>b", "a\tb", "", "é"])
    assert model.generate(prompt="ab ab", max_length=1, seed=0)[0].startswith("ab ab")


def test_an_arpa_file_holds_any_hugging_face_token(hugging_face, tmp_path):
    model = tallygram.train(["ab ab\tc a<s>"], tokenizer=(name := f"hf:{tmp_path}"))
    model.save(tmp_path / "m.arpa")
    with pytest.raises(OptionError, match="tokenizer='hf:"):
        tallygram.load(tmp_path / "m.arpa")
    loaded = tallygram.load(tmp_path / "m.arpa", tokenizer=name)
    assert loaded.score("c\tab ab<s>") == pytest.approx(model.score("c\tab ab<s>"))


@pytest.mark.hf
def test_a_file_that_is_no_tokenizer_is_named(tmp_path):
    pytest.importorskip("tokenizers")
    (tmp_path / "vocab.json").write_text('{"a": 0}')
    with pytest.raises(TallygramError, match=r"vocab\.json: not a tokenizer\.json"):
        tallygram.train(["a"], tokenizer=f"hf:{tmp_path / 'vocab.json'}")


def test_a_callable_is_refused_with_advice():
    with pytest.raises(OptionError, match="list of tokens"):
        tallygram.train(["a"], tokenizer=str.split)


def test_bytes_are_utf8_and_survive_arpa(tmp_path):
    model = tallygram.train(["aé \tb", "<unk>"], tokenizer="bytes")
    assert tokens_of(model, ["aé \tb"]) == ["a", "<0xC3>", "<0xA9>", "<0x20>", "<0x09>", "b"]
    assert model.table(["aé \tb"], per="word")["tokens"].tolist() == [3, 3, 1]
    model.save(tmp_path / "m.arpa")
    assert tallygram.load(tmp_path / "m.arpa").score("é a") == pytest.approx(model.score("é a"))
    assert_single_calls_agree(model, ["aé  b", "\xa0a", " ", "a\nb", "<unk>"])


@pytest.mark.parametrize("largest", [50, 2**40])
def test_ids_give_one_model_from_text_lists_and_arrays(tmp_path, largest):
    generator = np.random.default_rng(0)
    rows = generator.choice(generator.integers(0, largest, 30), (200, 7))
    lines = [" ".join(map(str, row)) for row in rows]
    tallygram.train(lines, tokenizer="ids").save(tmp_path / "text.arpa")
    for text in (rows, rows.astype(np.uint64), list(rows), [*rows.tolist(), []]):
        (model := tallygram.train(text, tokenizer="ids")).save(tmp_path / "m.arpa")
        assert (tmp_path / "m.arpa").read_bytes() == (tmp_path / "text.arpa").read_bytes()
    assert model.evaluate(rows).to_dict() == pytest.approx(model.evaluate(lines).to_dict())
    assert model.table(rows[:3])["text"].tolist() == lines[:3]
    assert_single_calls_agree(model, [rows[0], rows[1].tolist(), lines[2], [], [10**15]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (["1 2", "[3, 4]"], r"item 2: '\[3,' is not a token id"),
        ([[1, 2], [3, -100]], "item 2: -100 is not a token id"),
        ([[1, 2.5]], "whole numbers"),
    ],
)
def test_what_is_no_id_is_refused(text, message):
    with pytest.raises(TallygramError, match=message):
        tallygram.train(text, tokenizer="ids")
    with pytest.raises(TallygramError, match=message):
        tallygram.train([[1, 2]], tokenizer="ids").evaluate(text)


def test_numbers_need_the_tokenizer_ids():
    with pytest.raises(OptionError, match="tokenizer='ids"):
        tallygram.train([[1, 2]])


@pytest.mark.parametrize("case", ["lower", "upper"])
@pytest.mark.parametrize("ending", ["tally", "arpa"])
def test_speech_keeps_apostrophes_and_has_one_case(tmp_path, case, ending):
    text = "“I didn’t,” said O'Neil—a well-known 'cafe\u0301' own\xader_x... cannot"
    expected = "i didn't said o'neil a well known café owner x cannot"
    tallygram.train([text], tokenizer=f"speech:{case}").save(tmp_path / f"m.{ending}")
    model = tallygram.load(tmp_path / f"m.{ending}")
    assert model.tokenizer == f"speech:{case}"
    assert tokens_of(model, [text]) == getattr(expected, case)().split()
    assert_single_calls_agree(model, [text, "Didn't, I?", "..."])


def test_a_fixed_vocabulary_is_known_whole(hugging_face):
    model = tallygram.train(["ab"], tokenizer="bytes")
    assert (len(model.vocabulary), model.evaluate(["猫\x7f"]).oov) == (3 + 256, 0)
    assert sum(model.probability(token, ["a"]) for token in model.vocabulary) == pytest.approx(1)
    model = tallygram.train(["ab"], tokenizer=f"hf:{hugging_face}")
    assert len(model.vocabulary) == 3 + 11
    assert model.probability("\n") == model.probability("unused") == model.probability(11) > 0


def test_every_name_in_the_help_is_a_tokenizer():
    listed = [name.removesuffix(":FILE").removesuffix(":NAME_OR_FILE") for name in NAMES]
    assert listed == list(TOKENIZERS)
