"""`tallygram overlap`."""

from pathlib import Path
from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.terminal import running, show_figures
from tallygram.text.tokenizer_names import NAMES


@click.command()
@click.argument("test")
@click.argument("corpus", nargs=-1, required=True, callback=options.paths)
@click.option("--length", default=13, metavar="N", help="The tokens in a run; by default 13.")
@click.option(
    "--min-length", type=int, metavar="N", help="A shorter item removes no document. By default 8."
)
@click.option(
    "-o", "--output", default="-", metavar="FILE",
    help="For the test's rows. By default, standard output.",
)  # fmt: skip
@click.option(
    "--format",
    type=options.ROW_FORMATS,
    help="Of those rows. By default from the output's name, else the test's own.",
)
@click.option(
    "--output-dir", metavar="DIR", help="Also write the corpus without the documents that match."
)
@click.option("--prefix", default="", metavar="TEXT", help="For the names of the new columns.")
@click.option(
    "--tokenizer", metavar="NAME",
    help=f"{', '.join(NAMES)}. By default, case and punctuation are ignored, in any script.",
)  # fmt: skip
@options.as_json
@options.encoding
@options.field
@click.option(
    "--test-field",
    metavar="NAME",
    multiple=True,
    callback=options.one_or_several,
    help="The test's column, if it is not --field. Repeat it for several columns.",
)
@options.input_format
@options.skip_bad_rows
@options.threads
@options.scheduler
def overlap(
    test: str, corpus: list[Path], as_json: bool, scheduler: str | None, **settings: Any
) -> None:
    """Find which items of a test are in a corpus, and where."""
    with running(settings["output"], scheduler, settings["threads"]) as client:
        found = tallygram.overlap(test, corpus, client=client, **settings)
    show_figures(found.summary, as_json, beside=settings["output"])
