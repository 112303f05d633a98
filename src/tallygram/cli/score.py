"""`tallygram perplexity` and `tallygram score`."""

import sys
from pathlib import Path
from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.terminal import progress_bar, show_figures


@click.command()
@options.model
@options.texts
@options.as_json
@options.model_tokenizer
@options.encoding
@options.threads
@options.verify
def perplexity(
    model: str, texts: list[Path], as_json: bool, tokenizer: str | None, verify: bool, **how: Any
) -> None:
    """Print a model's perplexity on a whole text."""
    with progress_bar():
        loaded = tallygram.load(model, tokenizer=tokenizer, verify=verify, threads=how["threads"])
        summary = loaded.summarize(texts, **how)
    show_figures(summary.to_dict(), as_json)


@click.command()
@options.model
@options.texts
@options.row_output
@options.row_format
@options.model_tokenizer
@options.encoding
@options.threads
@options.verify
def score(
    model: str, texts: list[Path], output: str, tokenizer: str | None, verify: bool, **how: Any
) -> None:
    """Write a row for each sentence."""
    from tallygram.files import check_output

    check_output(output, [model, *options.tokenizer_files(tokenizer)])
    with progress_bar(output != "-" or not sys.stdout.isatty()):
        loaded = tallygram.load(model, tokenizer=tokenizer, verify=verify, threads=how["threads"])
        loaded.write_scores(texts, output, **how)
