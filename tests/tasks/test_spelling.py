"""Unknown words pay for their spelling, and the bits are a true code length."""

import itertools
import math
import random

import numpy as np
import pytest

import tallygram
from tallygram.tasks.speller import Speller
from tallygram.text.vocabulary import as_lines, split_lines

METHODS = ["add-one", "add-k", "jelinek-mercer", "witten-bell", "absolute", "katz", "kneser-ney"]
TINY = ["a b", "a ab b", "b ba a", "aa b", "a b bb"]


def prose(sentences, seed):
    """Words of made-up syllables, some frequent and many rare."""
    choose, syllables = random.Random(0), [c + v for c in "bdfgklmnprst" for v in "aeiou"]
    words = ["".join(choose.choices(syllables, k=1 + (n > 30) + (n > 300))) for n in range(4000)]
    weights, choose = list(itertools.accumulate(1 / n for n in range(1, 4001))), random.Random(seed)
    return [" ".join(choose.choices(words, cum_weights=weights, k=8)) for _ in range(sentences)]


def strings(alphabet, longest):
    sizes = range(1, longest + 1)
    return ["".join(each) for n in sizes for each in itertools.product(alphabet, repeat=n)]


def spelled(speller, words):
    text, _, spans = split_lines(as_lines(words))
    return speller.score(text, spans)


def bits(model, texts):
    return model.evaluate(texts).bits_per_bytes * [len(text.encode()) + 1 for text in texts]


def arpa(path, unknown):
    entries = [
        f"{unknown}\t<unk>",
        "-99\t<s>",
        *(f"{math.log10(1 / 2)}\t{w}" for w in ("</s>", "a")),
    ]
    lines = ["\\data\\", "ngram 1=4", "", "\\1-grams:", *entries, "", "\\end\\", ""]
    path.write_text("\n".join(lines))
    return tallygram.load(path)


def test_a_speller_of_one_word_can_be_worked_out_on_paper():
    speller = Speller.of(as_lines(["<unk>", "<s>", "</s>", "a"]))
    # The empty context saw "a" and the end once each. Each longer one saw just what comes here.
    probability = (1 + 3 * 2 / 256) / (2 + 3 * 2)
    for _ in range(3):
        probability = (1 + 3 * probability) / (1 + 3)
    assert spelled(speller, ["a"]) == pytest.approx([2 * math.log10(probability)])


def test_without_spellings_a_byte_costs_eight_bits_however_long_the_word():
    found = spelled(Speller.of(b""), ["é", "x" * 5000]) / math.log10(2)
    assert found == pytest.approx([-8 * 3, -8 * 5001])


@pytest.mark.parametrize("smoothing", [*METHODS, "mle"])
@pytest.mark.parametrize(
    ("text", "options"),
    [
        (TINY, {}),
        (TINY, {"max_vocabulary": 1}),
        ([*TINY, "a <unk> <unk>"], {}),
        (TINY, {"tokenizer": "chars"}),
    ],
)
def test_the_probabilities_of_all_short_strings_sum_to_at_most_one(smoothing, text, options):
    model = tallygram.train(text, 2, smoothing, **options)
    texts = [each for each in strings("abc ", 6) if each == " ".join(each.split())]
    assert 0.1 < np.sum(2.0 ** -bits(model, texts)) <= 1


def test_known_words_pay_for_the_reserve_that_unknown_ones_get(tmp_path):
    """All of this model's mass is on "a" and </s>, and the empty sentence has half of it."""
    path = tmp_path / "model.arpa"
    model = arpa(path, -100)
    known, unknown = bits(model, ["a", "b"])
    kept = 2.0 ** (1 - known / 2)  # "a" and </s> each have kept / 2.
    spelling = 10 ** spelled(Speller.of(as_lines(["<unk>", "<s>", "</s>", "a"])), ["b"])[0]
    assert 2.0**-unknown == pytest.approx((1 - kept) * spelling * kept / 2, rel=0.1)
    assert unknown < 40


@pytest.mark.parametrize("smoothing", METHODS)
def test_knowing_fewer_words_lowers_the_perplexity_but_not_the_bits(smoothing):
    train, test = prose(2000, 1), prose(200, 2)
    whole, *capped = (
        tallygram.train(train, 1, smoothing, max_vocabulary=size).evaluate(test)
        for size in (None, 1000, 100, 10, 1)
    )
    assert capped[-1].perplexity < whole.perplexity / 10
    assert min(each.bits_per_byte for each in capped) > 0.98 * whole.bits_per_byte


@pytest.mark.parametrize("smoothing", METHODS)
@pytest.mark.parametrize("options", [{}, {"min_count": 2}, {"max_vocabulary": 100}])
def test_gibberish_scores_worse_than_any_real_sentence(smoothing, options):
    model = tallygram.train([*prose(500, 1), "<unk> <unk> <unk>"], 3, smoothing, **options)
    *real, gibberish = model.evaluate([*prose(50, 2), "qzx vvk jjw xxq"]).spelled_perplexities
    assert gibberish > max(real)


def test_where_nothing_is_unknown_the_two_perplexities_are_equal():
    scores = tallygram.train(TINY, 2).evaluate(TINY)
    assert scores.spelled_perplexity == scores.perplexity
    assert scores.spelled_perplexities.tolist() == scores.perplexities.tolist()


@pytest.mark.parametrize("tokenizer", ["whitespace", "chars"])
def test_a_run_of_white_space_is_one_byte_and_so_is_the_end(tokenizer):
    model = tallygram.train(TINY, 2, tokenizer=tokenizer)
    first, second = bits(model, ["a é", "b"])
    scores = model.evaluate(["  a \t é  __eou__ b", None])
    assert scores.bits_per_byte == pytest.approx((first + second) / (5 + 2))
    assert np.isnan(scores.bits_per_bytes[1])
    # Only the tiny reserve sets the bits of known text apart from its probability.
    assert second >= -model.evaluate(["b"]).log10_probability * math.log2(10)


def test_dropped_text_costs_four_bits_a_byte_and_leaves_no_code_length():
    model = tallygram.train(TINY, 2, tokenizer="words")
    scores = model.evaluate(["A b", "a$ ### b"])
    plain, noisy = scores.spelled_perplexities
    assert [plain, noisy] == pytest.approx(scores.perplexities * [1, 2 ** (4 * 4 / 3)])
    assert scores.bits_per_byte is None
    assert "loses case and punctuation" in scores.to_dict()["bits_per_byte_reason"]


def test_a_model_has_the_same_bits_in_another_format(tmp_path):
    model, test = tallygram.train(prose(500, 1), 3), prose(50, 2)
    model.save(tmp_path / "model.arpa")
    found = tallygram.load(tmp_path / "model.arpa").evaluate(test).bits_per_byte
    assert found == pytest.approx(model.evaluate(test).bits_per_byte, rel=1e-6)


def test_the_order_of_a_large_vocabulary_does_not_change_its_speller():
    words, markers = strings("abcdefgh", 5), ["<unk>", "<s>", "</s>"]
    first, second = (Speller.of(as_lines(markers + each)) for each in (words, words[::-1]))
    assert spelled(first, ["cabbage"]) == spelled(second, ["cabbage"])


def test_a_tokenizer_that_keeps_white_space_is_charged_for_each_byte_of_it():
    model, texts = tallygram.train(TINY, 2, tokenizer="bytes"), ["a   b", "é"]
    assert model.evaluate(texts).bits_per_byte == pytest.approx(bits(model, texts).sum() / (6 + 3))


def test_an_unknown_id_costs_eight_bits_a_digit_as_a_number_and_as_text():
    model = tallygram.train(["1 2 3", "2 2 1"], 2, tokenizer="ids")
    short, long = bits(model, ["1 7", "1 777"])
    assert long - short == pytest.approx(16)
    assert model.evaluate([[1, 777]]).bits_per_byte == pytest.approx(long / 6)
