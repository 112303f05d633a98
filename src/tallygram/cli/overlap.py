"""`tallygram overlap`."""

from pathlib import Path
from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.terminal import running, show_figures


@click.command()
@click.argument("test")
@click.argument("corpus", nargs=-1, required=True, callback=options.paths)
@click.option(
    "--length",
    default=13,
    metavar="N",
    help="How many consecutive tokens must match. A shorter text must match whole. By default 13.",
)
@click.option(
    "--min-length",
    type=int,
    metavar="N",
    help="With --output-dir, a test's text of fewer than N tokens, such as the answer 'Yes', is "
    "reported but removes no document. By default 8, or --length if that is less.",
)
@click.option(
    "-o",
    "--output",
    default="-",
    metavar="FILE",
    help="The file for the test's items and their matches. By default, standard output.",
)
@click.option(
    "--format",
    type=options.ROW_FORMATS,
    help="The format of that file. By default its ending chooses it, or else it is the test's "
    "format.",
)
@click.option(
    "--output-dir",
    metavar="DIR",
    help="Also write the corpus to this folder, without the documents that match.",
)
@options.prefix
@options.tokenizer_option("By default, case and punctuation are ignored, in any script.")
@options.as_json
@options.encoding
@options.field
@click.option(
    "--test-field",
    metavar="NAME",
    multiple=True,
    callback=options.one_or_several,
    help="The test's column of text, if it differs from --field. Repeat the option for several "
    "columns.",
)
@options.input_format
@options.skip_bad_rows
@options.threads
@options.scheduler
def overlap(
    test: str, corpus: list[Path], as_json: bool, scheduler: str | None, **settings: Any
) -> None:
    """Find which items of a test set also occur in a corpus, and where.

    An item is a line or a row of TEST. For each item, the command writes the share of its tokens
    that lie in passages found in CORPUS, and the file and line of a match. It needs no model.
    """
    with running(settings["output"], scheduler, settings["threads"]) as client:
        found = tallygram.overlap(test, corpus, client=client, **settings)
    show_figures(found.summary, as_json, beside=settings["output"])
