"""An output for each input, reruns that skip what is finished, and runs on a cluster."""

import gzip
import json
import os
import threading

import pytest
from texts import markov_text

import tallygram
from tallygram import OptionError, TallygramError
from tallygram.runtime.files import InputFile


@pytest.fixture(scope="module")
def model():
    return tallygram.train(markov_text(500))


def as_json_lines(texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts)


@pytest.fixture
def shards(tmp_path):
    paths = [tmp_path / f"{name}.jsonl" for name in "abc"]
    for seed, path in enumerate(paths, 1):
        path.write_text(as_json_lines(markov_text(40, seed)))
    return paths


def stamps(folder):
    return {
        path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.glob("[!.]*")
    }


def rewritten(folder, run):
    before = stamps(folder)
    run()
    return sorted(name for name, stamp in stamps(folder).items() if before.get(name) != stamp)


ALL = ["a.jsonl", "b.jsonl", "c.jsonl"]


def test_a_rerun_redoes_only_what_has_changed(model, shards, tmp_path):
    out = tmp_path / "out"

    def run(model=model, **options):
        return rewritten(
            out, lambda: model.write_scores(shards, output_dir=out, per="document", **options)
        )

    assert run() == ALL
    model.write_scores(shards, tmp_path / "all.jsonl", per="document")
    assert "".join((out / name).read_text() for name in ALL) == (tmp_path / "all.jsonl").read_text()
    assert run(threads=1) == []
    before = shards[0].stat()
    shards[0].write_text(shards[0].read_text().replace("w1", "w2"))
    os.utime(shards[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run() == ["a.jsonl"]
    (out / "b.jsonl").unlink()
    (out / "c.jsonl").write_text("cut short")
    assert run() == ["b.jsonl", "c.jsonl"]
    assert run(prefix="lm_") == ALL
    assert run(tallygram.train(markov_text(501)), prefix="lm_") == ALL


def test_inputs_before_a_broken_one_stay_finished(model, shards, tmp_path):
    out, whole = tmp_path / "out", shards[1].read_text()
    for broken in (whole + "{\n", '[{"text": "an array"}]'):
        shards[1].write_text(broken)
        with pytest.raises(TallygramError, match=r"b\.jsonl"):
            model.write_scores(shards, output_dir=out, format="csv", threads=2)
        assert list(stamps(out)) == ["a.csv"]
    shards[1].write_text(whole)
    redone = rewritten(out, lambda: model.write_scores(shards, output_dir=out, format="csv"))
    assert redone == ["b.csv", "c.csv"]


def test_a_new_input_that_moves_the_percentile_redoes_the_others(model, shards, tmp_path):
    out, summaries = tmp_path / "out", []

    def run(paths):
        return rewritten(
            out, lambda: summaries.append(model.filter(paths, output_dir=out, keep=0.3))
        )

    assert run(shards) == ALL
    assert run(shards) == []
    assert summaries[0] == summaries[1] == model.filter(shards, tmp_path / "all.jsonl", keep=0.3)
    (tmp_path / "d.jsonl").write_text(as_json_lines(["zebra yak"] * 80))
    assert run([*shards, tmp_path / "d.jsonl"]) == [*ALL, "d.jsonl"]
    assert sum(len(path.read_text().splitlines()) for path in out.glob("*.jsonl")) == 60


def test_outputs_are_named_after_their_inputs(model, tmp_path):
    paths = [tmp_path / "en/0.txt.gz", tmp_path / "de/0.txt.gz"]
    for path, text in zip(paths, [b"w1\nw2 w9\nzebra\n", b""], strict=True):
        path.parent.mkdir()
        path.write_bytes(gzip.compress(text))
    model.write_scores(paths, output_dir=tmp_path / "scores", per="document")
    assert gzip.decompress((tmp_path / "scores/de/0.tsv.gz").read_bytes()).startswith(b"file\tline")
    model.filter(paths, output_dir=tmp_path / "parts", buckets=[30, 60])
    assert gzip.decompress((tmp_path / "parts/en/0.tail.txt.gz").read_bytes()) == b"zebra\n"


def test_a_folder_never_loses_an_input_or_an_output(model, shards, tmp_path):
    with pytest.raises(TallygramError, match="also an input"):
        model.filter(shards, output_dir=tmp_path, keep=0.5)
    (tmp_path / "a.txt").write_text("w1")
    with pytest.raises(TallygramError, match="would both be written"):
        model.write_scores([shards[0], tmp_path / "a.txt"], output_dir=tmp_path / "out")
    with pytest.raises(OptionError, match="pipe"):
        model.write_scores("-", output_dir=tmp_path / "out")


@pytest.mark.dask
def test_a_cluster_writes_what_threads_write(model, shards, tmp_path):
    pytest.importorskip("distributed")
    from tallygram.runtime.cluster import connect

    def contents(name, **how):
        model.write_scores(shards, output_dir=tmp_path / name, per="document", **how)
        model.write_scores(shards, tmp_path / name / "tokens.tsv", per="token", entropy=True, **how)
        model.filter(shards, tmp_path / name / "best.jsonl", buckets=[30, 60], **how)
        return {path.name: path.read_bytes() for path in (tmp_path / name).glob("[!.]*")}

    expected = contents("threads")
    with connect("local", 1) as client:
        assert contents("cluster", client=client) == expected
    assert len(expected) == 7


def test_the_command_resumes_in_a_new_process(model, shards, cli, tmp_path):
    model.save(tmp_path / "m.tally")
    command = "filter", "m.tally", "*.jsonl", "--output-dir", "out", "--max-perplexity", 50
    first, second = cli(*command), cli(*command)
    assert "3 of 3 inputs were finished earlier" in second.stderr
    assert first.stdout == second.stdout


@pytest.fixture
def many(tmp_path):
    """A large file among small ones, all compressed."""
    (folder := tmp_path / "corpus").mkdir()
    for n in range(12):
        rows = as_json_lines(markov_text(400 if n == 5 else 20, n))
        (folder / f"{n}.jsonl.gz").write_bytes(gzip.compress(rows.encode()))
    return folder


def everything_written(model, corpus, out, **how):
    model.write_scores(corpus, output_dir=out / "documents", per="document", **how)
    model.write_scores(corpus, output_dir=out / "words", per="word", **how)
    summaries = [
        model.filter(corpus, output_dir=out / "parts", buckets=[30, 60], **how),
        model.filter(corpus, output_dir=out / "kept", max_perplexity=60, **how),
    ]
    assert not [path for path in out.glob("*/.*") if path.name != ".tallygram"]
    files = {path.relative_to(out): path.read_bytes() for path in out.glob("*/*.gz")}
    return summaries, {name: gzip.decompress(data) for name, data in files.items()}


@pytest.fixture
def opened_by(monkeypatch):
    """The threads of this process that have read each file."""
    from tallygram.rows import sources

    threads, file_rows = {}, sources.file_rows

    def recording(path, *how):
        threads.setdefault(os.path.basename(path), set()).add(threading.current_thread())
        return file_rows(path, *how)

    monkeypatch.setattr(sources, "file_rows", recording)
    return threads


def test_threads_take_small_files_whole_and_write_the_same(model, many, tmp_path, opened_by):
    written = everything_written(model, many, tmp_path / "three", threads=3)
    here = [name for name, threads in opened_by.items() if threading.current_thread() in threads]
    assert here == ["0.jsonl.gz", "5.jsonl.gz"]  # The first is only checked for a word in each row.
    assert written == everything_written(model, many, tmp_path / "one", threads=1)
    assert len(written[1]) == 12 * 6


@pytest.mark.dask
def test_a_cluster_reads_and_writes_the_users_files_from_any_folder(
    model, many, tmp_path, tmp_path_factory, opened_by, monkeypatch
):
    from tallygram.runtime.cluster import connect

    elsewhere = tmp_path_factory.mktemp("worker")
    (elsewhere / "seen").mkdir()
    (elsewhere / "seen/0.jsonl.gz").write_text("the worker's own")
    with connect("local", 1) as client:
        client.run(os.chdir, elsewhere)
        written = everything_written(model, many, tmp_path / "cluster", client=client)
        monkeypatch.chdir(tmp_path)
        for corpus, out in (many, "seen"), ("corpus", "relative"):
            summary = model.filter(corpus, output_dir=out, max_perplexity=60, client=client)
            assert summary == written[0][1] and len(list(tmp_path.glob(f"{out}/*.gz"))) == 12
    assert set(opened_by) <= {"0.jsonl.gz", "5.jsonl.gz"}
    assert [path.read_text() for path in elsewhere.glob("*/*")] == ["the worker's own"]
    assert written == everything_written(model, many, tmp_path / "threads", threads=1)


def test_files_that_workers_cannot_see_are_read_here(model, many, tmp_path, monkeypatch, caplog):
    expected, here = model.perplexity(many, threads=1), threading.current_thread()
    monkeypatch.setattr(InputFile, "is_unchanged", lambda _: threading.current_thread() is here)
    assert model.perplexity(many, threads=2) == pytest.approx(expected)
    assert model.filter(many, output_dir=tmp_path / "out", keep=1, threads=2)["kept"] == 620
    assert "cannot see these files" in caplog.text


def texts_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.txt")}


@pytest.fixture
def years(tmp_path):
    paths = [tmp_path / "2023/part0.txt", tmp_path / "2024/part0.txt"]
    for path, text in zip(paths, ["w1\n", "w2\n"], strict=True):
        path.parent.mkdir()
        path.write_text(text)
    return paths


def test_a_later_run_never_replaces_the_output_of_another_input(model, years, tmp_path):
    model.filter(years[0], output_dir=tmp_path / "clean", keep=1)
    with pytest.raises(TallygramError, match="was made from another file"):
        model.filter(years[1], output_dir=tmp_path / "clean", keep=1)
    assert texts_in(tmp_path / "clean") == {"part0.txt": "w1\n"}


def test_a_moved_input_is_known_by_its_content(model, years, tmp_path, caplog):
    model.filter(tmp_path / "2023", output_dir=(clean := tmp_path / "clean"), keep=1)
    moved = (tmp_path / "2023").rename(tmp_path / "raw2")
    model.filter(moved, output_dir=clean, keep=1)
    assert texts_in(clean) == {"part0.txt": "w1\n"} and "finished earlier" in caplog.text
    (moved / "part0.txt").write_text("w3\n")
    model.filter(moved, output_dir=clean, keep=1)
    assert texts_in(clean) == {"part0.txt": "w3\n"}
    records = [path.read_bytes() for path in clean.glob(".tallygram/*")]
    assert records and not any(tmp_path.name.encode() in record for record in records)


def test_endings_that_tell_no_format_stay_in_the_name(model, tmp_path):
    paths = [tmp_path / name for name in ("part.0001", "part.0002", "train.de", "train.en")]
    for path in paths:
        path.write_text("w1\n")
    model.write_scores(paths, output_dir=tmp_path / "out")
    assert sorted(stamps(tmp_path / "out")) == [f"{path.name}.tsv" for path in paths]


@pytest.mark.parametrize("ending", [".zst", ".gz", ".xz", ".bz2"])
def test_a_shard_that_keeps_no_rows_is_a_sound_file(model, tmp_path, ending):
    (tmp_path / "a.txt").write_text("zebra\n")
    model.filter(tmp_path / "a.txt", out := tmp_path / f"out.txt{ending}", max_perplexity=1)
    assert out.stat().st_size > 0
    assert tallygram.count([tmp_path / "a.txt", out], 1)["count"].tolist() == [1]


def test_no_output_goes_into_an_input_folder(model, years, tmp_path):
    folder = years[0].parent
    for call in (
        lambda: model.filter(folder, folder / "kept.txt", keep=1),
        lambda: tallygram.train(folder, output=folder / "model.arpa"),
        lambda: tallygram.count(folder, output=folder / "counts.tsv"),
        lambda: tallygram.overlap(["w1"], folder, output=folder / "covered.tsv"),
    ):
        with pytest.raises(OptionError, match="within the input"):
            call()
    assert list(folder.iterdir()) == [years[0]]


def test_an_input_keeps_its_output_when_run_alone_or_moved_with_it(model, years, tmp_path):
    model.filter(years, output_dir=tmp_path / "clean", keep=1)
    (moved := tmp_path / "moved").mkdir()
    for name in ("2024", "clean"):
        (tmp_path / name).rename(moved / name)
    model.filter(moved / "2024/part0.txt", output_dir=moved / "clean", keep=1)
    assert texts_in(moved / "clean") == {"2023/part0.txt": "w1\n", "2024/part0.txt": "w2\n"}


def test_a_deleted_output_frees_its_name(model, years, tmp_path):
    model.filter(years[0], output_dir=tmp_path / "clean", keep=1)
    (tmp_path / "clean/part0.txt").unlink()
    model.filter(years[1], output_dir=tmp_path / "clean", keep=1)
    assert texts_in(tmp_path / "clean") == {"part0.txt": "w2\n"}


def test_a_folder_keeps_its_shape(model, years, tmp_path, tmp_path_factory):
    (tmp_path / "2024/part0.txt").rename(tmp_path / "2024/part1.txt")
    model.filter(tmp_path, output_dir=(out := tmp_path_factory.mktemp("out")), keep=1)
    assert texts_in(out) == {"2023/part0.txt": "w1\n", "2024/part1.txt": "w2\n"}
    with pytest.raises(OptionError, match="within the input"):
        model.filter(tmp_path, output_dir=tmp_path / "out", keep=1)


def test_an_input_whose_content_is_unchanged_is_not_redone(model, shards, tmp_path):
    model.filter(shards, output_dir=(out := tmp_path / "out"), keep=0.5)
    shards[0].write_bytes(shards[0].read_bytes())
    assert rewritten(out, lambda: model.filter(shards, output_dir=out, keep=0.5)) == []
