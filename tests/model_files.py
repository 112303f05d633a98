"""One text as a model in every kind of file, for tests of what must work with them all."""

import pytest
from texts import markov_text

import tallygram

TEXT = markov_text(1500, words=40)
_BY_KENLM = {"trie.bin": ["trie"], "without-spellings.bin": ["-v"]}
KINDS = [
    *("flat.tally", "compact.tally", "mixture.tally", "stupid-backoff.tally", "m.arpa", "m.bin"),
    *(pytest.param(name, marks=pytest.mark.peer) for name in _BY_KENLM),
]


def model_file(kind, folder, request):
    smoothing = {"mixture.tally": "mixture", "stupid-backoff.tally": "stupid-backoff"}
    model = tallygram.train(TEXT, 3, smoothing.get(kind, "kneser-ney"))
    if kind in _BY_KENLM:
        model.save(arpa := folder / "m.arpa")
        request.getfixturevalue("peer")("build_binary", *_BY_KENLM[kind], arpa, folder / kind)
    else:
        model.save(folder / kind, compact=kind == "compact.tally")
    return folder / kind
