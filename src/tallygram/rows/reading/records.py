"""What the readers of every format give: batches of rows, each of which holds a document."""

import io
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np

from tallygram.rows.tables import Columns
from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import TallygramError, notify
from tallygram.text.blocks import Block
from tallygram.text.strings import Strings

Result = TypeVar("Result")

AS_PROSE = "To read it as plain text, give --field ''."


@dataclass(frozen=True)
class Reading:
    """How files are read."""

    encoding: str = "UTF-8"
    field: str | None = None  # the column of a table that holds the text; "" for plain text
    skip_bad_rows: bool = False
    may_be_prose: bool = False  # only its start says that the file is a table

    @property
    def column(self) -> str:
        return self.field or "text"

    def places(self, header: Sequence[str]) -> list[int]:
        """Which of a table's columns have the text's name, or else have it in other capitals."""
        exact = [n for n, name in enumerate(header) if name == self.column]
        return exact or [n for n, name in enumerate(header) if name.lower() == self.column.lower()]

    def lacks_column(self, names: Collection[str]) -> str:
        shown = [repr(name[:40]) for name in list(names)[:12]] + ["..."] * (len(names) > 12)
        return (
            f"no field {self.column!r}, only {', '.join(shown) or 'an empty row'}. "
            "Name the one that holds the text with --field."
        )


@dataclass
class Skipped:
    """The broken rows that were left out."""

    count: int = 0
    first: str = ""

    def reject(self, problem: TallygramError, reading: Reading) -> None:
        if not reading.skip_bad_rows:
            advice = "To leave such rows out, give --skip-bad-rows."
            if reading.may_be_prose:
                advice = f"The file starts like a table. {AS_PROSE} {advice}"
            raise TallygramError(f"{problem.message}\n{advice}")
        self.add(Skipped(1, problem.message))

    def add(self, other: "Skipped") -> None:
        self.count += other.count
        self.first = self.first or other.first

    def report(self) -> None:
        if self.count:
            rows = "row" if self.count == 1 else "rows"
            notify(f"Skipped {self.count:,} broken {rows}. The first: {self.first}")


def reporting_skipped(results: Iterable[tuple[Result, Skipped]]) -> Iterator[Result]:
    skipped = Skipped()
    for result, left_out in results:
        skipped.add(left_out)
        yield result
    skipped.report()


class Rows:
    """Consecutive rows of one file. What can wait is done on first use, and so by a worker."""

    format: str
    text: Block  # the documents
    raw: Sequence[bytes]  # each row as it was written, with its line end
    names: Sequence[str]  # the columns
    skipped: Skipped
    header: bytes = b""  # what precedes the rows in the file
    delimiter: str = ""

    def __len__(self) -> int:
        return self.text.items

    def columns(self) -> Columns:
        """The values, for writing in another format."""
        raise NotImplementedError


class PlainRows(Rows):
    """Lines of plain text, or items from Python."""

    NAMES: ClassVar = ("file", "line", "text")

    def __init__(self, block: Block) -> None:
        self.format, self.text, self.names, self.skipped = "text", block, self.NAMES, Skipped()
        self.header = byte_order_mark(block)

    @cached_property
    def raw(self) -> list[bytes]:  # type: ignore[override]
        return self.text.data.split(b"\0") if self.text.items else lines_of(self.text)

    def __len__(self) -> int:
        return len(self.raw)

    def columns(self) -> Columns:
        texts = [row.decode().rstrip("\r\n") for row in self.raw]
        lines = self.text.numbers(np.arange(len(texts)))
        values = Strings.repeat(self.text.name, len(texts)), lines, Strings.of(texts)
        return dict(zip(self.names, values, strict=True))


def byte_order_mark(block: Block) -> bytes:
    return BOM_UTF8 if block.first == 1 and block.data.startswith(BOM_UTF8) else b""


def lines_of(block: Block) -> list[bytes]:
    """With their line ends, and without the file's byte-order mark."""
    data = block.data.removeprefix(byte_order_mark(block))
    # The second way is several times as fast, but knows only LF.
    return data.splitlines(keepends=True) if 13 in data else io.BytesIO(data).readlines()


def document_block(
    name: str, first: int, texts: Sequence[str], lines: Sequence[int] | Ints
) -> Block:
    """An item for each text. `first` is 1 at the start of a file."""
    try:
        encoded = list(map(str.encode, texts))
    except UnicodeEncodeError:
        halves = (text.encode("utf-16", "surrogatepass") for text in texts)
        encoded = [text.decode("utf-16", "replace").encode() for text in halves]
    # NUL separates items. The control character that stands in for it is white space.
    data = b"\0".join([text.replace(b"\0", b"\x1f") if 0 in text else text for text in encoded])
    return Block(name, data, first, len(texts), item_lines=np.array(lines, np.int64))
