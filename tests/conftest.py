"""Fixtures that all tests share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Seeded and quick. The first example may wait for the compiler.
settings.register_profile(
    "tallygram",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("tallygram")

MARKER_OF_FIXTURE = {"client": "dask", "peer": "peer", "hugging_face": "hf", "s3": "peer"}


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in MARKER_OF_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARKER_OF_FIXTURE[fixture])
        if item.get_closest_marker("posix") and os.name != "posix":
            item.add_marker(pytest.mark.skip(reason="needs POSIX"))


@pytest.fixture(scope="session")
def shared():
    """The folder with data/ and arpa/, which is not part of the project."""
    if not os.environ.get("TALLYGRAM_TEST_DATA"):
        pytest.skip("TALLYGRAM_TEST_DATA is not set")
    return Path(os.environ["TALLYGRAM_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def official_split(shared):
    folder = shared / "data/dailydialog"
    return folder / "dialogues_train.txt", folder / "dialogues_test.txt"


@pytest.fixture(scope="session")
def course_files(shared, tmp_path_factory):
    folder, train = shared / "data/dailydialog", tmp_path_factory.mktemp("course") / "train_LM.txt"
    parts = (folder / f"dialogues_{part}.txt" for part in ("train", "validation", "test"))
    train.write_bytes(b"".join(part.read_bytes() for part in parts))
    return train, folder / "test_LM.txt"


@pytest.fixture(scope="session")
def peer():
    """peer("lmplz", "-o", 3, input=b"...") runs another toolkit's program, or skips the test."""

    def run(program, *arguments, **options):
        if shutil.which(program) is None:
            pytest.skip(f"{program} is not on PATH")
        command = [program, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, check=True, **options)

    return run


@pytest.fixture
def cli(tmp_path):
    """cli("train", ..., status=0) runs the command line in tmp_path, and checks how it ends."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "tallygram", *map(str, arguments)]
        options = {"cwd": tmp_path, "encoding": "utf-8", "timeout": 240, **options}
        result = subprocess.run(command, capture_output=True, **options)
        assert "Traceback" not in str(result.stderr), result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run
