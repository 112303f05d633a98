"""`tallygram classify`."""

from pathlib import Path
from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.score import corpus_options, open_models
from tallygram.runtime.errors import OptionError


def _labels(paths: tuple[str, ...]) -> list[str]:
    """`en` for models/en.tally and for en.arpa.gz."""
    from tallygram.runtime.files import compression

    names = (Path(p.stem) if compression(p) else p for p in map(Path, paths))
    labels = [name.stem for name in names]
    for label in labels:
        if labels.count(label) > 1:
            raise OptionError(f"--model: two files would give the label {label!r}. Rename one.")
    return labels


@click.command()
@options.texts
@click.option(
    "--model", "paths", metavar="PATH", multiple=True, required=True,
    help="A folder from train --label. Or repeat the option with a model for each class: en.tally "
    "gives the label en.",
)  # fmt: skip
@options.prefix
@click.option("--no-bos", is_flag=True, help="A document need not start where a sentence does.")
@click.option("--no-eos", is_flag=True, help="A document need not end where a sentence does.")
@corpus_options
def classify(
    texts: list[Path], paths: tuple[str, ...], no_bos: bool, no_eos: bool, **how: Any
) -> None:
    """Label each document with its language, author or domain."""
    is_folder = len(paths) == 1 and not Path(paths[0]).is_file()
    if is_folder and how["tokenizer"]:
        raise OptionError("--tokenizer: a classifier has its own. Leave it out.")
    labels = _labels(files := () if is_folder else paths)
    with open_models(files, how) as (models, settings):
        chosen = paths[0] if is_folder else dict(zip(labels, models, strict=True))
        tallygram.classify(chosen, texts, bos=not no_bos, eos=not no_eos, **settings)
