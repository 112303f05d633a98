"""Counts in, probabilities out. A method says what mass each n-gram keeps."""

from collections.abc import Callable

from tallygram.runtime.errors import OptionError
from tallygram.training.smoothing.additive import add_k, add_one
from tallygram.training.smoothing.class_backoff.fitting import class_backoff
from tallygram.training.smoothing.discounting import absolute, kneser_ney, kneser_ney_single
from tallygram.training.smoothing.jelinek_mercer import jelinek_mercer
from tallygram.training.smoothing.katz import katz
from tallygram.training.smoothing.method import Evidence, Method, Parameters
from tallygram.training.smoothing.unsmoothed import mle, stupid_backoff
from tallygram.training.smoothing.witten_bell import witten_bell

# Each method's name, how to set it up, and the parameters that a user may give it.
METHODS: dict[str, tuple[Callable[[Evidence], Method], tuple[str, ...]]] = {
    "mle": (mle, ()),
    "add-one": (add_one, ()),
    "add-k": (add_k, ("k",)),
    "jelinek-mercer": (jelinek_mercer, ("weights",)),
    "witten-bell": (witten_bell, ()),
    "absolute": (absolute, ("discount",)),
    "katz": (katz, ()),
    "kneser-ney-single": (kneser_ney_single, ("discount",)),
    "kneser-ney": (kneser_ney, ()),
    "class-backoff": (class_backoff, ("extra_ngrams",)),
    "stupid-backoff": (stupid_backoff, ()),
}


def check_method(name: str, parameters: Parameters) -> None:
    if name not in METHODS:
        raise OptionError(f"--smoothing: {name!r} is not one of {', '.join(METHODS)}")
    for option, value in vars(parameters).items():
        if value is not None and option not in METHODS[name][1]:
            takers = [other for other, (_, options) in METHODS.items() if option in options]
            flag = option.replace("_", "-")
            raise OptionError(f"--{flag} is for --smoothing {' or '.join(takers)}, not {name}")


def fit_method(name: str, evidence: Evidence) -> Method:
    return METHODS[name][0](evidence)
