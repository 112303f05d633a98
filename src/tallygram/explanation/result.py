"""An explanation as users get it: as text, as HTML, as JSON and as a data frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.explanation.steps import GRID_CAPTIONS
from tallygram.runtime.arrays import Floats
from tallygram.runtime.display import html_table, printable
from tallygram.runtime.errors import import_extra
from tallygram.runtime.language import say, speaking
from tallygram.runtime.layout import aligned, wrapped
from tallygram.tasks.evaluation import bits_of, perplexity_of
from tallygram.training.smoothing.method import Working

# The numbers of a step that are shown under its formula.
_SHOWN = (
    "count", "context_count", "continuation_count", "continuation_total", "followers", "discount",
    "discount_factor", "weight",
)  # fmt: skip


def _number(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:g}"


@dataclass(frozen=True)
class Explanation:
    """What `explain` found. Print it, show it in Jupyter, or call `to_dict` or `to_pandas`."""

    tokens: list[Working]  # each has its `token`, `probability` and `steps`
    conventions: list[str]  # paragraphs on the model, its formula and what it counts
    language: str
    grid: dict[str, Any] | None = None
    is_distribution: bool = True

    @property
    def _log10(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log10([token["probability"] for token in self.tokens])

    @property
    def perplexity(self) -> float | None:
        """None under stupid backoff, whose scores are not probabilities."""
        return float(perplexity_of(self._log10.mean(), 1)) if self.is_distribution else None

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("perplexity", "tokens", "conventions", "grid")}

    def to_pandas(self) -> Any:
        """A row for each step. `position` numbers the tokens, and `step` 0 is a token's result."""
        return import_extra("pandas").DataFrame(
            {"position": position, "token": token["token"], "step": number, **step}
            for position, token in enumerate(self.tokens, 1)
            for number, step in enumerate(token["steps"])
        )

    def _steps(self) -> Iterator[list[str]]:
        """Rows of two cells: a token's result, and then each step's formula and its numbers."""
        for token, bits in zip(self.tokens, bits_of(self._log10), strict=True):
            event = f"{token['token']} | {token['context']}".removesuffix(" | ")
            yield [f"P({event})", f"= {token['probability']:g}, log2 = {0 - bits:.6f}"]
            for step in token["steps"]:
                yield [f"  {step['ngram']}", f"{step['formula']} = {step['probability']:g}"]
                numbers = [
                    f"{say(key.replace('_', ' '))} {_number(step[key])}"
                    for key in _SHOWN
                    if key in step
                ]
                if numbers:
                    yield ["", say(", ").join(numbers)]
                if derivation := step.get("backoff_formula"):
                    yield ["", f"{say('backoff weight')} {derivation} = {step['backoff']:g}"]
            yield ["", ""]
        if self.is_distribution:
            power = f"2^({bits_of(self._log10.sum()):.6f} / {len(self.tokens)})"
            yield [say("perplexity"), f"= {power} = {self.perplexity:.4f}"]

    def _grids(self) -> Iterator[tuple[str, list[list[str]]]]:
        """Each table's caption, and its rows with the header first."""
        for name, table in (self.grid or {}).items():
            rows = [[context, *map(_number, row.values())] for context, row in table.items()]
            yield say(GRID_CAPTIONS[name]), [["", *table["<s>"]], *rows]

    def __repr__(self) -> str:
        with speaking(self.language):
            lines = [*map(wrapped, self.conventions), "", *aligned([*self._steps()], left=(0, 1))]
            for caption, rows in self._grids():
                lines += ["", caption, *aligned(rows)]
        return printable("\n".join(lines))

    def _repr_html_(self) -> str:
        with speaking(self.language):
            page = html_table([], zip(self.conventions)) + html_table([], self._steps())
            # Jupyter sets cells to the right, which suits only the grids' numbers.
            page = page.replace("<td>", '<td style="text-align: left; white-space: pre-wrap">')
            for caption, (words, *rows) in self._grids():
                page += f"<p>{caption}</p>{html_table(words, rows)}"
        return page
