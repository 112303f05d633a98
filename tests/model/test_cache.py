"""The cache: a true distribution that sees only the document so far."""

import json
import math
import pickle
import random

import numpy as np
import pytest

import tallygram
from tallygram.model.cache.votes import AGES, REACH, VOTES
from tallygram.model.cache.weights import COEFFICIENTS

WORDS = [f"w{n}" for n in range(60)]


def prose(sentences, seed, words=WORDS):
    choose, weights = random.Random(seed), [1 / n for n in range(1, len(words) + 1)]
    return [
        " ".join(choose.choices(words, weights, k=choose.randint(1, 9))) for _ in range(sentences)
    ]


def on_a_topic(sentences, seed):
    """Rare words are frequent here, and some words are unknown."""
    return prose(sentences, seed, ["w0", "w50", "new", "w51", "w52", "other", *WORDS])


@pytest.fixture(scope="module")
def model():
    return tallygram.train(prose(600, 0), 3)


def bits(model, text, **how):
    return np.array(model.table(text, per="token", cache=True, **how)["surprisal_bits"])


def written(path, lines):
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def tokens_of(lines):
    return [token for line in lines for token in ("<s>", *line.split(), "</s>")]


def reference(model, lines):
    """Each token's probability, by looking back over the document."""
    rows = model.table(lines, per="token")
    own = zip(rows["surprisal_bits"], rows["matched_order"], strict=True)
    tokens = [token if token in model else "<unk>" for token in tokens_of(lines)]
    base = [(0, 1) if token == "<s>" else next(own) for token in tokens]
    kinds = [(), (1,), (1, 2), (1, 2, 3), (2,)]
    credits = {kind: [] for kind in kinds}

    def context(i, kind):
        is_within = (
            i >= max(kind, default=0) and "<s>" not in tokens[i + 1 - max(kind, default=0) : i + 1]
        )
        return [tokens[i - back] for back in kind] if is_within else None

    for i in (i for i, token in enumerate(tokens) if token != "<s>"):
        mass, total = (p := 2 ** -base[i][0]), 1
        for kind, row in zip(kinds, COEFFICIENTS.tolist(), strict=True):
            votes = {}
            for j in range(i if context(i, kind) is not None else 0):
                if tokens[j] not in ("<s>", "<unk>") and context(j, kind) == context(i, kind):
                    vote = next(v for age, v in zip(AGES, VOTES, strict=True) if i - j <= age)
                    votes[tokens[j]] = votes.get(tokens[j], 0) + vote
            if not votes:
                continue
            share = votes.get(tokens[i], 0) / sum(votes.values())
            past = [[c for j, c in credits[kind] if i - j <= span] for span in (2048, 64)]
            figures = [math.e, sum(votes.values()) / VOTES[0], len(votes)]
            figures += [(10 * sum(each) + 10) / (len(each) + 10) for each in past]
            last_score, last_order = max(-7, -base[i - 1][0] * math.log10(2)), int(base[i - 1][1])
            cues = [
                *map(math.log, figures),
                last_score,
                math.log(last_order),
                tokens[i - 1] == "<s>",
            ]
            weight = math.exp(sum(a * b for a, b in zip(row, cues, strict=True)))
            mass, total = mass + weight * share, total + weight
            credits[kind].append((i, share / (share + 9 * p)))
        yield mass / total


def test_a_plain_reference_agrees(model):
    lines = on_a_topic(30, 1)
    expected = list(reference(model, lines))
    assert 2 ** -bits(model, ["\n".join(lines)]) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("smoothing", ["kneser-ney", "katz", "add-one"])
def test_distributions_sum_to_one_and_equal_the_scores(smoothing):
    model, lines = tallygram.train(prose(300, 0), 3, smoothing), on_a_topic(8, 2)
    cached, tokens = model.with_cache(), tokens_of(lines)
    places = [i for i, token in enumerate(tokens) if token != "<s>"]
    rows = 10.0 ** cached.distribution([tokens[:i] for i in places]).astype(float)
    assert rows.sum(axis=1) == pytest.approx(1, abs=1e-5)
    columns = [cached.vocabulary.index(tokens[i]) if tokens[i] in model else 0 for i in places]
    expected = 2 ** -bits(model, ["\n".join(lines)])
    assert rows[range(len(places)), columns] == pytest.approx(expected, rel=1e-5)
    assert [cached.probability(tokens[i], tokens[:i]) for i in places] == pytest.approx(expected)


def test_a_context_longer_than_the_reach_gives_the_files_score(model, tmp_path):
    lines = on_a_topic(REACH // 4, 3)
    *context, last = tokens_of(lines)
    expected = 2 ** -bits(model, written(tmp_path / "t.txt", lines))[-1]
    assert model.with_cache().probability(last, context) == pytest.approx(expected, rel=1e-12)
    assert (10.0 ** model.with_cache().distribution([context])).sum() == pytest.approx(1, abs=1e-5)


def test_later_text_never_changes_an_earlier_score(model):
    start = on_a_topic(40, 4)
    alone = bits(model, ["\n".join(start)])
    for seed in (5, 6):
        longer = bits(model, ["\n".join(start + on_a_topic(40, seed))])
        assert longer[: len(alone)].tolist() == alone.tolist()


@pytest.mark.parametrize("size", [3000, 100_000])
def test_blocks_and_threads_change_no_bit(model, tmp_path, monkeypatch, size):
    lines = on_a_topic(9000, 7)
    lines[5000:5000] = [" " * 50] * 200  # blocks without a token
    path = written(tmp_path / "t.txt", lines)

    def figures(**how):
        fragments = model.evaluate(path, cache=True, bos=False, eos=False, **how)
        return bits(model, path, **how).tolist(), fragments.log10_probabilities.tolist()

    whole, perplexity = figures(threads=1), model.summarize(path, cache=True).perplexity
    for module in ("text.blocks", "rows.reading.readers"):
        monkeypatch.setattr(f"tallygram.{module}.BLOCK_BYTES", size)
    assert figures(threads=3) == whole
    compared = tallygram.compare(models=[model, model.with_cache()], test=path).to_dict()
    assert compared["models"][1]["perplexity"] == pytest.approx(perplexity)


def test_a_document_is_an_item_a_row_or_a_file(model, tmp_path):
    texts = ["\n".join(on_a_topic(20, seed)) for seed in (8, 9)]
    alone = [model.with_cache().score(text) for text in texts]
    table = written(tmp_path / "t.jsonl", [json.dumps({"text": text}) for text in texts])
    files = [written(tmp_path / f"{n}.txt", [text]) for n, text in enumerate(texts)]
    for text, per in ((texts, "document"), (table, "document"), (files, "file")):
        assert model.table(text, per=per, cache=True)["log10_probability"] == pytest.approx(alone)
    assert alone[0] > model.score(texts[0])


def test_repeating_an_unknown_word_gains_nothing(model):
    same, different = "w1 " + "qq " * 50, "w1 " + " ".join(f"q{n}" for n in range(50))
    plain = np.array(model.table([same], per="token")["surprisal_bits"])
    for text in (same, different, "w1 " + "<unk> " * 50):
        assert (bits(model, [text]) >= plain).all()


def test_the_bits_of_all_short_strings_are_a_code():
    model = tallygram.train(["a b", "b a a", "a c"], 2, min_count=2)
    texts = layer = ["a", "b", "c"]
    for _ in range(6):
        texts = texts + (layer := [f"{text} {word}" for text in layer for word in "abc"])
    per_byte = model.evaluate(texts, cache=True).bits_per_bytes
    assert 0.2 < np.sum(2.0 ** -(per_byte * [len(text) + 1 for text in texts])) <= 1


def test_it_hardly_hurts_where_a_document_has_no_topic(model, tmp_path):
    lines = prose(1000, 10)
    for text in (lines, written(tmp_path / "t.txt", lines)):
        assert (
            model.summarize(text, cache=True).perplexity < 1.03 * model.summarize(text).perplexity
        )


def test_earlier_sentences_steer_predictions_and_samples(model):
    context, cached = "w3 w55 w56\n" * 6 + "w3", pickle.loads(pickle.dumps(model.with_cache()))
    assert model.predict(context, 1, cache=True)[0]["token"] == "w55"
    assert model.predict(context) == model.predict("w3")
    assert cached.generate(prompt=context, top_k=1) == ["w3 w55 w56"]


def test_classify_takes_each_line_on_its_own(model, tmp_path):
    models = {
        "plain": model.with_cache(),
        "topic": tallygram.train(on_a_topic(300, 11)).with_cache(),
    }
    lines = on_a_topic(20, 12)
    found = tallygram.classify(models, written(tmp_path / "t.txt", lines))["margin_bits"]
    assert list(found) == list(tallygram.classify(models, lines)["margin_bits"])


def test_what_cannot_take_a_cache_says_why(model):
    for call in (
        lambda: model.rank(["w1"], cache=True),
        lambda: model.rank(["w1"], against=model.with_cache()),
        lambda: model.with_cache().filter(["w1"]),
    ):
        with pytest.raises(tallygram.OptionError, match="repeating itself"):
            call()
    with pytest.raises(tallygram.OptionError, match="needs a backoff model"):
        model.table(["w1"], per="token", entropy=True, cache=True)
    with pytest.raises(tallygram.TallygramError, match="not probabilities"):
        tallygram.train(["a b"], 2, "stupid-backoff").with_cache()


def test_the_command_line_gives_the_same_figure(model, tmp_path, cli):
    model.save(tmp_path / "m.arpa")
    path = written(tmp_path / "t.txt", on_a_topic(50, 13))
    found = json.loads(cli("perplexity", "m.arpa", "t.txt", "--cache", "--json").stdout)
    assert found["perplexity"] == pytest.approx(model.summarize(path, cache=True).perplexity)
