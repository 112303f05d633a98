"""Sentences for a terminal, with a background that darkens as a word's surprisal grows."""

from collections.abc import Iterable, Iterator

import numpy as np

from tallygram.rows.columns import Columns
from tallygram.rows.table import Table
from tallygram.runtime.display import printable

_BITS_A_SHADE = 4
_BACKGROUNDS = (231, 230, 222, 215, 209, 196)  # of the 256 colours: white through yellow to red


def _shaded(text: str, shade: int) -> str:
    return f"\x1b[38;5;16;48;5;{_BACKGROUNDS[shade]}m{printable(text)}\x1b[0m"


def _legend() -> str:
    shades = (_shaded(f" {n * _BITS_A_SHADE}+ ", n) for n in range(len(_BACKGROUNDS)))
    return f"surprisal in bits: {''.join(shades)}"


def shaded_lines(batches: Iterable[Columns], column: str) -> Iterator[str]:
    """From the rows of tokens or of words; `column` names the one to show."""
    for number, batch in enumerate(batches):
        if number == 0:
            yield _legend()
        rows = Table([batch])
        steps = rows["surprisal_bits"] / _BITS_A_SHADE
        shades = steps.clip(0, len(_BACKGROUNDS) - 1).astype(int).tolist()
        cells = list(map(_shaded, rows[column], shades))
        bounds = [*np.flatnonzero(rows["position"] == 1).tolist(), len(cells)]
        yield from (" ".join(cells[a:b]) for a, b in zip(bounds, bounds[1:], strict=False))
