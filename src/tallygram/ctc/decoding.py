"""One call's beam search: logits are checked on the way in, and texts are read on the way out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tallygram.model.predictor import Predictor
from tallygram.model.search.beam import (
    BeamSettings,
    Labels,
    WordTables,
    beam_search,
    emissions_up_to,
)
from tallygram.model.search.steppers import NoModel, stepper_of
from tallygram.model.stores.store import MAX_ORDER
from tallygram.runtime.arrays import Array, Floats32, read_only
from tallygram.runtime.errors import OptionError, TallygramError

WordFrames = list[tuple[str, tuple[int, int]]]
# The text, the words that a next call may continue, the frames, the acoustic and the whole score.
Beam = tuple[str, tuple[str, ...], WordFrames, float, float]

_ROUNDING = 0.02  # by which float16 or bfloat16 probabilities may fail to add up to 1


def _as_logits(given: ArrayLike, label_count: int) -> Floats32:
    frames = np.ascontiguousarray(given, np.float32)
    if frames.shape[1:] != (label_count,):
        raise TallygramError(
            f"the logits have the shape {frames.shape}, but one utterance must have the shape "
            f"(frames, {label_count}), with a column for each label and for the blank."
        )
    if frames.min(initial=0) == 0 and np.allclose(frames.sum(1), 1, _ROUNDING):
        with np.errstate(divide="ignore"):
            frames = np.log(frames)
    return read_only(frames)


@dataclass(frozen=True)
class Decoding:
    model: Predictor | None
    texts: list[str]  # that the labels write
    labels: Labels
    words: WordTables
    settings: BeamSettings
    history: Sequence[str]

    def _run(self, logits: ArrayLike) -> tuple[Array, Array]:
        frames, model = _as_logits(logits, len(self.texts) - 1), self.model
        stepper = stepper_of(model) if model else NoModel()
        history = np.array(
            list(map(model.vocabulary.id_of, self.history)) if model else [], np.int64
        )
        beam, trail = beam_search(stepper, history, self.labels, self.words, self.settings, frames)
        if len(beam):
            return beam, trail
        broken = np.flatnonzero(~np.isfinite(frames.max(1)))
        if len(broken):
            raise TallygramError(
                f"frame {broken[0]} of the logits has NaN, +inf, or nothing but -inf. An acoustic "
                "model that overflows in float16 gives such values: run it in float32."
            )
        raise OptionError(
            "no hypothesis is left in the beam search. Check that beam_width is at least 1, that "
            "beam_prune_logp is at most 0, and that every weight is finite."
        )

    def text(self, logits: ArrayLike) -> str:
        beam, trail = self._run(logits)
        labels = emissions_up_to(trail, int(beam["emission"][0]))["label"].tolist()
        return " ".join("".join(map(self.texts.__getitem__, labels)).split())

    def beams(self, logits: ArrayLike) -> list[Beam]:
        beam, trail = self._run(logits)
        found = []
        for acoustic, score, last in beam[["acoustic", "words_score", "emission"]].tolist():
            timed = self._timed_words(emissions_up_to(trail, last))
            words = [word for word, _ in timed]
            state = (*self.history, *words)[-MAX_ORDER:]
            found.append((" ".join(words), state, timed, acoustic, acoustic + score))
        return found

    def _timed_words(self, emissions: Array) -> WordFrames:
        """The last emission is a space, so it ends the last word."""
        timed, word, first = [], "", 0
        for _, label, start, previous_end in emissions.tolist():
            text = self.texts[label]
            if word and (text[0] == " " or word[-1] == " "):
                timed.append((word.strip(), (first, previous_end)))
                word = ""
            if not word:
                first = start
            word += text.lstrip()
        return timed
