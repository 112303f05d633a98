"""The Python API, called as a newcomer would guess."""

import doctest
import inspect
import re
import shutil
import typing

import numpy as np
import pytest
from texts import markov_text

import tallygram
from tallygram.lab import SAMPLE_FILES

TEXTS = ["w1 w2", "w3", "w2 w9 w1"]


@pytest.fixture(scope="module")
def model():
    return tallygram.train(markov_text(300))


@pytest.fixture
def pandas():
    return pytest.importorskip("pandas")


def public_calls():
    calls = {name: getattr(tallygram, name) for name in tallygram.__all__}
    calls |= dict(inspect.getmembers(tallygram.LanguageModel))
    return [
        pytest.param(call, id=name)
        for name, call in calls.items()
        if inspect.isfunction(call) and not name.startswith("_")
    ]


@pytest.mark.parametrize("call", public_calls())
def test_a_public_call_describes_every_argument_and_its_example_runs(call, tmp_path, monkeypatch):
    names = [name for name in inspect.signature(call).parameters if name != "self"]
    assert set(names) <= typing.get_type_hints(call).keys()
    described = re.findall(r"(?m)^(\w[\w, ]*) : ", inspect.getdoc(call))
    assert sorted(", ".join(described).split(", ") if described else []) == sorted(names)

    for file in SAMPLE_FILES:
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {"tallygram": tallygram, "model": tallygram.train("train.txt")}
    example = doctest.DocTestParser().get_doctest(call.__doc__, names, call.__name__, None, None)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert result.attempted and not result.failed


def test_a_model_opens_by_its_class_and_gives_its_perplexity(model, tmp_path):
    model.save(tmp_path / "m.tally")
    opened = tallygram.LanguageModel(str(tmp_path / "m.tally"))
    assert opened.perplexity(TEXTS) == pytest.approx(10 ** (-sum(map(model.score, TEXTS)) / 9))
    assert opened.with_cache().order == 3
    with pytest.raises(TypeError, match=r"evaluate.*feild"):
        model.evaluate(TEXTS, feild="text")


def test_any_string_is_a_document(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "w1").write_text("w2")
    odd, plain = ["w1\0w2", "w1 \ud83d", "w1"], ["w1 w2", "w1 \ufffd", "w1"]
    for text, same in zip(odd, plain, strict=True):
        assert model.rank([text]) == model.rank([same, "w3"])[0]
        assert model.evaluate([text]).log10_probability == pytest.approx(model.score(text))
        assert model.score(text) == pytest.approx(model.score(same))
    for whole_corpus in (tallygram.train, tallygram.count, model.summarize):
        with pytest.raises(tallygram.TallygramError, match="these strings name files"):
            whole_corpus(["w1"])


def test_scores_keep_a_series_index(model, pandas):
    frame = pandas.DataFrame({"text": TEXTS}, index=[7, 0, 3])
    scored = frame.assign(p=model.evaluate(frame.text).to_pandas().log10_probability)
    assert scored.p.tolist() == pytest.approx(list(map(model.score, TEXTS)))


def test_a_data_frame_keeps_its_columns_and_index(model, pandas, tmp_path):
    when = pandas.to_datetime(["2020-01-01", None, "2020-01-03"])
    frame = pandas.DataFrame({"body": TEXTS, "n": [-1, 2, 3], "when": when}, index=list("xyz"))
    scored = model.table(frame, field="body", per="document").to_pandas()
    pandas.testing.assert_frame_equal(scored[frame.columns], frame, check_dtype=False)
    assert scored.log10_probability.tolist() == pytest.approx(list(map(model.score, TEXTS)))
    words = model.table(frame, field="body", per="word").to_pandas()
    assert "".join(words.index) == "xxxyyzzzz" and words.n.tolist()[:4] == [-1, -1, -1, 2]
    model.filter(frame, tmp_path / "kept.csv", field="body", keep=1)
    assert pandas.read_csv(tmp_path / "kept.csv").n.tolist() == [-1, 2, 3]


def test_arrow_tables_and_arrays_are_text(model):
    arrow = pytest.importorskip("pyarrow")
    table, expected = arrow.table({"text": TEXTS, "id": [4, 5, 6]}), model.rank(TEXTS).tolist()
    for text in (table, table["text"], arrow.array(TEXTS), table.to_batches()[0]):
        assert model.rank(text).tolist() == expected
    assert model.table(table, per="document")["id"].tolist() == [4, 5, 6]


@pytest.mark.peer
def test_a_dataset_is_text_in_its_own_order(model):
    dataset = pytest.importorskip("datasets").Dataset.from_dict({"text": TEXTS, "id": [4, 5, 6]})
    table = model.table(dataset.select([2, 0]), per="document")
    assert table["id"].tolist() == [6, 4] and table["words"].tolist() == [3, 2]


def test_a_table_behaves_as_a_data_frame(model, pandas, tmp_path):
    table = model.table(TEXTS)
    assert len(table) == 3 and "w2 w9 w1" in repr(table)
    assert pandas.DataFrame(table)["text"].tolist() == TEXTS
    table["n"] = np.array([-5, 0, -123456789012])
    table.save(tmp_path / "a.csv")
    assert pandas.read_csv(tmp_path / "a.csv")["n"].tolist() == [-5, 0, -123456789012]


def test_negative_numbers_in_a_users_column_stay_numbers(model, tmp_path):
    (tmp_path / "a.csv").write_text("text,shift\nw1,-5\n")
    model.write_scores(tmp_path / "a.csv", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8-sig").endswith(",-5\n")


def test_every_call_that_makes_rows_or_a_model_takes_an_output(model, tmp_path):
    models = {"a": model, "b": tallygram.train(TEXTS)}
    assert model.table(TEXTS, output=tmp_path / "a.tsv") is None
    assert tallygram.classify(models, TEXTS, output=tmp_path / "b.tsv") is None
    assert [(tmp_path / name).read_text().count("\n") for name in ("a.tsv", "b.tsv")] == [4, 4]
    mixed = tallygram.mix(list(models.values()), [0.5, 0.5], output=tmp_path / "m.tally")
    assert tallygram.load(tmp_path / "m.tally").score("w1") == mixed.score("w1")


@pytest.mark.parametrize("context", ["w1", ["w1"], ["<s>", "w1"], "w3 w1 w2"])
@pytest.mark.parametrize("bos", [True, False])
def test_the_calls_that_take_a_context_agree(model, context, bos):
    [best] = model.predict(context, 1, bos=bos)
    assert model.probability(best["token"], context, bos=bos) == pytest.approx(best["probability"])
    log10 = model.distribution([context], [best["token"]], bos=bos)[0, 0]
    assert 10.0**log10 == pytest.approx(best["probability"], rel=1e-5)


def test_nltks_way_to_call_score_is_refused(model):
    with pytest.raises(TypeError, match=r"probability\(word, context\)"):
        model.score("w1", ["w2"])


@pytest.mark.parametrize("blank", ["", " ", []])
def test_an_empty_sentence_has_the_probability_of_its_end(model, blank):
    assert 10 ** model.score(blank) == pytest.approx(model.probability("</s>", ["<s>"]))
    assert 10 ** model.score(blank, bos=False) == pytest.approx(model.probability("</s>"))
    assert model.score(blank, eos=False) == 0
    assert model.with_cache().score(blank) == pytest.approx(model.score(blank))


def test_every_job_says_when_most_words_are_unknown(model, tmp_path, caplog):
    (path := tmp_path / "a.txt").write_text("Der Hund schläft im Garten\n" * 3, "utf-8")
    for job in (
        lambda: model.table(path),
        lambda: model.rank(path),
        lambda: model.filter(path),
        lambda: model.filter(path, tmp_path / "out.txt", keep=0.5),
        lambda: model.filter(path, tmp_path / "out.txt", max_perplexity=9),
        lambda: tallygram.classify({"a": model, "b": model}, path),
    ):
        caplog.clear()
        job()
        assert caplog.text.count("tokens are unknown to the model") == 1


def test_an_error_quotes_the_users_own_words_unchanged(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "--order").write_text("")
    with pytest.raises(tallygram.TallygramError, match=r"^--order: empty"):
        model.perplexity("--order")
