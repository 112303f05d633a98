"""Best paths: case and accents, and pinyin to characters.

    TALLYGRAM_TEST_DATA=FOLDER python benchmarks/restore.py [TABLE...]

Prints Markdown tables: accents, pinyin and speed. It needs pypinyin, and Debian's
debian-handbook and gimp-help-fr.
"""

import html
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from functools import partial
from math import log10
from pathlib import Path
from statistics import median
from timeit import repeat

import quality
from speech import print_heading, print_row

import tallygram
from tallygram.tasks.restore import Restorer
from tallygram.text.blocks import Block


def bare(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text.lower()))


def as_block(lines: list[str]) -> Block:
    return Block("test", "\n".join(lines).encode(), 1)


def gimp_manual() -> quality.Split:
    pages = quality.installed("/usr/share/gimp/2.0/help/fr", "*.html")
    return quality.split(html.unescape(re.sub(r"<[^>]*>", "", page)) for page in pages)


def corpora():
    """Each one's name, its training text, and those test sentences that are not in it."""
    for name, (train, test) in (
        ("GIMP's manual, in French", gimp_manual()),
        ("Debian's handbook, in French and English", quality.book("debian-handbook/html/fr-FR")),
        ("DailyDialog, in English", quality.dailydialog(Path())),
    ):
        seen = set(train)
        yield name, train, [line for line in test if line not in seen]


def commonest(pairs) -> dict[str, str]:
    """For each way of writing, what it most often stands for."""
    return {written: meant for (written, meant), _ in reversed(Counter(pairs).most_common())}


def accents() -> None:
    print_heading("text", "training tokens", "wrong as given", "commonest form", "best path")
    for name, train, test in corpora():
        seen, truth = " ".join(train).split(), " ".join(test).split()
        given, forms = list(map(bare, truth)), commonest((bare(word), word) for word in seen)
        task = Restorer.of(tallygram.train(train, 4)._model)
        restored = " ".join(task.restore(as_block(list(map(bare, test))))).split()
        shares = (
            sum(one != other for one, other in zip(found, truth, strict=True)) / len(truth)
            for found in (given, [forms.get(word, word) for word in given], restored)
        )
        print_row(name, f"{len(seen):,}", *(f"{share:.2%}" for share in shares))


def chinese_split():
    """Training sentences and test sentences, with punctuation, and the latter's pinyin."""
    train, test = (
        [line.replace(" ", "") for line in quality.utterances(f"xdailydialog/zh_{part}.txt")]
        for part in ("dev", "test")
    )
    seen = set(train)
    test = [line for line in test if line not in seen and not re.search("[A-Za-z]", line)]
    return train, test, [" ".join(syllables(line)) for line in test]


def syllables(line: str) -> list[str]:
    """One for each character, without tones. Any other character stands for itself."""
    from pypinyin import lazy_pinyin

    return lazy_pinyin(line, errors=list)


def pinyin_map(train: list[str]):
    """Each syllable's characters in the training text, and how often each is read so."""
    pairs = [pair for line in train for pair in zip(syllables(line), line, strict=True)]
    uses, candidates = Counter("".join(train)), defaultdict(dict)
    for (syllable, character), count in Counter(pairs).items():
        if syllable != character:
            candidates[syllable][character] = log10(count / uses[character])
    return dict(candidates), commonest(pairs)


def pinyin() -> None:
    train, test, typed = chinese_split()
    weighted, usual = pinyin_map(train)
    print(f"\n{len(''.join(train)):,} characters of training text, {len(test):,} test sentences")
    print_heading("method", "characters right", "sentences right")

    def print_accuracy(name: str, found: list[str]) -> None:
        found = [line.replace(" ", "") for line in found]
        guessed = "".join(found)
        right = [a == b for a, b in zip(guessed, "".join(test), strict=True) if "一" <= b <= "鿿"]
        whole = sum(a == b for a, b in zip(found, test, strict=True))
        print_row(name, f"{sum(right) / len(right):.1%}", f"{whole / len(test):.1%}")

    # A syllable that training never saw becomes one wrong character, which keeps the lines aligned.
    typed = [re.sub("[a-z]+", lambda m: m[0] if m[0] in weighted else "□", line) for line in typed]
    print_accuracy(
        "the commonest", ["".join(usual.get(s, s) for s in line.split()) for line in typed]
    )
    unweighted = {syllable: list(characters) for syllable, characters in weighted.items()}
    for order, given in ((2, unweighted), (3, unweighted), (3, weighted), (4, weighted)):
        task = Restorer.of(tallygram.train(train, order, tokenizer="chars")._model, given)
        name = f"order {order}" + ", with probabilities" * (given is weighted)
        print_accuracy(name, task.restore(as_block(typed)))


def speed() -> None:
    """`model.restore` on text that the model has not seen, repeated to two million tokens."""
    print_heading("text", "million tokens a second, one thread", "two threads")
    jobs = [
        (name, tallygram.train(train, 4), None, list(map(bare, test)))
        for name, train, test in corpora()
    ]
    chinese, _, typed = chinese_split()
    characters = tallygram.train(chinese, 3, tokenizer="chars")
    jobs.append(("pinyin", characters, pinyin_map(chinese)[0], typed))
    for name, model, given, lines in jobs:
        lines = lines * (2_000_000 // len(" ".join(lines).split()))
        calls = (partial(model.restore, lines, map=given, threads=count) for count in (1, 2))
        seconds = (median(repeat(call, number=1, repeat=3)) for call in calls)
        print_row(name, *(f"{len(' '.join(lines).split()) / each / 1e6:.2f}" for each in seconds))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (accents, pinyin, speed)}
    for chosen in sys.argv[1:] or tables:
        tables[chosen]()
