"""The HTML page stands alone, and users' text in it stays text."""

import base64
import os
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from texts import markov_text, write_lines

import tallygram
from tallygram import lab

HOSTILE = ["<script>alert(1)</script>", "$x$", '"><img/src=//example.com/x>', "{{7*7}}", "你好"]


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, text):
        self.texts.append(text.strip())


@pytest.fixture(params=["compare", "saved", "lab"])
def page(request, tmp_path):
    name = "train.txt" if os.name == "nt" else "<b>train.txt"  # Windows forbids "<".
    train = write_lines(tmp_path / name, markov_text(400) + HOSTILE)
    test, html = [*HOSTILE, "w1 w7"], tmp_path / "report.html"
    if request.param == "compare":
        tallygram.compare(train, test, html=html)
    elif request.param == "saved":
        models = {f"<b>order {n}": tallygram.train(train, n) for n in (1, 2)}
        tallygram.compare(models=models, test=test, html=html)
    else:
        lab.run(train, test, tokenizer="whitespace", html=html)
    return Parsed(html.read_text("utf-8"))


def test_users_text_stays_text(page):
    assert set(HOSTILE) <= set(page.texts)
    assert not {"script", "img", "b"} & set(page.tags)


def test_nothing_is_fetched_and_each_figure_can_be_saved(page):
    assert all(link.startswith("data:") for link in page.links)
    saved = [link.partition("base64,")[2] for link in page.links if "svg" in link[:20]]
    assert len(saved) == page.tags.count("figure") >= 2
    for drawing in saved:
        assert ElementTree.fromstring(base64.b64decode(drawing)).tag.endswith("}svg")


def test_jupyter_shows_tables_with_text_escaped():
    models = {name: tallygram.train(["a b"], 2) for name in HOSTILE[:2]}
    model = tallygram.train(HOSTILE)
    for result in (tallygram.compare(models=models, test=["a", "b"]), model.table(HOSTILE)):
        shown = Parsed(result._repr_html_())
        assert "table" in shown.tags
        assert "script" not in shown.tags
        assert HOSTILE[0] in shown.texts


def test_the_labs_report_resamples_dialogues_and_not_their_sentences(tmp_path):
    test = ["a b __eou__ b a __eou__ ...", "a __eou__ b"]
    lab.run(["a b", "b b a"], test, html=tmp_path / "report.html")
    assert "4 sentences in 2 lines" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("job", ["lab", "compare", "saved"])
def test_a_report_names_files_without_their_folders(job, tmp_path):
    home, html = tmp_path / "student-name", tmp_path / "report.html"
    (home / "older").mkdir(parents=True)
    train, test, dev = (
        write_lines(home / f"{name}.txt", markov_text(80, seed))
        for seed, name in enumerate(["train", "test", "dev"])
    )
    if job == "lab":
        lab.run(train, test, html=html)
        shown = ["train.txt: ", "test.txt: "]
    elif job == "compare":
        result = tallygram.compare(train, test, 2, "add-k", dev=dev, html=html)
        assert result.figures["train"] == str(train)
        shown = ["train.txt: ", "test.txt: ", "on dev.txt"]
    else:
        paths = [home / "m.tally", home / "older" / "m.tally", home / "other.tally"]
        for order, path in enumerate(paths, 1):
            tallygram.train(train, order, output=path)
        result = tallygram.compare(models=paths, test=test, html=html)
        assert [row["name"] for row in result.models] == list(map(str, paths))
        shown = ["m.tally (1)", "m.tally (2)", "other.tally: "]
    page = html.read_text("utf-8")
    assert "student-name" not in page
    assert all(name in page for name in shown)
