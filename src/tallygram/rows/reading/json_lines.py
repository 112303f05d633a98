"""Read JSON Lines: an object on each line."""

import json
from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import orjson

from tallygram.rows.columns import Columns, objects
from tallygram.rows.reading.records import (
    Reading,
    Rows,
    Tally,
    as_document,
    byte_order_mark,
    lines_of,
    not_a_document,
)
from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.lazy import lazy
from tallygram.text.blocks import Block


class _Parsed(NamedTuple):
    cells: list[list[Any]]
    raw: list[bytes]
    lines: Ints
    names: list[str]
    tally: Tally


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

    def __init__(self, block: Block, reading: Reading, advice: str = "") -> None:
        """`advice` is for a broken row, in a file that may not be JSON Lines at all."""
        self._block, self._reading, self._advice = block, reading, advice
        self.name, self.first, self.header = block.name, block.first, byte_order_mark(block)
        self.text_columns = reading.fields

    cells = property(lambda self: self._parsed.cells)
    raw = property(lambda self: self._parsed.raw)
    lines = property(lambda self: self._parsed.lines)
    names = property(lambda self: self._parsed.names)
    tally = property(lambda self: self._parsed.tally)

    @lazy
    def _parsed(self) -> _Parsed:
        block, reading, fields, tally = self._block, self._reading, self.text_columns, Tally()
        cells, raw, numbers, names = [], [], [], dict[str, Any]()
        for number, line in enumerate(lines_of(block), block.first):
            try:
                record = orjson.loads(line)
                row = [as_document(_field(record, name), reading) for name in fields]
            except (ValueError, LookupError, TypeError, OverflowError):
                line = line.removeprefix(BOM_UTF8)  # left by joining files
                if not line.strip():
                    continue
                try:
                    record, row = self._unusual_record(replace(block, data=line, first=number))
                except TallygramError as problem:
                    tally.reject(problem, reading, self._advice)
                    continue
            names |= record
            cells += row
            raw.append(line)
            numbers.append(number)
        by_field = [cells[place :: len(fields)] for place in range(len(fields))]
        return _Parsed(by_field, raw, np.array(numbers, np.int64), list(names), tally)

    def _unusual_record(self, line: Block) -> tuple[dict[str, Any], list[Any]]:
        """Python writes lone surrogates and NaN, and only its own parser reads them."""
        line.check()
        where, row = f"{line.name}, line {line.first}", []
        try:
            record = json.loads(line.data.decode())
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", str(error)).removesuffix(" at")
            raise TallygramError(
                f"{where}: not valid JSON ({cause}). JSON Lines has one whole object on each line."
            ) from None
        if not isinstance(record, dict):
            raise TallygramError(f'{where}: not a JSON object, such as {{"text": "..."}}.')
        for name in self.text_columns:
            try:
                row.append(as_document(_field(record, name), self._reading))
            except KeyError:
                raise TallygramError(
                    f"{where}: {self._reading.lacks(name, _paths(record))}"
                ) from None
            except (TypeError, OverflowError):
                raise not_a_document(where, name) from None
        return record, row

    def columns(self) -> Columns:
        records = [json.loads(line) for line in self.raw]  # It keeps integers of any size.
        return {name: objects([record.get(name) for record in records]) for name in self.names}
