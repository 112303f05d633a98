"""Tables of documents: reading them, and writing them back with their scores."""

import csv
import gzip
import json
from math import isnan, log10

import pytest
from texts import markov_text

import tallygram
from tallygram import OptionError, TallygramError

SCORES = ["log10_probability", "perplexity", "words", "oov", "spelled_perplexity", "bits_per_byte"]
# Under `coin`, by line: 3/10 * 2/10 * 3/10 for "a b", and 1/10 * 3/10 for an unknown word.
TEXTS = ["a b", "a b\nzebra", "", 'a, "b"\tb']
FIRST, SECOND = 0.018, 0.018 * 0.03


@pytest.fixture(scope="module")
def coin():
    """Add-one over a, b, c, </s> and <unk>, from five events."""
    return tallygram.train(["a b", "a"], 1, "add-one", vocabulary=["a", "b", "c"])


def write_table(path, rows):
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif path.suffix == ".parquet":
        table = pytest.importorskip("pyarrow").Table.from_pylist(rows)
        pytest.importorskip("pyarrow.parquet").write_table(table, path)
    else:
        with open(path, "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0], delimiter=_delimiter(path))
            writer.writeheader()
            writer.writerows(rows)
    return path


def _delimiter(path):
    return "," if path.suffix == ".csv" else "\t"


def read_table(path):
    if path.suffix == ".jsonl":
        return list(map(json.loads, path.read_bytes().splitlines()))
    if path.suffix == ".parquet":
        return pytest.importorskip("pyarrow.parquet").read_table(path).to_pylist()
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, delimiter=_delimiter(path)))


def scored(model, folder, name, data, **options):
    (folder / name).write_bytes(data)
    model.write_scores(folder / name, folder / f"out-{name}", per="document", **options)
    return (folder / f"out-{name}").read_bytes()


FORMATS = ["jsonl", "csv", "tsv", "parquet"]


@pytest.mark.parametrize("written", FORMATS)
@pytest.mark.parametrize("read", FORMATS)
def test_any_format_keeps_its_columns_and_gains_scores(coin, tmp_path, read, written):
    rows = [{"id": f"00{n}", "text": text, "z": "é"} for n, text in enumerate(TEXTS)]
    coin.write_scores(
        write_table(tmp_path / f"in.{read}", rows), out := tmp_path / f"o.{written}", per="document"
    )
    result = read_table(out)
    assert [list(row) for row in result] == [["id", "text", "z", *SCORES]] * 4
    assert [{name: row[name] for name in rows[0]} for row in result] == rows
    assert float(result[0]["log10_probability"]) == pytest.approx(log10(FIRST))
    assert float(result[1]["perplexity"]) == pytest.approx(SECOND ** (-1 / 5))
    assert result[2]["perplexity"] in (None, "")
    assert [(int(row["words"]), int(row["oov"])) for row in result] == [
        (2, 0), (3, 1), (0, 0), (3, 2),
    ]  # fmt: skip


@pytest.mark.parametrize("format", FORMATS)
def test_training_on_a_table_equals_training_on_its_text(tmp_path, format):
    lines = markov_text(60)
    rows = [{"n": n, "body": "\n".join(lines[n : n + 3])} for n in range(0, 60, 3)]
    path = write_table(tmp_path / f"in.{format}", rows)
    (tmp_path / f"in.{format}.gz").write_bytes(gzip.compress(path.read_bytes()))
    tallygram.train(lines).save(tmp_path / "plain.arpa")
    tallygram.train(tmp_path / f"in.{format}.gz", field="body").save(tmp_path / "table.arpa")
    assert (tmp_path / "table.arpa").read_text() == (tmp_path / "plain.arpa").read_text()


@pytest.mark.parametrize("format", FORMATS)
def test_rows_stay_in_order_over_many_blocks(coin, tmp_path, format):
    rows = [{"id": str(n), "text": "a " * (n % 7), "pad": "x" * 900} for n in range(3000)]
    path, out = write_table(tmp_path / f"in.{format}", rows), tmp_path / f"out.{format}"
    coin.write_scores(path, out, per="document", threads=3)
    assert [(int(r["id"]), int(r["words"])) for r in read_table(out)] == [
        (n, n % 7) for n in range(3000)
    ]
    sentences = coin.table(path, threads=3)
    header = format in ("csv", "tsv")
    assert sentences["line"].tolist() == [n + 1 + header for n in range(3000) if n % 7]
    assert sentences["sentence"].tolist() == list(range(1, len(sentences["line"]) + 1))


def test_json_keeps_its_own_bytes(coin, tmp_path):
    head = b'{"z":1e400,"big":123456789012345678901234567890, "x":1.10,"text":"\\u0061 b" '
    result = scored(coin, tmp_path, "a.jsonl", head + b"}  \r\n\n" + b'{"text":null}')
    first, second = result.splitlines()
    assert first.startswith(head + b', "log10_probability": -1.74472')
    assert json.loads(second) == dict(
        zip(["text", *SCORES], [None, None, None, 0, 0, None, None], strict=True)
    )


def test_nul_and_lone_surrogates_do_not_cut_a_text_short(coin, tmp_path):
    texts = ["a\0b a", "a \ud83d b", "\U0001f600 b"]
    table = coin.table(
        write_table(tmp_path / "a.jsonl", [{"text": t} for t in texts]), per="document"
    )
    assert (table["words"].tolist(), table["oov"].tolist()) == ([3, 3, 2], [0, 1, 1])
    assert table["text"].tolist() == texts


def test_a_users_csv_passes_through_but_ours_guards_formulas(coin, tmp_path):
    result = scored(coin, tmp_path, "a.csv", b'\xef\xbb\xbfid;text\r\n"007";=a b\r\n')
    assert result.startswith(f'\ufeffid;text;{";".join(SCORES)}\r\n"007";=a b;'.encode())
    path = write_table(
        tmp_path / "a.jsonl", [{"text": "=a b", "n": -5, "tags": ["x"], "b": 10**30}]
    )
    coin.write_scores(path, tmp_path / "b.csv", per="document")
    assert list(read_table(tmp_path / "b.csv")[0].values())[:4] == [
        "'=a b",
        "-5",
        '["x"]',
        str(10**30),
    ]


def test_plain_text_has_a_document_on_each_line(coin, tmp_path):
    (tmp_path / "a.txt").write_text("a b __eou__ zebra __eou__\n\na b")
    table = coin.table(tmp_path / "a.txt", per="document")
    assert list(table) == ["file", "line", "text", *SCORES]
    assert table["log10_probability"][::2] == pytest.approx([log10(SECOND), log10(FIRST)])
    assert isnan(table["perplexity"][1])
    assert coin.table(["a b", None, "a\nb"], per="document")["words"].tolist() == [2, 0, 2]


@pytest.mark.parametrize("format", FORMATS)
def test_a_column_is_never_overwritten(coin, tmp_path, format):
    path = write_table(tmp_path / f"a.{format}", [{"text": "a", "words": "mine"}])
    out = tmp_path / f"out.{format}"
    with pytest.raises(TallygramError, match=r"already has a column 'words'.*`prefix="):
        coin.write_scores(path, out, per="document")
    assert not out.exists()
    coin.write_scores(path, out, per="document", prefix="lm_")
    assert (read_table(out)[0]["words"], int(read_table(out)[0]["lm_words"])) == ("mine", 1)


JSON, CSV = (b'{"text": "a"}\n', b'{"text": "a b"}\n'), (b"id,text\n1,a\n", b"3,a b\n")


@pytest.mark.parametrize(
    ("name", "around", "row", "message"),
    [
        ("a.jsonl", JSON, b'{"text": "a\n', "line 2: not valid JSON"),
        ("a.jsonl", JSON, b'["a"]\n', "line 2: not a JSON object"),
        ("a.jsonl", JSON, b'{"body": "a"}\n', "line 2: no field 'text', only 'body'.*`field`"),
        ("a.jsonl", JSON, b'{"text": 5}\n', "line 2: .* neither a string nor null"),
        ("a.jsonl", JSON, b'{"text": "caf\xe9"}\n', "line 2: not valid UTF-8.*`encoding="),
        ("a.csv", CSV, b"2,a,b\n", "line 3: the header has 2 columns, but this row has 3"),
        ("a.csv", CSV, b'2,"a\n', "line 3: its quotation marks"),
        ("a.csv", CSV, b"2,caf\xe9\n", "line 3: not valid UTF-8"),
        ("a.csv", CSV, b"id,text\n", "line 3: it repeats the header"),
    ],
)
def test_a_broken_row_stops_the_run_or_is_counted(
    coin, tmp_path, caplog, name, around, row, message
):
    (path := tmp_path / name).write_bytes(row.join(around))
    with pytest.raises(TallygramError, match=message):
        coin.evaluate(path)
    assert coin.table(path, per="document", skip_bad_rows=True)["words"].tolist() == [1, 2]
    assert "Skipped 1 broken row" in caplog.text


def test_a_quotation_mark_that_never_closes_stops_at_the_cell_limit(coin, tmp_path):
    (path := tmp_path / "a.csv").write_text('id,text\n1,"' + ("a b " * 1024 + "\n") * 8200)
    with pytest.raises(TallygramError, match="line 2: a cell has over 33,554,432 characters"):
        coin.evaluate(path)


def test_tsv_may_be_quoted_or_not_but_lines_are_never_joined_silently(coin, tmp_path):
    (path := tmp_path / "a.tsv").write_text(
        'id\ttext\n1\t"a," b said\n2\t"a\nb"\n3\t"b a\n', newline=""
    )
    assert coin.table(path, per="document")["text"].tolist() == ['"a," b said', "a\nb", '"b a']
    path.write_text('id\ttext\n1\t"a\n2\tb"\n')
    assert coin.table(path, per="document")["text"].tolist() == ['"a', 'b"']


@pytest.mark.parametrize(
    ("name", "data", "field"),
    [
        ("a.txt", '{"id": 1, "text": "a b"}', None),
        ("a.json", '{"body": "a b"}', "body"),
        ("a", "id,text\n1,a b", "text"),
        ("a.csv", "ID,Text\n1,a b", None),
        ("a", "id\tbody\n1\ta b", "body"),
        ("a.txt", "a b", "body"),
        ("a.csv", "a b", ""),
    ],
)
def test_a_table_is_recognised_whatever_its_name(coin, tmp_path, name, data, field):
    (tmp_path / name).write_text(data)
    assert coin.evaluate(tmp_path / name, field=field).log10_probability == pytest.approx(
        log10(FIRST)
    )


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.json", '[{"text": "a"}]', "JSON array"),
        ("a.json", '{\n "text": "a"\n}', "line 1: not valid JSON"),
        ("a", "id,body\n1,a b", "looks like a table.*`field`"),
        ("a.csv", "id,body\n1,a b", "no field 'text', only 'id', 'body'"),
        ("a.csv", "text,text\na,b", "two columns"),
        ("a.parquet", "a b", "damaged"),
        ("a.jsonl", "\n", "Nothing to score"),
    ],
)
def test_a_table_is_never_scored_as_prose(coin, tmp_path, name, data, message):
    (tmp_path / name).write_text(data)
    with pytest.raises(TallygramError, match=message):
        coin.write_scores(tmp_path / name, tmp_path / "out.jsonl", per="document")


def test_files_with_other_columns_cannot_share_a_csv(coin, tmp_path):
    paths = [write_table(tmp_path / f"{n}.csv", [{n: 1, "text": "a"}]) for n in "xy"]
    with pytest.raises(TallygramError, match=r"y.csv: .*other columns"):
        coin.write_scores(paths, tmp_path / "out.csv", per="document")
    coin.write_scores(paths, tmp_path / "out.jsonl", per="document")
    assert [next(iter(row)) for row in read_table(tmp_path / "out.jsonl")] == ["x", "y"]


def test_options_that_do_not_go_together_are_refused(coin):
    for options in ({"per": "line"}, {"entropy": True}, {"prefix": "lm_"}):
        with pytest.raises(OptionError):
            coin.table(["a"], **options)


def test_the_commands_read_a_table_from_a_pipe(coin, cli, tmp_path):
    coin.save(tmp_path / "m.tally")
    rows = '{"body": "a b"}\n'
    output = cli("score", "m.tally", "-", "--per", "document", "--field", "body", input=rows).stdout
    assert json.loads(output)["perplexity"] == pytest.approx(FIRST ** (-1 / 3))
    summary = cli("perplexity", "m.tally", "-", "--field", "body", "--json", input=rows).stdout
    assert json.loads(summary)["words"] == 2
