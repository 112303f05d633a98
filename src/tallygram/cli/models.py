"""Commands that inspect and change models: `info`, `convert`, `prune` and `mix`."""

from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.terminal import progress_bar, show_figures
from tallygram.runtime.errors import notify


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
@options.packing
@options.model_tokenizer
@options.encoding
@options.threads
@options.verify
def convert(model: str, output: str, compact: bool, bits: int | None, **how: Any) -> None:
    """Write a model in the format that the name OUT asks for: .tally, .arpa(.gz) or .klm."""
    _check_output(output, [model], how["tokenizer"], compact, bits)
    with progress_bar():
        tallygram.load(model, **how).save(
            output, compact=compact, bits=bits, threads=how["threads"]
        )


@click.command()
@options.model
@options.model_output
@options.packing
@click.option(
    "--threshold",
    type=float,
    metavar="X",
    help="Drop n-grams whose loss raises perplexity by a share below X, such as 1e-7.",
)
@click.option("--max-ngrams", type=int, metavar="N", help="Keep this many, unigrams included.")
@options.model_tokenizer
@options.threads
@options.verify
def prune(
    model: str,
    output: str,
    threshold: float | None,
    max_ngrams: int | None,
    compact: bool,
    bits: int | None,
    **how: Any,
) -> None:
    """Make a model smaller, by relative entropy."""
    from tallygram.tasks.operations.pruning import check_limits

    check_limits(threshold, max_ngrams)
    _check_output(output, [model], how["tokenizer"], compact, bits)
    with progress_bar():
        whole = tallygram.load(model, **how)
        pruned = whole.prune(threshold=threshold, max_ngrams=max_ngrams, threads=how["threads"])
        pruned.save(output, compact=compact, bits=bits, threads=how["threads"])
    notify(f"Kept {sum(pruned.info()['counts']):,} of {sum(whole.info()['counts']):,} n-grams.")


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True, callback=options.expanded)
@options.model_output
@options.packing
@click.option(
    "--weights", metavar="0.7,0.3", callback=options.comma_list(float), help="One for each model."
)
@options.dev
@options.model_tokenizer
@options.encoding
@options.field
@options.skip_bad_rows
@options.threads
def mix(models: tuple[str, ...], output: str, compact: bool, bits: int | None, **how: Any) -> None:
    """Interpolate models into one, with weights that are given or fitted on --dev."""
    _check_output(output, [*models, *filter(None, [how["dev"]])], how["tokenizer"], compact, bits)
    with progress_bar():
        mixed = tallygram.mix(models, **how)
        mixed.save(output, compact=compact, bits=bits, threads=how["threads"])
    notify(
        "Weights: " + ",".join(f"{weight:.4g}" for weight in mixed.info()["settings"]["weights"])
    )


def _check_output(
    output: str, inputs: list[str], tokenizer: str | None, compact: bool, bits: int | None
) -> None:
    from tallygram.model.formats import check_model_output
    from tallygram.model.packing import Packing
    from tallygram.runtime.files import check_output
    from tallygram.text.tokenizers import tokenizer_files

    Packing(compact, bits).check_format(check_model_output(output))
    check_output(output, [*inputs, *tokenizer_files(tokenizer)])
