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
    help="Take the candidates from this file, instead of from the model's words. Each line has a "
    "token and then its candidates, such as a pinyin syllable and its characters.",
)
@click.option(
    "--prefix",
    default="",
    metavar="TEXT",
    help="Put this text before the name of a table's new column.",
)
@corpus_options
def restore(model: str, texts: list[Path], **how: Any) -> None:
    """Put capitals and accents back into text that has lost them.

    Each word's candidates are the model's words that differ from it only in case or accents. The
    command writes the most probable sentence that the candidates can make.
    """
    with open_models([model], how) as ([loaded], settings):
        loaded.restore(texts, **settings)
