"""Compile the kernels before they are needed, by doing every kind of job on a tiny text.

Numba compiles one function at a time in a process. So each group of jobs gets a process of its own,
and they share their results through the cache on disk.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

import tallygram
from tallygram.model.backoff import BackoffModel
from tallygram.model.formats import kenlm_reader
from tallygram.model.scorer import score_ids
from tallygram.model.stores.flat import FlatStore, Shape
from tallygram.runtime.arrays import read_only
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import MARKERS, Vocabulary
from tallygram.training.counting.grouping import count_windows

_SAMPLE = Path(__file__).with_name("lab") / "sample" / "train.txt"
_SENTENCE = "Can I help you , Zebedee ?"


def warm(threads: int | None = None) -> None:
    """Compile all of Tallygram for this machine, so that no later job has to wait for that.

    It is meant for building a container's image, or for a cluster's workers. The result goes to
    the folder that the environment variable NUMBA_CACHE_DIR names, or else beside the package.

    Parameters
    ----------
    threads : int, optional
        How many processes compile side by side. By default, one for each core.

    Examples
    --------
    >>> tallygram.warm()
    """

    def run(job: Callable[[Path], None]) -> None:
        with Depot() as depot, start(job, depot.path("")) as process:
            if (errors := process.communicate()[1]) and process.returncode:
                raise TallygramError(f"compiling failed:\n{errors.decode(errors='replace')}")

    # Every later job needs the kernels of the first two, and would compile them again.
    for jobs in (ahead, _training), (_mixtures, _compact, _flat, _probing, _models, _texts):
        list(track("Compiling", Workers.choose(threads).map(run, jobs), len(jobs)))


def start(job: Callable[[Path], None], folder: str = os.curdir) -> "subprocess.Popen[bytes]":
    """In another process, which finds its modules where this one does."""
    # As in a command, Numba is kept from importing SciPy, and garbage is collected seldom.
    program = (
        f"import sys; sys.path[:] = {sys.path!a}; sys.modules['scipy'] = None; "
        "import gc; gc.set_threshold(1_000_000); "
        f"from tallygram import warming; warming.{job.__name__}(warming.Path(sys.argv[1]))"
    )
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        [sys.executable, "-c", program, folder], stdin=quiet, stdout=quiet, stderr=subprocess.PIPE
    )


def ahead(folder: Path) -> None:
    """What a first command needs once it has read its text. It is compiled while that goes on."""
    count_windows(np.eye(2, dtype=np.uint32), len(MARKERS))
    shape, no_ids = Shape([len(MARKERS)], [0]), np.empty(0, np.uint32)
    store = FlatStore(shape, np.zeros(shape.cell_count, np.uint32))
    score_ids(store.cells, 0.0, no_ids, np.empty(0, bool), None)
    tallygram.LanguageModel(BackoffModel(Vocabulary(), store)).perplexity([_SENTENCE])


def _training(folder: Path) -> None:
    tallygram.train(_SAMPLE)


def _use(trained: tallygram.LanguageModel, path: Path, compact: bool = False) -> None:
    """Kernels that search a model are compiled once for each kind of file."""
    trained.save(path, compact=compact)
    model = tallygram.load(path)
    model.perplexity([_SENTENCE])
    model.score(_SENTENCE)
    model.probability("you", "Thank")
    model.predict("Thank")
    model.generate()
    model.generate(top_k=2)
    model.restore([_SENTENCE])
    tallygram.kenlm.Model(path).BaseScore(state := tallygram.kenlm.State(), "I", state)
    _decode(path)
    with suppress(TallygramError):  # Not every kind can list its n-grams.
        model.table([_SENTENCE], per="word", entropy=True)
        model.save(path.with_suffix(".arpa"))


def _decode(path: Path | None) -> None:
    labels = ["", *map(chr, range(32, 127))]
    tallygram.ctc.build_ctcdecoder(labels, path).decode_beams(np.eye(len(labels)))


def _flat(folder: Path) -> None:
    _use(tallygram.train(_SAMPLE), folder / "flat.tally")
    _decode(None)


def _compact(folder: Path) -> None:
    _use(tallygram.train(_SAMPLE), folder / "compact.tally", compact=True)


def _probing(folder: Path) -> None:
    _use(tallygram.train(_SAMPLE), folder / "probing.klm")


def _text_with_classes() -> list[list[str]]:
    """Enough of it that the learned methods gain, and do not fall back on Kneser-Ney."""
    numbers = np.random.default_rng(0).zipf(1.2, (3000, 6)) % 500
    return [list(map("{}{}".format, "abcdef", row)) for row in numbers]


def _mixtures(folder: Path) -> None:
    model = tallygram.train(_text_with_classes(), smoothing="mixture")
    for compact in (False, True):
        _use(model, folder / f"{compact}.tally", compact)


def _models(folder: Path) -> None:
    model = tallygram.train(_text_with_classes(), 3, "class-backoff", output=folder / "model.arpa")
    tallygram.mix([model, folder / "model.arpa"], [0.5, 0.5]).prune(threshold=1e-4)
    # We cannot write one of KenLM's tries, so the kernels that read one are called directly.
    no_rows = np.empty(0, np.int64)
    kenlm_reader._unpack(read_only(np.empty(0, np.uint8)), 0, 0, 0, no_rows, no_rows)
    kenlm_reader._add_high_bits(read_only(no_rows), 0, no_rows, no_rows)


def _texts(folder: Path) -> None:
    tallygram.compare(_SAMPLE, [_SENTENCE], smoothing="all", tokenizer="bytes", cache=True)
    tallygram.train([[1, 2]], tokenizer="ids")
    tallygram.train([_SENTENCE], vocabulary=["I"]).save(folder / "small.tally", bits=8)
    tallygram.lab.run(_SAMPLE, [_SENTENCE])
    tallygram.count(_SAMPLE, output=folder / "counts.tsv")
    tallygram.overlap([_SENTENCE], _SAMPLE)
