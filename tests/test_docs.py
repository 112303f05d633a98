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
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PEERS = {"pyctcdecode": r"pyctcdecode|tallygram\.ctc", "flashlight": "from flashlight"}


def run_console(example):
    for step in re.split(r"^\$ ", example.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        # With no shell, so that an example means the same on every platform.
        result = subprocess.run(
            shlex.split(command, comments=True),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert result.returncode == 0, result.stdout
        for line in shown:
            assert line.strip() == "..." or line.strip() in result.stdout, result.stdout


def peers_of(example):
    return [module for module, pattern in PEERS.items() if re.search(pattern, example)]


def pages_with_examples():
    for page in PAGES:
        if examples := EXAMPLE.findall(page.read_text("utf-8")):
            marks = [pytest.mark.peer] if any(peers_of(code) for _, code in examples) else []
            yield pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    for file in SAMPLE_FILES:
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    namespace = {}
    for kind, example in EXAMPLE.findall(page.read_text("utf-8")):
        for module in peers_of(example):
            pytest.importorskip(module)
        if kind == "console":
            run_console(example)
        else:
            exec(compile(example, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        headings = re.findall(
            r"^#+ (.*)", (page.parent / (name or page.name)).read_text("utf-8"), re.MULTILINE
        )
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
        ]
