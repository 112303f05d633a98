"""Options that take lists of numbers are never misread, and every argument is described."""

import doctest
import inspect
import re
from typing import get_type_hints

import numpy as np
import pytest

import tallygram
from tallygram import lab

TEXT = ["a b c", "a b d", "a b c"]


@pytest.mark.parametrize(
    ("arguments", "form"),
    [
        ("train a.txt -o m.arpa --order 5 --prune 01111", "0,1,1,1,1"),
        ("train a.txt -o m.arpa --order 5 --prune 111", "0,1,1,1,1"),
        ("train a.txt -o m.arpa --order 5 --prune 0,011", "0,1,1,1,1"),
        ("train a.txt -o m.arpa --prune 0 1 1", "--prune 0,1,1,1,1"),
        ("train a.txt -o m.arpa --smoothing jelinek-mercer --weights .9 .6 .3", "--weights 0.1,"),
        ("compare a.txt a.txt --orders 1 2", "--orders 1,2,3"),
    ],
)
def test_numbers_without_commas_are_refused_with_the_right_form(arguments, form, cli, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(TEXT))
    assert form in cli(*arguments.split(), status=2).stderr
    assert not (tmp_path / "m.arpa").exists()


def test_large_thresholds_and_files_named_by_numbers_are_taken(cli, tmp_path):
    (tmp_path / "1").write_text("a b\n" * 11 + "a c\n" * 10)
    # The three markers, a, b and c; then <s> a, a b and b </s>.
    assert "9 n-grams" in cli("train", 1, "-o", "m.arpa", "--order", 2, "--prune", "0,10").stderr


@pytest.mark.parametrize("name", ["prune", "weights"])
@pytest.mark.parametrize("value", ["011", "0,1,1", b"011", 1, ["0", "1"], {0, 1}])
def test_python_refuses_what_is_not_a_list_of_numbers(name, value):
    with pytest.raises(tallygram.OptionError, match=rf"list of numbers, such as `{name}=\[0"):
        tallygram.train(TEXT, 3, "jelinek-mercer", **{name: value})


def test_thresholds_may_be_an_array():
    assert tallygram.train(TEXT, prune=np.array([0, 1])).info()["settings"]["prune"] == [0, 1, 1]


@pytest.mark.parametrize("call", [tallygram.train, tallygram.compare, tallygram.explain, lab.run])
def test_help_describes_every_argument_and_its_example_runs(call):
    described = ", ".join(re.findall(r"(?m)^(\w[\w, ]*) : ", inspect.getdoc(call))).split(", ")
    assert sorted([*described, "return"]) == sorted(get_type_hints(call))
    (example,) = doctest.DocTestFinder().find(call)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > failed == 0
