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
            raise click.BadParameter(f"{text!r} is not numbers with commas between") from None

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


def _tokenizer(purpose: str) -> Callable[[Any], Any]:
    return click.option("--tokenizer", metavar="NAME", help=f"{', '.join(NAMES)}. {purpose}")


model = click.argument("model")
texts = click.argument("texts", metavar="TEXT...", nargs=-1, required=True, callback=paths)
model_output = click.option(
    "-o", "--output", metavar="MODEL", required=True, help="A .tally, .arpa(.gz) or .klm file."
)
row_format = click.option(
    "--format",
    type=click.Choice(["tsv", "csv", "jsonl"]),
    help="By default from the file's name, else TSV.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
encoding = click.option("--encoding", metavar="NAME", default="UTF-8", help="If not UTF-8.")
field = click.option(
    "--field",
    metavar="NAME",
    multiple=True,
    callback=one_or_several,
    help="The column that has the text, such as body or meta.text; '' for plain text. "
    "Repeat it for several columns.",
)
input_format = click.option(
    "--input-format",
    metavar="NAME",
    help="text, jsonl, csv, tsv, parquet, kaldi, conllu or counts, if the name does not say which.",
)
skip_bad_rows = click.option("--skip-bad-rows", is_flag=True, help="Count broken rows, and go on.")
threads = click.option("--threads", metavar="N", type=int, help="By default, one for each core.")
tokenizer = _tokenizer("By default, whitespace.")
lab_tokenizer = _tokenizer("By default, words.")
model_tokenizer = _tokenizer("For a model that does not record its own.")
# Not flag_value=False with default=True, which Click 8.3.0 to 8.3.2 read as always given.
verify = click.option(
    "--no-verify", "verify", is_flag=True, callback=lambda context, parameter, given: not given,
    help="Skip a native model's checksum.",
)  # fmt: skip
dev = click.option("--dev", metavar="FILE", help="Text to fit parameters on. It is never counted.")
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on a Dask cluster; 'local' starts one here."
)
memory = click.option(
    "--memory", metavar="SIZE", help="Such as 600M. By default, what is available."
)
temp_dir = click.option(
    "--temp-dir",
    metavar="DIR",
    help="For what memory cannot hold. By default, the output's folder.",
)


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


reading = together(encoding, field, input_format, skip_bad_rows)
resources = together(threads, memory, temp_dir)
packing = together(
    click.option(
        "--compact", is_flag=True, help="A far smaller .tally file, with the same scores."
    ),
    click.option("--bits", type=int, metavar="N", help="Compact, and rounded to 4 to 16 bits."),
)
