"""What the readers of every format give: batches of rows, each of which holds a document."""

import io
from array import array
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from tallygram.rows.columns import Columns, as_array
from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import OptionError, TallygramError, notify, option
from tallygram.runtime.files import PathLike, extension
from tallygram.runtime.lazy import lazy
from tallygram.text.blocks import Block, document_block
from tallygram.text.items import IdBlock, is_missing
from tallygram.text.strings import Strings

Field = str | Sequence[str] | None
INPUT_FORMATS = ("text", "jsonl", "csv", "tsv", "parquet", "kaldi", "conllu", "counts")


@dataclass(frozen=True)
class Reading:
    """How the user wants files to be read."""

    encoding: str = "UTF-8"
    field: Field = None  # the columns of a table that hold the text; "" for plain text
    skip_bad_rows: bool = False
    format: str | None = None  # None to go by each file's name and signature
    group: str | None = None  # a column by which consecutive rows are joined
    field_option: str = "field"  # the option that set `field`, for messages
    takes_lists: bool = False  # whether a cell may hold several texts

    def __post_init__(self) -> None:
        if self.format not in (None, *INPUT_FORMATS):
            raise OptionError(
                f"{option('input_format')}: {self.format!r} is not one of "
                f"{', '.join(INPUT_FORMATS)}"
            )

    @property
    def fields(self) -> list[str]:
        if isinstance(self.field, str | None):
            return [self.field or "text"]
        return list(dict.fromkeys(self.field)) or ["text"]

    def is_counts(self, path: PathLike) -> bool:
        is_named_so = not self.format and self.field != "" and extension(path) == ".counts"
        return self.format == "counts" or is_named_so

    def columns_in(self, names: Sequence[str], where: str) -> list[str]:
        """Which of a table's columns hold the text. Capitals need not match, nor spaces around."""
        found = []
        for wanted in self.fields:
            alike = [name for name in names if name.strip().lower() == wanted.lower()]
            matches = [name for name in alike if name.strip() == wanted] or alike
            if not matches:
                raise TallygramError(f"{where}: {self.lacks(wanted, names)}")
            if len(matches) > 1:
                raise TallygramError(f"{where}: two columns are named {wanted!r}. Rename one.")
            found += matches
        return found

    def lacks(self, wanted: str, names: Sequence[str]) -> str:
        shown = [repr(name[:40]) for name in names[:12]] + ["..."] * (len(names) > 12)
        return (
            f"no field {wanted!r}, only {', '.join(shown) or 'an empty row'}. "
            f"Name the right one with {option(self.field_option)}."
        )

    @property
    def as_plain_text(self) -> str:
        return f"To read it as plain text, give {option(self.field_option, '')}."


@dataclass
class Tally:
    """What was counted in some rows. Broken rows that were left out count as "skipped"."""

    counts: Counter[str] = field(default_factory=Counter)
    first_problem: str = ""

    def add(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.first_problem = self.first_problem or other.first_problem

    def reject(self, problem: TallygramError, reading: Reading, advice: str = "") -> None:
        """Skip a broken row if the user allows that, and otherwise stop."""
        if not reading.skip_bad_rows:
            raise TallygramError(
                f"{problem}\n{advice}To leave such rows out, give {option('skip_bad_rows', True)}."
            )
        self.add(Tally(Counter(skipped=1), str(problem)))

    def report_skipped(self) -> None:
        if self.first_problem:
            count = self.counts["skipped"]
            rows = "row" if count == 1 else "rows"
            notify(f"Skipped {count:,} broken {rows}. The first: {self.first_problem}")


class Rows:
    """Consecutive rows of one input. Whatever can wait is done on first use, and so by a worker."""

    format: str
    name: str  # of the input
    names: Sequence[str]  # of the columns
    text_columns: Sequence[str]
    raw: Sequence[bytes]  # each row as it was written, with its line end
    tally: Tally
    header: bytes = b""  # what comes before the rows in the file
    delimiter: str = ""
    attached: Any = None  # what an input's `stages` worked out for the task

    first: int  # 1 at the start of an input
    lines: Ints  # on which each row starts
    cells: Sequence[Sequence[Any]]  # for each field and row: a text, token ids, or a list of texts

    def __len__(self) -> int:
        return len(self.lines)

    def columns(self) -> Columns:
        """The values of all columns, for writing in another format."""
        raise NotImplementedError

    def rewritten(self, texts: list[bytes]) -> bytes:
        """The rows of a format without columns, each with a new text."""
        return b"\n".join([*texts, b""])

    @lazy
    def text(self) -> Block:
        """Each row's document. Several fields are joined as its lines."""
        if len(self.cells) == 1:
            return self.block_of(self.cells[0], self.lines)
        try:
            return self.block_of(list(map("\n".join, zip(*self.cells, strict=True))), self.lines)
        except TypeError:
            raise TallygramError(f"{self.name}: token ids must be in a single field.") from None

    def texts_by_field(self) -> list[Block]:
        if len(self.text_columns) == 1:
            return [self.text]
        return [self.block_of(cells, self.lines) for cells in self.cells]

    def separate_texts(self) -> tuple[Block, Ints]:
        """Every field's text and every text of a list as an item of its own, and each one's row."""
        if len(self.cells) <= 1 and not any(list in map(type, cells) for cells in self.cells):
            return self.text, np.arange(len(self))
        texts = [
            [text for cell in row for text in (cell if isinstance(cell, list) else [cell])]
            for row in zip(*self.cells, strict=True)
        ]
        owners = np.repeat(np.arange(len(self)), list(map(len, texts)))
        return self.block_of(list(chain.from_iterable(texts)), self.lines[owners]), owners

    def block_of(self, documents: Sequence[Any], lines: Ints) -> Block:
        if np.ndarray not in map(type, documents):
            return document_block(self.name, self.first, documents, lines)
        for line, document in zip(lines, documents, strict=True):
            if isinstance(document, str) and document:
                raise TallygramError(
                    f"{self.name}, line {line}: the field holds text here, but token ids in other "
                    "rows. Keep to one kind."
                )
        ids = [each if len(each) else np.empty(0, np.int64) for each in documents]
        return IdBlock.of_rows(self.name, ids, self.first, lines)


def as_document(value: Any, reading: Reading) -> str | Ints | list[str]:
    """A cell as `Rows.cells` holds it. Any other value raises TypeError or OverflowError."""
    if isinstance(value, str):
        return value
    if not isinstance(value, list | tuple | np.ndarray):
        if is_missing(value):
            return ""
        raise TypeError
    if reading.takes_lists and all(isinstance(each, str | None) for each in value):
        return [each or "" for each in value] or ""
    return np.frombuffer(array("q", iter(value)), np.int64) if len(value) else ""


def not_a_document(where: str, name: str) -> TallygramError:
    return TallygramError(
        f"{where}: the field {name!r} is neither a string nor null, nor a list of token ids."
    )


class PlainRows(Rows):
    """Lines of plain text, or items from Python."""

    format, names, text_columns, cells = "text", ("file", "line", "text"), ("text",), ()

    def __init__(self, block: Block) -> None:
        self.text, self.name, self.first = block, block.name, block.first
        self.header, self.tally = byte_order_mark(block), Tally()

    @lazy
    def raw(self) -> list[bytes]:  # type: ignore[override]
        return self.text.data.split(b"\0") if self.text.items else lines_of(self.text)

    def __len__(self) -> int:
        return self.text.items or len(self.raw)

    def columns(self) -> Columns:
        self.text.check()
        texts = [row.decode().rstrip("\r\n") for row in self.raw]
        lines = self.text.numbers(np.arange(len(texts)))
        values = Strings.repeat(self.name, len(texts)), lines, Strings.of(texts)
        return dict(zip(self.names, values, strict=True))


class ColumnRows(Rows):
    """Rows that are at hand as columns, such as those of a data frame."""

    format = "columns"

    def __init__(
        self, name: str, first: int, columns: Columns, lines: Ints, reading: Reading
    ) -> None:
        self.name, self.first, self._columns, self.lines = name, first, columns, lines
        self.names, self.tally, self.cells = list(columns), Tally(), []
        self.text_columns = reading.columns_in(self.names, name)
        for column in self.text_columns:
            try:
                self.cells.append(
                    [as_document(cell, reading) for cell in as_array(columns[column])]
                )
            except (TypeError, OverflowError):
                raise not_a_document(name, column) from None

    def columns(self) -> Columns:
        return self._columns


def byte_order_mark(block: Block) -> bytes:
    return BOM_UTF8 if block.first == 1 and block.data.startswith(BOM_UTF8) else b""


def lines_of(block: Block) -> list[bytes]:
    """With their line ends, and without the file's byte-order mark."""
    data = block.data.removeprefix(byte_order_mark(block))
    # The second way is several times as fast, but knows only LF.
    return data.splitlines(keepends=True) if 13 in data else io.BytesIO(data).readlines()
