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
    "--cache",
    is_flag=True,
    help="Raise the probability of words that have occurred in the text so far: in the same row "
    "of a table, or in the same plain-text file.",
)

_scoring_options = options.together(
    options.model_tokenizer, options.reading, options.threads, options.verify
)
# Those of every command that writes rows.
corpus_options = options.together(
    click.option(
        "-o", "--output", metavar="FILE", help="The file to write. By default, standard output."
    ),
    click.option(
        "--output-dir",
        metavar="DIR",
        help="Write a file in this folder for each input file. A second run skips the files that "
        "are finished.",
    ),
    click.option(
        "--format",
        type=options.ROW_FORMATS,
        help="The format of the rows. By default the output's ending chooses it. Failing that, "
        "documents keep the input's format, and other rows are TSV.",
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
    """Print a model's perplexity on a whole text. Lower is better.

    The end of each sentence is predicted too, and a word that the model does not know is scored as
    <unk>. The figure "oov" (out of vocabulary) counts such words.
    """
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
    help="What each row of the output describes. By default a sentence, or a document if there "
    "are several --field options.",
)
@click.option(
    "--group",
    metavar="COLUMN",
    help="Read consecutive rows that have the same value in this column as one text, as for a "
    "table with a word in each row.",
)
@click.option(
    "--entropy",
    is_flag=True,
    help="Add the entropy of the model's prediction before each token or word. It needs --per "
    "token or --per word.",
)
@click.option(
    "--prefix",
    default="",
    metavar="TEXT",
    help="With --per document, put this text before the names of the new columns.",
)
@click.option(
    "--color",
    is_flag=True,
    help="On a terminal, print the sentences with each word shaded by its surprisal, instead of "
    "rows.",
)
@cache_option
@corpus_options
def score(model: str, texts: list[Path], per: str | None, color: bool, **how: Any) -> None:
    """Score each sentence, token, word, document or file of a text.

    The output is a table with a row for each. A token is what the tokenizer gives, a word is what
    is written between spaces, and a document is a line of plain text or a row of a table.
    """
    for_rows = ("output", "output_dir", "format", "entropy", "prefix", "group", "scheduler")
    if color and (per in ("document", "file") or any(how[name] for name in for_rows)):
        raise OptionError(
            "--color is for reading on a terminal, and writes no rows. Leave out -o, "
            "--output-dir, --format, --entropy, --prefix, --group, --scheduler and --per "
            "document or file."
        )
    with open_models([model], how) as ([loaded], settings):
        if color and (sys.stdout.isatty() or os.environ.get("FORCE_COLOR")):
            for_reading = ("encoding", "field", "input_format", "skip_bad_rows", "cache")
            reading = {name: how[name] for name in for_reading}
            for line in loaded.shade(texts, per="token" if per == "token" else "word", **reading):
                print(line)
        else:
            loaded.table(texts, per=per or ("word" if color else None), **settings)
