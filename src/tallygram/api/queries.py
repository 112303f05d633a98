"""What a model says about one sentence or one context."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallygram.model import single_calls
from tallygram.model.backoff import BackoffModel
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.workers import Workers
from tallygram.tasks import evaluation
from tallygram.text.items import check_tokens
from tallygram.text.reading.sources import Reading, Source
from tallygram.text.vocabulary import BOS, PADDING, UNK


class QueryMethods:
    __slots__ = ()
    _model: BackoffModel
    _single_call: tuple[Any, ...]

    def score(self, sentence: str | Sequence[str]) -> float:
        """The log10 probability of one sentence, with its </s>. NaN if it is blank."""
        simple = self._model.tokenizer.for_scanning(sentence)
        if simple and "\0" not in simple[0]:
            cells, unlisted, table, words = self._single_call
            data = simple[0].encode() + PADDING
            return single_calls.score_sentence(
                cells, unlisted, table, words, data, simple[1], True, True
            )
        source = Source([], [sentence], Reading())
        return float(evaluation.evaluate(self._model, source, Workers(1)).log10_probabilities[0])

    def probability(self, word: str, context: Sequence[str] = ()) -> float:
        """p(word | context), for tokens. Start the context with "<s>" at a sentence's start."""
        if isinstance(context, str):
            raise TypeError('the context is a list of tokens, such as ["the", "cat"]')
        tokens = [*context, word][-self.order :]
        ids = list(map(self._model.vocabulary.id_of, tokens))
        if UNK in ids:
            check_tokens(tokens)
        if ids[-1] == BOS:
            return 0.0
        while BOS in ids[1:]:
            ids = ids[1:]
        packed = np.array(ids, np.uint32).tobytes()
        try:
            return float(10.0 ** single_calls.score_last(*self._model.scoring, packed))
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
        from tallygram.tasks.operations.generation import Sampling, generate

        sampling = Sampling(temperature, top_k, top_p, max_length)
        return list(generate(self._model, count, seed, prompt, sampling))
