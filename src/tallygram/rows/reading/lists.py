"""Read a list of words or phrases: one on each line, or in a column of a table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tallygram.rows.reading.delimited import delimited_rows, header_cells
from tallygram.rows.reading.json_lines import JsonRows
from tallygram.rows.reading.readers import file_rows, text_blocks
from tallygram.rows.reading.records import Reading, Rows
from tallygram.runtime.errors import TallygramError, import_extra
from tallygram.runtime.files import PathLike, format_by_name, local_copy, open_input

_HEADINGS = ("ngram", "word", "words", "phrase", "phrases", "token", "term", "text")
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?%?", re.IGNORECASE)
_FORMULA_GUARD = re.compile(r"\A'(?=[=+\-@＝＋－＠])")  # as our own CSV has it


class Entry(NamedTuple):
    text: str
    rest: str  # the line's further columns, if the file has no heading
    where: str


def read_list(path: PathLike, encoding: str) -> list[Entry]:
    """The column under a heading that we know, or else the first one."""
    path, reading, named = local_copy(path), Reading(encoding), format_by_name(path)
    if named == "parquet":
        schema = import_extra("pyarrow.parquet").read_schema(path)
        return _entries(file_rows(path, Reading(field=_heading(schema.names))))
    with open_input(path) as source:
        blocks = list(text_blocks(source, reading))
    for block in blocks:
        block.check()
    whole = replace(blocks[0], data=b"".join(block.data for block in blocks))
    lines = {n: line.decode().lstrip("\ufeff") for n, line in enumerate(whole.data.splitlines(), 1)}
    lines = {
        number: line for number, line in lines.items() if line.strip(" \t,;" if named else " \t")
    }
    top = next(iter(lines.values()), "")
    if named == "jsonl":
        return _entries([JsonRows(whole, Reading(field=_heading(re.findall(r'"(\w+)"\s*:', top))))])

    delimiter = max(",;\t", key=top.count) if named == "csv" else "\t"
    names = header_cells(top, delimiter)
    # A lexicon or a list of counts may start with the word "word".
    are_names = (named or len(names) > 1) and not any(map(_NUMBER.fullmatch, names))
    if are_names and (heading := _heading(names)) and not re.search(r"\s[A-Z]+\d? [A-Z]", top):
        return _entries(delimited_rows(delimiter, Reading(field=heading), iter([whole])))

    split = header_cells if named == "csv" else str.split
    rows = {number: split(line.strip(" \t"), delimiter) for number, line in lines.items()}
    entries = [
        Entry(text, " ".join(rest).strip(), f"{whole.name}, line {number}")
        for number, (text, *rest) in rows.items()
        if text.strip(" \t\v\f")
    ]
    if entries[1:] and not is_counted(entries[0]) and all(map(is_counted, entries[1:])):
        raise TallygramError(
            f"{entries[0].where}: {top[:60]!r} looks like a heading. Delete it, or name the "
            "column to read 'word' or 'phrase'."
        )
    return entries


def is_counted(entry: Entry) -> bool:
    return bool(_NUMBER.match(entry.rest))


def _heading(names: Sequence[str]) -> str | None:
    return next((name for name in _HEADINGS if name in map(str.lower, names)), None)


def _entries(batches: Iterable[Rows]) -> list[Entry]:
    return [
        Entry(
            _FORMULA_GUARD.sub("", text) if rows.format == "csv" else text,
            "",
            f"{rows.name}, line {line}",
        )
        for rows in batches
        for text, line in zip(rows.text.data.decode().split("\0"), rows.lines, strict=False)
        if text.strip()
    ]
