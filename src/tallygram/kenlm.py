"""A replacement for KenLM's module: write `from tallygram import kenlm` for `import kenlm`.

As in KenLM, text is split on ASCII white space only, and a </s> in it does not end the
sentence. A model's own tokenizer is not applied.
"""

import os
import sys
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from typing import Any

from tallygram.model import formats
from tallygram.model.single_calls import new_state
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import local_copy
from tallygram.runtime.workers import Workers
from tallygram.tasks.evaluation import perplexity_of
from tallygram.text.scanner import ONE_SENTENCE
from tallygram.text.vocabulary import PADDING, UNK

_MOST_REMEMBERED = 1 << 19  # words


class LoadMethod:
    """Accepted and ignored: a binary model is always mapped."""

    LAZY, POPULATE_OR_LAZY, POPULATE_OR_READ, READ, PARALLEL_READ = range(5)


class ARPALoadComplain:
    """Accepted and ignored: the warnings about an ARPA file are always shown."""

    ALL, EXPENSIVE, NONE = range(3)


@dataclass
class Config:
    """Settings for loading, as in KenLM. They are accepted, and have no effect.

    Attributes
    ----------
    load_method : int
        One of the constants of `LoadMethod`.
    show_progress : bool
        Whether KenLM would show a progress bar.
    arpa_complain : int
        One of the constants of `ARPALoadComplain`.

    Examples
    --------
    >>> model.save("model.arpa")
    >>> Model("model.arpa", Config(load_method=LoadMethod.LAZY)).order
    3
    """

    load_method: int = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: int = ARPALoadComplain.ALL


@dataclass(order=True, slots=True)
class State:
    """The last words of a sentence, as far back as they can affect a score.

    A state is valid for one model only. States can be compared, hashed and pickled.

    Examples
    --------
    >>> model.save("model.arpa")
    >>> lm = Model("model.arpa")
    >>> start = State()
    >>> lm.BeginSentenceWrite(start)
    >>> start == State()
    False
    """

    _nodes: bytearray = field(default_factory=new_state)

    def __hash__(self) -> int:
        return hash(bytes(self._nodes))

    def __reduce__(self) -> tuple[Any, ...]:
        return State, (self._nodes.copy(),)


@dataclass(frozen=True, slots=True)
class FullScoreReturn:
    """What `Model.BaseFullScore` says about one word.

    Attributes
    ----------
    log_prob : float
        The word's log10 probability.
    ngram_length : int
        The length of the longest n-gram of the model that matched.
    oov : bool
        Whether the word is unknown to the model.

    Examples
    --------
    >>> model.save("model.arpa")
    >>> lm = Model("model.arpa")
    >>> lm.BaseFullScore(State(), "Zebedee", State()).oov
    True
    """

    log_prob: float
    ngram_length: int
    oov: bool


def _as_bytes(text: str | bytes) -> bytes:
    if isinstance(text, str):
        return text.encode()
    if isinstance(text, bytes):
        return text
    raise TypeError(f"expected str or bytes, not {type(text).__name__}")


class Model:
    """A model with the interface of `kenlm.Model`. Scores are log10 probabilities.

    `word in lm` tells whether the model knows a word.

    Parameters
    ----------
    path : str, bytes or Path
        A .tally, ARPA or KenLM binary file.
    config : Config, optional
        It is accepted, and has no effect.

    Attributes
    ----------
    order : int
        The length of the longest n-grams.
    must_fit_labels : bool
        Whether a `tallygram.ctc` decoder refuses this model if its labels cannot spell the words.

    Examples
    --------
    >>> model.save("model.arpa")
    >>> lm = Model("model.arpa")
    >>> lm.score("Thank you .") > lm.score(". you Thank")
    True
    >>> lm.perplexity("Thank you .") < lm.perplexity(". you Thank")
    True
    >>> [oov for _, _, oov in lm.full_scores("Thank Zebedee")]
    [False, True, False]

    To score one word at a time, carry a state from each word to the next:

    >>> before, after = State(), State()
    >>> lm.BeginSentenceWrite(before)
    >>> round(lm.BaseScore(before, "Thank", after), 4) == round(lm.score("Thank", eos=False), 4)
    True
    >>> lm.NullContextWrite(before)
    >>> lm.BaseFullScore(before, "Thank", after).ngram_length
    1
    """

    must_fit_labels = True  # of a `tallygram.ctc` decoder. Clear it on one model, or here for all.

    def __init__(self, path: str | bytes | os.PathLike[str], config: Config | None = None) -> None:
        try:
            self.path = os.path.abspath(os.fsencode(local_copy(os.fsdecode(path))))
            model = formats.read_model(os.fsdecode(self.path), Workers.choose())
        except TallygramError as error:
            raise OSError(str(error)) from error
        self._model, self.order = model, model.order
        self._calls, self._has_spellings = model.single_calls, model.vocabulary.has_spellings
        self._ids: dict[str | bytes, int] = {}  # Decoders ask about the same words again and again.
        self._stepping: tuple[Any, ...] = ()

    def _id_of(self, word: str | bytes) -> int:
        if (known := self._ids.get(word)) is None:
            if len(self._ids) > _MOST_REMEMBERED:
                self._ids.clear()
            text = _as_bytes(word).decode(errors="surrogateescape")
            self._ids[word] = known = self._model.vocabulary.id_of(text)
        return known

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of a sentence.

        Parameters
        ----------
        sentence : str or bytes
            Words with white space between them.
        bos : bool
            Whether the first word follows <s>.
        eos : bool
            Whether </s> is predicted after the last word.

        Returns
        -------
        float
        """
        if not self._has_spellings:
            return sum((score for score, _, _ in self.full_scores(sentence, bos, eos)), 0.0)
        data = sentence.encode() if type(sentence) is str else _as_bytes(sentence)
        return self._calls.score(data + PADDING, ONE_SENTENCE, bos, eos)

    def perplexity(self, sentence: str | bytes) -> float:
        """The perplexity of a sentence, over its words and </s>.

        Parameters
        ----------
        sentence : str or bytes
            Words with white space between them.

        Returns
        -------
        float
        """
        return float(perplexity_of(self.score(sentence), len(_as_bytes(sentence).split()) + 1))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """Score each word of a sentence.

        Parameters
        ----------
        sentence : str or bytes
            Words with white space between them.
        bos : bool
            Whether the first word follows <s>.
        eos : bool
            Whether </s> is predicted after the last word.

        Returns
        -------
        iterator of tuple
            Each word's log10 probability, the length of the n-gram that matched, and whether the
            word is unknown.
        """
        if self._has_spellings:
            return self._calls.each_score(_as_bytes(sentence) + PADDING, bos, eos)
        state, words = State(), [*_as_bytes(sentence).split(), *[b"</s>"] * bool(eos)]
        if bos:
            self.BeginSentenceWrite(state)
        return (astuple(self.BaseFullScore(state, word, state)) for word in words)

    def BeginSentenceWrite(self, state: State) -> None:
        """Set a state to the start of a sentence.

        Parameters
        ----------
        state : State
            The state to overwrite.
        """
        self.BaseScore(State(), "<s>", state)

    def NullContextWrite(self, state: State) -> None:
        """Set a state to no context at all.

        Parameters
        ----------
        state : State
            The state to overwrite.
        """
        state._nodes = new_state()

    def BaseScore(self, in_state: State, word: str | bytes, out_state: State) -> float:
        """The log10 probability of one word after a state.

        Parameters
        ----------
        in_state : State
            The context before the word.
        word : str or bytes
            The word to score.
        out_state : State
            It is overwritten with the context after the word.

        Returns
        -------
        float
        """
        # This is `advance(..., self._id_of(word), ...)`, less two calls that cost a third.
        if not self._stepping:
            self._stepping = self._calls.advance.func, *self._calls.advance.args
        advance, cells, unlisted, mark = self._stepping
        if (known := self._ids.get(word)) is None:
            known = self._id_of(word)
        return advance(cells, unlisted, mark, in_state._nodes, known, out_state._nodes)

    def BaseFullScore(
        self, in_state: State, word: str | bytes, out_state: State
    ) -> FullScoreReturn:
        """Score one word as `BaseScore` does, and also tell which n-gram matched.

        Parameters
        ----------
        in_state : State
            The context before the word.
        word : str or bytes
            The word to score.
        out_state : State
            It is overwritten with the context after the word.

        Returns
        -------
        FullScoreReturn
        """
        known = self._id_of(word)
        score, order = self._calls.advance_with_order(in_state._nodes, known, out_state._nodes)
        return FullScoreReturn(score, order, known == UNK)

    def __contains__(self, word: str | bytes) -> bool:
        return self._id_of(word) != UNK

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)


class LanguageModel(Model):
    """KenLM's older name for `Model`."""


def install() -> None:
    """Make `import kenlm` give this module, here and in processes that multiprocessing starts.

    Call it before importing the library that needs KenLM.

    Examples
    --------
    >>> tallygram.kenlm.install()
    >>> import kenlm
    >>> kenlm.Model is tallygram.kenlm.Model
    True
    """
    sys.modules["kenlm"] = sys.modules[__name__]
    # Such processes inherit the path. Some libraries also look there for the package's metadata.
    if (stand_in := os.path.join(os.path.dirname(__file__), "stand_in")) not in sys.path:
        sys.path.insert(0, stand_in)
