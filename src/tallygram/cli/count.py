"""`tallygram count`."""

from pathlib import Path
from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.terminal import running


@click.command()
@options.texts
@click.option("--order", type=int, metavar="N", help="The n-grams' length: 1 to 32; by default 3.")
@click.option("--top", type=int, metavar="N", help="Only the N most frequent.")
@click.option("--min-count", default=0, metavar="N", help="Only those seen this often.")
@click.option(
    "--phrases", metavar="FILE", help="Count just these, of any lengths: a list, or a table."
)
@click.option("--markers", is_flag=True, help="Also list n-grams with <s> or </s>.")
@click.option(
    "-o", "--output", default="-", metavar="FILE",
    help="By default, standard output. x.counts gets all orders, as SRILM has them.",
)  # fmt: skip
@click.option(
    "--format",
    type=options.ROW_FORMATS,
    help="By default from the output's name, else TSV.",
)
@options.tokenizer
@options.reading
@options.resources
@options.scheduler
def count(texts: list[Path], scheduler: str | None, **settings: Any) -> None:
    """List a text's n-grams and their counts, most frequent first."""
    with running(settings["output"], scheduler, settings["threads"]) as client:
        tallygram.count(texts, client=client, **settings)
