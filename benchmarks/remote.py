"""Scoring from an S3 server and a web server on 127.0.0.1, against scoring from a disk.

    python benchmarks/remote.py MODEL TEXT [COPIES]

The corpus is that many copies of the text. `minio` must be on PATH. Prints a Markdown table.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import fsspec
from measure import MB, median
from run import duration, heading, row

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from servers import Minio, Web, client_environment, serving


def compare(model: Path, work: Path, web: str) -> None:
    size = sum(file.stat().st_size for file in (work / "corpus").iterdir()) / MB
    columns = "disk", "S3", "HTTP", "anonymous MB: disk, S3, HTTP"
    heading(f"From a URL, {size:,.0f} MB", "job", *columns)
    for job in "perplexity", "score":
        command = f"{sys.executable} -m tallygram {job} {model}"
        places = "corpus", "s3://bucket/corpus", f"{web}/corpus/"
        disk, *others = runs = [median(f"{command} {place}", work) for place in places]
        cells = (f"{duration(r.seconds)}, **{r.seconds / disk.seconds - 1:+.0%}**" for r in others)
        row(
            f"`{job}`",
            duration(disk.seconds),
            *cells,
            ", ".join(f"{r.anonymous:,.0f}" for r in runs),
        )


def main(model: str, text: str, copies: str = "1") -> None:
    with tempfile.TemporaryDirectory() as work, serving(Web(work)) as web:
        os.mkdir(corpus := f"{work}/corpus")
        for number in range(int(copies)):
            shutil.copyfile(text, f"{corpus}/{number}-{Path(text).name}")
        minio = Minio(work)
        try:
            os.environ.update(client_environment(minio.port))
            store = fsspec.filesystem("s3")
            store.mkdir("bucket")
            store.put(corpus, "bucket/corpus", recursive=True)
            compare(Path(model).resolve(), Path(work), web.url)
        finally:
            minio.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
