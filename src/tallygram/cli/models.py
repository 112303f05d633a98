"""`tallygram info` and `tallygram convert`."""

from typing import Annotated

from typer import Argument, Option

from tallygram.cli import options
from tallygram.cli.terminal import progress_bar, show_figures


def info(
    model: options.Model,
    as_json: options.Json = False,
    tokenizer: options.ModelTokenizer = None,
    verify: options.Verify = True,
) -> None:
    """Describe a model: format, order, counts, smoothing, discounts, tokenizer, size."""
    import tallygram

    with progress_bar():
        figures = tallygram.load(model, tokenizer=tokenizer, verify=verify).info()
    show_figures(figures if as_json else {k: v for k, v in figures.items() if v}, as_json)


def convert(
    model: options.Model,
    output: Annotated[
        str, Argument(metavar="OUT", help="A name that ends in .tally or .arpa(.gz).")
    ],
    tokenizer: options.ModelTokenizer = None,
    encoding: Annotated[str, Option(metavar="NAME", help="The ARPA file's encoding.")] = "UTF-8",
    threads: options.Threads = None,
    verify: options.Verify = True,
) -> None:
    """Write a model in another format."""
    import tallygram
    from tallygram.files import check_output
    from tallygram.formats import check_model_output

    check_model_output(output)
    check_output(output, [model, *options.tokenizer_files(tokenizer)])
    with progress_bar():
        loaded = tallygram.load(
            model, tokenizer=tokenizer, verify=verify, encoding=encoding, threads=threads
        )
        loaded.save(output, threads=threads)
