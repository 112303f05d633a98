"""Tell a text file's format: by its name, or else by how it starts. If it may be two, stop."""

import csv
import json
import re
from codecs import BOM_UTF8
from itertools import islice

from tallygram.rows.reading.delimited import DELIMITERS, header_cells
from tallygram.rows.reading.records import AS_PROSE, Reading, lines_of
from tallygram.rows.tables import format_by_name
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import PathLike, display_name, extension
from tallygram.text.blocks import Block

_JSON_OBJECT = re.compile(r'\{\s*"[^"\n]*"\s*:')
_JSON_ARRAY = re.compile(r'\[\s*(\{\s*"|"[^"\n]*"\s*[,\]])')
_COLUMN_NAME = re.compile(r"[A-Za-z_][\w.:-]*( [\w.:-]+)?|")
_COUNTED = re.compile(r"([^\t ]+(?: [^\t ]+)*) ?\t[1-9][0-9]*")
_START_BYTES = 1 << 16
_ROWS_JUDGED = 20


def start_of(first: Block) -> str:
    return first.data[:_START_BYTES].removeprefix(BOM_UTF8).decode(errors="replace").lstrip()


def is_json_lines(path: PathLike, first: Block) -> bool:
    start, is_named = start_of(first), format_by_name(path) == "jsonl"
    if _JSON_ARRAY.match(start) and extension(path) != ".txt":
        raise TallygramError(
            f"{first.name} holds a JSON array, but JSON Lines has an object on each line. "
            f"Convert it: jq -c '.[]'\n{AS_PROSE}"
        )
    if is_named or not _JSON_OBJECT.match(start):
        return is_named
    if not any(map(_is_json_object, lines_of(first))):
        raise TallygramError(
            f"{first.name} starts like JSON, but has no line that is one whole object, "
            f"as in JSON Lines. {AS_PROSE}"
        )
    return True


def _is_json_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line.decode(errors="replace")), dict)
    except (ValueError, RecursionError):
        return False


def refuse_counts(path: PathLike, first: Block) -> None:
    lines = re.split("[\r\n]+", start_of(first).rstrip())
    whole_lines = lines if len(first.data) <= _START_BYTES else lines[:-1]
    if extension(path) == ".counts" or _are_counts(whole_lines):
        raise TallygramError(
            f"{first.name} looks like n-gram counts (words, a tab, a number), but text is expected "
            f"here. Give the text that was counted. {AS_PROSE}"
        )


def _are_counts(lines: list[str]) -> bool:
    """Sentences with labels have that form too, but are neither of one length nor nested."""
    if len(lines) < 2 or not all(map(_COUNTED.fullmatch, lines)):
        return False
    ngrams = {line.partition("\t")[0].rstrip(" ") for line in lines}
    if len({ngram.count(" ") for ngram in ngrams}) == 1:
        return len(ngrams) == len(lines)
    contexts = [ngram.rpartition(" ")[0] for ngram in ngrams if " " in ngram]
    return 2 * sum(context in ngrams for context in contexts) > len(contexts)


def delimiter_of(path: PathLike, first: Block, reading: Reading) -> str | None:
    """The one that sets the text's column apart in the header. None for plain text."""
    if not (start := start_of(first).replace("\0", "")):
        return None
    lines, may_be_table = re.split("[\r\n]+", start.rstrip("\r\n")), extension(path) != ".txt"
    usual = {"csv": ",", "tsv": "\t"}.get(format_by_name(path) or "", "")
    headers = {each: header_cells(lines[0], each) for each in usual + DELIMITERS}
    widest = max(headers, key=lambda each: len(headers[each]))
    # Plain text may stand beside tables on one command line, under the same --field.
    is_table = bool(usual or (reading.field and may_be_table))
    for delimiter, cells in headers.items():
        if not reading.places(cells):
            continue
        is_header = _is_row(lines[0], delimiter)
        if is_table or (reading.field and (is_header or _are_names(cells))):
            return delimiter
        if is_header:
            if may_be_table and _holds_data(lines, delimiter, reading):
                return delimiter
            raise TallygramError(
                f"{display_name(path)} may be plain text, or a table with the header "
                f"{lines[0][:60]!r}.\nTo read it as a table, give --field text. {AS_PROSE}"
            )
    if is_table:
        return widest
    if (may_be_table or reading.field) and _looks_like_table(lines, widest):
        raise TallygramError(
            f"{display_name(path)} looks like a table, but has "
            f"{reading.lacks_column(headers[widest])}\n{AS_PROSE}"
        )
    return None


def _is_row(line: str, delimiter: str) -> bool:
    """Unlike prose, which has spaces after commas."""
    return len(header_cells(line, delimiter)) > 1 and f"{delimiter} " not in line


def _are_names(cells: list[str]) -> bool:
    return all(map(_COLUMN_NAME.fullmatch, cells)) and sum(map(bool, cells)) > 1


def _looks_like_table(lines: list[str], delimiter: str) -> bool:
    """Whether it starts with names, and most rows have a cell for each."""
    names = header_cells(lines[0], delimiter)
    if not (_is_row(lines[0], delimiter) and _are_names(names)):
        return False
    rows = list(islice(csv.reader(lines[1:], delimiter=delimiter), _ROWS_JUDGED))
    rows = rows[:-1] or rows  # The last may be cut short.
    is_one_long_cell = len(rows) == 1 and lines[1].count('"') % 2 == 1
    return is_one_long_cell or 2 * sum(len(row) == len(names) for row in rows) > len(rows)


def _holds_data(lines: list[str], delimiter: str, reading: Reading) -> bool:
    """Whether the first row has what prose would not: a quoted cell, or digits beside the text."""
    row = "".join(lines[1:2])
    places = reading.places(header_cells(lines[0], delimiter))
    others = (cell for n, cell in enumerate(header_cells(row, delimiter)) if n not in places)
    return f'{delimiter}"' in delimiter + row or any(map(str.isdigit, "".join(others)))
