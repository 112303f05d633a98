"""`tallygram overlap`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from tallygram.cli import options
from tallygram.cli.terminal import progress_bar, show_figures
from tallygram.text.tokenizer_names import NAMES


@click.command()
@click.argument("test")
@click.argument("corpus", nargs=-1, required=True, callback=options.expanded)
@click.option("--length", default=13, metavar="N", help="The tokens in a run; by default 13.")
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
@click.option("--test-field", metavar="NAME", help="The test's column, if it is not --field.")
@options.skip_bad_rows
@options.threads
@options.scheduler
def overlap(
    test: str, corpus: tuple[str, ...], as_json: bool, scheduler: str | None, **settings: Any
) -> None:
    """Find which items of a test are in a corpus, and where."""
    from tallygram.api import contamination
    from tallygram.runtime.cluster import connect
    from tallygram.runtime.files import is_standard_output

    output_is_taken = is_standard_output(settings["output"])
    shows_bar = not (output_is_taken and sys.stdout.isatty())
    with progress_bar(shows_bar), connect(scheduler, settings["threads"]) as client:
        found = contamination.overlap(test, list(map(Path, corpus)), client=client, **settings)
    with redirect_stdout(sys.stderr if output_is_taken else sys.stdout):
        show_figures(found.summary, as_json)
