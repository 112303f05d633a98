"""The lab's numbers, put into plain words."""

import math
import textwrap
from typing import Any

import numpy as np

from tallygram.text.tables import Table

_WIDTH = 96
_TIE = 0.005  # A smaller relative difference decides nothing.
HEADER = ("model", "assignment", "comparable")
FORMULAS = {
    "unigram": "P(w) = (c(w) + 1) / (N + V)",
    "bigram": "P(w | v) = (c(v w) + 1) / (c(v) + V + 1)",
}


def _winner(unigram: float, bigram: float) -> str | None:
    if math.isclose(unigram, bigram, rel_tol=_TIE):
        return None
    return "unigram" if unigram < bigram else "bigram"


def _outcome(unigram: float, bigram: float) -> str:
    winner, figures = (
        _winner(unigram, bigram),
        "({:,.1f} against {:,.1f})".format(*sorted((unigram, bigram))),
    )
    return f"the {winner} is better {figures}" if winner else f"the two are level {figures}"


def verdict(figures: dict[str, Any]) -> list[str]:
    """Which model is better and why: a paragraph for each finding."""
    means, fair = (
        [figures[model][key] for model in ("unigram", "bigram")]
        for key in ("mean_sentence_perplexity", "comparable_perplexity")
    )
    kneser_ney = figures["kneser_ney_bigram"]["comparable_perplexity"]
    made_up = (
        f"{figures['add_one_share']:.0%} of the bigram's probability on the counts that it made up"
    )
    reason = {
        "unigram": f"Add-one spends {made_up}, which costs more than the previous word gains.",
        "bigram": f"The previous word helps, even though add-one spends {made_up}.",
        None: f"The previous word gains about what add-one loses by spending {made_up}.",
    }[_winner(*fair)]
    if _winner(fair[0], kneser_ney) == "bigram":
        lesson = "the previous word does help"
        lesson += (
            ", and add-one is the weak part." if _winner(kneser_ney, fair[1]) == "unigram" else "."
        )
    else:
        lesson = "even then the previous word does not help on this test."
    paragraphs = [
        f"By the assignment's measure, {_outcome(*means)}. But those two figures are not "
        "comparable: only the bigram predicts the end of a sentence, and a mean of perplexities "
        "is ruled by a few sentences.",
        f"On the same events, {_outcome(*fair)}. {reason}",
        f"With Kneser-Ney smoothing the bigram gets {kneser_ney:,.1f}, against the unigram's "
        f"{fair[0]:,.1f}: {lesson}",
    ]
    seen, total = figures["test_sentences_in_train"], figures["test_sentences"]
    if seen == total:
        paragraphs.append(
            "Every test sentence is also in the training text, so these figures measure memory, "
            "not prediction, and flatter the bigram most. A fair test needs new sentences."
        )
    elif seen > total / 10:
        paragraphs.append(
            f"{seen / total:.0%} of the test sentences are also in the training text, "
            "which flatters the bigram most."
        )
    return paragraphs


def table(figures: dict[str, Any]) -> list[list[str]]:
    """For each model: its name, the assignment's perplexity if it has one, and the comparable."""
    rows = []
    for label, key in (
        ("unigram, add-one", "unigram"),
        ("bigram, add-one", "bigram"),
        ("bigram, Kneser-Ney", "kneser_ney_bigram"),
    ):
        mean = figures[key].get("mean_sentence_perplexity")
        shown = "" if mean is None else f"{mean:.4f}"
        rows.append([label, shown, f"{figures[key]['comparable_perplexity']:.4f}"])
    return rows


def describe(f: dict[str, Any], sentences: Table) -> str:
    lines = [
        f"Training  {f['train_sentences']:,} sentences, {f['train_words']:,} words, "
        f"{f['train_types']:,} distinct (tokenizer: {f['tokenizer']})",
        f"Test      {f['test_sentences']:,} sentences, {f['test_words']:,} words, "
        f"{f['test_oov']:,} unknown; {f['test_sentences_in_train']:,} of the sentences "
        f"({f['test_sentences_in_train'] / f['test_sentences']:.0%}) are also in training",
    ]
    if skipped := f["test_sentences_without_words"]:
        lines.append(
            f"          Left out, because without words there is no unigram perplexity: {skipped:,}"
        )
    lines += ["", f"{'Perplexity (lower is better)':30}{'assignment':>14}{'comparable':>14}"]
    lines += [f"  {label:28}{mean:>14}{comparable:>14}" for label, mean, comparable in table(f)]
    lines += ["", f"{'unigram':>11}{'bigram':>11}  sentence"]
    first, second, texts = (
        sentences[k] for k in ("unigram_perplexity", "bigram_perplexity", "text")
    )
    for row in np.arange(min(4, len(texts))):
        text = texts[row] if len(texts[row]) <= 70 else texts[row][:67] + "..."
        lines.append(f"{first[row]:11.2f}{second[row]:11.2f}  {text}")
    lines += ["", "Which is better?"]
    lines += [
        textwrap.fill(p, _WIDTH, initial_indent="- ", subsequent_indent="  ") for p in verdict(f)
    ]
    return "\n".join(lines)


def describe_explanation(figures: dict[str, Any]) -> str:
    words, types = figures["train_words"], figures["train_types"]
    lines = [f"N = {words} training words, V = {types} distinct ones"]
    for sentence in figures["explanation"]:
        lines += ["", f"Tokens: {' '.join(sentence['tokens'])}"]
        for model, formula in FORMULAS.items():
            lines += ["", f"{model.capitalize()}: {formula}"]
            total, factors = 0.0, sentence[model]["factors"]
            events = [
                " | ".join(f[key] for key in ("word", "context") if key in f) for f in factors
            ]
            width = max(map(len, events)) + 3
            for event, f in zip(events, factors, strict=True):
                below = (
                    f"{f['context_count']} + {types} + 1"
                    if "context" in f
                    else f"{words} + {types}"
                )
                total += (bits := math.log2(f["numerator"] / f["denominator"]))
                lines.append(
                    f"  {f'P({event})':{width}} = ({f['count']} + 1) / ({below}) "
                    f"= {f['numerator']}/{f['denominator']}   log2 = {bits:.6f}"
                )
            perplexity = sentence[model]["perplexity"]
            lines.append(f"  perplexity = 2^({-total:.6f} / {len(factors)}) = {perplexity:.4f}")
    return "\n".join(lines)
