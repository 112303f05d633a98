"""The course assignment: add-one unigram against add-one bigram. Start with `run`."""

from pathlib import Path

from tallygram.lab.assignment import LabResult, run

SAMPLE_FILES = (
    str(Path(__file__).with_name("sample") / "train.txt"),
    str(Path(__file__).with_name("sample") / "test.txt"),
)

__all__ = ["SAMPLE_FILES", "LabResult", "run"]
