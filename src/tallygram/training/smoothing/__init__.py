"""Counts in, probabilities out. A method says what mass each n-gram keeps."""

from importlib import import_module
from typing import TYPE_CHECKING

from tallygram.runtime.errors import OptionError, TallygramError

if TYPE_CHECKING:
    from tallygram.training.smoothing.method import (
        Composite,
        Evidence,
        Method,
        Parameters,
        Smoothing,
    )

# Each method, and the module that declares it. That is imported late, so --help needs no NumPy.
METHODS = {
    "mle": "unsmoothed",
    "add-one": "additive",
    "add-k": "additive",
    "jelinek-mercer": "jelinek_mercer",
    "witten-bell": "witten_bell",
    "absolute": "discounting",
    "katz": "katz",
    "kneser-ney-single": "discounting",
    "kneser-ney": "discounting",
    "class-backoff": "class_backoff.fitting",
    "mixture": "mixture.fitting",
    "stupid-backoff": "unsmoothed",
}


def smoothing_named(name: str) -> "Smoothing":
    if name not in METHODS:
        raise OptionError(f"--smoothing: {name!r} is not one of {', '.join(METHODS)}")
    return getattr(import_module(f"{__name__}.{METHODS[name]}"), name.replace("-", "_"))


def check_method(name: str, parameters: "Parameters") -> None:
    taken = smoothing_named(name).parameters
    for option, value in vars(parameters).items():
        if value is not None and option not in taken:
            takers = [other for other in METHODS if option in smoothing_named(other).parameters]
            flag = option.replace("_", "-")
            raise OptionError(f"--{flag} is for --smoothing {' or '.join(takers)}, not {name}")


def fit_method(name: str, evidence: "Evidence") -> "Method | Composite":
    return smoothing_named(name).set_up(evidence)


def check_arpa_holds(name: object) -> None:
    """`name` is what a model's settings have under "smoothing", if anything."""
    if str(name) in METHODS and (lost := smoothing_named(str(name)).lost_in_arpa):
        raise TallygramError(
            f"a model smoothed by {name} cannot be written as ARPA or a KenLM file, which cannot "
            f"record {lost}. Save it as .tally."
        )


def check_short_context(name: object, order: int) -> None:
    """Call it for a context that has under order - 1 tokens, and does not start with <s>."""
    if str(name) in METHODS and smoothing_named(str(name)).needs_whole_context:
        raise TallygramError(
            f"an {name} model of order {order} keeps no counts for shorter contexts. Give "
            f'{order - 1} tokens of context, start the context with "<s>", or train a lower order.'
        )
