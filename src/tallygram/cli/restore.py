"""`tallygram restore`."""

from pathlib import Path
from typing import Any

import click

from tallygram.cli import options
from tallygram.cli.score import corpus_options, open_models


@click.command()
@options.model
@options.texts
@click.option(
    "--map",
    metavar="FILE",
    help="On each line a token and its candidates, such as a pinyin syllable and its characters.",
)
@click.option("--prefix", default="", metavar="TEXT", help="For the name of a table's new column.")
@corpus_options
def restore(model: str, texts: list[Path], **how: Any) -> None:
    """Put case and accents back, or choose among each token's candidates."""
    with open_models([model], how) as ([loaded], settings):
        loaded.restore(texts, **settings)
