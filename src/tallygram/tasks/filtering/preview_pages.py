"""A preview for people to read: on a terminal, or as a page that needs nothing else."""

import html
from collections.abc import Iterator, Mapping
from math import ceil, isfinite
from typing import Any

from tallygram.runtime.display import html_table, printable
from tallygram.runtime.errors import option
from tallygram.runtime.layout import aligned

Preview = Mapping[str, Any]

_BAR_WIDTH = 40
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse } h2 { margin-top: 2rem }
th, td { padding: .2rem .6rem; text-align: left; vertical-align: top; border-top: 1px solid #8884 }
td:last-child { overflow-wrap: anywhere; unicode-bidi: plaintext }
td:first-child { white-space: nowrap } .bars td:last-child { color: #3b75af; white-space: nowrap }
"""


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def _introduction(preview: Preview) -> list[str]:
    measure = preview["ranked_by"].replace("_", " ")
    counts = f"{preview['rows']:,} rows, {preview['empty']:,} empty, {preview['skipped']:,} skipped"
    limit = "max_spelled_perplexity" if measure == "spelled perplexity" else "max_difference"
    return [
        f"{counts}. Ranked by {measure}: lower is better.",
        f"To filter, give {option('keep')} with a share, or {option(limit)} with a limit.",
    ]


def _sections(preview: Preview) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """Each with its heading, its columns and its rows."""
    quantiles = [[share, _number(value)] for share, value in preview["quantiles"].items()]
    yield "Quantiles", ["share", "at or under"], quantiles
    tallest = max(each["rows"] for each in preview["histogram"])
    bars = []
    for each in preview["histogram"]:
        limit = _number(each["up_to"]) if isfinite(each["up_to"]) else "higher"
        bars.append([limit, f"{each['rows']:,}", "█" * ceil(each["rows"] * _BAR_WIDTH / tallest)])
    yield "Histogram", ["up to", "rows", ""], bars
    for name, examples in preview["examples"].items():
        rows = [
            [_number(each["value"]), f"{each['file']}:{each['line']}", each["text"]]
            for each in examples
        ]
        heading = (
            f"Around {option('keep', name)}" if name in preview["quantiles"] else f"The {name}"
        )
        yield heading, ["figure", "where", "text"], [list(map(printable, row)) for row in rows]


def preview_lines(preview: Preview) -> Iterator[str]:
    yield from _introduction(preview)
    for heading, columns, rows in _sections(preview):
        yield from ("", heading)
        yield from (f"  {line}" for line in aligned([columns, *rows], left=[len(columns) - 1]))


def preview_page(preview: Preview) -> str:
    body = [f"<p>{html.escape(line)}</p>" for line in _introduction(preview)]
    for heading, columns, rows in _sections(preview):
        kind = ' class="bars"' if heading == "Histogram" else ""
        body.append(f"<section{kind}><h2>{heading}</h2>{html_table(columns, rows)}</section>")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Before you cut</title><style>{_STYLE}</style><h1>Before you cut</h1>\n"
        + "\n".join(body)
        + "</html>\n"
    )
