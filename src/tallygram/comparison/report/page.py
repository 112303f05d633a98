"""What a page holds, and how it is written."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tallygram import __version__
from tallygram.comparison.language import say, spoken
from tallygram.comparison.report.charts import Chart
from tallygram.runtime.display import printable
from tallygram.runtime.errors import OptionError, import_extra
from tallygram.runtime.files import PathLike, check_output, extension, open_output

Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class ResultTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str


@dataclass(frozen=True)
class Word:
    text: str
    surprisal_bits: float
    is_unknown: bool


@dataclass(frozen=True)
class Shading:
    """A sentence as one model sees it."""

    model: str
    perplexity: str
    words: Sequence[Word]
    words_left_off: int


@dataclass(frozen=True)
class Disagreement:
    line: int
    shadings: Sequence[Shading]


@dataclass(frozen=True)
class Page:
    title: str
    facts: Pairs
    verdict: Sequence[str]
    tables: Sequence[ResultTable]
    notes: Sequence[str]
    charts: Sequence[Chart]
    disagreements: Sequence[Disagreement]
    formulas: Sequence[tuple[str, str, str]]  # name, formula, remark
    settings: Pairs

    def save(self, path: PathLike) -> None:
        jinja2 = import_extra("jinja2", "report")
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("tallygram.comparison.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=_without_controls,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["base64"] = lambda text: base64.b64encode(_encoded(text)).decode()
        templates.globals.update(say=say, language=spoken.get())
        page = templates.get_template("page.html").render(page=self, version=__version__)
        with open_output(path) as stream:
            stream.write(_encoded(page))


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _without_controls(value: Any) -> Any:
    """Control characters could reorder the page's text, and an SVG file may not hold them."""
    is_plain_text = isinstance(value, str) and not hasattr(value, "__html__")
    return printable(value) if is_plain_text else value


def check_report(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuse, before any work is done, a report that could not be written."""
    check_output(path, inputs)
    # Otherwise `--html *.txt` would destroy a corpus.
    if str(path) != "-" and extension(path) not in (".html", ".htm"):
        raise OptionError(f"--html: {path} does not end in .html. Choose a name that does.")
    import_extra("jinja2", "report")
