"""KenLM's binary files, read and written, beside KenLM's own programs."""

import json
import pickle
import re
import struct
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from texts import listed_ngrams, markov_text, put_to_work

import tallygram
from tallygram import kenlm

VARIANTS = [
    "probing", "-v probing", "-p 1.07 probing", "trie", "-v trie", "-a 22 trie", "-a 1 trie",
    "-q 8 trie", "-q 5 -b 3 -a 64 trie", "-v -q 11 -b 9 -a 22 trie",
]  # fmt: skip
LONG_WORDS = "a-word-of-16-bytes exactly8 größer 中文分词测试"
TRAIN = [*markov_text(400, words=60), LONG_WORDS]
TEST = [*markov_text(40, words=70, seed=1), *TRAIN[-20:], "zebra"]


def scores_by_query(peer, path, sentences=TEST):
    output = peer("query", "-v", "word", path, input="\n".join([*sentences, ""]).encode()).stdout
    tokens = iter(re.findall(rb"=\d+ \d+ (\S+)\t", output))
    return [sum(map(float, islice(tokens, len(each.split()) + 1))) for each in sentences]


def scores(path, sentences=TEST):
    return tallygram.load(path).evaluate(sentences).log10_probabilities


def build(peer, variant, source, target):
    peer("build_binary", "-S", "10M", "-w", "mmap", *variant.split(), source, target)
    return target


@pytest.mark.parametrize("pruned", [False, True], ids=["whole", "pruned"])
@pytest.mark.parametrize("order", range(2, 7))
def test_every_variant_scores_as_query_does_and_a_trie_converts_back(peer, tmp_path, order, pruned):
    model = tallygram.train(TRAIN, order)
    (model.prune(threshold=1e-4) if pruned else model).save(tmp_path / "m.arpa")
    for variant in VARIANTS:
        binary = build(peer, variant, tmp_path / "m.arpa", tmp_path / f"{variant}.bin")
        expected = pytest.approx(scores_by_query(peer, binary), abs=1e-5)
        assert scores(binary) == expected, variant
        if "trie" in variant and "-v" not in variant:
            tallygram.load(binary).save(tmp_path / "back.arpa")
            assert scores_by_query(peer, tmp_path / "back.arpa") == expected, variant


def test_a_large_trie_gives_back_every_ngram_exactly(peer, tmp_path):
    model = tallygram.train(markov_text(20_000, words=3000), 4)
    model.save(tmp_path / "m.arpa")
    assert max(model.info()["counts"]) > 1 << 16
    trie = tallygram.load(build(peer, "-a 22 trie", tmp_path / "m.arpa", tmp_path / "m.bin"))
    assert listed_ngrams(trie) == listed_ngrams(model)


FLAWED = """\\data\\
ngram 1=7
ngram 2=5
ngram 3=2

\\1-grams:
-1.5\t<unk>\t-0.75
0\t<s>\t-0.25
-0.5\t</s>
-0.6\ta\t-0.2
-0.7\tb\t-0.1
-0.9\tc\t-0.3
-1.1\td

\\2-grams:
-0.3\t<s> a\t-0.4
-0.35\t<unk> b\t-0.15
-0.2\ta <unk>
-0.25\tb c
-0.1\tb </s>

\\3-grams:
-0.05\t<s> a b
-0.07\t<unk> b <unk>

\\end\\
"""


def without(word):
    return lambda text: re.sub(rf".*{word}.*\n", "", text)


FLAWS = {
    "no start": without("<s>"),
    "no end": without("</s>"),
    "no markers": without("s>"),
    "no unknown": without("unk"),
    "no markers or unknown": without("<"),
    "upper case": lambda text: text.replace("<unk>", "<UNK>"),
    "both cases": lambda text: text.replace("\td", "\t<UNK>").replace("<unk> ", "<UNK> "),
    "end twice": lambda text: text.replace("\td", "\t</s>"),
    "word twice": lambda text: text.replace("\td", "\tb"),
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flawed_file_and_its_binaries_score_as_in_kenlm(peer, tmp_path, flaw):
    text, sentences = FLAWS[flaw](FLAWED), ["a b", "b c a", "a", "b", "z b z a z", "c <UNK> b"]
    for order, section in enumerate(text.split("\n\n")[1:4], 1):
        text = re.sub(rf"ngram {order}=\d", f"ngram {order}={section.count(chr(10))}", text)
    (arpa := tmp_path / "m.arpa").write_bytes(text.encode())
    for variant in ("-s -p 3 probing", "-s -v -p 3 probing", "-s trie", "-s -v trie"):
        binary = build(peer, variant, arpa, tmp_path / f"{variant}.bin")
        expected = pytest.approx(scores_by_query(peer, binary, sentences), abs=1e-5)
        assert scores(binary, sentences) == expected, variant
        if "probing" in variant:
            assert scores(arpa, sentences) == expected


def test_files_that_people_have_give_their_scores(shared, caplog):
    folder = shared / "cases/models"
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
        caplog.clear()
        for model in (tallygram.load(folder / name), kenlm.Model(folder / name)):
            found = {sentence: model.score(sentence) for sentence in expected}
            assert found == pytest.approx(expected, abs=1e-4), name
        is_flawed = name.startswith(("both", "count", "cut", "end", "no-"))
        assert (name in caplog.text) == is_flawed, name


@pytest.fixture(scope="module")
def small(peer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    tallygram.train(["a b", "a c a b"]).save(folder / "m.arpa")
    variants = ["probing", "-v probing", "trie", "-v trie", "-q 2 -b 2 -a 22 trie"]
    return {name: build(peer, name, folder / "m.arpa", folder / f"{name}.bin") for name in variants}


@pytest.mark.parametrize("variant", ["-v probing", "-v trie"])
def test_a_file_without_words_scores_and_says_what_it_cannot_do(small, tmp_path, variant):
    model = pickle.loads(pickle.dumps(tallygram.load(small[variant])))
    whole = tallygram.load(small["trie"])
    assert ("a" in model, "z" in model) == (True, False)
    assert model.probability("b", ["a"]) == whole.probability("b", ["a"])
    assert model.score(["a", "z"]) == whole.score("a z")
    rows = (list(kenlm.Model(small[name]).full_scores("a z b")) for name in (variant, "trie"))
    assert next(rows) == next(rows)
    for job in (
        lambda: model.predict("a"),
        lambda: model.generate(1),
        lambda: model.vocabulary,
        *(lambda name=name: model.save(tmp_path / name) for name in ("m.arpa", "m.tally", "m.bin")),
    ):
        with pytest.raises(tallygram.TallygramError, match=r"without its words|hashes and not"):
            job()
    assert not list(tmp_path.iterdir())


def test_a_binary_file_that_is_cut_short_is_refused(small, tmp_path):
    for path in small.values():
        data = path.read_bytes()
        for length in range(40, len(data), 7):
            (tmp_path / "cut.bin").write_bytes(data[:length])
            with pytest.raises(tallygram.ModelFileError, match="truncated"):
                tallygram.load(tmp_path / "cut.bin")


@pytest.mark.parametrize(
    ("start", "maker"),
    [
        (b"Trie Language Model\3", "Sphinx"),
        (b"\x11\0\0\0Darpa Trigram LM\0", "Sphinx"),
        (b"blmt 3 10 20 30\n", "IRSTLM"),
        (b"SRILM_BINARY_NGRAM_002\n", "SRILM"),
    ],
)
def test_another_toolkits_binary_file_is_named(tmp_path, start, maker):
    (tmp_path / "lm.bin").write_bytes(start + bytes(100))
    with pytest.raises(tallygram.ModelFileError, match=f"{maker}.*ARPA"):
        tallygram.load(tmp_path / "lm.bin")


CHANGES = st.tuples(st.floats(0, 1), st.integers(1, 60), st.sampled_from([0, 1, 6, 64, 127, 255]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=400)
@given(st.integers(0, 4), st.lists(CHANGES, min_size=1, max_size=2))
def test_a_mangled_binary_file_gives_only_clear_errors(small, tmp_path_factory, variant, changes):
    path = list(small.values())[variant]
    assert tallygram.load(path).score("a b") > -2
    data = np.fromfile(path, np.uint8)
    for share, length, value in changes:
        place = 88 + int(share * (len(data) - 88))
        data[place : place + (length if length > 40 else 1)] = value
    put_to_work(data.tobytes(), tmp_path_factory.mktemp("mangled"))


def buckets_of(path):
    """Each order's set of filled buckets, read from a probing file without our reader."""
    data = path.read_bytes()
    counts = struct.unpack_from(f"<{data[88]}Q", data, 108)
    sizes = [max(count + 1, int(1.5 * count)) for count in counts]
    at, tables = 120 + 8 * len(counts), []
    shapes = [(sizes[0], 12), (counts[0] + 1, 8), *((n, 16) for n in sizes[1:-1]), (sizes[-1], 12)]
    for rows, width in shapes:
        buckets = [data[at + width * row :][:width] for row in range(rows)]
        tables.append(buckets if width == 8 else sorted(buckets))
        at += rows * width
    return data[: 120 + 8 * len(counts)], tables, data[at:]


@pytest.mark.parametrize("smoothing", ["kneser-ney", "add-one", "katz"])
@pytest.mark.parametrize("order", [1, 2, 3, 6])
def test_our_probing_file_holds_what_build_binarys_does(peer, tmp_path, order, smoothing):
    model = tallygram.train(TRAIN, order, smoothing)
    for each in (model, model.prune(threshold=1e-4)):
        each.save(tmp_path / "m.arpa")
        each.save(tmp_path / "m.klm")
        theirs = build(peer, "probing", tmp_path / "m.arpa", tmp_path / "theirs.bin")
        assert buckets_of(tmp_path / "m.klm") == buckets_of(theirs)
        expected = pytest.approx(each.evaluate(TEST).log10_probabilities, abs=1e-5)
        assert scores_by_query(peer, tmp_path / "m.klm") == expected


def test_a_probing_file_scores_alike_and_does_not_depend_on_threads(tmp_path):
    text = [*markov_text(20_000, words=3000), "<UNK> w1"]
    model = tallygram.train(text, 4, output=tmp_path / "1.bin", threads=1)
    model.save(tmp_path / "4.binary", threads=4)
    assert (tmp_path / "1.bin").read_bytes() == (tmp_path / "4.binary").read_bytes()
    test = [*TEST, "<UNK> w1"]
    assert scores(tmp_path / "1.bin", test) == pytest.approx(
        model.evaluate(test).log10_probabilities
    )


@pytest.mark.peer
def test_kenlms_module_and_flashlight_give_our_scores_on_our_probing_file(tmp_path):
    real = pytest.importorskip("kenlm")
    flashlight = pytest.importorskip("flashlight.lib.text.decoder.kenlm")
    dictionaries = pytest.importorskip("flashlight.lib.text.dictionary")
    model = tallygram.train(TRAIN, 4, output=(path := tmp_path / "m.bin"))
    words = dictionaries.Dictionary()
    for word in sorted({word for sentence in TEST for word in sentence.split()}):
        words.add_entry(word)
    module, decoder = real.Model(str(path)), flashlight.KenLM(str(path), words)
    for sentence in TEST:
        state, total = decoder.start(False), 0.0
        for word in sentence.split():
            state, score = decoder.score(state, words.get_index(word))
            total += score
        found = [total + decoder.finish(state)[1], module.score(sentence)]
        assert found == pytest.approx([model.score(sentence)] * 2, rel=1e-5)


def test_what_a_probing_file_loses_is_said(tmp_path, caplog):
    tallygram.train(TRAIN, 7, tokenizer="words").save(tmp_path / "m.bin")
    assert "cannot record the tokenizer, words" in caplog.text
    assert "KENLM_MAX_ORDER=7" in caplog.text
    with pytest.raises(tallygram.TallygramError, match="hashes and not n-grams"):
        tallygram.load(tmp_path / "m.bin").save(tmp_path / "m.tally")
    with pytest.raises(tallygram.TallygramError, match="zero probabilities"):
        tallygram.train(TRAIN, 2, "mle").save(tmp_path / "mle.bin")


@pytest.mark.parametrize("name", ["train.bin", "train.lm", "train.lm.gz"])
def test_a_model_replaces_a_model_but_no_other_file(tmp_path, name):
    model, path = tallygram.train(["a b"]), tmp_path / name
    for _ in range(2):
        model.save(path)
        assert tallygram.load(path).score("a b") == pytest.approx(model.score("a b"))
    path.write_bytes(corpus := np.arange(1000, dtype=np.uint16).tobytes())
    with pytest.raises(tallygram.TallygramError, match="is not a model"):
        model.save(path)
    assert path.read_bytes() == corpus
