"""Class backoff is an ordinary backoff model, and predicts better than Kneser-Ney."""

import random
import re

import numpy as np
import pytest
from texts import assert_sums_to_one, contexts_to_try, listed_ngrams, write_lines

import tallygram
from tallygram.rows.sources import Source
from tallygram.training.counting import counter
from tallygram.training.trainer import open_trainer


def text_with_classes(sentences, seed=0):
    """A word's class, its letter, depends only on the class before."""
    generator, lines = random.Random(seed), []
    for _ in range(sentences):
        kind, line = 0, []
        for _ in range(generator.randint(4, 12)):
            kind = (3 * kind + generator.choice([1, 1, 2])) % 8
            line.append(f"{'abcdefgh'[kind]}{int(60 ** generator.random())}")
        lines.append(" ".join(line))
    return lines


TRAIN, TEST = text_with_classes(2500), text_with_classes(500, seed=1)


def train(text=TRAIN, order=3, **options):
    return tallygram.train(text, order, "class-backoff", **options)


def size(model):
    return sum(model.info()["counts"])


@pytest.mark.parametrize(
    "options",
    [{}, {"order": 2}, {"order": 5}, {"prune": [0, 0, 1]}, {"prune": [1, 1]}, {"min_count": 3}],
    ids=str,
)
def test_it_beats_kneser_ney_sums_to_one_and_gives_no_zero(options):
    model, plain = train(**options), tallygram.train(TRAIN, **options)
    assert model.info()["settings"]["held_out_gain"] > 0
    assert model.evaluate(TEST).perplexity < plain.evaluate(TEST).perplexity
    assert_sums_to_one(model, contexts_to_try([line.split() for line in TRAIN], model.order))
    assert min(value for key, value in listed_ngrams(model).items() if key != ("<s>",)) > -20


def test_extra_ngrams_buy_gain_and_stay_within_their_share():
    plain = tallygram.train(TRAIN)
    none, usual, many = (train(extra_ngrams=share) for share in (0, None, 2))
    assert size(plain) == size(none) < size(usual) <= 1.5 * size(plain) < size(many)
    perplexities = [model.evaluate(TEST).perplexity for model in (plain, none, usual, many)]
    assert perplexities == sorted(perplexities, reverse=True)


def test_threads_and_shards_change_nothing(monkeypatch):
    expected = listed_ngrams(train(threads=1))
    monkeypatch.setattr(counter, "SHARD_SIZE", 700)
    assert listed_ngrams(train(threads=3)) == pytest.approx(expected, abs=1e-6)


def test_dev_text_is_never_counted():
    model = train(dev=[f"{line} novel" for line in TEST])
    assert "held_out_gain" in model.info()["settings"]
    assert "novel" not in model
    assert model.info()["counts"][2] == tallygram.train(TRAIN).info()["counts"][2]


@pytest.mark.parametrize(
    ("text", "order"), [(["a b c", "a c"], 3), (["a b c d"] * 5000, 3), (TRAIN, 1)]
)
def test_with_nothing_to_gain_it_is_kneser_ney_and_says_so(text, order, caplog):
    assert listed_ngrams(train(text, order)) == listed_ngrams(tallygram.train(text, order))
    assert "using Kneser-Ney" in caplog.text
    assert train(text, order).info()["smoothing"] == "kneser-ney"


def test_held_out_sentences_are_new_to_the_rest_of_the_text():
    with open_trainer(Source.of(TRAIN + TRAIN[::2]), [0, 0, 0], None) as trainer:
        held_out = trainer.fitting_text.new_sentences(3000)
        words, rest = trainer.text.vocabulary.words, trainer.fitting_text.without(held_out).text

    def lines(ids):
        return " ".join(words[ids])[len("<s> ") : -len(" </s>")].split(" </s> <s> ")

    held, others = lines(held_out.ids), lines(np.concatenate(list(rest.each_piece())))
    assert len(held) > 50 and not set(held) & set(others)
    assert sorted(held + others) == sorted(TRAIN + TRAIN[::2])


def test_kenlm_finds_it_6_percent_better_on_dailydialog(official_split, peer, tmp_path):
    known, test = (
        [" ".join(part.split()) for part in file.read_text("utf-8").split("__eou__")]
        for file in official_split
    )
    seen, arpa = set(known), tmp_path / "m.arpa"
    unseen = write_lines(tmp_path / "test.txt", [line for line in test if line not in seen])
    model, plain = train(known, 5), tallygram.train(known, 5)
    model.save(arpa)
    output = peer("query", "-v", "summary", arpa, input=unseen.read_bytes()).stdout.decode()
    found = float(re.search(r"excluding OOVs:\s+(\S+)", output)[1])
    assert found < 0.94 * plain.evaluate(unseen).perplexity_without_oov
    assert size(model) <= 1.5 * size(plain)
