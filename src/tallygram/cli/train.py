"""`tallygram train`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from tallygram.cli import options
from tallygram.cli.terminal import progress_bar
from tallygram.errors import notify

SMOOTHING_HELP = (
    "kneser-ney, class-backoff, kneser-ney-single, katz, absolute, witten-bell, jelinek-mercer, "
    "add-k, add-one, mle or stupid-backoff."
)


def train(
    texts: options.Texts,
    output: options.ModelOutput,
    order: Annotated[int, Option(metavar="N", help="The longest n-gram, from 1 to 32.")] = 3,
    smoothing: Annotated[str, Option(metavar="NAME", help=SMOOTHING_HELP)] = "kneser-ney",
    tokenizer: options.Tokenizer = None,
    vocabulary: Annotated[
        str | None, Option(metavar="FILE", help="A word on each line. Others become <unk>.")
    ] = None,
    min_count: Annotated[int, Option(metavar="N", help="Rarer words become <unk>.")] = 1,
    max_vocabulary: Annotated[
        int | None, Option(metavar="N", help="All but the N most frequent words become <unk>.")
    ] = None,
    prune: Annotated[
        str | None, Option(metavar="0,0,1", help="For each order, drop counts up to this.")
    ] = None,
    k: Annotated[float | None, Option("--k", help="What add-k adds.")] = None,
    discount: Annotated[
        float | None, Option(help="The discount of absolute and kneser-ney-single.")
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="W,...", help="jelinek-mercer's weights, unigrams first.")
    ] = None,
    dev: options.Dev = None,
    encoding: options.Encoding = "UTF-8",
    threads: options.Threads = None,
    memory: Annotated[
        str | None, Option(metavar="SIZE", help="Such as 600M. By default, what is available.")
    ] = None,
    temp_dir: Annotated[
        str | None,
        Option(
            metavar="DIR", help="For what does not fit in memory. By default, the model's folder."
        ),
    ] = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Train a model on text."""
    import tallygram
    from tallygram.cluster import connect
    from tallygram.files import check_output
    from tallygram.formats import check_model_output

    check_model_output(output, smoothing)
    others = [*filter(None, (vocabulary, dev)), *options.tokenizer_files(tokenizer)]
    check_output(output, [*options.paths(texts), *others])
    # The system's temporary folder is often small, or in memory, and workers do not share it.
    if temp_dir is None and output != "-":
        temp_dir = os.path.dirname(output) or "."
    with progress_bar(), connect(scheduler, threads) as client:
        model = tallygram.train(
            options.paths(texts),
            order,
            smoothing,
            tokenizer,
            vocabulary=vocabulary,
            min_count=min_count,
            max_vocabulary=max_vocabulary,
            prune=options.comma_list("--prune", prune, int),
            k=k,
            discount=discount,
            weights=options.comma_list("--weights", weights, float),
            dev=dev,
            encoding=encoding,
            threads=threads,
            memory=memory,
            temp_dir=temp_dir,
            client=client,
        )
        model.save(output, threads=threads)
    info = model.info()
    notify(
        f"Wrote {'standard output' if output == '-' else output}: {sum(info['counts']):,} n-grams "
        f"up to order {order}, from {info['settings']['words']:,} words."
    )
