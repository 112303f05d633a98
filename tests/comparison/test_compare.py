"""Comparisons: their figures, their intervals and their verdicts."""

import json

import numpy as np
import pytest
from texts import markov_text

import tallygram
from tallygram.comparison.ranking import MOST_UNITS, resampled_sums, student_t

TRAIN, TEST = markov_text(1500), markov_text(300, seed=1)


def test_each_figure_is_that_of_the_model_trained_alone():
    result = tallygram.compare(TRAIN, TEST, [1, 2, 4], "all")
    seen = set(TRAIN)
    unseen = [line for line in TEST if line not in seen]
    assert result.figures["test_sentences_in_train"] == len(TEST) - len(unseen) > 0
    assert len(result.models) == 30
    for row in result.models:
        if row["smoothing"] == "stupid-backoff" or row["reason"]:
            assert row["smoothing"] in ("mle", "stupid-backoff")
            assert row["perplexity"] is row["rank"] is None
            continue
        model = tallygram.train(TRAIN, row["order"], row["smoothing"])
        expected = [model.evaluate(text).perplexity for text in (TEST, unseen)]
        assert [row["perplexity"], row["perplexity_unseen"]] == pytest.approx(expected)
        assert row["interval"][0] < row["perplexity"] < row["interval"][1]
    assert result.best["perplexity"] == result.to_pandas()["perplexity"].min()


def test_unknown_words_and_matched_orders_can_be_counted_by_hand():
    figures = tallygram.compare(["a b c"], ["a b z", "c"], [3], "witten-bell").figures
    # Orders matched: a 2, b 3, z 1, </s> 1; c 1, </s> 2.
    assert figures["matched_orders"] == pytest.approx([3 / 6, 2 / 6, 1 / 6])
    assert figures["oov_rate"] == 1 / 4


@pytest.mark.parametrize("lines", [12, 100])
def test_intervals_cover_the_true_perplexity_95_times_in_100(lines):
    """A dialogue repeats one sentence, so resampling sentences would cover far less often."""
    model = tallygram.train(markov_text(2000, words=40), 2, "witten-bell")
    truth = model.evaluate(model.generate(200_000, seed=0)).perplexity
    covered = []
    for seed in range(1, 301):
        dialogues = [" __eou__ ".join([s] * 4) for s in model.generate(lines, seed=seed)]
        result = tallygram.compare(models=[model, model], test=dialogues, seed=seed)
        low, high = result.models[0]["interval"]
        covered.append(low <= truth <= high)
    assert 0.90 <= np.mean(covered) <= 0.985


def test_a_long_test_gets_the_interval_of_its_standard_error():
    values = np.random.default_rng(0).exponential(size=8 * MOST_UNITS + 17)
    values.sort()  # Neighbours are alike, which groups must not exploit.
    sums = resampled_sums(np.column_stack([values, np.ones(len(values))]), 0)
    low, high = np.percentile(sums[:, 0] / sums[:, 1], [2.5, 97.5])
    assert (high - low) / 2 == pytest.approx(1.96 * values.std() / len(values) ** 0.5, rel=0.08)


def test_students_t_is_as_in_the_tables():
    found = [student_t(degrees) for degrees in (1, 2, 5, 30)]
    assert found == pytest.approx([12.706, 4.303, 2.571, 2.042], abs=2e-3)


def test_a_verdict_claims_only_what_the_test_shows():
    assert "clearly ahead" in tallygram.compare(TRAIN, TEST, [1, 2], "kneser-ney").verdict
    halves = [tallygram.train(markov_text(3000, seed, words=30), 2) for seed in (2, 3)]
    close = tallygram.compare(models=halves, test=markov_text(60, seed=4, words=30))
    assert "no clear difference" in close.verdict
    assert "whole test is in the training" in tallygram.compare(TRAIN, TRAIN[:50], 2).verdict


def test_a_lead_that_comes_only_from_unknown_words_does_not_win(tmp_path):
    # Katz gives <unk>, the one unseen outcome, all the mass that it discounts.
    train, test = markov_text(150), markov_text(150, seed=1)
    result = tallygram.compare(train, test, 1, "katz,absolute", html=tmp_path / "r.html").to_dict()
    katz, absolute = result["models"]
    assert katz["perplexity"] < absolute["perplexity"]
    assert (result["ranked_by"], result["best"]) == ("bits_per_byte", "absolute 1-gram")
    assert "katz 1-gram has the lowest perplexity only because" in result["notes"][0]


def test_the_seed_settles_the_intervals():
    def intervals(seed):
        return tallygram.compare(TRAIN, TEST, 2, "katz", seed=seed).models[0]["interval"]

    assert intervals(1) == intervals(1) != intervals(2)


def test_parameters_are_never_fitted_on_the_test():
    def settings(test, **options):
        result = tallygram.compare(TRAIN, test, 2, "add-k,jelinek-mercer", **options)
        return [row["settings"] for row in result.models]

    assert settings(TEST) == settings(TRAIN[:9]) != settings(TEST, dev=TRAIN[:9])


def test_knowing_fewer_words_does_not_win():
    whole, capped = tallygram.train(TRAIN, 2), tallygram.train(TRAIN, 1, max_vocabulary=40)
    assert capped.evaluate(TEST).perplexity < whole.evaluate(TEST).perplexity
    result = tallygram.compare(models={"capped": capped, "whole": whole}, test=TEST)
    assert result.best["name"] == "whole"
    assert "vocabularies differ" in result.verdict
    tokens = whole.table(TEST, per="token")
    shared = tokens["surprisal_bits"][[token in capped for token in tokens["token"]]]
    assert result.best["shared_perplexity"] == pytest.approx(2 ** shared.mean())
    assert result.best["bits_per_byte"] == pytest.approx(whole.evaluate(TEST).bits_per_byte)


def test_words_characters_and_bytes_are_ranked_by_bits_per_byte(tmp_path):
    names = "whitespace", "chars", "bytes", "words"
    models = {name: tallygram.train(TRAIN, 2, tokenizer=name) for name in names}
    result = tallygram.compare(models=models, test=TEST, html=tmp_path / "report.html")
    *lossless, lossy = result.models
    bits = [models[name].evaluate(TEST).bits_per_byte for name in names[:3]]
    assert [row["rank"] - 1 for row in lossless] == np.argsort(np.argsort(bits)).tolist()
    for row, expected in zip(lossless, bits, strict=True):
        low, high = row["bits_per_byte_interval"]
        assert low < expected < high
        assert row["ratio_to_best"] == pytest.approx(expected / min(bits))
    assert lossy["rank"] is lossy["bits_per_byte"] is None
    assert "words: The tokenizer loses case" in repr(result)


def test_under_one_lossy_tokenizer_the_spelled_perplexity_ranks(tmp_path):
    models = [tallygram.train(TRAIN, 2, tokenizer="words", max_vocabulary=n) for n in (5, None)]
    result = tallygram.compare(models=models, test=TEST, html=tmp_path / "report.html")
    assert (result.figures["ranked_by"], result.best["name"]) == ("spelled_perplexity", "model 2")
    low, high = result.best["spelled_perplexity_interval"]
    assert low < models[1].evaluate(TEST).spelled_perplexity < high


def test_a_lossy_tokenizer_is_not_ranked_against_another():
    models = [tallygram.train(TRAIN, 2, tokenizer=name) for name in ("words", "chars")]
    result = tallygram.compare(models=models, test=TEST)
    assert result.best is None
    assert "tokenizers differ" in result.verdict


def test_the_command_finds_the_course_test_in_training(course_files, cli):
    options = "--orders", "1,2", "--smoothing", "add-one", "--tokenizer", "words", "--json"
    figures = json.loads(cli("compare", *course_files, *options).stdout)
    assert figures["test_sentences"] == figures["test_sentences_in_train"] == 1208
    assert [(row["order"], row["perplexity_unseen"]) for row in figures["models"]] == [
        (1, None),
        (2, None),
    ]
    found = [row["perplexity"] for row in figures["models"]]
    assert found == pytest.approx([431.2765810841, 535.2323727154], rel=1e-6)
    assert "whole test is in the training" in figures["verdict"]


@pytest.mark.parametrize(
    "options",
    [
        {"orders": [0]},
        {"smoothing": "kneser"},
        {"smoothing": "katz", "k": 1},
        {"seed": -1},
        {"html": "corpus.txt"},
    ],
)
def test_a_bad_option_is_refused_before_any_text_is_read(options):
    def unread():
        yield "a"
        raise AssertionError

    with pytest.raises(tallygram.OptionError):
        tallygram.compare(unread(), unread(), **options)


@pytest.mark.parametrize("limit", [{"max_vocabulary": 2}, {"vocabulary": ["a", "c", "z"]}])
def test_the_vocabulary_is_limited_as_in_training(limit):
    text, test = ["a b a c", "a b d", "b a"], ["a c b e"]
    [row] = tallygram.compare(text, test, 2, "witten-bell", **limit).models
    model = tallygram.train(text, 2, "witten-bell", **limit)
    assert row["perplexity"] == pytest.approx(model.perplexity(test))
    assert row["oov"] == 2
