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
def convert(model: str, output: str, **how: Any) -> None:
    """Write a model in the format that the name OUT asks for: .tally, .arpa(.gz) or .klm."""
    loading = {name: how.pop(name) for name in ("tokenizer", "encoding", "verify")}
    with progress_bar():
        _loaded(model, output, loading, how).save(output, **how)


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
    with progress_bar():
        whole = _loaded(model, output, {"tokenizer": tokenizer, "verify": verify}, how)
        pruned = whole.prune(output=output, **how)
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
def mix(models: tuple[str, ...], **how: Any) -> None:
    """Interpolate models into one, with weights that are given or fitted on --dev."""
    with progress_bar():
        mixed = tallygram.mix(models, **how)
    notify(
        "Weights: " + ",".join(f"{weight:.4g}" for weight in mixed.info()["settings"]["weights"])
    )


def _loaded(
    path: str, output: str, loading: dict[str, Any], saving: dict[str, Any]
) -> "tallygram.LanguageModel":
    """Load a model that is to be written again, once the output is known to be sound."""
    from tallygram.api.saving import check_saving
    from tallygram.model.build.packing import Packing
    from tallygram.runtime.resources import temp_dir_for

    check_saving(output, Packing(saving["compact"], saving["bits"]), [path], loading["tokenizer"])
    temp_dir = temp_dir_for(output, saving["temp_dir"])
    return tallygram.load(
        path, **loading, threads=saving["threads"], memory=saving["memory"], temp_dir=temp_dir
    )
