"""The rules of docs/reference/tokenizers.md."""

import bz2
import gzip
import lzma
import math
import re
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.tokenize import NLTKWordTokenizer
from xopen import xopen

import tallygram
from tallygram.rows.reading import readers
from tallygram.rows.reading.records import Reading
from tallygram.rows.sources import Source
from tallygram.text import blocks
from tallygram.text.tokenizers import tokenizer_named
from tallygram.text.vocabulary import BOS, Vocabulary, as_lines


def read(text, tokenizer="whitespace", encoding="UTF-8"):
    """Each sentence's line and tokens."""
    sentences = []
    for block in Source.of(text, Reading(encoding)).blocks():
        tokens = tokenizer_named(tokenizer).tokenize(block)
        words, offsets = tokens.strings().to_array().tolist(), tokens.offsets.tolist()
        for line, start, end in zip(
            block.numbers(tokens.lines), offsets, offsets[1:], strict=False
        ):
            sentences.append((line, words[start + 1 : end - 1]))
    return sentences


def by_the_rules(text):
    sentences = []
    for number, line in enumerate(re.split("\r\n|\r|\n", text), 1):
        words = []
        for word in [
            *re.sub("__eou__|</?s>", " </s> ", line.removeprefix("\ufeff")).split(),
            "</s>",
        ]:
            if word not in ("<s>", "</s>"):
                words.append(word)
            elif words:
                sentences.append((number, words))
                words = []
    return sentences


SPACES = [chr(code) for code in range(sys.maxunicode) if chr(code).isspace()]
PIECES = [
    "a", "seven77", "eight888", "a-word-of-more-than-sixteen-bytes", "中", "é", "😀", "_",
    "__eou", "\x01", "__eou__", "<s>", "</s>", "<unk>", "\ufeff", "\u200b", "—", "©",
    "\r\n", "\n", "\r", " ", " ", " ",
]  # fmt: skip


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES) | st.sampled_from(SPACES), max_size=25).map("".join),
    st.integers(1, 40),
)
def test_any_text_cut_into_any_blocks_reads_by_the_rules(tmp_path_factory, text, block_bytes):
    path = tmp_path_factory.getbasetemp() / "text.txt"
    path.write_bytes(text.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
        patch.setattr(readers, "BLOCK_BYTES", block_bytes)
        assert read(path) == by_the_rules(text)
    assert read([text]) == [(1, words) for _, words in by_the_rules(text)]


@pytest.mark.parametrize("tokenizer", ["whitespace", "words", "chars"])
@pytest.mark.parametrize(
    "data",
    [
        b"a b\r\nc\r\n",
        b"a b\rc\r",
        b"\xef\xbb\xbfa b\nc",
        b"\n a \t b \n\n\nc\n",
        b"a b__eou__c",
        b"a b __eou__ c __eou__\n",
        b"<s> a b </s>\n<s> c </s>\n",
    ],
)
def test_the_same_text_saved_another_way_has_the_same_signature(tmp_path, tokenizer, data):
    model = tallygram.train(["a b", "c"], tokenizer=tokenizer)
    (tmp_path / "t.txt").write_bytes(data)
    assert model.evaluate(tmp_path / "t.txt").to_dict() == model.evaluate(["a b", "c"]).to_dict()


def test_the_signature_changes_with_tokenizer_vocabulary_or_text():
    def signature(train="a b", test="a x", **options):
        return tallygram.train([train], **options).evaluate([test]).signature

    others = (
        signature("a c"),
        signature(test="a y"),
        signature(test="x a"),
        signature(tokenizer="words"),
    )
    assert len({signature(), *others}) == 5
    assert signature() == signature("b b a", order=2, smoothing="add-one")


@pytest.mark.parametrize("ending", [".gz", ".bz2", ".xz", ".zst"])
def test_compressed_text_is_read_whole_or_refused(tmp_path, ending):
    path = tmp_path / f"t.txt{ending}"
    with xopen(path, "wt", threads=0) as file:
        file.writelines(f"line {number}\n" for number in range(3000))
    assert read(path)[-1] == (3000, ["line", "2999"])
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(tallygram.TallygramError, match="ends early or is damaged"):
        read(path)


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compressed_text_comes_through_a_pipe(cli, tmp_path, module):
    cli("train", "-", "-o", "m.tally", input=module.compress(b"a b\nc\n"), encoding=None)
    assert tallygram.load(tmp_path / "m.tally").vocabulary[3:] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("encoding", "line"), [("gb18030", 3), ("utf-16", 1), ("utf-16-le", 1), ("big5", 3)]
)
def test_another_encoding_is_never_guessed(tmp_path, encoding, line):
    (path := tmp_path / "t.txt").write_bytes("a\r\n\r\n中 文\r\n".encode(encoding))
    with pytest.raises(tallygram.TallygramError, match=rf"t\.txt, line {line}: .*`encoding="):
        read(path)
    assert read(path, encoding=encoding) == [(1, ["a"]), (3, ["中", "文"])]


def test_a_named_encoding_is_checked_too(tmp_path):
    (path := tmp_path / "t.txt").write_bytes(b"a\nb \xff\n")
    with pytest.raises(tallygram.TallygramError, match="line 2: not valid ascii"):
        read(path, encoding="ascii")
    with pytest.raises(tallygram.OptionError, match="not a text encoding"):
        read(path, encoding="hex")


def test_one_huge_line_is_one_sentence(tmp_path):
    (path := tmp_path / "t.txt").write_bytes(b"a bb c " * 500_000 + b"x" * 3_000_000)
    scores = tallygram.train(path).evaluate(path)
    assert (scores.sentences, scores.words, scores.oov) == (1, 1_500_001, 0)


def test_unk_is_trained_like_a_word_and_counted_as_unknown():
    model = tallygram.train(["a <unk>", "a b"], 2, "mle", "words")
    assert model.probability("zebra", ["a"]) == pytest.approx(0.5)
    assert model.evaluate(["a <unk>", "a zebra", "a b"]).oov_counts.tolist() == [1, 1, 0]


def test_text_without_a_token_is_an_empty_sentence():
    model = tallygram.train(["a", "..."], 2, "mle", "words")
    assert model.score("?!") == pytest.approx(math.log10(0.5))


def test_characters_have_a_token_between_words():
    assert read([" né  中 <unk>__eou__x"], "chars") == [
        (1, ["n", "é", "▁", "中", "▁", "<unk>"]),
        (1, ["x"]),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don’t, I CANNOT; e-mail 3.5%", ["do", "n't", "i", "can", "not", "email", "35"]),
        ("‘quoted’ cafe\u0301", ["quoted", "café"]),
        ("हिन्दी น้ำ ❤️", ["हिन्दी", "น้ำ"]),
        ("__EOU__ a|b", ["__eou__", "ab"]),
    ],
)
def test_words_are_the_assignments(text, expected):
    assert read([text], "words") == [(1, expected)]


WORD_PIECES = [
    "it",
    "'",
    "s",
    "n't",
    "Can",
    "not",
    "gon",
    "na",
    "wan",
    "d'ye",
    "t",
    "is",
    "ll",
    ".",
    "é",
    "_",
    " ",
    " ",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(WORD_PIECES), max_size=12).map("".join))
def test_words_are_nltks_anywhere_but_at_a_sentences_edges(text):
    sentence = f"x {text} x"
    assert read([sentence], "words")[0][1] == NLTKWordTokenizer().tokenize(
        re.sub(r"[^\w\s']", "", sentence).lower()
    )


def test_a_known_word_with_a_no_break_space_stays_whole():
    model = tallygram.train([["10\xa0km", "a"]], 1)
    scores = model.evaluate(["10\xa0km", "a\xa0a"])
    assert (scores.word_counts.tolist(), scores.oov) == ([1, 2], 0)
    np.testing.assert_array_equal(
        [model.score("10\xa0km"), model.score("a\xa0a")], scores.log10_probabilities
    )


@pytest.mark.parametrize(
    "text", ["今天天气很好，我们去公园吧。", "今日はとても良い天気ですね。", "你好。__eou__谢谢！"]
)
def test_text_without_spaces_needs_a_choice_of_tokenizer(text):
    with pytest.raises(tallygram.TallygramError, match="tokenizer='chars"):
        tallygram.train([text])
    assert tallygram.train([text], tokenizer="whitespace").evaluate([text]).oov == 0


@pytest.mark.parametrize(
    "text",
    [
        "今天 天气 很 好 ， 我们 去 公园 吧 。",
        "오늘은 날씨가 아주 좋습니다.",
        "The sign said 今天天气很好 in red letters.",
    ],
)
def test_text_with_spaces_needs_no_choice(text):
    assert tallygram.train([text]).evaluate([text]).words == len(text.split())


def test_a_stored_table_is_used_only_if_it_is_sound():
    words = Vocabulary(as_lines(PIECES[:7]))
    text = np.frombuffer(words.lines + bytes(16), np.uint8)
    stored = Vocabulary.stored(text, words.table)
    assert list(map(stored.id_of, [*PIECES[:7], "other"])) == [*range(3, 10), 0]
    assert (len(stored), stored.lines) == (10, words.lines)
    assert Vocabulary.stored(text[:-1], words.table) is None
    filled = words.table[:, 0] != 0
    assert Vocabulary.stored(text, words.table[filled]) is None
    for slot in range(len(words.table)):
        for value in (BOS, 10, 1 << 60):
            forged = words.table.copy()
            forged[slot, 1] = value
            is_start = filled[slot] and value == BOS and words.table[slot, 1] % 16 == BOS
            assert is_start or Vocabulary.stored(text, forged) is None
