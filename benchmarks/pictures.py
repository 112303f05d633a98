"""Draw the manual's pictures into docs/pictures/: python benchmarks/pictures.py

The numbers of backoff come from a model that is trained here, and those beside KenLM from the
tables of docs/benchmarks.md. Each picture has its own background, so it suits light and dark pages.
"""

import re
from html import escape
from math import log
from pathlib import Path

import tallygram

DOCS = Path(__file__).parent.parent / "docs"
WIDTH = 760
PAPER, INK, FAINT, RULE = "#fbfbfd", "#1f2430", "#565e6c", "#c3c8d2"
BLUE, PALE_BLUE, ORANGE, PALE_GREY = "#2456b8", "#e1ebfc", "#b24f00", "#eff1f4"


def text(x, y, words, size=14, colour=INK, anchor="middle", bold=False):
    return (
        f'<text x="{x:.0f}" y="{y:.0f}" font-size="{size}" fill="{colour}" text-anchor="{anchor}" '
        f'font-weight="{600 if bold else 400}">{escape(words)}</text>'
    )


def box(x, y, width, height, fill, edge="none", corner=6):
    return (
        f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" rx="{corner}" '
        f'fill="{fill}" stroke="{edge}"/>'
    )


def line(x, y, to_x, to_y, colour=FAINT):
    return f'<path d="M{x:.1f} {y:.1f}L{to_x:.1f} {to_y:.1f}" stroke="{colour}"/>'


def arrow_down(x, y, to_y, colour=FAINT):
    head = f'<path d="M{x} {to_y}l-5 -8h10z" fill="{colour}"/>'
    return line(x, y, x, to_y - 6, colour) + head


def picture(title, height, shapes):
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'viewBox="0 0 {WIDTH} {height}" role="img" '
            'font-family="Helvetica, Arial, sans-serif">',
            f"<title>{escape(title)}</title>",
            box(0.5, 0.5, WIDTH - 1, height - 1, PAPER, RULE, 10),
            text(24, 36, title, 18, anchor="start", bold=True),
            *shapes,
            "</svg>\n",
        ]
    )


CORPUS = ["I am Sam", "Sam I am", "I do not like green eggs and ham"]


def backoff_column(x, token):
    """The n-grams that are looked up for one token, and the product that they give."""
    yield text(x, 108, f"P({token['token']} | {token['context']})", 16, bold=True)
    factors = []
    for row, step in enumerate(token["steps"]):
        y, is_listed = 122 + 92 * row, "backoff" not in step
        factors.append(f"{step['probability'] if is_listed else step['backoff']:.3g}")
        yield box(x - 98, y, 196, 52, *((PALE_BLUE, BLUE) if is_listed else (PALE_GREY, RULE)))
        yield text(x, y + 22, step["ngram"], 15, bold=True)
        if is_listed:
            yield text(x, y + 41, f"listed, with probability {factors[-1]}", 13, BLUE)
        else:
            context = step["ngram"].rpartition(" ")[0]
            yield text(x, y + 41, "not listed", 13, FAINT)
            yield arrow_down(x - 84, y + 52, y + 92, ORANGE)
            yield text(
                x - 74, y + 76, f"× {factors[-1]}, weight of “{context}”", 13, ORANGE, "start"
            )
    product = f"{' × '.join(factors)} ≈ " if factors[1:] else ""
    yield text(x, 400, f"{product}{token['probability']:.3g}", 14, bold=True)


def backoff():
    model = tallygram.train(CORPUS, order=3, smoothing="absolute", discount=0.5)
    rule = "If an n-gram is not listed, apply its context’s backoff weight and drop its first word."
    shapes = [text(24, 62, rule, 14, FAINT, "start"), line(24, 376, WIDTH - 24, 376, RULE)]
    for y, name in zip(
        (153, 245, 337, 400), ("trigram", "bigram", "unigram", "result"), strict=True
    ):
        shapes.append(text(24, y, name, 14, FAINT, "start"))
    for x, word in zip((198, 416, 634), ("am", "do", "like"), strict=True):
        shapes += backoff_column(x, tallygram.explain(model, f"Sam I {word}").tokens[2])
    sentences = ", ".join(f"“{sentence}”" for sentence in CORPUS)
    shapes.append(
        text(24, 434, f"Absolute discounting by 0.5, trained on {sentences}.", 12, FAINT, "start")
    )
    return picture("How backoff works: three words after “Sam I”", 452, shapes)


def pipeline():
    model = tallygram.train(CORPUS, order=2, smoothing="absolute", discount=0.5, tokenizer="words")
    counts = tallygram.count(CORPUS, order=2, tokenizer="words", top=2)
    counted = ", ".join(
        f"c({g}) = {n}" for g, n in zip(counts["ngram"], counts["count"], strict=True)
    )
    tokens = " ".join(model.table(CORPUS[:1], per="token")["token"])
    after_i = [f"P({word} | i) = {model.probability(word, ['i']):.2g}" for word in ("am", "sam")]
    stages = [
        ("Read", "sentences from files, tables or Python", CORPUS[0], "--field, --encoding"),
        ("Tokenize", "split each sentence, and mark its ends", f"<s> {tokens}", "--tokenizer"),
        ("Count", "how often each n-gram occurs", counted, "--order, --min-count"),
        (
            "Smooth",
            "leave some probability for unseen n-grams",
            ", ".join(after_i),
            "--smoothing, --prune",
        ),
        (
            "Store",
            "probabilities and backoff weights",
            "model.tally, .arpa or .klm",
            "-o, --compact",
        ),
    ]
    columns = (40, "step"), (336, "example"), (596, "options")
    shapes = [text(x, 68, heading, 13, FAINT, "start") for x, heading in columns]
    for row, (name, job, example, options) in enumerate(stages):
        y = 78 + 74 * row
        shapes += [
            box(24, y, 296, 52, PALE_BLUE, BLUE),
            text(40, y + 22, name, 15, anchor="start", bold=True),
            text(40, y + 41, job, 13, anchor="start"),
            text(336, y + 31, example, 14, anchor="start"),
            text(596, y + 31, options, 13, FAINT, "start"),
        ]
        if row:
            shapes.append(arrow_down(172, y - 22, y, BLUE))
    return picture("From text to a model", 448, shapes)


# A label, and the name of its row in docs/benchmarks.md.
JOBS = {
    "Train a model": "`train` to `.tally`",
    "Train to an ARPA file": "`train` to ARPA, into a pipe",
    "Read an ARPA file": "`convert` from ARPA",
    "Compute perplexity": "`perplexity`",
    "Score each sentence": "`score`",
    "Score each token": "`score --per token`",
}
FILES = {"Compact, beside its trie": "`--compact`", "8 bits, beside its 8-bit trie": "`--bits 8`"}
TEXT_SIZES = {"22M": BLUE, "1M": "#8fb0ea"}


def benchmark_ratio(row_name, column):
    """The ratio, in bold, in one cell of the benchmarks' tables."""
    for table in re.findall(r"(?m)(?:^\|.*\n)+", (DOCS / "benchmarks.md").read_text("utf-8")):
        header, *rows = ([c.strip() for c in row.split("|")[1:-1]] for row in table.splitlines())
        for row in rows:
            if row[0] == row_name and column in header:
                return re.search(r"\*\*([\d.]+)×\*\*", row[header.index(column)])[1]
    raise LookupError(f"docs/benchmarks.md has no row {row_name} with a column {column}")


def speed_bars(top):
    """On a log scale, twice as slow and twice as fast are bars of the same length."""
    ratios = {
        (j, size): benchmark_ratio(row, size) for j, row in JOBS.items() for size in TEXT_SIZES
    }
    logs = [0, *(log(float(ratio)) for ratio in ratios.values())]
    scale = 420 / (max(logs) - min(logs))
    level, bottom = 260 - min(logs) * scale, top + 42 * len(JOBS)
    for row, job in enumerate(JOBS):
        yield text(24, top + 42 * row + 21, job, anchor="start")
        for place, (size, colour) in enumerate(TEXT_SIZES.items()):
            y, length = top + 42 * row + 16 * place, log(float(ratios[job, size])) * scale
            yield box(level + min(length, 0), y, abs(length), 15, colour, corner=0)
            x, anchor = (
                (level + length + 6, "start") if length >= 0 else (level + length - 6, "end")
            )
            yield text(x, y + 12, f"{ratios[job, size]}×", 13, anchor=anchor)
    yield line(level, top - 6, level, bottom - 4, INK)
    yield text(level - 8, bottom + 8, "← KenLM is faster", 13, FAINT, "end")
    yield text(level + 8, bottom + 8, "Tallygram is faster →", 13, FAINT, "start")


def size_bars(top):
    for row, (name, row_name) in enumerate(FILES.items()):
        y, ratio = top + 28 * row, benchmark_ratio(row_name, "size")
        yield text(24, y + 14, name, anchor="start")
        yield box(220, y, 460, 18, PALE_GREY, RULE, 0)
        yield box(220, y, 460 * float(ratio), 18, BLUE, corner=0)
        yield text(226 + 460 * float(ratio), y + 14, f"{ratio}×", 13, anchor="start")
    yield text(680, top - 8, "KenLM’s file", 13, FAINT, "end")


def beside_kenlm():
    shapes = [text(24, 70, "Speed, as a multiple of KenLM’s (log scale)", 15, INK, "start", True)]
    for x, (size, colour) in zip((500, 620), TEXT_SIZES.items(), strict=True):
        shapes += [
            box(x, 58, 14, 14, colour, corner=0),
            text(x + 20, 70, f"{size} words", 13, anchor="start"),
        ]
    shapes += [
        *speed_bars(92),
        text(24, 396, "Size of the model’s file, at 22M words", 15, INK, "start", True),
        *size_bars(412),
    ]
    return picture("Tallygram beside KenLM, with 5-gram models", 480, shapes)


if __name__ == "__main__":
    for name, draw in {
        "backoff": backoff,
        "pipeline": pipeline,
        "beside-kenlm": beside_kenlm,
    }.items():
        (DOCS / "pictures" / f"{name}.svg").write_text(draw(), "utf-8", newline="\n")
