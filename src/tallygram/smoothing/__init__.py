"""Counts in, probabilities out. Each method says what mass an n-gram keeps; `method` does the rest."""

from collections.abc import Callable

from tallygram.errors import OptionError
from tallygram.smoothing.additive import add_one
from tallygram.smoothing.kneser_ney import kneser_ney
from tallygram.smoothing.method import Evidence, Method, Parameters

# Each method's name, how to set it up, and the parameters that a user may give it.
METHODS: dict[str, tuple[Callable[[Evidence], Method], tuple[str, ...]]] = {
    "add-one": (add_one, ()),
    "kneser-ney": (kneser_ney, ()),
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
