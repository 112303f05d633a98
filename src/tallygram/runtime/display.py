"""Values for people and programs to read, with users' text kept as text."""

import html
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from tallygram.runtime.layout import aligned

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Users' text for a terminal: control characters are shown, and not obeyed."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def strict_json(value: Any) -> str:
    """JSON with null for what is infinite or not a number."""
    plain = json.loads(json.dumps(value), parse_constant=lambda _: None)
    return json.dumps(plain, indent=2, allow_nan=False)


def _cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def text_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    """Lines for a terminal, with each column set to the right."""
    cells = [
        [printable(_cell(value)).replace("\n", " ") for value in row] for row in (header, *rows)
    ]
    return [f" {line}" for line in aligned(cells, left=())]


def html_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def row(tag: str, values: Sequence[Any]) -> str:
        cells = (f"<{tag}>{html.escape(_cell(value))}</{tag}>" for value in values)
        return f"<tr>{''.join(cells)}</tr>"

    body = row("th", header) + "".join(row("td", values) for values in rows)
    # The classes stop Jupyter from reading $x$ as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'
