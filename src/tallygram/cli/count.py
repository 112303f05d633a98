"""`tallygram count`."""

import sys
from pathlib import Path
from typing import Any

import click

from tallygram.cli import options
from tallygram.cli.terminal import progress_bar


@click.command()
@options.texts
@click.option("--order", type=int, metavar="N", help="The n-grams' length: 1 to 32; by default 3.")
@click.option("--top", type=int, metavar="N", help="Only the N most frequent.")
@click.option("--min-count", default=0, metavar="N", help="Only those seen this often.")
@click.option("--phrases", metavar="FILE", help="Count just these: one on each line, any length.")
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
    from tallygram.api import counting
    from tallygram.runtime.cluster import connect

    shows_bar = settings["output"] != "-" or not sys.stdout.isatty()
    with progress_bar(shows_bar), connect(scheduler, settings["threads"]) as client:
        counting.count(texts, client=client, **settings)
