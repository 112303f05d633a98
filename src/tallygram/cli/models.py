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
    """Describe a model file: its format, order, numbers of n-grams, smoothing and tokenizer."""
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
    """Write a model in another file format.

    The ending of OUT chooses the format: .tally (Tallygram's own), .arpa or .arpa.gz (the text
    format that other toolkits read), or .klm (KenLM's binary format).
    """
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
    help="Drop each n-gram whose removal would raise perplexity by a fraction smaller than X, "
    "such as 1e-7.",
)
@click.option(
    "--max-ngrams", type=int, metavar="N", help="Keep at most N n-grams, the unigrams included."
)
@click.option(
    "--max-size",
    metavar="SIZE",
    help="Keep as many n-grams as fit in a file of this size, such as 20MB (20,000,000 bytes) or "
    "20MiB.",
)
@click.option(
    "--vocabulary",
    metavar="FILE",
    help="Keep only the words in this file, and rescale the probabilities to sum to 1.",
)
@click.option(
    "--encoding",
    metavar="NAME",
    default="UTF-8",
    help="The encoding of the --vocabulary file. By default UTF-8.",
)
@options.model_tokenizer
@options.resources
@options.verify
def prune(model: str, output: str, tokenizer: str | None, verify: bool, **how: Any) -> None:
    """Make a model smaller, by dropping the n-grams that matter least.

    An n-gram matters little if the model predicts almost the same without it (relative entropy
    pruning). Give one of --threshold, --max-ngrams and --max-size. --vocabulary works with any of
    them, or alone.
    """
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
    "--weights",
    metavar="0.7,0.3",
    callback=options.comma_list(float),
    help="The weight of each model, in the order of the arguments. They must sum to 1.",
)
@options.dev
@options.model_tokenizer
@options.reading
@options.resources
def mix(models: tuple[str, ...], **how: Any) -> None:
    """Combine several models into one by linear interpolation.

    Give either --weights, or --dev to find the weights under which that text is most likely. The
    models must have the same tokenizer.
    """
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
