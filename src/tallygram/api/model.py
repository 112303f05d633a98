"""The model that users hold."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from tallygram.api.arguments import documented, files_among
from tallygram.api.corpora import CorpusMethods
from tallygram.api.loading import open_model
from tallygram.api.queries import QueryMethods
from tallygram.api.saving import check_saving, file_size, save_model
from tallygram.model.build.packing import Packing
from tallygram.model.search.paths import BestPath, Candidates, best_paths
from tallygram.model.stored import StoredModel
from tallygram.model.stores.compact import CompactStore
from tallygram.rows.reading.records import Reading
from tallygram.runtime.display import html_table
from tallygram.runtime.files import PathLike
from tallygram.runtime.resources import Resources, temp_dir_for
from tallygram.runtime.workers import Workers


class LanguageModel(CorpusMethods, QueryMethods):
    """An n-gram language model, as `train` and `load` return it.

    A model never changes, is safe to share between threads, and can be pickled. `word in model`
    tells whether it knows a token.

    Parameters
    ----------
    model : str or Path
        A model file. `LanguageModel(path)` is the same as `load(path)`.

    Examples
    --------
    >>> small = tallygram.train(["a b", "a c"], order=2, smoothing="add-one")
    >>> small.order, small.tokenizer, "a" in small
    (2, 'whitespace', True)
    """

    __slots__ = ("_model",)
    _model: StoredModel

    def __init__(self, model: StoredModel | PathLike) -> None:
        self._model = model if isinstance(model, StoredModel) else load(model)._model

    def info(self) -> dict[str, Any]:
        """Describe the model: its format, order, numbers of n-grams, smoothing and tokenizer.

        Returns
        -------
        dict
            The keys are `format`, `order`, `counts` (the number of n-grams of each order),
            `smoothing`, `discounts`, `tokenizer`, `size` (in bytes), `settings` and `compact`.

        Examples
        --------
        >>> model.info()["smoothing"]
        'kneser-ney'
        """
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

    @documented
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
        """Write the model to a file.

        Parameters
        ----------
        path : str or Path
            Its ending decides the format: .tally, .arpa (also compressed), or KenLM's .klm or .bin.

        Examples
        --------
        >>> model.save("model.arpa")
        >>> tallygram.load("model.arpa").order
        3
        """
        resources = Resources(Workers.choose(threads), memory, temp_dir_for(path, temp_dir))
        save_model(self._model, path, Packing(compact, bits), resources)

    @documented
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
        """Make a smaller model, by dropping the n-grams that matter least.

        An n-gram matters little if the model predicts almost the same without it (relative entropy
        pruning). Give one of `threshold`, `max_ngrams` and `max_size`. `vocabulary` works with any
        of them, or alone.

        Parameters
        ----------
        threshold : float, optional
            Drop the n-grams whose loss raises perplexity by a smaller share than this, such as
            1e-7.
        max_ngrams : int, optional
            Keep this many n-grams, the unigrams included.
        max_size : str or int, optional
            Keep as many as fit a file of this size, such as "20MB". That file is `output`, or else
            a .tally file that is saved with the same `compact` and `bits`.
        vocabulary : path or list of str, optional
            First restrict the model to these words.

        Returns
        -------
        LanguageModel

        Examples
        --------
        >>> sum(model.prune(max_ngrams=500).info()["counts"])
        500
        """
        from tallygram.model.operations.pruning import Limits, prune
        from tallygram.model.operations.restricting import restrict
        from tallygram.training.word_choice import as_tokens, read_word_list

        limits, packing = Limits(threshold, max_ngrams, max_size), Packing(compact, bits)
        limits.check(vocabulary is not None)
        model, name = self._model, "model.tally" if output is None else output
        if output is not None:
            check_saving(output, packing, files_among(vocabulary))
        resources = Resources(Workers.choose(threads), memory, temp_dir_for(output, temp_dir))
        workspace = resources.workspace(model.vocabulary)
        if vocabulary is not None:
            listed = read_word_list(vocabulary, Reading(encoding))
            model = restrict(model, as_tokens(listed, model.vocabulary, model.tokenizer), workspace)
        if limits.given:
            model = prune(model, limits, workspace, partial(file_size, name, packing, resources))
        if output is not None:
            save_model(model, output, packing, resources)
        return LanguageModel(model)

    def best_paths(self, candidates: Iterable[Candidates], top: int = 1) -> list[BestPath]:
        """Find the most probable sentences that take one candidate token at each position.

        The search is exact: no better sentence is missed.

        Parameters
        ----------
        candidates : list
            For each position, a list of tokens, or a dict from tokens to log10 weights.
        top : int
            How many sentences to list.

        Returns
        -------
        list of BestPath
            The best first. Each has `tokens`, and a `log10_probability` with the weights in it.

        Examples
        --------
        >>> model.best_paths([["Thank", "Think"], ["you", "ewe"], ["."]])[0].tokens
        ['Thank', 'you', '.']
        """
        return best_paths(self._model, candidates, top)

    def __reduce__(self) -> tuple[Any, ...]:
        return LanguageModel, (self._model,)

    def __repr__(self) -> str:
        smoothing = self._model.settings.get("smoothing", "backoff")
        return f"<{smoothing} {self.order}-gram model with {sum(self._model.counts):,} n-grams>"

    def _repr_html_(self) -> str:
        return html_table(["property", "value"], self.info().items())


@documented
def load(
    path: PathLike,
    *,
    tokenizer: str | None = None,
    verify: bool = True,
    encoding: str = "UTF-8",
    threads: int | None = None,
    memory: str | int | None = None,
    temp_dir: PathLike | None = None,
) -> LanguageModel:
    """Open a model file: .tally, ARPA, or any of KenLM's binary files.

    Parameters
    ----------
    path : str or Path
        The model file. Its format is recognised from its content, whatever its name.
    tokenizer : str, optional
        How to split text, for a file that does not record its own tokenizer.
    verify : bool
        Whether to check a .tally file's checksum.

    Returns
    -------
    LanguageModel

    Examples
    --------
    >>> model.save("model.tally")
    >>> tallygram.load("model.tally").score("Thank you .") == model.score("Thank you .")
    True
    """
    resources = Resources(Workers.choose(threads), memory, temp_dir)
    return LanguageModel(open_model(path, resources, tokenizer, verify, encoding))
