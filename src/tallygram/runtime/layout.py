"""Tables and paragraphs for a terminal."""

import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

_LINE_WIDTH = 96


def _width(text: str) -> int:
    """A Chinese character takes two of a terminal's columns."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def aligned(
    rows: Sequence[Sequence[str]], left: Iterable[int] = (0,), least: Sequence[int] = ()
) -> list[str]:
    """A table's lines. Cells are set to the right, except in the columns that `left` numbers.

    `least` holds a least width for each of the first columns.
    """
    columns = []
    for number, cells in enumerate(zip(*rows, strict=True)):
        width = max([*map(_width, cells), *least[number : number + 1]])
        pad = str.ljust if number in left else str.rjust
        columns.append([pad(cell, width + len(cell) - _width(cell)) for cell in cells])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def wrapped(paragraph: str, indent: str = "") -> str:
    """The lines after the first are indented. A name such as kneser-ney is never broken."""
    # Chinese has no spaces to break at, and a terminal may break it anywhere.
    width = _LINE_WIDTH if _width(paragraph) == len(paragraph) else sys.maxsize
    return textwrap.fill(paragraph, width, subsequent_indent=indent, break_on_hyphens=False)
