"""`tallygram train`."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.options import comma_list
from tallygram.cli.terminal import progress_bar
from tallygram.runtime.errors import OptionError, notify, option
from tallygram.training.smoothing import METHODS

SMOOTHING = f"The method: {', '.join(METHODS)}. By default kneser-ney. laplace means add-one."


def _thresholds(context: Any, parameter: Any, text: str | None) -> list[int] | None:
    """Papers write the thresholds 0,1,1,1,1 as 01111, which would be read as one large number."""
    if text and (re.search(r"\b0\d", text) or re.fullmatch(r"\d\d+", text)):
        raise click.BadParameter(
            f"{text} can be read in two ways. Give a threshold for each order, with commas between "
            "them and no leading zeros, such as 0,1,1,1,1 or 10,10"
        )
    return comma_list(int)(context, parameter, text)


def refuse_loose_numbers(files: Iterable[Any], settings: dict[str, Any]) -> None:
    """After `--prune 0 1 1`, as lmplz has it, all numbers but the first arrive as file names."""
    loose = [
        str(f) for f in files if re.fullmatch(r"[\d.,]*\d,?", str(f)) and not os.path.exists(f)
    ]
    examples = {"prune": "0,1,1,1,1", "weights": "0.1,0.3,0.6", "orders": "1,2,3"}
    if loose and (forms := [option(n, form) for n, form in examples.items() if settings.get(n)]):
        raise OptionError(
            f"{loose[0]} is not a file. Write a list of numbers with commas and no spaces, "
            f"such as {' or '.join(forms)}"
        )


min_count = click.option(
    "--min-count", default=1, metavar="N", help="Words seen fewer than N times become <unk>."
)
vocabulary_options = options.together(
    click.option(
        "--vocabulary",
        metavar="FILE",
        help="A file with the model's words in its first column. Other words become <unk>.",
    ),
    min_count,
    click.option("--max-vocabulary", type=int, metavar="N", help="Keep the N most frequent words."),
)
method_options = options.together(
    click.option("--k", type=float, help="What add-k adds to each count. By default it is fitted."),
    click.option(
        "--discount",
        type=float,
        help="What absolute and kneser-ney-single subtract from each count.",
    ),
    click.option(
        "--weights",
        metavar="W,...",
        callback=comma_list(float),
        help="The weights of interpolation and jelinek-mercer, from the unigrams up.",
    ),
    click.option(
        "--textbook",
        is_flag=True,
        help="As in Jurafsky and Martin: no <unk> unless training has it, and unsmoothed unigrams.",
    ),
    options.dev,
)
model_options = options.together(
    click.option(
        "--order",
        type=int,
        metavar="N",
        help="The length of the longest n-grams, 1 to 32. By default 3.",
    ),
    click.option("--smoothing", metavar="NAME", help=SMOOTHING),
    options.tokenizer,
    vocabulary_options,
    click.option(
        "--prune",
        metavar="N,...",
        callback=_thresholds,
        help="For each order, drop the n-grams seen at most this often. 0,0,1 drops the trigrams "
        "that were seen once.",
    ),
    method_options,
)


@click.command()
@options.texts
@click.option(
    "-o", "--output", metavar="MODEL", required=True,
    help="The file to write: .tally, .arpa, .arpa.gz or .klm. With --label, a folder.",
)  # fmt: skip
@click.option("--label", metavar="COLUMN", help="Train a classifier on this column's classes.")
@options.packing
@model_options
@click.option(
    "--extra-ngrams",
    type=float,
    metavar="SHARE",
    help="For class-backoff: unseen bigrams to list, as a share of the seen n-grams.",
)
@options.reading
@options.resources
@options.scheduler
def train(texts: list[Path], output: str, scheduler: str | None, **settings: Any) -> None:
    """Train a model on text files, compressed or not; - is standard input."""
    from tallygram.api.training import refuse_with_label
    from tallygram.runtime.cluster import connect

    refuse_loose_numbers(texts, settings)
    if has_label := settings["label"] is not None:
        # `tallygram.train` would take --order 3 for its own default, and so would not refuse it.
        refuse_with_label(name for name in ("order", "smoothing") if settings[name] is not None)
    with progress_bar(), connect(scheduler, settings["threads"]) as client:
        given = {name: value for name, value in settings.items() if value is not None}
        model: Any = tallygram.train(texts, output=output, client=client, **given)
    if has_label:
        notify(f"Wrote {output}: {len(model.labels):,} classes, from {sum(model.sizes):,} texts.")
        return
    info = model.info()
    notify(
        f"Wrote {'standard output' if output == '-' else output}: {sum(info['counts']):,} n-grams "
        f"up to order {model.order}, from {info['settings']['words']:,} words."
    )
