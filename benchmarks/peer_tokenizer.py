"""Tokenize standard input as a user of KenLM must, in front of it. Usage: TOKENIZER"""

import re
import sys
from functools import cache
from itertools import islice


def characters():
    return lambda lines: (" ".join("▁".join(line.split())) for line in lines)


def words():
    from nltk.tokenize import NLTKWordTokenizer

    tokenizer, punctuation = NLTKWordTokenizer(), re.compile(r"[^\w\s']")
    split = cache(lambda word: " ".join(tokenizer.tokenize(word)))
    return lambda lines: (
        " ".join(map(split, punctuation.sub("", line).lower().split())) for line in lines
    )


def sentencepiece(path):
    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(model_file=path)
    return lambda lines: map(" ".join, processor.encode(lines, out_type=str))


if __name__ == "__main__":
    name, *file = sys.argv[1].split(":")
    tokenize = {"chars": characters, "words": words, "sentencepiece": sentencepiece}[name](*file)
    while batch := [line.rstrip("\n") for line in islice(sys.stdin, 10_000)]:
        sys.stdout.write("\n".join(tokenize(batch)) + "\n")
