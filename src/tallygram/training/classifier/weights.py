"""Fit a classifier's weights: multinomial logistic regression on held-out texts."""

from collections.abc import Callable

import numpy as np

from tallygram.model.classifier import MEASURES, Weights
from tallygram.runtime.arrays import Floats, Floats32, Ints

# With little evidence, the fit stays near naive Bayes: equal weights for the models' log
# probabilities, and the classes' shares as biases. These are the precisions of that prior.
_PULL_ON_MEASURES, _PULL_ON_CLASSES = 10.0, 1.0
# Among a handful of texts, holding one out so weakens its own class that the fit would learn to
# choose the worst model. So the pull is greater where the fit has fewer texts than this.
_FEW_TEXTS = 1000
_STEPS, _REMEMBERED = 150, 10


def _minimize(loss_at: Callable[[Floats], tuple[float, Floats]], point: Floats) -> Floats:
    """L-BFGS (Nocedal, 1980), for a convex function that gives its value and its gradient."""
    (loss, gradient), history = loss_at(point), list[tuple[Floats, Floats]]()
    for _ in range(_STEPS):
        step, amounts = -gradient, []
        for moved, change in reversed(history):
            amounts.append(moved @ step / (moved @ change))
            step = step - amounts[-1] * change
        for moved, change in history[-1:]:
            step = step * (moved @ change) / (change @ change)
        for moved, change in history:
            step = step + (amounts.pop() - change @ step / (moved @ change)) * moved
        while (trial := loss_at(point + step))[0] > loss:
            step = step / 2
        if loss - trial[0] < 1e-7 * loss:
            break
        history = [*history[-_REMEMBERED:], (step, trial[1] - gradient)]
        point, (loss, gradient) = point + step, trial
    return point


def fit_weights(measures: Floats32, lengths: Floats, answers: Ints, sizes: list[int]) -> Weights:
    """`answers` has the number of each text's class, and `sizes` the size of each class."""
    width, right = measures.shape[2], (np.arange(len(answers)), answers)
    prior = np.zeros((2, width + len(sizes)))
    prior[0, :width:MEASURES], prior[0, width:] = MEASURES / width, np.log(sizes)
    pull = np.repeat([_PULL_ON_MEASURES, _PULL_ON_CLASSES], [width, len(sizes)])
    pull *= 1 + _FEW_TEXTS / len(answers)
    # Every other text is a fragment, and says nothing of what is typical.
    scale = np.exp(np.log(lengths[::2]).mean()), lengths.max()

    def weights_at(point: Floats) -> Weights:
        rows = prior + point.reshape(2, -1)
        return Weights(rows[:, :width], rows[:, width:], *scale)

    def loss_at(point: Floats) -> tuple[float, Floats]:
        weights, away = weights_at(point), point.reshape(2, -1)
        errors = weights.probabilities(measures, lengths)
        loss = (pull * away**2).sum() / 2 - np.log(errors[right] + 1e-300).sum()
        errors[right] -= 1
        for_measures, for_classes = weights.factors(lengths)
        by_text = np.einsum("tcm,tc->tm", measures, errors.astype(np.float32))
        gradient = np.hstack([for_measures.T @ by_text, for_classes.T @ errors]) + pull * away
        return loss, gradient.ravel()

    return weights_at(_minimize(loss_at, np.zeros(prior.size)))
