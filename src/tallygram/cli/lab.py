"""`tallygram lab`."""

import os
from typing import Any

import click

from tallygram.cli import options
from tallygram.cli.compare import html
from tallygram.cli.explain import language
from tallygram.cli.terminal import progress_bar, show, show_figures
from tallygram.cli.train import min_count
from tallygram.runtime.errors import OptionError, TallygramError, notify

COURSE_FILES = ("train_LM.txt", "test_LM.txt")


def _files(train: str | None, test: str | None) -> tuple[str, ...]:
    from tallygram.lab import SAMPLE_FILES
    from tallygram.runtime.language import say

    if train is not None:
        if test is None:
            raise OptionError("give both files, TRAIN and TEST, or neither")
        return train, test
    present = [name for name in COURSE_FILES if os.path.exists(name)]
    if len(present) == 2:
        notify(say("Using train_LM.txt and test_LM.txt from this folder."))
        return COURSE_FILES
    if present:
        (absent,) = set(COURSE_FILES) - set(present)
        incomplete = (
            "{present} is in this folder, but {absent} is not. "
            "Put it here too, or name both files: tallygram lab TRAIN TEST"
        )
        raise TallygramError(say(incomplete, present=present[0], absent=absent))
    notify(
        say(
            "No train_LM.txt or test_LM.txt in this folder: using the bundled sample of "
            "model-written dialogues. For your own files: tallygram lab TRAIN TEST"
        )
    )
    return SAMPLE_FILES


@click.command()
@click.argument("train", required=False)
@click.argument("test", required=False)
@click.option(
    "--sentences",
    metavar="FILE",
    help="Write each test sentence to this file, with its unigram and bigram perplexities.",
)
@options.row_format
@click.option(
    "--explain",
    metavar="SENTENCE",
    help="Show each probability of this sentence as a fraction of counts, under both models.",
)
@click.option(
    "--check",
    metavar="FIGURE",
    help="Give a perplexity from your own code, with all its digits, to find which "
    "differences from the assignment would produce it.",
)
@html
@language
@options.as_json
@options.lab_tokenizer
@min_count
@options.reading
@options.threads
def lab(
    train: str | None,
    test: str | None,
    sentences: str | None,
    format: str | None,
    explain: str | None,
    as_json: bool,
    **how: Any,
) -> None:
    """Do the course assignment: compare add-one unigram and bigram models.

    It trains both models on TRAIN, and prints their perplexities on TEST. Without arguments, it
    uses train_LM.txt and test_LM.txt from this folder, or else a small bundled sample.
    """
    from tallygram.lab import run
    from tallygram.lab.check import describe_check
    from tallygram.runtime.files import check_output
    from tallygram.runtime.language import speaking
    from tallygram.text.tokenizers import tokenizer_files

    click.get_current_context().with_resource(speaking(how["language"]))
    train, test = _files(train, test)
    if sentences is not None:
        check_output(sentences, [train, test, *tokenizer_files(how["tokenizer"])])
    is_question = explain is not None or how["check"] is not None
    outputs = [path for path in (sentences, how["html"]) if path is not None]
    if len({*map(os.path.realpath, outputs)}) < len(outputs):
        raise OptionError("--sentences and --html name the same output. Give each its own.")
    if "-" in outputs and (as_json or is_question):
        raise OptionError(
            "the output named - takes all of standard output, so --json, --explain and --check "
            "cannot print there too. Name a file instead."
        )
    with progress_bar():
        result = run(train, test, explain=explain, **how)
    if sentences is not None:
        result.sentences.save(sentences, format)
    if as_json:
        show_figures(result.to_dict(), True)
    elif is_question:
        sentences_asked = [] if explain is None else result.explanations(explain)
        answers = [repr(each) for models in sentences_asked for each in models.values()]
        answers += [describe_check(result.figures)] if "check" in result.figures else []
        show("\n\n".join(answers))
    elif "-" not in outputs:
        show(repr(result))
