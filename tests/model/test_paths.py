"""The best paths through candidates, against scoring every path."""

import random
from itertools import product
from math import inf, log10, nan

import pytest
from model_files import KINDS, TEXT, model_file

import tallygram
from tallygram.model.search.paths import best_paths


def random_candidates(generator):
    """Around a sentence of the text, so that long n-grams match. w40 to w44 are unknown."""
    return [
        {
            token: generator.choice([0.0, -generator.random()])
            for token in [word, *(f"w{n}" for n in generator.sample(range(45), 2))]
        }
        for word in generator.choice(TEXT).split()[:5]
    ]


def assert_equals_brute_force(model, top):
    generator = random.Random(top)
    for _ in range(8):
        candidates = random_candidates(generator)
        scores = {
            path: model.score(list(path)) + sum(map(dict.get, candidates, path))
            for path in product(*candidates)
        }
        found = best_paths(model._model, candidates, top)
        claimed = [path.log10_probability for path in found]
        assert claimed == pytest.approx(sorted(scores.values(), reverse=True)[:top], abs=1e-4)
        assert claimed == pytest.approx([scores[tuple(path.tokens)] for path in found], abs=1e-4)
        assert len({tuple(path.tokens) for path in found}) == len(found)


@pytest.mark.parametrize("kind", KINDS)
def test_the_best_paths_are_those_of_brute_force_in_any_file(kind, tmp_path, request):
    model = tallygram.load(model_file(kind, tmp_path, request))
    for top in (1, 7, 10**9):
        assert_equals_brute_force(model, top)


@pytest.mark.parametrize(("order", "smoothing"), [(1, "add-one"), (6, "katz"), (2, "mle")])
def test_the_best_paths_are_those_of_brute_force_at_any_order(order, smoothing):
    assert_equals_brute_force(tallygram.train(TEXT, order, smoothing), 20)


def test_a_later_word_overturns_the_likelier_start():
    model = tallygram.train(["a x"] * 3 + ["b y"], 2, "mle")._model
    best, second = best_paths(model, [["a", "b"], ["y"]], 2)
    assert (best.tokens, best.log10_probability) == (["b", "y"], pytest.approx(log10(1 / 4)))
    assert (second.tokens, second.log10_probability) == (["a", "y"], -inf)


def test_a_long_lattice_is_no_harder_than_its_length():
    model = tallygram.train(["a b " * 20], 2, "add-one")._model
    assert best_paths(model, [["b", "a"]] * 20_000)[0].tokens == ["a", "b"] * 10_000


def test_no_positions_give_the_empty_sentence():
    (path,) = best_paths(tallygram.train(["a"], 2, "add-one")._model, [], 3)
    assert (path.tokens, path.log10_probability) == ([], pytest.approx(log10(1 / (1 + 3))))


@pytest.mark.parametrize("second", [[], "ab", {"a": nan}, {"a": inf}, ["</s>"], ["<s>"]])
def test_bad_candidates_are_refused_with_their_place(second):
    with pytest.raises(tallygram.TallygramError, match="candidates for 1 "):
        best_paths(tallygram.train(["a"], 2, "add-one")._model, [["a"], second])


def test_at_least_one_path_must_be_asked_for():
    with pytest.raises(tallygram.OptionError, match="top"):
        best_paths(tallygram.train(["a"], 2, "add-one")._model, [["a"]], 0)
