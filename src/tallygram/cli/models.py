"""`tallygram info` and `tallygram convert`."""

from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.terminal import progress_bar, show_figures


@click.command()
@options.model
@options.as_json
@options.model_tokenizer
@options.verify
def info(model: str, as_json: bool, **how: Any) -> None:
    """Describe a model: its format, order, counts, smoothing and so on."""
    with progress_bar():
        figures = tallygram.load(model, **how).info()
    show_figures(figures if as_json else {k: v for k, v in figures.items() if v}, as_json)


@click.command()
@options.model
@click.argument("output", metavar="OUT")
@options.model_tokenizer
@options.encoding
@options.threads
@options.verify
def convert(model: str, output: str, **how: Any) -> None:
    """Write a model in the format that the name OUT asks for: .tally or .arpa(.gz)."""
    from tallygram.files import check_output
    from tallygram.formats import check_model_output

    check_model_output(output)
    check_output(output, [model, *options.tokenizer_files(how["tokenizer"])])
    with progress_bar():
        tallygram.load(model, **how).save(output, threads=how["threads"])
