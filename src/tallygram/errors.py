"""Mistakes that a user can put right, and notices that a user should see."""

import importlib
import logging
from types import ModuleType

# Without any logging set-up, Python prints warnings on standard error.
notify = logging.getLogger("tallygram").warning


class TallygramError(ValueError):
    """Bad input. The message says where, what, and what to do."""


class OptionError(TallygramError):
    """An option with an impossible value, or options that do not go together."""


class ModelFileError(TallygramError):
    """A file that cannot be read as a model."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        if not isinstance(error, ModuleNotFoundError):
            raise TallygramError(f"this needs {package}, which fails to load: {error}") from error
        raise TallygramError(
            f"this needs {package}, which is not installed. "
            f'In your copy of Tallygram, run: pip install ".[{extra}]"'
        ) from error
