"""Score sentences whose start is not known, with any predictor."""

import numpy as np

from tallygram.model.predictor import Predictor
from tallygram.runtime.arrays import Bytes, Floats, Ids, Ints
from tallygram.text.vocabulary import BOS


def score_fragments(model: Predictor, ids: Ids, unseen: Ints) -> tuple[Floats, Bytes]:
    """`model.score`, as if the <s> at each of the places `unseen` were not there."""
    scores, matched = model.score(ids)
    places = unseen
    for length in range(1, model.order if len(unseen) else 0):
        places = places[places + 1 < len(ids)] + 1
        if not len(places := places[ids[places] != BOS]):
            break
        scores[places] = model.score_ngrams(ids[places[:, None] + np.arange(1 - length, 1)])
        matched[places] = np.minimum(matched[places], length)
    return scores, matched
