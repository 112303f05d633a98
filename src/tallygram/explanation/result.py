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

_FOR_UNIGRAMS = {"context_count": "all tokens", "followers": "distinct tokens"}


def _number(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:g}"


@dataclass(frozen=True)
class Explanation:
    """The arithmetic that `explain` found. Print it, or show it in Jupyter, to read it.

    Attributes
    ----------
    tokens : list of dict
        Each predicted `token`, with its `context`, its `probability` and the `steps` that give it.
    conventions : list of str
        Paragraphs that describe the model, its formula and what it counts.
    grid : dict or None
        The tables of bigram counts and probabilities, if `grid=True` was given.

    Examples
    --------
    >>> result = tallygram.explain(["a b", "a c"], "a b", order=2, smoothing="mle")
    >>> [token["probability"] for token in result.to_dict()["tokens"]]
    [1.0, 0.5, 1.0]
    >>> result.to_pandas()["token"].unique().tolist()
    ['a', 'b', '</s>']
    """

    tokens: list[Working]
    conventions: list[str]
    language: str
    grid: dict[str, Any] | None = None
    is_distribution: bool = True

    @property
    def _log10(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log10([token["probability"] for token in self.tokens])

    @property
    def perplexity(self) -> float | None:
        """The sentence's perplexity, or None under stupid backoff, which has no probabilities."""
        return float(perplexity_of(self._log10.mean(), 1)) if self.is_distribution else None

    def to_dict(self) -> dict[str, Any]:
        """Give the explanation as `tallygram explain --json` prints it.

        Returns
        -------
        dict
            The keys are `perplexity`, `tokens`, `conventions` and `grid`.
        """
        return {key: getattr(self, key) for key in ("perplexity", "tokens", "conventions", "grid")}

    def to_pandas(self) -> Any:
        """Give a row for each step of the arithmetic.

        Returns
        -------
        pandas.DataFrame
            `position` numbers the tokens from 1. The row whose `step` is 0 has a token's result.
        """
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
                names = {key: key.replace("_", " ") for key in _SHOWN if key in step}
                if " " not in step["ngram"]:  # A unigram has no context.
                    names = {key: _FOR_UNIGRAMS.get(key, name) for key, name in names.items()}
                numbers = [f"{say(name)} {_number(step[key])}" for key, name in names.items()]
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
