"""The .tally file."""

import errno
import gzip
import math
import pickle
import struct
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from texts import assert_loads, markov_text, put_to_work, resealed

import tallygram
from tallygram.model import formats
from tallygram.model.formats import output
from tallygram.model.stores import flat
from tallygram.runtime import memory_maps

VERSION_1 = Path(__file__).parent.parent / "fixtures/version-1.tally"


def test_a_file_of_format_version_1_opens_whole():
    # An add-one trigram model of "A b." and "a c", with the tokenizer `words`.
    model = tallygram.load(VERSION_1)
    assert (model.tokenizer, model.info()["smoothing"], model.info()["counts"]) == (
        "words",
        "add-one",
        [6, 5, 4],
    )
    assert model.score("A, b!") == pytest.approx(math.log10(3 / 7 * 2 / 7 * 2 / 6))
    assert model.predict("a c", 1) == [{"token": "</s>", "probability": pytest.approx(2 / 6)}]


def test_a_saved_model_is_the_same_model_whatever_its_name(tmp_path):
    lines = markov_text(500)
    model = tallygram.train(lines, 4, tokenizer="chars")
    model.save(path := tmp_path / "m.tally")
    (tmp_path / "m.bin").write_bytes(gzip.compress(path.read_bytes()))
    for loaded in (tallygram.load(path), tallygram.load(tmp_path / "m.bin")):
        assert loaded.evaluate(lines).to_dict() == model.evaluate(lines).to_dict()
        assert loaded.info() | {"size": 0} == model.info() | {"size": 0}
    with pytest.raises(tallygram.OptionError, match="own tokenizer"):
        tallygram.load(path, tokenizer="words")


@pytest.mark.parametrize("name", ["corpus.txt", "model", "m.tally.gz"])
def test_other_names_are_refused(tmp_path, name):
    with pytest.raises(tallygram.OptionError, match=r"\.tally"):
        tallygram.load(VERSION_1).save(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-20], "truncated"),
        (lambda data: data[:20], "truncated"),
        (lambda data: data[:3], "truncated"),
        (lambda data: data + b"x", "damaged"),
        (lambda data: data[:8] + struct.pack("<Q", 3) + data[16:], "version 3, newer"),
        (lambda data: b"PK\x03\x04" + data, "not a model file"),
        (lambda data: b"", "empty"),
    ],
)
def test_each_fault_has_its_own_message(tmp_path, change, message):
    (path := tmp_path / "m.tally").write_bytes(change(VERSION_1.read_bytes()))
    with pytest.raises(tallygram.ModelFileError, match=rf"m\.tally.*{message}"):
        tallygram.load(path)


def test_a_change_to_any_byte_is_noticed(tmp_path):
    assert_loads(data := VERSION_1.read_bytes(), tmp_path)
    for place in range(len(data)):
        (path := tmp_path / f"{place}.tally").write_bytes(
            data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]
        )
        with pytest.raises(tallygram.ModelFileError):
            tallygram.load(path)
    assert tallygram.load(path, verify=False).order == 3


CELLS = st.sampled_from(
    [0, 1, 2, 3, 7, 2**31, 2**32 - 1, 0x7F800000, 0xFF800000, 0x7F7FFFFF]
) | st.integers(0, 30)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=250)
@example(changes=[(131, 0x7F7FFFFF)])  # the largest float32 as a log probability
@given(
    st.lists(
        st.tuples(st.integers(2, VERSION_1.stat().st_size // 4 - 3), CELLS), min_size=1, max_size=3
    )
)
def test_a_forged_file_with_a_valid_checksum_gives_only_clear_errors(tmp_path_factory, changes):
    cells = np.fromfile(VERSION_1, np.uint32)
    assert_loads(resealed(cells.tobytes()), tmp_path_factory.mktemp("whole"))
    for place, value in changes:
        cells[place] = value
    put_to_work(resealed(cells.tobytes()), tmp_path_factory.mktemp("forged"))


def test_a_small_model_is_free_of_its_file(tmp_path):
    lines, path = markov_text(300), tmp_path / "m.tally"
    models = tallygram.train(lines, output=path), tallygram.load(path)
    expected = tallygram.train(lines).evaluate(lines).perplexity
    path.write_bytes(b"\x7f" * path.stat().st_size)
    assert [model.evaluate(lines).perplexity for model in models] == [expected] * 2


@pytest.mark.posix
@pytest.mark.parametrize("other", [b"", b"\x7f" * 300_000], ids=["shorter", "longer"])
def test_a_mapped_model_notices_a_copy_over_its_file_but_not_a_rename(other, tmp_path, monkeypatch):
    monkeypatch.setattr(formats.reading, "SMALL", 0)
    monkeypatch.setattr(output, "SMALL", 0)
    lines, path = markov_text(300), tmp_path / "m.tally"
    replaced = tallygram.train(lines, output=path)
    models = tallygram.train(lines, output=path), tallygram.load(path)
    expected = models[1].evaluate(lines).perplexity
    path.write_bytes(other)
    assert replaced.evaluate(lines).perplexity == expected
    for model in models:
        for job in (model.evaluate, model.predict, lambda _, m=model: m.save(tmp_path / "m.arpa")):
            with pytest.raises(tallygram.ModelFileError, match="written to while"):
                job(["w1"])


@pytest.mark.parametrize("can_map", [True, False])
def test_a_model_made_in_its_file_is_the_one_that_save_writes(can_map, tmp_path, monkeypatch):
    monkeypatch.setattr(output, "SMALL", 0)
    if not can_map:
        monkeypatch.setattr(
            memory_maps, "map_for_writing", Mock(side_effect=OSError(errno.ENODEV, ""))
        )
    text = markov_text(300)
    made = tallygram.train(text, 4, output=tmp_path / "made.tally")
    (model := tallygram.train(text, 4)).save(tmp_path / "saved.tally")
    assert (tmp_path / "made.tally").read_bytes() == (tmp_path / "saved.tally").read_bytes()
    assert pickle.loads(pickle.dumps(made)).score(text[0]) == model.score(text[0])


def test_too_many_ngrams_are_refused(monkeypatch):
    monkeypatch.setattr(flat, "MAX_NGRAMS", 1000)
    with pytest.raises(tallygram.TallygramError, match="more than the limit of 1,000"):
        tallygram.train(markov_text(1000))
