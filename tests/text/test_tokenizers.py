"""The tokenizers that are extras: SentencePiece, CCNet's use of it, and jieba."""

import json
import pickle
import random

import numpy as np
import pytest

import tallygram
from tallygram import OptionError, TallygramError
from tallygram.text.tokenizers import tokenizer_named
from tallygram.text.tokenizers.pieces import ccnet_normalized


def prose(count, seed=0):
    generator = random.Random(seed)
    syllables = ["ka", "ri", "to", "mé", "Su", "na", "lo", "7", "…", "’s", "《", "ﬁ"]

    def word():
        return "".join(generator.choices(syllables, range(12, 0, -1), k=generator.randint(1, 4)))

    return [" ".join(word() for _ in range(generator.randint(1, 9))) for _ in range(count)]


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "byte fallback"])
def pieces(request, tmp_path_factory):
    """The path of a SentencePiece model, and the library's own processor for it."""
    sentencepiece = pytest.importorskip("sentencepiece")
    path = tmp_path_factory.mktemp("pieces") / "sp.model"
    with open(path, "wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(prose(400)),
            model_writer=file,
            vocab_size=80 + 256 * request.param,
            byte_fallback=request.param,
            num_threads=1,
            minloglevel=2,
        )
    return path, sentencepiece.SentencePieceProcessor(str(path))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Crème BRÛLÉE\n", "creme brulee"),
        ("1٢３ ½", "000 ½"),
        ("«a»—b…（c）。", '"a" - b...(c).'),
        ("one\ntwo\tthree\x85\x00", "onetwothree"),
        ("‘a’ \u2329b\u232a x．y", "‘a' <b> x. y"),
    ],
)
def test_ccnet_normalisation(text, expected):
    assert ccnet_normalized(text) == expected


def test_pieces_are_the_librarys_and_travel_with_the_model(pieces, tmp_path):
    path, processor = pieces
    (copy := tmp_path / "copy.model").write_bytes(path.read_bytes())
    tallygram.train(prose(200), tokenizer=f"sentencepiece:{copy}").save(tmp_path / "m.tally")
    copy.unlink()
    model, sentences = tallygram.load(tmp_path / "m.tally"), [*prose(50, 1), "ka 猫猫 ri", "\u200b"]
    expected = [piece for s in sentences for piece in (*processor.encode(s, out_type=str), "</s>")]
    assert (
        pickle.loads(pickle.dumps(model)).table(sentences, per="token")["token"].tolist()
        == expected
    )
    assert model.table(["ka <unk> ri"], per="word")["oov"].tolist() == [False, True, False, False]


@pytest.mark.parametrize("name", ["sentencepiece", "ccnet"])
def test_a_words_pieces_are_those_it_has_alone(pieces, name):
    path, processor = pieces
    model = tallygram.train(prose(200), tokenizer=f"{name}:{path}")
    sentences = [*prose(30, 2), "ka—ri 猫猫 \u200b Éto"]
    normalized = ccnet_normalized if name == "ccnet" else str
    table = model.table(sentences, per="word")
    expected = []
    for sentence in sentences:
        expected += [(word, len(processor.encode(normalized(word)))) for word in sentence.split()]
        expected.append(("</s>", 1))
    assert list(zip(table["word"], table["tokens"], strict=True)) == expected
    total = model.evaluate(sentences).log10_probability
    assert table["surprisal_bits"].sum() == pytest.approx(-total * np.log2(10))


def test_ccnets_procedure_with_kenlm_gives_our_perplexities(pieces, tmp_path, peer):
    kenlm, (path, processor) = pytest.importorskip("kenlm"), pieces

    def tokenized(text):
        return " ".join(processor.encode(ccnet_normalized(text), out_type=str))

    training = "".join(tokenized(line) + "\n" for line in prose(400)).encode()
    arpa = peer("lmplz", "-o", 3, "-S", "200M", "--discount_fallback", input=training).stdout
    (tmp_path / "m.arpa").write_bytes(arpa)
    documents = ["\n".join(prose(4, seed)) for seed in range(20)] + ["ka <s> __eou__ ri\r\n\0to"]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": d}) + "\n" for d in documents))
    theirs = kenlm.Model(str(tmp_path / "m.arpa"))
    expected = [10 ** (-theirs.score(t) / (len(t.split()) + 1)) for t in map(tokenized, documents)]
    model = tallygram.load(tmp_path / "m.arpa", tokenizer=f"ccnet:{path}")
    assert model.table(tmp_path / "a.jsonl", per="document")["perplexity"] == pytest.approx(
        expected, rel=1e-5
    )
    with pytest.raises(OptionError, match="`tokenizer`: sentencepiece:FILE"):
        tallygram.load(tmp_path / "m.arpa").score("ka ri")
    as_given = tallygram.load(tmp_path / "m.arpa", tokenizer="whitespace")
    assert as_given.score(tokenized("ka ri")) == pytest.approx(theirs.score(tokenized("ka ri")))


def test_an_arpa_file_asks_for_the_sentencepiece_model(pieces, tmp_path):
    model = tallygram.train(prose(50), tokenizer=(name := f"ccnet:{pieces[0]}"))
    model.save(tmp_path / "m.arpa")
    with pytest.raises(OptionError, match="tokenizer='ccnet:FILE"):
        tallygram.load(tmp_path / "m.arpa")
    loaded = tallygram.load(tmp_path / "m.arpa", tokenizer=name)
    assert loaded.score("Kari 12") == pytest.approx(model.score("kari 00"))


def test_a_tokenizers_file_must_be_given_and_be_a_model(tmp_path):
    pytest.importorskip("sentencepiece")
    for name in ("ccnet", "sentencepiece:", "words:x"):
        with pytest.raises(OptionError, match="sentencepiece:FILE"):
            tokenizer_named(name)
    for content in ("", "a\t-1\n"):
        (tmp_path / "sp.vocab").write_text(content)
        with pytest.raises(TallygramError, match=r"sp\.vocab: not a SentencePiece model"):
            tokenizer_named(f"sentencepiece:{tmp_path / 'sp.vocab'}")


def test_tokens_join_into_readable_text(pieces):
    path, processor = pieces
    split = processor.encode("kari 猫 to", out_type=str)
    assert tokenizer_named(f"sentencepiece:{path}").join(split) == "kari 猫 to"
    assert tokenizer_named("chars").join(list("ab▁c")) == "ab c"
    assert tokenizer_named("words").join(["do", "n't"]) == "do n't"


def test_jieba_splits_chinese_quietly_and_leaves_no_cache(tmp_path, monkeypatch, capfd):
    pytest.importorskip("jieba")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    model = tallygram.train(["我来到北京清华大学。", "我 like 北京"], tokenizer="jieba")
    table = model.table(["我来到北京清华大学。ok  好"], per="word")
    assert " ".join(table["word"]) == "我 来到 北京 清华大学 。 ok 好 </s>"
    assert table["oov"].tolist() == [False] * 5 + [True, True, False]
    assert "dict" not in capfd.readouterr().err
    assert not list(tmp_path.iterdir())
