"""Read JSON Lines: an object on each line."""

import json
from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from tallygram.runtime.errors import TallygramError
from tallygram.text.blocks import Block
from tallygram.text.reading.records import (
    Reading,
    Rows,
    Skipped,
    byte_order_mark,
    document_block,
    lines_of,
)
from tallygram.text.tables import Columns, objects


class _Parsed(NamedTuple):
    text: Block
    raw: list[bytes]
    names: list[str]
    skipped: Skipped


def _field(record: dict[str, Any], name: str) -> Any:
    """The value under that very key, or else the one that its dots lead to."""
    if name in record:
        return record[name]
    for key in (name[:place] for place, letter in enumerate(name) if letter == "."):
        if key in record and isinstance(inner := record[key], dict | None):
            with suppress(KeyError):
                return None if inner is None else _field(inner, name[len(key) + 1 :])
    raise KeyError(name)


def _paths(record: dict[str, Any]) -> list[str]:
    """The keys, and those one level down."""
    nested = {key: inner for key, inner in record.items() if isinstance(inner, dict)}
    return [*record, *(f"{key}.{name}" for key, inner in nested.items() for name in inner)]


class JsonRows(Rows):
    format = "jsonl"

    def __init__(self, block: Block, reading: Reading) -> None:
        self._block, self._reading, self.header = block, reading, byte_order_mark(block)

    text = property(lambda self: self._parsed.text)
    raw = property(lambda self: self._parsed.raw)
    names = property(lambda self: self._parsed.names)
    skipped = property(lambda self: self._parsed.skipped)

    @cached_property
    def _parsed(self) -> _Parsed:
        block, column, skipped = self._block, self._reading.column, Skipped()
        texts, raw, numbers, fields = [], [], [], dict[str, Any]()
        for number, line in enumerate(lines_of(block), block.first):
            try:
                record = orjson.loads(line)
                text = _field(record, column)
            except (ValueError, LookupError, TypeError):
                text = None
            if type(text) is not str:
                line = line.removeprefix(BOM_UTF8)  # left by joining files
                if not line.strip():
                    continue
                try:
                    record, text = self._unusual_record(replace(block, data=line, first=number))
                except TallygramError as problem:
                    skipped.reject(problem, self._reading)
                    continue
            fields |= record
            texts.append(text)
            raw.append(line)
            numbers.append(number)
        documents = document_block(block.name, block.first, texts, numbers)
        return _Parsed(documents, raw, list(fields), skipped)

    def _unusual_record(self, line: Block) -> tuple[dict[str, Any], str]:
        """Python writes lone surrogates and NaN, and only its own parser reads them."""
        line.check()
        place, column = f"{line.name}, line {line.first}", self._reading.column
        try:
            record = json.loads(line.data.decode())
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", str(error)).removesuffix(" at")
            raise TallygramError(
                f"{place}: not valid JSON ({cause}). JSON Lines has one whole object on each line."
            ) from None
        if not isinstance(record, dict):
            raise TallygramError(f'{place}: not a JSON object, such as {{"{column}": "..."}}.')
        try:
            text = _field(record, column)
        except KeyError:
            raise TallygramError(f"{place}: {self._reading.lacks_column(_paths(record))}") from None
        if text is None or text != text:  # NaN: a data frame's missing value
            text = ""
        if not isinstance(text, str):
            raise TallygramError(f"{place}: the field {column!r} is neither a string nor null.")
        return record, text

    def columns(self) -> Columns:
        records = [json.loads(line) for line in self.raw]  # It keeps integers of any size.
        return {name: objects([record.get(name) for record in records]) for name in self.names}
