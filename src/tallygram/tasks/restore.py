"""Put back what a text lacks, such as case and accents, by the best path through each sentence.

The text is cut into *parts*, which give it back when joined: tokens, punctuation and white space.
Only a part that gets another candidate changes, so all around it stays as it was written.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from math import log10
from unicodedata import normalize

import numpy as np

from tallygram.model.predictor import Predictor
from tallygram.model.search.paths import Candidates, Groups, viterbi
from tallygram.model.search.steppers import stepper_of
from tallygram.rows.destinations import Layout
from tallygram.rows.reading.records import Rows
from tallygram.rows.running import Outcome, Task, prefixed
from tallygram.rows.sources import Source
from tallygram.runtime.arrays import Array, offsets_of, ranges
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import PathLike, open_input
from tallygram.text.blocks import Block, line_blocks, utf8_reader
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.characters import character_set_of
from tallygram.text.tokenizers.subwords import Subwords
from tallygram.text.vocabulary import EOS, MARKERS, UNK

_IGNORED = -1  # the group of white space, and of punctuation that the model does not know
_SENTENCE_ENDS = ("\0", "\n", "\r", "__eou__", "<s>", "</s>")
_PUNCTUATION = (
    r"([!-/:-@\[-`{-~¡«»¿\u2010-\u205e\u3001\u3002\u3008-\u301f\ufeff\uff01-\uff0f\uff1a-\uff1f])"
)
# An unknown word is cut at white space, then at its outer punctuation, and then at the rest.
_CUTS = [
    re.compile(r"([\s\0]|__eou__|</?s>)"),
    re.compile(rf"{_PUNCTUATION}(?!\w)|(?<!\w){_PUNCTUATION}"),
    re.compile(f"(?![./:@_]){_PUNCTUATION}"),  # These would take addresses and file names apart.
    re.compile("(.)"),  # only for a model of characters
]
_PART = np.dtype([("text", object), ("group", np.int64)])
_SPACE_IN_CHINESE = re.compile(r"(?<=[\u2e80-\U0003ffff]) | (?=[\u2e80-\U0003ffff])")
# Combining accents, and the letters whose accent Unicode does not take apart.
_WITHOUT_ACCENTS = dict.fromkeys(range(0x300, 0x370)) | str.maketrans("đħıłø", "dhilo")
_CANDIDATE = re.compile(r"(\S+)(?:\s+([-+]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?)(?!\S))?")  # and a number


def read_map(path: PathLike, encoding: str = "UTF-8") -> dict[str, dict[str, float]]:
    """SRILM's format: on each line a token, and its candidates. A probability may follow each."""
    found = defaultdict[str, dict[str, float]](dict)
    with open_input(path) as source:
        for block in line_blocks(source.name, utf8_reader(source, encoding), encoding=encoding):
            block.check()
            for number, line in enumerate(block.data.splitlines(), block.first):
                try:
                    if text := line.decode("utf-8-sig").strip():
                        token, rest = text.split(None, 1)
                        for candidate, given in _CANDIDATE.findall(rest):
                            probability = float(given or 1)
                            found[token][candidate] = log10(probability) if probability else -np.inf
                except ValueError:
                    raise TallygramError(
                        f"{source.name}, line {number}: expected a token and its candidates, "
                        "separated by spaces. A probability may follow each candidate, as in: ma "
                        "吗 0.9 马 0.1"
                    ) from None
    if not found:
        raise TallygramError(f"{source.name}: the map is empty.")
    return dict(found)


def _caseless(word: str) -> str:
    return normalize("NFD", word.lower())


def _own_forms(model: Predictor) -> dict[str, list[str]]:
    """The model's words by how they may be written. An accent that is there already must stay."""
    if isinstance(model.tokenizer, Subwords) or not model.tokenizer.has_spellings:
        raise TallygramError(
            f"restoring needs a model of words or characters, not of {model.tokenizer.name} tokens."
        )
    forms = defaultdict(list)
    for word in model.vocabulary.words[len(MARKERS) :]:
        for written in {caseless := _caseless(word), caseless.translate(_WITHOUT_ACCENTS)}:
            forms[written].append(word)
    return forms


def _with_capitals(written: str, chosen: str) -> str:
    """The chosen form, with any capitals that were written."""
    if written.islower():
        return chosen
    pairs = zip(
        normalize("NFC", written).ljust(len(chosen)), normalize("NFC", chosen), strict=False
    )
    return "".join(new.upper() if old.isupper() else new for old, new in pairs)


@dataclass(frozen=True)
class Restorer:
    """A model, and the candidates for whatever a text may hold.

    The first groups hold one word of the model each. A part that has no other candidates uses the
    group with its own id, and so still counts as context.
    """

    model: Predictor
    groups: Groups
    group_numbers: dict[str, int]  # by how a part is written
    spellings: Array  # of each candidate; empty for those first groups
    has_map: bool

    @staticmethod
    def of(model: Predictor, given: Mapping[str, Candidates] | None = None) -> "Restorer":
        """Without a map, a word's candidates are those that only add capitals or accents to it."""
        choices, size = _own_forms(model) if given is None else given, len(model.vocabulary)
        groups, spellings = Groups.of(model, choices, size)
        if given is None and model.tokenizer.loses:  # Such a model's case is not the language's.
            spellings = list(map(str.lower, spellings))
        numbers = dict(zip(choices, count(size), strict=False)) | dict.fromkeys(_SENTENCE_ENDS, EOS)
        if given is None and model.tokenizer.name == "chars":
            numbers[" "] = (
                model.vocabulary.id_of(character_set_of(model.vocabulary).space) or _IGNORED
            )
        return Restorer(
            model, groups, numbers, np.array([""] * size + spellings, object), given is not None
        )

    def _parts(self, word: str, cuts: Sequence[re.Pattern[str]]) -> list[tuple[str, int]]:
        """Each with its group."""
        number_of = self.group_numbers.get
        group = number_of(word) or number_of(_caseless(word)) or self.model.vocabulary.id_of(word)
        if group:
            return [(word, group)]
        for tried, cut in enumerate(cuts, 1):
            if len(pieces := list(filter(None, cut.split(word)))) > 1:
                return [part for piece in pieces for part in self._parts(piece, cuts[tried:])]
        return [(word, UNK if any(map(str.isalnum, word)) else _IGNORED)]

    def restore(self, block: Block) -> list[str]:
        """Each line or item of a block. A line loses its line end."""
        block.check()
        tokenizer = self.model.tokenizer.name
        cuts = _CUTS if tokenizer == "chars" and not self.has_map else _CUTS[:-1]

        # Cut each distinct word once. The NUL ends the last sentence.
        numbers, space = defaultdict[str, int](count().__next__), self._parts(" ", ())
        words = np.fromiter(map(numbers.__getitem__, f"{block.data.decode()}\0".split(" ")), int)
        distinct = [self._parts(word, cuts) + space for word in numbers]
        sizes = np.array(list(map(len, distinct)))
        parts = np.array(list(chain(*distinct)), _PART)
        parts = parts[ranges(offsets_of(sizes)[words], sizes[words])]

        texts, places = parts["text"], np.flatnonzero(parts["group"] != _IGNORED)
        (chosen,), _ = viterbi(stepper_of(self.model), self.groups, parts["group"][places], 1)
        spelled = self.spellings[chosen]
        changes = (chosen >= len(self.model.vocabulary)) & (spelled != texts[places])
        places, spelled = places[changes], spelled[changes]
        texts[places] = (
            spelled if self.has_map else list(map(_with_capitals, texts[places], spelled))
        )

        text = "".join(texts[:-2].tolist())  # less the NUL and the last space
        if self.has_map and tokenizer in ("chars", "jieba"):
            text = _SPACE_IN_CHINESE.sub("", text)
        if block.items:
            return text.split("\0")
        # A string would also be split at Unicode's other line ends, which a block does not count.
        return list(map(bytes.decode, text.encode().splitlines()))


@dataclass(frozen=True)
class Restoring(Task):
    """A table gains a column. Plain text is rewritten line by line, unless a table is asked for."""

    restorer: Restorer
    given: Mapping[str, Candidates] | None
    prefix: str = ""
    layout = Layout()

    def settings(self, source: Source) -> object:
        return ["restore", self.restorer.model.digest, self.given, self.prefix]

    def __call__(self, rows: Rows) -> Outcome:
        if rows.text.tokenized:
            raise TallygramError(f"{rows.name}: restoring needs text, not lists of tokens.")
        texts = self.restorer.restore(rows.text) if len(rows) else []
        return Outcome(prefixed(self.prefix, {"restored": Strings.of(texts)}))
