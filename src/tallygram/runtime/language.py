"""Wording in the reader's language. The code says it in English, and a table translates."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tallygram.runtime.chinese import CHINESE
from tallygram.runtime.errors import OptionError, option

TRANSLATIONS: dict[str, dict[str, str]] = {"en": {}, "zh": CHINESE}
spoken = ContextVar("language", default="en")


@contextmanager
def speaking(language: str) -> Iterator[None]:
    if language not in TRANSLATIONS:
        raise OptionError(
            f"{option('language')}: {language!r} is not one of {', '.join(TRANSLATIONS)}"
        )
    before = spoken.set(language)
    try:
        yield
    finally:
        spoken.reset(before)


def say(english: str, /, **values: Any) -> str:
    """Translate a phrase and fill in its fields.

    Pass users' text as a field, never inside the phrase, where its braces would be read as fields.
    """
    phrase = TRANSLATIONS[spoken.get()].get(english, english)
    return phrase.format(**values) if values else phrase
