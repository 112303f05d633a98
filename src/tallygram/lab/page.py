"""What the lab's report holds."""

from typing import Any

from tallygram.comparison import illustrations, wording
from tallygram.comparison.grid import Cell, Grid, filtered_notices
from tallygram.comparison.language import say
from tallygram.comparison.measuring import TokenizedTest
from tallygram.comparison.pages import results_table, settings_of
from tallygram.comparison.report import Page, ResultTable
from tallygram.comparison.report.formulas import formulas_for
from tallygram.comparison.result import figures_of_grid
from tallygram.lab.wording import FORMULAS, table, verdict
from tallygram.rows.table import Table
from tallygram.text.blocks import Block
from tallygram.training.smoothing.method import Parameters
from tallygram.training.trainer import Trainer

HIGHEST_ORDER = 3  # One beyond the assignment shows where each method is heading.
_METHODS = ("add-one", "kneser-ney")
_SEED = 0
_REMARKS = {
    "unigram": "N training words, V distinct ones. A sentence of m words has m events.",
    "bigram": "A sentence of m words has m + 1 events, with its end marker. The assignment's "
    "figure is the arithmetic mean of the sentences' perplexities.",
}


def lab_page(lab: dict[str, Any], sentences: Table, trainer: Trainer) -> Page:
    texts = "\0".join(sentences["text"]).encode()
    block = Block(lab["test"], texts, 1, len(sentences), item_lines=sentences["line"])
    test = TokenizedTest.read(block.name, [block], trainer.tokenizer, trainer.text.vocabulary)
    grid, in_train = Grid(trainer, test, Parameters()), sentences["in_train"]
    cells = [Cell(name, order) for name in _METHODS for order in range(1, HIGHEST_ORDER + 1)]
    with filtered_notices(lambda record: False):  # The page lists the discounts in use.
        measured = dict(zip(cells, grid.measure(cells, keep_tokens=True), strict=True))
    figures = figures_of_grid(lab["train"], test, [*measured.values()], in_train, _SEED)
    own = [measured[Cell(*c)] for c in (("add-one", 1), ("add-one", 2), ("kneser-ney", 2))]
    names = {model: say("the assignment's {model}", model=say(model)) for model in FORMULAS}
    pair = {names[m]: sentences[f"{m}_perplexity"] for m in FORMULAS}
    charts = [
        illustrations.by_order(figures),
        illustrations.learning_curve(grid, own, _SEED),
        illustrations.by_sentence(say("Unigram against bigram"), pair, in_train),
    ]
    notes = wording.notes(figures)
    if skipped := lab["test_sentences_without_words"]:
        notes.append(
            say("Test sentences left out because they have no words: {count:,}.", count=skipped)
        )
    caption = say(
        "The assignment's perplexity is a mean over sentences. The comparable one is over the "
        "whole text, with every model predicting the same events."
    )
    return Page(
        title=say("Unigram against bigram"),
        facts=wording.facts(figures),
        verdict=verdict(lab),
        tables=[
            ResultTable(*table(lab), caption),
            results_table(figures, also=()),
        ],
        notes=notes,
        charts=[chart for chart in charts if chart],
        disagreements=illustrations.disagreements(test, own[:2]),
        formulas=[
            *((names[m], text, say(_REMARKS[m])) for m, text in FORMULAS.items()),
            *formulas_for(_METHODS),
        ],
        settings=settings_of(figures),
    )
