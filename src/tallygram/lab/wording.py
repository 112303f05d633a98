"""The lab's numbers, put into plain words."""

import math
from typing import Any

from tallygram.rows.table import Table
from tallygram.runtime.language import say
from tallygram.runtime.layout import aligned, wrapped

_TIE = 0.005  # A smaller relative difference decides nothing.
FORMULAS = {
    "unigram": "P(w) = (c(w) + 1) / (N + V)",
    "bigram": "P(w | v) = (c(v w) + 1) / (c(v) + V + 1)",
}


def _winner(unigram: float, bigram: float) -> str | None:
    if math.isclose(unigram, bigram, rel_tol=_TIE):
        return None
    return "unigram" if unigram < bigram else "bigram"


def _outcome(unigram: float, bigram: float) -> str:
    low, high = (f"{figure:,.1f}" for figure in sorted((unigram, bigram)))
    if (winner := _winner(unigram, bigram)) is None:
        return say("the two are level ({low} against {high})", low=low, high=high)
    return say(
        "the {model} is better ({low} against {high})", model=say(winner), low=low, high=high
    )


def verdict(figures: dict[str, Any]) -> list[str]:
    """Which model is better and why: a paragraph for each finding."""
    means, fair = (
        [figures[model][key] for model in ("unigram", "bigram")]
        for key in ("mean_sentence_perplexity", "comparable_perplexity")
    )
    kneser_ney = figures["kneser_ney_bigram"]["comparable_perplexity"]
    made_up = say(
        "{share:.0%} of the bigram's probability on the counts that it made up",
        share=figures["add_one_share"],
    )
    reason = {
        "unigram": "Add-one spends {made_up}, and the previous word cannot make up for that.",
        "bigram": "The previous word helps, even though add-one spends {made_up}.",
        None: "The previous word gains about what add-one loses by spending {made_up}.",
    }[_winner(*fair)]
    if _winner(fair[0], kneser_ney) != "bigram":
        lesson = say("even then the previous word does not help on this test.")
    elif _winner(kneser_ney, fair[1]) == "unigram":
        lesson = say("the previous word does help, and add-one is the weak part.")
    else:
        lesson = say("the previous word does help.")
    paragraphs = [
        say(
            "By the assignment's measure, {outcome}. But those two figures are not comparable: "
            "only the bigram predicts the end of a sentence, and a mean of perplexities is ruled "
            "by a few sentences.",
            outcome=_outcome(*means),
        ),
        say(
            "When both predict the same tokens (the comparable column), {outcome}. {reason}",
            outcome=_outcome(*fair),
            reason=say(reason, made_up=made_up),
        ),
        say(
            "With Kneser-Ney smoothing the bigram gets {bigram:,.1f}, against the unigram's "
            "{unigram:,.1f}: {lesson}",
            bigram=kneser_ney,
            unigram=fair[0],
            lesson=lesson,
        ),
    ]
    seen = figures["test_sentences_in_train"] / figures["test_sentences"]
    overlap = (
        "Every test sentence is also in the training text, so these figures measure memory, "
        "not prediction, and flatter the bigram most. A fair test needs new sentences."
        if seen == 1
        else "{share:.0%} of the test sentences are also in the training text, "
        "which flatters the bigram most."
    )
    return paragraphs + [say(overlap, share=seen)] * (seen > 0.1)


def table(figures: dict[str, Any]) -> list[list[str]]:
    """The header, and then each model with its two perplexities. Kneser-Ney has only the second."""
    rows = [[say("model"), say("assignment"), say("comparable")]]
    for label, key in (
        (say("unigram, add-one"), "unigram"),
        (say("bigram, add-one"), "bigram"),
        (say("bigram, Kneser-Ney"), "kneser_ney_bigram"),
    ):
        mean = figures[key].get("mean_sentence_perplexity")
        shown = "" if mean is None else f"{mean:.4f}"
        rows.append([label, shown, f"{figures[key]['comparable_perplexity']:.4f}"])
    return rows


def describe(figures: dict[str, Any], sentences: Table) -> str:
    lines = [
        say(
            "Training  {train_sentences:,} sentences, {train_words:,} words, "
            "{train_types:,} distinct (tokenizer: {tokenizer})",
            **figures,
        ),
        say(
            "Test      {test_sentences:,} sentences, {test_words:,} words, {test_oov:,} unknown; "
            "{test_sentences_in_train:,} of the sentences ({share:.0%}) are also in training",
            share=figures["test_sentences_in_train"] / figures["test_sentences"],
            **figures,
        ),
    ]
    if skipped := figures["test_sentences_without_words"]:
        left_out = "Left out, because without words there is no unigram perplexity: {count:,}"
        lines.append(" " * 10 + say(left_out, count=skipped))
    header, *rows = table(figures)
    models = [[f"  {model}", *perplexities] for model, *perplexities in rows]
    title = say("Perplexity (lower is better)")
    lines += ["", *aligned([[title, *header[1:]], *models], least=[30, 12, 12])]
    examples = [[say("unigram"), say("bigram"), say("sentence")]]
    columns = (sentences[name][:4] for name in ("unigram_perplexity", "bigram_perplexity", "text"))
    for unigram, bigram, text in zip(*columns, strict=True):
        shown = text if len(text) <= 70 else text[:67] + "..."
        examples.append([f"{unigram:.2f}", f"{bigram:.2f}", shown])
    lines += ["", *aligned(examples, left=[2], least=[11, 9]), "", say("Which is better?")]
    lines += [wrapped(f"- {paragraph}", "  ") for paragraph in verdict(figures)]
    return "\n".join(lines)
