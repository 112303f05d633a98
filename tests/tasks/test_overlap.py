"""`overlap`, against a plain version with sets."""

import gzip
import json
import re
import tracemalloc
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallygram
from tallygram import OptionError, TallygramError, overlap
from tallygram.rows.reading import readers
from tallygram.runtime.cluster import connect
from tallygram.text import blocks


def words_of(text):
    return re.findall(r"[\u4e00-\u9fff]|[^\W_\u4e00-\u9fff]+", text.replace("__eou__", " ").lower())


def plain_overlap(test, corpus, length, split=words_of):
    """Each item's covered share and first document, from 1; and the documents that match."""

    def runs(words, size):
        return [tuple(words[start : start + size]) for start in range(len(words) - size + 1)]

    items = [(words, min(length, len(words))) for words in map(split, test)]
    wanted = {run for words, size in items if size for run in runs(words, size)}
    first, matching, sizes = {}, set(), set(map(len, wanted))
    for number, words in enumerate(map(split, corpus), 1):
        for run in wanted.intersection(run for size in sizes for run in runs(words, size)):
            first.setdefault(run, number)
            matching.add(number)
    shares, places = [], []
    for words, size in items:
        found = {start: first[run] for start, run in enumerate(runs(words, size)) if run in first}
        covered = {start + offset for start in found for offset in range(size)}
        shares.append(len(covered) / len(words) if words else np.nan)
        places.append(min(found.values(), default=None))
    return shares, places, matching


def assert_as_plain(table, expected):
    shares, places, matching = expected
    np.testing.assert_array_equal(table["covered"], shares)
    assert table["source_line"].tolist() == places
    assert table.summary["matching_documents"] == len(matching)
    assert table.summary["touched"] == sum(share > 0 for share in shares)
    assert table.summary["wholly_covered"] == shares.count(1)


def written(path, *lines):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def lines_of(path):
    return path.read_text("utf-8").split("\n")[:-1]


PIECES = ["a ", "A, ", "b ", "b'a ", "\n", " __eou__ ", "... ", "中", "abcdefghij ", "<unk> "]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), min_size=1)


@given(TEXTS, TEXTS, st.integers(1, 6))
def test_overlap_equals_a_plain_version(test, corpus, length):
    test = [*test, "a b"]
    assert_as_plain(overlap(test, corpus, length), plain_overlap(test, corpus, length))


@given(TEXTS, TEXTS, st.integers(1, 6))
def test_a_chosen_tokenizer_decides_what_matches(test, corpus, length):
    test = [*test, "a b"]
    expected = plain_overlap(test, corpus, length, lambda t: t.replace("__eou__", " ").split())
    assert_as_plain(overlap(test, corpus, length, "whitespace"), expected)


@pytest.mark.parametrize(
    "files",
    [
        ("dailydialog/dialogues_test.txt", "dailydialog/dialogues_validation.txt"),
        ("xdailydialog/zh_test.txt", "xdailydialog/zh_dev.txt"),
    ],
)
def test_overlap_equals_a_plain_version_on_real_text(shared, files):
    test, corpus = (shared / "data" / name for name in files)
    table = overlap(test, corpus)
    texts = ([unicodedata.normalize("NFKC", x) for x in lines_of(path)] for path in (test, corpus))
    assert_as_plain(table, plain_overlap(*texts, 13))
    assert table.summary["touched"] > 10


def test_every_test_sentence_that_is_in_training_is_wholly_covered(official_split):
    train, test = (
        [" ".join(s.split()) for s in path.read_text("utf-8").split("__eou__") if s.strip()]
        for path in official_split
    )
    is_in_train = np.array(list(map(set(train).__contains__, test)))
    assert is_in_train.sum() > 1000
    assert (overlap(test, official_split[0])["covered"][is_in_train] == 1).all()


def test_runs_cross_lines_and_sentences_but_not_documents():
    corpus = ["a b\nc __eou__ d e", "f g"]
    table = overlap(["b __eou__ c d x", "d e f", "E!", "", "?"], corpus, 3)
    np.testing.assert_array_equal(table["covered"], [3 / 4, 0, 1, np.nan, np.nan])
    assert table.summary == {
        "items": 5, "touched": 2, "wholly_covered": 1, "touched_short": 1, "empty": 2,
        "documents": 2, "matching_documents": 1, "skipped": 0,
    }  # fmt: skip


@pytest.mark.parametrize("tokenizer", [None, "whitespace", "words", "chars"])
def test_unicode_forms_match(tokenizer):
    forms = ["caf\xe9", "cafe\u0301"]
    for test in (forms, forms[:1], forms[1:]):
        for document in forms:
            assert set(overlap(test, [document], tokenizer=tokenizer)["covered"]) == {1}


def test_token_lists_and_ids_are_compared():
    assert overlap([["Hello", ",", "you"]], ["hello you"])["covered"].tolist() == [1]
    assert overlap([[1, 2, 3, 4]], [[9, 2, 3]], 2, "ids")["covered"].tolist() == [0.5]


def test_chinese_under_a_tokenizer_for_spaces_gets_a_notice(caplog):
    overlap(["今天天气很好"], ["他说今天天气很好"], tokenizer="words")
    assert "Leave out `tokenizer`" in caplog.text


@pytest.fixture
def crawl(tmp_path, monkeypatch):
    """A test, and a folder of six files of several blocks each."""
    for module in (blocks, readers):
        monkeypatch.setattr(module, "BLOCK_BYTES", 500)
    random = np.random.default_rng(0)
    lines = [" ".join(random.choice(list("abcdef"), random.integers(4, 9))) for _ in range(640)]
    for number in range(6):
        written(tmp_path / "crawl" / f"{number}.txt", *lines[100 * number :][:100])
    return written(tmp_path / "test.txt", *lines[600:]), tmp_path / "crawl"


def assert_crawl_is_cleaned(test, crawl, folder, **how):
    files = sorted(crawl.iterdir())
    corpus = [line for file in files for line in lines_of(file)]
    shares, places, matching = plain_overlap(lines_of(test), corpus, 5)
    for table in (
        overlap(test, crawl, 5, min_length=1, output_dir=each, **how) for each in (None, folder)
    ):
        assert table["covered"].tolist() == shares
        assert list(zip(table["source_file"], table["source_line"], strict=True)) == [
            (str(files[(n - 1) // 100]), (n - 1) % 100 + 1) if n else (None, None) for n in places
        ]
    kept = [line for file in files for line in lines_of(folder / file.name)]
    assert kept == [line for number, line in enumerate(corpus, 1) if number not in matching]
    assert overlap(test, [folder / file.name for file in files], 5).summary["touched"] == 0


@pytest.mark.parametrize("threads", [1, 3])
def test_the_first_place_and_the_cleaned_corpus_do_not_depend_on_threads(crawl, tmp_path, threads):
    assert_crawl_is_cleaned(*crawl, tmp_path / "clean", threads=threads)


@pytest.mark.dask
def test_a_cluster_finds_the_same(crawl, tmp_path):
    with connect("local", 2) as client:
        assert_crawl_is_cleaned(*crawl, tmp_path / "clean", client=client)


def test_a_rerun_remembers_its_findings_unless_the_test_has_changed(crawl, tmp_path, caplog):
    for _ in range(2):
        assert_crawl_is_cleaned(*crawl, tmp_path / "clean")
    assert caplog.text.count("6 of 6 inputs were finished earlier") == 1
    written(crawl[0], *lines_of(crawl[0])[::-2])
    assert_crawl_is_cleaned(*crawl, tmp_path / "clean")


def test_a_test_among_the_corpus_files_is_left_out_unless_it_is_the_only_one(tmp_path, caplog):
    test = written(tmp_path / "data/test.txt", "a", "b")
    written(tmp_path / "data/train.txt", "b")
    written(tmp_path / "data/void.txt")
    assert overlap(test, test.parent)["covered"].tolist() == [0, 1]
    assert "left out of the corpus" in caplog.text
    assert overlap(test, test)["covered"].tolist() == [1, 1]


def test_the_command_keeps_the_columns_and_formats_of_both(tmp_path, cli):
    written(tmp_path / "test.csv", "id,question", '7,"Who, me?"', "8,Not here")
    rows = b'{"body": "fine"}\n', b"\n", b'{"body": "who\\nme"}\n'
    (tmp_path / "web.jsonl.gz").write_bytes(gzip.compress(b"".join(rows)))
    command = "overlap", "test.csv", "web.jsonl.gz", "--field", "body"
    assert "--test-field" in cli(*command, status=1).stderr
    command += "--test-field", "question", "--min-length", 2
    result = cli(*command, "--output-dir", "clean", "--json")
    assert result.stdout.splitlines() == [
        "id,question,covered,source_file,source_line",
        '7,"Who, me?",1.0,web.jsonl.gz,3',
        "8,Not here,0,,",
    ]
    assert json.loads(result.stderr[result.stderr.index("{") :])["touched"] == 1
    assert gzip.decompress((tmp_path / "clean/web.jsonl.gz").read_bytes()) == rows[0]


@pytest.mark.parametrize("corpus", ["a", "z"])
def test_parquet_has_whole_numbers_or_null_for_lines(tmp_path, corpus):
    parquet = pytest.importorskip("pyarrow.parquet")
    overlap(["a", "b"], [corpus], output=tmp_path / "rows.parquet")
    lines = parquet.read_table(tmp_path / "rows.parquet")["source_line"]
    assert (lines.type, lines.to_pylist()) == ("int64", [1 if corpus == "a" else None, None])


def test_mistakes_are_named_before_anything_is_written(tmp_path):
    test, corpus = written(tmp_path / "t.csv", "text,covered", "a,1"), written(tmp_path / "c", "a")
    with pytest.raises(TallygramError, match="already has a column 'covered'"):
        overlap(test, corpus, output_dir=tmp_path / "clean")
    assert not (tmp_path / "clean").exists()
    assert overlap(test, corpus, prefix="web_")["web_covered"].tolist() == [1]
    for output in (test, corpus):
        with pytest.raises(TallygramError, match="also an input"):
            overlap(test, corpus, output=output)
    with pytest.raises(TallygramError, match="no word"):
        overlap(["", "..."], corpus)
    with pytest.raises(TallygramError, match="corpus is empty"):
        overlap(["a"], written(tmp_path / "void.txt"))
    with pytest.raises(OptionError, match="`length`"):
        overlap(["a"], corpus, 0)


QUESTION = "which river runs through the old part of the town"
CHOICE = "the one that rises in the hills above the mill"


def test_every_field_and_every_choice_is_looked_for(cli, tmp_path):
    item = {"question": QUESTION, "answer": "B", "choices": ["none", CHOICE]}
    (tmp_path / "test.jsonl").write_text(json.dumps(item))
    (tmp_path / "corpus.txt").write_text(f"clean\nQ: {QUESTION}?\nIt is {CHOICE}.\nplan B\n")
    fields = [word for name in item for word in ("--test-field", name)]
    row = json.loads(
        cli("overlap", "test.jsonl", "corpus.txt", *fields, "--output-dir", "out").stdout
    )
    assert (row["covered"], row["source_line"]) == (pytest.approx(21 / 22), 2)
    assert (tmp_path / "out/corpus.txt").read_text() == "clean\nplan B\n"


def test_a_short_item_is_reported_but_removes_nothing(tmp_path):
    (corpus := tmp_path / "corpus.txt").write_text(f"Yes, he did.\n{QUESTION}\nroom 8\n")

    def cleaned(**options):
        found = tallygram.overlap(
            ["Yes.", "8", QUESTION], corpus, output_dir=tmp_path / "out", **options
        )
        assert found["covered"].tolist() == [1, 1, 1] and found.summary["matching_documents"] == 3
        return (tmp_path / "out/corpus.txt").read_text(), found.summary.get("removed_documents")

    assert cleaned() == ("Yes, he did.\nroom 8\n", 1)
    assert cleaned(min_length=1) == ("", 3)


def test_nested_repetitive_items_take_no_more_memory_than_one():
    def peak(items):
        tracemalloc.start()
        assert tallygram.overlap(items, ["a " * 200_000], threads=1)["covered"].all()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(["a"])  # It may compile.
    assert peak(["a " * n for n in range(1, 14)]) < 2 * peak(["a"])


def test_the_summary_explains_documents_that_match_only_a_short_text(tmp_path, caplog):
    question = "which of these nine words is the very last one"
    test = written(tmp_path / "test.jsonl", json.dumps({"q": question, "choices": ["yes", "one"]}))
    corpus = written(tmp_path / "corpus.txt", "yes indeed", "oh yes", question, "no")
    found = overlap(test, corpus, 10, test_field=["q", "choices"], output_dir=tmp_path / "clean")
    assert found.summary["touched_short"] == found.summary["removed_documents"] == 1
    assert found["source_line"].tolist() == [3]  # the question's, and not that of "yes"
    assert "2 of the matching documents were kept" in caplog.text
