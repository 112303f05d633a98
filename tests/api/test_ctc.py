"""The CTC decoder, against sums over all alignments and against pyctcdecode."""

import inspect
import pickle
import string
import subprocess
import sys
from collections import defaultdict
from itertools import groupby, product
from pathlib import Path

import numpy as np
import pytest
from model_files import KINDS, model_file
from nltk import edit_distance
from texts import markov_text

import tallygram
from tallygram import ctc
from tallygram.ctc import Alphabet, BeamSearchDecoderCTC, build_ctcdecoder
from tallygram.lab import SAMPLE_FILES

LABELS = [*" w0123456789", ""]
PIECES = ["▁w", "▁w1", "▁w2", *"0123456789", ""]
AB = ["a", "b", " ", ""]
NEARLY_A = np.log([[0.55, 0.43, 0.01, 0.01]])
UNPRUNED = {"beam_width": 10**9, "beam_prune_logp": -np.inf, "token_min_logp": -np.inf}


@pytest.fixture(scope="module")
def pyctcdecode():
    pytest.importorskip("kenlm")
    return pytest.importorskip("pyctcdecode")


@pytest.fixture
def mostly_b(tmp_path):
    tallygram.train(["b"] * 40 + ["a"], 2, "add-one").save(tmp_path / "m.tally")
    return tmp_path / "m.tally"


@pytest.fixture(scope="module")
def markov(tmp_path_factory):
    tallygram.train(markov_text(2000)).save(path := tmp_path_factory.mktemp("ctc") / "m.arpa")
    return str(path)


def noisy_speech(count, seed, labels=LABELS, clarity=4.5):
    """Sentences and their logits. The last frames are clear, and are no space."""
    generator, sentences, speech = np.random.default_rng(seed), markov_text(count, seed), []
    for sentence in sentences:
        said = sentence if " " in labels else [c.replace("w", "▁w") for c in sentence if c != " "]
        frames = [label for each in said for label in (labels.index(each), len(labels) - 1)]
        logits = clarity * np.eye(len(labels))[frames]
        logits[-2:] *= 3
        speech.append(logits + generator.normal(size=logits.shape))
    return sentences, speech


def sums_over_alignments(labels, probabilities):
    sums = defaultdict(float)
    for path in product(range(len(labels)), repeat=len(probabilities)):
        text = "".join(labels[label] for label, _ in groupby(path)).replace("▁", " ")
        sums[" ".join(text.split())] += probabilities[range(len(path)), path].prod()
    return sums


def assert_equals_brute_force(labels, file, hotwords=()):
    probabilities = np.random.default_rng(0).dirichlet(np.ones(len(labels)), 5)
    model = tallygram.kenlm.Model(file)
    model.must_fit_labels = False
    decoder = build_ctcdecoder(labels, model, alpha=0.7, beta=0.3, unk_score_offset=-2)
    beams = decoder.decode_beams(probabilities, hotwords=hotwords, hotword_weight=1, **UNPRUNED)
    sums, expected = sums_over_alignments(labels, probabilities), {}
    for text, total in sums.items():
        words = text.split()
        log10 = model.score(text) - 2 * sum(word not in model for word in words)
        bonus = 0.3 * len(words) + sum(word in hotwords for word in words)
        expected[text] = np.log(total) + 0.7 * np.log(10) * log10 + bonus
    assert {beam[0]: np.exp(beam[3]) for beam in beams} == pytest.approx(sums, rel=1e-4)
    # Stupid backoff gives an unknown word no probability at all, which the search keeps finite.
    scores = {beam[0]: beam[4] if beam[4] > -1e5 else -np.inf for beam in beams}
    assert scores == pytest.approx(expected, abs=1e-4)
    assert list(scores.values()) == sorted(scores.values(), reverse=True)


@pytest.mark.parametrize("kind", KINDS)
def test_a_wide_beam_sums_over_all_alignments_with_any_file(kind, tmp_path, request):
    assert_equals_brute_force(["w", "1", "2", " ", ""], model_file(kind, tmp_path, request))


@pytest.mark.parametrize("labels", [["▁w", "▁w1", "1", "▁", "w", ""], ["ж", "w1", "", " "]])
def test_a_wide_beam_sums_over_all_alignments_of_pieces_and_hotwords(markov, labels):
    assert_equals_brute_force(labels, markov, ["w11", "ж", "ww"])


@pytest.mark.parametrize("size", [7, 8, 9, 16, 256])
def test_a_word_of_any_length_is_found_in_the_model(tmp_path, size):
    tallygram.train([word := ("ab" * size)[:size]], 2, "mle").save(tmp_path / "m.tally")
    certain = np.eye(4)[[AB.index(letter) for letter in word]]
    (beam,) = build_ctcdecoder(AB, tmp_path / "m.tally").decode_beams(certain)
    assert (beam[0], beam[4]) == (word, pytest.approx(1.5))  # only beta


@pytest.mark.peer
@pytest.mark.parametrize("labels", [LABELS, PIECES])
@pytest.mark.parametrize("hotwords", [None, ["w17 w290", "w3333"]])
@pytest.mark.parametrize("has_model", [True, False])
def test_pyctcdecode_gives_the_same_texts_scores_and_frames(
    pyctcdecode, markov, labels, hotwords, has_model
):
    model, words = (markov, tallygram.load(markov).vocabulary[3:]) if has_model else (None, None)
    decoders = [m.build_ctcdecoder(labels, model, words, alpha=0.8) for m in (ctc, pyctcdecode)]
    for logits in noisy_speech(8, 1, labels)[1]:
        assert len({each.decode(logits, 20, hotwords=hotwords) for each in decoders}) == 1
        ours, theirs = (each.decode_beams(logits, 20, hotwords=hotwords)[0] for each in decoders)
        assert (ours[0], ours[3:]) == (theirs[0], pytest.approx(theirs[3:], abs=1e-3))
        assert ours[2] == theirs[2]


@pytest.mark.peer
def test_the_calls_have_pyctcdecodes_arguments_and_defaults(pyctcdecode):
    def arguments(call):
        return [(p.name, p.default) for p in inspect.signature(call).parameters.values()]

    for name in ("build_ctcdecoder", "LanguageModel"):
        assert arguments(getattr(ctc, name)) == arguments(getattr(pyctcdecode, name))
    for name in (
        "decode", "decode_beams", "decode_batch", "decode_beams_batch", "reset_params",
        "save_to_dir", "load_from_dir",
    ):  # fmt: skip
        ours, theirs = (
            arguments(getattr(m.BeamSearchDecoderCTC, name)) for m in (ctc, pyctcdecode)
        )
        assert ours[: len(theirs)] == theirs


@pytest.mark.peer
@pytest.mark.parametrize(
    "labels",
    [
        ["<pad>", "<s>", "</s>", "<unk>", "|", "A", "'"],
        ["a", "|", " ", "_", "[UNK]"],
        ["a", "_", "[PAD]"],
        ["<unk>", "▁the", "▁", "s", "_", "|"],
        ["[PAD]", "[UNK]", "[CLS]", "the", "##s"],
    ],
)
def test_labels_are_read_as_pyctcdecode_reads_them(pyctcdecode, labels):
    theirs = pyctcdecode.Alphabet.build_alphabet(labels)
    assert Alphabet.build_alphabet(labels) == Alphabet(theirs.labels, theirs.is_bpe)


@pytest.mark.peer
def test_pyctcdecode_opens_our_folders_and_we_open_its(pyctcdecode, markov, tmp_path):
    logits = noisy_speech(1, 2)[1][0]
    for writer, reader in ((ctc, pyctcdecode), (pyctcdecode, ctc)):
        (folder := tmp_path / writer.__name__).mkdir()
        (saved := writer.build_ctcdecoder(LABELS, markov, alpha=0.9)).save_to_dir(str(folder))
        loaded = reader.BeamSearchDecoderCTC.load_from_dir(str(folder))
        before, after = (each.decode_beams(logits)[0] for each in (saved, loaded))
        assert (after[0], after[4]) == (before[0], pytest.approx(before[4], abs=1e-3))


@pytest.mark.peer
def test_pyctcdecode_needs_no_kenlm(mostly_b):
    pytest.importorskip("pyctcdecode")
    script = """
import sys, tallygram.ctc, tallygram.kenlm
tallygram.ctc.build_ctcdecoder(["a", "b", " ", ""], "m.tally").save_to_dir("saved")
assert "pyctcdecode" not in sys.modules
tallygram.kenlm.install()
import numpy, pyctcdecode
decoder = pyctcdecode.BeamSearchDecoderCTC.load_from_dir("saved")
print(decoder.decode(numpy.log([[0.55, 0.43, 0.01, 0.01]])))
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=mostly_b.parent).strip() == b"b"
    )


@pytest.mark.parametrize("name", ["m.tally", "m.arpa", "m.arpa.gz", "m.klm"])
def test_a_saved_decoder_comes_back_with_its_words_and_weights(tmp_path, name):
    tallygram.train(["ж"] * 9 + ["a"], 2).save(tmp_path / name)
    decoder = build_ctcdecoder(["a", "ж", " ", ""], tmp_path / name, ["ж"], np.float32(0.7), 0.2)
    decoder.save_to_dir(folder := tmp_path / "saved")
    (tmp_path / name).unlink()
    decoder.load_from_dir(folder).save_to_dir(folder)  # as after tuning
    assert decoder.load_from_dir(folder).decode_beams(NEARLY_A) == decoder.decode_beams(NEARLY_A)
    tallygram.train(["a"]).save(folder / "language_model/second.tally")
    with pytest.raises(tallygram.ModelFileError, match=r"one model.*second\.tally"):
        decoder.load_from_dir(folder)


def test_a_word_outside_the_unigrams_pays_as_an_unknown_one(mostly_b):
    assert build_ctcdecoder(AB, mostly_b).decode(NEARLY_A) == "b"
    assert build_ctcdecoder(AB, mostly_b, ["a"]).decode(NEARLY_A) == "a"


def test_a_copy_has_its_own_weights(mostly_b):
    decoder = build_ctcdecoder(AB, mostly_b)
    copy = pickle.loads(pickle.dumps(decoder))
    copy.reset_params(alpha=0)
    assert (decoder.decode(NEARLY_A), copy.decode(NEARLY_A)) == ("b", "a")


def test_a_state_carries_words_into_the_next_call(tmp_path):
    tallygram.train(["a b", "b a", "b a"] * 9, 3).save(tmp_path / "m.tally")
    decoder = build_ctcdecoder(AB, tmp_path / "m.tally", lm_score_boundary=False)
    for first, second in ("ab", "ba"):
        state = decoder.decode_beams(np.eye(4)[[AB.index(first)]])[0][1]
        assert decoder.decode([[0.5, 0.5, 0, 0]], lm_start_state=state) == second


def test_each_word_has_its_frames():
    labels = ["▁a", "b", "▁", "<unk>", ""]
    logits = 20 * np.eye(5)[[4, 0, 0, 4, 1, 1, 4, 3, 1, 2, 4, 1, 4]]
    text, _, frames, _, _ = build_ctcdecoder(labels).decode_beams(logits)[0]
    assert text == "ab ⁇ b b"
    assert frames == [("ab", (1, 6)), ("⁇", (7, 8)), ("b", (8, 9)), ("b", (11, 12))]


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_probabilities_their_logs_and_logits_give_the_same(markov, kind):
    decoder, logits = build_ctcdecoder(LABELS, markov), noisy_speech(1, 3)[1][0]
    probabilities = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    expected = decoder.decode_beams(logits)[0]
    for given in (probabilities, np.log(probabilities), np.asfortranarray(logits + 7)):
        found = decoder.decode_beams(given.astype(kind))[0]
        assert (found[0], found[4]) == (expected[0], pytest.approx(expected[4], abs=0.05))


def test_a_batch_gives_what_single_calls_give(markov):
    decoder, speech = build_ctcdecoder(LABELS, markov), noisy_speech(20, 4)[1]
    assert decoder.decode_batch(object(), iter(speech), threads=3) == list(
        map(decoder.decode, speech)
    )
    assert decoder.decode_beams_batch(None, speech, 5, threads=3) == [
        [(text, *rest) for text, _, *rest in decoder.decode_beams(each, 5)] for each in speech
    ]
    assert decoder.decode_batch(None, []) == []


def test_no_frames_are_no_words(mostly_b):
    assert build_ctcdecoder(AB, mostly_b).decode(np.empty((0, 4))) == ""


@pytest.mark.parametrize("said", ["a b ", "ab"])
def test_an_hour_is_decoded_with_or_without_spaces(mostly_b, said):
    text = said * (180_000 // len(said))
    logits = 30 * np.eye(4)[[AB.index(letter) for letter in text]]
    logits[:, 2:] = np.maximum(logits[:, 2:], 26)  # A word may end at any frame.
    decoder = build_ctcdecoder(AB, mostly_b, alpha=0, beta=0, unk_score_offset=0)
    assert decoder.decode(logits, 5) == text.strip()


@pytest.mark.parametrize(
    ("logits", "message"),
    [
        ([[0, 0, 0, 1], [0, np.nan, 0, 1]], "frame 1 "),
        ([[np.nan, 0, 0, 1]], "frame 0 "),
        ([[0, 0, 0, 1], [0, np.inf, 0, 1]], "frame 1 "),
        ([[-np.inf] * 4, [0, 0, 0, 1]], "frame 0 "),
        (np.zeros((4, 9)), r"\(4, 9\).*\(frames, 4\)"),
        (np.zeros((1, 9, 4)), r"\(1, 9, 4\)"),
        (np.zeros(4), r"\(4,\)"),
    ],
)
def test_bad_logits_are_refused(logits, message):
    with pytest.raises(tallygram.TallygramError, match=message):
        build_ctcdecoder(AB).decode(logits)


@pytest.mark.parametrize("options", [{"beam_width": 0}, {"beam_width": -1}, {"beam_prune_logp": 1}])
def test_options_that_leave_no_hypothesis_are_refused(options):
    with pytest.raises(tallygram.OptionError, match=next(iter(options))):
        build_ctcdecoder(AB).decode(NEARLY_A, **options)


def test_tuning_lowers_the_errors_on_other_utterances(markov):
    decoder = build_ctcdecoder(LABELS, markov, alpha=1.5, beta=-2)

    def errors(sentences, speech):
        heard = (text.split() for text in decoder.decode_batch(None, speech, 10))
        return sum(map(edit_distance, heard, map(str.split, sentences)))

    seen, unseen = noisy_speech(30, 5, clarity=4), noisy_speech(60, 6, clarity=4)
    before, unseen_before, words = errors(*seen), errors(*unseen), len(" ".join(seen[0]).split())
    tuning = decoder.tune(seen[1], seen[0], beam_width=10)
    assert tuning.word_error_rate_before == before / words
    assert tuning.word_error_rate_after == errors(*seen) / words
    assert errors(*unseen) < 0.8 * unseen_before


@pytest.mark.parametrize(
    ("said", "message"), [(["B"], "cannot spell"), (["a", "b"], "2 transcripts")]
)
def test_tuning_refuses_transcripts_that_cannot_be_right(mostly_b, said, message):
    with pytest.raises(tallygram.TallygramError, match=message):
        build_ctcdecoder(AB, mostly_b).tune([NEARLY_A], said)


LOWER = [*string.ascii_lowercase, "'", " ", "<s>", "</s>"]
UPPER = [*string.ascii_uppercase, "'", " ", "<s>", "</s>"]
LOWER_PIECES = ["▁the", "▁", "ing", "<unk>", *string.ascii_lowercase, "'"]
SAMPLE = Path(SAMPLE_FILES[0]).read_text("utf-8").splitlines()


@pytest.mark.parametrize("name", ["m.tally", "m.bin"])
@pytest.mark.parametrize(
    ("text", "tokenizer", "labels", "message"),
    [
        (SAMPLE, "words", UPPER, "100%.*speech:upper"),
        (SAMPLE, "whitespace", UPPER, "speech:upper"),
        (SAMPLE, "speech:upper", LOWER_PIECES, "speech:lower"),
        (["où est bibliothèque", "à côté"], "speech:lower", LOWER, "'où'|'à'|'côté'"),
        (["464 3290 13"], "ids", LOWER, "cannot spell"),
        (["a cat sat"], "chars", LOWER, "whole words"),
        (SAMPLE, "bytes", LOWER, "whole words"),
        (["▁the ▁go ing ▁a ▁to"], "whitespace", LOWER_PIECES, "cannot spell"),
    ],
)
def test_a_misfit_is_refused(tmp_path, name, text, tokenizer, labels, message):
    tallygram.train(text, 2, tokenizer=tokenizer).save(tmp_path / name)
    with pytest.raises(tallygram.TallygramError, match=f"(?s){name}.*({message})"):
        build_ctcdecoder(labels, tmp_path / name)


@pytest.mark.parametrize(
    ("text", "tokenizer", "labels"),
    [
        (SAMPLE, "speech:upper", UPPER),
        (SAMPLE, "speech:lower", LOWER_PIECES),
        ([*SAMPLE, "Café 24 opens at 9"], "speech:lower", LOWER),
        (["[noise] yes <UNK> [laughter] no"], "whitespace", LOWER),
        (["今天天气很好 我们去公园"], "chars", [f"▁{c}" for c in "今天气很好我们去公园"]),
    ],
)
def test_a_sound_model_is_taken(tmp_path, text, tokenizer, labels):
    tallygram.train(text, 2, tokenizer=tokenizer).save(tmp_path / "m.tally")
    build_ctcdecoder(labels, tmp_path / "m.tally")


def test_a_misfit_can_be_excused_but_not_saved_past_the_check(mostly_b, tmp_path):
    excused = tallygram.kenlm.Model(mostly_b)
    excused.must_fit_labels = False
    build_ctcdecoder(UPPER, excused).save_to_dir(tmp_path / "saved")
    with pytest.raises(tallygram.TallygramError, match="speech:upper"):
        BeamSearchDecoderCTC.load_from_dir(tmp_path / "saved")


def test_a_file_without_spellings_is_judged_by_its_short_words(peer, tmp_path):
    tallygram.train(SAMPLE, 2, tokenizer="speech:lower").save(tmp_path / "m.arpa")
    peer("build_binary", "-v", tmp_path / "m.arpa", tmp_path / "m.bin")
    build_ctcdecoder(LOWER, tmp_path / "m.bin")
    with pytest.raises(tallygram.TallygramError, match="speech:upper"):
        build_ctcdecoder(UPPER, tmp_path / "m.bin")


def test_a_hotword_that_the_labels_cannot_spell_gets_one_notice(caplog):
    decoder = build_ctcdecoder(["A", "B", " ", ""])
    for _ in range(2):
        assert decoder.decode(np.eye(4)[[0, 1]], hotwords=["AB", "Abba"]) == "AB"
    assert caplog.text.count("cannot spell the hotwords ['Abba']") == 1
