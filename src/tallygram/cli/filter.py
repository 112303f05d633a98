"""`tallygram filter`."""

from pathlib import Path
from typing import Any

import click

from tallygram.cli import options
from tallygram.cli.score import corpus_options, open_models
from tallygram.cli.terminal import show, show_figures
from tallygram.runtime.files import is_standard_output

_RULES = (
    "max_perplexity",
    "min_perplexity",
    "keep",
    "buckets",
    "max_difference",
    "max_spelled_perplexity",
)


@click.command()
@options.model
@options.texts
@click.option(
    "--max-perplexity",
    type=float,
    metavar="X",
    help="Keep the documents whose plain perplexity is at most X.",
)
@click.option(
    "--min-perplexity",
    type=float,
    metavar="X",
    help="Keep the documents whose plain perplexity is at least X.",
)
@click.option(
    "--keep",
    metavar="30%",
    help="Keep this share of the documents, the best ranked over all the inputs together.",
)
@click.option(
    "--buckets",
    metavar="30%,60%",
    callback=options.comma_list(str),
    help="Split the ranking at these two shares, and write three files with head (the best), "
    "middle and tail in their names.",
)
@click.option(
    "--max-spelled-perplexity",
    metavar="X",
    callback=options.comma_list(float),
    help="Keep the documents whose spelled perplexity is at most X. Two limits, X,Y, make three "
    "files as --buckets does.",
)
@click.option(
    "--against",
    metavar="GENERAL",
    help="A model of general text. Documents then rank by how much better MODEL predicts them "
    "than this model does (Moore-Lewis selection).",
)
@click.option(
    "--max-difference",
    metavar="BITS",
    callback=options.comma_list(float),
    help="With --against, keep the documents whose cross-entropy under MODEL, minus that under "
    "GENERAL, is at most BITS. Two limits make three files.",
)
@click.option(
    "--html",
    metavar="FILE",
    help="Also write the preview to this .html file. It cannot be given with a rule.",
)
@click.option("--cache", is_flag=True, hidden=True)  # The API says why it is refused.
@options.as_json
@corpus_options
def filter(model: str, texts: list[Path], against: str | None, as_json: bool, **how: Any) -> None:
    """Keep the documents that a model finds most fluent.

    A document is a line of plain text or a row of a table. Documents are ranked by spelled
    perplexity, in which an unknown word also pays for each of its letters, so that nonsense cannot
    look fluent. Lower is better.

    Give one rule: --keep, --buckets, or a limit such as --max-perplexity. Without a rule, the
    command shows a preview of the scores and of some documents, to help you choose one.
    """
    from tallygram.tasks.filtering.preview_pages import preview_lines

    has_rule = any(how[name] is not None for name in _RULES)
    with open_models([model, against] if against else [model], how) as (models, settings):
        if not has_rule:
            settings["output"] = how["output"]
        summary = models[0].filter(texts, against=models[1] if against else None, **settings)
    output = settings["output"] or how["html"] or ""
    if has_rule or as_json:
        show_figures(summary, as_json, beside=output)
    elif not is_standard_output(output):
        show("\n".join(preview_lines(summary)))
