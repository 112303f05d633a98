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
@options.resources
@options.verify
def convert(model: str, output: str, compact: bool, bits: int | None, **how: Any) -> None:
    """Write a model in the format that the name OUT asks for: .tally, .arpa(.gz) or .klm."""
    _check_output(output, [model], how["tokenizer"], compact, bits)
    resources = _take_resources(output, how)
    with progress_bar():
        loaded = tallygram.load(model, **how, **resources)
        loaded.save(output, compact=compact, bits=bits, **resources)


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
@click.option(
    "--max-size", metavar="SIZE", help="Of the file, such as 20MB (10^6 bytes each) or 20MiB."
)
@click.option("--vocabulary", metavar="FILE", help="Keep only these words, and renormalise.")
@click.option("--encoding", metavar="NAME", default="UTF-8", help="Of --vocabulary, if not UTF-8.")
@options.model_tokenizer
@options.resources
@options.verify
def prune(model: str, output: str, tokenizer: str | None, verify: bool, **how: Any) -> None:
    """Make a model smaller, by relative entropy or to fewer words."""
    from tallygram.model.operations.pruning import Limits

    words = how["vocabulary"]
    Limits(how["threshold"], how["max_ngrams"], how["max_size"]).check(words is not None)
    _check_output(output, [model, *filter(None, [words])], tokenizer, how["compact"], how["bits"])
    resources = _take_resources(output, how)
    with progress_bar():
        whole = tallygram.load(model, tokenizer=tokenizer, verify=verify, **resources)
        pruned = whole.prune(output=output, **how, **resources)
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
@options.reading
@options.resources
def mix(models: tuple[str, ...], output: str, compact: bool, bits: int | None, **how: Any) -> None:
    """Interpolate models into one, with weights that are given or fitted on --dev."""
    _check_output(output, [*models, *filter(None, [how["dev"]])], how["tokenizer"], compact, bits)
    resources = _take_resources(output, how)
    with progress_bar():
        mixed = tallygram.mix(models, **how, **resources)
        mixed.save(output, compact=compact, bits=bits, **resources)
    notify(
        "Weights: " + ",".join(f"{weight:.4g}" for weight in mixed.info()["settings"]["weights"])
    )


def _take_resources(output: str, how: dict[str, Any]) -> dict[str, Any]:
    """The options that every step of a job gets."""
    from tallygram.runtime.resources import temp_dir_for

    temp_dir = temp_dir_for(output, how.pop("temp_dir"))
    return {"threads": how.pop("threads"), "memory": how.pop("memory"), "temp_dir": temp_dir}


def _check_output(
    output: str, inputs: list[str], tokenizer: str | None, compact: bool, bits: int | None
) -> None:
    from tallygram.model.build.packing import Packing
    from tallygram.model.formats import check_model_output
    from tallygram.runtime.files import check_output
    from tallygram.text.tokenizers import tokenizer_files

    Packing(compact, bits).check_format(check_model_output(output))
    check_output(output, [*inputs, *tokenizer_files(tokenizer)])
