"""`tallygram compare`."""

from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.options import comma_list
from tallygram.cli.score import cache_option
from tallygram.cli.terminal import progress_bar, show, show_figures
from tallygram.cli.train import method_options, refuse_loose_numbers, vocabulary_options
from tallygram.runtime.errors import OptionError

html = click.option(
    "--html", metavar="FILE", help="Also write a report with charts to this .html file."
)


@click.command()
@click.argument("files", metavar="TRAIN TEST", nargs=-1, callback=options.expanded)
@click.option(
    "--orders",
    metavar="N,...",
    callback=comma_list(int),
    help="The orders of the models to train. By default 1,2,3.",
)
@click.option(
    "--smoothing",
    metavar="NAME,...",
    help="The smoothing methods to train, named as in `tallygram train`. By default, the eight "
    "classic methods that give a finite perplexity. 'all' adds mle and stupid-backoff.",
)
@click.option(
    "--models",
    is_flag=True,
    help="Compare the model files that are named as arguments, instead of training. It needs "
    "--test.",
)
@click.option("--test", metavar="FILE", help="The test text, when --models is given.")
@html
@options.as_json
@options.tokenizer
@vocabulary_options
@method_options
@click.option(
    "--seed",
    default=0,
    metavar="N",
    help="The random seed of the bootstrap, which gives the confidence intervals. By default 0.",
)
@cache_option
@options.reading
@options.threads
def compare(
    files: tuple[str, ...], models: bool, test: str | None, as_json: bool, **how: Any
) -> None:
    """Find which model predicts a test text best, and whether its lead is clear.

    It trains each smoothing method at each order on TRAIN, and ranks the models by their perplexity
    on TEST, with 95% confidence intervals.
    """
    refuse_loose_numbers(files, how)
    if models and test is None:
        raise OptionError("--models needs a test text: --test FILE")
    if not models and len(files) + (test is not None) != 2:
        raise OptionError(
            "give two texts, TRAIN and TEST. To compare saved models instead, give --models A B "
            "... --test FILE"
        )
    if how["html"] == "-" and as_json:
        raise OptionError(
            "--html - takes all of standard output, so --json cannot be printed too. Name a file "
            "for --html."
        )
    with progress_bar():
        if models:
            result = tallygram.compare(models=files, test=test, **how)
        else:
            result = tallygram.compare(files[0], files[1] if test is None else test, **how)
    if as_json:
        show_figures(result.to_dict(), True)
    elif how["html"] != "-":
        show(repr(result))
