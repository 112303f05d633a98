"""The course assignment: add-one unigram against add-one bigram. Start with `run`."""

from __future__ import annotations  # so that help() shows Text, and not all that it stands for

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from tallygram.comparison import report
from tallygram.comparison.grid import Cell, Grid
from tallygram.comparison.measuring import TokenizedTest
from tallygram.lab.assignment import Training, do_assignment
from tallygram.lab.wording import FORMULAS, describe, table, verdict
from tallygram.rows.reading.records import Reading
from tallygram.rows.reading.sources import Source, Text
from tallygram.rows.tables import Table
from tallygram.runtime.arrays import Ids
from tallygram.runtime.display import html_table, printable
from tallygram.runtime.errors import TallygramError, option
from tallygram.runtime.files import PathLike
from tallygram.runtime.language import say, speaking
from tallygram.runtime.notices import each_notice_at_most
from tallygram.runtime.resources import Resources
from tallygram.runtime.workers import Workers
from tallygram.text.blocks import Block
from tallygram.training.smoothing.method import Parameters
from tallygram.training.trainer import open_trainer

SAMPLE_FILES = tuple(
    str(Path(__file__).with_name("sample") / f"{n}.txt") for n in ("train", "test")
)

_REPORT_ORDER = 3  # One order beyond the assignment shows where each method is heading.
_SEED = 0
_REMARKS = {
    "unigram": "N training words, V distinct ones. A sentence of m words has m events.",
    "bigram": "A sentence of m words has m + 1 events, with its end marker. The assignment's "
    "figure is the arithmetic mean of the sentences' perplexities.",
}


@dataclass(frozen=True)
class LabResult:
    """What `run` found. Print it, show it in Jupyter, or call `to_dict` or `to_pandas`."""

    figures: dict[str, Any]
    sentences: Table  # each test sentence that has words, with both perplexities
    training: Training
    read: Callable[..., TokenizedTest]  # splits a text as the training text was split
    language: str

    def to_dict(self) -> dict[str, Any]:
        with speaking(self.language):
            return {**self.figures, "verdict": " ".join(verdict(self.figures))}

    def to_pandas(self) -> Any:
        return self.sentences.to_pandas()

    def explain(self, text: str) -> list[dict[str, Any]]:
        """For each sentence of the text, every factor of both models as a fraction of counts."""
        explained = []
        test = self.read(option("explain"), Source([], [text], Reading()).blocks())
        for start, end in pairwise(test.corpus.offsets):
            if end - start > 2:
                tokens, ids = test.tokens[start:end].tolist(), test.corpus.ids[start:end]
                explained.append(self._explain(tokens, ids))
        if not explained:
            raise TallygramError(
                f"{option('explain')}: that sentence has no words, so it has no perplexity"
            )
        return explained

    def _explain(self, tokens: list[str], ids: Ids) -> dict[str, Any]:
        training, events = self.training, self.training.events(ids)
        counts = events.count.tolist(), events.context_count.tolist(), events.pair_count.tolist()
        rows = list(zip(tokens, tokens[1:], *counts, strict=False))
        unigram = [
            {"word": word, "count": count, "numerator": count + 1,
             "denominator": training.words + training.types}
            for _, word, count, _, _ in rows[:-1]
        ]  # fmt: skip
        bigram = [
            {"word": word, "context": context, "count": count, "context_count": context_count,
             "numerator": count + 1, "denominator": context_count + training.types + 1}
            for context, word, _, context_count, count in rows
        ]  # fmt: skip
        first, second = (float(values[0]) for values in training.perplexities(events))
        return {
            "tokens": tokens[1:-1],
            "unigram": {"factors": unigram, "perplexity": first},
            "bigram": {"factors": bigram, "perplexity": second},
        }

    def __repr__(self) -> str:
        with speaking(self.language):
            return printable(describe(self.figures, self.sentences))

    def _repr_html_(self) -> str:
        with speaking(self.language):
            header, *rows = table(self.figures)
            paragraphs = [[paragraph] for paragraph in verdict(self.figures)]
            return html_table(header, rows) + html_table([say("verdict")], paragraphs)


def run(
    train: Text,
    test: Text,
    *,
    tokenizer: str | None = None,
    explain: str | None = None,
    html: PathLike | None = None,
    encoding: str = "UTF-8",
    field: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    language: str = "en",
) -> LabResult:
    """Train an add-one unigram model and an add-one bigram model, and say which is better.

    Parameters
    ----------
    train, test : path, list of Path, or iterable of sentences
        The texts, as `tallygram.train` takes them.
    tokenizer : str, default "words"
        How text is split into tokens. The default is the assignment's own preprocessing.
    explain : str, optional
        A sentence whose factors are added to the figures, under "explanation".
    html : path, optional
        Write a report with charts to this file, whose name must end in .html.
    encoding : str, default "UTF-8"
        The encoding of the text files.
    field : str, optional
        The column that has the text, if the files are tables.
    skip_bad_rows : bool, default False
        Count a table's broken rows and go on, instead of raising an error.
    threads : int, optional
        By default, one for each core.
    language : {"en", "zh"}, default "en"
        The language of the printed result and of the report.

    Returns
    -------
    LabResult
        Print it for the figures and a verdict. `to_dict()` has the figures, and `to_pandas()` a row
        for each test sentence.

    Examples
    --------
    The unigram model gives "a" the probability (2 + 1) / (4 + 3), so its perplexity is 7 / 3.

    >>> from tallygram import lab
    >>> result = lab.run(["a b", "a c"], ["a"])
    >>> round(result.to_dict()["unigram"]["mean_sentence_perplexity"], 4)
    2.3333
    """
    reading, resources = Reading(encoding, field, skip_bad_rows), Resources(Workers.choose(threads))
    train_source, test_source = Source.of(train, reading), Source.of(test, reading)
    report.check_inputs([*train_source.paths, *test_source.paths], tokenizer, html)
    thresholds = [0] * (2 if html is None else _REPORT_ORDER)
    with (
        speaking(language),
        open_trainer(
            train_source, thresholds, tokenizer, default_tokenizer="words", resources=resources
        ) as trainer,
    ):
        text = trainer.text
        read = partial(TokenizedTest.read, tokenizer=trainer.tokenizer, vocabulary=text.vocabulary)
        grid = Grid(trainer, read(test_source.name, test_source.blocks()), Parameters())
        training = Training(text.frequencies, trainer.counts.up_to(2).whole())
        figures, sentences = do_assignment(grid, training, test_source.name)
        result = LabResult(
            {"train": train_source.name, **figures}, sentences, training, read, language
        )
        if explain is not None:
            result.figures["explanation"] = result.explain(explain)
        if html is not None:
            names = report.file_names(train=train_source, test=test_source)
            report.save(html, _page(result, grid, names))
    return result


def _page(result: LabResult, grid: Grid, names: dict[str, Any]) -> report.Page:
    """The report of a comparison of add-one and Kneser-Ney, with the assignment's parts on top."""
    # The comparison leaves out the sentences without words, as the assignment's figures do.
    texts, lines = result.sentences["text"], result.sentences["line"]
    block = Block(names["test"], "\0".join(texts).encode(), 1, len(texts), item_lines=lines)
    grid = replace(grid, test=result.read(block.name, [block]))
    cells = [Cell(name, n + 1) for name in ("add-one", "kneser-ney") for n in range(_REPORT_ORDER)]
    with each_notice_at_most(0):  # The notices are about discounts, which the page lists.
        measured = grid.measure(cells)
    unigram, bigram, _, _, kneser_ney_bigram, _ = measured
    figures = names | grid.figures(measured, _SEED)
    labels = {model: say("the assignment's {model}", model=say(model)) for model in FORMULAS}
    pair = {labels[model]: result.sentences[f"{model}_perplexity"] for model in FORMULAS}
    title = say("Unigram against bigram")
    charts = [
        report.by_order(figures),
        report.learning_curve(grid, [unigram, bigram, kneser_ney_bigram], _SEED),
        report.by_sentence(title, pair, grid.in_train),
    ]
    page = report.page_of(figures, charts, report.disagreements(grid.test, [unigram, bigram]), ())
    page.update(title=title, verdict=verdict(result.figures))
    caption = say(
        "The assignment's perplexity is a mean over sentences. The comparable one is over the "
        "whole text, with every model predicting the same events."
    )
    page["tables"].insert(0, (caption, table(result.figures)))
    page["formulas"][:0] = [(labels[m], FORMULAS[m], say(_REMARKS[m])) for m in FORMULAS]
    if skipped := result.figures["test_sentences_without_words"]:
        page["notes"].append(
            say("Test sentences left out because they have no words: {count:,}.", count=skipped)
        )
    return page
