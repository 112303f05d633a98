"""`tallygram perplexity` and `tallygram score`."""

import sys

from tallygram.cli import options
from tallygram.cli.terminal import progress_bar, show_figures


def perplexity(
    model: options.Model,
    texts: options.Texts,
    as_json: options.Json = False,
    tokenizer: options.ModelTokenizer = None,
    encoding: options.Encoding = "UTF-8",
    threads: options.Threads = None,
    verify: options.Verify = True,
) -> None:
    """Print a model's perplexity on a whole text."""
    import tallygram

    with progress_bar():
        loaded = tallygram.load(model, tokenizer=tokenizer, verify=verify, threads=threads)
        summary = loaded.summarize(options.paths(texts), encoding=encoding, threads=threads)
    show_figures(summary.to_dict(), as_json)


def score(
    model: options.Model,
    texts: options.Texts,
    output: options.RowOutput = "-",
    row_format: options.RowFormat = None,
    tokenizer: options.ModelTokenizer = None,
    encoding: options.Encoding = "UTF-8",
    threads: options.Threads = None,
    verify: options.Verify = True,
) -> None:
    """Write a row for each sentence."""
    import tallygram
    from tallygram.files import check_output

    check_output(output, [model, *options.tokenizer_files(tokenizer)])
    with progress_bar(output != "-" or not sys.stdout.isatty()):
        loaded = tallygram.load(model, tokenizer=tokenizer, verify=verify, threads=threads)
        loaded.write_scores(
            options.paths(texts), output, format=row_format, encoding=encoding, threads=threads
        )
