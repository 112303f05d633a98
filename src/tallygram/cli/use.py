"""`tallygram predict` and `tallygram generate`."""

from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.score import cache_option
from tallygram.cli.terminal import progress_bar, show_tokens
from tallygram.runtime.display import strict_json
from tallygram.runtime.errors import notify


@click.command()
@options.model
@click.argument("context", default="")
@click.option("--top", default=10, metavar="N", help="How many tokens to list. By default 10.")
@click.option(
    "--prefix", default="", metavar="TEXT", help="List only the tokens that start with this text."
)
@click.option(
    "--no-bos", is_flag=True, help="Do not assume that CONTEXT is the start of a sentence."
)
@cache_option
@options.as_json
@options.model_tokenizer
@options.verify
def predict(
    model: str, context: str, top: int, prefix: str, no_bos: bool, cache: bool, as_json: bool,
    **how: Any,
) -> None:  # fmt: skip
    """List the tokens that are most likely to come next, with their probabilities.

    CONTEXT is the start of a sentence, such as "Can I". With --cache, earlier sentences may come
    before it, each on a line of its own.
    """
    with progress_bar():
        predictions = tallygram.load(model, **how).predict(
            context, top, prefix=prefix, bos=not no_bos, cache=cache
        )
    if not predictions:
        notify(f"No token of the model starts with {prefix!r}. Capitals must match.")
    if as_json:
        print(strict_json(predictions))
        return
    for prediction in predictions:
        show_tokens(f"{prediction['token']}\t{prediction['probability']:.6g}")


@click.command()
@options.model
@click.option("--count", default=1, metavar="N", help="How many sentences to write. By default 1.")
@click.option(
    "--seed",
    type=int,
    metavar="S",
    help="The random seed. The same seed gives the same sentences. By default, each run differs.",
)
@click.option("--prompt", default="", metavar="TEXT", help="Start each sentence with this text.")
@click.option(
    "--temperature",
    default=1.0,
    help="Below 1, likely tokens are drawn more often. Above 1, unlikely ones are. By default 1.",
)
@click.option(
    "--top-k",
    type=int,
    metavar="K",
    help="Draw each token from only the K most probable. By default, from all.",
)
@click.option(
    "--top-p",
    default=1.0,
    metavar="P",
    help="Draw each token from only the most probable ones, whose probabilities add up to P. By "
    "default 1.",
)
@click.option(
    "--max-length",
    default=200,
    metavar="N",
    help="The most tokens to add to a sentence. By default 200.",
)
@options.model_tokenizer
@options.verify
def generate(
    model: str,
    count: int,
    seed: int | None,
    prompt: str,
    tokenizer: str | None,
    verify: bool,
    **how: Any,
) -> None:
    """Write random sentences that are drawn from a model, one on each line."""
    from tallygram.model.operations.generation import Sampling

    with progress_bar():
        loaded = tallygram.load(model, tokenizer=tokenizer, verify=verify)
    for sentence in loaded._generate(count, seed, prompt, Sampling(**how)):
        show_tokens(sentence)
