"""`tallygram classify`: each document's class, by a classifier or by a model for each class."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tallygram.model.classifier import Classifier, texts_of
from tallygram.model.predictor import Predictor
from tallygram.rows.columns import objects
from tallygram.rows.reading.records import Rows
from tallygram.rows.running import Outcome, Task, prefixed
from tallygram.rows.sources import Source
from tallygram.runtime.errors import OptionError
from tallygram.tasks.evaluation import Edges, score_block
from tallygram.tasks.filtering.ranking import require_comparable


@dataclass(frozen=True)
class MostProbable(Task):
    classifier: Classifier
    prefix: str

    def settings(self, source: Source) -> object:
        classifier = self.classifier
        digests = [model.digest for model in classifier.models]
        weights = [np.ravel(each).tolist() for each in classifier.weights]
        return ["classify", classifier.labels, digests, weights, self.prefix]

    def __call__(self, rows: Rows) -> Outcome:
        texts = texts_of(rows.text)
        winner, probability = np.full(len(texts), -1), np.full(len(texts), np.nan)
        if filled := [place for place, text in enumerate(texts) if text]:
            probabilities = self.classifier.probabilities([texts[place] for place in filled])
            winner[filled], probability[filled] = probabilities.argmax(1), probabilities.max(1)
        labels = objects([*self.classifier.labels, None])[winner]
        return Outcome(prefixed(self.prefix, {"label": labels, "probability": probability}))


@dataclass(frozen=True)
class FewestBits(Task):
    """The class is the model that spends the fewest bits on a document."""

    models: Mapping[str, Predictor]
    edges: Edges
    prefix: str

    def __post_init__(self) -> None:
        if len(self.models) < 2:
            raise OptionError("classify needs a model for each class, and at least two.")
        for label in self.models:
            if not (isinstance(label, str) and label.isprintable() and label):
                raise OptionError(f"a label is a line of text, and {label!r} is not.")
        require_comparable(list(self.models.values()))

    def settings(self, source: Source) -> object:
        digests = {label: model.digest for label, model in self.models.items()}
        return ["classify", digests, *self.edges, self.prefix]

    def __call__(self, rows: Rows) -> Outcome:
        scored = (score_block(model, rows.text, self.edges) for model in self.models.values())
        units = [each.by_document(len(rows)) for each in scored]
        bits = np.array([each.bits for each in units])
        best, second = np.sort(bits, axis=0)[:2]
        # There is no label for a document that is empty, or impossible under every model.
        winner = np.where(np.isfinite(best), bits.argmin(axis=0), -1)
        with np.errstate(invalid="ignore", divide="ignore"):
            added = {
                "label": objects([*self.models, None])[winner],
                "margin_bits": second - best,
                "bits_per_byte": best / units[0].text_bytes,
            }
        unknown = np.array([each.oov for each in units]).min(axis=0).sum()
        return Outcome(
            prefixed(self.prefix, added), counts={**units[0].counts, "oov": int(unknown)}
        )
