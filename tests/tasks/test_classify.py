"""`classify`: the label is the model that spends the fewest bits."""

import csv
import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import tallygram
from tallygram import OptionError, TallygramError, classify, write_classes


@pytest.fixture(scope="module")
def models():
    """Add-one over a, b, </s> and <unk>: one word has 4/9, the other 2/9, and </s> 2/9."""
    texts = {"mostly a": "a a a b", 'b; "mostly", too': "b b b a"}
    return {label: tallygram.train([text], 1, "add-one") for label, text in texts.items()}


def test_the_margin_is_the_bits_by_which_the_best_model_leads(models):
    table = classify(models, ["a a", "b a b\nb b", "", "a b"])
    first, second = models
    assert list(table)[-3:] == ["label", "margin_bits", "bits_per_byte"]
    assert table["label"].tolist()[:3] == [first, second, None]
    assert table["margin_bits"] == pytest.approx([2, 3, np.nan, 0], abs=1e-5, nan_ok=True)


def test_a_model_does_not_win_by_knowing_less(shared):
    def sentences(name):
        text = (shared / "data" / name).read_text("utf-8")
        return [part for part in text.split("__eou__") if len(part.split()) > 3]

    real = sentences("dailydialog/dialogues_test.txt")
    backwards = [sentence[::-1] for sentence in real]
    models = {
        "forwards": tallygram.train(real[300:3000], min_count=2),
        "backwards": tallygram.train(backwards[300:500], min_count=2),
    }
    labels = classify(models, real[:300] + backwards[:300])["label"]
    assert (labels == np.repeat(list(models), 300)).mean() > 0.98


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_label_stays_one_cell(models, tmp_path, delimiter):
    path = tmp_path / ("a.tsv" if delimiter == "\t" else "a.csv")
    path.write_text(f"id{delimiter}text\n1{delimiter}b\n2{delimiter}\n")
    write_classes(models, path, output_dir=tmp_path / "out")
    with open(tmp_path / "out" / path.name, newline="") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    assert [row["label"] for row in rows] == [list(models)[1], ""]


def test_parquet_labels_are_text_even_after_a_file_of_empty_rows(models, tmp_path):
    (tmp_path / "a.txt").write_text("\n")
    (tmp_path / "b.txt").write_text("a\n")
    write_classes(models, [tmp_path / "a.txt", tmp_path / "b.txt"], tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["label"].to_pylist() == [None, "mostly a"]


def test_models_whose_bits_do_not_compare_are_refused(models):
    with pytest.raises(OptionError, match="at least two"):
        classify({"one": models["mostly a"]}, ["a"])
    with pytest.raises(TallygramError, match="loses"):
        classify({**models, "lower": tallygram.train(["a"], tokenizer="words")}, ["a"])


def test_the_command_labels_by_file_name_and_keeps_a_true_label(models, cli, tmp_path):
    for name, model in zip(["x.tally", "y.arpa.gz"], models.values(), strict=True):
        model.save(tmp_path / name)
    command, row = (
        ("classify", "-", "--model=x.tally", "--model=y.arpa.gz"),
        '{"text": "b", "label": 1}',
    )
    assert "--prefix" in cli(*command, input=row, status=1).stderr
    result = json.loads(cli(*command, "--prefix=lm_", input=row).stdout)
    assert (result["label"], result["lm_label"]) == (1, "y")


def test_a_third_model_changes_nothing_between_two_others():
    common = [f"we saw the {word}" for word in ("sun", "sea", "town", "man")]
    two = {
        "farm": tallygram.train([*common, "a cow"]),
        "port": tallygram.train([*common, "a ship"]),
    }
    third = tallygram.train([*common, *(f"we fed cow{n}" for n in range(50))])
    alone, among = (classify(models, ["a ship"]) for models in (two, {**two, "third": third}))
    assert (alone["label"], alone["margin_bits"]) == (among["label"], among["margin_bits"])


def test_the_figures_are_those_of_each_model_alone():
    models = {"small": tallygram.train(["a b"]), "large": tallygram.train(["c d e f g h i j"])}
    small, large = (4 * model.evaluate(["c d"]).bits_per_byte for model in models.values())
    assert classify(models, ["c d"])["margin_bits"][0] == pytest.approx(small - large)
    assert classify(models, ["c d"])["bits_per_byte"][0] == pytest.approx(large / 4)


def test_a_fragment_is_not_judged_by_how_sentences_start_and_end():
    texts = {"inside": ["x a y"] * 9 + ["z"], "alone": ["a"] + ["x z y"] * 9}
    models = {label: tallygram.train(text, 2, "witten-bell") for label, text in texts.items()}
    assert classify(models, ["a"])["label"][0] == "alone"
    assert classify(models, ["a"], bos=False, eos=False)["label"][0] == "inside"
