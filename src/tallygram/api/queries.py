"""What a model says about one sentence or one context."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from tallygram.api.arguments import documented
from tallygram.model.cache.cached import with_cache
from tallygram.model.operations import generation, prediction
from tallygram.model.predictor import Predictor, require_distribution
from tallygram.model.single_calls import new_state
from tallygram.runtime.arrays import Floats32, Ids
from tallygram.runtime.errors import ModelFileError
from tallygram.tasks.evaluation import Edges, score_block
from tallygram.text.items import Sentence, Token, item_blocks
from tallygram.text.vocabulary import BOS, EOS

_last_columns: WeakKeyDictionary[Predictor, tuple[list[Token], Ids]] = WeakKeyDictionary()
_takes_short_contexts: WeakSet[Predictor] = WeakSet()  # The check costs more than a score.


def require_short_contexts(model: Predictor) -> None:
    """Refuse a model that cannot predict from less than its whole context."""
    if model not in _takes_short_contexts:
        from tallygram.training.smoothing import check_short_context

        if model.order > 1:
            check_short_context(model.settings.get("smoothing"), model.order)
        _takes_short_contexts.add(model)


def edges_for(models: Iterable[Predictor], bos: bool, eos: bool) -> Edges:
    if not isinstance(bos, int | np.bool_):
        raise TypeError(
            f"`bos` is True or False, not {bos!r}. For a word after a context, as in NLTK's "
            "score(word, context), call `probability(word, context)`."
        )
    for model in () if bos else models:
        require_short_contexts(model)
    return Edges(bos, eos)


class QueryMethods:
    __slots__ = ()
    _model: Predictor

    @property
    def order(self) -> int:
        """The length of the longest n-grams."""
        return self._model.order

    @property
    def tokenizer(self) -> str:
        """The name of the tokenizer that the model applies to text."""
        return self._model.tokenizer.name

    @property
    def vocabulary(self) -> list[str]:
        """Every token that the model knows, starting with <unk>, <s> and </s>."""
        return list(self._model.vocabulary.words)

    def __contains__(self, word: object) -> bool:
        """Whether the model knows this token. As in a test text, <unk> is not known."""
        return word in self._model.vocabulary

    @documented
    def score(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of one sentence. For many, `evaluate` is faster.

        Parameters
        ----------
        sentence : str or list of tokens
            A string goes through the tokenizer. A blank one is the sentence with no words.

        Returns
        -------
        float

        Examples
        --------
        >>> model.score("Can I help you ?") > model.score("you help I Can ?")
        True
        """
        model = self._model
        if bos is not True:
            edges_for([model], bos, eos)
        if model.tokenizer.suspected:
            self._check_fit(sentence)
        calls = model.single_calls
        if calls and (ready := model.tokenizer.scanner_input(sentence, model.vocabulary)):
            log10 = calls.score(*ready, bos, eos)
        else:
            block = next(item_blocks([sentence]))
            log10 = score_block(model, block, Edges(bos, eos)).units.log10_probability.item()
        if log10 == log10:
            return log10
        start = np.array([BOS] if bos else [], np.uint32)
        return model.score_after(start, np.array([EOS], np.uint32)).item() if eos else 0.0

    def probability(self, word: Token, context: Sentence = (), *, bos: bool | None = None) -> float:
        """The probability of one token after a context.

        Parameters
        ----------
        word : str
            One token, or "</s>" for the end of the sentence.
        context : str or list of tokens
            What comes before it. A string goes through the tokenizer.
        bos : bool, optional
            Whether the context starts a sentence. By default a string does, and a list does only
            if its first token is "<s>".

        Returns
        -------
        float

        Examples
        --------
        >>> model.probability("you", "Thank") == model.probability("you", ["<s>", "Thank"])
        True
        """
        model, state = self._model, new_state()
        *history, last = self._ids(context, bos, word)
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

    def _ids(self, context: Sentence, bos: bool | None, word: Token = "</s>") -> list[int]:
        """Of as much of a context as matters, and of a word after it."""
        model = self._model
        vocabulary, kept = model.vocabulary, 0 if model.has_cache else -model.order
        if isinstance(context, str):
            self._check_fit(context)
            ids = prediction.unfinished(model, context)[0][bos is False :]
            ids += model.tokenizer.ids_of([word], vocabulary)
        else:
            tokens = ["<s>", *context, word] if bos else [*context, word]
            ids = model.tokenizer.ids_of(tokens[kept:], vocabulary)
        del ids[:kept]
        while kept and BOS in ids[1:]:
            del ids[0]
        if len(ids) < model.order and BOS not in ids:
            require_short_contexts(model)
        return ids

    def _check_fit(self, text: Sentence) -> None:
        if (suspected := self._model.tokenizer.suspected) and isinstance(text, str):
            suspected.check(text, self._model.vocabulary)

    def distribution(
        self,
        contexts: Iterable[Sentence],
        tokens: Sequence[Token] | None = None,
        *,
        bos: bool | None = None,
    ) -> Floats32:
        """The log10 probability of every token after each of some contexts.

        Parameters
        ----------
        contexts : list of contexts
            Each is a string or a list of tokens, as in `probability`.
        tokens : list of str, optional
            The tokens that get a column. By default, all of `vocabulary`.
        bos : bool, optional
            As in `probability`.

        Returns
        -------
        numpy.ndarray
            A row for each context, and a column for each token.

        Examples
        --------
        >>> model.distribution(["Thank", "Can"], ["you", "I"]).argmax(axis=1)
        array([0, 1])
        """
        require_distribution(self._model.is_distribution, "a distribution")
        if isinstance(tokens, str) or isinstance(contexts, str):
            raise TypeError(
                '`contexts` and `tokens` must be lists, such as ["the", "cat"], not strings'
            )
        histories = [np.array(self._ids(context, bos)[:-1], np.uint32) for context in contexts]
        columns = None if tokens is None else self._columns(tokens)
        return prediction.distribution(self._model, histories, columns)

    def _columns(self, tokens: Sequence[Token]) -> Ids:
        """A decoder asks for the same tokens at every step."""
        model = self._model
        wanted = tokens.tolist() if isinstance(tokens, np.ndarray) else list(tokens)
        if (last := _last_columns.get(model)) is None or last[0] != wanted:
            ids = np.array(model.tokenizer.ids_of(wanted, model.vocabulary), np.uint32)
            last = _last_columns[model] = wanted, ids
        return last[1]

    @documented
    def predict(
        self,
        context: Sentence = "",
        top: int = 10,
        *,
        prefix: str = "",
        bos: bool = True,
        cache: bool = False,
    ) -> list[dict[str, Any]]:
        """The most probable tokens after a context.

        Parameters
        ----------
        context : str or list of tokens
            The sentence so far. Earlier sentences in it matter only to a cache.
        top : int
            How many tokens to list.
        prefix : str
            List only the tokens that start with this.
        bos : bool
            Whether the context starts a sentence.

        Returns
        -------
        list of dict
            Each has a `token` and its `probability`. The most probable comes first.

        Examples
        --------
        >>> model.predict("Thank", top=1)[0]["token"]
        'you'
        """
        model = with_cache(self._model, cache)
        self._check_fit(context)
        is_marked = not isinstance(context, str) and "<s>" in list(context[:1])
        ids = prediction.unfinished(model, context)[0][not (bos or is_marked) :]
        if len(ids) + 1 < model.order and BOS not in ids:
            require_short_contexts(model)
        return prediction.predict(model, model.context_of(ids), top, prefix)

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
        """Draw random sentences from the model. <unk> is never drawn.

        Parameters
        ----------
        count : int
            How many sentences.
        seed : int, optional
            The same seed gives the same sentences.
        prompt : str or list of tokens
            How each sentence starts.
        temperature : float
            Below 1, likely tokens are drawn more often. Above 1, unlikely ones are.
        top_k : int, optional
            Draw among this many of the most probable tokens.
        top_p : float
            Draw among the fewest tokens whose probabilities add up to this.
        max_length : int
            The most tokens that are added to a sentence.

        Returns
        -------
        list of str

        Examples
        --------
        >>> model.generate(prompt="Thank", top_k=1, max_length=1)
        ['Thank you']
        """
        return list(
            self._generate(
                count, seed, prompt, generation.Sampling(temperature, top_k, top_p, max_length)
            )
        )

    def _generate(
        self, count: int, seed: int | None, prompt: Sentence, sampling: generation.Sampling
    ) -> Iterator[str]:
        self._check_fit(prompt)
        return generation.generate(self._model, count, seed, prompt, sampling)
