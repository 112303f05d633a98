"""`tallygram lab`."""

import os
from typing import Annotated

from typer import Argument, Option

from tallygram.cli import options
from tallygram.cli.terminal import progress_bar, show, show_figures
from tallygram.errors import OptionError, TallygramError, notify

COURSE_FILES = ("train_LM.txt", "test_LM.txt")


def _files(train: str | None, test: str | None) -> tuple[str, str]:
    from tallygram.lab import SAMPLE_FILES

    if train is not None:
        if test is None:
            raise OptionError("give both files, TRAIN and TEST, or neither")
        return train, test
    present = [name for name in COURSE_FILES if os.path.exists(name)]
    if len(present) == 2:
        notify(f"Using {' and '.join(COURSE_FILES)} from this folder.")
        return COURSE_FILES
    if present:
        (absent,) = set(COURSE_FILES) - set(present)
        raise TallygramError(
            f"{present[0]} is in this folder, but {absent} is not. "
            "Put it here too, or name both files: tallygram lab TRAIN TEST"
        )
    notify(
        f"No {' or '.join(COURSE_FILES)} in this folder: using the bundled sample of "
        "model-written dialogues. For your own files: tallygram lab TRAIN TEST"
    )
    return SAMPLE_FILES


def lab(
    train: Annotated[
        str | None, Argument(help="By default train_LM.txt, or else a sample.")
    ] = None,
    test: Annotated[str | None, Argument(help="By default test_LM.txt, or else a sample.")] = None,
    sentences: Annotated[
        str | None, Option(metavar="FILE", help="Write each test sentence with both perplexities.")
    ] = None,
    row_format: options.RowFormat = None,
    explain: Annotated[
        str | None, Option(metavar="SENTENCE", help="Show each factor as a fraction of counts.")
    ] = None,
    as_json: options.Json = False,
    tokenizer: Annotated[
        str | None, Option(metavar="NAME", help=f"{options.TOKENIZERS}  [default: words]")
    ] = None,
    encoding: options.Encoding = "UTF-8",
    threads: options.Threads = None,
) -> None:
    """The course assignment: add-one unigram against add-one bigram."""
    from tallygram import tables
    from tallygram.files import check_output
    from tallygram.lab import run
    from tallygram.lab.wording import describe, describe_explanation

    files = _files(train, test)
    if sentences is not None:
        check_output(sentences, [*files, *options.tokenizer_files(tokenizer)])
        tables.row_format(sentences, row_format)
    if sentences == "-" and (as_json or explain is not None):
        raise OptionError("--sentences - takes all of standard output. Name a file instead.")
    with progress_bar():
        result = run(*files, tokenizer=tokenizer, encoding=encoding, threads=threads)
    explanation = None if explain is None else result.explain(explain)
    if sentences is not None:
        result.sentences.save(sentences, row_format)
    if as_json:
        show_figures(result.to_dict() | ({"explanation": explanation} if explanation else {}), True)
    elif explanation:
        show(describe_explanation(result, explanation))
    elif sentences != "-":
        show(describe(result))
