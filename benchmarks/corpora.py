"""Make the benchmarks' texts from Debian's documentation and dictionary packages."""

import gzip
import html
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

PACKAGES = "dict-gcide dict-wn dict-foldoc linux-doc-6.1 python3.11-doc"
LANGUAGES = "ca cs da de el es et eu fi fr gl hu id it ko nl pl pt pt-br ru sk sl sv tr"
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


def english_lines() -> list[str]:
    return [line for file in english_files() for line in sentences(read(file))]


def multilingual_lines() -> list[str]:
    """LibreOffice's help in 24 languages. Each sentence is kept once, however often it recurs."""
    lines = {}
    for language in LANGUAGES.split():
        with tempfile.TemporaryDirectory() as folder:
            fetch = f"apt-get -qq download libreoffice-help-{language} && dpkg -x *.deb ."
            subprocess.run(fetch, shell=True, cwd=folder, check=True)
            for page in sorted(Path(folder).rglob("*.html")):
                for paragraph in re.findall(r"(?s)<p .*?</p>", read(page)):
                    text = html.unescape(re.sub(r"<[^>]*>", " ", paragraph))
                    lines.update(dict.fromkeys(sentences(text)))
    return list(lines)


def split(folder: Path, make_lines, one_in: int) -> tuple[Path, Path, Path]:
    """Training text, a held-out part, and that part repeated to over 30M words."""
    train, held_out, test = (folder / f"{name}.txt" for name in ("train", "held-out", "test"))
    if not test.exists():
        lines = make_lines()
        is_held = np.arange(len(lines)) // 100 % one_in == one_in - 1
        write(train, (line for line, held in zip(lines, is_held, strict=True) if not held))
        part = [line for line, held in zip(lines, is_held, strict=True) if held]
        write(held_out, part)
        write(test, part * (30_000_000 // sum(line.count(" ") + 1 for line in part) + 1))
    return train, held_out, test


def english(folder: Path) -> tuple[Path, Path, Path]:
    return split(folder, english_lines, 10)
