"""The model that users hold."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any

from tallygram.api.corpora import CorpusMethods
from tallygram.api.queries import QueryMethods
from tallygram.api.saving import check_saving, file_size, save_model
from tallygram.model.build.packing import Packing
from tallygram.model.stored import StoredModel
from tallygram.model.stores.compact import CompactStore
from tallygram.runtime.display import html_table
from tallygram.runtime.files import PathLike, check_output
from tallygram.runtime.resources import Resources, Workspace, temp_dir_for
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import UNK


class LanguageModel(CorpusMethods, QueryMethods):
    """An n-gram model, from `train` or `load`. Immutable, safe across threads, and picklable."""

    __slots__ = ("_model",)
    _model: StoredModel

    def __init__(self, model: StoredModel) -> None:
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
            "size": model.origin.size if model.origin else sum(a.nbytes for a in model.arrays),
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
        memory: str | int | None = None,
        temp_dir: PathLike | None = None,
    ) -> None:
        """Write the format that the name asks for: .tally, ARPA, or KenLM's .klm or .bin.

        `compact` makes a .tally file much smaller, with the same scores. `bits` also rounds them.
        """
        resources = Resources(Workers.choose(threads), memory, temp_dir_for(path, temp_dir))
        save_model(self._model, path, Packing(compact, bits), resources)

    def prune(
        self,
        *,
        threshold: float | None = None,
        max_ngrams: int | None = None,
        max_size: str | int | None = None,
        vocabulary: PathLike | Iterable[str] | None = None,
        encoding: str = "UTF-8",
        output: PathLike | None = None,
        compact: bool = False,
        bits: int | None = None,
        threads: int | None = None,
        memory: str | int | None = None,
        temp_dir: PathLike | None = None,
    ) -> "LanguageModel":
        """A smaller model, without the n-grams whose loss adds least relative entropy.

        `vocabulary` first restricts it to some words. `output` also saves it. `max_size` is that
        of `output`, or else of a .tally file that is saved with the same `compact` and `bits`.
        """
        from tallygram.model.operations.pruning import Limits, prune

        limits, packing = Limits(threshold, max_ngrams, max_size), Packing(compact, bits)
        limits.check(vocabulary is not None)
        model, name = self._model, "model.tally" if output is None else output
        if output is not None:
            check_saving(model, output, packing)
            check_output(output, [vocabulary] if isinstance(vocabulary, str | os.PathLike) else [])
        resources = Resources(Workers.choose(threads), memory, temp_dir_for(output, temp_dir))
        workspace = resources.workspace(model.vocabulary)
        if vocabulary is not None:
            model = _restricted(model, vocabulary, encoding, workspace)
        if limits.given:
            model = prune(model, limits, workspace, partial(file_size, name, packing, resources))
        if output is not None:
            save_model(model, output, packing, resources)
        return LanguageModel(model)

    def __reduce__(self) -> tuple[Any, ...]:
        return LanguageModel, (self._model,)

    def __repr__(self) -> str:
        smoothing = self._model.settings.get("smoothing", "backoff")
        return f"<{smoothing} {self.order}-gram model with {sum(self._model.counts):,} n-grams>"

    def _repr_html_(self) -> str:
        return html_table(["property", "value"], self.info().items())


def _restricted(
    model: StoredModel, words: PathLike | Iterable[str], encoding: str, workspace: Workspace
) -> StoredModel:
    from tallygram.model.operations.restricting import restrict
    from tallygram.rows.reading.sources import Reading
    from tallygram.training.word_choice import as_tokens, read_word_list

    listed = read_word_list(words, Reading(encoding))
    return restrict(model, as_tokens(listed, model.vocabulary, model.tokenizer), workspace)
