"""Mistakes that a user can put right, and notices that a user should see."""

import importlib
import logging
import re
from dataclasses import dataclass
from numbers import Integral
from types import ModuleType


@dataclass
class Interface:
    """How messages name an option. The command line sets `is_command_line` once, as it starts."""

    is_command_line: bool = False


interface = Interface()


def option(name: str, value: object = None) -> str:
    """An option as the user would type it: `--min-count 2` in a shell, `min_count=2` in Python."""
    if not interface.is_command_line:
        return f"`{name}`" if value is None else f"`{name}={value!r}`"
    flag = "-o" if name == "output" else f"--{name.replace('_', '-')}"
    if value is None or value is True:
        return flag
    typed = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return f"{flag} {typed or repr(typed)}"


def without_secrets(text: str) -> str:
    """Leave out the password of any URL in a text, and a web address's query, which may sign it."""
    # pathlib leaves one slash of two. A secret key may hold slashes, and hf:// has @ in revisions.
    start = r"((?<!hf)://|(?:https?|s3|gs):[/\\])"
    text = re.sub(start + r"(?:[^\s/\\]*|\w+:(?!\d+[/\\])\S*)@", r"\1", text)
    return re.sub(r"""(https?:[/\\][^\s?]*)\?[^\s'"]*?(?=[:,]?(?:[\s'"]|\Z))""", r"\1", text)


def notify(message: str) -> None:
    """Without any logging set-up, Python prints this on standard error."""
    logging.getLogger("tallygram").warning(without_secrets(message))


class TallygramError(ValueError):
    """Bad input. The message says where, what, and what to do."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class OptionError(TallygramError):
    """An option with an impossible value, or options that do not go together."""


class ModelFileError(TallygramError):
    """A file that cannot be read as a model."""


def import_extra(module: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0].replace("sklearn", "scikit-learn")
        if not isinstance(error, ModuleNotFoundError):
            raise TallygramError(f"this needs {package}, which fails to load: {error}") from error
        raise TallygramError(
            f"this needs {package}, which is not installed. Run: pip install {package}"
        ) from error


def require_whole_number(name: str, value: object, least: int) -> None:
    """Check an option, which is None if it was not given."""
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise OptionError(f"{option(name)} must be a whole number from {least} up, not {value!r}")
