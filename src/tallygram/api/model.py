"""The model that users hold."""

from typing import Any

from tallygram.api.corpora import CorpusMethods
from tallygram.api.queries import QueryMethods
from tallygram.model import formats
from tallygram.model.backoff import BackoffModel
from tallygram.model.packing import Packing
from tallygram.model.stores.compact import CompactStore
from tallygram.runtime.depot import Depot
from tallygram.runtime.display import html_table
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import UNK


class LanguageModel(CorpusMethods, QueryMethods):
    """An n-gram model, from `train` or `load`. Immutable, safe across threads, and picklable."""

    __slots__ = ("_model",)

    def __init__(self, model: BackoffModel) -> None:
        self._model = model

    @property
    def order(self) -> int:
        return self._model.order

    @property
    def tokenizer(self) -> str:
        return self._model.tokenizer.name

    @property
    def vocabulary(self) -> list[str]:
        """Every word, starting with <unk>, <s> and </s>."""
        return list(self._model.vocabulary.words)

    def __contains__(self, word: object) -> bool:
        """Whether the model knows this token. As in a test text, <unk> is not known."""
        return isinstance(word, str) and self._model.vocabulary.id_of(word) != UNK

    def info(self) -> dict[str, Any]:
        model, settings = self._model, self._model.settings
        return {
            "format": model.origin.format if model.origin else "native",
            "order": model.order,
            "counts": model.counts,
            "smoothing": settings.get("smoothing"),
            "discounts": settings.get("discounts"),
            "tokenizer": model.tokenizer.name,
            "size": model.origin.size if model.origin else model.store.cells.array.nbytes,
            "settings": {k: v for k, v in settings.items() if k not in ("smoothing", "discounts")},
            "compact": isinstance(model.store, CompactStore),
        }

    def save(
        self,
        path: PathLike,
        *,
        compact: bool = False,
        bits: int | None = None,
        threads: int | None = None,
    ) -> None:
        """Write the format that the name asks for: .tally, ARPA, or KenLM's .klm or .bin.

        `compact` makes a .tally file much smaller, with the same scores. `bits` also rounds them.
        """
        from tallygram.training.smoothing import check_arpa_holds

        model, packing, workers = self._model, Packing(compact, bits), Workers.choose(threads)
        packing.check_format(format := formats.check_model_output(path))
        if format == "native":
            model = packing.apply(model, workers, Depot())
        else:
            check_arpa_holds(model.settings.get("smoothing"))
        formats.write_model(model, path, workers)

    def prune(
        self,
        *,
        threshold: float | None = None,
        max_ngrams: int | None = None,
        threads: int | None = None,
    ) -> "LanguageModel":
        """A smaller model, without the n-grams whose loss adds least relative entropy."""
        from tallygram.tasks.operations.pruning import prune

        return LanguageModel(prune(self._model, threshold, max_ngrams, Workers.choose(threads)))

    def __reduce__(self) -> tuple[Any, ...]:
        return LanguageModel, (self._model,)

    def __repr__(self) -> str:
        smoothing = self._model.settings.get("smoothing", "backoff")
        return f"<{smoothing} {self.order}-gram model with {sum(self._model.counts):,} n-grams>"

    def _repr_html_(self) -> str:
        return html_table(["property", "value"], self.info().items())
