"""`lab --check` recognises the figures of plain solutions that differ from the assignment."""

import json
import math
import random
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from nltk.tokenize import NLTKWordTokenizer

import tallygram
from tallygram import lab
from tallygram.lab import check
from tallygram.lab.preprocessing import Preprocessor
from tallygram.rows.sources import Source
from tallygram.runtime.chinese import CHINESE
from tallygram.runtime.workers import Workers

NLTK = NLTKWordTokenizer().tokenize
EXTRA = "... __eou__ I'Ll say: I'm SURE we Cannot, don't we? __eou__ Well-well, I'm 100% sure."
TRAIN, TEST = (
    [line for line in re.split("__eou__|\n", Path(file).read_text("utf-8") + EXTRA) if line.strip()]
    for file in lab.SAMPLE_FILES
)


def solution(
    order=2, delete=r"[^\w\s']", split=NLTK, case=str.lower, start=("<s>",), end=("</s>",), v=1,
    length=None, log=math.log2, base=2, whole=False, empty=True, bug=False, test_words=False,
):  # fmt: skip
    """The assignment in plain Python. `v` and `length` are added to the numbers of words."""
    train, test = ([split(case(re.sub(delete, "", s))) for s in text] for text in (TRAIN, TEST))
    train, test = [s for s in train if s or empty], [s for s in test if s]
    v += len({w for s in train + test * test_words for w in s})
    count = Counter(w for s in train for w in [*start, *s, *end])
    pairs = Counter(p for s in train for p in pairwise([*start, *s, *end]))
    sums = []
    for words in test:
        padded = [*start, *words, *end]
        logs = [log((count[w] + 1) / (count.total() + v)) for w in padded]
        if order == 2:
            logs = logs[: not start] + [
                v if bug and not count[a] else log((pairs[a, b] + 1) / (count[a] + v))
                for a, b in pairwise(padded)
            ]
        sums.append((sum(logs), len(logs) if length is None else len(words) + length))
    if whole:
        sums = [tuple(map(sum, zip(*sums, strict=True)))]
    return sum(base ** (-total / size) for total, size in sums) / len(sums)


UNIGRAM = {"order": 1, "start": (), "end": (), "v": 0}


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({}, []),
        (UNIGRAM, []),
        ({"v": 0}, ["V counts only the words"]),
        ({"v": 3, "empty": False}, ["the words, <s>, </s> and <unk>", "without words"]),
        ({"v": 2, "length": 2}, ["two of", "both markers"]),
        ({"delete": "[^a-zA-Z ]", "v": 0}, ["V counts only", "only the letters a to z are"]),
        ({"delete": "", "split": lambda s: [t for t in NLTK(s) if t.isalpha()]}, ["isalpha"]),
        ({"length": 0, "test_words": True}, ["test's unknown words", "only its words"]),
        ({"end": (), "v": 0, "whole": True}, ["</s> is not predicted", "whole text"]),
        ({"start": (), "end": (), "v": 0}, ["the unigram model predicts the first"]),
        ({"order": 1, "v": 2}, ["<s> and </s> are counted"]),
        ({"order": 1, "start": (), "log": math.log}, ["</s> is counted", "natural"]),
        ({"log": math.log10}, ["base 10, but the power is of 2"]),
        ({"base": math.e}, ["base 2, but the power is of e"]),
        ({"case": str}, ["case is kept"]),
        ({"split": str.split}, ["split at spaces"]),
        ({"delete": r"[^\w\s]"}, ["apostrophes are deleted with the punctuation"]),
        (
            {"delete": "", "split": str.split, "case": str},
            ["punctuation is kept", "at spaces", "case is kept"],
        ),
        ({"bug": True}, ["widely copied"]),
    ],
    ids=lambda value: "-".join(value),
)
def test_a_solutions_differences_are_named(options, named):
    found = lab.run(iter(TRAIN), iter(TEST), check=solution(**options)).to_dict()["check"]
    match = found["matches"][0]  # On so small a text, two splittings can give the same counts.
    assert match["model"] == ("unigram" if options.get("order") == 1 else "bigram")
    for words, difference in zip(named, match["differences"], strict=True):
        assert words in difference


def test_the_copied_bug_is_found_on_dailydialog(official_split, cli):
    found = json.loads(cli("lab", *official_split, "--check", "836.17", "--json").stdout)["check"]
    (match,) = found["matches"]
    assert "widely copied" in match["differences"][0]


def test_a_figure_must_match_to_the_digits_typed(cli):
    assert "exactly as the assignment asks" in cli("lab", "--check", "98.58").stdout
    shown = cli("lab", "--check", "98.5800").stdout
    assert "None of the usual differences gives 98.5800" in shown
    assert "bigram, 98.5793" in shown


def test_a_random_figure_is_almost_never_recognised(course_files):
    preprocessor = Preprocessor(Source.of(file).blocks() for file in course_files)
    generator = random.Random(0)
    figures = [check.parse_figure(f"{generator.uniform(300, 1500):.2f}") for _ in range(60)]
    found = [check.check_figure(figure, preprocessor, Workers(1)) for figure in figures]
    assert sum(bool(each["matches"]) for each in found) <= 2


def test_every_difference_has_its_chinese(cli):
    differences = check._OF_BOTH | check._OF_MODEL["unigram"] | check._OF_MODEL["bigram"]
    assert {*differences, *check._OF_V, check._EMPTY} <= CHINESE.keys()
    for figure in ("98.58", "7.00001"):
        shown = cli("lab", "--check", figure, "--language", "zh").stdout
        assert not re.search("[a-z]+ [a-z]+ [a-z]+", shown)


@pytest.mark.parametrize(
    "options",
    [{"check": "1,051.69"}, {"check": "nan"}, {"check": 0}, {"check": 5, "tokenizer": "chars"}],
)
def test_what_cannot_be_checked_is_refused(options):
    with pytest.raises(tallygram.OptionError, match="check"):
        lab.run(TRAIN, TEST, **options)
