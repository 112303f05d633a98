"""`tallygram predict` and `tallygram generate`."""

from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.score import cache_option
from tallygram.cli.terminal import progress_bar, show_tokens
from tallygram.runtime.display import strict_json


@click.command()
@options.model
@click.argument("context", default="")
@click.option("--top", default=10, metavar="N", help="How many tokens; by default 10.")
@click.option("--prefix", default="", metavar="TEXT", help="Only tokens that start with this.")
@click.option("--no-bos", is_flag=True, help="CONTEXT need not be the start of a sentence.")
@cache_option
@options.as_json
@options.model_tokenizer
@options.verify
def predict(
    model: str, context: str, top: int, prefix: str, no_bos: bool, cache: bool, as_json: bool,
    **how: Any,
) -> None:  # fmt: skip
    """List the most probable next tokens after CONTEXT, the start of a sentence.

    For --cache, earlier sentences may come first, each on a line of its own.
    """
    with progress_bar():
        predictions = tallygram.load(model, **how).predict(
            context, top, prefix=prefix, bos=not no_bos, cache=cache
        )
    if as_json:
        print(strict_json(predictions))
        return
    for prediction in predictions:
        show_tokens(f"{prediction['token']}\t{prediction['probability']:.6g}")


@click.command()
@options.model
@click.option("--count", default=1, metavar="N", help="How many sentences; by default 1.")
@click.option("--seed", type=int, metavar="S", help="The same seed gives the same sentences.")
@click.option("--prompt", default="", metavar="TEXT", help="How each sentence starts.")
@click.option("--temperature", default=1.0, help="Below 1 is safer, and above 1 wilder.")
@click.option("--top-k", type=int, metavar="K", help="Draw among the K most probable tokens.")
@click.option("--top-p", default=1.0, metavar="P", help="Draw among the fewest that add up to P.")
@click.option("--max-length", default=200, metavar="N", help="New tokens in a sentence, at most.")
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
    """Sample sentences, one on each line."""
    from tallygram.model.operations.generation import Sampling

    with progress_bar():
        loaded = tallygram.load(model, tokenizer=tokenizer, verify=verify)
    for sentence in loaded._generate(count, seed, prompt, Sampling(**how)):
        show_tokens(sentence)
