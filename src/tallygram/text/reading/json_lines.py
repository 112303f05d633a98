"""Read JSON Lines: an object on each line."""

import json
from codecs import BOM_UTF8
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
                text = record[column]
            except (ValueError, LookupError, TypeError):
                text = None
            if type(text) is not str:
                line = line.removeprefix(BOM_UTF8)  # left by joining files
                if not line.strip():
                    continue
                try:
                    record = self._unusual_record(replace(block, data=line, first=number))
                except TallygramError as problem:
                    skipped.reject(problem, self._reading)
                    continue
                text = record[column] or ""
            fields |= record
            texts.append(text)
            raw.append(line)
            numbers.append(number)
        documents = document_block(block.name, block.first, texts, numbers)
        return _Parsed(documents, raw, list(fields), skipped)

    def _unusual_record(self, line: Block) -> dict[str, Any]:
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
        if column not in record:
            raise TallygramError(f"{place}: {self._reading.lacks_column(record)}")
        if record[column] != record[column]:  # NaN: a data frame's missing value
            record[column] = None
        if not isinstance(record[column], str | None):
            raise TallygramError(f"{place}: the field {column!r} is neither a string nor null.")
        return record

    def columns(self) -> Columns:
        records = [json.loads(line) for line in self.raw]  # It keeps integers of any size.
        return {name: objects([record.get(name) for record in records]) for name in self.names}
