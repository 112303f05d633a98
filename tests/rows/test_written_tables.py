"""Rows keep their ids, their types and their columns, whichever way they are written."""

import csv
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tallygram
from tallygram import TallygramError

TEXTS = ["zebra yak", "a b", "zebra yak", "a b", "a b", "yak yak"]
KEPT = [1, 3, 4]


@pytest.fixture(scope="module")
def model():
    return tallygram.train(["a b", "a c"], 2, "add-one")


def write_json_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(6), pd.RangeIndex(50, 20, -5, name="id"), pd.RangeIndex(6, name="text")],
)
def test_a_kept_row_keeps_its_id_in_pandas(model, tmp_path, index):
    frame = pd.DataFrame({"text": TEXTS}, index)
    frame.to_parquet(tmp_path / "a.parquet")
    model.filter(tmp_path / "a.parquet", tmp_path / "out.parquet", keep=0.5)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame.iloc[KEPT])


def test_ids_survive_many_batches_joined_files_and_other_formats(model, tmp_path):
    paths = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    for start, path in zip((0, 3000), paths, strict=True):
        index = pd.RangeIndex(start, start + 3000, name="id")
        pd.DataFrame({"text": "a b", "pad": "x" * 900}, index).to_parquet(path)
    model.write_scores(paths, tmp_path / "out.parquet", per="document")
    assert list(pd.read_parquet(tmp_path / "out.parquet").index) == list(range(6000))
    assert model.table(paths, per="document")["id"].tolist() == list(range(6000))


def test_columns_of_views_can_be_filtered(model, tmp_path):
    views = {"text": pa.string_view(), "tag": pa.struct({"name": pa.string_view()})}
    rows = [{"text": text, "tag": {"name": f"row {n}" * 4}} for n, text in enumerate(TEXTS)]
    try:
        pq.write_table(pa.Table.from_pylist(rows, pa.schema(views)), tmp_path / "a.parquet")
    except pa.ArrowNotImplementedError:
        pytest.skip("this PyArrow cannot write views")
    model.filter(tmp_path / "a.parquet", tmp_path / "out.parquet", keep=0.5)
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [rows[n] for n in KEPT]


def test_json_columns_may_start_null_appear_late_or_widen(model, tmp_path):
    early = {"text": "a", "pad": "x" * 900, "note": None, "n": 1, "meta": {"x": 1}, "tags": []}
    late = {**early, "note": "seen", "n": 1.5, "meta": {"y": "z"}, "tags": ["t"], "new": True}
    path = write_json_lines(tmp_path / "a.jsonl", [early] * 2500 + [late])
    model.write_scores(path, tmp_path / "out.parquet", per="document")
    rows = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert list(rows[0])[:8] == [*late, "log10_probability"]
    assert [[row[name] for name in list(late)[2:]] for row in (rows[0], rows[-1])] == [
        [None, 1.0, {"x": 1, "y": None}, [], None],
        ["seen", 1.5, {"x": None, "y": "z"}, ["t"], True],
    ]
    model.filter(path, tmp_path / "out.csv", keep=1)
    with open(tmp_path / "out.csv", encoding="utf-8-sig", newline="") as file:
        assert [row["new"] for row in csv.DictReader(file)] == [""] * 2500 + ["true"]


@pytest.mark.parametrize("values", [(1, "one"), ({}, {}), (2**60 + 1, 0.5)])
def test_what_parquet_cannot_hold_is_refused_and_not_bent(model, tmp_path, values):
    first, last = ({"text": "a", "pad": "x" * 900, "n": value} for value in values)
    path = write_json_lines(tmp_path / "a.jsonl", [first] * 1500 + [last])
    with pytest.raises(TallygramError, match=r"jsonl|JSON Lines"):
        model.write_scores(path, tmp_path / "out.parquet", per="document")
    assert [each.name for each in tmp_path.iterdir()] == ["a.jsonl"]


@pytest.mark.parametrize(
    ("per", "counts"), [("word", (5, 2)), ("token", (5, 2)), ("sentence", (2, 1))]
)
def test_rows_within_a_document_keep_its_other_columns(model, tmp_path, per, counts):
    path = tmp_path / "items.csv"
    path.write_text('item,Text,sentence,input_sentence\n07,"a b\nc",x,y\n08,,,\n09,a,z,w\n')
    table = model.table(path, per=per)
    assert list(table)[-3:] == ["item", "input_input_sentence", "input_sentence"]
    assert table["item"].tolist() == ["07"] * counts[0] + ["09"] * counts[1]
    assert (table["sentence"][-1], table["input_input_sentence"][-1]) == (3, "z")


def test_files_with_other_columns_share_one_table_of_words(model, tmp_path):
    (tmp_path / "a.txt").write_text("a")
    write_json_lines(tmp_path / "b.jsonl", [{"text": "b", "item": -1}])
    model.write_scores([tmp_path / "a.txt", tmp_path / "b.jsonl"], tmp_path / "o.tsv", per="word")
    rows = (tmp_path / "o.tsv").read_text().splitlines()
    assert [row.split("\t")[-1] for row in rows] == ["item", "", "", "-1", "-1"]


def test_a_file_has_one_row_with_its_own_perplexity(model, tmp_path):
    paths = [tmp_path / name for name in ("a.txt", "empty.txt", "long.txt")]
    for path, text in zip(paths, ["a b\n", "", "a zebra\nc\n" * 250_000], strict=True):
        path.write_text(text)
    table = model.table(paths, per="file")
    assert table["file"].tolist() == list(map(str, paths))
    assert table["sentences"].tolist() == [1, 0, 500_000]
    assert table["perplexity"][0] == pytest.approx((3 / 7 * 2 / 7 * 2 / 6) ** (-1 / 3))
    assert table["bits_per_byte"][2] == pytest.approx(model.summarize(paths[2]).bits_per_byte)


def test_unnamed_columns_of_a_spreadsheet_do_not_stop_its_words(model, tmp_path):
    (tmp_path / "a.csv").write_text("item,text,,\n1,a,,\n")
    assert list(model.table(tmp_path / "a.csv", per="word"))[-1] == "item"


def test_a_parquet_column_that_starts_null_follows_its_sentences(model, tmp_path):
    notes = [None] * 2500 + ["seen"]
    pd.DataFrame({"text": "a" * 900, "note": notes}).to_parquet(tmp_path / "a.parquet")
    model.write_scores(tmp_path / "a.parquet", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["note"].to_pylist() == notes


@pytest.mark.parametrize("per", ["word", "document", "file"])
def test_rows_of_mostly_unknown_words_come_with_a_notice(model, tmp_path, caplog, per):
    model.write_scores(["a zebra yak gnu"] * 5, tmp_path / "out.tsv", per=per)
    assert "75% of the text's tokens are unknown" in caplog.text
