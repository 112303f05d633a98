"""Tell a text file's format by its name or its signature. If it could be two, stop and ask.

Other content only ever leads to a refusal, and never to a choice between two readings.
"""

import csv
import json
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from tallygram.rows.reading.delimited import DELIMITERS, delimited_rows, header_cells
from tallygram.rows.reading.json_lines import JsonRows
from tallygram.rows.reading.records import PlainRows, Reading, Rows, lines_of
from tallygram.rows.reading.transcripts import KaldiRows, conllu_rows
from tallygram.runtime.errors import TallygramError, option
from tallygram.runtime.files import PathLike, extension, format_by_name
from tallygram.text.blocks import Block

_JSON_OBJECT = re.compile(r'\{\s*"[^"\n]*"\s*:')
_JSON_ARRAY = re.compile(r'\[\s*(\{\s*"|"[^"\n]*"\s*[,\]])')
_COLUMN_NAME = re.compile(r"[A-Za-z_][\w.:-]*( [\w.:-]+)?|")
_COUNTED = re.compile(r"([^\t ]+(?: [^\t ]+)*) ?\t[1-9][0-9]*")
_START_BYTES = 1 << 16
_ROWS_JUDGED = 20
_CONLLU = re.compile(r"(#.*\n)*1(-\d+)?(\t[^\t\n]+){9}\n")
_MARKUP = "markup, whose tags would become words. Extract the text first, as trafilatura does."
_NOT_TEXT = {
    **dict.fromkeys((".html", ".htm", ".xhtml", ".xml", ".tmx"), _MARKUP),
    **dict.fromkeys(
        (".srt", ".vtt", ".ass", ".ssa"),
        "subtitles, whose times would become words. Extract the text first, as pysubs2 does.",
    ),
    **dict.fromkeys(
        (".doc", ".xls", ".ppt", ".rtf", ".pdf"), "a document. Save it as plain text or CSV first."
    ),
}

Reader = Callable[[Iterator[Block]], Iterator[Rows]]


@dataclass(frozen=True)
class LineByLine:
    """The reader of a format whose rows are single lines, and so can start at any line."""

    rows_of: Callable[[Block], Rows]

    def __call__(self, blocks: Iterator[Block]) -> Iterator[Rows]:
        return map(self.rows_of, blocks)


def recognised(path: PathLike, first: Block, reading: Reading) -> Reader:
    """The reader for a file that starts with this block."""
    named = reading.format or format_by_name(path)
    if reading.field == "" or named == "text":
        return LineByLine(PlainRows)
    if 0 in first.data[:4]:
        first.check()  # UTF-16, in which nothing below would be recognised
    start = first.data[:_START_BYTES].removeprefix(BOM_UTF8).decode(errors="replace").lstrip()

    def refusal(problem: str) -> TallygramError:
        return TallygramError(f"{first.name} {problem}\n{reading.as_plain_text}")

    if named == "kaldi":  # The option also reaches a plain text that is given beside transcripts.
        starts = Counter(re.findall(r"(?m)^[^\W\d]+(?= )", start)).most_common(1)
        if starts and starts[0][1] > 1:
            raise TallygramError(
                f"{first.name}: several lines start with {starts[0][0]!r}, but in a Kaldi `text` "
                f"file each line starts with an id of its own. {option('input_format')} applies to "
                "every text of a command, so give this one ids too."
            )
        return LineByLine(KaldiRows)
    if named == "conllu" or (not named and (extension(path) == ".conllu" or _CONLLU.match(start))):
        return conllu_rows
    if not named and (kind := _NOT_TEXT.get(extension(path))):
        raise TallygramError(
            f"{first.name} is {kind} To read all of it as it is, give "
            f"{option('input_format', 'text')}."
        )
    if _JSON_ARRAY.match(start) and extension(path) != ".txt":
        raise refusal(
            "holds a JSON array, but JSON Lines has an object on each line. Convert it: jq -c '.[]'"
        )
    if named == "jsonl":
        return LineByLine(partial(JsonRows, reading=reading))
    if _JSON_OBJECT.match(start):
        if not any(map(_is_json_object, lines_of(first))):
            raise refusal("starts like JSON Lines, but has no line that is one whole object.")
        advice = f"The file starts like a table. {reading.as_plain_text} "
        return LineByLine(
            partial(JsonRows, reading=reading, advice="" if reading.field else advice)
        )

    lines = re.split("[\r\n]+", start.replace("\0", "").rstrip("\r\n"))
    whole_lines = lines if len(first.data) <= _START_BYTES else lines[:-1]
    if reading.is_counts(path) or (not reading.format and _are_counts(whole_lines)):
        raise refusal(
            "looks like n-gram counts (words, a tab, a number), but text is expected here. To "
            f"train on counts, give only count files, with {option('input_format', 'counts')}."
        )
    if not lines[0]:
        return LineByLine(PlainRows)

    delimiter, names, has_field = _header(lines[0], named, reading)
    # A .txt may stand beside tables on one command line, under the same field.
    may_be_table = extension(path) != ".txt"
    if named or (reading.field and may_be_table):
        return partial(delimited_rows, delimiter, reading)
    are_names = all(map(_COLUMN_NAME.fullmatch, names)) and sum(map(bool, names)) > 1
    is_row = len(names) > 1 and f"{delimiter} " not in lines[0]  # Prose has spaces after commas.
    if has_field and reading.field and (is_row or are_names):
        return partial(delimited_rows, delimiter, reading)
    if has_field and is_row:
        raise refusal(
            f"may be plain text, or a table with the header {lines[0][:60]!r}. "
            f"To read it as a table, give {option(reading.field_option, 'text')}."
        )
    if _are_utterances(whole_lines, Path(path).name.partition(".")[0] == "text"):
        raise TallygramError(
            f"{first.name} may be a Kaldi `text` file, since each line starts like an utterance's "
            f"id. If it is, give {option('input_format', 'kaldi')}. If those are words, give "
            f"{option('input_format', 'text')}."
        )
    if (
        (may_be_table or reading.field)
        and is_row
        and are_names
        and _fit(lines[1:], delimiter, names)
    ):
        raise refusal(f"looks like a table, but has {reading.lacks(reading.fields[0], names)}")
    return LineByLine(PlainRows)


def _header(line: str, named: str | None, reading: Reading) -> tuple[str, list[str], bool]:
    """The delimiter that sets the field apart, or else gives most cells; the cells; and which."""
    usual = {"csv": ",", "tsv": "\t"}.get(named or "", "")
    headers = {each: header_cells(line, each) for each in usual + DELIMITERS}
    for delimiter, names in headers.items():
        if reading.fields[0].lower() in map(str.lower, names):
            return delimiter, names, True
    widest = max(headers, key=lambda each: len(headers[each]))
    return widest, headers[widest], False


def _fit(lines: list[str], delimiter: str, names: list[str]) -> bool:
    """Whether most of these lines have a cell for each name."""
    rows = list(islice(csv.reader(lines, delimiter=delimiter), _ROWS_JUDGED))
    rows = rows[:-1] or rows  # The last may be cut short.
    is_one_long_cell = len(rows) == 1 and lines[0].count('"') % 2 == 1
    return is_one_long_cell or 2 * sum(len(row) == len(names) for row in rows) > len(rows)


def _is_json_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line.decode(errors="replace")), dict)
    except (ValueError, RecursionError):
        return False


def _are_counts(lines: list[str]) -> bool:
    """Sentences with labels have that form too, but are neither of one length nor nested."""
    if len(lines) < 2 or not all(map(_COUNTED.fullmatch, lines)):
        return False
    ngrams = {line.partition("\t")[0].rstrip(" ") for line in lines}
    if len({ngram.count(" ") for ngram in ngrams}) == 1:
        return len(ngrams) == len(lines)
    contexts = [ngram.rpartition(" ")[0] for ngram in ngrams if " " in ngram]
    return 2 * sum(context in ngrams for context in contexts) > len(contexts)


def _are_utterances(lines: list[str], is_named_so: bool) -> bool:
    """Whether each line starts with a name of its own that has a digit, and most go on in words."""
    code = r"(?=.*\d)(?=.*[^\d.])[\w.-]+"  # In a text of such codes, the first is no id.
    pattern = r"[\w.-]*\d[\w.-]*" if is_named_so else r"(?=.{6})" + code
    starts = [words for line in lines[:_ROWS_JUDGED] if (words := line.split(None, 2))]
    ids = {words[0] for words in starts if re.fullmatch(pattern, words[0], re.ASCII)}
    spoken = sum(len(words) > 1 and not re.fullmatch(code, words[1], re.ASCII) for words in starts)
    return len(ids) == len(starts) > 1 and 2 * spoken > len(starts)
