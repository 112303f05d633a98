"""`tallygram explain`."""

from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.terminal import progress_bar, show, show_figures
from tallygram.cli.train import model_options

language = click.option("--language", metavar="NAME", default="en", help="en, or zh for Chinese.")


@click.command()
@click.argument("text_or_model")
@click.argument("sentence")
@model_options
@click.option("--grid", is_flag=True, help="Add tables of bigram counts and probabilities.")
@language
@options.as_json
@options.reading
@options.threads
def explain(text_or_model: str, sentence: str, as_json: bool, **settings: Any) -> None:
    """Show the arithmetic behind each probability of a sentence, and its perplexity.

    From a training text, it shows counts, discounts and the formula with its numbers. From a model
    file, it shows the chain of backoffs.
    """
    with progress_bar():
        result = tallygram.explain(text_or_model, sentence, **settings)
    if as_json:
        show_figures(result.to_dict(), True)
    else:
        show(repr(result))
