"""KenLM's binary files and its Python API, beside the real thing."""

import copy
import itertools
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from texts import write_lines

import tallygram
from tallygram import kenlm

ODD = ["", " \t", "How\xa0are you", "a\nb\vc", "you </s> I", "<s> I <s> am", "<unk> __eou__ zebra"]


@pytest.fixture(scope="module")
def real():
    return pytest.importorskip("kenlm")


@pytest.fixture(scope="module")
def files(official_split, peer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kenlm")
    train = write_lines(
        folder / "train.txt", official_split[0].read_text("utf-8").split("__eou__")[:15000]
    )
    arpa = peer("lmplz", "-o", 4, "-S", "100M", "--prune", 0, 0, 1, input=train.read_bytes()).stdout
    (folder / "lmplz.arpa").write_bytes(arpa)
    peer("build_binary", folder / "lmplz.arpa", folder / "probing.bin")
    return folder


@pytest.mark.parametrize("name", ["lmplz.arpa", "probing.bin"])
def test_the_api_equals_kenlms_on_real_sentences(real, files, official_split, name):
    ours, theirs = kenlm.Model(files / name), real.Model(str(files / name))
    assert (ours.order, ours.path, repr(ours)) == (theirs.order, theirs.path, repr(theirs))
    sentences = ODD + official_split[1].read_text("utf-8").split("__eou__")[:3000]
    for bos, eos in itertools.product((True, False), repeat=2):
        scores, details = (
            [[m.score(s, bos, eos) for s in sentences] for m in (ours, theirs)],
            [
                [row for s in sentences for row in m.full_scores(s, bos, eos)]
                for m in (ours, theirs)
            ],
        )
        np.testing.assert_allclose(*scores, rtol=1e-5)
        np.testing.assert_allclose(*details, rtol=1e-5)
    np.testing.assert_allclose(
        *([m.perplexity(s) for s in sentences] for m in (ours, theirs)), rtol=1e-4
    )
    walks = []
    for module, model in ((kenlm, ours), (real, theirs)):
        walk, states = [], {}
        for number, sentence in enumerate(sentences):
            state, following = module.State(), module.State()
            (model.BeginSentenceWrite if number % 2 else model.NullContextWrite)(state)
            for word in [*sentence.split(" "), "</s>"]:
                full, score = (
                    model.BaseFullScore(state, word, following),
                    model.BaseScore(state, word, following),
                )
                state = copy.copy(following)
                same_as = states.setdefault(state, len(states))
                walk.append(
                    (score, full.log_prob, full.ngram_length, full.oov, word in model, -same_as)
                )
        walks.append(walk)
    np.testing.assert_allclose(*walks, rtol=1e-5)


def test_the_api_works_without_kenlm_and_its_states_are_values(tmp_path):
    tallygram.train(["a b", "a c"], 2, "add-one").save(tmp_path / "m.tally")
    config = kenlm.Config()
    config.load_method = kenlm.LoadMethod.LAZY
    model = pickle.loads(pickle.dumps(kenlm.LanguageModel(tmp_path / "m.tally", config)))
    assert 10 ** model.score(b"a b", eos=False) == pytest.approx(3 / 7 * 2 / 7)
    start, state = kenlm.State(), kenlm.State()
    model.BeginSentenceWrite(start)
    assert 10 ** model.BaseScore(start, "a", state) == pytest.approx(3 / 7)
    assert len({start, state, pickle.loads(pickle.dumps(state)), copy.deepcopy(state)}) == 2
    assert (start < state) != (state < start)
    with pytest.raises(OSError, match="missing"):
        kenlm.Model(tmp_path / "missing.arpa")


@pytest.mark.parametrize("options", [[], ["-p", "1.07"], ["-p", "3"], ["-r"]], ids=str)
def test_probing_files_score_like_their_arpa(shared, peer, tmp_path, options):
    sentences = [
        "the cat sat on the mat",
        "mat the on sat zebra the",
        "a cat saw the dog the cat sat",
    ]
    if options == ["-r"]:
        for order in (1, 2):
            tallygram.train(sentences, order).save(tmp_path / f"{order}.arpa")
        tallygram.train(sentences, 3).save(tmp_path / "3.arpa")
        unigrams = (tmp_path / "1.arpa").read_bytes()  # Here alone, KenLM wants a true order 1.
        (tmp_path / "1.arpa").write_bytes(re.sub(rb"ngram 2=0\n|\\2-grams:\n", b"", unigrams))
        options, sources = ["-r", f"{tmp_path}/1.arpa {tmp_path}/2.arpa"], [tmp_path / "3.arpa"]
    else:
        sources = [
            shared / f"arpa/good/{name}.arpa"
            for name in ("plain", "no-unk", "unsorted", "upper-case-unk")
        ]
    for source in sources:
        peer("build_binary", *options, source, tmp_path / "m.bin")
        binary, arpa = tallygram.load(tmp_path / "m.bin"), tallygram.load(source)
        np.testing.assert_allclose(
            *(m.evaluate(sentences).log10_probabilities for m in (binary, arpa)), rtol=1e-6
        )
        assert binary.predict("the", 1) == arpa.predict("the", 1)
        del binary


def test_install_serves_importers_package_checks_and_spawned_processes(tmp_path):
    tallygram.train(["a b", "a c"], 2, "add-one").save(tmp_path / "m.tally")
    (tmp_path / "library.py").write_text(
        "import kenlm\n"
        "def score(): return round(10 ** kenlm.Model('m.tally').score('a', eos=False) * 7)",
        "utf-8",
    )
    script = """
import builtins, importlib.metadata, importlib.util, multiprocessing, sys, tallygram.kenlm
tallygram.kenlm.install()
assert not hasattr(builtins, "kenlm") and "pyctcdecode" not in sys.modules
import kenlm, library
assert kenlm is tallygram.kenlm and importlib.util.find_spec("kenlm")
assert "Tallygram" in importlib.metadata.metadata("kenlm")["Summary"]
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(library.score(), pool.apply(library.score))
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=240)
    assert output.split() == [b"3"] * 2
