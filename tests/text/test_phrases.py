"""Finding phrases among ids, and the tokens by which `overlap` compares texts."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallygram.text.items import item_blocks
from tallygram.text.phrases import Phrases
from tallygram.text.tokenizers import folding

WORDS = st.integers(0, 3)


@given(
    st.lists(st.lists(WORDS, min_size=1, max_size=6), min_size=1), st.lists(WORDS), st.booleans()
)
def test_exactly_the_occurrences_are_found_even_if_the_sieve_passes_all(listed, text, is_useless):
    sizes = np.array(list(map(len, listed)), np.int64)
    phrases = Phrases.of(np.concatenate(listed).astype(np.uint32), np.cumsum(sizes) - sizes, sizes)
    if is_useless:
        phrases.sieve[:] = 255
    found = [
        pair for both in phrases.find(np.array(text, np.uint32)) for pair in zip(*both, strict=True)
    ]
    assert phrases.originals.tolist() == [listed.index(phrase) for phrase in listed]
    assert sorted(found) == sorted(
        {
            (place, listed.index(phrase))
            for phrase in listed
            for place in range(len(text))
            if text[place : place + len(phrase)] == phrase
        }
    )


def folded(text):
    tokens = folding.Folding().tokenize(next(item_blocks([text]))).strings().to_array()
    return [token for token in tokens if token not in ("<s>", "</s>")]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don't don ' t DON’T don´t donʼt", "don t " * 5),
        ("The end. The end . __eou__ <s> snake_case </s>", "the end the end snake case"),
        ("ﬁne Ｆｉｎｅ fi\xadne fine™ Straße STRASSE", "fine fine fine fine strasse strasse"),
        ("1,000.5 ½ a\u200bb ❤\ufe0f ≠", "1 000 5 1 2 a b"),
        ("我用Python写，⼀ 行。がき", "我 用 python 写 一 行 が き"),
        ("น้ำดี हिन्दी 한국어 Má ma", "น้ ำ ดี हिन्दी 한국어 má ma"),
    ],
)
def test_only_letters_digits_and_their_marks_are_kept(text, tokens):
    expected = unicodedata.normalize("NFKD", tokens).split()
    if "ำ" in text:  # a mark and a vowel in one character
        expected[:2] = ["".join(expected[:2])]
    assert folded(text) == expected


@given(st.text("aÁạ\u0301\u0316\u0323 .≠がか\u3099한ﷺ\u0651\u064e\n"))
def test_unicode_forms_fold_alike(text):
    for form in ("NFC", "NFD", "NFKC"):
        assert folded(unicodedata.normalize(form, text)) == folded(text)


def test_folding_in_pieces_changes_nothing(monkeypatch):
    text = "Cafe\u0301 \u0301中文\r\nDon't 中 x" * 3
    whole = folded(text)
    monkeypatch.setattr(folding, "_PIECE_BYTES", 2)
    assert folded(text) == whole
