"""Wording in the reader's language. The code says it in English, and a table translates."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tallygram.comparison.chinese import CHINESE
from tallygram.runtime.errors import OptionError

TRANSLATIONS: dict[str, dict[str, str]] = {"en": {}, "zh": CHINESE}
spoken = ContextVar("language", default="en")


@contextmanager
def speaking(language: str) -> Iterator[None]:
    if language not in TRANSLATIONS:
        raise OptionError(f"--language: {language!r} is not one of {', '.join(TRANSLATIONS)}")
    before = spoken.set(language)
    try:
        yield
    finally:
        spoken.reset(before)


def say(english: str, /, **values: Any) -> str:
    """Translate a phrase and fill in its fields. Users' text goes only into fields."""
    phrase = TRANSLATIONS[spoken.get()].get(english, english)
    return phrase.format(**values) if values else phrase


def padding(text: str, columns: int) -> str:
    """The spaces that fill up so many columns of a terminal, where Chinese is twice as wide."""
    return " " * (columns - sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text))
