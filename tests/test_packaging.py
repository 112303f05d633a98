"""Versions that are known not to work. .ci/wheels and .ci/floors look for others."""

import re
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = (Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8")
INTEL_MAC = {"sys_platform": "darwin", "platform_machine": "x86_64"}
ARM_MAC = {"sys_platform": "darwin", "platform_machine": "arm64"}


def admits(name, version, platform):
    declared = [Requirement(text) for text in re.findall(rf'"({name}[<>][^"]*)"', PROJECT)]
    binding = [each for each in declared if not each.marker or each.marker.evaluate(platform)]
    return all(version in each.specifier for each in binding)


@pytest.mark.parametrize(
    ("name", "last", "later"), [("numba", "0.62.1", "0.63.0"), ("sentencepiece", "0.2.2", "0.2.3")]
)
def test_only_intel_macs_are_held_to_their_last_wheel(name, last, later):
    assert admits(name, last, INTEL_MAC)
    assert not admits(name, later, INTEL_MAC)
    assert admits(name, later, ARM_MAC)


def test_the_nltk_that_crashes_the_lab_is_not_admitted():
    assert not admits("nltk", "3.9", ARM_MAC)
