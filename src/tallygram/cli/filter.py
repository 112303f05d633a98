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
@click.option("--max-perplexity", type=float, metavar="X", help="Keep the rows at or under X.")
@click.option("--min-perplexity", type=float, metavar="X", help="Keep the rows at or over X.")
@click.option("--keep", metavar="30%", help="Keep this share of the rows, over all inputs.")
@click.option(
    "--buckets",
    metavar="30%,60%",
    callback=options.comma_list(str),
    help="Split after these shares, into NAME.head, NAME.middle and NAME.tail.",
)
@click.option(
    "--max-spelled-perplexity",
    metavar="X",
    callback=options.comma_list(float),
    help="Keep the rows at or under X, by the figure that --keep ranks by. X,Y makes buckets.",
)
@click.option(
    "--against", metavar="GENERAL", help="Rank by cross-entropy less this model's (Moore-Lewis)."
)
@click.option(
    "--max-difference",
    metavar="BITS",
    callback=options.comma_list(float),
    help="The same limit, with --against.",
)
@click.option("--html", metavar="FILE", help="Without a rule: write the preview as a page too.")
@click.option("--cache", is_flag=True, hidden=True)  # The API says why it is refused.
@options.as_json
@corpus_options
def filter(model: str, texts: list[Path], against: str | None, as_json: bool, **how: Any) -> None:
    """Keep the most fluent lines or rows. Without a rule, preview them."""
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
