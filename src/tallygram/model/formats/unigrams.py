"""The vocabulary of another toolkit's file, whose 1-grams may repeat a word or lack a marker.

We read such files as KenLM does. In particular, a missing <s> or </s> is <unk>.
"""

import re
from collections.abc import Collection

import numpy as np

from tallygram.model.stores.store import Listing
from tallygram.runtime.errors import ModelFileError, notify
from tallygram.text.vocabulary import BOS, EOS, MARKERS, UNK, UPPER_UNKNOWN, Vocabulary

ENCODING_OPTION = "tallygram convert MODEL NEW --encoding"
_UNLISTED_UNKNOWN = -100.0  # KenLM's log10 probability for unknown words when <unk> is not listed
# Decoded with "surrogateescape", a byte that is not valid UTF-8 is U+DC00 plus its value.
_INVALID = re.compile("[\udc80-\udcff]")
_CUT_FROM_UTF8 = re.compile(
    "[\udc80-\udcbf]{0,3}[^\udc80-\udcff]*(?:[\udcc2-\udcf4][\udc80-\udcbf]{0,2})?|."
)


def announce_stand_ins(name: str, missing: Collection[int]) -> None:
    for marker in missing:
        notify(f"{name} has no {MARKERS[marker]}: it scores as an unknown word, as in KenLM.")


def with_stand_ins(listing: Listing, missing: Collection[int]) -> Listing:
    """For each missing marker, copy the n-grams that have <unk> where that marker would stand."""
    for marker, column in ((BOS, 0), (EOS, -1)):
        if marker in missing:
            count, unknown = len(listing), np.flatnonzero(listing.words[:, column] == UNK)
            listing = listing[np.append(np.arange(count), unknown)]
            listing.words[count:, column] = marker
    return listing


def check_encoding(name: str, vocabulary: Vocabulary) -> None:
    """Refuse a file that is in another encoding than UTF-8, but keep a few invalid words.

    Byte-level models cut characters in two, and corpora hold stray bytes. In another encoding, by
    contrast, many words are neither UTF-8 nor cut from it, and few are valid by chance.
    """
    try:
        vocabulary.lines.decode()
    except UnicodeDecodeError:
        beyond_ascii = [word for word in vocabulary.words if not word.isascii()]
    else:
        return
    invalid = list(filter(_INVALID.search, beyond_ascii))
    foreign = sum(not _CUT_FROM_UTF8.fullmatch(word) for word in invalid)
    example = invalid[0].encode(errors="surrogateescape")[:40]
    problem = (
        f"{name}: {len(invalid):,} of its words, such as {repr(example)[1:]}, are not valid UTF-8"
    )
    advice = (
        f"If it was saved in another encoding, name it: {ENCODING_OPTION} gb18030 (or cp1252, ...)"
    )
    if foreign > max(2, len(beyond_ascii) - len(invalid), len(vocabulary) // 100):
        raise ModelFileError(f"{problem}. {advice}")
    notify(f"{problem}, and are kept as bytes. {advice}")


def settle_unigrams(
    name: str, seen: Vocabulary, listed: Listing, has_upper_word: bool
) -> tuple[Vocabulary, Listing, list[int]]:
    """One row for each word, chosen as KenLM does, and the sentence markers that were missing.

    Likely words get low ids, which makes look-ups faster.
    """
    ids = listed.words[:, 0]
    if not has_upper_word:
        ids = np.where(ids == seen.id_of(UPPER_UNKNOWN), np.uint32(UNK), ids)
    rows = np.full(len(seen), -1)
    rows[ids[::-1]] = np.arange(len(ids))[::-1]
    if len(again := ids[(rows[ids] != np.arange(len(ids))) & (ids != UNK)]):
        notify(f"{name} lists {seen.words[again[0]][:80]!r} twice. As in KenLM, the first is used.")
    unknown = np.flatnonzero(ids == UNK)
    rows[UNK] = unknown.max(initial=-1)
    if len(unknown) > 1:
        notify(f"{name} lists <unk> or <UNK> twice. As in KenLM, the last is used for both.")
    missing = [marker for marker in (BOS, EOS) if rows[marker] < 0]
    announce_stand_ins(name, missing)
    rows[missing] = rows[UNK]
    others = np.flatnonzero(rows[len(MARKERS) :] >= 0) + len(MARKERS)
    others = others[np.argsort(-listed.log10_probabilities[rows[others]], kind="stable")]
    rows = np.concatenate([rows[: len(MARKERS)], rows[others]])
    unigrams = listed[rows]
    unigrams.words[:, 0] = np.arange(len(rows))
    if not len(unknown):
        notify(f"{name} has no <unk>: unknown words get log10 probability -100, as in KenLM.")
        unigrams.log10_probabilities[rows < 0] = _UNLISTED_UNKNOWN
        unigrams.log10_backoffs[rows < 0] = 0
    return seen.select(others), unigrams, missing
