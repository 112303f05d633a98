"""A language model for pyctcdecode's beam search that needs no KenLM."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from tallygram import kenlm
from tallygram.runtime.errors import import_extra
from tallygram.runtime.files import PathLike
from tallygram.text.vocabulary import MARKERS

if TYPE_CHECKING:
    import pyctcdecode
else:
    pyctcdecode = import_extra("pyctcdecode", "ctc")


class LanguageModel(pyctcdecode.LanguageModel):  # type: ignore[name-defined, misc]
    """pyctcdecode's own, with the methods that make KenLM states replaced.

    `unigrams` is by default the model's vocabulary. The other options are pyctcdecode's.
    """

    def __init__(
        self, model: kenlm.Model | PathLike, unigrams: Collection[str] | None = None, **options: Any
    ) -> None:
        model = model if isinstance(model, kenlm.Model) else kenlm.Model(model)
        if unigrams is None and model._has_spellings:
            unigrams = model._model.vocabulary.words[len(MARKERS) :].tolist()
        super().__init__(model, unigrams, **options)

    def get_start_state(self) -> kenlm.State:
        state = kenlm.State()
        if self.score_boundary:
            self._kenlm_model.BeginSentenceWrite(state)
        return state

    def score(
        self, prev_state: kenlm.State, word: str, is_last_word: bool = False
    ) -> tuple[float, kenlm.State]:
        model, state = self._kenlm_model, kenlm.State()
        log10 = model.BaseScore(prev_state, word, state)
        if word not in (self._unigram_set or model):
            log10 += self.unk_score_offset
        if is_last_word and self.score_boundary:
            log10 += model.BaseScore(state, "</s>", kenlm.State())
        return self.alpha * log10 * pyctcdecode.constants.LOG_BASE_CHANGE_FACTOR + self.beta, state
