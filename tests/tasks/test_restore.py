"""Restoring case and accents, and mapping tokens to their candidates."""

import pickle
import subprocess
import sys
from math import inf, log10
from unicodedata import normalize

import pytest
from model_files import KINDS, TEXT, model_file

import tallygram
from tallygram.tasks.restore import Restorer, read_map
from tallygram.text.blocks import Block

FRENCH = ["Il a été à Paris .", "Elle est à Paris , où il a un ami .", "Il a un ami ou deux ."] * 3
CHINESE = ["你好吗？", "我是老师。", "我有事。", "他的马很好。"] * 3
PINYIN = {
    "ni": ["泥", "你"], "hao": ["号", "好"], "ma": ["马", "吗"], "wo": ["我"],
    "shi": ["事", "师", "是"], "lao": ["老"], "e": ["饿"],
}  # fmt: skip


def restorer(text, tokenizer="whitespace", given=None, order=3):
    return Restorer.of(tallygram.train(text, order, tokenizer=tokenizer)._model, given)


def restored(task, *items):
    return task.restore(Block("items", "\0".join(items).encode(), 1, len(items)))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("il a ete a paris .", "Il a été à Paris ."),
        ("elle est a paris , ou il a un ami ou deux", "Elle est à Paris , où il a un ami ou deux"),
        ("  il a ete\ta  «paris»,\xa0zebre!? ", "  Il a été\tà  «Paris»,\xa0zebre!? "),
        ("IL A ETE A PARIS", "IL A ÉTÉ À PARIS"),
        ("il à un ami", "Il à un ami"),
        (normalize("NFD", "il a été"), "Il a été"),
        ("un ami__eou__il a ete </s> il a\nelle est", "un ami__eou__Il a été </s> Il a\nElle est"),
        ("l'ete", "l'été"),
        ("www.paris.fr/ete", "www.paris.fr/ete"),
        ("", ""),
    ],
)
def test_only_capitals_and_accents_are_added(given, expected):
    assert restored(restorer(FRENCH), given) == [expected]


@pytest.mark.parametrize("tokenizer", ["words", "speech:lower", "speech:upper"])
def test_a_model_without_case_leaves_case_and_punctuation_as_written(tokenizer):
    assert restored(restorer(FRENCH, tokenizer), "Elle est a PARIS, ou... il a (Ete)") == [
        "Elle est à PARIS, où... il a (Été)"
    ]


def test_a_model_of_characters_restores_a_word_that_it_never_saw():
    assert restored(restorer(["la société", "la variété"] * 3, "chars", order=4), "la piete") == [
        "la piété"
    ]


def test_strokes_and_the_dotless_i_count_as_accents():
    assert restored(restorer(["Łódź đi ılık"]), "lodz di ilik") == ["Łódź đi ılık"]


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
def test_each_line_gives_one_text_and_blank_ones_stay(end):
    block = Block("file", f"il a ete\r\n\nelle\u2028est\rparis{end}".encode(), 1)
    task = pickle.loads(pickle.dumps(restorer(FRENCH)))
    assert task.restore(block) == ["Il a été", "", "Elle\u2028est", "Paris"]
    assert restored(task, "", "paris", " ", "") == ["", "Paris", " ", ""]


def test_pinyin_becomes_characters_without_spaces():
    task = restorer(CHINESE, "chars", PINYIN)
    assert restored(task, "ni hao ma？", "wo shi lao shi 。", "Ni hao, hello there") == [
        "你好吗？", "我是老师。", "你好, hello there",
    ]  # fmt: skip


def test_a_token_outside_the_map_is_still_context():
    task = restorer(["over there now", "in their house"], given={"X": ["their", "there"]})
    assert restored(task, "over X", "in X") == ["over there", "in their"]


def test_a_maps_weights_count():
    for weight, expected in ((-0.2, "a"), (-0.4, "b")):  # a is twice as likely: 0.301
        model = tallygram.train(["a a a b"], 1, "add-one")._model
        assert restored(Restorer.of(model, {"x": {"a": weight, "b": 0}}), "x") == [expected]


@pytest.mark.parametrize("kind", KINDS)
def test_any_file_chooses_the_likeliest_candidate(kind, tmp_path, request):
    model, choices = tallygram.load(model_file(kind, tmp_path, request)), ["w1", "w2", "w7", "w9"]
    gaps = [line.replace("w1 ", "X ", 1) for line in TEXT[:60]]
    expected = [max((gap.replace("X", w) for w in choices), key=model.score) for gap in gaps]
    assert restored(Restorer.of(model._model, {"X": choices}), *gaps) == expected


def test_a_model_of_bytes_is_refused():
    with pytest.raises(tallygram.TallygramError, match="words or characters"):
        restorer(FRENCH, "bytes")


def test_a_map_is_read_as_srilm_reads_it(tmp_path):
    lines = "\ufeffma\t吗 0.9 马 1e-1\r\n\r\nnan 男 nan\r\nyi 一 0 1 .5\r\nma 妈"
    (tmp_path / "map").write_bytes(lines.encode())
    assert read_map(tmp_path / "map") == {
        "ma": {"吗": log10(0.9), "马": -1, "妈": 0},
        "nan": {"男": 0, "nan": 0},
        "yi": {"1": log10(0.5), "一": -inf},
    }


@pytest.mark.parametrize("line", ["ma", "ma,吗,马", "ma 吗 0,9", "ma 吗 -0.5"])
def test_a_bad_line_of_a_map_is_named(tmp_path, line):
    (tmp_path / "map").write_text(f"ni 你\n{line}\n", "utf-8")
    with pytest.raises(tallygram.TallygramError, match="map, line 2"):
        read_map(tmp_path / "map")


def test_the_command_rewrites_plain_text_and_extends_a_table(tmp_path):
    tallygram.train(FRENCH, output=tmp_path / "m.tally")
    (tmp_path / "bare.txt").write_bytes(b"il a ete\r\n\r\nparis")
    (tmp_path / "bare.csv").write_bytes(b"id,text\n7,il a ete\n")
    for name, expected in (
        ("bare.txt", "Il a été\n\nParis\n"),
        ("bare.csv", "id,text,restored\n7,il a ete,Il a été\n"),
    ):
        command = [sys.executable, "-m", "tallygram", "restore", "m.tally", name]
        assert subprocess.check_output(command, cwd=tmp_path).decode() == expected


def test_a_list_gives_a_list_with_a_text_for_each_item():
    model = tallygram.train(FRENCH)
    assert model.restore(["il a ete", "", None, "a paris"]) == ["Il a été", "", "", "à Paris"]
    assert model.restore([]) == []
    assert model.restore(["Elle et à Paris"], map={"et": ["et", "est"]}) == ["Elle est à Paris"]


def test_a_rerun_with_another_map_is_not_skipped(tmp_path):
    model, text, out = tallygram.train(FRENCH), tmp_path / "t.txt", tmp_path / "out"
    text.write_text("un X\n")
    for word in ("ami", "deux"):
        model.restore(text, output_dir=out, map={"X": [word]})
        assert (out / "t.txt").read_text() == f"un {word}\n"
