"""In someone else's program, the library leaves the process alone and speaks of Python's names."""

import subprocess
import sys

import pytest

import tallygram
from tallygram.runtime.errors import in_python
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
    assert "--" + argument.replace("_", "-") in caught.value.message


@pytest.mark.parametrize("own", ["--order", "ls -o x", "well --maybe not", "it's --so", "a\"b' -o"])
def test_a_users_own_text_in_an_error_is_left_alone(own):
    with pytest.raises(tallygram.OptionError) as caught:
        tallygram.train(["a b"], tokenizer=own)
    assert str(caught.value).startswith(f"`tokenizer`: {own!r} ")


@pytest.mark.parametrize("name", ["notes --old.txt", "a--b.txt", "--draft.txt", "x -o.txt"])
def test_a_files_name_in_an_error_is_left_alone(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(b"caf\xe9\n")
    with pytest.raises(tallygram.TallygramError, match="`encoding`") as caught:
        tallygram.train(name)
    assert str(caught.value).startswith(name)


def test_apostrophes_in_a_message_quote_nothing():
    message = "the model's --order and its users' --field '' or -o, as in NLTK's --min-count."
    expected = (
        "the model's `order` and its users' `field` '' or `output`, as in NLTK's `min_count`."
    )
    assert in_python(message) == expected
