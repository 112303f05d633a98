"""`filter`: which rows are kept, and that they and the summary are exact."""

import json
import random
import signal
import subprocess
import sys
import time
from math import log2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import markov_text

import tallygram
from tallygram import OptionError, TallygramError
from tallygram.rows.running import Outcome
from tallygram.tasks.filtering.ranking import Ranking

TRAINING = markov_text(1500)


@pytest.fixture(scope="module")
def model():
    return tallygram.train(TRAINING)


def perplexity(model, text):
    return 10 ** (-model.score(text) / (len(text.split()) + 1))


@pytest.fixture
def corpus(tmp_path):
    """Two files of JSON Lines in an unusual spelling, and each row with its text."""
    texts = list(dict.fromkeys(markov_text(300, seed=1)))[:200]
    rows = {f'{{ "text":"{text}" ,"n":1.50}}\r\n'.encode(): text for text in texts}
    paths = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    paths[0].write_bytes(b"".join(list(rows)[:50]))
    paths[1].write_bytes(b'{"text": null}\n{broken\n' + b"".join(list(rows)[50:]))
    return paths, rows


def in_order(rows, chosen):
    return b"".join(row for row in rows if row in chosen)


def test_a_limit_keeps_rows_byte_for_byte_and_counts_them_all(model, corpus, tmp_path):
    paths, rows = corpus
    summary = model.filter(paths, tmp_path / "out.jsonl", max_perplexity=60, skip_bad_rows=True)
    kept = [row for row, text in rows.items() if perplexity(model, text) <= 60]
    assert 20 < len(kept) < 180
    assert (tmp_path / "out.jsonl").read_bytes() == b"".join(kept)
    counts = [summary[key] for key in ("rows", "kept", "dropped", "empty", "skipped")]
    assert counts == [202, len(kept), 200 - len(kept), 1, 1]


def test_percentiles_are_over_all_inputs_together(model, corpus, tmp_path):
    paths, rows = corpus
    ranked = sorted(rows, key=lambda row: perplexity(model, rows[row]))
    summary = model.filter(paths, tmp_path / "out.jsonl", keep="30%", skip_bad_rows=True)
    assert (tmp_path / "out.jsonl").read_bytes() == in_order(rows, ranked[:60])
    assert summary["threshold"] == pytest.approx(perplexity(model, rows[ranked[59]]))
    model.filter(paths, tmp_path / "out.jsonl", buckets=[30, 60], skip_bad_rows=True)
    for name, part in {"head": ranked[:60], "middle": ranked[60:120], "tail": ranked[120:]}.items():
        assert (tmp_path / f"out.{name}.jsonl").read_bytes() == in_order(rows, part)
    assert not list(tmp_path.glob(".*"))


@given(
    st.lists(
        st.lists(st.floats() | st.sampled_from([1.0, 0.0, -0.0]), max_size=9),
        min_size=1,
        max_size=3,
    ),
    st.floats(0, 1, exclude_min=True),
)
def test_a_cut_passes_the_lowest_share_and_the_first_of_equals(
    model, tmp_path_factory, files, share
):
    folder = tmp_path_factory.mktemp("values")
    flat = [value for values in files for value in values]
    paths, numbers = [folder / f"{n}.txt" for n in range(len(files))], iter(range(len(flat)))
    for path, values in zip(paths, files, strict=True):
        path.write_text("".join(f"{next(numbers)}\n" for _ in values))

    def as_given(ranking, rows):
        return Outcome(notes=np.array([flat[int(row)] for row in rows.raw], float))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Ranking, "__call__", as_given)
        model.filter(paths, output_dir=folder / "out", keep=share)
    passed = [
        int(row) for path in paths for row in (folder / "out" / path.name).read_text().split()
    ]
    order = sorted((n for n, value in enumerate(flat) if value == value), key=flat.__getitem__)
    assert passed == sorted(order[: int(len(order) * share + 0.5)])


def test_lines_of_text_keep_their_bytes_and_files_do_not_run_together(model, tmp_path):
    (tmp_path / "a.txt").write_bytes(first := b"\xef\xbb\xbfw1  w2 \r\nw3\rw4")
    (tmp_path / "b.txt").write_bytes(b"\xef\xbb\xbf\nw5")
    model.filter([tmp_path / "a.txt", tmp_path / "b.txt"], tmp_path / "out.txt", keep=1)
    assert (tmp_path / "out.txt").read_bytes() == first + b"\nw5"


def test_a_table_keeps_its_header_even_if_no_row_is_kept(model, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(b'id,text\n01,"w1\nw1"\n02,zebra yak\n')
    model.filter(path, tmp_path / "out.csv", keep="50%")
    assert (tmp_path / "out.csv").read_bytes() == b'id,text\n01,"w1\nw1"\n'
    model.filter(path, tmp_path / "out.csv", max_perplexity=1)
    assert (tmp_path / "out.csv").read_bytes() == b"id,text\n"


def test_parquet_keeps_its_types(model, tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    table = arrow.table({"t": arrow.array([1, 2], "timestamp[ns]"), "text": ["zebra", "w1"]})
    parquet.write_table(table, tmp_path / "a.parquet")
    model.filter(tmp_path / "a.parquet", tmp_path / "out.parquet", keep=0.5)
    assert parquet.read_table(tmp_path / "out.parquet").equals(table.slice(1))


def test_moore_lewis_ranks_by_the_difference_in_cross_entropy(model, corpus, tmp_path):
    paths, rows = corpus
    general = tallygram.train([" ".join(line.split()[::-1]) for line in TRAINING])
    bits = {row: log2(perplexity(model, t) / perplexity(general, t)) for row, t in rows.items()}
    options = {"against": general, "skip_bad_rows": True}
    model.filter(paths, out := tmp_path / "out.jsonl", keep=0.25, **options)
    assert out.read_bytes() == in_order(rows, sorted(rows, key=bits.get)[:50])
    model.filter(paths, out, max_difference=-0.5, **options)
    assert out.read_bytes() == in_order(rows, [row for row in rows if bits[row] <= -0.5])


GIBBERISH = "xq zzv qqj kx vvq jjx"


@pytest.mark.parametrize("kind", ["capped", "exported", "marked in the text", "probing"])
def test_gibberish_does_not_rank_as_fluent(kind, tmp_path, peer):
    model = tallygram.train(TRAINING, max_vocabulary=20)
    if kind == "marked in the text":
        model = tallygram.train(
            [[w if w in model else "<unk>" for w in s.split()] for s in TRAINING]
        )
    elif kind != "capped":
        model.save(path := tmp_path / "m.arpa")
        if kind == "probing":
            peer("build_binary", path, path := tmp_path / "m.bin")
        model = tallygram.load(path)
    fluent = markov_text(200, seed=2)
    assert perplexity(model, GIBBERISH) < np.median(model.evaluate(fluent).perplexities)
    assert model.rank([GIBBERISH])[0] > np.percentile(model.rank(fluent), 90)


def test_gibberish_is_not_in_domain_just_because_the_domain_is_small(model):
    generator = random.Random(0)
    general = tallygram.train(TRAINING + [f"g{generator.randrange(9000)} w1" for _ in range(9000)])
    assert perplexity(model, GIBBERISH) < perplexity(general, GIBBERISH)
    gibberish, *fluent = model.rank([GIBBERISH, *markov_text(200, seed=2)], against=general)
    assert gibberish > max(fluent)


@pytest.mark.parametrize(
    "options",
    [{}, {"keep": 30}, {"keep": "a%"}, {"keep": 0.5, "max_perplexity": 9}, {"buckets": [60, 30]},
     {"max_perplexity": float("nan")}, {"max_difference": 0},
     {"min_perplexity": 9, "max_perplexity": 8}, {"min_perplexity": 9, "keep": 1},
     {"keep": 1, "html": "a.html"}],
)  # fmt: skip
def test_a_rule_must_make_sense(model, corpus, tmp_path, options):
    with pytest.raises(OptionError):
        model.filter(corpus[0], tmp_path / "out.jsonl", **options)


def test_no_bucket_replaces_an_input(model, tmp_path):
    (tmp_path / "a.tail.txt").write_text("w1\n")
    with pytest.raises(TallygramError, match="also an input"):
        model.filter(tmp_path / "a.tail.txt", tmp_path / "a.txt", buckets=[30, 60])


def test_a_percentile_works_from_a_pipe_to_a_pipe(model, cli, tmp_path):
    model.save(tmp_path / "m.tally")
    result = cli("filter", "m.tally", "-", "--keep", "50%", "--json", input="zebra yak\nw1\n")
    assert result.stdout == "w1\n"
    assert json.loads(result.stderr[result.stderr.index("{") :])["dropped"] == 1


def test_limits_compare_the_perplexity_that_score_prints(model, tmp_path):
    lines = [f"{line} zq" for line in dict.fromkeys(markov_text(80, seed=4)) if len(line) > 9]
    (path := tmp_path / "a.txt").write_text("\n".join([*lines, GIBBERISH, ""]))
    model.write_scores(path, tmp_path / "scores.jsonl", per="document")
    rows = (tmp_path / "scores.jsonl").read_text().splitlines()[:-1]
    printed = [json.loads(row)["perplexity"] for row in rows]
    for low, high in zip(sorted(printed)[:8], sorted(printed)[-8:], strict=True):
        summary = model.filter(path, tmp_path / "b.txt", min_perplexity=low, max_perplexity=high)
        kept = [line for line, value in zip(lines, printed, strict=True) if low <= value <= high]
        assert (tmp_path / "b.txt").read_text().splitlines() == kept
        assert (summary["kept"], summary["mostly_unknown"]) == (len(kept), 1)
    assert model.filter(path, tmp_path / "b.txt", max_perplexity=1e300)["dropped"] == 1


def test_a_text_given_for_a_path_is_told_what_to_pass(model):
    for text in ("a document", "w1 " * 500):
        with pytest.raises(TallygramError, match=r"pass a list of documents, as in \[text\]"):
            model.rank(text)
    with pytest.raises(FileNotFoundError):
        model.rank("missing.txt")


def test_the_preview_shows_the_cuts_that_keep_would_make(model, corpus, tmp_path):
    paths, rows = corpus
    preview = model.filter(paths, skip_bad_rows=True)
    ranked = sorted(rows.values(), key=lambda text: perplexity(model, text))
    shown = {name: [each["text"] for each in some] for name, some in preview["examples"].items()}
    assert (shown["best"], shown["30%"], shown["worst"]) == (ranked[:3], ranked[58:62], ranked[-3:])
    summary = model.filter(paths, tmp_path / "out.jsonl", keep=0.3, skip_bad_rows=True)
    assert preview["quantiles"]["30%"] == summary["threshold"]
    assert [preview[key] for key in ("rows", "empty", "skipped")] == [202, 1, 1]
    figures, counted = model.rank(ranked), 0
    for each in preview["histogram"]:
        counted += each["rows"]
        assert counted == (figures <= each["up_to"]).sum()


def test_the_preview_keeps_text_as_text_on_a_screen_and_on_its_page(model, cli, tmp_path):
    model.save(tmp_path / "m.tally")
    result = cli("filter", "m.tally", "-", "--html", "a.html", input="w1\n<script>\x1b[2J\n")
    assert "standard input:2  <script>\\u001b[2J" in result.stdout
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page and "http" not in page


@pytest.mark.posix
def test_an_interrupted_filter_leaves_no_copy_of_its_pipe(model, tmp_path):
    model.save(tmp_path / "m.tally")
    command = [sys.executable, "-m", "tallygram", "filter", "m.tally", "-", "--keep=.5", "-o", "o"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        while process.poll() is None and not list(tmp_path.glob(".*/*/*.rows")):
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 128 + signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["m.tally"]


@pytest.mark.parametrize("buckets", [[0.3, 0.6], [30, 60], ["30%", "60%"]])
def test_buckets_take_shares_as_keep_does(model, tmp_path, buckets):
    (path := tmp_path / "a.txt").write_text("\n".join(markov_text(100, 7)))
    summary = model.filter(path, tmp_path / "out.txt", buckets=buckets)
    assert (summary["head"], summary["middle"], summary["tail"]) == (30, 30, 40)


@pytest.mark.parametrize("more", [[], ["--against", "general.tally"]])
@pytest.mark.parametrize("rule", [["--keep", "30%"], ["--buckets", "30,60"]])
def test_the_summary_names_the_option_that_repeats_the_cut(model, cli, tmp_path, rule, more):
    model.save(tmp_path / "m.tally")
    tallygram.train(markov_text(200, 3), 1).save(tmp_path / "general.tally")
    lines = [f"{line} {'zq' * (n % 7)}x{n}" for n, line in enumerate(markov_text(90, 7))]
    (tmp_path / "a.txt").write_text("\n".join(lines))
    command = "filter", "m.tally", "a.txt", *more, "--json", "--output-dir"
    repeat = json.loads(cli(*command, "first", *rule).stdout)["repeat_with"]
    cli(*command, "again", *repeat.split())
    first, again = (
        {path.name: path.read_text() for path in (tmp_path / name).glob("*.txt")}
        for name in ("first", "again")
    )
    assert first == again and len(min(first.items())[1].splitlines()) == 27


def test_equal_rows_that_a_limit_would_not_part_are_counted(model, tmp_path):
    (path := tmp_path / "a.txt").write_text("w1 w2\n" * 10)
    assert model.filter(path, tmp_path / "out.txt", keep=0.3)["ties_beyond_the_share"] == 7


def test_junk_does_not_pile_up_in_the_histograms_last_bin(model):
    junk = ["qz" * n for n in range(5, 45)]
    histogram = model.filter([*markov_text(60, 7), *junk])["histogram"]
    assert histogram[-1] == {"up_to": np.inf, "rows": 1}
    assert sum(each["rows"] for each in histogram) == 100
