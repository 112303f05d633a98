"""Kaldi's transcripts and word lists, treebanks, and files that only look like text."""

import subprocess
import sys

import pytest

import tallygram
from tallygram import TallygramError

KALDI = "spk1_001\u3000go left\nspk1_002\nspk2_001\tstop  now \r\n"
TAGGED = "u1_001 !SIL go [NOISE] left\nu1_002 <UNK> e-mail Paris\nu1_003 go zebra left\n"
WORDS = ["!SIL", "<UNK>", "[NOISE]", "Paris", "e-mail", "go", "left", "unseen", "<s>", "</s>"]
SYMBOLS = "".join(f"{word} {n}\n" for n, word in enumerate(["<eps>", *WORDS, "#0"]))
LEXICON = "".join(f"{word} p h\n" for word in [*WORDS[:-2], "go"])


def conllu(name, *forms):
    return (
        f"# sent_id = {name}\n" + "".join(f"{n}\t{w}" + "\t_" * 8 + "\n" for n, w in forms) + "\n"
    )


FIRST = conllu("a", ("1-2", "goleft"), (1, "go"), (2, "left"), ("2.1", "gone"))
SECOND = conllu("b", (1, "zebra"), (2, "_"), (3, "#"))


@pytest.fixture
def write(tmp_path):
    def written(name, content):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return written


@pytest.fixture(scope="module")
def model():
    return tallygram.train(["Go left", "stop now"], 2)


def test_kaldi_ids_are_no_words(write):
    model = tallygram.train(write("text", KALDI), input_format="kaldi")
    assert sorted(model.vocabulary[3:]) == ["go", "left", "now", "stop"]


@pytest.mark.parametrize("name", ["text", "train.txt"])
def test_without_the_option_both_readings_are_named(name, write):
    with pytest.raises(TallygramError, match=r"input_format='kaldi'.*input_format='text'"):
        tallygram.train(write(name, KALDI))
    assert "spk1_001" in tallygram.train(write(name, KALDI), input_format="text")


@pytest.mark.parametrize(
    ("per", "ids"),
    [
        ("sentence", ["spk1_001", "spk2_001"]),
        ("word", ["spk1_001"] * 3 + ["spk2_001"] * 3),
        ("token", ["spk1_001"] * 3 + ["spk2_001"] * 3),
        ("document", ["spk1_001", "spk1_002", "spk2_001"]),
    ],
)
def test_ids_stay_in_rows_of_scores(per, ids, model, write):
    assert list(model.table(write("text", KALDI), per=per, input_format="kaldi")["id"]) == ids
    assert set(model.table(write("x.conllu", FIRST + SECOND), per=per)["id"]) == {"a", "b"}


def test_the_share_of_unknown_words_leaves_out_ids(model, write):
    assert model.evaluate(write("text", KALDI), input_format="kaldi").oov_rate == 1 / 4


@pytest.mark.parametrize(
    ("content", "format", "kept"),
    [(KALDI, "kaldi", "spk2_001\tstop  now \r\n"), (FIRST + SECOND, "conllu", FIRST)],
)
def test_filter_keeps_ids_and_annotations(content, format, kept, model, write, tmp_path):
    model.filter(write("in", content), tmp_path / "out", keep=0.5, input_format=format)
    assert (tmp_path / "out").read_bytes() == kept.encode()


@pytest.mark.parametrize(
    ("content", "format", "restored"),
    [
        ("go go left\nu2\n", "kaldi", "go Go left\nu2\n"),
        (FIRST, "conllu", f"# restored = Go left\n{FIRST}"),
    ],
)
def test_restore_keeps_ids_and_annotations(content, format, restored, model, write, tmp_path):
    model.restore(write("in", content), tmp_path / "out", input_format=format)
    assert (tmp_path / "out").read_bytes() == restored.encode()


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_treebank_is_read_by_its_forms_across_blocks(line_end, write):
    path = write("x.conllu", ((FIRST + SECOND) * 12_000).replace("\n", line_end))
    table = tallygram.count(path, 2)
    assert dict(zip(table["ngram"], table["count"], strict=True)) == dict.fromkeys(
        ["go left", "zebra _", "_ #"], 12_000
    )


def test_a_treebank_is_known_by_its_signature_and_a_broken_line_is_named(write):
    with pytest.raises(TallygramError, match="line 7: CoNLL-U has 10 columns"):
        tallygram.train(write("x.txt", FIRST + "1 go\n"))


@pytest.mark.parametrize("name", ["a.srt", "a.vtt", "a.HTML", "a.xml", "a.rtf"])
def test_subtitles_and_markup_are_refused_unless_the_user_insists(name, write):
    with pytest.raises(TallygramError, match=r"first.*input_format='text'"):
        tallygram.train(write(name, "<p> hello\n"))
    assert "<p>" in tallygram.train(write(name, "<p> hello\n"), input_format="text")


def test_each_input_may_have_a_field_of_its_own(write):
    files = [write("a.tsv", "path\tsentence\nx\tgo\n"), write("b.json", '{"text": "left"}\n')]
    assert tallygram.train(files, field=["sentence", "text"]).vocabulary[3:] == ["go", "left"]
    with pytest.raises(TallygramError, match="no field"):
        tallygram.train(files, field=["sentence", "txet"])


def words_of(arpa):
    rows = [line.split("\t") for line in arpa.read_text("utf-8").splitlines()]
    return {word for row in rows if row[1:] for word in row[1].split()}


@pytest.mark.parametrize("listed", [SYMBOLS, LEXICON], ids=["symbols", "lexicon"])
@pytest.mark.parametrize("tokenizer", [None, "speech:lower", "speech:upper"])
def test_the_arpa_file_spells_words_as_the_list_does(tokenizer, listed, write, tmp_path):
    options = {"vocabulary": write("words.txt", listed), "input_format": "kaldi"}
    tallygram.train(write("text", TAGGED), 2, "mle", tokenizer, **options).save(
        tmp_path / "m.tally"
    )
    mle = tallygram.load(tmp_path / "m.tally", tokenizer=tokenizer)
    assert mle.probability("[NOISE]", ["go"]) == pytest.approx(1 / 2)
    assert mle.probability("Paris", ["e-mail"]) == pytest.approx(1)

    tallygram.train(tmp_path / "text", tokenizer=tokenizer, output=tmp_path / "a.arpa", **options)
    (again := tallygram.load(tmp_path / "a.arpa")).save(tmp_path / "b.arpa")
    tallygram.mix([again, again], weights=[0.5, 0.5]).save(tmp_path / "c.arpa")
    assert [words_of(tmp_path / f"{name}.arpa") for name in "abc"] == [set(WORDS)] * 3
    written = '!sil Go, [noise]. "E-mail" PARIS!' if tokenizer else "!SIL go [NOISE] e-mail Paris"
    tokens = ["!SIL", "go", "[NOISE]", "e-mail", "Paris"]
    assert list(again.table([written], per="token")["token"]) == [*tokens, "</s>"]
    assert again.score(written) == pytest.approx(again.score(tokens))


def test_tags_stay_whole_without_a_list():
    text = ["[Noise] noise, <laugh>. [T]he [12] <S> <UNK> [vocalized-noise]"]
    tokens = tallygram.train(text, tokenizer="speech:lower").table(text, per="token")["token"]
    assert " ".join(tokens) == "[noise] noise <laugh> t he 12 s <unk> [vocalized-noise] </s>"


@pytest.mark.peer
@pytest.mark.parametrize("tokenizer", ["whitespace", "speech:lower"])
def test_kaldi_makes_a_grammar_of_every_ngram(tokenizer, write, cli, tmp_path):
    pytest.importorskip("kaldilm")

    def complaints(arpa):
        options = "--read-symbol-table=words.txt", "--disambig-symbol=#0", arpa, "G.fst"
        command = [sys.executable, "-m", "kaldilm", *options]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert (tmp_path / "G.fst").stat().st_size
        return (run.stdout + run.stderr).count("skipped")

    write("text", TAGGED), write("words.txt", SYMBOLS)
    common = "train", "text", "--input-format", "kaldi", "--tokenizer", tokenizer
    cli(*common, "--vocabulary", "words.txt", "-o", "lm.arpa")
    assert complaints("lm.arpa") == 0
    cli(*common, "-o", "without-list.arpa")
    assert complaints("without-list.arpa") > 0


def test_plain_text_beside_transcripts_does_not_lose_its_first_words(write):
    transcripts, plain = write("text", "u1 the cat\nu2 a dog\n"), write("dev.txt", "the a\nthe b\n")
    with pytest.raises(tallygram.TallygramError, match="several lines start with 'the'"):
        tallygram.train(transcripts, 2, "add-k", dev=plain, input_format="kaldi")


def test_a_text_of_codes_is_not_taken_for_transcripts(tmp_path):
    (tmp_path / "baskets.txt").write_text("sku1001 sku2002 sku17\nsku3003 sku1001\n")
    assert tallygram.train(tmp_path / "baskets.txt").info()["settings"]["words"] == 5
