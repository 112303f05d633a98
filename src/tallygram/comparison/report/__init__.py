"""The report: one HTML page with tables, charts and shaded sentences, and no script.

A page is a dict of what templates/page.html shows.
"""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from tallygram import __version__
from tallygram.comparison import wording
from tallygram.comparison.grid import Cell, Grid
from tallygram.comparison.measuring import Measurement, TokenizedTest
from tallygram.comparison.report.charts import Chart, chart
from tallygram.comparison.wording import LABELS, Figures
from tallygram.rows.sources import Source, listed_names
from tallygram.runtime.arrays import Flags, Floats
from tallygram.runtime.display import printable
from tallygram.runtime.errors import OptionError, import_extra, option
from tallygram.runtime.files import PathLike, check_output, extension, open_output
from tallygram.runtime.language import say, spoken
from tallygram.tasks.evaluation import bits_of, perplexity_of
from tallygram.text.tokenizers import tokenizer_files
from tallygram.text.vocabulary import UNK
from tallygram.training.smoothing import METHODS, smoothing_named
from tallygram.training.smoothing.method import TEXTBOOK, UNIFORM, notation

Page = dict[str, Any]

_SENTENCES_SHOWN = 6
_TOKENS_SHOWN = 80
_PERPLEXITY = "2^(−Σ log₂ p(w | h) / (words + sentences))"
_EVENTS = (
    "The end marker </s> is predicted, and an unknown word scores as <unk>. A word's surprisal is "
    "−log₂ p(w | h), in bits. K is the number of tokens that a model can predict."
)


def check_inputs(paths: Sequence[PathLike], tokenizer: str | None, html: PathLike | None) -> None:
    """Refuse, before any work is done, inputs or a report that would fail after it."""
    if list(map(str, paths)).count("-") > 1:
        raise OptionError("standard input can be read only once. Name a file for the other text.")
    if html is not None:
        check_output(html, [*paths, *tokenizer_files(tokenizer)])
        # Otherwise `--html *.txt` would destroy a corpus.
        if str(html) != "-" and extension(html) not in (".html", ".htm"):
            raise OptionError(
                f"{option('html')}: {html} does not end in .html. Choose a name that does."
            )
        import_extra("jinja2")


def save(path: PathLike, page: Page) -> None:
    jinja2 = import_extra("jinja2")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_without_controls,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda text: b64encode(text.encode(errors="replace")).decode()
    text = templates.get_template("page.html").render(
        page=page, version=__version__, say=say, language=spoken.get()
    )
    with open_output(path) as stream:
        stream.write(text.encode(errors="replace"))


def _without_controls(value: Any) -> Any:
    """Control characters could reorder the page's text, and an SVG file may not hold them."""
    return printable(value) if type(value) is str else value  # Jinja's own markup is a subclass.


def file_names(**texts: Source | None) -> dict[str, str]:
    """What a report calls these texts. People pass a report on, so it shows no folders."""
    return {
        role: listed_names([Path(each.name).name for each in text])
        for role, text in texts.items()
        if text
    }


# Pages


def page_of(
    figures: Figures,
    charts: Iterable[Chart | None] = (),
    sentences: Sequence[Any] = (),
    also: Sequence[str] = wording.SPELLED,
) -> Page:
    """`sentences` come from `disagreements`. `also` names further figures for the table."""
    caption = say(
        "Lower is better. Each model is set against the best on the same resampled lines."
    )
    drawn = say("sentences" if figures["test_lines"] == 1 else "lines")
    bootstrap = "{resamples:,} resamples of the test's {drawn}, seed {seed}"
    settings = [(say("Bootstrap"), say(bootstrap, drawn=drawn, **figures))]
    if "train" in figures:
        caption += say(" “Unseen only” leaves out the test sentences that are also in training.")
        text = figures.get("dev") or say("a held-out part of the training text")
        settings.append((say("Fitting"), say("where a method needs it, on {text}", text=text)))
    is_textbook = any("textbook" in row["settings"] for row in figures["models"])
    remark = " ".join([notation(), say(_EVENTS), say(TEXTBOOK if is_textbook else UNIFORM)])
    formulas = {"perplexity": ("perplexity", _PERPLEXITY, remark)}
    for row in figures["models"]:
        used = [
            f"{say(name)}: {_rounded(value)}"
            for name, value in row["settings"].items()
            if name not in ("sentences", "words", "textbook")
        ]
        if used:
            settings.append((row["name"], "; ".join(used).replace("_", " ")))
        if row["smoothing"] in METHODS:  # A model from another toolkit names no method.
            method = smoothing_named(row["smoothing"])
            formulas[row["smoothing"]] = row["smoothing"], method.formula, method.remark
    return {
        "title": "Which language model is better?",
        "facts": wording.facts(figures),
        "verdict": [wording.verdict(figures)],
        "tables": [(caption, wording.table(figures, also))],
        "notes": wording.notes(figures),
        "charts": list(filter(None, charts)),
        "disagreements": sentences,
        "formulas": [list(map(say, texts)) for texts in formulas.values()],
        "settings": settings,
    }


def _rounded(value: Any) -> str:
    if isinstance(value, list):
        nested = bool(value) and isinstance(value[0], list)
        return (" | " if nested else " ").join(map(_rounded, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _best_first(measured: list[Measurement]) -> list[Measurement]:
    return sorted((m for m in measured if m.row["rank"]), key=lambda model: model.row["rank"])


def grid_page(figures: Figures, grid: Grid, measured: list[Measurement]) -> Page:
    if not (ranked := _best_first(measured)):
        return page_of(figures)
    best_of_order = {model.row["order"]: model for model in reversed(ranked)}
    leaders = [best_of_order[order] for order in sorted(best_of_order)]
    # The scatter chart shows the best method at orders 1 and 2. Maximum likelihood is the last
    # choice, because it may be finite at one order and not at the other.
    method = next((m.row["smoothing"] for m in ranked if m.row["smoothing"] != "mle"), "mle")
    pair = grid.measure([Cell(method, 1), Cell(method, 2)])
    perplexities = {model.row["name"]: model.sentences.perplexity for model in pair}
    charts = [
        by_order(figures),
        learning_curve(grid, leaders, figures["seed"]),
        by_sentence("Unigram against bigram", perplexities, grid.in_train),
    ]
    return page_of(figures, charts, disagreements(grid.test, ranked))


def saved_page(figures: Figures, measured: list[Measurement], test: TokenizedTest | None) -> Page:
    """Without `test`, the models split it differently, and no sentences are shown."""
    ranked, figure = _best_first(measured), figures["ranked_by"]
    if len(ranked) < 2:
        return page_of(figures)
    pair = {
        f"{place}: {model.row['name']}": getattr(model.sentences, figure)
        for place, model in (("second", ranked[1]), ("first", ranked[0]))
    }
    charts = [by_order(figures), by_sentence("The two leading models", pair, None, figure)]
    sentences = disagreements(test, ranked, spelled=figure != "perplexity") if test else []
    return page_of(figures, charts, sentences)


# Charts and sentences


def by_order(figures: Figures) -> Chart | None:
    figure, points = figures["ranked_by"], dict[str, Any]()
    rows = [row for row in figures["models"] if row["rank"]]
    # A line joins the models of one method. Saved models may have no method on record, or the same
    # method and order twice, and then each stands alone under its name.
    by_method = len({(row["smoothing"], row["order"]) for row in rows}) == len(rows)
    for row in rows:
        label = (by_method and row["smoothing"]) or row["name"]
        points.setdefault(label, []).append((row["order"], row[figure]))
    return chart(
        say("{figure} against order", figure=say(LABELS[figure]).capitalize()),
        say("Lower is better. A line that turns upwards has more context than its method can use."),
        (say("order"), say(LABELS[figure])),
        [(label, sorted(pairs)) for label, pairs in points.items()],
        log_x=False,
    )


def learning_curve(grid: Grid, models: Sequence[Measurement], seed: int) -> Chart | None:
    cells = [Cell(model.row["smoothing"], model.row["order"]) for model in models]
    points = defaultdict(list)
    for row, *_ in chain(*grid.on_less_text(cells, seed), models):
        points[row["name"]].append((row["settings"]["words"], row["perplexity"] or np.inf))
    return chart(
        say("Learning curve"),
        say(
            "Models trained on random shares of the training sentences, all with the whole text's "
            "vocabulary. A line that is still falling would gain from more text."
        ),
        (say("training words"), say("perplexity")),
        points.items(),
    )


def by_sentence(
    title: str, pair: Mapping[str, Floats], in_train: Flags | None, figure: str = "perplexity"
) -> Chart | None:
    """A scatter chart. `pair` maps the names of two models to their figure for each sentence."""
    x, y = pair.values()
    points = np.column_stack([x, y])
    series = {"a test sentence": points}
    if in_train is not None:
        series = {
            say("not in training"): points[~in_train],
            say("also in training"): points[in_train],
        }
    caption = say(
        "Each dot is a sentence's {figure} under two models. Below the diagonal, the model on "
        "the vertical axis predicts it better: {below:,} of {count:,} sentences.",
        figure=say(LABELS[figure]),
        below=np.sum(y < x),
        count=len(x),
    )
    return chart(title, caption, pair, series.items(), is_scatter=True)


def disagreements(
    test: TokenizedTest, models: Sequence[Measurement], spelled: bool = False
) -> list[Any]:
    """The distinct sentences whose highest and lowest perplexity are furthest apart, by ratio.

    Each is its line, and the sentence as the model that expects it most, and least, sees it.
    """
    if len(models) < 2:
        return []
    column = "spelled_log10_probability" if spelled else "log10_probability"
    log10 = np.array([getattr(model.sentences, column) for model in models])
    distinct = np.sort(np.unique(test.corpus.fingerprints(), return_index=True)[1])
    lengths = models[0].sentences.events
    spread = (np.ptp(log10, axis=0) / lengths)[distinct]
    found = []
    for sentence in distinct[np.argsort(-spread, kind="stable")[:_SENTENCES_SHOWN]]:
        start, events = test.corpus.offsets[sentence] + 1, lengths[sentence]
        shown, shadings = slice(start, start + min(events, _TOKENS_SHOWN)), []
        for extreme in np.argsort(-log10[:, sentence], kind="stable")[[0, -1]]:
            model = models[extreme]
            bits = bits_of((model.spelled_scores if spelled else model.token_scores)[shown])
            words = list(zip(test.tokens[shown], bits, test.corpus.ids[shown] == UNK, strict=True))
            perplexity = wording.number(perplexity_of(log10[extreme, sentence], events))
            shadings.append((model.row["name"], perplexity, words, events - len(words)))
        found.append((test.lines[sentence], shadings))
    return found
