"""Time every command and Python call beside its peer, and print Markdown tables.

    TALLYGRAM_TEST_DATA=FOLDER python benchmarks/run.py WORK_FOLDER [SECTION...]

KenLM's programs must be on PATH, and its module installed: see install-peers.sh.
"""

import argparse
import subprocess
import sys
import tempfile
from math import inf
from pathlib import Path

from measure import MB, median, once

HERE = Path(__file__).parent.resolve()
SIZES = ("10k", "1M", "2.2M", "22M")
SHOWN = ("10k", "1M", "22M")
PEER = f"{sys.executable} {HERE / 'peer_scripts.py'}"
TOKENIZE = f"{sys.executable} {HERE / 'peer_tokenizer.py'}"
TRAIN = "tallygram train train.txt --order 5"


def lmplz(order=5, memory="2G", text="train.txt", arpa="k.arpa"):
    return f"lmplz -o {order} -S {memory} -T . --discount_fallback < {text} > {arpa}"


BUILD = "build_binary k.arpa k.bin"
DOCUMENTS = "tallygram score m.tally test.jsonl --per document"
QUERY = "query -v {} k.bin < test.txt"

# A job, our arguments, and the peer's commands, which run one after the other.
COMMANDS = [
    ("`train` to `.tally`", f"{TRAIN} -o out.tally", [lmplz(), BUILD]),
    ("`train` to ARPA, into a pipe", f"{TRAIN} -o - | cat", [lmplz(arpa=">(cat)")]),
    ("`train` to a probing file", f"{TRAIN} -o out.klm", [lmplz(), BUILD]),
    ("`train`, class backoff", f"{TRAIN} -o out.tally --smoothing class-backoff", [lmplz(), BUILD]),
    ("`convert` from ARPA", "tallygram convert k.arpa out.tally", [BUILD]),
    ("`convert` to ARPA", "tallygram convert m.tally out.arpa", []),
    ("`perplexity`", "tallygram perplexity m.tally test.txt", [QUERY.format("summary")]),
    ("`perplexity`, probing", "tallygram perplexity k.bin test.txt", [QUERY.format("summary")]),
    ("`perplexity --cache`", "tallygram perplexity m.tally test.jsonl --cache", []),
    ("`score`", "tallygram score m.tally test.txt", [QUERY.format("sentence")]),
    ("`score --per token`", "tallygram score m.tally test.txt --per token", [QUERY.format("word")]),
    ("`score --per word --entropy`, short test",
     "tallygram score m.tally held-out.txt --per word --entropy", []),
    ("`score --per document`", DOCUMENTS, [f"{PEER} documents k.bin test.jsonl"]),
    ("`filter --max-perplexity`", "tallygram filter m.tally test.jsonl --max-perplexity 50",
     [f"{PEER} documents k.bin test.jsonl 50"]),
    ("`filter --keep`", "tallygram filter m.tally test.jsonl --keep 30% -o out.jsonl", []),
    ("`classify`, two models", "tallygram classify test.jsonl --model m.tally --model other.tally",
     []),
    ("`restore`, short test", "tallygram restore m.tally held-out.txt", []),
    ("`count --top 500`, against a `Counter`", "tallygram count train.txt --top 500",
     [f"{PEER} count train.txt 3 500"]),
    ("`overlap`, 20,000 items, against sets", "tallygram overlap items.txt train.txt",
     [f"{PEER} overlap_sets items.txt train.txt"]),
    ("`lab`, short test", "tallygram lab train.txt held-out.txt", []),
    ("`compare`, 24 models, short test", "tallygram compare train.txt held-out.txt", []),
    ("`explain`, from the text", "tallygram explain train.txt 'one of the' --order 5", []),
    ("`info`", "tallygram info m.tally", []),
    ("`predict`", "tallygram predict m.tally 'one of the'", []),
    ("`generate --count 10000`", "tallygram generate m.tally --count 10000 --seed 0", []),
    ("`prune`", "tallygram prune m.tally -o out.tally --threshold 1e-7", []),
    ("`mix`, with a model of the test", "tallygram mix m.tally other.tally -o out.tally "
     "--weights 0.7,0.3", []),
]  # fmt: skip

# A call in calls.py, what it is, and whether KenLM's module has the like.
CALLS = [
    ("train_list", "`train`, a list of strings", False),
    ("train_generator", "`train`, a generator of token lists", False),
    ("load", "`load`", True),
    ("save", "`save`", False),
    ("evaluate", "`evaluate`, against a loop of `score`", True),
    ("table", '`table(per="token").to_pandas()`', False),
    ("rank", "`rank`", False),
    ("score", "`score`, a sentence", True),
    ("score_tokens", "`score`, a list of tokens", False),
    ("score_words", "`score`, under `words`", False),
    ("probability", "`probability`", False),
    ("kenlm_score", "`kenlm.Model.score`", True),
    ("full_scores", "`kenlm.Model.full_scores`", True),
    ("base_score", "`kenlm.Model.BaseScore`", True),
    ("distribution", "`distribution`, against a loop of `BaseScore`", True),
    ("predict", "`predict`", False),
    ("generate", "`generate`, a token", False),
    ("generate_top_p", "`generate(top_p=0.9)`, a token", False),
    ("generate_top_k", "`generate(top_k=50)`, a token", False),
]

# A name in inputs.unusual, what it is, its order and its tokenizer.
UNUSUAL = [
    ("chinese", "Chinese by character, order 6", 6, "chars"),
    ("chinese", "Chinese by character, order 10 (`lmplz` alone)", 10, "chars"),
    ("pieces", "SentencePiece text", 5, "whitespace"),
    ("plain", "`sentencepiece:` on plain text", 5, "sentencepiece:pieces.model"),
    ("raw", "`words` on raw documentation", 5, "words"),
    ("gzip", "gzip", 5, "whitespace"),
    ("one-word", "4M one-word lines", 5, "whitespace"),
    ("one-line", "one line of 4M words", 5, "whitespace"),
    ("vocabulary", "2.8M distinct words", 5, "whitespace"),
    ("repeated", "one sentence 2,000,000 times", 5, "whitespace"),
]
KENLM_MAX_ORDER = 6  # as it is compiled by default

_measurements = {}


def measured(command, folder, patience=10):
    """Each command is measured once, however many tables show it."""
    if (command, folder) not in _measurements:
        _measurements[command, folder] = median(command, folder, patience)
    return _measurements[command, folder]


def inputs(work, name):
    if not (work / name / "ready").exists():
        subprocess.run([sys.executable, HERE / "inputs.py", work, name], check=True)
    return work / name


def with_models(work, size):
    folder = inputs(work, size)
    for name, command in (
        ("m.tally", f"{TRAIN} -o m.tally"),
        ("other.tally", "tallygram train held-out.txt --order 5 -o other.tally"),
        ("items.txt", "head -n 20000 held-out.txt > items.txt"),
        ("k.bin", f"{lmplz()} && {BUILD}"),
    ):
        if not (folder / name).exists():
            once(command, folder)
    return folder


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title, *columns):
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def beside(ours, peers, folder, patience=10):
    """Two cells: our time with how many times as fast we are, and both peaks."""
    *theirs, own = [measured(command, folder, patience) for command in (*peers, ours)]
    if not theirs:
        return duration(own.seconds), f"{own.peak:,.0f}"
    ratio = sum(each.seconds for each in theirs) / own.seconds
    decimals = 0 if ratio >= 100 else 1 if ratio >= 2 else 2
    return (
        f"{duration(own.seconds)}, **{ratio:,.{decimals}f}×**",
        f"{own.peak:,.0f} / {max(each.peak for each in theirs):,.0f}",
    )


def headline(work):
    heading("Two corpora", "job", "English", "peak MB", "24 languages", "peak MB")
    folders = [with_models(work, name) for name in ("22M", "languages")]
    for job, ours, peers in COMMANDS:
        if job in ("`train` to `.tally`", "`perplexity`"):
            row(job, *(cell for each in folders for cell in beside(ours, peers, each, inf)))


def commands(work):
    heading("Commands", "job", *SHOWN, "peak MB at 22M", "22M over 2.2M")
    folders = {size: with_models(work, size) for size in SIZES}
    for job, ours, peers in COMMANDS:
        cells = [beside(ours, peers, folders[size]) for size in SHOWN]
        growth = measured(ours, folders["22M"]).seconds / measured(ours, folders["2.2M"]).seconds
        row(job, *(time for time, _ in cells), cells[-1][1], f"{growth:.1f}")
    ours, theirs = ((folders["22M"] / name).stat().st_size / MB for name in ("m.tally", "k.bin"))
    print(f"\nThe 22M model takes {ours:.0f} MB, {ours / theirs:.2f}× KenLM's probing file.")


def call(name, side):
    return f"{sys.executable} {HERE / 'calls.py'} {name} {side}"


def calls(work):
    heading("Python calls", "call", *SHOWN[1:], "peak MB at 22M")
    for name, job, has_peer in CALLS:
        peers = [call(name, "peer")] * has_peer
        folders = [with_models(work, size) for size in SHOWN[1:]]
        cells = [beside(call(name, "tallygram"), peers, folder) for folder in folders]
        row(job, *(time for time, _ in cells), cells[-1][1])


def files(work):
    import tallygram

    folder = with_models(work, "22M")
    tries = {"--compact": "trie", "--bits 8": "-a 22 -q 8 -b 8 trie"}
    heading("Model files", "`convert`", "time", "MB", "perplexity", "KenLM's file", "size",
            "`perplexity`", "anonymous MB")  # fmt: skip
    for options in ("--compact", *(f"--bits {bits}" for bits in (16, 12, 10, 8, 6, 5, 4))):
        made = once(f"tallygram convert m.tally small.tally {options}", folder)
        size = (small := folder / "small.tally").stat().st_size
        perplexity = tallygram.load(small).summarize(folder / "held-out.txt").perplexity
        cells = [""] * 4
        if kind := tries.get(options):
            if not (trie := folder / ("k.trie" if kind == "trie" else "k.q8")).exists():
                once(f"build_binary -T . {kind} k.arpa {trie.name}", folder)
            ours = f"tallygram perplexity small.tally test.txt # {options}"
            time = beside(ours, [f"query -v summary {trie.name} < test.txt"], folder)[0]
            share, memory = size / trie.stat().st_size, measured(ours, folder).anonymous
            cells = f"`{kind}`", f"**{share:.2f}×**", time, f"{memory:,.0f}"
        row(f"`{options}`", duration(made.seconds), f"{size / MB:.0f}", f"{perplexity:.3f}", *cells)
    trie, arpa = (
        median(f"tallygram convert {name} out.tally", folder) for name in ("k.trie", "k.arpa")
    )
    print(
        f"\n`convert`: the trie {duration(trie.seconds)}, its ARPA file {duration(arpa.seconds)}."
    )


def course(work):
    heading("DailyDialog", "job", "peer", "time", "peak MB")
    folder, files = inputs(work, "dailydialog"), "train_LM.txt test_LM.txt"
    row("`lab`", "NLTK and dicts", *beside("tallygram lab", [f"{PEER} lab {files}"], folder))
    for job, figure in (("a match", "675.92"), ("no match, the widest search", "777.77777")):
        row(f"`lab --check`, {job}", "", *beside(f"tallygram lab --check {figure}", [], folder))
    row("`lab --html`", "", *beside("tallygram lab --html out.html", [], folder))
    grid = "tallygram compare train.txt test.txt --orders 2,3,4,5 --smoothing all"
    peers = [f"{lmplz(n)} && query -v summary k.arpa < test.txt" for n in (2, 3, 4, 5)]
    row("`compare`, 10 methods at orders 2–5", "KenLM, one method", *beside(grid, peers, folder))
    ours, theirs = (call("trigram_token", side) for side in ("tallygram", "peer"))
    row("a token under a Kneser-Ney trigram", "`nltk.lm`", *beside(ours, [theirs], folder))
    for job in ("lab", "train train.txt -o out.arpa"):
        with tempfile.TemporaryDirectory() as empty:
            cold = once(f"NUMBA_CACHE_DIR={empty} tallygram {job}", folder)
        row(f"the first `{job.split()[0]}`", "", duration(cold.seconds), f"{cold.peak:,.0f}")


def unusual(work):
    heading("Unusual inputs", "input", "`train`", "peak MB", "`perplexity`", "peak MB")
    folder = inputs(work, "unusual")
    for name, job, order, tokenizer in UNUSUAL:
        ours = f"tallygram train {name}.txt -o m.tally --order {order} --tokenizer {tokenizer}"
        can_load = order <= KENLM_MAX_ORDER
        split = "zcat -f" if tokenizer == "whitespace" else f"{TOKENIZE} {tokenizer} <"
        # The comments keep measurements of different models apart.
        count = lmplz(order, text=f"<({split} {name}.txt)")
        trained = beside(ours, [count, *[f"{BUILD} # {job}"] * can_load], folder)
        query = [f"{split} {name}.test | query -v summary k.bin"] * can_load
        scored = beside(f"tallygram perplexity m.tally {name}.test # {job}", query, folder)
        row(job, *trained, *scored)


def scale(work):
    heading("Memory budgets", "job", "time", "anonymous MB", "disk MB")
    usual, tenfold = inputs(work, "22M"), inputs(work, "tenfold")
    peers = [lmplz(memory="600M"), BUILD]
    for job, folder, options, peer in (
        ("22M, `--memory 600M`", usual, "--memory 600M -o out.tally", peers),
        ("22M, `--memory 600M`, to ARPA", usual, "--memory 600M -o out.arpa", peers[:1]),
        ("22M, `--memory 2G`", usual, "--memory 2G -o out.tally", []),
        ("220M, `--memory 2G`", tenfold, "--memory 2G -o out.tally", []),
    ):
        command = f"{TRAIN} {options}"
        time, result = beside(command, peer, folder)[0], measured(command, folder)
        row(job, time, f"{result.anonymous:,.0f}", f"{result.disk:,.0f}")
    for job, arguments in (
        ("`convert` from ARPA", "convert k.arpa out.tally"),
        ("`prune`", "prune m.tally -o out.tally --threshold 1e-7"),
        ("`mix`", "mix m.tally other.tally -o out.tally --weights 0.7,0.3"),
    ):
        result = measured(f"tallygram {arguments} --memory 600M", with_models(work, "22M"))
        cells = duration(result.seconds), f"{result.anonymous:,.0f}", f"{result.disk:,.0f}"
        row(f"{job}, 22M, `--memory 600M`", *cells)
    for job, copies in (("32M words of JSON Lines, scored", 1), ("320M words", 10)):
        command = f"tallygram score m.tally {'test.jsonl ' * copies} --per document"
        result = measured(command, with_models(work, "22M"))
        row(job, duration(result.seconds), f"{result.anonymous:,.0f}", 0)


def billion(work):
    heading("A billion words", "job", "time", "anonymous MB", "disk MB")
    folder, held_out = inputs(work, "billion"), inputs(work, "22M") / "test.txt"
    for job, command in (
        ("`train`, `--memory 4G`", f"{TRAIN} --memory 4G -o m.tally"),
        ("`perplexity` of 30M words", f"tallygram perplexity m.tally {held_out}"),
    ):
        result = once(command, folder)
        row(job, duration(result.seconds), f"{result.anonymous:,.0f}", f"{result.disk:,.0f}")
    subprocess.run(["tallygram", "info", folder / "m.tally"], check=True)
    (folder / "m.tally").unlink()


def cluster(work):
    from tallygram.runtime.cluster import connect

    heading("Dask", "job", "one worker", "two workers", "gain")
    folder, times = with_models(work, "22M"), {}
    jobs = {
        "`train`, 22M words": f"{TRAIN} -o out.tally",
        "`score --per document`, 32M words": DOCUMENTS,
        "the same, 160M words": DOCUMENTS + " test.jsonl" * 4,
    }
    for workers in (1, 2):
        with connect("local", workers) as client:
            for job, command in jobs.items():
                command += f" --scheduler {client.scheduler.address}"
                times[job, workers] = median(command, folder, patience=30).seconds
    for job in jobs:
        one, two = times[job, 1], times[job, 2]
        row(job, duration(one), duration(two), f"{one / two:.2f}×")


def pruning(work):
    import tallygram
    from tallygram.model.operations.histories import chain_rule_histories
    from tallygram.model.operations.pruning import Limits, prune
    from tallygram.runtime.resources import Resources

    heading("Pruning", "`--prune`", "n-grams", "by count", "by entropy", "with the usual weights")
    folder = with_models(work, "22M")
    whole = tallygram.load(folder / "m.tally")

    def perplexity(model):
        return f"{model.summarize(folder / 'held-out.txt').perplexity:.2f}"

    row("none", f"{sum(whole.info()['counts']):,}", *[perplexity(whole)] * 3)
    for thresholds in ([0, 0, 0, 1], [0, 0, 1], [0, 1], [0, 3], [0, 10]):
        counted = tallygram.train(folder / "train.txt", 5, prune=thresholds)
        size = sum(counted.info()["counts"])
        limits, workspace = Limits(max_ngrams=size), Resources().workspace()
        usual = prune(whole._model, limits, workspace, histories=chain_rule_histories)
        models = counted, whole.prune(max_ngrams=size), tallygram.LanguageModel(usual)
        row(",".join(map(str, thresholds)), f"{size:,}", *map(perplexity, models))


SECTIONS = {
    f.__name__: f
    for f in (headline, commands, calls, files, course, unusual, scale, billion, cluster, pruning)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder with room for 50 GB")
    parser.add_argument("sections", nargs="*", metavar="section", help=", ".join(SECTIONS))
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(SECTIONS)}")
    options.work.mkdir(parents=True, exist_ok=True)
    for section in options.sections or SECTIONS:
        SECTIONS[section](options.work.resolve())
