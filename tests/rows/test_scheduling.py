"""Workers read their own files, or ranges of one, and get what a single reader gets."""

import gzip
import json
import os
import threading

import numpy as np
import pytest
from texts import markov_text

import tallygram
from tallygram.rows import scheduling
from tallygram.rows.destinations import Destination
from tallygram.rows.reading import ranges, readers
from tallygram.rows.running import Outcome, Task, run_task
from tallygram.rows.sources import Source
from tallygram.runtime.workers import Workers
from tallygram.text import blocks
from tallygram.training import reading

LINES = markov_text(1500)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module in blocks, scheduling, ranges, readers, reading:
        monkeypatch.setattr(module, "BLOCK_BYTES", 512)


def trained(text, **options):
    model = tallygram.train(text, 3, **options)._model
    return model.vocabulary.lines, model.store.cells.array.tobytes()


def as_json(lines):
    return [json.dumps({"text": line}) for line in lines]


def saved(path, lines, end="\n", encoding="utf-8"):
    data = "".join(line + end for line in lines).encode(encoding, "surrogateescape")
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ranges_of_a_file_give_the_model_of_its_lines(end, encoding, tmp_path):
    expected = trained(LINES, threads=1)
    for name, lines in ("t.txt", LINES), ("t.jsonl", as_json(LINES)):
        path = saved(tmp_path / name, lines, end, encoding)
        assert trained(path, threads=3, encoding=encoding) == expected


def test_files_of_all_kinds_and_sizes_keep_their_order(tmp_path):
    long_line = " ".join(LINES[:150])
    quoted = [f'"{a}\n{b}",1' for a, b in zip(LINES[700:1300:2], LINES[701:1300:2], strict=True)]
    paths = [
        saved(tmp_path / "a.txt.gz", LINES[:50]),
        saved(tmp_path / "empty.txt", []),
        saved(tmp_path / "b.txt", [*LINES[50:400], long_line, *LINES[400:700]]),
        saved(tmp_path / "c.csv", ["text,id", *quoted]),
        saved(tmp_path / "d.jsonl.gz", as_json([*LINES[1300:], long_line])),
    ]
    expected = trained([*LINES[:400], long_line, *LINES[400:], long_line], threads=1)
    assert trained(paths, threads=3) == expected
    assert trained(paths, threads=2, memory="280M") == expected


def test_a_line_too_long_for_a_worker_is_read_here(tmp_path):
    lines = [*LINES[:700], "a " * 1000, *LINES[700:]]
    source = Source.of(saved(tmp_path / "t.txt", lines))
    jobs = list(scheduling.jobs_of(source, Workers(2), in_ranges=True))

    def with_reader(blocks):
        return [(block.data, threading.current_thread()) for block in blocks]

    shared = scheduling.read_blocks(with_reader, jobs, Workers(2), 600)
    read = [each for blocks, results in shared for each in results or with_reader(blocks)]
    assert b"".join(data for data, _ in read).decode().splitlines() == lines
    here = b"".join(data for data, thread in read if thread is threading.current_thread())
    assert b"a " * 1000 in here and len(here) < os.path.getsize(tmp_path / "t.txt") / 4


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_mistake_in_a_range_is_reported_with_its_line(end, tmp_path, caplog):
    for line in np.random.default_rng(0).integers(2, len(LINES) - 400, 4):
        text, rows = list(LINES), as_json(LINES)
        for broken in line, line + 400:
            text[broken - 1], rows[broken - 1] = "\udcff", "{broken"
        for path in saved(tmp_path / "t.txt", text, end), saved(tmp_path / "t.jsonl", rows, end):
            with pytest.raises(tallygram.TallygramError, match=f"{path.name}, line {line}:"):
                tallygram.train(path, threads=3)
        caplog.clear()
        tallygram.train(path, threads=3, skip_bad_rows=True)
        assert "Skipped 2 broken rows" in caplog.text and f"line {line}:" in caplog.text


def test_threads_decompress_whole_files_and_number_their_lines(tmp_path):
    source = Source.of([saved(tmp_path / f"{n}.txt.gz", LINES[n::12]) for n in range(12)])
    found = scheduling.map_blocks(lambda block: block, source, Workers(2))
    assert list(found) == list(source.blocks())
    jobs = list(scheduling.jobs_of(source, Workers(2)))
    shared = scheduling.read_blocks(lambda _: ["a worker"], jobs, Workers(2))
    assert [results for _, results in shared] == [["a worker"]] * len(jobs)


def test_a_task_must_give_a_value_for_each_row(tmp_path):
    class OneValue(Task):
        def __call__(self, rows):
            return Outcome(chosen=[np.ones(1, bool)])

    jobs = Destination(tmp_path / "out.tsv").jobs(Source.of(["a", "b"]), OneValue.layout)
    with pytest.raises(ValueError, match="1 values for 2 rows"):
        run_task(OneValue(), jobs, Workers(1))
