"""A folder of input files for each benchmark. Usage: WORK_FOLDER NAME"""

import gzip
import json
import os
import shutil
import sys
from pathlib import Path

import corpora
import numpy as np
from corpora import lines_of, write
from large_text import write_parts


def english(work):
    (work / "english").mkdir(exist_ok=True)
    return corpora.english(work / "english")


def languages(folder):
    corpora.split(folder, corpora.multilingual_lines, 4)


def thinned(lines, words):
    """Stretches of lines from all over a text, with about this many words."""
    share = words / sum(line.count(" ") + 1 for line in lines)
    stretch = 10 if words < 100_000 else 100
    chosen = np.diff(np.floor(np.arange(-1, len(lines)) * share)) > 0
    return [line for i, line in enumerate(lines) if chosen[i // stretch]]


def sized(folder, share):
    """A share of the English training text, and the same share of the 30M-word test."""
    train, held_out, test = map(lines_of, english(folder.parent))
    if share < 1:
        train = thinned(train, share * sum(line.count(" ") + 1 for line in train))
        test = thinned(test, share * sum(line.count(" ") + 1 for line in test))
    write(folder / "train.txt", train)
    write(folder / "test.txt", test)
    write(folder / "held-out.txt", test[: len(held_out)])
    rows = ({"id": i, "text": "\n".join(test[i : i + 10])} for i in range(0, len(test), 10))
    write(folder / "test.jsonl", map(json.dumps, rows))


def shared_data(name):
    return Path(os.environ["TALLYGRAM_TEST_DATA"], "data", name)


def utterances(name):
    return [
        " ".join(text.split())
        for text in shared_data(name).read_text("utf-8").split("__eou__")
        if text.strip()
    ]


def dailydialog(folder):
    parts = [shared_data(f"dailydialog/dialogues_{p}.txt") for p in ("train", "validation", "test")]
    (folder / "train_LM.txt").write_bytes(b"".join(part.read_bytes() for part in parts))
    shutil.copyfile(shared_data("dailydialog/test_LM.txt"), folder / "test_LM.txt")
    for part in ("train", "test"):
        write(folder / f"{part}.txt", utterances(f"dailydialog/dialogues_{part}.txt"))


def unusual(folder):
    """Inputs that nothing was tuned to. Each NAME.test repeats NAME.txt to about 100 MB."""
    import sentencepiece

    def both(name, lines):
        text = write(folder / f"{name}.txt", lines).read_bytes()
        (folder / f"{name}.test").write_bytes(text * (10**8 // len(text)))

    lines, random = thinned(lines_of(english(folder.parent)[0]), 4e6), np.random.default_rng(0)
    both("chinese", utterances("xdailydialog/zh_dev.txt") + utterances("xdailydialog/zh_test.txt"))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines[::8]),
        model_prefix=folder / "pieces",
        vocab_size=8000,
        minloglevel=2,
    )
    both("plain", lines)
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(folder / "pieces.model"))
    both("pieces", map(" ".join, pieces.encode(lines, out_type=str)))
    files = corpora.english_files()[3:]
    both("raw", (p for file in files for p in corpora.paragraphs(corpora.read(file))))
    both("gzip", lines)
    for path in folder.glob("gzip.*"):
        path.write_bytes(gzip.compress(path.read_bytes(), 6))
    both("one-word", " ".join(lines).split())
    both("one-line", [" ".join(lines)])
    numbers = random.integers(0, 5_000_000, (400_000, 10)).tolist()
    both("vocabulary", (" ".join(f"w{number}" for number in row) for row in numbers))
    both("repeated", ["the quick brown fox jumps over the lazy dog ."] * 2_000_000)


def tenfold(folder):
    write_parts(english(folder.parent)[0], 220e6, [folder / "train.txt"])


def billion(folder):
    write_parts(english(folder.parent)[0], 1e9, [folder / "train.txt"])


SHARES = {"10k": 1 / 2200, "1M": 1 / 22, "2.2M": 1 / 10, "22M": 1}

if __name__ == "__main__":
    name, folder = sys.argv[2], Path(*sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    if name in SHARES:
        sized(folder, SHARES[name])
    else:
        globals()[name](folder)
    (folder / "ready").touch()
