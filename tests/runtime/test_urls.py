"""Files at URLs give what the same files give from a disk, or else an error."""

import contextvars
import gzip
import json
import lzma
import os
import pickle
import random
import re
import shlex
import shutil
import sys
import traceback
from pathlib import Path

import fsspec
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import sentencepiece
from click.testing import CliRunner
from servers import SECRET, Minio, Relay, Web, client_environment, serving
from texts import markov_text, write_lines

import tallygram
from tallygram import ctc, kenlm
from tallygram.cli import app
from tallygram.runtime import progress
from tallygram.runtime.cluster import connect
from tallygram.runtime.errors import TallygramError, without_secrets
from tallygram.runtime.files import open_input, open_output

BUCKET = "s3://bucket"
PASSWORD = "hunter2"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    train, test = markov_text(3000), markov_text(200, seed=1)
    write_lines(folder / "train.txt", train)
    write_lines(folder / "test.txt", test)
    write_lines(folder / "large.txt", markov_text(3000, seed=2) * 40)
    write_lines(folder / "words.txt", [f"w{n}" for n in range(50)])
    write_lines(folder / "map.txt", ["w1 w2 w3"])
    (folder / "test.txt.xz").write_bytes(lzma.compress((folder / "test.txt").read_bytes()))
    (folder / "train.txt.gz").write_bytes(gzip.compress((folder / "train.txt").read_bytes()))
    table = pyarrow.table({"id": range(len(test)), "text": test})
    pyarrow.parquet.write_table(table, folder / "test.parquet", row_group_size=50)
    pyarrow.parquet.write_table(pyarrow.table({"word": ["w1", "w2"]}), folder / "words.parquet")
    (folder / "crawl/a").mkdir(parents=True)
    for seed, name in enumerate(["a.jsonl", "a/b.jsonl", "c.jsonl", "d.jsonl", ".hidden.jsonl"]):
        rows = (json.dumps({"text": line}) for line in markov_text(100, seed=seed + 3))
        write_lines(folder / "crawl" / name, rows)
    write_lines(folder / "crawl/README.md", ["This is no data."])
    model = tallygram.train(train, order=3)
    for name in ("m.tally", "m.arpa", "m.arpa.gz", "m.klm"):
        model.save(folder / name)
    tallygram.train(test, order=2).save(folder / "other.tally")
    with open(folder / "pieces.model", "wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(train), model_writer=file, vocab_size=40, minloglevel=2
        )
    return folder


@pytest.fixture(scope="module")
def s3(files, tmp_path_factory):
    """A server whose bucket has the files under in/."""
    if shutil.which("minio") is None:
        pytest.skip("minio is not on PATH")
    minio = Minio(str(tmp_path_factory.mktemp("minio")))
    try:
        with serving(Relay(minio)) as relay, pytest.MonkeyPatch.context() as patch:
            for name, value in client_environment(relay.server_address[1]).items():
                patch.setenv(name, value)
            fsspec.get_filesystem_class("s3").clear_instance_cache()
            relay.store = fsspec.filesystem("s3", use_listings_cache=False)
            relay.store.mkdir(BUCKET)
            for name, data in contents(files).items():
                relay.store.pipe(f"{BUCKET}/in/{name}", data)
            yield relay
    finally:
        minio.stop()


@pytest.fixture
def web(files, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(Web(files)) as server:
        yield server


@pytest.fixture(scope="module")
def client(s3):
    """Its workers start after the server's address is in the environment."""
    with connect("local", 2) as connected:
        yield connected


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TALLYGRAM_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


def contents(folder):
    """The bytes of each file below a folder or a URL."""
    store, path = fsspec.url_to_fs(str(folder), use_listings_cache=False)
    return {name[len(path) + 1 :]: store.cat_file(name) for name in store.find(path)}


def results(folder):
    return {name: data for name, data in contents(folder).items() if ".tallygram" not in name}


def downloads(server, below=""):
    return [each for each in server.requests if each.startswith(f"GET /{below}")]


def run(command, source, target):
    """What a command prints and writes, less the names of its folders."""
    source, target = (str(each).replace(os.sep, "/") for each in (source, target))
    if "://" not in target:
        os.makedirs(target)
    arguments = [part.replace("IN", source).replace("OUT", target) for part in shlex.split(command)]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output

    def unnamed(data):
        for folder, mark in (source, b"IN"), (target, b"OUT"):
            data = re.sub(re.escape(folder).replace("/", r"[/\\]+").encode(), mark, data)
        # Windows' paths have backslashes, which JSON doubles.
        return re.sub(rb"(IN|OUT)(\\+[\w.]+)+", lambda m: re.sub(rb"\\+", b"/", m[0]), data)

    printed = unnamed(result.stdout_bytes)
    written = {name: unnamed(data) for name, data in results(target).items()}
    assert printed or written
    return printed, written


COMMANDS = [
    "train IN/train.txt -o OUT/m.tally",
    "train IN/large.txt IN/train.txt.gz -o OUT/m.tally --order 6",
    "train IN/crawl/ -o OUT/m.arpa",
    "train IN/crawl/*.jsonl -o OUT/m.klm",
    "train IN/train.txt -o OUT/m.arpa.zst --vocabulary IN/words.txt",
    "train IN/train.txt -o OUT/m.arpa --smoothing jelinek-mercer --dev IN/test.txt.xz",
    "train IN/train.txt -o OUT/m.tally --tokenizer sentencepiece:IN/pieces.model",
    "convert IN/m.arpa.gz OUT/m.tally",
    "prune IN/m.tally -o OUT/m.arpa --max-size 40kB --vocabulary IN/words.txt",
    "mix IN/m.arpa IN/other.tally --dev IN/test.txt -o OUT/m.arpa",
    "info IN/m.klm --json",
    "perplexity IN/m.klm IN/test.parquet",
    "perplexity IN/m.tally IN/large.txt",
    "score IN/m.tally IN/test.parquet --per document -o OUT/rows.parquet",
    "score IN/m.tally IN/test.txt --per word -o OUT/rows.csv",
    "score IN/m.tally IN/crawl/ --per document",
    "score IN/m.tally IN/crawl/[a]/** --per document",
    "score IN/m.tally IN/crawl/[ac]* --per document",
    "filter IN/m.tally IN/crawl/ --keep 40% --output-dir OUT",
    "filter IN/m.tally IN/test.txt --keep 40% --against IN/other.tally -o OUT/kept.txt",
    "filter IN/m.tally IN/crawl/a.jsonl --html OUT/page.html --json",
    "classify IN/crawl/a.jsonl --model IN/m.tally --model IN/other.tally",
    "restore IN/m.tally IN/test.txt --map IN/map.txt",
    "predict IN/m.arpa w1",
    "generate IN/m.tally --seed 1",
    "count IN/train.txt --phrases IN/words.parquet -o OUT/counts.tsv",
    "overlap IN/crawl/c.jsonl IN/crawl/ --length 4 --output-dir OUT --json",
    "explain IN/m.tally 'w1 w2'",
    "explain IN/train.txt 'w1 w2'",
    "lab IN/train.txt IN/test.txt --sentences OUT/rows.csv --check 50 --json",
    "compare --models IN/m.tally IN/other.tally --test IN/test.txt --json",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_bucket_gives_and_gets_the_same_bytes_as_a_disk(command, files, s3, tmp_path):
    target = f"{BUCKET}/{COMMANDS.index(command)}"
    assert run(command, f"{BUCKET}/in", target) == run(command, files, tmp_path / "out")
    assert {*os.listdir()} <= {"out", "cache"}


@pytest.mark.parametrize("command", [each for each in COMMANDS if "[" not in each])
def test_a_web_server_gives_the_same_bytes_as_a_disk(command, files, web, tmp_path):
    assert run(command, web.url, tmp_path / "web") == run(command, files, tmp_path / "out")


def test_each_driver_serves_a_whole_job(files, s3, web, cli, tmp_path):
    cli("train", f"{web.url}/train.txt.gz", "--order", 3, "-o", f"{BUCKET}/job/m.tally")
    job = ["filter", f"{BUCKET}/job/m.tally", f"{BUCKET}/in/crawl/*.jsonl", "--keep", "40%"]
    cli(*job, "--output-dir", f"{BUCKET}/job/kept")
    assert "3 of 3 inputs were finished" in cli(*job, "--output-dir", f"{BUCKET}/job/kept").stderr
    cli("filter", files / "m.tally", files / "crawl/*.jsonl", "--keep", "40%", "--output-dir", "k")
    assert results(f"{BUCKET}/job/kept") == results(tmp_path / "k")


def test_a_report_is_uploaded(s3):
    texts = f"{BUCKET}/in/train.txt", f"{BUCKET}/in/test.txt"
    tallygram.compare(*texts, orders=[1, 2], smoothing=["add-one"], html=f"{BUCKET}/page.html")
    assert s3.store.cat(f"{BUCKET}/page.html").rstrip().endswith(b"</html>")


def test_a_model_too_large_to_hold_twice_is_uploaded(s3, tmp_path):
    text = markov_text(30_000, words=30_000)
    models = [tallygram.train(text, order=5, output=to) for to in (f"{BUCKET}/l.tally", "l.tally")]
    assert s3.store.cat(f"{BUCKET}/l.tally") == Path("l.tally").read_bytes()
    assert models[0].score("w1 w2") == models[1].score("w1 w2")


@pytest.fixture(params=["threads", pytest.param("dask", marks=pytest.mark.dask)])
def workers(request, s3):
    is_dask = request.param == "dask"
    return {"client": request.getfixturevalue("client")} if is_dask else {"threads": 2}


def test_workers_train_the_same_model(files, s3, workers):
    names = ["crawl", "large.txt", "test.parquet"]
    tallygram.train([files / name for name in names], output="m.arpa")
    tallygram.train([Path(f"{BUCKET}/in/{n}") for n in names], output=f"{BUCKET}/m.arpa", **workers)
    assert s3.store.cat(f"{BUCKET}/m.arpa") == Path("m.arpa").read_bytes()


@pytest.mark.parametrize("rule", [{"keep": "40%"}, {"max_perplexity": 60}])
def test_a_rerun_downloads_only_unfinished_inputs(files, s3, workers, rule, tmp_path, caplog):
    model, folder = tallygram.load(f"{BUCKET}/in/m.tally"), f"{BUCKET}/{tmp_path.name}"
    model.filter(files / "crawl", output_dir="kept", **rule)
    model.filter(f"{BUCKET}/in/crawl", output_dir=folder, **rule, **workers)
    assert results(folder) == results(tmp_path / "kept")

    s3.store.rm_file(f"{folder}/c.jsonl")
    s3.requests.clear()
    model.filter(f"{BUCKET}/in/crawl", output_dir=folder, **rule, **workers)
    assert set(downloads(s3, "bucket/in/")) == {"GET /bucket/in/crawl/c.jsonl"}
    assert results(folder) == results(tmp_path / "kept")
    assert "cannot see" not in caplog.text
    assert not any(SECRET.encode() in data for data in contents(folder).values())


def test_a_clusters_workers_open_their_own_files(s3, client, files, monkeypatch):
    model = tallygram.load(files / "m.tally")
    expected = model.perplexity([files / f"crawl/{name}.jsonl" for name in "acd"] * 2)
    monkeypatch.delattr("tallygram.runtime.files.remote.Download")  # in this process alone
    urls = [Path(f"{BUCKET}/in/crawl/{name}.jsonl") for name in "acd"] * 2
    assert model.summarize(urls, client=client).perplexity == pytest.approx(expected)


def test_workers_that_write_to_a_bucket_need_no_shared_folder(s3, client, files, monkeypatch):
    monkeypatch.setattr("tallygram.runtime.depot.Depot.path", lambda *_: "/on/another/machine")
    model, how = tallygram.load(files / "m.tally"), {"max_perplexity": 60}
    model.filter(f"{BUCKET}/in/crawl", output_dir=f"{BUCKET}/apart", client=client, **how)
    assert len(results(f"{BUCKET}/apart")) == 4


def test_a_job_resumes_after_the_server_died_in_a_read(files, s3, workers, tmp_path):
    model, folder = tallygram.load(files / "m.tally"), f"{BUCKET}/{tmp_path.name}"
    names, how = ["test.txt", "large.txt"], {"max_perplexity": 60, **workers}
    urls = [Path(f"{BUCKET}/in/{name}") for name in names]
    with s3.stopping_after(1_000_000), pytest.raises(TallygramError, match=r"in/large\.txt"):
        model.filter(urls, output_dir=folder, **how)
    assert list(results(folder)) == ["test.txt"]
    model.filter(urls, output_dir=folder, **how)
    model.filter([files / name for name in names], output_dir="kept", **how)
    assert results(folder) == results(tmp_path / "kept")


@pytest.mark.parametrize("size", [4 << 20, 110 << 20], ids=["one request", "several parts"])
def test_an_object_stays_as_it_was_if_the_server_dies_in_a_write(s3, size):
    s3.store.pipe(url := f"{BUCKET}/written.txt", b"earlier")
    with (
        s3.stopping_after(size * 0.7),
        pytest.raises(TallygramError, match=r"written\.txt"),
        open_output(url) as stream,
    ):
        stream.write(random.Random(0).randbytes(1 << 20) * (size >> 20))
    assert s3.store.cat(url) == b"earlier"


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("s3://missing/m.tally", "s3://missing"),
        (f"{BUCKET}/in/train.txt/", "must end in"),
        (f"{BUCKET}/data.bin", "is not a model"),
        (f"s3://key:{PASSWORD}/more@bucket/m.tally", "in the environment"),
    ],
)
def test_an_output_is_refused_before_the_text_is_read(s3, output, message):
    s3.store.pipe(f"{BUCKET}/data.bin", b"something else")
    s3.requests.clear()
    with pytest.raises((TallygramError, FileNotFoundError), match=message) as caught:
        tallygram.train(f"{BUCKET}/in/train.txt", output=output)
    assert PASSWORD not in str(caught.value)
    assert not downloads(s3, "bucket/in/")


def test_an_input_is_not_replaced(s3, files):
    model = tallygram.load(files / "m.tally")
    with pytest.raises(TallygramError, match="also an input"):
        model.filter(f"{BUCKET}/in/t*.txt", keep="40%", output=Path(f"{BUCKET}/in/test.txt"))
    with pytest.raises(TallygramError, match="within the input"):
        model.filter(f"{BUCKET}/in/crawl", keep="40%", output_dir=f"{BUCKET}/in/crawl/kept")


def test_a_folder_is_no_empty_list(s3):
    with pytest.raises(TallygramError, match="is a folder"):
        tallygram.count(["w1"], phrases=f"{BUCKET}/in/crawl")


def test_an_object_that_changes_while_it_is_read_is_an_error(s3, monkeypatch):
    monkeypatch.setattr("tallygram.runtime.files.remote._REQUEST_BYTES", 1 << 20)
    s3.store.pipe(url := f"{BUCKET}/changing.txt", b"a\n" * (3 << 20))
    with open_input(url) as source:
        s3.store.pipe(url, b"b\n" * (3 << 20))
        with pytest.raises(TallygramError, match=r"changing\.txt"):
            source.read(6 << 20)


def test_wrong_credentials_are_reported_and_not_shown(s3, cli, files):
    wrong = {**os.environ, "AWS_SECRET_ACCESS_KEY": PASSWORD}
    for text, model in (f"{BUCKET}/in/test.txt", "m.arpa"), ("-", f"{BUCKET}/in/m.arpa"):
        message = cli("train", text, "-o", model, env=wrong, input="", status=1).stderr
        assert f"{BUCKET}/in" in message
        assert PASSWORD not in message


def test_a_public_bucket_that_cannot_be_listed_is_read_without_credentials(s3, cli):
    s3.store.mkdir("public")
    s3.store.pipe("public/a.txt", b"one two\n")
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    rule["Resource"] = "arn:aws:s3:::public/*"
    policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    s3.store.call_s3("put_bucket_policy", Bucket="public", Policy=policy)
    anonymous = {**os.environ, "AWS_SECRET_ACCESS_KEY": "wrong", "FSSPEC_S3_ANON": "true"}
    assert "one two" in cli("count", "s3://public/a.txt", "--order", 2, env=anonymous).stdout


def test_a_signed_address_is_read(s3, files):
    model = tallygram.load(s3.store.url(f"{BUCKET}/in/m.arpa.gz"))
    signed = s3.store.url(f"{BUCKET}/in/test.parquet")
    assert model.perplexity(signed) == model.perplexity(files / "test.txt")


def test_a_model_is_downloaded_once_for_each_version(s3, files):
    for name, order in ("m.tally", 3), ("other.tally", 2):
        s3.store.pipe(url := f"{BUCKET}/latest.tally", (files / name).read_bytes())
        s3.requests.clear()
        assert [tallygram.load(url).order, tallygram.load(url).order] == [order, order]
        assert downloads(s3, "bucket/") == ["GET /bucket/latest.tally"]


def test_a_download_reports_its_progress(web, files):
    reports, size = [], (files / "m.tally").stat().st_size
    context = contextvars.copy_context()
    context.run(progress.listener.set, lambda *report: reports.append(report))
    context.run(tallygram.load, f"{web.url}/m.tally")
    assert ("Downloading m.tally", size, size) in reports


def test_a_model_with_no_known_version_is_downloaded_each_time(web):
    web.left_out = {"Last-Modified"}
    tallygram.load(f"{web.url}/m.tally")
    tallygram.load(f"{web.url}/m.tally")
    assert len(downloads(web)) == 2


@pytest.mark.parametrize("left_out", [set(), {"GET Content-Length"}])
def test_a_short_transfer_is_no_shorter_corpus_and_no_cached_model(web, files, cache, left_out):
    web.most_bytes, web.left_out = 3000, left_out
    with pytest.raises(TallygramError, match=r"train\.txt"):
        tallygram.train(f"{web.url}/train.txt")
    with pytest.raises(TallygramError, match=r"m\.arpa"):
        tallygram.load(f"{web.url}/m.arpa")
    assert not contents(cache)
    web.most_bytes = None
    tallygram.load(f"{web.url}/m.arpa")
    assert list(contents(cache).values()) == [(files / "m.arpa").read_bytes()]


def test_a_gzip_file_may_be_served_as_an_encoding(web, files):
    web.encoding, model = "gzip", tallygram.load(files / "m.tally")
    assert model.perplexity(f"{web.url}/train.txt.gz") == model.perplexity(files / "train.txt")


def test_passwords_and_signatures_are_in_no_message_row_or_record(web, cli, tmp_path):
    def url(name):
        return f"{web.url}/{name}?token={PASSWORD}".replace("//", f"//me:{PASSWORD}@")

    model, text = url("m.tally"), url("test.txt")
    runs = [
        cli("score", model, text, url("train.txt.gz"), "--output-dir", "out"),
        cli("score", model, text, "--per", "file"),
        cli("info", model, "--json"),
        cli("train", text, "-o", "m.tally"),
        cli("lab", url("train.txt"), text, "--html", "lab.html"),
        cli(
            "compare",
            "--models",
            model,
            url("m.arpa"),
            "--test",
            text,
            "--html",
            "page.html",
            "--json",
        ),
        cli("perplexity", model, url("missing.txt"), status=1),
        cli("perplexity", model, text.replace("http", "ftp").partition("?")[0], status=1),
        cli("info", model, text, status=2),
        cli("train", text, "-o", url("m.tally"), status=2),
        wrong := cli("info", text, status=1),
    ]
    assert f"{web.url}/test.txt is not a model" in wrong.stderr
    assert PASSWORD not in "".join(each.stdout + each.stderr for each in runs)
    assert PASSWORD not in repr(contents(tmp_path))
    for missing in url("missing.txt"), Path(url("missing.txt")):
        with pytest.raises(FileNotFoundError, match="404") as caught:
            tallygram.train(missing)
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at https://me:p@ss@host/a.txt?sig=1: gone", "at https://host/a.txt: gone"),
        ("https:/me:pass@host/a.txt?sig=1", "https:/host/a.txt"),
        ("s3://KEY:a/b+c@bucket/a.txt", "s3://bucket/a.txt"),
        ("http://host:80/a@b.txt", "http://host:80/a@b.txt"),
        ("hf://gpt2@main/merges.txt", "hf://gpt2@main/merges.txt"),
    ],
)
def test_only_secrets_are_left_out(text, shown):
    assert without_secrets(text) == shown


@pytest.mark.parametrize(
    ("url", "package"),
    [("s3://b/a", "s3fs"), ("gs://b/a", "gcsfs"), ("hf://a/b/c", "huggingface_hub")],
)
def test_a_missing_driver_is_named(url, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    for call in tallygram.train, tallygram.load:
        with pytest.raises(TallygramError, match=f"pip install {package}"):
            call(url)


def test_only_what_the_user_names_is_fetched(web, files):
    tokenizer, other = f"sentencepiece:{web.url}/pieces.model", f"{web.url}/test.txt"
    tallygram.train([other], order=1, output="urls.arpa")  # In a list, it is a sentence.
    tallygram.train(files / "test.txt", tokenizer=tokenizer, output="m.tally")
    assert {each.split()[1] for each in web.requests} == {"/pieces.model"}
    web.requests.clear()
    tallygram.load("m.tally").score(other)
    tallygram.load("urls.arpa").score(other)
    assert not web.requests


def test_kenlm_and_the_decoder_take_a_url(web, files, tmp_path):
    url, own = f"{web.url}/m.arpa", kenlm.Model(files / "m.arpa")
    assert pickle.loads(pickle.dumps(kenlm.Model(url))).score("w1 w2") == own.score("w1 w2")
    labels, logits = ["", " ", *"w0123456789"], np.random.default_rng(0).normal(size=(20, 13))
    decoder = ctc.build_ctcdecoder(labels, url)
    assert decoder.decode(logits) == ctc.build_ctcdecoder(labels, own).decode(logits)
    decoder.save_to_dir(tmp_path / "saved")
    assert (files / "m.arpa").read_bytes() in contents(tmp_path / "saved").values()
    with pytest.raises(TallygramError, match="on a disk"):
        decoder.save_to_dir(f"{web.url}/saved")


@pytest.mark.hf
def test_files_come_from_a_repository_on_the_hub(shared):
    """It needs a connection, so like the tests of shared data it runs only where CI does."""
    repository = "hf://openai-community/gpt2"
    model = tallygram.train(["Hello world"], order=1, tokenizer=f"{repository}/tokenizer.json")
    assert list(model.table(["Hello world"], per="token")["token"]) == ["Hello", "Ġworld", "</s>"]
    # A line with the version, and then 50,000 merges of two pieces each.
    merges = tallygram.train(f"{repository}/merges.*", order=1)
    assert merges.summarize(f"{repository}/merges.txt").words == 100_002
