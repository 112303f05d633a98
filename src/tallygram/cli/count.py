"""`tallygram count`."""

from pathlib import Path
from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.terminal import running


@click.command()
@options.texts
@click.option(
    "--order", type=int, metavar="N", help="The length of the n-grams, from 1 to 32. By default 3."
)
@click.option("--top", type=int, metavar="N", help="List only the N most frequent n-grams.")
@click.option(
    "--min-count", default=0, metavar="N", help="List only the n-grams that occur at least N times."
)
@click.option(
    "--phrases",
    metavar="FILE",
    help="Count only the phrases in this file, which may have any lengths. It has a phrase on "
    "each line, or is a table with a column named phrase.",
)
@click.option(
    "--markers",
    is_flag=True,
    help="Also list the n-grams that contain the sentence markers <s> and </s>.",
)
@click.option(
    "-o",
    "--output",
    default="-",
    metavar="FILE",
    help="The file to write. By default, standard output. A name that ends in .counts gets the "
    "n-grams of every order up to --order, in SRILM's format.",
)
@click.option(
    "--format",
    type=options.ROW_FORMATS,
    help="The format of the rows. By default the output's ending chooses it, or else it is TSV.",
)
@options.tokenizer
@options.reading
@options.resources
@options.scheduler
def count(texts: list[Path], scheduler: str | None, **settings: Any) -> None:
    """List a text's n-grams and their counts, most frequent first."""
    with running(settings["output"], scheduler, settings["threads"]) as client:
        tallygram.count(texts, client=client, **settings)
