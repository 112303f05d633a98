"""The arguments that many calls share: what they mean, and how a text is opened with them."""

import inspect
import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

from tallygram.rows.reading.records import Reading
from tallygram.rows.sources import Source, Text
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import PathLike, url_of

Function = TypeVar("Function", bound=Callable[..., Any])

_SHARED = """
text : path, list of Paths, list of sentences, or table
    A string names a file, a folder or a URL. In a list, a sentence is a string or a list of
    tokens. A table is a pandas data frame, an Arrow table or a `datasets.Dataset`.
output : str or Path, optional
    Write the result to this file, whose ending chooses the format.
output_dir : str or Path, optional
    Write a file in this folder for each input file. A rerun skips those that are finished.
format : {"tsv", "csv", "jsonl", "parquet"}, optional
    The format of the rows that are written. By default, the output's ending chooses it.
prefix : str
    Text to put before the names of the new columns.
bos : bool
    Whether each text starts a sentence, so that its first word follows <s>.
eos : bool
    Whether each text ends a sentence, so that </s> is predicted after its last word.
cache : bool
    Raise the probability of words that have occurred in the text so far: in the same item or row,
    or in the same plain-text file.
against : LanguageModel, optional
    A model of general text. Documents then rank by how much better this model fits them
    (Moore-Lewis selection).
tokenizer : str, optional
    How text is split into tokens, such as "whitespace", "words" or "chars".
vocabulary : path or iterable of str, optional
    The words that the model knows. A file has them in its first column. Others become <unk>.
max_vocabulary : int, optional
    Keep only this many of the most frequent words. Others become <unk>.
min_count : int, default 1
    Words seen fewer times than this in training become <unk>.
k : float, optional
    What "add-k" adds to each count. By default it is fitted.
discount : float, optional
    What "absolute" and "kneser-ney-single" subtract from each count. By default it is estimated.
compact : bool
    Make a .tally file much smaller, with the same scores.
bits : int, optional
    Make a .tally file compact, and also round each probability to this many bits, from 4 to 16.
encoding : str
    The encoding of the files that are read.
field : str or list of str, optional
    The columns of a table that hold the text. By default "text". Give "" for plain text.
input_format : str, optional
    The format of the input files: "text", "jsonl", "csv", "tsv", "parquet", "kaldi", "conllu" or
    "counts". By default, each file's ending chooses it.
skip_bad_rows : bool
    Leave out the broken rows of a table and count them, instead of stopping.
threads : int, optional
    How many threads to use. By default, one for each core.
memory : str or int, optional
    The most memory to use, such as "2G". What does not fit goes into temporary files.
temp_dir : str or Path, optional
    The folder for temporary files. By default the output's, or else the system's.
client : distributed.Client, optional
    Do the work on this Dask cluster.
"""


def _entries(text: str) -> dict[str, str]:
    return {entry[1]: entry[0] for entry in re.finditer(r"(?m)^(\w+) : .*\n(?:    .*\n)+", text)}


def documented(function: Function) -> Function:
    """Complete a docstring's "Parameters" with the shared ones, in the order of the signature."""
    start, rule, rest = inspect.cleandoc(function.__doc__ or "").partition(
        "Parameters\n----------\n"
    )
    own, _, end = f"\n{rest}".partition("\n\n")
    entries = _entries(_SHARED) | _entries(f"{own}\n")
    described = (entries.get(name, "") for name in inspect.signature(function).parameters)
    function.__doc__ = f"{start}{rule}{''.join(described)}\n{end}"
    return function


class _NotAPath(TallygramError, FileNotFoundError):
    """Either a mistyped name or a text, so it is caught as either."""


def opened(text: Text, reading: Reading, is_corpus: bool = False) -> Source:
    if isinstance(text, str) and text != "-" and not (os.path.lexists(text) or url_of(text)):
        shown = text if len(text) < 200 else f"{text[:40]}..."
        raise _NotAPath(
            f"there is no file {shown!r}. A string is a path here. To give the text itself, pass "
            "a list of documents, as in [text]."
        )
    return Source.of(text, reading, is_corpus)


def files_among(*arguments: object) -> list[PathLike]:
    """For arguments that may each be a file, or else the thing itself."""
    return [each for each in arguments if isinstance(each, str | os.PathLike)]
