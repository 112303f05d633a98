"""An acoustic model's labels, what each of them writes, and whether a model's words fit them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import filterfalse, product

import numpy as np

from tallygram.model.predictor import Predictor
from tallygram.model.search.beam import LABEL, Labels
from tallygram.model.search.lexicon import prefix_table
from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import TallygramError, notify, option
from tallygram.text.vocabulary import UNK, as_lines, padded, split_lines

_SPECIAL = re.compile(r"<.+>|\[.+\]")  # such as <unk> and [noise]


@dataclass(frozen=True)
class Alphabet:
    """Labels in the form that pyctcdecode saves. Make one with `build_alphabet`.

    Attributes
    ----------
    labels : list of str
        One for each column of the logits. The blank is "".
    is_bpe : bool
        Whether they are pieces, with ▁ at the start of a word. If not, " " is between words.

    Examples
    --------
    >>> Alphabet.build_alphabet(["▁the", "re", "<pad>"])
    Alphabet(labels=['▁the', 're', ''], is_bpe=True)
    """

    labels: list[str]
    is_bpe: bool

    @staticmethod
    def build_alphabet(labels: Iterable[str]) -> "Alphabet":
        """Read labels in any of the usual styles.

        Parameters
        ----------
        labels : iterable of str
            Characters with " " or "|" between words, or pieces marked by ▁ or ##. The blank is "",
            "<pad>", "[PAD]" or "_". Without any of those, it is one more label at the end.

        Returns
        -------
        Alphabet

        Examples
        --------
        >>> Alphabet.build_alphabet(["<pad>", "|", "A"]).labels
        ['', ' ', 'A']
        """
        given = list(labels)
        if len(set(given)) < len(given):
            raise TallygramError("a label is listed twice. Give one for each column of the logits.")
        marks_inside = any(label.startswith("##") for label in given)
        is_bpe = marks_inside or any(label.startswith("▁") for label in given)

        def standard(label: str) -> str:
            if _SPECIAL.fullmatch(label):
                return {"pad": "", "unk": "▁⁇▁" if is_bpe else "⁇"}.get(label[1:-1].lower(), label)
            if marks_inside and label:
                return label[2:] if label.startswith("##") else "▁" + label.removeprefix("▁")
            return label

        made = list(map(standard, given))
        for stand_in, meaning in (("|", " "), ("_", "")):
            if not is_bpe and stand_in in made and meaning not in made:
                made[made.index(stand_in)] = meaning
        return Alphabet(made if "" in made else [*made, ""], is_bpe)


def label_texts(alphabet: Alphabet) -> list[str]:
    """What each label writes, with a space wherever it parts words. Then the end of the audio."""
    return [label.replace("▁", " ") for label in [*alphabet.labels, " "]]


def pack_labels(texts: list[str]) -> Labels:
    records, data = [], b""
    for text in texts:
        spelled = text.strip().encode()
        records.append((len(data), len(data) + len(spelled), len(text.strip()), text[:1] == " "))
        data += spelled
    return Labels(np.array(records, LABEL), padded(data))


def characters_of(alphabet: Alphabet) -> set[str]:
    return set("".join(filterfalse(_SPECIAL.fullmatch, alphabet.labels))) - {"▁"}


def require_spelled(name: str, weights: Mapping[str, float], alphabet: Alphabet) -> None:
    """Refuse words, each with its weight, if the labels cannot spell most of them."""
    characters = characters_of(alphabet)
    words = list(filterfalse(_SPECIAL.fullmatch, weights))
    others = sorted(filterfalse(characters.issuperset, words), key=weights.__getitem__)
    lost, total = (sum(map(weights.__getitem__, each)) for each in (others, words))
    if lost > total / 2:
        is_upper = sum(map(str.isupper, characters)) > sum(map(str.islower, characters))
        raise TallygramError(
            f"{name} does not fit the decoder's labels, which cannot spell {lost / total:.0%} of "
            f"its words, such as {others[:-4:-1]}. Write words as the labels do, as "
            f"{option('tokenizer', 'speech:upper' if is_upper else 'speech:lower')} does."
        )


def check_fit(name: str, model: Predictor, alphabet: Alphabet) -> None:
    """A decoder looks words up as the labels spell them. If it finds few, a model does harm."""
    vocabulary = model.vocabulary
    if not alphabet.is_bpe and ("▁" in vocabulary or "<0x20>" in vocabulary):
        raise TallygramError(
            f"{name} is a model of characters or pieces, but the decoder asks about whole words. "
            f"Train it with {option('tokenizer', 'speech:lower')}, or speech:upper."
        )
    if vocabulary.has_spellings:
        words, ids = vocabulary.words, np.arange(len(vocabulary), dtype=np.uint32)
    else:  # Such a file can only be asked, so ask for all short words, in both cases.
        letters = {each.lower() for each in characters_of(alphabet) if each != each.swapcase()}
        short = map("".join, product(letters, ["", *letters]))
        words = np.array([case for word in short for case in (word, word.upper())], object)
        ids = vocabulary.look_up(*split_lines(as_lines(words)))
    unigrams = 10 ** model.score_ngrams(ids[:, None]) * (ids != UNK)
    require_spelled(name, dict(zip(words, unigrams.tolist(), strict=True)), alphabet)


@lru_cache(8)  # so that a program which decodes many utterances is told once
def hotword_table(hotwords: str, label_characters: str) -> Ints:
    if others := list(filterfalse(set(label_characters).issuperset, hotwords.split())):
        notify(
            f"The labels cannot spell the hotwords {others[:5]}, so those have no effect. Write "
            "them as the labels do, in the same case."
        )
    return prefix_table(hotwords.split())
