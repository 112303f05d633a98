"""--smoothing mixture."""

import json
import math
import pickle
import random
import struct
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import MixtureOracle
from texts import assert_loads, contexts_to_try, listings_of, put_to_work, resealed, write_lines

import tallygram
from tallygram import kenlm
from tallygram.api.model import LanguageModel
from tallygram.model import formats
from tallygram.rows.sources import Source
from tallygram.training.counting import counter
from tallygram.training.counting.counts import StoredShard
from tallygram.training.smoothing.class_backoff.exchange import Graph, cluster
from tallygram.training.trainer import open_trainer

FIXTURE = Path(__file__).parent.parent / "fixtures/version-2-mixture.tally"


def text_with_gaps(sentences, seed=0, words=60):
    """A word depends on the second before it, which a backoff model reaches only past the first."""
    generator, lines = random.Random(seed), []
    for _ in range(sentences):
        line = [0, 1]
        for _ in range(generator.randint(1, 12)):
            rank = int(words ** generator.random())
            line.append(rank if generator.random() < 0.5 else (7 * line[-2] + rank % 2) % words)
        lines.append(" ".join(f"w{word}" for word in line[2:]))
    return lines


TRAIN, TEST = [*text_with_gaps(1500), "rare words"], text_with_gaps(200, seed=1)
SENTENCES = [line.split() for line in TRAIN]


@pytest.fixture(scope="module")
def model():
    return tallygram.train(TRAIN, 5, "mixture", threads=1)


@pytest.fixture(scope="module")
def file(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("mixture") / "m.tally")
    return path


class WordModel:
    def __init__(self, model):
        self.probability = LanguageModel(model).probability
        self.followers, self.backoffs = Counter(), {}
        for listing in listings_of(model.store):
            ngrams = list(map(tuple, model.vocabulary.words[listing.words]))
            self.followers.update(ngram[:-1] for ngram in ngrams)
            self.backoffs.update(zip(ngrams, listing.log10_backoffs, strict=True))

    def describe(self, context, n):
        context = tuple(context) if len(context) == n else None
        return self.followers[context], self.backoffs.get(context, 0)


@pytest.mark.parametrize("order", [3, 5, 6])
def test_a_plain_reference_agrees(order):
    model = tallygram.train(TRAIN, order, "mixture")
    inner, markers = model._model, {1: "<s>", 2: "</s>"}
    clusterings = [
        {w: markers.get(c, f"c{c}") for w, c in zip(model.vocabulary, view.classes[0], strict=True)}
        for view in inner.views[:-1]
    ]
    oracle = MixtureOracle(SENTENCES, order, WordModel(inner.word_model), clusterings, inner.gate)
    for line in [*TEST[:25], *TRAIN[:5], "w1 <unk> rare w2 words"]:
        tokens = ["<s>", *line.split(), "</s>"]
        expected = [oracle.probability(tokens[i], tokens[:i]) for i in range(1, len(tokens))]
        stepped = [model.probability(tokens[i], tokens[:i]) for i in range(1, len(tokens))]
        assert stepped == pytest.approx(expected, rel=1e-4)
        assert model.score(line) == pytest.approx(sum(map(math.log10, expected)), abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"compact": True}, {"prune": [0, 1, 2]}, {"dev": TEST}])
def test_distributions_sum_to_one_and_are_the_probabilities(options):
    model = tallygram.train(TRAIN, 5, "mixture", **options)
    assert model.info()["settings"]["view_ngrams"]
    contexts = [[], ["w3"], ["w1", "w2", "w1"], *contexts_to_try(SENTENCES, 5)]
    for context, row in zip(contexts, model.distribution(contexts), strict=True):
        expected = [model.probability(word, context) for word in model.vocabulary]
        assert sum(expected) == pytest.approx(1, abs=1e-5)
        np.testing.assert_allclose(10.0**row, expected, rtol=1e-4)


def test_under_a_cache_it_still_sums_to_one(model):
    context = ["<s>", *TEST[0].split(), "</s>", "<s>", *TEST[0].split()[:2]]
    cached, plain = (
        10.0 ** each.distribution([context])[0] for each in (model.with_cache(), model)
    )
    assert cached.sum() == pytest.approx(1, abs=1e-4)
    assert abs(cached - plain).max() > 1e-3


def test_it_filters_out_shuffled_sentences(model, tmp_path):
    fluent = [line for line in text_with_gaps(600, seed=2) if line.count(" ") > 9][:40]
    shuffled = [" ".join(random.Random(0).sample(w := line.split(), len(w))) for line in fluent]
    text, kept = write_lines(tmp_path / "all.txt", shuffled + fluent), tmp_path / "kept.txt"
    model.filter(text, kept, keep=0.5)
    assert sum(line in fluent for line in kept.read_text().splitlines()) >= 30


def test_it_beats_class_backoff_where_words_depend_across_a_gap(model):
    simpler = tallygram.train(TRAIN, 5, "class-backoff")
    assert model.evaluate(TEST).perplexity < 0.9 * simpler.evaluate(TEST).perplexity


def test_a_score_does_not_depend_on_its_batch_or_on_later_text(model):
    alone = list(map(model.score, TEST))
    np.testing.assert_allclose(model.evaluate(TEST).log10_probabilities, alone, rtol=1e-12)
    ids = np.random.default_rng(0).integers(3, 20, 2500).astype(np.uint32)
    ids[0] = 1
    whole = model._model.score(ids)[0]
    np.testing.assert_array_equal(model._model.score(ids[:1234])[0], whole[:1234])
    windows = np.lib.stride_tricks.sliding_window_view(ids, 5)
    np.testing.assert_array_equal(model._model.score_ngrams(windows), whole[4:])


def test_threads_shards_and_memory_do_not_change_the_file(file, tmp_path, monkeypatch):
    monkeypatch.setattr(counter, "SHARD_SIZE", 2000)
    monkeypatch.setattr("tallygram.runtime.depot.Depot.shrink", lambda d, _: setattr(d, "quota", 0))
    tallygram.train(TRAIN, 5, "mixture", threads=3, memory="400M", output=tmp_path / "m.tally")
    assert (tmp_path / "m.tally").read_bytes() == file.read_bytes()
    assert len(list(tmp_path.iterdir())) == 1


def test_flat_compact_pickled_and_mapped_give_the_same_scores(model, file, tmp_path, monkeypatch):
    monkeypatch.setattr(formats.reading, "SMALL", 0)
    model.save(tmp_path / "compact.tally", compact=True)
    model.save(tmp_path / "rounded.tally", bits=10)
    compact, expected = tallygram.load(tmp_path / "compact.tally"), model.evaluate(TEST).perplexity
    for other in (model, compact, tallygram.load(file)):
        assert pickle.loads(pickle.dumps(other)).evaluate(TEST).perplexity == expected
    rounded = tallygram.load(tmp_path / "rounded.tally")
    assert rounded.evaluate(TEST).perplexity == pytest.approx(expected, rel=0.005)
    compact.save(tmp_path / "flat.tally")
    assert (tmp_path / "flat.tally").read_bytes() == file.read_bytes()
    assert model.info()["size"] == pytest.approx(file.stat().st_size, rel=0.02)


def test_kenlms_api_steps_to_the_same_scores(model, file):
    lm, state = kenlm.Model(file), kenlm.State()
    for line in TEST[:10]:
        lm.BeginSentenceWrite(state)
        stepped = [lm.BaseScore(state, word, state) for word in [*line.split(), "</s>"]]
        assert stepped == [score for score, _, _ in lm.full_scores(line)]
        assert lm.score(line) == pytest.approx(model.score(line)) == sum(stepped)
    expected = model.probability("w1") * model.probability("w7", ["w1"])
    assert 10 ** lm.score("w1 w7", bos=False, eos=False) == pytest.approx(expected)


def test_it_predicts_generates_classifies_and_is_compared(model, tmp_path):
    best = [row["token"] for row in model.predict("w2 w5", 3)]
    assert set(best) == {"w14", "w15", "</s>"}
    first = {
        f"{line} </s>".split()[2] for line in model.generate(40, prompt="w2 w5", top_k=3, seed=0)
    }
    assert first == set(best)
    backwards = [" ".join(words[::-1]) for words in SENTENCES]
    models = {"forwards": model, "backwards": tallygram.train(backwards)}
    assert list(tallygram.classify(models, ["\n".join(TEST)])["label"]) == ["forwards"]
    train, test = write_lines(tmp_path / "a.txt", TRAIN), write_lines(tmp_path / "b.txt", TEST)
    result = tallygram.compare(train, test, orders=[3, 5], smoothing="kneser-ney,mixture").to_dict()
    (row,) = (row for row in result["models"] if row["name"] == "mixture 5-gram")
    assert row["perplexity"] == pytest.approx(model.evaluate(TEST).perplexity)


def test_what_needs_one_list_of_ngrams_names_class_backoff(model, tmp_path):
    for job in (
        lambda: model.save(tmp_path / "m.arpa"),
        lambda: model.save(tmp_path / "m.klm"),
        lambda: model.prune(threshold=1e-4),
        lambda: model.prune(vocabulary=["w1"]),
        lambda: model.table(TEST, per="token", entropy=True),
        lambda: tallygram.mix([model, model], [0.5, 0.5]),
        lambda: tallygram.train(TRAIN, smoothing="mixture", output=tmp_path / "m.arpa"),
    ):
        with pytest.raises(tallygram.TallygramError, match=r"class.backoff"):
            job()
    assert not list(tmp_path.iterdir())


def test_what_mix_writes_is_still_a_backoff_model(tmp_path):
    parts = [tallygram.train(text) for text in (TRAIN, TEST)]
    tallygram.mix(parts, [0.5, 0.5]).save(tmp_path / "m.tally")
    (mixed := tallygram.load(tmp_path / "m.tally")).save(tmp_path / "m.arpa")
    assert tallygram.load(tmp_path / "m.arpa").score(TEST[0]) == mixed.score(TEST[0])


@pytest.mark.parametrize(("text", "order"), [(TRAIN[:30], 3), (TRAIN, 1), (["a b"] * 9000, 3)])
def test_too_little_text_gives_kneser_ney_and_a_notice(text, order, caplog):
    model = tallygram.train(text, order, "mixture")
    assert "a mixture" in caplog.text
    assert model.info()["smoothing"] == "kneser-ney"
    assert model.score(TEST[0]) == tallygram.train(text, order).score(TEST[0])


def test_a_stored_mixture_keeps_its_scores():
    # A 4-gram mixture of text_with_gaps(1500, words=16), with --bits 8.
    assert tallygram.load(FIXTURE).score("w1 w2 w7 w6 zebra") == pytest.approx(-8.4968, abs=1e-4)


@pytest.fixture(scope="module", params=["compact", "flat"])
def whole(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    tallygram.load(FIXTURE).save(folder / "m.tally", compact=request.param == "compact")
    assert_loads(resealed(data := (folder / "m.tally").read_bytes()), folder)
    return data


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=30)
@given(st.randoms(use_true_random=True))
def test_a_forged_mixture_gives_only_clear_errors(whole, tmp_path_factory, random):
    cells = np.frombuffer(whole, np.uint32).copy()
    for place in random.sample(range(whole.index(b"<unk>") // 4 + 32, len(cells)), 6):
        cells[place] = random.choice([0, 1, 7, 300, 2**31, 2**32 - 1, 0x7F800000, 0x7F7FFFFF])
    put_to_work(resealed(cells.tobytes()), tmp_path_factory.mktemp("forged"))


@pytest.mark.parametrize(
    "change",
    [
        lambda views: [],
        lambda views: views[1:],
        lambda views: views[::-1],
        lambda views: [{**view, "view": "skips"} for view in views],
        lambda views: [{**view, "ngrams": [0, 0, 0]} for view in views],
        lambda views: [7],
        lambda views: "",
        lambda views: None,
    ],
)
def test_a_mixture_with_other_views_than_it_holds_is_refused(whole, change, tmp_path):
    size = struct.unpack_from("<Q", whole, 24)[0]
    header = json.loads(whole[48 : 48 + size])
    header["views"] = change(header["views"])
    text = json.dumps(header, separators=(",", ":")).encode().ljust(size)
    (tmp_path / "m.tally").write_bytes(resealed(whole[:48] + text + whole[48 + size :]))
    with pytest.raises(tallygram.ModelFileError, match="damaged"):
        tallygram.load(tmp_path / "m.tally")


def test_words_are_clustered_as_well_past_two_billion_tokens(monkeypatch):
    text = [f"{a}{i} {b}{j}" for a, b in ("ab", "cd") for i in range(6) for j in range(6)]
    opened, times = StoredShard.open, 1 << 27

    def repeated(*arguments):
        for level in (shard := opened(*arguments)).levels:
            level.counts[:] *= times
        return shard

    monkeypatch.setattr(StoredShard, "open", repeated)
    with open_trainer(Source.of(text), [0, 0], None) as trainer:
        counts = replace(trainer.counts, frequencies=trainer.counts.frequencies * times)
        graph = Graph.of(counts, len(counts.vocabulary), by_tokens=True)
    # A class for each letter is the best there is, so a pass must leave it as it is.
    letters = [4 + "abcd".index(word[0]) for word in counts.vocabulary.words[3:]]
    best = np.array([3, 1, 2, *letters, 3])
    assert cluster(graph, [8], 1, [best], counts.workers)[0].tolist() == best.tolist()
