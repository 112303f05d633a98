"""A comparison's numbers, put into a table and into plain words."""

from collections.abc import Sequence
from typing import Any

from tallygram.comparison.measuring import Row
from tallygram.comparison.ranking import interval_key
from tallygram.runtime.language import say
from tallygram.runtime.layout import aligned, wrapped

Figures = dict[str, Any]

_FEW_LINES = 20
_NAMED_TIES = 3
_UNFAIR = {
    "vocabularies": "a model that knows fewer words has an easier task",
    "tokenizers": "they predict different tokens",
}
SPELLED = ("spelled_perplexity", "bits_per_byte")
LABELS = {
    "perplexity": "perplexity",
    "spelled_perplexity": "spelled perplexity",
    "bits_per_byte": "bits per byte",
}


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.2f}" if value < 1e9 else f"{value:.3g}"


def _span(interval: list[float] | None) -> str:
    return "-" if interval is None else say(" to ").join(map(number, interval))


def by_rank(figures: Figures) -> list[Row]:
    return sorted(figures["models"], key=lambda row: row["rank"] or float("inf"))


def _ranking(figures: Figures) -> str:
    """A sentence on which model is best. It starts in lower case, so it can follow a phrase."""
    key = figures["ranked_by"]
    if not (ranked := [row for row in by_rank(figures) if row["rank"]]):
        return "no model has a finite perplexity, so none is ranked."
    best, *others = ranked
    leader = f"{best['name']} ({number(best[key])})"
    if not others:
        return f"only {leader} has a perplexity, so there is nothing to rank it against."
    if best["differs_from_best"] is None:
        return f"the lowest is {leader}, but one sentence can show no clear difference."
    if tied := [row for row in others if not row["differs_from_best"]]:
        names = [f"{row['name']} ({number(row[key])})" for row in tied[:_NAMED_TIES]]
        names += [f"{len(tied) - _NAMED_TIES} more"] * (len(tied) > _NAMED_TIES)
        listed = ", ".join([leader, *names[:-1]]) + f" and {names[-1]}"
        rest = "; the others are clearly worse" * (len(tied) < len(others))
        return f"there is no clear difference between {listed}{rest}."
    second = others[0]
    return (
        f"the best model is {leader}, clearly ahead of the next, "
        f"{second['name']} ({number(second[key])})."
    )


def _overlap(figures: Figures) -> str:
    """A sentence on the test sentences that are also in training, or "" if they matter little."""
    seen, total = figures["test_sentences_in_train"], figures["test_sentences"]
    if seen == total:
        return "The whole test is in the training text, so this measures memory, not prediction."
    rows = [row for row in by_rank(figures) if row["perplexity_unseen"] is not None]
    if not seen or not rows:
        return ""
    overlap = f"The training text has {seen:,} of the {total:,} test sentences"
    if figures["ranked_by"] != "perplexity":
        return f"{overlap}." * (seen > total / 10)
    lowest = min(rows, key=lambda row: row["perplexity_unseen"])
    if lowest is rows[0] and seen <= total / 10:
        return ""
    name, figure = lowest["name"], number(lowest["perplexity_unseen"])
    if lowest is rows[0]:
        return f"{overlap}; on the rest, {name} is still lowest ({figure})."
    return f"{overlap}; on the rest, {name} is lowest ({figure}), so prefer that for new text."


def verdict(figures: Figures) -> str:
    if (key := figures["ranked_by"]) == "perplexity":
        ranking = _ranking(figures)
        return f"{ranking[0].upper()}{ranking[1:]} {_overlap(figures)}".strip()
    if (what := figures.get("mismatch")) is None:
        return f"By {LABELS[key]}, {_ranking(figures)} {_overlap(figures)}".strip()
    why = f"The models' {what} differ, so their own perplexities are not ranked: {_UNFAIR[what]}."
    if key is None:
        return (
            f"{why} Bits per byte would rank them, if their tokenizers lost no text and found the "
            "same sentences. Or train them with one --tokenizer."
        )
    return f"{why} By {LABELS[key]}, with unknown words spelled out, {_ranking(figures)}"


def notes(figures: Figures) -> list[str]:
    names_by_reason: dict[str, list[str]] = {}
    for row in figures["models"]:
        if row["reason"]:
            names_by_reason.setdefault(row["reason"], []).append(row["name"])
        elif figures.get("mismatch") == "tokenizers" and "bits_per_byte_reason" in row:
            names_by_reason.setdefault(row["bits_per_byte_reason"], []).append(row["name"])
    remarks = [f"{', '.join(names)}: {reason}" for reason, names in names_by_reason.items()]
    if "mismatch" not in figures and (key := figures["ranked_by"]) != "perplexity":
        lowest = min(figures["models"], key=lambda row: row["perplexity"] or float("inf"))
        owing = (
            "{model} has the lowest perplexity only because of what it gives <unk>, so the models "
            "are ranked by {figure}, with unknown words spelled out."
        )
        remarks.append(say(owing, model=lowest["name"], figure=say(LABELS[key])))
    if figures["test_sentences"] == 1:
        remarks.append(say("A test of one sentence gives no intervals."))
    elif (lines := figures["test_lines"]) == 1:
        remarks.append(
            say(
                "The test is one line, so its sentences were resampled instead. If they depend on "
                "each other, the intervals are too narrow."
            )
        )
    elif lines < _FEW_LINES:
        few = "The test has only {lines} lines, so the intervals are wide and rough."
        remarks.append(say(few, lines=lines))
    return remarks


def _matched(shares: list[float]) -> str:
    each = (say("{n}-gram {share:.1%}", n=n, share=share) for n, share in enumerate(shares, 1))
    return say(", ").join(each)


def facts(figures: Figures) -> list[tuple[str, str]]:
    """What the models were trained and tested on."""
    found, test = [], say("{test}: {test_sentences:,} sentences in {test_lines:,} lines", **figures)
    if "test_oov" in figures:
        test += say(", {test_words:,} words, {test_oov:,} unknown ({oov_rate:.2%})", **figures)
    if "train" not in figures:
        for row in figures["models"]:
            words = f"{row['vocabulary']:,} in its vocabulary, {row['oov_rate']:.2%} of the test"
            about = f"{row['name']}: tokenizer {row['tokenizer']}, {words} unknown"
            found.append(("Model", f"{about}; matched {_matched(row['matched_orders'])}"))
        return [*found, ("Test", test), ("Overlap", "not known: a model keeps no training text")]
    train = "{train}: {train_sentences:,} sentences, {train_words:,} words (tokenizer: {tokenizer})"
    overlap = "{test_sentences_in_train:,} test sentences ({share:.1%}) are in training"
    share = figures["test_sentences_in_train"] / figures["test_sentences"]
    matched = figures["matched_orders"]
    return [
        (say("Training"), say(train, **figures)),
        (say("Test"), test),
        (say("Overlap"), say(overlap, share=share, **figures)),
        (say("Matched"), say("{shares} of the test's tokens", shares=_matched(matched))),
    ]


def _standing(row: Row) -> str:
    if row["rank"] is None:
        return "not ranked"
    if row["rank"] == 1:
        return say("lowest")
    ratio = row["ratio_to_best"]
    gap = f"+{ratio - 1:.1%}" if ratio < 2 else say("{ratio} times", ratio=number(ratio))
    return say(
        "worse ({gap})" if row["differs_from_best"] else "no clear difference ({gap})", gap=gap
    )


def table(figures: Figures, also: Sequence[str] = SPELLED) -> list[Sequence[str]]:
    """The header, and then a row for each model, the best first."""
    rows = by_rank(figures)
    columns = {"model": [row["name"] for row in rows]}
    own = ["infinite" if "zero_probability_tokens" in r else number(r["perplexity"]) for r in rows]
    columns["own perplexity" if "mismatch" in figures else "perplexity"] = own
    key = figures["ranked_by"] or "perplexity"
    if key != "perplexity":
        columns[LABELS[key]] = [number(row[key]) for row in rows]
    columns["95% interval"] = [_span(row[interval_key(key)]) for row in rows]
    for other in also:
        if any(row[other] is not None for row in rows):
            columns.setdefault(LABELS[other], [number(row[other]) for row in rows])
    if "train" in figures:
        columns["unseen only"] = [number(row["perplexity_unseen"]) for row in rows]
    columns["against the best"] = list(map(_standing, rows))
    return [list(map(say, columns)), *zip(*columns.values(), strict=True)]


def describe(figures: Figures) -> str:
    rows = table(figures)
    lines = [*aligned(facts(figures), left=(0, 1), least=[8]), ""]
    lines += aligned(rows, left=(0, len(rows[0]) - 1))
    if remarks := notes(figures):
        lines += ["", *remarks]
    return "\n".join([*lines, "", wrapped(verdict(figures))])
