"""Time one Python call, warm, into the file `seconds`. Usage: CALL tallygram|peer

Each function prepares a call and returns it, with the number of units that it does.
"""

import sys
import time
from itertools import islice
from pathlib import Path


def lines(name, count=None):
    with open(name, encoding="utf-8") as file:
        return [line[:-1] for line in islice(file, count)]


def ours():
    import tallygram

    return tallygram.load("m.tally")


def compatible(side):
    if side == "peer":
        import kenlm

        return kenlm, kenlm.Model("k.bin")
    from tallygram import kenlm

    return kenlm, kenlm.Model("m.tally")


def train_list(side):
    import tallygram

    sentences = lines("train.txt")
    return lambda: tallygram.train(sentences, 5), 1


def train_generator(side):
    import tallygram

    sentences = lines("train.txt")
    return lambda: tallygram.train((sentence.split() for sentence in sentences), 5), 1


def load(side):
    return (ours if side == "tallygram" else lambda: compatible(side)), 1


def save(side):
    model = ours()
    return lambda: model.save("out.tally"), 1


def evaluate(side):
    sentences = lines("held-out.txt")
    if side == "peer":
        score = compatible(side)[1].score
        return lambda: [score(sentence) for sentence in sentences], 1
    model = ours()
    return lambda: model.evaluate(sentences), 1


def each_sentence(call):
    sentences = lines("held-out.txt", 50_000)
    return lambda: [call(sentence) for sentence in sentences], len(sentences)


def score(side):
    return each_sentence(ours().score if side == "tallygram" else compatible(side)[1].score)


def kenlm_score(side):
    return each_sentence(compatible(side)[1].score)


def full_scores(side):
    model = compatible(side)[1]
    return each_sentence(lambda sentence: sum(row[0] for row in model.full_scores(sentence)))


def base_score(side):
    (module, model), words = compatible(side), " ".join(lines("held-out.txt", 10_000)).split()

    def walk():
        state, following = module.State(), module.State()
        for word in words:
            model.BaseScore(state, word, following)
            state, following = following, state

    return walk, len(words)


def probability(side):
    model, words = ours(), " ".join(lines("held-out.txt", 3000)).split()
    ends = range(4, len(words))
    return lambda: [model.probability(words[i], words[i - 4 : i]) for i in ends], len(ends)


def predict(side):
    model, sentences = ours(), [line.split() for line in lines("held-out.txt", 1000)]
    starts = [" ".join(words[: len(words) // 2]) for words in sentences]
    return lambda: [model.predict(start) for start in starts], len(starts)


def distribution(side):
    """For one context. The peer's way is a call for each word."""
    contexts = [["<s>", *line.split()[: len(line) % 9]] for line in lines("held-out.txt", 200)]
    if side == "tallygram":
        model = ours()
        return lambda: [model.distribution([each]).shape for each in contexts], len(contexts)
    (module, model), words = compatible(side), ours().vocabulary

    def row(context):
        state, following = module.State(), module.State()
        for word in context:
            model.BaseScore(state, word, following)
            state, following = following, state
        return [model.BaseScore(state, word, following) for word in words]

    return lambda: [row(context) for context in contexts[:5]], 5


def generating(count, **options):
    model = ours()
    tokens = sum(len(text.split()) + 1 for text in model.generate(count, seed=0, **options))
    return lambda: model.generate(count, seed=0, **options), tokens


def generate(side):
    return generating(10_000)


def generate_top_p(side):
    return generating(1000, top_p=0.9)


def generate_top_k(side):
    return generating(1000, top_k=50)


def table(side):
    model, sentences = ours(), lines("held-out.txt")
    return lambda: model.table(sentences, per="token").to_pandas(), 1


def rank(side):
    model, sentences = ours(), lines("held-out.txt")
    return lambda: model.rank(sentences), 1


def score_tokens(side):
    model, sentences = ours(), [line.split() for line in lines("held-out.txt", 5000)]
    return lambda: [model.score(tokens) for tokens in sentences], len(sentences)


def score_words(side):
    import tallygram

    model = tallygram.train(lines("train.txt", 100_000), 5, tokenizer="words")
    sentences = lines("held-out.txt", 5000)
    return lambda: [model.score(sentence) for sentence in sentences], len(sentences)


def trigram_token(side):
    """The time for each token under a Kneser-Ney trigram. NLTK is given only a few."""
    train, test = ([line.split() for line in lines(f"{name}.txt")] for name in ("train", "test"))
    if side == "tallygram":
        import tallygram

        model, sentences = tallygram.train(train, 3, "kneser-ney-single"), lines("test.txt")
        return lambda: model.evaluate(sentences), sum(len(words) + 1 for words in test)
    from nltk import trigrams
    from nltk.lm import KneserNeyInterpolated
    from nltk.lm.preprocessing import padded_everygram_pipeline

    model = KneserNeyInterpolated(3)
    model.fit(*padded_everygram_pipeline(3, train))
    ngrams = [each for words in test[:3] for each in trigrams(["<s>", "<s>", *words, "</s>"])]
    return lambda: model.perplexity(ngrams), len(ngrams)


if __name__ == "__main__":
    call, units = globals()[sys.argv[1]](sys.argv[2])
    call()
    start = time.perf_counter()
    call()
    Path("seconds").write_text(str((time.perf_counter() - start) / units))
