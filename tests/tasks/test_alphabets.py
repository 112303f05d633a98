"""Which models fit a recogniser's labels."""

import string
from pathlib import Path

import pytest

import tallygram
from tallygram.lab import SAMPLE_FILES
from tallygram.tasks.alphabets import check_alphabet

LOWER = [*string.ascii_lowercase, "'", " ", "", "<s>", "</s>"]
UPPER = [*string.ascii_uppercase, "'", " ", "", "<s>", "</s>"]
PIECES = ["▁the", "▁", "ing", "▁⁇▁", *string.ascii_lowercase, "'"]
TEXT = Path(SAMPLE_FILES[0]).read_text("utf-8").splitlines()
FOLDED = [line.lower() for line in TEXT]


def check(tmp_path, name, text, tokenizer, labels):
    tallygram.train(text, 2, tokenizer=tokenizer).save(tmp_path / name)
    check_alphabet(tallygram.load(tmp_path / name)._model, labels)


@pytest.mark.parametrize("name", ["m.tally", "m.bin"])
@pytest.mark.parametrize(
    ("text", "tokenizer", "labels", "message"),
    [
        (TEXT, "words", UPPER, "another case.*speech:upper"),
        (TEXT, "speech:upper", LOWER, "another case.*speech:lower"),
        (TEXT, "speech:upper", PIECES, "another case.*speech:lower"),
        (TEXT, "whitespace", LOWER, "another case.*speech:lower"),
        (FOLDED, "whitespace", LOWER, r"punctuation.*'\.'"),
        (TEXT, "words", LOWER, "contractions.*n't.*speech:lower"),
        (TEXT, "words", PIECES, "contractions"),
        (TEXT, "speech:lower", [*string.ascii_lowercase, " "], "apostrophe"),
        (["où est la bibliothèque", "à côté"], "speech:lower", LOWER, "letters"),
        (["464 3290 13"], "ids", LOWER, "digits"),
        (FOLDED, "chars", LOWER, "parts of words"),
        (TEXT, "bytes", LOWER, "parts of words"),
        (["▁the ▁go ing ▁a ▁to"], "whitespace", PIECES, "parts of words"),
    ],
)
def test_a_misfit_is_refused_with_its_cause(tmp_path, name, text, tokenizer, labels, message):
    with pytest.raises(tallygram.TallygramError, match=f"(?s){name}.*{message}"):
        check(tmp_path, name, text, tokenizer, labels)


@pytest.mark.parametrize(
    ("text", "tokenizer", "labels"),
    [
        (TEXT, "speech:upper", UPPER),
        (TEXT, "speech:lower", PIECES),
        ([*TEXT, "Café 24 opens at 9", "do n't"], "speech:lower", LOWER),
        (TEXT, "whitespace", [*string.ascii_letters, *"'.,? "]),
        (["[noise] yes <UNK> [laughter] no"], "whitespace", LOWER),
        (["'s morgens zie ik 'm"], "whitespace", LOWER),
        (["今天天气很好我们去公园"], "chars", [f"▁{c}" for c in "今天气很好我们去公园"]),
    ],
)
def test_a_sound_model_is_taken(tmp_path, text, tokenizer, labels):
    check(tmp_path, "m.tally", text, tokenizer, labels)


def test_a_file_without_spellings_is_judged_by_its_short_words(peer, tmp_path):
    for name, tokenizer in (("sound", "speech:lower"), ("split", "words")):
        tallygram.train(TEXT, 2, tokenizer=tokenizer).save(tmp_path / "m.arpa")
        peer("build_binary", "-v", tmp_path / "m.arpa", tmp_path / name)
    sound, split = (tallygram.load(tmp_path / name)._model for name in ("sound", "split"))
    check_alphabet(sound, LOWER)
    with pytest.raises(tallygram.TallygramError, match="another case"):
        check_alphabet(sound, UPPER)
    with pytest.raises(tallygram.TallygramError, match="contractions"):
        check_alphabet(split, LOWER)
