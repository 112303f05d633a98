"""Training on count files. Where the tests write the counts, they count in plain Python."""

import gzip
from collections import Counter

import pytest
from oracle import Oracle
from texts import assert_sums_to_one, contexts_to_try, markov_text

import tallygram
from tallygram import TallygramError

TEXT, OTHER, DEV = (markov_text(300, seed, words=40) for seed in range(3))
FROM_ANY_COUNTS = [
    ("mle", {}),
    ("add-one", {}),
    ("add-k", {"k": 0.2}),
    ("interpolation", {"weights": [0.2, 0.3, 0.5]}),
    ("jelinek-mercer", {"weights": [0.6]}),
    ("absolute", {"discount": 0.7}),
    ("stupid-backoff", {}),
]
FROM_ALL_COUNTS = ["absolute", "katz", "kneser-ney-single", "kneser-ney"]
FITTED = ["add-k", "interpolation", "jelinek-mercer"]


def write_counts(path, lines, orders=(1, 2, 3), least=1):
    counts = Counter(
        " ".join(words[start : start + n])
        for words in (["<s>", *line.split(), "</s>"] for line in lines)
        for n in orders
        for start in range(len(words) - n + 1)
    )
    rows = (f"{g}\t{c}\n" for g, c in counts.items() if c >= least or " " not in g)
    path.write_bytes("".join(rows).encode())
    return path


def assert_same(model, expected):
    assert model.info()["counts"] == expected.info()["counts"]
    for context in contexts_to_try([line.split() for line in DEV], model.order):
        for word in expected.vocabulary:
            wanted = expected.probability(word, context)
            assert model.probability(word, context) == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize(
    ("smoothing", "options"),
    [
        *FROM_ANY_COUNTS,
        *((name, {}) for name in [*FROM_ALL_COUNTS, "witten-bell"]),
        *((name, {"dev": [*DEV, "zebra w1"]}) for name in FITTED),
        ("kneser-ney", {"prune": [3, 3, 4]}),
        ("kneser-ney", {"min_count": 20}),
        ("kneser-ney", {"vocabulary": ["w1", "w2", "w8", "unseen"]}),
        ("kneser-ney", {"order": 2, "textbook": True}),
        ("kneser-ney", {"order": 1}),
        ("kneser-ney", {"order": 5}),
    ],
)
def test_a_texts_counts_give_the_model_of_the_text(smoothing, options, tmp_path):
    tallygram.count(TEXT, 5, markers=True, output=tmp_path / "x.counts")
    model = tallygram.train(tmp_path / "x.counts", smoothing=smoothing, **options)
    assert_same(model, tallygram.train(TEXT, smoothing=smoothing, **options))


def test_two_files_give_the_model_of_both_texts(tmp_path):
    first = write_counts(tmp_path / "a.counts", TEXT)
    second = write_counts(tmp_path / "b", OTHER, orders=(4, 3, 2, 1))
    (packed := tmp_path / "b.counts.gz").write_bytes(gzip.compress(second.read_bytes()))
    model, sentences = tallygram.train([first, packed]), [line.split() for line in TEXT + OTHER]
    oracle = Oracle(sentences, 3, "kneser-ney")
    for context in contexts_to_try(sentences, 3):
        for word in oracle.outcomes:
            wanted = oracle.probability(word, context)
            assert model.probability(word, context) == pytest.approx(wanted, rel=1e-5)


def test_missing_lower_orders_are_summed_from_the_highest(tmp_path):
    counts = write_counts(tmp_path / "x.counts", TEXT, orders=[3])
    assert_same(tallygram.train(counts), tallygram.train(TEXT))


@pytest.mark.parametrize(("smoothing", "options"), FROM_ANY_COUNTS)
def test_counts_that_were_cut_off_give_the_pruned_model(smoothing, options, tmp_path):
    counts = write_counts(tmp_path / "x.counts", TEXT, least=3)
    pruned = tallygram.train(TEXT, 3, smoothing, prune=[0, 2, 2], **options)
    assert_same(tallygram.train(counts, 3, smoothing, **options), pruned)


@pytest.mark.parametrize("counting", [{"min_count": 3}, {"top": 30}, {"markers": False}])
def test_witten_bell_on_partial_counts_is_a_distribution(counting, tmp_path):
    tallygram.count(TEXT, 4, output=tmp_path / "x.counts", **{"markers": True, **counting})
    tallygram.train(tmp_path / "x.counts", 4, "witten-bell", output=tmp_path / "m.arpa")
    assert " <s>" not in (tmp_path / "m.arpa").read_text()
    contexts = contexts_to_try([line.split() for line in TEXT], 4)
    assert_sums_to_one(tallygram.load(tmp_path / "m.arpa"), contexts)


@pytest.mark.parametrize("smoothing", FROM_ALL_COUNTS)
def test_methods_that_need_the_rare_ngrams_refuse_counts_without_them(smoothing, tmp_path):
    with pytest.raises(TallygramError, match="2-grams were cut off"):
        tallygram.train(write_counts(tmp_path / "x.counts", TEXT, least=2), 3, smoothing)


@pytest.mark.parametrize(
    ("smoothing", "dev"),
    [*((name, None) for name in FITTED)]
    + [(name, dev) for name in ("class-backoff", "mixture") for dev in (None, DEV)],
)
def test_methods_that_need_sentences_say_so(smoothing, dev, tmp_path):
    with pytest.raises(TallygramError, match="count files have none"):
        tallygram.train(write_counts(tmp_path / "x.counts", TEXT), 3, smoothing, dev=dev)


def test_a_frequency_list_gives_a_unigram_model(tmp_path, caplog):
    path = tmp_path / "list.txt"
    path.write_bytes(b"\xef\xbb\xbfthe 60000000000\r\n\r\n7\t30000000000\r\nof 10000000000\r\nx 0")
    model = tallygram.train(path, 1, "mle", input_format="counts")
    assert model.vocabulary[3:] == ["the", "7", "of"]
    assert model.probability("7") == pytest.approx(0.3)
    assert "no </s>" in caplog.text
    with pytest.raises(TallygramError, match=r"no 3-grams. Give `order=1`"):
        tallygram.train(path, input_format="counts")


def test_the_text_to_fit_on_is_not_read_as_counts(tmp_path):
    (tmp_path / "dev.txt").write_text("\n".join(DEV))
    options = {"smoothing": "add-k", "dev": tmp_path / "dev.txt"}
    model = tallygram.train(write_counts(tmp_path / "x", TEXT), input_format="counts", **options)
    assert_same(model, tallygram.train(TEXT, **options))


@pytest.mark.parametrize(
    "line",
    [
        *("word\tcount", "a 1.5", "a -1", "a 1,000", "a\t1 234", "12", "3 the", "1\tthe\t500"),
        *("a <s> 1", "</s> a 1"),
    ],
)
def test_a_line_that_is_no_count_is_named(line, tmp_path):
    (tmp_path / "x.counts").write_text(f"a 1\n\n{line}\nb 2\n")
    with pytest.raises(TallygramError, match="line 3: expected an n-gram"):
        tallygram.train(tmp_path / "x.counts", 1)


def test_counts_are_never_read_as_text(tmp_path):
    counts = write_counts(tmp_path / "x.counts", TEXT)
    (tmp_path / "a.txt").write_text("a b\n")
    with pytest.raises(TallygramError, match="only count files"):
        tallygram.train([counts, tmp_path / "a.txt"])
    with pytest.raises(TallygramError, match="text is expected"):
        tallygram.train(TEXT).perplexity(counts)


def test_count_adds_up_count_files(tmp_path):
    (tmp_path / "x.counts").write_text("a\t5\nb\t3\na b\t3\n")
    table = tallygram.count([tmp_path / "x.counts"] * 2, 2, markers=True)
    assert (table["ngram"].tolist(), table["count"].tolist()) == (["a b"], [6])


def test_counts_that_exceed_the_memory_are_refused(tmp_path):
    (tmp_path / "x.counts").write_text("a b c d e f g h i j 1\n" * 400_000)
    with pytest.raises(TallygramError, match=r"these counts needs at least \d+M"):
        tallygram.train(tmp_path / "x.counts", memory="400M")
