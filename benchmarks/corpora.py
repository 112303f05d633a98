"""Make the benchmarks' texts from Debian's documentation and dictionary packages."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

PACKAGES = "dict-gcide dict-wn dict-foldoc linux-doc-6.1 python3.11-doc"
_TOKEN = re.compile(r"[^\W_]+(?:'[^\W_]+)*|[^\w\s]")
_RULER = re.compile(r"([^\w\s])\1{2,}")


def read(path: Path) -> str:
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix in (".gz", ".dz") else data).decode(
        errors="ignore"
    )


def paragraphs(text: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n", re.sub(r"[\x00-\x08\x0e-\x1f\ufeff]", "", text)):
        if words := paragraph.split():
            yield " ".join(words)


def sentences(text: str) -> Iterator[str]:
    """With punctuation split off, as lmplz's users prepare text."""
    for paragraph in paragraphs(text):
        for sentence in re.split(r"(?<=[.!?;]) (?=[A-Z\"])", paragraph):
            if tokens := _TOKEN.findall(_RULER.sub(" ", sentence)):
                yield " ".join(tokens)


def english_files() -> list[Path]:
    files = [Path(f"/usr/share/dictd/{name}.dict.dz") for name in ("gcide", "wn", "foldoc")]
    linux = sorted(Path("/usr/share/doc/linux-doc-6.1/Documentation").rglob("*.rst.gz"))
    python = sorted(Path("/usr/share/doc/python3.11/html/_sources").rglob("*.txt"))
    if not (linux and python and all(file.exists() for file in files)):
        raise SystemExit(f"The corpus comes from Debian's packages: apt-get install {PACKAGES}")
    return [*files, *(file for file in linux if "translations" not in file.parts), *python]


def write(path: Path, lines) -> Path:
    partial = path.with_suffix(".partial")
    with partial.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return partial.rename(path)


def lines_of(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").split("\n")[:-1]


def english(folder: Path) -> tuple[Path, Path, Path]:
    """Training text, a held-out tenth, and that tenth repeated to over 30M words."""
    train, held_out, test = (folder / f"{name}.txt" for name in ("train", "held-out", "test"))
    if not test.exists():
        lines = [line for file in english_files() for line in sentences(read(file))]
        is_held = np.arange(len(lines)) // 100 % 10 == 9
        write(train, (line for line, held in zip(lines, is_held, strict=True) if not held))
        tenth = [line for line, held in zip(lines, is_held, strict=True) if held]
        write(held_out, tenth)
        write(test, tenth * (30_000_000 // sum(line.count(" ") + 1 for line in tenth) + 1))
    return train, held_out, test
