"""Arguments and options that several commands share."""

import os
from collections.abc import Callable
from glob import glob
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from tallygram.errors import OptionError

Number = TypeVar("Number")

Model = Annotated[str, Argument(metavar="MODEL", help="A .tally, ARPA or KenLM probing file.")]
Texts = Annotated[
    list[str], Argument(metavar="TEXT...", help="Files, compressed or not; - for standard input.")
]
ModelOutput = Annotated[
    str, Option("-o", "--output", metavar="MODEL", help="A name that ends in .tally or .arpa(.gz).")
]
RowOutput = Annotated[str, Option("-o", "--output", metavar="FILE", help="Where the rows go.")]
RowFormat = Annotated[
    str | None,
    Option("--format", metavar="tsv|csv|jsonl", help="By default from the file's name, else TSV."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Encoding = Annotated[str, Option(metavar="NAME", help="The encoding of the text.")]
Threads = Annotated[int | None, Option(metavar="N", help="By default, one for each core.")]
TOKENIZERS = "whitespace, words, chars, jieba, sentencepiece:FILE or ccnet:FILE."
Tokenizer = Annotated[
    str | None, Option(metavar="NAME", help=f"{TOKENIZERS}  [default: whitespace]")
]
ModelTokenizer = Annotated[
    str | None,
    Option(metavar="NAME", help=f"For a model that does not record its own: {TOKENIZERS}"),
]
Verify = Annotated[bool, Option(help="Check a native model's checksum when opening it.")]
Dev = Annotated[
    str | None, Option(metavar="FILE", help="Text to fit parameters on. It is never counted.")
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on a Dask cluster; 'local' starts one on this machine."),
]


def comma_list(option: str, text: str | None, kind: Callable[[str], Number]) -> list[Number] | None:
    try:
        return None if text is None else [kind(part.strip()) for part in text.split(",")]
    except ValueError:
        raise OptionError(
            f"{option}: {text!r} is not a list of numbers with commas between"
        ) from None


def tokenizer_files(tokenizer: str | None) -> list[str]:
    """The file that a tokenizer reads is an input too."""
    return [file] if (file := (tokenizer or "").partition(":")[2]) else []


def paths(names: list[str]) -> list[Path]:
    """Expand patterns that the shell did not: on Windows, or quoted because they match so many."""
    found = (
        sorted(glob(name, recursive=True)) if not os.path.lexists(name) else [] for name in names
    )
    return [
        Path(path) for name, matches in zip(names, found, strict=True) for path in matches or [name]
    ]
