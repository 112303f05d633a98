"""Generated corpora, and checks that hold for any model."""

import contextlib
import random

import pytest
import xxhash
from hypothesis import strategies as st

import tallygram
from tallygram.model.stores.walk import listings
from tallygram.runtime.depot import Depot

WORDS = ["a", "b", "c", "d", "a-rather-long-word", "<unk>"]

small_corpora = st.lists(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=7), min_size=1, max_size=25
)


def markov_text(sentences, seed=0, words=300):
    """Sentences with Zipf's frequencies, in which a word depends on the one before."""
    generator, lines = random.Random(seed), []
    for _ in range(sentences):
        word, line = 0, []
        for _ in range(generator.randint(1, 12)):
            rank = int(words ** generator.random())
            word = rank if generator.random() < 0.5 else (7 * word + rank % 4) % words
            line.append(f"w{word}")
        lines.append(" ".join(line))
    return lines


def contexts_to_try(sentences, order):
    """Seen, unseen and unknown-word contexts, each as long as a sentence would give it."""
    for words in [
        *sentences[:4],
        sentences[-1][::-1],
        ["zebra", *sentences[0]],
        ["b", "zebra"] * 3,
    ]:
        padded = ["<s>", *words]
        for end in range(1, len(padded) + 1):
            yield padded[max(0, end - order + 1) : end]


def assert_sums_to_one(model, contexts):
    vocabulary = model.vocabulary
    for context in contexts:
        total = sum(model.probability(word, context) for word in vocabulary)
        assert total == pytest.approx(1, abs=1e-5), context


def write_lines(path, lines):
    """As lmplz needs them: single ASCII spaces, and no blank line."""
    path.write_text(
        "".join(" ".join(line.split()) + "\n" for line in lines if line.strip()), "utf-8"
    )
    return path


def listings_of(store):
    return [job() for jobs in listings(store, Depot()) for job in jobs]


def listed_ngrams(model):
    """Each n-gram's log10 probability."""
    words, listed = model._model.vocabulary.words, {}
    for listing in listings_of(model._model.store):
        listed.update(
            zip(map(tuple, words[listing.words]), listing.log10_probabilities.tolist(), strict=True)
        )
    return listed


def query_perplexity(peer, model, text):
    output = peer("query", "-v", "summary", model, input=text.read_bytes()).stdout.decode()
    return float(output.partition("including OOVs:")[2].split()[0])


def resealed(data):
    """A small native file, with the checksum that fits its contents."""
    return data[:-8] + xxhash.xxh3_64_intdigest(xxhash.xxh3_64_digest(data[:-8])).to_bytes(
        8, "little"
    )


def assert_loads(data, folder):
    """For the file that a test will damage: if even that were refused, it would prove nothing."""
    (path := folder / "whole").write_bytes(data)
    assert tallygram.load(path).score("a b") < 0


def put_to_work(data, folder):
    """Use a file as a model in every way. Anything but a clear error fails the test.

    Returns the model, or None if it was refused.
    """
    (path := folder / "model").write_bytes(data)
    try:
        model = tallygram.load(path)
    except tallygram.TallygramError:
        return None
    for job in (
        lambda: model.evaluate(["a b", "a c a b z", "w1 w2 w3"]).to_dict(),
        lambda: (model.score("a c b"), model.probability("b", ["a"]), model.info()),
        lambda: model.predict("a", prefix="b") + model.predict("a b"),
        lambda: model.generate(3, seed=0) + model.generate(1, seed=0, top_p=0.9, max_length=5),
        lambda: model.save(folder / "copy.arpa"),
        lambda: model.prune(threshold=1e-3),
        lambda: tallygram.mix([model, model], [0.5, 0.5]),
    ):
        with contextlib.suppress(tallygram.TallygramError):
            job()
    return model
