"""`tallygram compare`."""

from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.options import comma_list
from tallygram.cli.score import cache_option
from tallygram.cli.terminal import progress_bar, show, show_figures
from tallygram.cli.train import method_options, min_count, refuse_loose_numbers
from tallygram.runtime.errors import OptionError

html = click.option("--html", metavar="FILE", help="Write a report with charts, as one page.")


@click.command()
@click.argument("files", metavar="TRAIN TEST", nargs=-1, callback=options.expanded)
@click.option(
    "--orders", metavar="N,...", callback=comma_list(int), help="By default, orders 1,2,3."
)
@click.option(
    "--smoothing",
    metavar="NAME,...",
    help="Methods, as in train. By default the eight classic smoothed ones; "
    "'all' adds mle and stupid-backoff.",
)
@click.option("--models", is_flag=True, help="The arguments are saved models. Give --test too.")
@click.option("--test", metavar="FILE", help="The test text for --models.")
@html
@options.as_json
@options.tokenizer
@min_count
@method_options
@click.option("--seed", default=0, metavar="N", help="For the bootstrap; by default 0.")
@cache_option
@options.reading
@options.threads
def compare(
    files: tuple[str, ...], models: bool, test: str | None, as_json: bool, **how: Any
) -> None:
    """Find which model predicts a test text best, and whether its lead is clear."""
    refuse_loose_numbers(files, how)
    if models and test is None:
        raise OptionError("--models needs a test text: --test FILE")
    if not models and len(files) + (test is not None) != 2:
        raise OptionError("give two texts, TRAIN and TEST, or else --models A B ... --test FILE")
    if how["html"] == "-" and as_json:
        raise OptionError("--html - takes all of standard output. Name a file instead.")
    with progress_bar():
        if models:
            result = tallygram.compare(models=files, test=test, **how)
        else:
            result = tallygram.compare(files[0], files[1] if test is None else test, **how)
    if as_json:
        show_figures(result.to_dict(), True)
    elif how["html"] != "-":
        show(repr(result))
