"""Read the line-based formats of speech and linguistics: Kaldi's `text`, and CoNLL-U."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from tallygram.rows.columns import Columns
from tallygram.rows.reading.records import PlainRows, Rows, Tally, byte_order_mark, lines_of
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.lazy import lazy
from tallygram.text.blocks import BLOCK_BYTES, Block
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import as_lines

_CONLLU_COLUMNS = 10
_SENTENCE_ID = re.compile(rb"(?m)^# *sent_id *= *(\S+)")


class KaldiRows(PlainRows):
    """Each line has an utterance's id, and then its words."""

    names = ("file", "line", "id", "text")  # type: ignore[assignment]

    def __init__(self, block: Block) -> None:
        self._block, self.name, self.first = block, block.name, block.first
        self.header, self.tally = byte_order_mark(block), Tally()

    @lazy
    def raw(self) -> list[bytes]:  # type: ignore[override]
        self._block.check()
        return lines_of(self._block)

    @lazy
    def _parts(self) -> list[list[str]]:
        """Each line's id and words. As between words, any of Unicode's spaces may part them."""
        return [[*line.decode().strip().split(None, 1), "", ""][:2] for line in self.raw]

    @lazy
    def text(self) -> Block:
        return replace(self._block, data=as_lines(words for _, words in self._parts))

    def rewritten(self, texts: list[bytes]) -> bytes:
        pairs = zip(self._parts, texts, strict=True)
        return as_lines(f"{name} {text.decode()}".rstrip() for (name, _), text in pairs)

    def columns(self) -> Columns:
        ids, texts = (Strings.of([parts[n] for parts in self._parts]) for n in (0, 1))
        lines = self.text.numbers(np.arange(len(self)))
        values = Strings.repeat(self.name, len(self)), lines, ids, texts
        return dict(zip(self.names, values, strict=True))


class ConlluRows(Rows):
    """A row is a sentence, and its text is the FORM of each of its words."""

    format, names, text_columns = "text", KaldiRows.names, PlainRows.text_columns
    raw: list[bytes]

    def __init__(self, block: Block) -> None:
        block.check()
        self.name, self.first, self.tally = block.name, block.first, Tally()
        self.header, self.raw, texts, starts = byte_order_mark(block), [], [], []
        numbered = enumerate(lines_of(block), block.first)
        for is_blank, group in groupby(numbered, lambda pair: pair[1].isspace()):
            if not is_blank:
                numbers, lines = zip(*group, strict=True)
                forms = filter(None, map(self._form, numbers, lines))
                texts.append(b" ".join(forms).decode())
                starts.append(numbers[0])
                self.raw.append(b"".join(lines).rstrip(b"\r\n") + b"\n\n")
        self.cells, self.lines = [texts], np.array(starts, np.int64)

    def _form(self, number: int, line: bytes) -> bytes:
        """Empty for a comment, a token of several words (1-2) and an empty node (1.1)."""
        if line.startswith(b"#"):
            return b""
        if len(cells := line.split(b"\t")) != _CONLLU_COLUMNS:
            raise TallygramError(
                f"{self.name}, line {number}: CoNLL-U has {_CONLLU_COLUMNS} columns with tabs "
                f"between them, but this line has {len(cells)}."
            )
        return cells[1] if cells[0].isdigit() else b""

    def rewritten(self, texts: list[bytes]) -> bytes:
        """The annotations describe the forms as they are, so a new text becomes a comment."""
        pairs = zip(texts, self.raw, strict=True)
        return b"".join(b"# restored = %b\n%b" % pair for pair in pairs)

    def columns(self) -> Columns:
        ids = Strings.of([b"".join(_SENTENCE_ID.findall(row)[:1]).decode() for row in self.raw])
        values = Strings.repeat(self.name, len(self)), self.lines, ids, Strings.of(self.cells[0])
        return dict(zip(self.names, values, strict=True))


def conllu_rows(blocks: Iterator[Block]) -> Iterator[Rows]:
    """A block's last sentence may go on in the next block, so it waits for that."""
    waiting = next(blocks)
    for block in blocks:
        ends = [match.end() for match in re.finditer(rb"\n[ \t\r]*\n|\r\r", waiting.data)]
        end = ends[-1] if ends else 0
        if end:
            yield ConlluRows(replace(waiting, data=waiting.data[:end]))
        waiting = replace(waiting, data=waiting.data[end:] + block.data, first=waiting.line_at(end))
        if len(waiting.data) > 32 * BLOCK_BYTES:
            raise TallygramError(
                f"{waiting.name}, line {waiting.first}: no blank line ends this sentence."
            )
    yield ConlluRows(waiting)
