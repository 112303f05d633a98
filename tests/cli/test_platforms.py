"""What differs between Linux, Macs and Windows, and must not show."""

import json
import os
import signal
import subprocess
import sys

import click
import pytest

import tallygram
from tallygram.cli import options

# A command that is sent a signal while it writes a file, or as it cleans up after the first.
INTERRUPTED = """
import signal, time, click
from tallygram.cli.process import run_process
from tallygram.runtime import files, scratch

@click.command()
@click.argument("name")
@click.argument("trouble", default="")
def app(name, trouble):
    number, remove = getattr(signal, name), scratch.remove
    if trouble == "twice":
        scratch.remove = lambda path: signal.raise_signal(number) or remove(path)
    if trouble == "locked":
        scratch.remove = lambda path: False
    with files.open_output("out.txt") as stream:
        stream.write(b"half")
        signal.raise_signal(number)
        time.sleep(100)

run_process(app)
"""
SIGNALS = ["SIGINT", "SIGTERM", "SIGBREAK" if os.name == "nt" else "SIGHUP"]


def interrupt(folder, name, *trouble):
    # Whoever runs the tests may be ignoring the signal.
    script = f"import signal; signal.signal(signal.{name}, signal.SIG_DFL)\n{INTERRUPTED}"
    command = [sys.executable, "-c", script, name, *trouble]
    result = subprocess.run(command, cwd=folder, capture_output=True, timeout=90)
    assert result.returncode == 128 + getattr(signal, name), result.stderr
    return result.stderr.decode()


@pytest.mark.parametrize("arguments", [*SIGNALS, "SIGINT twice"])
def test_an_interrupted_command_removes_the_file_that_it_has_open(tmp_path, arguments):
    assert "No temporary file is left" in interrupt(tmp_path, *arguments.split())
    assert os.listdir(tmp_path) == []


def test_an_interrupted_command_names_what_it_could_not_remove(tmp_path):
    message = interrupt(tmp_path, "SIGINT", "locked")
    (left,) = os.listdir(tmp_path)
    assert left in message


def test_a_pipe_gets_utf8_and_line_feeds_whatever_the_code_page(cli, tmp_path):
    tallygram.train(["中 文"], 2, "mle").save(tmp_path / "zh.tally")
    piped = {"env": {**os.environ, "PYTHONIOENCODING": "cp1252"}, "encoding": None}
    assert cli("predict", "zh.tally", "--top", 1, **piped).stdout == "中\t1\n".encode()
    assert "无.tally".encode() in cli("info", "无.tally", status=1, **piped).stderr


def test_a_context_is_never_taken_for_a_pattern_of_file_names(cli, tmp_path):
    tallygram.train(["* star", "m.tally file"], 2, "mle").save(tmp_path / "m.tally")
    assert json.loads(cli("predict", "m.tally", "*", "--json").stdout)[0]["token"] == "star"


def test_a_job_is_finished_though_nobody_reads_its_notices(tmp_path):
    (tmp_path / "t.txt").write_text("a b\n")  # so small that it gets a notice
    command = [sys.executable, "-m", "tallygram", "train", "t.txt", "-o", "m.tally"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        process.stderr.close()
    assert (process.returncode, (tmp_path / "m.tally").exists()) == (0, True)


@pytest.mark.posix
def test_a_job_is_finished_though_its_standard_streams_are_closed(cli, tmp_path):
    (tmp_path / "t.txt").write_text("a b\n")
    cli("train", "t.txt", "-o", "m.tally", preexec_fn=lambda: os.closerange(0, 3))
    assert tallygram.load(tmp_path / "m.tally").vocabulary[3:] == ["a", "b"]


@pytest.mark.posix
def test_a_full_disk_behind_standard_output_is_named(tmp_path):
    import resource

    tallygram.train(["a b"]).save(tmp_path / "m.tally")
    with open(tmp_path / "out.txt", "wb") as output:
        result = subprocess.run(
            [sys.executable, "-B", "-m", "tallygram", "info", tmp_path / "m.tally"],
            stdout=output,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
        )
    assert result.returncode == 1
    assert result.stderr.endswith(b"error: standard output: File too large.\n")


@pytest.mark.parametrize(("arguments", "verify"), [([], True), (["--no-verify"], False)])
def test_a_model_is_verified_unless_the_user_says_not(arguments, verify):
    command = click.command("load")(options.verify(lambda verify: verify))
    assert command(arguments, standalone_mode=False) is verify
