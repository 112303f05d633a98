"""`tallygram filter`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from tallygram.cli import options
from tallygram.cli.score import corpus_options, open_models
from tallygram.cli.terminal import show_figures


@click.command()
@options.model
@options.texts
@click.option("--max-perplexity", type=float, metavar="X", help="Keep the rows at or under X.")
@click.option("--keep", metavar="30%", help="Keep this share of the rows, over all inputs.")
@click.option(
    "--buckets",
    metavar="30,60",
    callback=options.comma_list(float),
    help="Split at these percentiles, into NAME.head, NAME.middle and NAME.tail.",
)
@click.option(
    "--against", metavar="GENERAL", help="Rank by cross-entropy less this model's (Moore-Lewis)."
)
@click.option(
    "--max-difference", type=float, metavar="BITS", help="With --against: keep the rows up to this."
)
@options.as_json
@corpus_options
def filter(model: str, texts: list[Path], against: str | None, as_json: bool, **how: Any) -> None:
    """Keep the documents of lowest perplexity: lines of text, or the rows of a table."""
    with open_models([model, against] if against else [model], how) as (models, settings):
        summary = models[0].filter(texts, against=models[1] if against else None, **settings)
    with redirect_stdout(sys.stderr if settings["output"] == "-" else sys.stdout):
        show_figures(summary, as_json)
