"""The lab in Chinese says what it says in English, and its pages' plain version agrees with it."""

import html
import re
from pathlib import Path
from string import Formatter

import pytest

import tallygram
from tallygram import lab
from tallygram.runtime.chinese import CHINESE

DOCS = Path(__file__).parents[2] / "docs"
NAMES = r"Kneser-Ney|kneser-ney|add-one|\d-gram|Tallygram \S+|SVG|<unk>|log[2₂]|words\b(?=）)"
# Digits for words, so that any letters are the lab's own.
CASES = {
    "seen": (["1 2 3", "3 2 1"] * 30, ["1 2 3"]),
    "one line": (["1 2 3", "2 2 1", "4 1"], ["1 2 __eou__ 5 __eou__ ... __eou__ 4 1"]),
    "long": (["1 2 3 4", "5"] * 9, ["4 3 2 1 " * 30, "3 1", "7 8 9"]),
}


def fields(phrase):
    return {(name, form) for _, name, form, _ in Formatter().parse(phrase) if name}


def test_each_translation_has_the_fields_of_its_english():
    for english, chinese in CHINESE.items():
        assert fields(chinese) == fields(english), english


@pytest.mark.parametrize("case", CASES)
def test_no_english_is_left_but_names_and_formulas(case, cli, tmp_path):
    for name, lines in zip("12", CASES[case], strict=True):
        (tmp_path / name).write_text("\n".join(lines))
    shown = cli("lab", "1", "2", "--language", "zh", "--html", "report.html").stdout
    shown += cli("lab", "1", "2", "--language", "zh", "--explain", "1 9").stdout
    page = (tmp_path / "report.html").read_text("utf-8")
    assert '<html lang="zh">' in page
    shown += " ".join(re.findall(r'title="(.*?)"', page))
    shown += html.unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", page))
    assert re.findall("[A-Za-z]{2,}", re.sub(NAMES, "", shown)) == []


def test_a_language_changes_only_its_own_results_wording():
    chinese, english = (lab.run(*CASES["seen"], language=name) for name in ("zh", "en"))
    assert chinese.figures == english.figures
    assert "哪个模型更好" in repr(chinese)
    assert "二元模型" in chinese.to_dict()["verdict"]
    assert repr(english).isascii()
    with pytest.raises(tallygram.OptionError, match="en, zh"):
        lab.run(*CASES["seen"], language="fr")


@pytest.mark.parametrize("page", ["lab.md", "lab.zh.md"])
def test_the_plain_version_prints_the_labs_figures(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, sample in zip(("train.txt", "test.txt"), lab.SAMPLE_FILES, strict=True):
        text = Path(sample).read_text("utf-8") + "... __eou__ Zebras don't, I cannot"
        Path(name).write_text(text, "utf-8")
    exec(re.search(r"(?s)```python\n(import math.*?)```", (DOCS / page).read_text("utf-8"))[1], {})
    figures = lab.run("train.txt", "test.txt").figures
    expected = [figures[model]["mean_sentence_perplexity"] for model in ("unigram", "bigram")]
    assert list(map(float, capsys.readouterr().out.split())) == pytest.approx(expected, rel=1e-9)
