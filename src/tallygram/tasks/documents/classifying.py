"""`tallygram classify`: each document's class is the model that spends the fewest bits on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallygram.model.predictor import Predictor
from tallygram.rows.reading.records import Rows
from tallygram.rows.tables import Columns, objects
from tallygram.runtime.arrays import Floats, sum_by
from tallygram.runtime.errors import OptionError
from tallygram.tasks.documents.annotating import Annotating
from tallygram.tasks.documents.borrowing import Loan, bits_saved, loans_among
from tallygram.tasks.documents.ranking import require_comparable
from tallygram.tasks.documents.scoring import document_units
from tallygram.tasks.evaluation import Edges, score_block


@dataclass(frozen=True)
class Classifying(Annotating):
    models: Mapping[str, Predictor]
    edges: Edges

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.models) < 2:
            raise OptionError("classify needs a model for each class, and at least two.")
        for label in self.models:
            if not (isinstance(label, str) and label.isprintable() and label):
                raise OptionError(f"a label is a line of text, and {label!r} is not.")
        require_comparable(list(self.models.values()))

    def settings(self) -> object:
        digests = {label: model.digest for label, model in self.models.items()}
        return ["classify", digests, *self.edges]

    @cached_property
    def _loans(self) -> list[Loan]:
        return loans_among(list(self.models.values()))

    def _bits(self, rows: Rows) -> Iterator[Floats]:
        """For each model, of each document."""
        models = list(self.models.values())
        lenders = {loan.lender for loan in self._loans if loan.share}
        kept = {place: score_block(models[place], rows.text, self.edges) for place in lenders}
        for place, loan in enumerate(self._loans):
            scored = kept.get(place) or score_block(models[place], rows.text, self.edges)
            bits = document_units(scored, rows).bits
            if loan.share:
                saved = bits_saved(scored, kept[loan.lender], loan.share)
                bits = bits - sum_by(scored.tokens.lines, saved, len(rows))
            yield bits

    def added(self, rows: Rows) -> Columns:
        bits = np.array(list(self._bits(rows)))
        best, second = np.sort(bits, axis=0)[:2]
        # No label for a document that is empty, or impossible under every model.
        chosen = np.where(np.isfinite(best), bits.argmin(axis=0), -1)
        with np.errstate(invalid="ignore"):
            return {"label": objects([*self.models, None])[chosen], "margin_bits": second - best}
