"""Join consecutive rows that have one value in a column, such as the words of a story."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np

from tallygram.rows.columns import Columns, objects, selected
from tallygram.rows.encoding import own_columns
from tallygram.rows.reading.records import Reading, Rows
from tallygram.rows.table import Table
from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import OptionError, option

# Final punctuation, and any closing quotes or brackets.
_SENTENCE_END = re.compile(r"[.!?…。！？।؟]['\"”’»)\]]*\s*\Z")
_TITLE = re.compile(r"\b(Mr|Mrs|Ms|Dr|Prof|St)\.\s*\Z")
_TEXT, _LINE = "\0text", "\0line"  # columns of our own, under names that no table has


def _joined(texts: list[str]) -> str:
    """A group's text, with a sentence on each line."""
    has_capitals, pieces = not " ".join(texts).islower(), []
    for text, following in pairwise([*texts, ""]):
        # After `etc.` or `"Why?"`, a word in lower case shows that the sentence goes on.
        goes_on = _TITLE.search(text) or (has_capitals and following[:1].islower())
        pieces += [text, "\n" if _SENTENCE_END.search(text) and not goes_on else " "]
    return "".join(pieces).rstrip()


class GroupedRows(Rows):
    """A row for each group, with its first member's columns and all its members' text."""

    format = "columns"

    def __init__(self, rows: Rows, members: Table, starts: Ints) -> None:
        self.name, self.first, self.tally = rows.name, rows.first, rows.tally
        self.text_columns = rows.text_columns
        self.member_texts, self.member_lines = members.pop(_TEXT).tolist(), members.pop(_LINE)
        self.members, self.names, self.lines = members, list(members), self.member_lines[starts]
        groups = pairwise([*starts, len(self.member_texts)])
        self.cells = [[_joined(self.member_texts[start:end]) for start, end in groups]]
        self._columns = {**selected(members, starts), rows.text_columns[0]: objects(self.cells[0])}

    def columns(self) -> Columns:
        return self._columns


def grouped(column: str, batches: Iterator[Rows]) -> Iterator[Rows]:
    """A batch's last group may go on in the next batch, so it waits for that."""
    waiting: list[Columns] = []
    for rows, following in pairwise(chain(batches, [None])):
        assert rows is not None
        if len(rows.cells) != 1 or rows.text.tokenized:
            raise OptionError(
                f"{option('group')} needs a table with one field of text, but {rows.name} is "
                "plain text, holds lists of tokens, or is read with several fields."
            )
        if len(rows):
            waiting.append({**own_columns(rows), _TEXT: objects(rows.cells[0]), _LINE: rows.lines})
        members = Table(waiting or [{column: rows.lines, _TEXT: rows.lines, _LINE: rows.lines}])
        [name] = Reading(field=column, field_option="group").columns_in(
            members.columns[:-2], rows.name
        )
        keys = members[name]
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
        end = starts[-1] if following is not None and len(keys) else len(keys)
        waiting = [selected(members, slice(end, None))]
        yield GroupedRows(rows, Table([selected(members, slice(end))]), starts[starts < end])
