"""Read JSON Lines: an object on each line."""

import json
from array import array
from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import orjson

from tallygram.rows.reading.records import (
    Reading,
    Rows,
    Skipped,
    byte_order_mark,
    document_block,
    lines_of,
)
from tallygram.rows.tables import Columns, objects
from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import TallygramError
from tallygram.text.blocks import Block
from tallygram.text.items import IdBlock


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


def _document(value: Any) -> str | Ints:
    """Text, or token ids. Anything else raises TypeError or OverflowError."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return np.frombuffer(array("q", value), np.int64) if value else ""
    if value is None or value != value:  # NaN: a data frame's missing value
        return ""
    raise TypeError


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
                text = _document(_field(record, column))
            except (ValueError, LookupError, TypeError, OverflowError):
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
        return _Parsed(self._block_of(texts, numbers), raw, list(fields), skipped)

    def _block_of(self, documents: list[Any], lines: list[int]) -> Block:
        name, first = self._block.name, self._block.first
        if np.ndarray not in map(type, documents):
            return document_block(name, first, documents, lines)
        for line, document in zip(lines, documents, strict=True):
            if isinstance(document, str) and document:
                raise TallygramError(
                    f"{name}, line {line}: the field {self._reading.column!r} holds text here, "
                    "but token ids in other rows. Keep to one kind."
                )
        rows = [ids if len(ids) else np.empty(0, np.int64) for ids in documents]
        return IdBlock.of_rows(name, rows, first, np.array(lines, np.int64))

    def _unusual_record(self, line: Block) -> tuple[dict[str, Any], str | Ints]:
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
            return record, _document(_field(record, column))
        except KeyError:
            raise TallygramError(f"{place}: {self._reading.lacks_column(_paths(record))}") from None
        except (TypeError, OverflowError):
            raise TallygramError(
                f"{place}: the field {column!r} is neither a string nor null, "
                "nor a list of token ids."
            ) from None

    def columns(self) -> Columns:
        records = [json.loads(line) for line in self.raw]  # It keeps integers of any size.
        return {name: objects([record.get(name) for record in records]) for name in self.names}
