"""What a model says about one sentence or one context."""

from collections.abc import Iterator, Sequence
from typing import Any

from tallygram.model.backoff import BackoffModel
from tallygram.model.single_calls import new_state
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.workers import Workers
from tallygram.tasks import evaluation
from tallygram.text.items import Sentence, Token
from tallygram.text.reading.sources import Reading, Source
from tallygram.text.vocabulary import BOS


class QueryMethods:
    __slots__ = ()
    _model: BackoffModel

    def score(self, sentence: Sentence) -> float:
        """The log10 probability of one sentence, with its </s>. NaN if it is blank."""
        model = self._model
        if ready := model.tokenizer.scanner_input(sentence, model.vocabulary):
            return model.single_calls.score(*ready, True, True)
        source = Source([], [sentence], Reading())
        return float(evaluation.evaluate(model, source, Workers(1)).log10_probabilities[0])

    def probability(self, word: Token, context: Sequence[Token] = ()) -> float:
        """p(word | context), for tokens. Start the context with "<s>" at a sentence's start."""
        if isinstance(context, str):
            raise TypeError('the context is a list of tokens, such as ["the", "cat"]')
        model, state = self._model, new_state()
        ids = model.tokenizer.ids_of([*context, word][-model.order :], model.vocabulary)
        if ids[-1] == BOS:
            return 0.0
        while BOS in ids[1:]:
            ids = ids[1:]
        if len(ids) < model.order and ids[0] != BOS:
            from tallygram.training.smoothing import check_short_context

            check_short_context(model.settings.get("smoothing"), model.order)
        *_, score = (model.single_calls.advance(state, each, state) for each in ids)
        try:
            return float(10.0**score)
        except OverflowError:
            raise ModelFileError("the model is damaged: it gives a probability above 1") from None

    def predict(
        self, context: str | Sequence[str] = "", top: int = 10, *, prefix: str = ""
    ) -> list[dict[str, Any]]:
        """The most probable tokens after the start of a sentence, each with its probability."""
        from tallygram.tasks.operations.prediction import predict

        return predict(self._model, context, top, prefix)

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
        from tallygram.tasks.operations.generation import Sampling, generate

        return generate(self._model, count, seed, prompt, Sampling(**how))
