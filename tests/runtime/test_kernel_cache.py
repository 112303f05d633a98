"""A cached kernel is never stale and never damaged, whatever happens to the files."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from tallygram.runtime.jit import fingerprint, internals, quick_call

SOURCES = {
    "parts": """
from typing import NamedTuple
import numpy as np
from tallygram.runtime.jit import step, with_methods

IMPORTED, DOTTED, TABLE = 10, 200, np.array([3000])

@step
def inner():
    return 40_000

@step
def outer():
    return inner()

@with_methods
class Box(NamedTuple):
    held: int

    def content_of_box(self):
        return self.held + 500_000
""",
    "whole": """
from tallygram import parts
from tallygram.parts import IMPORTED, TABLE, outer
from tallygram.runtime.jit import kernel

@kernel
def total(boxes):
    box = boxes[1][0]
    return 1 + IMPORTED + parts.DOTTED + TABLE[0] + outer() + box.content_of_box()
""",
}
TOTAL = 543_211


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import both modules afresh, like a new process. Gives the total, and if it was cached."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python's own cache goes by file times.
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source, "utf-8")

    def imported(name):
        spec = importlib.util.spec_from_file_location(f"tallygram.{name}", tmp_path / f"{name}.py")
        monkeypatch.setitem(sys.modules, spec.name, module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module

    def run():
        box, total = imported("parts").Box(0), imported("whole").total
        return total((0, (box, box))), bool(total.stats.cache_hits)

    assert run() == (TOTAL, False)
    return run


@pytest.mark.parametrize(
    "term",
    ["10", "200", "3000", "40_000", "500_000"],
    ids=["imported constant", "module's constant", "array", "step of a step", "method"],
)
def test_a_change_in_another_file_is_compiled(run, tmp_path, term):
    (tmp_path / "parts.py").write_text(SOURCES["parts"].replace(term, "0"), "utf-8")
    assert run() == (TOTAL - int(term), False)


def test_a_changed_instruction_is_compiled(run, tmp_path, monkeypatch):
    copy = shutil.copytree(Path(fingerprint.__file__).parent, tmp_path / "jit")
    monkeypatch.setattr(fingerprint, "__file__", str(copy / "fingerprint.py"))
    monkeypatch.setattr(fingerprint, "_this_folder", fingerprint._this_folder.__wrapped__)
    assert run() == (TOTAL, True)
    with open(copy / "instructions.py", "ab") as file:
        file.write(b"load8 = None\n")
    assert run() == (TOTAL, False)


def test_file_times_do_not_matter(run, tmp_path):
    for path in tmp_path.rglob("*.*"):
        os.utime(path, (10**9, 10**9))
    assert run() == (TOTAL, True)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-100], lambda data: data[:600] + bytes(200) + data[800:]],
    ids=["emptied", "cut", "overwritten"],
)
def test_a_damaged_entry_heals(run, tmp_path, damage):
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run(), run()] == [(TOTAL, False), (TOTAL, True)]


def test_a_cache_that_cannot_be_written_only_costs_time(run, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "parts.py" / "cache"))
    assert run() == (TOTAL, False)


@pytest.mark.parametrize(
    "name",
    [
        "numba.core.caching.NullCache",
        "numba.core.compiler.CompileResult._rebuild",
        "numba.core.compiler.CompileResult._reduce",
    ],
)
def test_a_numba_without_a_private_name_compiles_anew(run, tmp_path, monkeypatch, name):
    shutil.rmtree(tmp_path / "cache")
    monkeypatch.delattr(name)
    assert [run(), run()] == [(TOTAL, False)] * 2


def test_a_quick_call_keeps_the_gil_without_numbas_private_options(monkeypatch):
    monkeypatch.setattr(internals, "options", lambda **_: {})
    assert not quick_call(lambda: 0).targetoptions["nogil"]


FORKING_WHILE_A_THREAD_LOADS_A_KERNEL = """
import os, signal, threading, time
import tallygram
from numba.core import event

model, is_loading = tallygram.train(["a b"]), threading.Event()

class Slow(event.Listener):
    depth = 0

    def on_start(self, _):
        self.depth += 1
        if self.depth == 2 and not is_loading.is_set():  # The lock is held, and is asked for again.
            is_loading.set()
            time.sleep(1)

    def on_end(self, _):
        self.depth -= 1

event.register("numba:compiler_lock", Slow())
threading.Thread(target=model.score, args=["a b"]).start()
assert is_loading.wait(100)
if os.fork() == 0:
    signal.alarm(100)
    os._exit(0 if model.score("a b") < 0 else 1)
assert os.wait()[1] == 0
"""


@pytest.mark.posix
def test_a_child_that_is_forked_while_a_kernel_loads_can_score():
    subprocess.run([sys.executable, "-c", FORKING_WHILE_A_THREAD_LOADS_A_KERNEL], check=True)
