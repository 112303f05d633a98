"""What KenLM does about a model without <s> or </s>: the missing marker is <unk>."""

from collections.abc import Collection

import numpy as np

from tallygram.model.stores.store import Listing
from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import notify
from tallygram.text.vocabulary import BOS, EOS, MARKERS, UNK


def announce_stand_ins(name: str, missing: Collection[int]) -> None:
    for marker in missing:
        notify(f"{name} has no {MARKERS[marker]}: it scores as an unknown word, as in KenLM.")


def with_stand_ins(listing: Listing, missing: Collection[int]) -> tuple[Listing, Ints | slice]:
    """Add copies of the n-grams that start or end with <unk>. Also return each row's original."""
    if not missing:
        return listing, slice(None)
    originals = np.arange(len(listing))
    for marker, column in ((BOS, 0), (EOS, -1)):
        if marker in missing:
            count = len(listing)
            rows = np.append(np.arange(count), np.flatnonzero(listing.words[:, column] == UNK))
            listing, originals = listing[rows], originals[rows]
            listing.words[count:, column] = marker
    return listing, originals
