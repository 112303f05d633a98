import json
import math
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from texts import listed_ngrams, markov_text, put_to_work, query_perplexity, write_lines

import tallygram
from tallygram.model.formats.arpa import _headings
from tallygram.model.formats.arpa_lines import format_lines, parse_lines
from tallygram.model.stores.store import Listing
from tallygram.text.blocks import Block
from tallygram.text.vocabulary import Vocabulary

SMALL = (
    "\\data\\\nngram 1=5\nngram 2=3\nngram 3=1\n\n\\1-grams:\n-1\t<unk>\n-99\t<s>\t-0.5\n"
    "-0.6\t</s>\n-0.4\ta\t-0.25\n-0.7\tb\t-0.125\n\n"
    "\\2-grams:\n-0.3\t<s> a\t-0.1\n-0.2\ta b\n-0.1\tb </s>\n\n"
    "\\3-grams:\n-0.05\t<s> a b\n\n\\end\\\n"
)


def load_text(folder, text, **options):
    (path := folder / "m.arpa").write_bytes(text if isinstance(text, bytes) else text.encode())
    return tallygram.load(path, **options)


@pytest.fixture(scope="module")
def dailydialog(official_split, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dailydialog")
    return [
        write_lines(folder / path.name, path.read_text("utf-8").split("__eou__"))
        for path in official_split
    ]


@pytest.mark.posix
def test_every_shared_case_gives_its_value_or_refusal_under_a_memory_cap(shared):
    script = """
import json, resource, sys, tallygram
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
results = {}
for name, case in json.load(open("expected.json", encoding="utf-8")).items():
    try:
        model = tallygram.load(name, threads=2)
        results[name] = {sentence: model.score(sentence) for sentence in case["log10"]}
    except tallygram.ModelFileError as error:
        results[name] = str(error)
print(json.dumps(results))
"""
    run = subprocess.run(
        [sys.executable, "-c", script],
        cwd=shared / "arpa",
        capture_output=True,
        check=True,
        timeout=240,
    )
    results = json.loads(run.stdout)
    for name, case in json.loads((shared / "arpa/expected.json").read_text("utf-8")).items():
        if "log10" in case:
            assert results[name] == pytest.approx(case["log10"], abs=1e-4), name
        else:
            assert results[name].startswith(
                f"{name}, line {case['line']}:" if case["line"] else name
            )
    assert b"no-unk.arpa has no <unk>" in run.stderr


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r"),
        lambda text: "\\data\\\nngram 1=COUNT\n\\2-grams:\n\\end\\\n" + text,
        lambda text: text.replace("ngram 2=3", "ngram 2=4000000000").replace("1=5", "1=2"),
        lambda text: text.replace("\n", " \r\n  ").replace("\t", " \t "),
        lambda text: "made by \\something\nngram 1=9\n" + text + "a note\n",
        lambda text: (
            text.replace("-0.25", "-25E-2").replace("-0.5", "-.5").replace("-1\t", "-1.\t")
        ),
        lambda text: text.replace("-0.4", "-0.4" + "0" * 400),
    ],
)
def test_an_editors_changes_change_no_score(tmp_path, change):
    model = load_text(tmp_path, change(SMALL))
    assert model.score("a b") == pytest.approx(-0.3 - 0.05 - 0.1)
    assert model.score("a a z") == pytest.approx(-0.3 - (0.1 + 0.25 + 0.4) - (0.25 + 1) - 0.6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\3-grams:\n-0.05\t<s> a b\n", "", "lacks the 3-grams"),
        ("\\2-grams:", "\\3-grams:", "line 13: the 2-grams should come next"),
        ("ngram 3=1\n", "", "does not announce"),
        ("-0.2\ta b", "-0.2\ta b -1 -1", "line 15: too many fields"),
        ("-0.2\ta b", "-0.2\ta b a", "line 15: too many words"),
        ("-0.2\ta b", "-0.2\ta b\tinf", "line 15: .*not a number"),
        ("-0.2\ta b", "-0.2e\ta b", "line 15: .*not a number"),
        ("-0.2\ta b", "-0.2\t<s> a", "line 15: this 2-gram is listed twice"),
        ("-0.6\t</s>", "-0.6\tc", "line 16: the word '</s>' is not among the 1-grams"),
        ("\\data", "iARPA\n\n\\data", "IRSTLM"),
        ("\\end\\\n", "\\end\\\n" + SMALL, "a second model"),
        ("\tb\t", "\tb\0\t", "line 11: it holds NUL"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, old, new, message):
    with pytest.raises(tallygram.TallygramError, match=message):
        load_text(tmp_path, SMALL.replace(old, new).encode(errors="surrogateescape"))


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    for length in range(len(SMALL) - 1):
        with pytest.raises(tallygram.ModelFileError):
            load_text(tmp_path, SMALL[:length])


def with_words(words):
    lines = b"".join(b"-0.01\t%s\n" % word for word in words)
    return SMALL.encode().replace(b"-0.7\tb", lines + b"-0.7\tb")


def test_words_that_are_not_utf8_survive(tmp_path, caplog):
    words = [bytes([byte]) for byte in range(128, 256)] + [b"\xe4\xb8", b"\xad\xe6\x96", b"x\xffy"]
    model = load_text(tmp_path, with_words(words))
    assert "131 of its words" in caplog.text
    for name in ("n.tally", "n.arpa", "n.bin"):
        model.save(tmp_path / name)
        model = tallygram.load(tmp_path / name)
        assert {word.encode(errors="surrogateescape") for word in model.vocabulary} > set(words)
        assert model.probability("\udce4\udcb8") == pytest.approx(10**-0.01)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "café über größer niño déjà"),
        ("cp1251", "мама мыла раму весь день"),
        ("gb18030", "我 们 在 学 习 语 言 模 型 的 知 识"),
        ("shift_jis", "これは 日本語の 文章です 私たちは 言語モデルを 勉強します"),
    ],
)
def test_a_file_in_another_encoding_is_refused_until_that_is_named(tmp_path, encoding, text):
    data = with_words(text.encode(encoding).split())
    with pytest.raises(tallygram.ModelFileError, match=r"not valid UTF-8.*--encoding"):
        load_text(tmp_path, data)
    assert set(load_text(tmp_path, data, encoding=encoding).vocabulary) > set(text.split())


@pytest.mark.parametrize("order", [1, 3])
def test_a_model_with_both_unknown_words_comes_back_as_it_was(tmp_path, order):
    sentences = ["a <UNK> b", "a <unk> b", "<UNK> <UNK>"]
    model = tallygram.train(sentences, order)
    model.save(tmp_path / "m.arpa")
    back = tallygram.load(tmp_path / "m.arpa")
    assert (back.order, listed_ngrams(back)) == (order, listed_ngrams(model))


def test_a_compressed_file_must_be_complete(tmp_path):
    tallygram.train(markov_text(50)).save(path := tmp_path / "m.arpa.gz")
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(tallygram.TallygramError, match="ends early"):
        tallygram.load(path)


NGRAMS = st.lists(st.sampled_from(["a", "b", "c", "<s>", "</s>"]), min_size=2, max_size=4).map(
    tuple
)
VALUES = st.tuples(st.floats(-5, 0, width=32), st.sampled_from([0.0, -0.5, -1.25, 0.25]))


@settings(max_examples=120)
@given(st.dictionaries(NGRAMS, VALUES, max_size=25))
def test_the_longest_listed_ngram_decides_whatever_is_missing(tmp_path_factory, entries):
    entries = {**entries, **{(w,): (-1.0, -0.5) for w in ("c", "</s>", "a", "<unk>", "<s>", "b")}}
    text = "\\data\\\n" + "".join(
        f"ngram {n}={sum(len(g) == n for g in entries)}\n" for n in range(1, 5)
    )
    for n in range(1, 5):
        text += f"\\{n}-grams:\n" + "".join(
            f"{p!r} {' '.join(g)} {b}\n" for g, (p, b) in entries.items() if len(g) == n
        )
    model = load_text(tmp_path_factory.getbasetemp(), text + "\\end\\\n")

    def backed_off(ngram):
        return (
            entries[ngram][0]
            if ngram in entries
            else entries.get(ngram[:-1], (0, 0))[1] + backed_off(ngram[1:])
        )

    for ngram in entries:
        for query in (ngram, (*ngram, "a")[-4:], ("b", *ngram)[-4:], (*ngram[1:], "b")):
            if "<s>" not in query[1:] and query[-1] != "<s>":
                assert math.log10(model.probability(query[-1], query[:-1])) == pytest.approx(
                    backed_off(query), abs=1e-5
                )
    listed = listed_ngrams(model)
    assert all(g[1:] in listed and g[:-1] in listed for g in listed if len(g) > 1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=250)
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(SMALL)),
            st.integers(0, 9),
            st.sampled_from(["", "\n", " ", "9", "e", "-", "\\", "\0", "inf", "a"]),
        ),
        min_size=1,
        max_size=3,
    )
)
def test_a_mangled_file_gives_only_clear_errors(tmp_path_factory, changes):
    text = SMALL
    assert load_text(tmp_path_factory.mktemp("whole"), text).score("a b") == pytest.approx(-0.45)
    for place, length, replacement in changes:
        text = text[:place] + replacement + text[place + length :]
    put_to_work(text.encode(), tmp_path_factory.mktemp("mangled"))


def test_what_we_write_suits_the_strictest_reader(tmp_path):
    model = tallygram.train([*markov_text(300), "é" * 5000], 4, prune=[0, 0, 1])
    model.save(tmp_path / "m.arpa")
    header, *sections, end = (tmp_path / "m.arpa").read_text("utf-8").split("\n\n")
    assert (header.split("\n")[0], end) == ("\\data\\", "\\end\\\n")
    written, number = {}, r"-?\d+(?:\.\d+)?(?:e-\d+)?"
    for order, section in enumerate(sections, 1):
        title, *lines = section.split("\n")
        assert (title, header.split("\n")[order]) == (
            f"\\{order}-grams:",
            f"ngram {order}={len(lines)}",
        )
        pattern = rf"({number})\t(\S+(?: \S+){{{order - 1}}})" + (
            rf"\t{number}" if order < 4 else ""
        )
        for line in lines:
            probability, words = re.fullmatch(pattern, line).groups()
            written[tuple(words.split())] = float(np.float32(probability))
    assert written == listed_ngrams(model)
    assert all(g[1:] in written and g[:-1] in written for g in written if len(g) > 1)


def test_the_tokenizer_travels_in_a_comment_or_is_given(tmp_path):
    model = tallygram.train(["Don't go."], tokenizer="words")
    model.save(tmp_path / "w.arpa")
    comment, _, rest = (tmp_path / "w.arpa").read_text().partition("\n")
    assert comment == "# tokenizer: words"
    for loaded in (
        tallygram.load(tmp_path / "w.arpa"),
        load_text(tmp_path, rest, tokenizer="words"),
    ):
        assert loaded.score("DON'T!") == model.score("DON'T!")


def test_our_kneser_ney_is_lmplzs_entry_by_entry(dailydialog, peer, tmp_path):
    def entries(text):
        rows = (line.split("\t") for line in text.split("\n") if "\t" in line)
        return {
            words: (float(p) * (words != "<s>"), *map(float, backoff))
            for p, words, *backoff in rows
        }

    theirs = entries(
        peer("lmplz", "-o", 3, "-S", "200M", input=dailydialog[0].read_bytes()).stdout.decode()
    )
    model = tallygram.train(dailydialog[0], 3)
    model.save(tmp_path / "m.arpa")
    ours = entries((tmp_path / "m.arpa").read_text("utf-8"))
    assert ours.keys() == theirs.keys()
    assert (
        max(abs(a - b) for key in ours for a, b in zip(ours[key], theirs[key], strict=True)) < 1e-3
    )
    tallygram.load(tmp_path / "m.arpa").save(tmp_path / "back.tally")
    before, after = (
        m.evaluate(dailydialog[1]) for m in (model, tallygram.load(tmp_path / "back.tally"))
    )
    np.testing.assert_array_equal(before.log10_probabilities, after.log10_probabilities)
    assert query_perplexity(peer, tmp_path / "m.arpa", dailydialog[1]) == pytest.approx(
        before.perplexity, rel=1e-5
    )


def test_irstlm_agrees_on_our_file_and_on_its_own_pruned_one(peer, tmp_path):
    lines = markov_text(3000, words=40)
    # IRSTLM wants the markers written, and has its own penalty for unknown words: there are none.
    train, test = (
        write_lines(tmp_path / f"{i}.txt", (f"<s> {line} </s>" for line in part))
        for i, part in enumerate((lines[:2500], lines[2500:]))
    )
    tallygram.train(train, 3).save(tmp_path / "ours.arpa")
    peer("irstlm", "tlm", f"-tr={train}", "-n=3", "-lm=wb", f"-o={tmp_path}/whole.arpa")
    peer(
        "irstlm", "prune-lm", "--threshold=1e-5", tmp_path / "whole.arpa", tmp_path / "pruned.arpa"
    )
    for name in ("ours", "whole", "pruned"):
        scores = tallygram.load(tmp_path / f"{name}.arpa").evaluate(test)
        output = peer(
            "irstlm", "compile-lm", tmp_path / f"{name}.arpa", f"--eval={test}", "--debug=1"
        ).stdout
        assert float(re.findall(rb"logPr=(\S+)", output)[-1]) == pytest.approx(
            scores.log10_probability, rel=1e-5
        )


def test_every_float32_is_written_and_read_back_exactly():
    bits = np.random.default_rng(0).integers(0x80000001, 0xFF800000, 100_000, dtype=np.uint32)
    tens = -(10.0 ** np.arange(-30, 30)).astype(np.float32)
    values = np.concatenate([bits.view(np.float32), tens, np.nextafter(tens, np.float32(0))])
    listing = Listing(np.zeros((len(values), 1), np.uint32), values, values[::-1].copy())
    text = b"".join(piece.tobytes() for piece in format_lines(listing, Vocabulary(), False))
    by_python = [float(line.split()[0]) for line in text.splitlines()]
    np.testing.assert_array_equal(np.float32(by_python), values)
    parsed = parse_lines(Block("", text, 1), 1)
    np.testing.assert_array_equal(parsed.log10_probabilities, values)
    np.testing.assert_array_equal(parsed.log10_backoffs, values[::-1])


def test_a_heading_is_found_wherever_it_falls():
    for size in range(1010, 1030):
        for heading in (b"\\end\\", b"\\2-grams:", b"\\12-grams:"):
            data = b"-1 \\emph \\end{x} \\1 ".ljust(size, b"x") + b"\n" + heading
            assert [match[0] for match in _headings(data)] == [heading]
