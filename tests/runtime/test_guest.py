"""In someone else's program, the library leaves the process alone and speaks of Python's names."""

import subprocess
import sys

import pytest

import tallygram
from tallygram.runtime.errors import interface, option
from tallygram.runtime.jit.internals import options

WATCHING_FOR_MALLOPT = """
import sys

def watch(event, arguments):
    if event == "ctypes.dlsym" and arguments[1] == "mallopt":
        print("mallopt")

sys.addaudithook(watch)
"""


def calls_mallopt(program):
    command = [sys.executable, "-c", WATCHING_FOR_MALLOPT + program]
    return b"mallopt" in subprocess.run(command, capture_output=True, check=True).stdout


@pytest.mark.posix
def test_only_the_command_line_tunes_the_allocator():
    assert not calls_mallopt("import tallygram; tallygram.train(['a b']).evaluate(['a'])")
    assert calls_mallopt("from tallygram.cli import main; sys.argv[1:] = ['--version']; main()")


def test_an_undocumented_option_that_numba_lacks_is_left_out():
    assert options(forceinline=True, gone_in_this_version=True) == {"forceinline": True}


@pytest.mark.parametrize(
    ("argument", "value"),
    [("order", 0), ("min_count", 0), ("max_vocabulary", 0), ("tokenizer", "x"), ("memory", "x")],
)
def test_an_error_names_pythons_argument(argument, value):
    with pytest.raises(tallygram.OptionError, match=f"`{argument}`") as caught:
        tallygram.train(["a b"], **{argument: value})
    assert "--" not in str(caught.value)


@pytest.mark.parametrize("own", ["--order", "ls -o x", "well --maybe not", "it's --so", "a\"b' -o"])
def test_a_users_own_text_in_an_error_is_left_alone(own):
    with pytest.raises(tallygram.OptionError) as caught:
        tallygram.train(["a b"], tokenizer=own)
    assert str(caught.value).startswith(f"`tokenizer`: {own!r} ")


@pytest.mark.parametrize("name", ["notes --old.txt", "a--b.txt", "--draft.txt", "x -o.txt"])
def test_a_files_name_in_an_error_is_left_alone(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(b"caf\xe9\n")
    with pytest.raises(tallygram.TallygramError, match="`encoding=") as caught:
        tallygram.train(name)
    assert str(caught.value).startswith(name)


@pytest.mark.parametrize(
    ("given", "in_python", "in_a_shell"),
    [
        (["min_count"], "`min_count`", "--min-count"),
        (["output"], "`output`", "-o"),
        (["field", ""], "`field=''`", "--field ''"),
        (["markers", True], "`markers=True`", "--markers"),
        (["prune", [0, 1]], "`prune=[0, 1]`", "--prune 0,1"),
    ],
)
def test_an_option_is_named_as_the_user_would_type_it(given, in_python, in_a_shell, monkeypatch):
    assert option(*given) == in_python
    monkeypatch.setattr(interface, "is_command_line", True)
    assert option(*given) == in_a_shell


def test_a_command_that_exits_with_a_status_keeps_it():
    code = "import click, sys; from tallygram.cli.process import run_process\n"
    code += "run_process(click.Command('x', callback=lambda: sys.exit(3)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 3
