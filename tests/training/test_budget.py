"""The whole process keeps to --memory, and a refusal names an amount that works."""

import json
import re
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import markov_text, small_corpora, write_lines

import tallygram
from tallygram.runtime.depot import Depot
from tallygram.training.counting import counter
from tallygram.training.smoothing import METHODS

LIMIT = 280
TOKENIZERS = (
    "whitespace", "ascii", "words", "chars", "bytes", "ids", "jieba", "sentencepiece", "ccnet",
    "hf", "speech:lower",
)  # fmt: skip


def peak_megabytes(*arguments):
    """Anonymous memory, as Linux reports it."""
    peak = 0
    with subprocess.Popen([sys.executable, "-m", "tallygram", *map(str, arguments)]) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                usage = psutil.Process(process.pid).memory_info()
                peak = max(peak, usage.rss - usage.shared)
            time.sleep(0.01)
    assert process.returncode == 0
    return peak >> 20


def amount_needed(text, **options):
    with pytest.raises(tallygram.TallygramError, match="needs at least") as refusal:
        tallygram.train(text, **options)
    return int(re.search(r"at least (\d+)M", str(refusal.value))[1])


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    """Long sentences at a high order make many n-grams of few words."""
    ranks = np.random.default_rng(0).zipf(1.2, (12_000, 100)) % 5000
    lines = map(" ".join, np.char.mod("w%d", np.arange(5000))[ranks].tolist())
    return write_lines(tmp_path_factory.mktemp("budget") / "t.txt", lines)


@pytest.fixture
def train(text, tmp_path):
    def run(*options, text=text):
        return peak_megabytes("train", text, "-o", tmp_path / "m.tally", *options)

    yield run
    (tmp_path / "m.tally").unlink()


@pytest.mark.posix
def test_the_text_needs_more_than_the_budget_and_gives_the_same_model_within_it(train, tmp_path):
    assert train("--order", 20, "--memory", "4G") > LIMIT
    expected = (tmp_path / "m.tally").read_bytes()
    assert train("--order", 20, "--memory", f"{LIMIT}M") < LIMIT
    assert (tmp_path / "m.tally").read_bytes() == expected


@pytest.mark.posix
@pytest.mark.parametrize("smoothing", [name for name in METHODS if name != "kneser-ney"])
def test_every_method_keeps_to_the_budget(smoothing, train):
    order = 6 if smoothing in ("class-backoff", "mixture") else 20
    assert train("--order", order, "--smoothing", smoothing, "--memory", f"{LIMIT}M") < LIMIT


@pytest.mark.posix
def test_listing_all_ngrams_keeps_to_the_budget(text, tmp_path):
    options = "--order", 20, "--memory", f"{LIMIT}M", "-o", tmp_path / "all.tsv"
    assert peak_megabytes("count", text, *options) < LIMIT
    assert (tmp_path / "all.tsv").read_bytes().count(b"\n") == 1 + 12_000 * (100 - 19)


@pytest.fixture(scope="module")
def compact_model(text):
    tallygram.train(text, 10, output=(path := text.with_name("compact.tally")), compact=True)
    return path


@pytest.mark.posix
@pytest.mark.parametrize("job", ["convert {0} {1}", "prune {0} -o {1} --threshold 1e-7 --bits 8",
                                 "mix {0} {2} -o {1} --weights 0.5,0.5"])  # fmt: skip
def test_a_job_on_models_needs_more_than_the_budget_and_gives_the_same_file_within_it(
    job, compact_model, tmp_path
):
    tallygram.train(["w1 w2 other"], output=(other := tmp_path / "other.arpa"))
    arguments = [part.format(compact_model, tmp_path / "m.tally", other) for part in job.split()]
    assert peak_megabytes(*arguments, "--memory", "4G") > LIMIT
    expected = (tmp_path / "m.tally").read_bytes()
    assert peak_megabytes(*arguments, "--memory", f"{LIMIT}M") < LIMIT
    assert (tmp_path / "m.tally").read_bytes() == expected


def test_a_job_on_models_is_refused_with_an_amount_that_works(tmp_path):
    paths = [tmp_path / "a.arpa", tmp_path / "b.arpa"]
    for path in paths:
        tallygram.train([f"{path.stem}{n}" for n in range(20_000)], 2, output=path)
    for job in (
        lambda memory: tallygram.load(paths[0], memory=memory).prune(threshold=1, memory=memory),
        lambda memory: tallygram.mix(paths, [0.5, 0.5], memory=memory),
    ):
        with pytest.raises(tallygram.TallygramError, match="needs at least") as refusal:
            job("50M")
        job(re.search(r"at least (\d+M)", str(refusal.value))[1]).save(tmp_path / "m.tally")


@pytest.fixture
def tokenizer(request, text, tmp_path):
    if request.param == "jieba":
        pytest.importorskip("jieba")
    if request.param == "hf":
        pytest.importorskip("tokenizers")
        numbered = {token: number for number, token in enumerate([*" 0123456789", "10"])}
        model = {"type": "BPE", "vocab": numbered, "merges": [["1", "0"]]}
        description = {"version": "1.0", "added_tokens": [], "model": model}
        (tmp_path / "tokenizer.json").write_text(json.dumps(description), "utf-8")
        return f"hf:{tmp_path / 'tokenizer.json'}"
    if request.param in ("sentencepiece", "ccnet"):
        with open(tmp_path / "pieces.model", "wb") as file:
            pytest.importorskip("sentencepiece").SentencePieceTrainer.train(
                sentence_iterator=iter(markov_text(300)), model_writer=file, vocab_size=30,
                minloglevel=2,
            )  # fmt: skip
        return f"{request.param}:{tmp_path / 'pieces.model'}"
    return request.param


@pytest.mark.posix
@pytest.mark.parametrize(
    "tokenizer",
    TOKENIZERS,
    indirect=True,
)  # fmt: skip
def test_one_long_line_keeps_to_the_amount_that_a_refusal_names(tokenizer, text, train, tmp_path):
    line = text.read_bytes().replace(b"\n", b" ").replace(b"w", b"")
    (path := tmp_path / "line.txt").write_bytes(line)
    needed = amount_needed(path, tokenizer=tokenizer, memory="100M")
    assert (
        train("--tokenizer", tokenizer, "--order", 8, "--memory", f"{needed}M", text=path) < needed
    )


@pytest.mark.posix
def test_many_small_files_keep_to_the_budget(train, tmp_path):
    (folder := tmp_path / "texts").mkdir()
    for number in range(30_000):
        (folder / f"{number}.txt").write_bytes(b"a b c%d\n" % (number % 100))
    assert train("--memory", "300M", text=folder / "*.txt") < 300


@pytest.mark.parametrize("memory", ["50M", "280M"])
def test_a_refusal_names_an_amount_that_works_and_is_not_far_too_much(memory, tmp_path):
    path = write_lines(tmp_path / "t.txt", (f"word{n} term{n}" for n in range(200_000)))
    needed = amount_needed(path, order=1, memory=memory)
    assert len(tallygram.train(path, 1, memory=f"{needed}M").vocabulary) > 400_000
    amount_needed(path, order=1, memory=f"{needed - 30}M")


@given(small_corpora, st.integers(2, 6), st.integers(3, 20))
def test_a_text_may_be_dealt_in_stretches_that_cut_its_sentences(sentences, order, size):
    expected = tallygram.train(sentences, order, threads=1)._model.store.cells.array
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counter, "RUN_SIZE", size)
        dealt = tallygram.train(sentences, order, threads=1)._model.store.cells.array
    np.testing.assert_array_equal(dealt, expected)


@pytest.mark.parametrize("quota", [0, 1 << 20])
def test_a_depot_allocates_zeros_of_any_shape_and_type(quota, tmp_path):
    with Depot(tmp_path, quota) as depot:
        array, empty = depot.allocate((3, 5), np.float16), depot.allocate(0)
    array[1] = 2
    assert array.sum(axis=1).tolist() == [0, 10, 0]
    assert (array.dtype, empty.shape) == (np.float16, (0,))
