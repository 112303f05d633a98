"""The reference pages, and the docstrings that they are written from."""

import doctest
import inspect
import shutil
import sys
from importlib import import_module

import pytest
import write_reference
from write_reference import MODULES, arguments, entries, public_names, sections

import tallygram
from tallygram.lab import SAMPLE_FILES

# KenLM's constants and its older name for `Model`, which exist only so that code runs unchanged.
KEPT_FOR_KENLM = ("LoadMethod", "ARPALoadComplain", "LanguageModel")


def needs_an_example(thing):
    is_error = inspect.isclass(thing) and issubclass(thing, Exception)
    is_kept = thing.__module__ == "tallygram.kenlm" and thing.__name__ in KEPT_FOR_KENLM
    return not (is_error or is_kept)


def documented_things(module):
    for thing, members in public_names(module):
        yield from (thing, *members.values())


@pytest.mark.peer  # One platform is enough, and it has every extra.
def test_the_reference_pages_are_current():
    for path, page in write_reference.pages().items():
        assert path.read_text("utf-8") == page, "Run: python docs/write_reference.py"


def test_markers_and_options_are_not_taken_for_markdown():
    made = write_reference.prose('Give --top-k or -o for <s>,\n  "</s>" and `<unk>` in n-grams.')
    assert made == 'Give `--top-k` or `-o` for `<s>`, `"</s>"` and `<unk>` in n-grams.'


@pytest.mark.parametrize("module", MODULES)
def test_a_docstring_describes_every_argument_and_the_result(module):
    for thing in documented_things(module):
        parts = sections(thing)
        assert parts[""].strip(), thing
        if inspect.isfunction(thing) or "Parameters" in parts:
            described = [n for e in entries(parts.get("Parameters", "")) for n in e[0].split(", ")]
            assert sorted(described) == sorted(each.name for each in arguments(thing)), thing
        if inspect.isfunction(thing):
            returns = inspect.signature(thing).return_annotation not in (None, "None")
            assert ("Returns" in parts) == returns, thing


@pytest.mark.parametrize("module", MODULES)
def test_every_call_is_in_an_example_of_its_own_or_of_its_class(module):
    for thing, members in public_names(module):
        example = sections(thing).get("Examples", "")
        assert example or not needs_an_example(thing), thing
        for name, member in members.items():
            if inspect.isfunction(member):
                assert "Examples" in sections(member) or f".{name}(" in example, member


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_print_what_is_shown(module, tmp_path, monkeypatch):
    for file in SAMPLE_FILES:
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)
    # The example of `kenlm.install` changes both.
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setitem(sys.modules, "kenlm", None)
    names = vars(import_module(module)) | {"tallygram": tallygram}
    names["model"] = tallygram.train("train.txt")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for thing in documented_things(module):
        runner.run(doctest.DocTestParser().get_doctest(thing.__doc__, names, repr(thing), None, 0))
    assert runner.tries and not runner.failures
