"""What a model says about one sentence or one context."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from tallygram.model.cache.cached import Cached, with_cache
from tallygram.model.predictor import Predictor, require_distribution
from tallygram.model.single_calls import SingleCalls, new_state
from tallygram.rows.reading.sources import Reading, Source
from tallygram.runtime.arrays import Floats32, Ids
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.workers import Workers
from tallygram.tasks import summaries
from tallygram.tasks.evaluation import Edges
from tallygram.text.items import Sentence, Token
from tallygram.text.vocabulary import BOS

_last_columns: WeakKeyDictionary[Predictor, tuple[list[Token], Ids]] = WeakKeyDictionary()
_takes_short_contexts: WeakSet[Predictor] = WeakSet()  # The check costs more than a score.


def require_short_contexts(model: Predictor) -> None:
    """Refuse a model that cannot predict from less than its whole context."""
    if model not in _takes_short_contexts:
        from tallygram.training.smoothing import check_short_context

        if model.order > 1:
            check_short_context(model.settings.get("smoothing"), model.order)
        _takes_short_contexts.add(model)


class QueryMethods:
    __slots__ = ()
    _model: Predictor

    def score(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of one sentence. NaN if it is blank.

        With `bos` it follows <s>, and with `eos` its </s> is predicted too.
        """
        model = self._model
        if not bos:
            require_short_contexts(model)
        calls: SingleCalls | None = model.single_calls
        if calls and (ready := model.tokenizer.scanner_input(sentence, model.vocabulary)):
            return calls.score(*ready, bos, eos)
        source, edges = Source([], [sentence], Reading()), Edges(bos, eos)
        return float(summaries.evaluate(model, source, Workers(1), edges).log10_probabilities[0])

    def probability(self, word: Token, context: Sequence[Token] = ()) -> float:
        """p(word | context), for tokens. Start the context with "<s>" at a sentence's start."""
        model, state = self._model, new_state()
        *history, last = self._ids(context, word)
        if last == BOS:
            return 0.0
        if model.single_calls is None:
            ids = np.array([*history, last], np.uint32)
            return float(10.0 ** model.score_after(ids[:-1], ids[-1:])[0])
        advance = model.single_calls.advance
        for each in history:
            advance(state, each, state)
        try:
            return float(10.0 ** advance(state, last, state))
        except OverflowError:
            raise ModelFileError("the model is damaged: it gives a probability above 1") from None

    def _ids(self, context: Sequence[Token], word: Token = "</s>") -> list[int]:
        """Of as much of a context as matters, and of a word after it."""
        if isinstance(context, str):
            raise TypeError('a context is a list of tokens, such as ["the", "cat"]')
        model = self._model
        tokens = [*context, word][0 if isinstance(model, Cached) else -model.order :]
        ids = model.tokenizer.ids_of(tokens, model.vocabulary)
        while BOS in ids[1:] and not isinstance(model, Cached):
            del ids[0]
        if len(ids) < model.order and BOS not in ids:
            require_short_contexts(model)
        return ids

    def distribution(
        self, contexts: Iterable[Sequence[Token]], tokens: Sequence[Token] | None = None
    ) -> Floats32:
        """The log10 probabilities of what comes next: a row for each context, as in `probability`.

        There is a column for each of `tokens`, by default for each word of `vocabulary`.
        """
        from tallygram.model.operations.prediction import distribution

        require_distribution(self._model.is_distribution, "a distribution")
        if isinstance(tokens, str):
            raise TypeError('`tokens` is a list, such as ["the", "cat"]')
        histories = [np.array(self._ids(context)[:-1], np.uint32) for context in contexts]
        return distribution(
            self._model, histories, None if tokens is None else self._columns(tokens)
        )

    def _columns(self, tokens: Sequence[Token]) -> Ids:
        """A decoder asks for the same tokens at every step."""
        model, wanted = (
            self._model,
            tokens.tolist() if isinstance(tokens, np.ndarray) else list(tokens),
        )
        if (last := _last_columns.get(model)) is None or last[0] != wanted:
            ids = np.array(model.tokenizer.ids_of(wanted, model.vocabulary), np.uint32)
            last = _last_columns[model] = wanted, ids
        return last[1]

    def predict(
        self,
        context: Sentence = "",
        top: int = 10,
        *,
        prefix: str = "",
        bos: bool = True,
        cache: bool = False,
    ) -> list[dict[str, Any]]:
        """The most probable tokens after a context, each with its probability.

        The context is the start of a sentence, or with `bos=False` a piece of its middle.
        Earlier sentences in it matter only to a `cache`.
        """
        from tallygram.model.operations.prediction import predict, unfinished

        model = with_cache(self._model, cache)
        ids = unfinished(model, context)[0][0 if bos else 1 :]
        if len(ids) + 1 < model.order and BOS not in ids:
            require_short_contexts(model)
        return predict(model, model.context_of(ids), top, prefix)

    def generate(
        self,
        count: int = 1,
        *,
        seed: int | None = None,
        prompt: str | Sequence[str] = "",
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        max_length: int = 200,
    ) -> list[str]:
        """Sample sentences. By default they follow the model's own distribution, less <unk>."""
        how = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "max_length": max_length}
        return list(self.generate_lazily(count, seed=seed, prompt=prompt, **how))

    def generate_lazily(
        self, count: int, *, seed: int | None = None, prompt: str | Sequence[str] = "", **how: Any
    ) -> Iterator[str]:
        """`generate`, a sentence at a time, so that any count takes the same memory."""
        from tallygram.model.operations.generation import Sampling, generate

        return generate(self._model, count, seed, prompt, Sampling(**how))
