"""The course assignment, against its published values and against fractions on paper."""

import csv
import json
import math

import pytest

import tallygram
from tallygram import lab

TRAIN = ["A b. __eou__ a B __eou__", "a c"]  # N = 6 and V = 3; c(a) = 3, c(b) = 2, c(c) = 1


def mean_perplexities(figures):
    return [figures[name]["mean_sentence_perplexity"] for name in ("unigram", "bigram")]


def comparable(figures):
    return [figures[name]["comparable_perplexity"] for name in ("unigram", "bigram")]


def geometric(*probabilities):
    return math.prod(probabilities) ** (-1 / len(probabilities))


def test_both_models_can_be_worked_out_on_paper():
    figures = lab.run(TRAIN, ["a b", "zebra a", "..."]).to_dict()
    unigram = geometric(4 / 9, 3 / 9), geometric(1 / 9, 4 / 9)
    # After the unknown word, every word gets 1 / (V + 1).
    bigram = geometric(4 / 7, 3 / 7, 3 / 6), geometric(1 / 7, 1 / 4, 1 / 7)
    assert mean_perplexities(figures) == pytest.approx([sum(unigram) / 2, sum(bigram) / 2])
    # With </s> and <unk> there are 5 outcomes, and 9 training events.
    assert comparable(figures) == pytest.approx(
        [
            geometric(*(count / 14 for count in (4, 3, 4, 1, 4, 4))),
            geometric(4 / 8, 3 / 8, 3 / 7, 1 / 8, 1 / 5, 1 / 8),
        ]
    )
    counts = ("sentences", "sentences_in_train", "sentences_without_words", "oov")
    assert [figures[f"test_{name}"] for name in counts] == [2, 1, 1, 1]


def test_an_explanation_gives_each_factor_as_a_fraction():
    (explained,) = lab.run(TRAIN, ["a"]).explain("A zebra!")
    fractions = {
        name: [(each["numerator"], each["denominator"]) for each in explained[name]["factors"]]
        for name in ("unigram", "bigram")
    }
    assert fractions == {"unigram": [(4, 9), (1, 9)], "bigram": [(4, 7), (1, 7), (1, 4)]}
    assert explained["bigram"]["perplexity"] == pytest.approx(geometric(4 / 7, 1 / 7, 1 / 4))


@pytest.mark.parametrize(
    ("files", "sizes", "expected"),
    [
        (
            "course_files",
            [102_980, 1_200_054, 22_705, 1208, 13_011, 0, 1208],
            [902.3223478035, 675.9185700455, 431.2765810841, 535.2323727154],
        ),
        (
            "official_split",
            [87_171, 1_015_449, 21_270, 7740, 91_404, 833, 2475],
            [1835.9474552527, 1051.6853893076, 478.5066564622, 721.9600211083],
        ),
    ],
)
def test_dailydialog_gives_the_assignments_answer(request, cli, files, sizes, expected):
    train, test = request.getfixturevalue(files)
    figures = json.loads(cli("lab", train, test, "--json").stdout)
    keys = "train_sentences train_words train_types test_sentences test_words test_oov"
    assert [figures[key] for key in [*keys.split(), "test_sentences_in_train"]] == sizes
    assert mean_perplexities(figures) + comparable(figures) == pytest.approx(expected, rel=1e-9)
    models = (tallygram.train(train, order, "add-one", "words") for order in (1, 2))
    assert [m.evaluate(test).perplexity for m in models] == pytest.approx(expected[2:], rel=1e-6)


def test_chinese_needs_a_tokenizer(shared, cli):
    files = [shared / f"data/xdailydialog/zh_{part}.txt" for part in ("dev", "test")]
    assert "--tokenizer chars" in cli("lab", *files, status=1).stderr
    figures = json.loads(cli("lab", *files, "--tokenizer", "chars", "--json").stdout)
    assert figures["kneser_ney_bigram"]["comparable_perplexity"] < min(comparable(figures))


def test_without_arguments_it_says_which_files_it_uses(cli, tmp_path):
    assert "model-written" in cli("lab").stderr
    (tmp_path / "train_LM.txt").write_text("\n".join(TRAIN))
    assert "test_LM.txt is not" in cli("lab", status=1).stderr
    (tmp_path / "test_LM.txt").write_text("=a b __eou__ c")
    assert "from this folder" in cli("lab", "--sentences", "rows.csv").stderr
    with open(tmp_path / "rows.csv", encoding="utf-8-sig", newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["text"], second["text"]) == ("'=a b", "c")
    assert float(second["unigram_perplexity"]) == pytest.approx(9 / 2)
    assert float(second["bigram_perplexity"]) == pytest.approx(geometric(1 / 7, 2 / 5))
