"""Counts in, probabilities out. A method says what mass each n-gram keeps."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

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
    "interpolation": "interpolation",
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
# Other names for methods. The second also says that weights that sum to 1 are not flat ones.
ALIASES = {"laplace": "add-one", "recursive-interpolation": "jelinek-mercer"}
LEARNED = ("class-backoff", "mixture")  # A network sets their numbers, and not a formula.


def smoothing_named(name: str) -> "Smoothing":
    name = ALIASES.get(name, name)
    if name not in METHODS:
        raise OptionError(f"{option('smoothing')}: {name!r} is not one of {', '.join(METHODS)}")
    return getattr(import_module(f"{__name__}.{METHODS[name]}"), name.replace("-", "_"))


def check_methods(names: list[str], parameters: "Parameters", order: int) -> None:
    """Refuse unknown methods, and parameters that do not suit them, before any text is read."""
    taken = {parameter for name in names for parameter in smoothing_named(name).parameters}
    for parameter, value in vars(parameters).items():
        if value is not None and parameter not in {*taken, "textbook"}:
            takers = [name for name in METHODS if parameter in smoothing_named(name).parameters]
            raise OptionError(
                f"{option(parameter)} is for {option('smoothing')} {' or '.join(takers)}, "
                f"not {names[0]}"
            )
    for name in names:
        if parameters.textbook and name in LEARNED:
            raise OptionError(f"{option('textbook')} is for the classic methods, not {name}")
        if parameters.weights is not None and (check := smoothing_named(name).check_weights):
            check(list(parameters.weights), order, name)


def fit_method(name: str, evidence: "Evidence") -> "Method | Composite":
    method = smoothing_named(name).set_up(evidence)
    if evidence.parameters.textbook:
        cast("Method", method).textbook = True
    return method


def check_arpa_holds(name: object) -> None:
    """`name` is what a model's settings have under "smoothing", if anything."""
    if str(name) in METHODS and (lost := smoothing_named(str(name)).lost_in_arpa):
        raise TallygramError(
            f"a model smoothed by {name} cannot be written as ARPA or a KenLM file, which cannot "
            f"record {lost}. Save it as .tally."
        )


def check_short_context(name: object, order: int, textbook: object = False) -> None:
    """Call it for a context that has under order - 1 tokens, and does not start with <s>.

    `name` and `textbook` are what a model's settings have under "smoothing" and "textbook".
    """
    needs_whole_context = str(name) in METHODS and smoothing_named(str(name)).needs_whole_context
    if needs_whole_context or (textbook and name == "mle"):
        raise TallygramError(
            f"this {name} model of order {order} has no probabilities for shorter contexts. Give "
            f'{order - 1} tokens of context, start the context with "<s>", or train a lower order.'
        )
