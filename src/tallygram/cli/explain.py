"""`tallygram explain`."""

from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.terminal import progress_bar, show, show_figures
from tallygram.cli.train import model_options

language = click.option(
    "--language",
    metavar="NAME",
    default="en",
    help="The language of the output: en (the default), or zh for Chinese.",
)


@click.command()
@click.argument("text_or_model")
@click.argument("sentence")
@model_options
@click.option(
    "--grid",
    is_flag=True,
    help="Add tables of bigram counts and probabilities for the sentence's words.",
)
@language
@options.as_json
@options.reading
@options.threads
def explain(text_or_model: str, sentence: str, as_json: bool, **settings: Any) -> None:
    """Show the arithmetic behind each probability of a sentence, and its perplexity.

    TEXT_OR_MODEL is a training text or a model file. From a text, the command shows the counts, the
    discounts and the formula with its numbers. A model file holds no counts, so from a model it
    shows how each token backs off to shorter n-grams.
    """
    with progress_bar():
        result = tallygram.explain(text_or_model, sentence, **settings)
    if as_json:
        show_figures(result.to_dict(), True)
    else:
        show(repr(result))
