"""Counts in, probabilities out. A method says what mass each n-gram keeps."""

from importlib import import_module
from typing import TYPE_CHECKING

from tallygram.runtime.errors import OptionError, TallygramError, option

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
        raise OptionError(f"{option('smoothing')}: {name!r} is not one of {', '.join(METHODS)}")
    return getattr(import_module(f"{__name__}.{METHODS[name]}"), name.replace("-", "_"))


def check_methods(names: list[str], parameters: "Parameters", order: int) -> None:
    """Refuse unknown methods, and parameters that none of them takes, before any text is read."""
    taken = {parameter for name in names for parameter in smoothing_named(name).parameters}
    for parameter, value in vars(parameters).items():
        if value is not None and parameter not in taken:
            takers = [name for name in METHODS if parameter in smoothing_named(name).parameters]
            raise OptionError(
                f"{option(parameter)} is for {option('smoothing')} {' or '.join(takers)}, "
                f"not {names[0]}"
            )
    if parameters.weights is not None and len(parameters.weights) not in (1, order):
        raise OptionError(
            f"{option('weights')} takes one weight, or one for each of {order} orders"
        )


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
