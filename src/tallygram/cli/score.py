"""`tallygram perplexity` and `tallygram score`."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.terminal import progress_bar, running, show_figures
from tallygram.runtime.errors import OptionError
from tallygram.runtime.files import check_output

cache_option = click.option(
    "--cache", is_flag=True, help="The words of each document so far raise their own probability."
)

_scoring_options = options.together(
    options.model_tokenizer, options.reading, options.threads, options.verify
)
# Those of every command that writes rows.
corpus_options = options.together(
    click.option("-o", "--output", metavar="FILE", help="By default, standard output."),
    click.option(
        "--output-dir", metavar="DIR", help="An output for each input. A rerun skips finished ones."
    ),
    click.option(
        "--format",
        type=options.ROW_FORMATS,
        help="By default from the output's name; else TSV, or for documents the input's format.",
    ),
    _scoring_options,
    options.scheduler,
)


@contextmanager
def open_models(
    paths: Sequence[str], how: dict[str, Any]
) -> Iterator[tuple[list["tallygram.LanguageModel"], dict[str, Any]]]:
    """The models, and what is left of `corpus_options` for the API, with a cluster's client."""
    from tallygram.text.tokenizers import tokenizer_files

    settings, threads = dict(how), how["threads"]
    tokenizer, verify, scheduler = map(settings.pop, ("tokenizer", "verify", "scheduler"))
    if settings["output"] is None and settings["output_dir"] is None:
        settings["output"] = "-"
    if settings["output"] is not None:
        check_output(settings["output"], [*paths, *tokenizer_files(tokenizer)])
    with running(settings["output"], scheduler, threads) as client:
        models = [
            tallygram.load(path, tokenizer=tokenizer, verify=verify, threads=threads)
            for path in paths
        ]
        yield models, {**settings, "client": client}


@click.command()
@options.model
@options.texts
@options.as_json
@cache_option
@_scoring_options
def perplexity(
    model: str, texts: list[Path], as_json: bool, tokenizer: str | None, verify: bool, **how: Any
) -> None:
    """Print a model's perplexity on a whole text."""
    with progress_bar():
        loaded = tallygram.load(model, tokenizer=tokenizer, verify=verify, threads=how["threads"])
        summary = loaded.summarize(texts, **how)
    figures = summary.to_dict()
    if not as_json and "bits_per_byte_reason" in figures:
        figures["bits_per_byte"] = f"none. {figures.pop('bits_per_byte_reason')}"
    show_figures(figures, as_json)


@click.command()
@options.model
@options.texts
@click.option(
    "--per",
    type=click.Choice(["sentence", "token", "word", "document", "file"]),
    help="What a row is about. By default a sentence, or with several fields a document.",
)
@click.option(
    "--group", metavar="COLUMN", help="Consecutive rows with one value here are one text."
)
@click.option("--entropy", is_flag=True, help="Add the entropy before each token or word.")
@click.option("--prefix", default="", metavar="TEXT", help="For the names of a document's scores.")
@click.option("--color", is_flag=True, help="On a terminal, shade sentences by surprisal instead.")
@cache_option
@corpus_options
def score(model: str, texts: list[Path], per: str | None, color: bool, **how: Any) -> None:
    """Write a row for each sentence, token, word, document or file."""
    for_rows = ("output", "output_dir", "format", "entropy", "prefix", "group", "scheduler")
    if color and (per in ("document", "file") or any(how[name] for name in for_rows)):
        raise OptionError("--color is for reading on a terminal. Leave out the options for rows.")
    with open_models([model], how) as ([loaded], settings):
        if color and (sys.stdout.isatty() or os.environ.get("FORCE_COLOR")):
            for_reading = ("encoding", "field", "input_format", "skip_bad_rows", "cache")
            reading = {name: how[name] for name in for_reading}
            for line in loaded.shade(texts, per="token" if per == "token" else "word", **reading):
                print(line)
        else:
            loaded.table(texts, per=per or ("word" if color else None), **settings)
