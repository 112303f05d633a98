"""`tallygram classify`: each document's class is the model that spends the fewest bits on it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tallygram.model.predictor import Predictor
from tallygram.runtime.errors import OptionError
from tallygram.tasks.documents.annotating import Annotating
from tallygram.tasks.documents.ranking import require_comparable
from tallygram.tasks.documents.scoring import document_units
from tallygram.tasks.evaluation import score_block
from tallygram.text.reading.records import Rows
from tallygram.text.tables import Columns, objects


@dataclass(frozen=True)
class Classifying(Annotating):
    models: Mapping[str, Predictor]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.models) < 2:
            raise OptionError("classify needs a model for each class, and at least two.")
        for label in self.models:
            if not (isinstance(label, str) and label.isprintable() and label):
                raise OptionError(f"a label is a line of text, and {label!r} is not.")
        require_comparable(list(self.models.values()))

    def settings(self) -> object:
        return ["classify", {label: model.digest for label, model in self.models.items()}]

    def added(self, rows: Rows) -> Columns:
        blocks = (score_block(model, rows.text) for model in self.models.values())
        bits = np.array([document_units(scored, rows).bits for scored in blocks])
        best, second = np.sort(bits, axis=0)[:2]
        # No label for a document that is empty, or impossible under every model.
        chosen = np.where(np.isfinite(best), bits.argmin(axis=0), -1)
        with np.errstate(invalid="ignore"):
            return {"label": objects([*self.models, None])[chosen], "margin_bits": second - best}
