"""A classifier that is trained from labels: its folder, its command line and its estimator."""

import csv
import json
import pickle
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import tallygram
from tallygram import ModelFileError, OptionError, TallygramError
from tallygram.model.formats import classifier as folder_format
from tallygram.sklearn import NgramClassifier
from tallygram.training.classifier.weights import fit_weights

FIXTURE = Path(__file__).parent.parent / "fixtures/classifier-version-1"


def texts_from(letters, count, seed=0):
    """Each text has six words of three of these letters."""
    draw = random.Random(f"{letters} {seed}").choices
    return [" ".join("".join(draw(letters, k=3)) for _ in range(6)) for _ in range(count)]


TEXTS = texts_from("abcd", 30) + texts_from("wxyz", 30)
PROBES = ["abc dab", "xyz wzy"]


def table(first="early", second="late"):
    return pd.DataFrame({"text": TEXTS, "kind": [first] * 30 + [second] * 30})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def fitted():
    return NgramClassifier().fit(TEXTS, table()["kind"])


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "folder")


# What it learns


def test_probabilities_are_near_those_of_the_source_that_made_the_texts():
    """Words are heads or tails of one of two coins, and Bayes' rule gives the right answer."""
    rng = np.random.default_rng(0)
    is_rare = rng.random(5000) < 0.25
    heads = rng.random((5000, 8)) < np.where(is_rare, 0.65, 0.35)[:, None]
    texts = [" ".join([*np.where(row, "heads", "tails"), str(rng.integers(1000))]) for row in heads]
    odds = (0.65 / 0.35) ** (2 * heads.sum(axis=1) - 8) / 3
    found = NgramClassifier().fit(texts[:4000], is_rare[:4000]).predict_proba(texts[4000:])
    assert np.abs(found[:, 1] - (odds / (1 + odds))[4000:]).mean() < 0.04


def test_copies_of_a_text_do_not_make_random_labels_look_learnable():
    texts, labels = texts_from("abcdefgh", 400), [0, 1] * 200
    classifier = NgramClassifier().fit(texts * 4, labels * 4)
    assert classifier.predict_proba(texts_from("abcdefgh", 200, 1)).max(axis=1).mean() < 0.65


def test_the_fit_finds_the_weights_that_logistic_regression_finds():
    rng = np.random.default_rng(0)
    measures = rng.normal(size=(20_000, 2, 5)).astype(np.float32)
    differences = measures[:, 1] - measures[:, 0]
    answers = (differences @ [1, -0.5, 0, 0.3, 0] + 0.7 > rng.logistic(size=20_000)).astype(int)
    lengths = np.full(20_000, 50.0)
    ours = fit_weights(measures, lengths, answers, [1, 1]).probabilities(measures, lengths)
    theirs = LogisticRegression(C=1e6).fit(differences, answers).predict_proba(differences)
    assert ours == pytest.approx(theirs, abs=0.01)


def test_a_class_of_two_examples_wins_its_own_texts_and_no_others():
    classifier = NgramClassifier().fit([*TEXTS, "123 231", "312 123"], [0] * 30 + [1] * 30 + [2, 2])
    tests = [*texts_from("abcdef", 20, 1), "123 312"]
    assert classifier.predict(tests).tolist() == [0] * 20 + [2]


def test_two_hundred_classes():
    alphabets = ["".join(chr(0x4E00 + 3 * n + i) for i in range(3)) for n in range(200)]
    texts = [text for letters in alphabets for text in texts_from(letters, 15)]
    classifier = NgramClassifier((), (4,)).fit(texts, np.repeat(range(200), 15))
    tests = [texts_from(letters, 1, 1)[0] for letters in alphabets]
    assert classifier.score(tests, range(200)) > 0.98


def test_a_class_may_have_no_word():
    classifier = NgramClassifier().fit(["🙂 🙂", "🙂!", "good day", "good night"], [1, 1, 0, 0])
    assert classifier.predict(["🙂"]).tolist() == [1]
    assert classifier.predict(["good"]).tolist() == [0]


def test_a_texts_result_depends_on_neither_its_batch_nor_its_spacing(fitted):
    texts = ["abé wx", "", "<s> </s>", "a __eou__ x", "!", "abc " * 300_000, " abe\u0301\r\n\twx "]
    together = fitted.predict_proba(texts)
    assert together == pytest.approx(np.vstack([fitted.predict_proba([t]) for t in texts]))
    assert together[0] == pytest.approx(together[-1])
    assert together.sum(axis=1) == pytest.approx(1)


def test_empty_and_missing_texts_teach_nothing_and_get_the_shares_of_the_classes():
    classifier = NgramClassifier().fit([*TEXTS[:40], None, " "], [0] * 30 + [1] * 12)
    assert classifier.predict_proba(["", None, np.nan]).tolist() == [[0.75, 0.25]] * 3
    found = tallygram.classify(classifier, ["", PROBES[1]])
    assert found["label"].tolist() == [None, 1] and np.isnan(found["probability"][0])


# scikit-learn's conventions


@pytest.mark.parametrize("labels", [("b", "a"), (7, -1), (True, False), (2.0, 1.0), ("../x", "")])
def test_labels_come_back_as_they_were_given(labels):
    y = np.repeat(labels, 30)
    classifier = NgramClassifier().fit(TEXTS, y)
    assert classifier.classes_.tolist() == sorted(labels)
    assert classifier.predict(PROBES).tolist() == list(labels)
    assert classifier.predict(PROBES).dtype == y.dtype
    assert classifier.predict_proba(PROBES).argmax(axis=1).tolist() == [1, 0]


def test_it_is_cloned_unfitted_and_pickled_whole(fitted):
    assert is_classifier(fitted) and clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(PROBES)
    copy = pickle.loads(pickle.dumps(fitted))
    assert (copy.predict_proba(PROBES) == fitted.predict_proba(PROBES)).all()
    assert fitted.predict_proba([]).shape == (0, 2)


def test_pipelines_cross_validation_and_grid_search():
    frame = table().astype({"kind": "category"})
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows[["text"]]), NgramClassifier())
    assert cross_val_score(pipeline, frame, frame["kind"], cv=2, scoring="roc_auc").min() == 1
    # Only the order of the letters tells these classes apart.
    texts = [f"{word}{n}" for word in ("abc", "cba") for n in range(30)]
    search = GridSearchCV(NgramClassifier(()), {"byte_orders": [(1,), (2,)]}, cv=2)
    assert search.fit(texts, frame["kind"]).best_params_ == {"byte_orders": (2,)}


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (["a", "b"], [1, 1], "at least two classes"),
        (["a", ""], ["x", "y"], "class 'y' is empty"),
        (["a", "b"], ["x", None], "missing"),
        (["a", "b"], [0.5, 1.5], "continuous"),
        (["a", "b"], [0, 1, 1], "inconsistent numbers"),
        ("ab", [0, 1], "one column of texts"),
        (np.ones((2, 3)), [0, 1], "one column of texts"),
        ([[1, 2], [3]], [0, 1], "token ids"),
    ],
)
def test_the_estimator_refuses_bad_input(texts, labels, message):
    with pytest.raises(ValueError, match=message):
        NgramClassifier().fit(texts, labels)


def test_two_examples_of_each_class_are_enough():
    texts = ["Thank you very much.", "Good morning.", "Vielen Dank.", "Guten Morgen."]
    classifier = NgramClassifier().fit(texts, ["en", "en", "de", "de"])
    assert classifier.predict(["Thank you.", "Guten Tag."]).tolist() == ["en", "de"]


# Tables and folders


def test_the_command_line_trains_what_the_estimator_trains(fitted, cli, tmp_path):
    labels = '../a/b:"c", d', "二\nlines"
    table(*labels).to_csv(tmp_path / "data.csv", index=False)
    trained = cli("train", "data.csv", "--label", "kind", "-o", "out", "--memory", "400M")
    assert "2 classes, from 60 texts" in trained.stderr
    (tmp_path / "new.txt").write_text("\n".join([*PROBES, "", "ax"]))
    cli("classify", "new.txt", "--model", "out", "-o", "found.csv")
    with open(tmp_path / "found.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows[:3]] == [*labels, ""]
    assert float(rows[3]["probability"]) == pytest.approx(fitted.predict_proba(["ax"]).max(), 1e-4)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "data.csv", "found.csv", "new.txt", "out"
    ]  # fmt: skip
    refused = cli("train", "data.csv", "--label=kind", "-o", "out", "--order=3", status=2)
    assert "--order does not go with --label" in refused.stderr


@pytest.mark.parametrize("name", ["data.jsonl", "data.parquet"])
def test_whole_numbers_stay_whole_numbers(tmp_path, name):
    tallygram.Table([{k: c.to_numpy() for k, c in table(10, 2).items()}]).save(tmp_path / name)
    tallygram.train(tmp_path / name, label="kind", output=tmp_path / "out", bits=8)
    tallygram.classify(tmp_path / "out", PROBES, tmp_path / "found.jsonl")
    lines = (tmp_path / "found.jsonl").read_text().splitlines()
    assert [repr(json.loads(line)["label"]) for line in lines] == ["10", "2"]


def test_a_row_without_a_label_is_refused_or_counted(tmp_path, caplog):
    (path := tmp_path / "data.csv").write_text("text,kind\na,x\nb,\nc,y\n")
    with pytest.raises(TallygramError, match="line 3: the label is ''"):
        tallygram.train(path, label="kind")
    assert tallygram.train(path, label="kind", skip_bad_rows=True).labels == ["x", "y"]
    assert "Skipped 1 broken row" in caplog.text


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (table(), {"label": "kinds"}, "no field 'kinds', only 'text', 'kind'"),
        (table(), {"label": "text"}, "is the text"),
        (table(1, "1"), {"label": "kind"}, "one kind"),
        (table(), {"label": "kind", "order": 4}, "`order` does not go with"),
        (pd.DataFrame({"text": "a", "id": range(6000)}), {"label": "id"}, "right column"),
    ],
)
def test_training_refuses_bad_input_and_leaves_nothing(tmp_path, frame, options, message):
    with pytest.raises(TallygramError, match=message):
        tallygram.train(frame, output=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_a_folder_of_version_1_gives_what_it_gave_when_it_was_written():
    found = tallygram.classify(FIXTURE, ["Thank you.", "Guten Tag.", "Morning Dank"])
    assert found["label"].tolist()[:2] == ["en", "de"]
    assert found["probability"] == pytest.approx([0.96603, 0.79341, 0.59299], abs=1e-4)


def test_training_again_replaces_the_classifier_and_keeps_other_files(folder):
    (folder / "mine.tally").write_text("mine")
    tallygram.train(table(), label="kind", output=folder)
    assert tallygram.classify(folder, PROBES)["label"].tolist() == ["early", "late"]
    assert set(contents(folder)) & set(contents(FIXTURE)) == {"classifier.json"}
    assert (folder / "mine.tally").read_text() == "mine"


@pytest.mark.parametrize("name", ["notes.txt", "en.tally", "classifier.json"])
def test_any_other_folder_or_file_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for output in (tmp_path, tmp_path / name):
        with pytest.raises(OptionError, match="Name a new"):
            tallygram.train(table(), label="kind", output=output)
    assert contents(tmp_path) == {name: b"{}"}


def test_a_failed_write_leaves_the_old_classifier_or_none(folder, tmp_path, monkeypatch):
    def write_some(model, path, workspace, write=folder_format.write_model):
        if model.tokenizer.name == "bytes":
            raise OSError("the disk is full")
        write(model, path, workspace)

    monkeypatch.setattr(folder_format, "write_model", write_some)
    for output in (folder, tmp_path / "new"):
        with pytest.raises(OSError, match="full"):
            tallygram.train(table(), label="kind", output=output)
    assert contents(folder) == contents(FIXTURE)
    with pytest.raises(ModelFileError, match="not a classifier"):
        tallygram.classify(tmp_path / "new", PROBES)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "newer version"),
        ({"labels": ["one"]}, "damaged"),
        ({"weights": {}}, "damaged"),
        ({"models": [["../a.tally"] * 2] * 6}, "damaged"),
    ],
)
def test_a_changed_index_is_refused(folder, change, message):
    index = folder / "classifier.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | change))
    with pytest.raises(ModelFileError, match=message):
        tallygram.classify(folder, PROBES)


def test_a_rerun_notices_a_new_classifier(folder, tmp_path):
    (path := tmp_path / "new.txt").write_text(PROBES[0])
    tallygram.classify(folder, path, output_dir=tmp_path / "out")
    tallygram.train(table(), label="kind", output=folder)
    tallygram.classify(folder, path, output_dir=tmp_path / "out")
    [written] = (tmp_path / "out").glob("new*")
    assert "early" in written.read_text()
