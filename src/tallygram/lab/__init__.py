"""The course assignment: add-one unigram against add-one bigram. Start with `run`."""

from __future__ import annotations  # so that help() shows Text, and not all that it stands for

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from tallygram.api.arguments import documented
from tallygram.comparison import report
from tallygram.comparison.grid import Cell, Grid
from tallygram.comparison.measuring import TokenizedTest
from tallygram.explanation.result import Explanation
from tallygram.explanation.steps import explained_tokens, steps_from_counts
from tallygram.lab.assignment import do_assignment
from tallygram.lab.check import check_figure, parse_figure
from tallygram.lab.preprocessing import Preprocessor
from tallygram.lab.wording import FORMULAS, describe, table, verdict
from tallygram.rows.reading.records import Field, Reading
from tallygram.rows.sources import Source, Text
from tallygram.rows.table import Table
from tallygram.runtime.display import html_table, printable
from tallygram.runtime.errors import OptionError, TallygramError, option
from tallygram.runtime.files import PathLike
from tallygram.runtime.language import say, speaking
from tallygram.runtime.notices import each_notice_at_most
from tallygram.runtime.resources import Resources
from tallygram.runtime.workers import Workers
from tallygram.text.blocks import Block
from tallygram.text.vocabulary import EOS
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.additive import AddK
from tallygram.training.smoothing.method import Parameters
from tallygram.training.trainer import open_trainer
from tallygram.training.word_choice import WordChoice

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
    """What `run` found. Print it, or show it in Jupyter, for the figures and a verdict.

    Attributes
    ----------
    sentences : Table
        Each test sentence that has words, with its unigram and bigram perplexities.

    Examples
    --------
    >>> result = tallygram.lab.run(["a b", "a c"], ["a"])
    >>> result.to_dict()["train_words"], len(result.to_pandas())
    (4, 1)
    >>> round(result.explain("a")[0]["unigram"]["perplexity"], 4)
    2.3333
    >>> sorted(next(result.explanations("a")))
    ['bigram', 'unigram']
    """

    figures: dict[str, Any]
    sentences: Table
    levels: list[Level]  # the counts of unigrams and bigrams in training
    read: Callable[..., TokenizedTest]  # splits a text as the training text was split
    language: str

    def to_dict(self) -> dict[str, Any]:
        """Give the figures and the verdict, as `tallygram lab --json` prints them.

        Returns
        -------
        dict
        """
        with speaking(self.language):
            return {**self.figures, "verdict": " ".join(verdict(self.figures))}

    def to_pandas(self) -> Any:
        """Give `sentences` as a data frame.

        Returns
        -------
        pandas.DataFrame
        """
        return self.sentences.to_pandas()

    def explanations(self, text: str) -> Iterator[dict[str, Explanation]]:
        """Show both models' arithmetic for each sentence of a text, in a form to print.

        Parameters
        ----------
        text : str
            One or more sentences. Those without words are left out.

        Returns
        -------
        iterator of dict
            For each sentence, an `Explanation` under "unigram" and another under "bigram".
        """
        test = self.read(option("explain"), Source.of([text], is_corpus=False).blocks())
        if not (spans := [span for span in pairwise(test.corpus.offsets) if np.ptp(span) > 2]):
            raise TallygramError(
                f"{option('explain')}: that sentence has no words, so it has no perplexity"
            )
        unigrams, types = self.levels[0], self.figures["train_types"]
        # The assignment's unigram model neither counts nor predicts </s>.
        words_only = replace(unigrams.as_top(), counts=unigrams.counts * (unigrams.word != EOS))

        def explained(model: str, levels: list[Level], outcomes: int, part: slice) -> Explanation:
            uniform = np.full(len(unigrams), 1 / outcomes)
            steps_of = partial(steps_from_counts, AddK(1, outcomes), levels, uniform, [0, 0])
            tokens = explained_tokens(
                test.tokens[part], test.corpus.ids[part], len(levels), steps_of
            )
            with speaking(self.language):
                sizes = "N = {train_words} training words, V = {train_types} distinct ones"
                about = [
                    f"{say(model).capitalize()}: {FORMULAS[model]}",
                    say(sizes, **self.figures),
                ]
            return Explanation(tokens, about, self.language)

        for start, end in spans:
            yield {
                "unigram": explained("unigram", [words_only], types, slice(start, end - 1)),
                "bigram": explained("bigram", self.levels, types + 1, slice(start, end)),
            }

    def explain(self, text: str) -> list[dict[str, Any]]:
        """Give both models' probabilities for each sentence of a text, as plain data.

        Parameters
        ----------
        text : str
            One or more sentences. Those without words are left out.

        Returns
        -------
        list of dict
            For each sentence, its `tokens`, and under "unigram" and "bigram" that model's `factors`
            and `perplexity`.
        """
        sentences: list[dict[str, Any]] = []
        for models in self.explanations(text):
            sentences.append({"tokens": [token["token"] for token in models["unigram"].tokens]})
            for model, explanation in models.items():
                factors = [
                    {"word": token["token"], "context": token["context"], **token["steps"][0]}
                    for token in explanation.tokens
                ]
                sentences[-1][model] = {"factors": factors, "perplexity": explanation.perplexity}
        return sentences

    def __repr__(self) -> str:
        with speaking(self.language):
            return printable(describe(self.figures, self.sentences))

    def _repr_html_(self) -> str:
        with speaking(self.language):
            header, *rows = table(self.figures)
            paragraphs = [[paragraph] for paragraph in verdict(self.figures)]
            return html_table(header, rows) + html_table([say("verdict")], paragraphs)


@documented
def run(
    train: Text,
    test: Text,
    *,
    tokenizer: str | None = None,
    min_count: int = 1,
    explain: str | None = None,
    check: str | float | None = None,
    html: PathLike | None = None,
    encoding: str = "UTF-8",
    field: Field = None,
    input_format: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    language: str = "en",
) -> LabResult:
    """Train an add-one unigram model and an add-one bigram model, and say which is better.

    Parameters
    ----------
    train : path, list of Path, or iterable of sentences
        The training text, in any form that `tallygram.train` takes.
    test : path, list of Path, or iterable of sentences
        The test text, on which the perplexities are measured.
    tokenizer : str, default "words"
        How text is split into tokens. The default is the assignment's own preprocessing.
    min_count : int, default 1
        Words seen fewer times than this in training become <unk>, which is then one of the V words.
    explain : str, optional
        A sentence whose factors are added to the figures, under "explanation".
    check : str or float, optional
        A perplexity from your own code. The differences from the assignment that would give it
        are added to the figures, under "check". Give all its digits: a string keeps final zeros.
    html : path, optional
        Write a report with charts to this file, whose name must end in .html.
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
    reading = Reading(encoding, field, skip_bad_rows, input_format)
    resources = Resources(Workers.choose(threads))
    if check is not None and isinstance(train, Iterator):
        train = list(train)  # The check reads the training text again.
    train_source, test_source = Source.of(train, reading), Source.of(test, reading)
    report.check_inputs([*train_source.paths, *test_source.paths], tokenizer, html)
    figure = None if check is None else parse_figure(check)
    is_as_set = tokenizer in (None, "words") and min_count == 1
    if figure and not (is_as_set and all(file.stamp for file in train_source.paths)):
        raise OptionError(
            f"{option('check')} works only with the assignment's own settings, and reads the "
            f"training text twice. Leave out {option('tokenizer')} and {option('min_count')}, and "
            "name a file, not a pipe."
        )
    thresholds = [0] * (2 if html is None else _REPORT_ORDER)
    with (
        speaking(language),
        open_trainer(
            train_source,
            thresholds,
            tokenizer,
            default_tokenizer="words",
            words=WordChoice(min_count=min_count),
            resources=resources,
        ) as trainer,
    ):
        text = trainer.text
        read = partial(TokenizedTest.read, tokenizer=trainer.tokenizer, vocabulary=text.vocabulary)
        grid = Grid(trainer, read(test_source.name, test_source.blocks()), Parameters())
        levels = trainer.counts.up_to(2).whole()
        figures, sentences = do_assignment(grid, test_source.name)
        result = LabResult(
            {"train": train_source.name, **figures}, sentences, levels, read, language
        )
        if explain is not None:
            result.figures["explanation"] = result.explain(explain)
        if figure:
            texts = Source.of(train, reading).blocks(), (block for block, *_ in grid.test.parts)
            result.figures["check"] = check_figure(figure, Preprocessor(texts), trainer.workers)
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
