"""Values for people and programs to read, with users' text kept as text."""

import html
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Users' text for a terminal: control characters are shown, and not obeyed."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def strict_json(value: Any) -> str:
    """JSON with null for what is infinite or not a number."""
    plain = json.loads(json.dumps(value), parse_constant=lambda _: None)
    return json.dumps(plain, indent=2, allow_nan=False)


def html_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def row(tag: str, cells: Sequence[Any]) -> str:
        texts = (f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts) + "</tr>"

    body = row("th", header) + "".join(row("td", cells) for cells in rows)
    # The classes stop Jupyter from reading $x$ as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'
