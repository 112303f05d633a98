"""Make text in NFC and in NFD the same tokens: é is one character in one, and two in the other.

A single character is never exchanged for another (Å for the Ångström sign), because such a word
may be a token id written as a character.
"""

import re
import unicodedata
from collections.abc import Container
from dataclasses import replace
from functools import cache
from typing import Literal
from unicodedata import category, is_normalized
from weakref import WeakKeyDictionary

import numpy as np

from tallygram.runtime.arrays import Ids, Ints
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import UNK, Vocabulary, as_lines, gather_lines, split_lines

_FIRST_UNSTABLE_BYTE = 0xCC  # Text of characters below U+0300 is always in NFC.
_LONG_RUN = re.compile(r"([^\w\0-\x7f]{100})")


def normalized(form: Literal["NFC", "NFD"], text: str) -> str:
    """`unicodedata.normalize`, in time that grows no faster than the text.

    That function sorts a run of combining marks in quadratic time, and no signal can stop it. So
    a run far longer than any language has is taken in pieces.
    """
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _LONG_RUN.split(text))


def _composed(word: str) -> str:
    return word if len(word) == 1 else normalized("NFC", word)


def _uncomposed_words(vocabulary: Vocabulary) -> list[str]:
    """The words that are not in NFC."""
    if vocabulary.text.max() < _FIRST_UNSTABLE_BYTE:
        return []
    offsets = vocabulary.offsets
    highest = np.maximum.reduceat(vocabulary.text, offsets[:-1])
    ids = np.flatnonzero(highest >= _FIRST_UNSTABLE_BYTE)
    lines = gather_lines(vocabulary.text, offsets[ids], offsets[ids + 1] - 1)
    text = lines.decode(errors="surrogateescape")
    return [] if is_normalized("NFC", text) else [w for w in text.split("\n") if _composed(w) != w]


def merged_forms(vocabulary: Vocabulary, counts: Ints) -> Ids:
    """For each word of a training text, the id of its most frequent form there."""
    forms: dict[str, list[int]] = {}
    for word in _uncomposed_words(vocabulary):
        forms.setdefault(_composed(word), []).append(vocabulary.id_of(word))
    merged = np.arange(len(vocabulary), dtype=np.uint32)
    for word, ids in forms.items():
        if word in vocabulary:
            ids.insert(0, vocabulary.id_of(word))
        merged[ids] = max(ids, key=counts.__getitem__)
    return merged


_variants: WeakKeyDictionary[Vocabulary, dict[str, str]] = WeakKeyDictionary()


def _variants_in(vocabulary: Vocabulary) -> dict[str, str]:
    """Words in NFC that a finished vocabulary knows only in another form, and that form."""
    variants = _variants.get(vocabulary)
    if variants is None:
        pairs = ((_composed(word), word) for word in reversed(_uncomposed_words(vocabulary)))
        variants = {new: old for new, old in pairs if new not in vocabulary and not new.isascii()}
        _variants[vocabulary] = variants
    return variants


def words_are_settled(text: str, vocabulary: Vocabulary) -> bool:
    """True if no word of the text is one that the vocabulary may know in another form."""
    if not is_normalized("NFC", text):
        return False
    if not vocabulary.has_spellings:
        return is_normalized("NFD", text)
    variants = _variants_in(vocabulary)
    return not variants or (variants.keys().isdisjoint(text.split()) and _is_plain(text))


def _is_plain(text: str) -> bool:
    """Whether `str.split` finds the words that the scanner does."""
    return text.replace("\n", "").isprintable() and not re.search("__eou__|</?s>", text)


def known_form(word: str, vocabulary: Vocabulary) -> str:
    composed = _composed(word)
    if vocabulary.has_spellings:
        return _variants_in(vocabulary).get(composed, composed)
    decomposed = normalized("NFD", word)
    is_better = composed not in vocabulary and len(decomposed) > 1 and decomposed in vocabulary
    return decomposed if is_better else composed


def with_known_forms(tokens: Tokens, ids: Ids, vocabulary: Vocabulary) -> tuple[Tokens, Ids]:
    """Rewrite each unknown word in the form that the vocabulary knows, or else in NFC."""
    places = np.flatnonzero(ids == UNK)
    unknown = tokens.lines_of(places).decode()
    if unknown.isascii() or words_are_settled(unknown, vocabulary):
        return tokens, ids
    words = unknown.split("\n")[:-1]
    forms = {word: known_form(word, vocabulary) for word in set(words) if not word.isascii()}
    text, new_keys, new_spans = split_lines(as_lines(map(forms.get, words, words)))
    keys, spans = tokens.keys.copy(), tokens.spans.copy()
    keys[places], spans[places] = new_keys, new_spans + len(tokens.text)
    ids[places] = vocabulary.look_up(text, new_keys, new_spans)
    text = np.concatenate([tokens.text, text])
    return replace(tokens, text=text, keys=keys, spans=spans, written=tokens), ids


def _joins_previous(character: str) -> bool:
    """Combining marks do, and so do the vowels and final consonants of Korean syllables."""
    return category(character)[0] == "M" or "\u1161" <= character <= "\u11c2"


def with_known_characters(text: str, known: Container[str]) -> str:
    """Write each letter and its marks in NFC, or in NFD if only those characters are known."""

    @cache
    def form_of(cluster: str) -> str:
        composed, decomposed = _composed(cluster), normalized("NFD", cluster)
        forms = composed, cluster, decomposed if len(decomposed) > 1 else cluster
        return next((form for form in forms if all(c in known for c in form)), composed)

    present = [character for character in set(text) if not character.isascii()]
    marks = "".join(filter(_joins_previous, present))
    unknown = "".join(c for c in present if not is_normalized("NFD", c) and c not in known)
    patterns = [rf"[^\s\0{marks}]?[{marks}]+"] * bool(marks) + [f"[{unknown}]"] * bool(unknown)
    return re.sub("|".join(patterns), lambda match: form_of(match[0]), text) if patterns else text
