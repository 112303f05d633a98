"""CTC prefix beam search, with a model of words.

An acoustic model gives each frame a probability for each label. A sequence of labels spells a
text once repeats are collapsed and blanks are dropped, so many sequences spell the same text. A
hypothesis is a text and the last label, with the sum of the probabilities of its sequences.

At each frame, every hypothesis of the beam is continued by every likely label, equal results are
merged, and the best are kept. The model scores a word when a label starts the next one. Until then
the *open word* has a provisional score, by whether it can still become a known word or a hotword.

Scores are natural logarithms. The weights and the rules for pruning are those of pyctcdecode.
"""

from math import log
from typing import NamedTuple

import numpy as np

from tallygram.model.search.bookkeeping import (
    ABSENT,
    EMPTY_KEY,
    copy_row,
    enlarged,
    extended,
    insert_ranked,
    new_table,
    set_default,
    value_of,
)
from tallygram.model.search.lexicon import LONGEST_WORD, WordIndex, id_of
from tallygram.model.search.steppers import IMPOSSIBLE, Stepper, states_after
from tallygram.runtime.arrays import Array, Bytes, Floats32, Ints, Record
from tallygram.runtime.jit import allocating_kernel, on_stack, signed, step
from tallygram.text.vocabulary import EOS, UNK

_LN_10 = log(10)
_USUAL_LETTERS = 6  # An unknown open word that is longer than this pays in proportion.
_BLANK = -1

LABEL = np.dtype(
    [
        ("start", np.int64),  # of its bytes in `Labels.text`
        ("end", np.int64),
        ("letters", np.int64),
        ("starts_word", np.int64),
    ]
)
_HYPOTHESIS = np.dtype(
    [
        ("acoustic", np.float64),
        ("words_score", np.float64),  # for the finished words
        ("open_score", np.float64),
        ("text_key", np.int64),  # of the finished words
        ("recent_key", np.int64),  # of as many of them as the model looks back
        ("open_key", np.int64),
        ("letters", np.int32),  # of the open word
        ("label", np.int32),  # of the latest frame
        ("emits", np.int32),  # whether that label is neither a blank nor a repeat
        ("state", np.int32),  # its row among this frame's states
        ("emission", np.int32),  # the place of its latest one in the trail
        ("end", np.int32),  # the frame after its latest label that was no blank
    ]
)
# The *trail* has an emission for each label that a surviving hypothesis added to its text.
_EMISSION = np.dtype([(name, np.int32) for name in ("previous", "label", "start", "previous_end")])
_SPELLING = np.dtype([("text", np.uint8, LONGEST_WORD + 8)])


class Labels(NamedTuple):
    """The acoustic model's labels, and then a space that stands for the end of the audio."""

    records: Array  # of LABEL. A blank has no letters, and starts no word.
    text: Bytes


class WordTables(NamedTuple):
    ids: WordIndex
    listed: Ints  # a prefix table of the words that pay no penalty. If it is empty, all known ones.
    hot: Ints  # a prefix table


class BeamSettings(NamedTuple):
    alpha: float
    beta: float
    unknown_penalty: float
    scores_end: bool
    hotword_weight: float
    beam_width: int
    beam_prune_logp: float
    token_min_logp: float
    prune_history: bool


@step
def _likely_labels(frame: Floats32, least: float, labels: Ints) -> tuple[int, float]:
    """List those that reach a log probability, or else the best. Also give the log of the sum."""
    peak, total, count = frame[0], 0.0, 0
    for logit in frame:
        peak = max(peak, logit)
    for logit in frame:
        total += np.exp(logit - peak)
    log_total = peak + np.log(total)
    for label, logit in enumerate(frame):
        labels[count] = label
        count += logit >= min(least + log_total, peak)
    return count, log_total


@step
def _open_word_id(emission: int, trail: Array, labels: Labels, ids: WordIndex) -> int:
    """Spell it backwards along the trail, and look it up."""
    text, start = on_stack(_SPELLING).text, LONGEST_WORD
    while True:
        label = labels.records[trail[emission].label]
        start -= label.end - label.start
        if start < 0:
            return UNK
        copy_row(labels.text[label.start : label.end], text[start:])
        if label.starts_word:
            return id_of(ids, text, start)
        emission = trail[emission].previous


@step
def _weighted(log10_probability: float, settings: BeamSettings) -> float:
    return settings.alpha * _LN_10 * np.fmax(log10_probability, IMPOSSIBLE)


@step
def _finish_word(
    hypothesis: Record,
    word: int,
    state: Ints,
    stepper: Stepper,
    words: WordTables,
    settings: BeamSettings,
) -> None:
    key, letters = hypothesis.open_key, hypothesis.letters
    is_known = word != UNK and (len(words.listed) == 1 or value_of(words.listed, key) == letters)
    log10 = stepper.advance(state, word) + (0.0 if is_known else settings.unknown_penalty)
    hypothesis.words_score += _weighted(log10, settings) + settings.beta
    if value_of(words.hot, key) == letters:
        hypothesis.words_score += settings.hotword_weight
    hypothesis.text_key = extended(hypothesis.text_key, key)
    # After order - 1 such shifts, nothing is left of a word. One shift could not be by 64.
    shift = 63 // max(stepper.order() - 1, 1)
    hypothesis.recent_key = hypothesis.recent_key << shift << 1 ^ key
    hypothesis.open_key, hypothesis.letters, hypothesis.open_score = EMPTY_KEY, 0, 0.0


@step
def _add_letters(
    hypothesis: Record, label: Record, labels: Labels, words: WordTables, settings: BeamSettings
) -> None:
    for byte in labels.text[label.start : label.end]:
        hypothesis.open_key = extended(hypothesis.open_key, signed(byte))
    hypothesis.letters += label.letters
    key, letters = hypothesis.open_key, hypothesis.letters
    hotword_letters = value_of(words.hot, key)
    if hotword_letters != ABSENT:
        hypothesis.open_score = settings.hotword_weight * letters / hotword_letters
    elif value_of(words.listed, key) == ABSENT:
        hypothesis.open_score = settings.unknown_penalty * max(1.0, letters / _USUAL_LETTERS)
    else:
        hypothesis.open_score = 0.0


@step
def _key(words_key: int, hypothesis: Record) -> int:
    return extended(extended(extended(words_key, 0), hypothesis.open_key), hypothesis.label)


@step
def _total(hypothesis: Record) -> float:
    return hypothesis.acoustic + hypothesis.words_score + hypothesis.open_score


@allocating_kernel
def _ranking(candidates: Array, settings: BeamSettings) -> Ints:
    """The places of those that stay in the beam, best first."""
    best, count, width = -np.inf, 0, min(len(candidates), max(settings.beam_width, 0))
    for candidate in candidates:
        best = max(best, _total(candidate))
    totals, places = np.full(width, -np.inf), np.empty(width, np.int64)
    for place, candidate in enumerate(candidates):
        if width and _total(candidate) >= best + settings.beam_prune_logp:
            was_inserted = insert_ranked(totals[: count + 1], places, _total(candidate), place)
            count = min(count + was_inserted, width)
    return places[:count]


@allocating_kernel
def beam_search(
    stepper: Stepper, history: Ints, labels: Labels, words: WordTables, settings: BeamSettings,
    frames: Floats32,
) -> tuple[Array, Array]:  # fmt: skip
    """The last beam, best first, and the trail. NaN in the logits or weights empties the beam."""
    beam: Array = np.zeros(1, _HYPOTHESIS)
    states = states_after(stepper, history)
    beam[0].open_key, beam[0].label = EMPTY_KEY, _BLANK
    end_label, likely = frames.shape[1], np.empty(frames.shape[1], np.int64)
    trail, emissions = np.zeros(1, _EMISSION), 1
    trail[0].label = end_label
    for time in range(len(frames) + 1):
        is_end = time == len(frames)
        if is_end:
            likely[0], likely_count, log_total = end_label, 1, 0.0
        else:
            likely_count, log_total = _likely_labels(frames[time], settings.token_min_logp, likely)

        # Each hypothesis as it would be with its open word finished, if any label calls for that.
        finished, may_finish = beam, False
        for number in likely[:likely_count]:
            may_finish |= labels.records[number].starts_word != 0
        if may_finish:
            finished, earlier = beam.copy(), states
            states = np.empty((2 * len(beam), earlier.shape[1]), np.int64)
            for i, hypothesis in enumerate(finished):
                state = states[len(beam) + i]
                copy_row(earlier[hypothesis.state], states[i])
                copy_row(states[i], state)
                beam[i].state, hypothesis.state = i, len(beam) + i
                if hypothesis.letters:
                    word = _open_word_id(hypothesis.emission, trail, labels, words.ids)
                    _finish_word(hypothesis, word, state, stepper, words, settings)
                if is_end and settings.scores_end:
                    hypothesis.words_score += _weighted(stepper.advance(state, EOS), settings)

        # Continue each by each label, and add up the probabilities of equal results.
        candidates, count = np.empty(len(beam) * likely_count, _HYPOTHESIS), 0
        places = new_table(len(candidates))
        for number in likely[:likely_count]:
            label = labels.records[number]
            is_blank = not (label.letters or label.starts_word)
            log_probability = 0.0 if is_end else frames[time, number] - log_total
            for i in range(len(beam)):
                emits = not is_blank and beam[i].label != number
                candidates[count] = finished[i] if emits and label.starts_word else beam[i]
                new = candidates[count]
                new.label, new.emits = _BLANK if is_blank else number, emits
                new.acoustic += log_probability
                if emits and label.letters:
                    _add_letters(new, label, labels, words, settings)
                place = set_default(places, _key(new.text_key, new), count)
                if place == count:
                    count += 1
                else:
                    new.acoustic = np.logaddexp(new.acoustic, candidates[place].acoustic)
                    candidates[place] = new

        # Keep the best, and note in the trail what they emitted.
        ranking = _ranking(candidates[:count], settings)
        beam, kept = np.empty(len(ranking), _HYPOTHESIS), 0
        histories = new_table(len(ranking))
        if emissions + len(ranking) > len(trail):
            trail = enlarged(trail, emissions + len(ranking))
        for place in ranking:
            new = candidates[place]
            key = _key(new.recent_key, new)
            if settings.prune_history and not is_end and set_default(histories, key, kept) < kept:
                continue
            if new.emits:
                emission = trail[emissions]
                emission.previous, emission.previous_end = new.emission, new.end
                emission.label, emission.start = new.label, time
                new.emission, emissions = emissions, emissions + 1
            if new.label != _BLANK:
                new.end = time + 1
            beam[kept], kept = new, kept + 1
        beam = beam[:kept]
    return beam, trail


@allocating_kernel
def emissions_up_to(trail: Array, last: int) -> Array:
    """Those of one hypothesis, in order of time."""
    places = []
    while last:
        places.append(last)
        last = trail[last].previous
    return trail[np.array(places)[::-1]]
