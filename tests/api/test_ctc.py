"""pyctcdecode with our models."""

import inspect
import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import pytest
from texts import markov_text

import tallygram

pytestmark = pytest.mark.peer
LABELS = [*" w0123456789", ""]
AB = ["a", "b", " ", ""]
NEARLY_A = np.log([[0.55, 0.43, 0.01, 0.01]])


@pytest.fixture(scope="module")
def pyctcdecode():
    return pytest.importorskip("pyctcdecode")


@pytest.fixture(scope="module")
def ctc(pyctcdecode):
    return pytest.importorskip("tallygram.ctc")


@pytest.fixture
def mostly_b(tmp_path):
    tallygram.train(["b"] * 40 + ["a"], 2, "add-one").save(tmp_path / "m.tally")
    return tmp_path / "m.tally"


def noisy_speech(sentence, generator):
    frames = [
        label for character in sentence for label in (LABELS.index(character), len(LABELS) - 1)
    ]
    return 4.5 * np.eye(len(LABELS))[frames] + generator.normal(size=(len(frames), len(LABELS)))


def test_pyctcdecode_gives_the_same_transcripts_with_either(pyctcdecode, ctc, tmp_path):
    assert pyctcdecode.decoder.kenlm is pytest.importorskip("kenlm")
    tallygram.train(markov_text(2000)).save(path := tmp_path / "m.arpa")
    generator = np.random.default_rng(0)
    speech = [noisy_speech(sentence, generator) for sentence in markov_text(15, seed=1)]
    decoders = [m.build_ctcdecoder(LABELS, str(path), alpha=0.8) for m in (ctc, pyctcdecode)]
    ours, theirs, without = (
        [decoder.decode(each, beam_width=20) for each in speech]
        for decoder in (*decoders, ctc.build_ctcdecoder(LABELS))
    )
    assert ours == theirs != without


def test_build_ctcdecoder_has_pyctcdecodes_arguments_and_defaults(pyctcdecode, ctc):
    ours, theirs = (
        [(p.name, p.default) for p in inspect.signature(m.build_ctcdecoder).parameters.values()]
        for m in (ctc, pyctcdecode)
    )
    assert ours == theirs


def test_pyctcdecode_needs_no_kenlm(pyctcdecode, mostly_b):
    script = """
import os, sys; sys.modules["kenlm"] = None
import numpy, pyctcdecode, tallygram.ctc
os.mkdir("saved")
(ours := tallygram.ctc.build_ctcdecoder(["a", "b", " ", ""], "m.tally")).save_to_dir("saved")
for decoder in (ours, pyctcdecode.BeamSearchDecoderCTC.load_from_dir("saved")):
    print(decoder.decode(numpy.log([[0.55, 0.43, 0.01, 0.01]])))
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=mostly_b.parent)
    assert output.split() == [b"b", b"b"]


@pytest.mark.parametrize("name", ["m.tally", "m.arpa", "m.arpa.gz", "m.klm"])
def test_a_saved_decoder_comes_back_with_its_words_and_weights(ctc, tmp_path, name):
    tallygram.train(["ж"] * 9 + ["a"], 2).save(tmp_path / name)
    decoder = ctc.build_ctcdecoder(["a", "ж", " ", ""], tmp_path / name, ["ж"], 0.7, 0.2)
    (folder := tmp_path / "saved").mkdir()
    decoder.save_to_dir(folder)
    (tmp_path / name).unlink()
    assert decoder.load_from_dir(folder).decode_beams(NEARLY_A) == decoder.decode_beams(NEARLY_A)
    tallygram.train(["a"]).save(folder / "language_model/second.tally")
    with pytest.raises(tallygram.ModelFileError, match=r"one model.*second\.tally"):
        decoder.load_from_dir(folder)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", pytest.param("fork", marks=pytest.mark.posix)])
def test_a_pool_older_than_the_decoder_uses_its_model_and_latest_weights(
    ctc, mostly_b, method, monkeypatch
):
    with multiprocessing.get_context(method).Pool(1) as pool:
        decoder = ctc.build_ctcdecoder(AB, mostly_b)
        monkeypatch.setattr(decoder, "_decode_logits", None)  # Only a worker can decode.
        assert decoder.decode_batch(pool, [NEARLY_A] * 2) == ["b", "b"]
        decoder.reset_params(alpha=0.0)
        assert decoder.decode_beams_batch(pool, [NEARLY_A])[0][0][0] == "a"


def test_a_copy_has_its_own_weights_and_leaves_nothing_behind(ctc, mostly_b):
    decoder = ctc.build_ctcdecoder(AB, mostly_b)
    before = len(decoder.model_container)
    copy = pickle.loads(pickle.dumps(decoder))
    copy.reset_params(alpha=0.0)
    assert (decoder.decode(NEARLY_A), copy.decode(NEARLY_A)) == ("b", "a")
    del copy
    assert len(decoder.model_container) == before


def test_every_way_to_a_decoder_refuses_a_misfit(pyctcdecode, ctc, mostly_b, tmp_path):
    capitals = ["A", "B", " ", ""]
    alphabet, model = pyctcdecode.Alphabet.build_alphabet(capitals), ctc.LanguageModel(mostly_b)
    pair = pyctcdecode.language_model.MultiLanguageModel([model, model])
    excused = tallygram.kenlm.Model(mostly_b)
    excused.must_fit_labels = False
    (folder := tmp_path / "saved").mkdir()
    ctc.build_ctcdecoder(capitals, excused).save_to_dir(folder)
    for way in (
        lambda: ctc.build_ctcdecoder(capitals, mostly_b, unigrams=["A", "B"]),
        lambda: ctc.BeamSearchDecoderCTC.load_from_dir(folder),
        lambda: pyctcdecode.BeamSearchDecoderCTC(alphabet, model),
        lambda: pyctcdecode.BeamSearchDecoderCTC(alphabet, language_model=pair),
    ):
        with pytest.raises(tallygram.TallygramError, match="speech:upper"):
            way()
