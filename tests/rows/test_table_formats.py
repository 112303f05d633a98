"""How a table is told from plain text, and how its text is found."""

import json

import pytest

import tallygram
from tallygram import OptionError, TallygramError
from tallygram.rows.reading.records import Reading
from tallygram.rows.sources import Source


def documents(path, field=None, skip_bad_rows=False):
    rows = Source.of(path, Reading(field=field, skip_bad_rows=skip_bad_rows)).rows()
    blocks = [batch.text for batch in rows]
    split = (b.data.split(b"\0") if b.items else b.data.splitlines() for b in blocks)
    return [text.decode() for texts in split for text in texts]


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        if isinstance(content, str):
            (tmp_path / name).write_bytes(content.encode())
        elif name.endswith(".jsonl"):
            save(name, "".join(json.dumps(row) + "\n" for row in content))
        else:
            arrow = pytest.importorskip("pyarrow")
            table = (
                arrow.Table.from_pylist(content) if type(content) is list else arrow.table(content)
            )
            pytest.importorskip("pyarrow.parquet").write_table(table, tmp_path / name)
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", ["a.txt", "a.en", "a"])
def test_a_file_with_two_readings_is_refused_until_one_is_chosen(saved, name):
    path = saved(name, "text,sound\nhot,cold\n")
    with pytest.raises(TallygramError) as caught:
        documents(path)
    assert "field='text'" in str(caught.value) and "field=''" in str(caught.value)
    assert documents(path, "text") == ["hot"]
    assert documents(path, "") == ["text,sound", "hot,cold"]


@pytest.mark.parametrize("data", ["id,text\n1,a b\n", 'text,kind\n"a b",news\n'])
def test_what_the_rows_hold_never_decides_that_a_file_is_a_table(saved, data):
    with pytest.raises(TallygramError, match="may be plain text, or a table"):
        documents(saved("a", data))
    assert documents(saved("a", data), "text") == ["a b"]
    assert tallygram.count(saved("a", data), 2, input_format="csv")["ngram"].tolist() == ["a b"]


@pytest.mark.parametrize("skip_bad_rows", [False, True])
@pytest.mark.parametrize("last", ['d\tHe said no."\t4', 'd\tHe said no.\t4"', "d\tHe said no.\t4"])
def test_stray_quotes_in_a_tsv_are_text(saved, last, skip_bad_rows):
    lines = ['a\t"Come in, she said.\t1', *["b\tIt rained.\t2"] * 300, last]
    path = saved("a.tsv", "\n".join(["path\tsentence\tvotes", *lines, 'e\t"two\nlines"\t5']))
    expected = [line.split("\t")[1] for line in lines]
    assert documents(path, "sentence", skip_bad_rows) == [*expected, "two\nlines"]


def test_the_count_of_skipped_rows_is_true_among_stray_quotes(saved, caplog):
    path = saved("a.tsv", 'id\ttext\n1\t"a\nbroken\n3\tc\n4\td"\n')
    assert tallygram.count(path, 1, skip_bad_rows=True)["ngram"].tolist() == ['"a', "c", 'd"']
    assert "Skipped 1 broken row" in caplog.text
    path = saved("a.csv", 'id,text\n1,"a\n2,b\n3",c\n')
    assert documents(path, skip_bad_rows=True) == ["b", "c"]


def test_a_datasets_card_and_marker_files_are_not_data(saved, tmp_path, caplog):
    (tmp_path / "set/data/_delta_log").mkdir(parents=True)
    for name in ("README.md", "LICENSE", "data/_SUCCESS", "data/_delta_log/0.json", "_metadata"):
        saved(f"set/{name}", "not data")
    saved("set/data/part-0.jsonl", [{"text": "a b"}])
    assert documents(tmp_path / "set") == ["a b"]
    assert "Skipped 5 of the files" in caplog.text
    (tmp_path / "set/data/part-0.jsonl").unlink()
    assert documents(tmp_path / "set") == ["not data"] * 2  # Without tables, these are the text.


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_several_fields_are_all_read(saved, name):
    rows = [{"good": "a b", "bad": "b a", "n": "1"}, {"good": "c", "bad": "", "n": "2"}]
    path = saved(name, "good,bad,n\na b,b a,1\nc,,2\n" if name == "a.csv" else rows)
    model = tallygram.train(path, 2, field=["good", "bad"])
    assert model.score("a b") == tallygram.train(["a b", "b a", "c"], 2).score("a b")
    table = model.table(path, field=["good", "bad"])
    assert table["good_log10_probability"] == pytest.approx([model.score("a b"), model.score("c")])
    assert table["bad_log10_probability"][0] == pytest.approx(model.score("b a"))
    table = model.table(path, field=["good", "bad"], per="sentence")
    assert table["field"].tolist() == ["good", "bad", "good"]
    assert table["n"].tolist() == ["1", "1", "2"]
    with pytest.raises(TallygramError, match="no field 'dab'"):
        tallygram.train(path, field=["good", "dab"])


def test_two_lines_with_a_comma_each_do_not_make_a_table(saved):
    lines = ["Yes,please", "No,thank you", "What is it?", "Tea.", "Fine."]
    assert documents(saved("a.en", "\n".join(lines))) == lines
    for rows in ("a,b\nc,d\nbroken\ne,f\n", '"a' + "\nb" * 50_000 + '",c\n'):
        with pytest.raises(TallygramError, match="looks like a table"):
            documents(saved("a.en", "body,kind\n" + rows))


def test_a_misspelt_field_is_refused_even_in_a_txt(saved):
    with pytest.raises(TallygramError, match="no field 'tilte', only 'n', 'title'"):
        documents(saved("a.txt", "n,title\n1,a b\n"), "tilte")
    assert documents(saved("a.txt", "n, title\n1, a b\n"), "title") == ["a b"]
    assert documents(saved("a.txt", "Well, yes\nOh, no\n"), "title") == ["Well, yes", "Oh, no"]


@pytest.mark.parametrize("skip_bad_rows", [False, True])
def test_prose_that_starts_like_json_is_never_skipped(saved, skip_bad_rows):
    with pytest.raises(TallygramError, match="field=''") as caught:
        documents(saved("a.txt", '{"x": 2} opens it\nand so on\n'), None, skip_bad_rows)
    assert "skip" not in str(caught.value)


def test_a_broken_row_names_plain_text_only_if_the_format_was_inferred(saved):
    for name, names_it in (("a.txt", True), ("a.jsonl", False)):
        with pytest.raises(TallygramError, match="line 2") as caught:
            documents(saved(name, '{"text": "a"}\nand so on\n'))
        assert ("field=''" in str(caught.value)) == names_it


def test_a_stray_quote_never_joins_the_rows_of_one_column(saved):
    with pytest.raises(TallygramError, match="line 3: a quotation mark joins lines"):
        documents(saved("a.tsv", 'text\na\n"b\nc"\nd\n'))
    assert documents(saved("a.csv", 'text\na\n"b\nc"\nd\n')) == ["a", "b\nc", "d"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", "<s>\t2\n<s> a\t2\n<s> a b\t1\na\t2\na b\t1\n"),
        ("a", "a b\t20\r\nb c\t3\r\n"),
        ("a.tsv", "".join(f"w{n}\t{n}\n" for n in range(1, 20_000))),
    ],
    ids=["nested", "one order", "long"],
)
def test_counts_are_not_taken_for_text(saved, name, data):
    with pytest.raises(TallygramError, match="n-gram counts"):
        tallygram.train(saved(name, data))
    assert documents(saved(name, data), "") == data.splitlines()


@pytest.mark.parametrize(
    "data", ["a fine film\t1\ndull\t2\nnot my kind of thing\t2\n", "a b\t1\na b c\n", "in\t1999\n"]
)
def test_sentences_with_numbers_after_them_are_not_counts(saved, data):
    assert documents(saved("a.txt", data)) == data.splitlines()


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_dots_reach_into_nested_fields(saved, name):
    rows = [{"a": {"b.c": {"d": "x y"}}}, {"a": {"b.c": {"d": None}}}, {"a": None}]
    assert documents(saved(name, rows), "a.b.c.d") == ["x y", "", ""]
    with pytest.raises(TallygramError, match=r"no field 'a\.e', only .*'a\.b\.c"):
        documents(saved(name, rows), "a.e")
    assert documents(saved(name, [{"a": {"b": "nested"}, "a.b": "own"}]), "a.b") == ["own"]


@pytest.mark.parametrize("distinct", [1, 2000])
def test_parquet_batches_stay_small_after_a_run_of_nulls(saved, distinct):
    texts = [None] * 5000 + [f"{n % distinct} " + "word " * 2000 for n in range(2000)]
    batches = list(Source.of(saved("a.parquet", {"text": texts})).rows())
    assert max(len(rows.text.data) for rows in batches) < 4 << 20
    assert [n for rows in batches for n in rows.text.item_lines] == list(range(1, 7001))


def test_nested_values_become_strict_json_and_keep_their_nanoseconds(saved, tmp_path):
    arrow = pytest.importorskip("pyarrow")
    time, nan = arrow.timestamp("ns"), float("nan")
    columns = {
        "text": ["a"],
        "numbers": [{"all": [1.5, nan, float("inf")]}],
        "times": arrow.array([{"at": [1]}], arrow.struct({"at": arrow.list_(time)})),
        "pairs": arrow.array([[("k", 2)]], arrow.map_(arrow.string(), time)),
        "fixed": arrow.array([[3]], arrow.list_(time, 1)),
    }
    out = tmp_path / "out.jsonl"
    tallygram.train(["a"], 1).write_scores(saved("a.parquet", columns), out, per="document")
    row = json.loads(out.read_bytes(), parse_constant=pytest.fail)
    assert row["numbers"] == {"all": [1.5, None, None]}
    assert row["times"] == {"at": ["1970-01-01 00:00:00.000000001"]}
    assert row["pairs"] == [["k", "1970-01-01 00:00:00.000000002"]]
    assert row["fixed"] == ["1970-01-01 00:00:00.000000003"]


def test_rows_are_not_written_under_the_name_of_a_page(tmp_path):
    with pytest.raises(OptionError, match="rows are written as"):
        tallygram.train(["a"], 1).table(["a"]).save(tmp_path / "x.html")


@pytest.mark.parametrize("name", ["x.html", "other.tally", "other.arpa.gz"])
def test_scores_and_kept_lines_never_take_a_models_or_a_pages_name(saved, tmp_path, name):
    model, text, output = tallygram.train(["a"], 1), saved("a.txt", "a\n"), tmp_path / name
    with pytest.raises(OptionError, match="rows are written as"):
        model.write_scores(text, output)
    with pytest.raises(OptionError, match="rows are written as"):
        model.filter(text, output, max_perplexity=99)
    assert not output.exists()


def test_lines_of_a_page_may_be_kept_under_the_name_of_a_page(saved, tmp_path):
    page, kept = saved("a.html", "a\n"), tmp_path / "kept.html"
    tallygram.train(["a"], 1).filter(page, kept, max_perplexity=99, input_format="text")
    assert kept.read_bytes() == b"a\n"


ID_ROWS = [[5, 70_000, 5], None, [], [0, 5]]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_list_of_integers_holds_token_ids(saved, name):
    path = saved(name, [{"input_ids": row} for row in ID_ROWS])
    model = tallygram.train(path, 1, "mle", tokenizer="ids", field="input_ids")
    assert model.probability("5") == pytest.approx(3 / 7)  # five tokens and two ends
    assert model.table(path, per="document", field="input_ids")["words"].tolist() == [3, 0, 0, 2]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize("row", [[1.5], [1, None], [-100], ["a"]])
def test_a_list_of_anything_else_is_refused(saved, name, row):
    with pytest.raises(TallygramError, match="token id"):
        tallygram.train(saved(name, [{"text": row}]), tokenizer="ids")


def test_text_among_rows_of_ids_is_refused(saved):
    with pytest.raises(TallygramError, match=r"line 2: .* holds text here"):
        tallygram.train(saved("a.jsonl", [{"text": [1]}, {"text": "a"}]), tokenizer="ids")
