"""The share of all CPU time that the client and the scheduler take, on a local Dask cluster.

Usage: TEXT WORDS WORK_FOLDER [WORKERS...]

That part is not divided among workers, so it bounds what more of them can gain. The input is 32
gzip files, of so many words in all, made from the text. Start-up is shown apart: the cluster's own,
and a small job in which every process imports its modules and loads its kernels.
"""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from large_text import write_parts

import tallygram
from tallygram.runtime.allocator import keep_freed_memory
from tallygram.runtime.cluster import connect

FILES = 32
LINES_A_DOCUMENT = 20


def as_documents(lines):
    lines = lines.decode().splitlines()
    starts = range(0, len(lines), LINES_A_DOCUMENT)
    rows = ({"text": "\n".join(lines[n : n + LINES_A_DOCUMENT])} for n in starts)
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def corpus(folder, text, words, files):
    if not folder.exists():
        folder.mkdir(parents=True)
        paths = [folder / f"{number:02}.jsonl.gz" for number in range(files)]
        write_parts(text, words, paths, as_documents)
    return folder


def cpu_seconds():
    """Of this process, which holds the scheduler too, and of all the others."""
    own = psutil.Process()
    seconds = [sum(each.cpu_times()[:2]) for each in (own, *own.children(recursive=True))]
    return np.array([seconds[0], sum(seconds[1:])])


def jobs(work, client):
    """By name, functions of the input. The first makes the model for the others."""
    path, out = work / "model.tally", work / "out"

    def on_model(method, texts, **options):
        getattr(tallygram.load(path), method)(texts, output_dir=out, client=client, **options)
        shutil.rmtree(out)

    def train(texts):
        path.unlink(missing_ok=True)  # Replacing a file would wait for the disk.
        tallygram.train(texts, order=5, output=path, client=client)

    return {
        "train": train,
        "score": partial(on_model, "write_scores", per="document"),
        "filter": partial(on_model, "filter", keep=0.3),
    }


def main(text, words, work, *counts):
    keep_freed_memory()  # as commands do
    work = Path(work).resolve()
    large = corpus(work / f"{words}-words", text, float(words), FILES)
    print("| job | workers | client and scheduler | with start-up |\n| --- | --- | --- | --- |")
    for count in map(int, counts or (2, 8)):
        small, before = corpus(work / f"for-{count}", text, 4e5 * count, 2 * count), cpu_seconds()
        with connect("local", count) as client:
            for job in jobs(work, client).values():
                job(small)
            start_up = cpu_seconds() - before
            for name, job in jobs(work, client).items():
                before = cpu_seconds()
                job(large)
                used = cpu_seconds() - before
                shares = (f"{each[0] / each.sum():.1%}" for each in (used, used + start_up))
                print(f"| `{name}` | {count} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
