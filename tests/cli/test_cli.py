import csv
import json
import os
import signal
import subprocess
import sys
import time

import pytest
from texts import markov_text, write_lines

import tallygram

COMMAND = [sys.executable, "-m", "tallygram"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "train.txt").write_text("a b\na c\n")
    tallygram.train(tmp_path / "train.txt", 2, "add-one").save(tmp_path / "m.tally")
    return tmp_path


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def test_train_convert_inspect_and_measure(cli, folder):
    assert (
        cli("train", "t*.txt", "-o", "new.arpa.gz", "--order", 2, "--smoothing", "add-one").stdout
        == ""
    )
    cli("convert", "new.arpa.gz", "new.tally", "--tokenizer", "words")
    info = json.loads(cli("info", "new.tally", "--json").stdout)
    assert (info["format"], info["counts"], info["tokenizer"]) == ("native", [6, 5], "words")
    assert info["size"] == (folder / "new.tally").stat().st_size
    figures = json.loads(cli("perplexity", "new.tally", "-", "--json", input="A, b!").stdout)
    assert figures["perplexity"] == pytest.approx((3 / 7 * 2 / 7 * 2 / 6) ** (-1 / 3))


def test_an_infinite_perplexity_is_null_with_a_reason(cli, folder):
    tallygram.train(["a b"], 2, "mle").save(folder / "mle.tally")
    figures = json.loads(
        cli("perplexity", "mle.tally", "train.txt", "--json").stdout, parse_constant=pytest.fail
    )
    assert figures["perplexity"] is None
    assert "'c' (train.txt, line 2)" in figures["reason"]


def test_rows_know_their_file_and_line_and_stay_text_in_a_spreadsheet(cli, folder):
    (folder / "测 试.txt").write_text('\n=1+1 __eou__ 中文, "b"\n', "utf-8")
    cli("score", "m.tally", "train.txt", "测 试.txt", "-o", "rows.csv")
    assert (folder / "rows.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with open(folder / "rows.csv", encoding="utf-8-sig", newline="") as file:
        rows = [
            (r["file"], r["line"], r["sentence"], r["oov"], r["text"]) for r in csv.DictReader(file)
        ]
    assert rows[1:] == [
        ("train.txt", "2", "2", "0", "a c"),
        ("测 试.txt", "2", "1", "1", "'=1+1"),
        ("测 试.txt", "2", "2", "2", '中文, "b"'),
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train missing.txt -o m.tally", 1, "Check the name and the current folder"),
        ("train empty.txt -o m.tally", 1, "empty.txt: empty"),
        ("train binary.txt -o m.tally", 1, "binary.txt, line 1"),
        ("train m.tally -o new.tally", 1, "m.tally is a language model"),
        ("train train.txt -o train.txt", 2, ".tally"),
        ("train train.txt -o nowhere/m.tally", 1, "nowhere does not exist"),
        ("train train.txt -o m.tally --order 2 --order 3", 2, "--order takes one value"),
        ("score m.tally train.txt -o a.tsv --output b.tsv", 2, "--output takes one value"),
        ("train train.txt -o m.tally --order x", 2, "--order"),
        ("train train.txt -o m.tally --tokenizer x", 2, "whitespace"),
        ("perplexity train.txt m.tally", 1, "the model comes first"),
        ("score m.tally train.txt -o ./train.txt", 1, "also an input"),
        ("score m.tally train.txt -o m.tally", 1, "also an input"),
        ("score m.tally train.txt binary.txt -o rows.tsv", 1, "binary.txt, line 1"),
        ("convert m.tally m.tally", 1, "also an input"),
    ],
)
def test_a_mistake_gets_a_short_message_and_changes_no_file(
    cli, folder, arguments, status, message
):
    (folder / "empty.txt").write_text("\n \n")
    (folder / "binary.txt").write_bytes(bytes(range(256)))
    before = contents(folder)
    result = cli(*arguments.split(), status=status)
    lines = [line for line in result.stderr.splitlines() if not line.startswith("Compiling")]
    assert message in lines[0]
    assert len(lines) <= 2
    assert (result.stdout, contents(folder)) == ("", before)


def test_help_loads_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "perplexity" in result.stdout
    assert not {"numpy", "numba", "nltk", "rich"} & set(result.stderr.split())


def test_a_closed_pipe_ends_quietly(folder):
    write_lines(folder / "long.txt", markov_text(1000) * 100)
    with subprocess.Popen(
        [*COMMAND, "score", "m.tally", "long.txt"],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stdout.readline().startswith(b"file\tline")
        process.stdout.close()
        assert [line for line in process.stderr if not line.startswith(b"Compiling")] == []
    assert process.returncode == 0


@pytest.mark.posix
def test_users_text_cannot_steer_a_terminal(folder):
    import pty

    (folder / "escape.txt").write_text("a \x1b[31m b\n")
    reader, terminal = pty.openpty()
    subprocess.run(
        [*COMMAND, "score", "m.tally", "escape.txt"], cwd=folder, stdout=terminal, check=True
    )
    os.close(terminal)
    assert b"a \\u001b[31m b" in os.read(reader, 4096)
    os.close(reader)


@pytest.mark.posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_the_old_model_and_no_temporary_files(folder, name):
    before, text = contents(folder), "\n".join(markov_text(1000)).encode() * 50
    command = [*COMMAND, "train", "-", "-o", "m.tally", "--memory", "290M"]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
    ) as process:
        deadline = time.monotonic() + 200
        while not list(folder.glob(".tallygram-*/*/*")) and time.monotonic() < deadline:
            process.stdin.write(text)
        process.send_signal(getattr(signal, name))
        message = process.stderr.read()
    assert (folder / "m.tally").read_bytes() == before["m.tally"]
    if name != "SIGKILL":
        assert (process.returncode, contents(folder)) == (128 + getattr(signal, name), before)
        assert b"interrupted" in message


@pytest.mark.posix
@pytest.mark.parametrize(
    ("repeats", "message"), [(1, "m.tally: File too large"), (1500, "--temp-dir")]
)
def test_running_out_of_disk_leaves_the_old_model_and_no_temporary_files(
    cli, folder, repeats, message
):
    import resource

    write_lines(folder / "train.txt", markov_text(1000) * repeats)
    before = contents(folder)
    result = cli(
        "train", "train.txt", "-o", "m.tally", "--memory", "290M", status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )  # fmt: skip
    assert message in result.stderr
    assert contents(folder) == before


def test_predict_can_leave_out_the_start_of_the_sentence(cli, tmp_path):
    tallygram.train(["a b b b"], 2, "mle").save(tmp_path / "m.tally")
    assert cli("predict", "m.tally", "--top", 1).stdout.startswith("a\t")
    assert cli("predict", "m.tally", "--top", 1, "--no-bos").stdout.startswith("b\t")
