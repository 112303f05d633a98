"""Run the examples in the docs, each page in a folder that holds the bundled sample."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tallygram.lab import SAMPLE_FILES

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
# What Python code prints follows it, in a block of text.
EXAMPLE = re.compile(r"(?ms)^```(python|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?")
NUMBER = re.compile(r"(-?\d+\.\d+(?:e-?\d+)?)")
# Notices that come from a new machine, and from the sample's being so small.
LEFT_OUT = re.compile(r"(?m)^(Compiling for this|This text is too small|There is too little) .*")
PEERS = {
    "pyctcdecode": r"pyctcdecode|tallygram\.ctc",
    "flashlight": "from flashlight",
    "datasets": "from datasets",
}


def assert_is_shown(printed, shown):
    """All of it, but for what `...` stands for. Platforms may differ in a number's last digits."""

    def plain(text):
        text = text.replace("[ ", "[").replace(" ]", "]")  # as NumPy pads its columns
        lines = (" ".join(line.split()) for line in LEFT_OUT.sub("", text).splitlines())
        return "".join(f"{line}\n" for line in lines if line)

    literals = [NUMBER.split(part) for part in re.split(r"(?m)^\.\.\.\n|\.\.\.", plain(shown))]
    pattern = ".*?".join(NUMBER.pattern.join(map(re.escape, part[::2])) for part in literals)
    assert (match := re.fullmatch(pattern, plain(printed), re.DOTALL)), printed
    expected = [float(number) for part in literals for number in part[1::2]]
    assert list(map(float, match.groups())) == pytest.approx(expected, rel=1e-4, abs=1e-6), printed
    assert plain(shown) != "...\n", "an example must show some of what it prints"


def run_console(example):
    for step in re.split(r"^\$ ", example.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        # With no shell, so that an example means the same on every platform.
        result = subprocess.run(
            shlex.split(command, comments=True),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert result.returncode == 0, result.stdout
        assert_is_shown(result.stdout, shown)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def peers_of(example):
    return [module for module, pattern in PEERS.items() if re.search(pattern, example)]


def pages_with_examples():
    for page in PAGES:
        if examples := EXAMPLE.findall(page.read_text("utf-8")):
            marks = [pytest.mark.peer] if any(peers_of(code) for _, code, _ in examples) else []
            yield pytest.param(page, id=name_of(page), marks=marks)


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    for file in SAMPLE_FILES:
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    namespace = {}
    for kind, example, shown in EXAMPLE.findall(page.read_text("utf-8")):
        for module in peers_of(example):
            pytest.importorskip(module)
        if kind == "console":
            run_console(example)
        else:
            exec(compile(example, page.name, "exec"), namespace)
            assert_is_shown(capsys.readouterr().out, shown)


@pytest.mark.parametrize("shown", ["", "a 1.5", "a 1.6\nb", "b\n...", "...\na 1.5", "..."])
def test_an_example_that_shows_something_else_fails(shown):
    assert_is_shown("a  1.50001\nb\n", "a 1.5\n...")
    with pytest.raises(AssertionError):
        assert_is_shown("a  1.50001\nb\n", shown)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.is_file()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
