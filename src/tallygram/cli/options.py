"""Arguments and options that several commands share."""

import os
from collections.abc import Callable
from functools import reduce
from glob import glob
from pathlib import Path
from typing import Any

import click

from tallygram.text.tokenizer_names import NAMES

ROW_FORMATS = click.Choice(["tsv", "csv", "jsonl", "parquet"])


def comma_list(kind: Callable[[str], Any]) -> Callable[[Any, Any, str | None], list[Any] | None]:
    def parse(context: Any, parameter: Any, text: str | None) -> list[Any] | None:
        try:
            return None if text is None else [kind(part.strip()) for part in text.split(",")]
        except ValueError:
            raise click.BadParameter(
                f"{text!r} is not a list of numbers with commas between them"
            ) from None

    return parse


def expanded(context: Any, parameter: Any, names: tuple[str, ...]) -> tuple[str, ...]:
    """Expand patterns that the shell did not: on Windows, or quoted because they match so many."""
    found: list[str] = []
    for name in names:
        matches = [] if os.path.lexists(name) else sorted(glob(name, recursive=True))
        found += matches or [name]
    return tuple(found)


def one_or_several(context: Any, parameter: Any, values: tuple[str, ...]) -> str | list[str] | None:
    return list(values) if values[1:] else next(iter(values), None)


def refuse_repeats(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """Click would silently keep the last value of an option that takes only one."""
    given = command.make_parser(context).parse_args(list(arguments))[2]
    for each in given:
        if given.count(each) > 1 and not (each.multiple or getattr(each, "is_flag", False)):
            raise click.UsageError(f"{each.opts[-1]} takes one value, but is given twice.", context)


class _FileName(str):
    """In a list, the API takes a plain string for a sentence. A Path would alter a URL."""

    def __fspath__(self) -> str:
        return str(self)


def paths(context: Any, parameter: Any, names: tuple[str, ...]) -> list[os.PathLike[str]]:
    return [_FileName(n) if "://" in n else Path(n) for n in expanded(context, parameter, names)]


def tokenizer_option(purpose: str) -> Callable[[Any], Any]:
    return click.option(
        "--tokenizer",
        metavar="NAME",
        help=f"How text is split into tokens: {', '.join(NAMES)}. {purpose}",
    )


model = click.argument("model")
texts = click.argument("texts", metavar="TEXT...", nargs=-1, required=True, callback=paths)
model_output = click.option(
    "-o",
    "--output",
    metavar="MODEL",
    required=True,
    help="The model file to write. Its ending chooses the format: .tally, .arpa, .arpa.gz or "
    ".klm (KenLM).",
)
row_format = click.option(
    "--format",
    type=click.Choice(["tsv", "csv", "jsonl"]),
    help="The format of the rows. By default the file's ending chooses it, or else it is TSV.",
)
prefix = click.option(
    "--prefix", default="", metavar="TEXT", help="Put this text before the new columns' names."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
encoding = click.option(
    "--encoding",
    metavar="NAME",
    default="UTF-8",
    help="The encoding of the input files, such as gb18030. By default UTF-8.",
)
field = click.option(
    "--field",
    metavar="NAME",
    multiple=True,
    callback=one_or_several,
    help="The column of a table that holds the text, such as body or meta.text. By default it is "
    "the column named text. Repeat the option for several columns, or give '' to read the file "
    "as plain text.",
)
input_format = click.option(
    "--input-format",
    metavar="NAME",
    help="The format of the input files: text, jsonl, csv, tsv, parquet, kaldi, conllu or counts. "
    "By default each file's ending chooses it.",
)
skip_bad_rows = click.option(
    "--skip-bad-rows",
    is_flag=True,
    help="Leave out the rows that cannot be read and report their number, instead of stopping.",
)
threads = click.option(
    "--threads",
    metavar="N",
    type=int,
    help="How many threads to use. By default, one for each core.",
)
tokenizer = tokenizer_option("By default whitespace.")
lab_tokenizer = tokenizer_option("By default words.")
model_tokenizer = tokenizer_option(
    "Give it only for a model file that does not record its own tokenizer."
)
# Not flag_value=False with default=True, which Click 8.3.0 to 8.3.2 read as always given.
verify = click.option(
    "--no-verify",
    "verify",
    is_flag=True,
    callback=lambda context, parameter, given: not given,
    help="Do not check a .tally file's checksum, so that it opens sooner.",
)
dev = click.option(
    "--dev",
    metavar="FILE",
    help="Held-out text on which to fit weights and other parameters. Its n-grams are not added "
    "to the model.",
)
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Do the work on the Dask cluster at this address. Give 'local' to start a cluster on "
    "this machine.",
)
memory = click.option(
    "--memory",
    metavar="SIZE",
    help="The most memory to use, such as 600M or 8G. By default, what is available.",
)
temp_dir = click.option(
    "--temp-dir",
    metavar="DIR",
    help="The folder for temporary files, which hold what does not fit in memory. By default, "
    "the output's folder.",
)


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


reading = together(encoding, field, input_format, skip_bad_rows)
resources = together(threads, memory, temp_dir)
packing = together(
    click.option(
        "--compact",
        is_flag=True,
        help="Write a much smaller .tally file, which gives the same scores a little more slowly.",
    ),
    click.option(
        "--bits",
        type=int,
        metavar="N",
        help="Write a compact .tally file, and round each probability to N bits, from 4 to 16. "
        "Scores change slightly.",
    ),
)
