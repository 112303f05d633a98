"""The promises of docs/files.md about compression, folders and outputs."""

import bz2
import gzip
import lzma
import mmap
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from xopen import xopen

import tallygram
from tallygram import OptionError, TallygramError
from tallygram.runtime import scratch
from tallygram.runtime.files import (
    check_output,
    input_files,
    is_standard_output,
    open_input,
    open_output,
    sharing,
)

ENDINGS = [".gz", ".bz2", ".xz", ".zst"]
PARTS = [b"".join(b"part %d line %d\n" % (part, n) for n in range(50)) for part in range(3)]


def read(path):
    with open_input(path) as source:
        return b"".join(iter(lambda: source.read(100), b""))


def write(path, data=b"new\n"):
    with open_output(path) as stream:
        stream.write(data)


def streams(path):
    packed = []
    for part in PARTS:
        with xopen(path, "wb", threads=0) as file:
            file.write(part)
        packed.append(path.read_bytes())
    return packed


@pytest.mark.parametrize("ending", ENDINGS)
def test_damage_to_a_later_stream_never_changes_the_text_silently(tmp_path, ending):
    first, second, third = streams(path := tmp_path / f"a{ending}")
    path.write_bytes(first + second + third)
    assert read(path) == b"".join(PARTS)
    # Zstandard's checksum is optional, so only the start of its frame is sure to be checked.
    for place in range(4) if ending == ".zst" else [0, 1, 2, 12, len(second) // 2]:
        damaged = bytearray(second)
        damaged[place] ^= 0x55
        path.write_bytes(first + damaged + third)
        with pytest.raises(TallygramError, match="damaged"):
            read(path)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_file_that_ends_within_any_stream_is_refused(tmp_path, ending):
    first, second, _ = streams(path := tmp_path / f"a{ending}")
    for data in (b"", first[:5], first + second[:2], first + second[:20], first + second[:-1]):
        path.write_bytes(data)
        with pytest.raises(TallygramError, match="ends early"):
            read(path)


@pytest.mark.parametrize("zeros", [4, 200_000])
@pytest.mark.parametrize("ending", [".gz", ".bz2", ".xz"])
def test_zeros_between_streams_are_padding(tmp_path, ending, zeros):
    path = tmp_path / f"a{ending}"
    path.write_bytes(b"".join(stream + bytes(zeros) for stream in streams(path)))
    assert read(path) == b"".join(PARTS)


def test_content_tells_the_compression_before_the_name_does(tmp_path):
    (tmp_path / "a.gz").write_bytes(bz2.compress(b"a b\n"))
    (tmp_path / "b").write_bytes(b"BZh is how it starts\n")
    assert (read(tmp_path / "a.gz"), read(tmp_path / "b")) == (b"a b\n", b"BZh is how it starts\n")


def test_a_pipe_is_never_seekable_and_may_come_a_byte_at_a_time(monkeypatch):
    reader, writer = os.pipe()

    def trickle():
        with open(writer, "wb", buffering=0) as pipe:
            for byte in lzma.compress(PARTS[0]):
                pipe.write(bytes([byte]))

    with open(reader, encoding="utf-8") as stdin, ThreadPoolExecutor() as pool:
        monkeypatch.setattr(sys, "stdin", stdin)
        pool.submit(trickle)
        with open_input("-") as source:
            assert (source.read(10_000), source.raw.seekable()) == (PARTS[0], False)


@pytest.fixture
def corpus(tmp_path):
    for name in ("b.txt", "a/z.txt", "a/.hidden", ".git/config", "a.txt", "a/deep/y.txt"):
        (path := tmp_path / "corpus" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(path.stem.encode())
    return tmp_path / "corpus"


def test_a_folder_means_its_visible_files_in_sorted_order(corpus):
    expected = [corpus / name for name in ("a/deep/y.txt", "a/z.txt", "a.txt", "b.txt")]
    assert list(map(Path, input_files([corpus]))) == expected
    assert tallygram.train(corpus, 1).vocabulary[3:] == ["y", "z", "a", "b"]


def test_a_folder_adds_no_file_twice(corpus):
    assert len(input_files([corpus, corpus / "a", corpus / "b.txt"])) == 4


@pytest.mark.posix
def test_links_are_followed_but_not_in_a_circle(corpus):
    (corpus / "a/deep/up").symlink_to(corpus)
    assert [Path(file).name for file in input_files([corpus / "a"])] == [
        "a.txt", "b.txt", "y.txt", "z.txt",
    ]  # fmt: skip


def test_a_folder_without_files_is_refused(tmp_path):
    with pytest.raises(TallygramError, match="holds no files"):
        input_files([tmp_path])


def test_outputs_in_an_input_folder_are_never_read_back(corpus):
    with pytest.raises(TallygramError, match="within the input"):
        tallygram.train(["a"], 1).write_scores(corpus, corpus / "b.txt")
    with pytest.raises(OptionError, match="within the input"):
        tallygram.train(["a"], 1).write_scores(corpus, output_dir=corpus / "clean")


@pytest.mark.posix
def test_an_open_descriptor_is_appended_to_but_never_if_it_is_an_input(tmp_path):
    (path := tmp_path / "all.tsv").write_bytes(b"old\n")
    with open(path, "ab") as file:
        write(name := f"/dev/fd/{file.fileno()}")
        with pytest.raises(TallygramError, match="also an input"):
            check_output(name, [path])
    assert path.read_bytes() == b"old\nnew\n"
    assert all(map(is_standard_output, ["-", "/dev/stdout", "/dev/fd/1"]))
    assert not any(map(is_standard_output, ["1", "/dev/stderr"]))


@pytest.mark.parametrize("name", ["x.xlsx", "x.ZIP", "x.tar.gz", "x.csv.lz4", "x.feather"])
def test_a_name_that_promises_another_format_is_refused(tmp_path, name):
    with pytest.raises(OptionError, match="does not write"):
        write(tmp_path / name)
    assert not os.listdir(tmp_path)


def test_an_ending_compresses_in_any_capitals(tmp_path):
    write(tmp_path / "x.GZ")
    assert gzip.decompress((tmp_path / "x.GZ").read_bytes()) == b"new\n"


@pytest.mark.posix
def test_a_named_pipe_is_compressed_as_its_name_says(tmp_path):
    os.mkfifo(path := tmp_path / "x.gz")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(path.read_bytes)
        write(path)
    assert gzip.decompress(received.result()) == b"new\n"


def test_all_of_a_file_is_synced_before_it_replaces_another(tmp_path, monkeypatch):
    (path := tmp_path / "x.gz").write_bytes(b"old")
    seen = []
    monkeypatch.setattr(
        os, "fsync", lambda fd: seen.append((os.fstat(fd).st_size, path.read_bytes()))
    )
    write(path)
    assert seen == [(path.stat().st_size, b"old")]


def test_a_finished_result_is_kept_if_it_cannot_take_its_name(tmp_path, monkeypatch):
    def refuse(new, target):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(sharing, "replace", refuse)
    with pytest.raises(TallygramError, match="The result is whole") as caught:
        write(tmp_path / "x.tsv")
    assert Path(str(caught.value).rpartition(", in ")[2]).read_bytes() == b"new\n"


def test_a_mapped_file_can_be_replaced_and_keeps_its_content(tmp_path):
    (path := tmp_path / "x").write_bytes(b"old")
    with open_input(path) as source:
        mapped = mmap.mmap(source.raw.fileno(), 0, access=mmap.ACCESS_READ)
    write(path)
    assert (mapped[:], path.read_bytes()) == (b"old", b"new\n")
    mapped.close()
    assert os.listdir(tmp_path) == ["x"]


def test_an_unfinished_output_can_be_removed_while_it_is_open(tmp_path, monkeypatch):
    remove = scratch.remove
    monkeypatch.setattr(scratch, "remove", lambda path: None)  # A signal leaves no second try.
    with pytest.raises(KeyboardInterrupt), open_output(tmp_path / "x"):
        remove(str(next(tmp_path.iterdir())))
        raise KeyboardInterrupt
    assert not os.listdir(tmp_path)


def test_an_output_that_a_program_holds_open_is_replaced_or_refused_before_the_work(tmp_path):
    with open(path := tmp_path / "x.csv", "wb"):
        if sys.platform == "win32":
            with pytest.raises(TallygramError, match="open in a program"):
                check_output(path)
        else:
            write(path)
            assert path.read_bytes() == b"new\n"


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_is_named_as_the_cause(corpus, tmp_path, kind):
    with pytest.raises(TallygramError, match="archive"):
        tallygram.train(shutil.make_archive(str(tmp_path / "all"), kind, corpus))


def test_a_model_can_be_saved_over_while_it_is_loaded(tmp_path):
    tallygram.train(["a b"], 1).save(path := tmp_path / "m.tally")
    loaded = tallygram.load(path)
    before = loaded.probability("a")
    tallygram.train(["c d e"], 1, output=path)
    assert (loaded.probability("a"), tallygram.load(path).vocabulary[3:]) == (before, list("cde"))


def appending(folder, name, *arguments):
    with open(folder / name, "ab") as file:
        command = [sys.executable, "-m", "tallygram", *arguments]
        return subprocess.run(command, cwd=folder, stdout=file, stderr=subprocess.PIPE, timeout=240)


@pytest.fixture
def job(tmp_path):
    tallygram.train(["a b"], 1).save(tmp_path / "m.tally")
    (tmp_path / "t.txt").write_bytes(b"a b\n")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("t.txt", "filter m.tally t.txt --max-perplexity 99"),
        ("t.txt", "perplexity m.tally t.txt"),
        ("m.tally", "info m.tally"),
    ],
)
def test_no_command_appends_to_its_own_input(job, name, arguments):
    before = (job / name).read_bytes()
    result = appending(job, name, *arguments.split())
    assert (result.returncode, (job / name).read_bytes()) == (1, before)
    assert b"an input" in result.stderr


@pytest.mark.posix
def test_dev_stdout_appends_the_rows_and_nothing_else(job):
    (job / "all.txt").write_bytes(b"old\n")
    appending(job, "all.txt", "filter", "m.tally", "t.txt", "--keep", "100%", "-o", "/dev/stdout")
    assert (job / "all.txt").read_bytes() == b"old\na b\n"


def test_a_guarded_standard_output_is_refused_as_an_input(job):
    program = "from tallygram.runtime.files import *; guard_standard_output(); input_files(['.'])"
    with open(job / "t.txt", "ab") as file:
        command = [sys.executable, "-c", program]
        result = subprocess.run(command, cwd=job, stdout=file, stderr=subprocess.PIPE)
    assert b"t.txt is an input, but standard output goes to it" in result.stderr
