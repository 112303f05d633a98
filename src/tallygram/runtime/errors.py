"""Mistakes that a user can put right, and notices that a user should see."""

import importlib
import logging
import re
from dataclasses import dataclass
from types import ModuleType

_QUOTED = r"""(?<!\w)(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")(?!\w)"""  # the user's own
_COMMAND_LINE = r": (?:tallygram|compile-lm) .*"
_NOT_A_FILE_NAME = r"(?![\w/-]|\.\w)"
_OPTION = re.compile(rf"{_QUOTED}|{_COMMAND_LINE}|(?<![^\s(])(--[a-z][a-z-]*|-o){_NOT_A_FILE_NAME}")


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


def in_python(message: str) -> str:
    """Messages are written once, with options as commands have them: --min-count is `min_count`."""

    def argument(match: re.Match[str]) -> str:
        name = "output" if match[1] == "-o" else (match[1] or "")[2:].replace("-", "_")
        return f"`{name}`" if name else match[0]

    return _OPTION.sub(argument, message)


def notify(message: str) -> None:
    """Without any logging set-up, Python prints this on standard error."""
    logging.getLogger("tallygram").warning(in_python(message), extra={"for_command_line": message})


class TallygramError(ValueError):
    """Bad input. The message says where, what, and what to do."""

    @property
    def message(self) -> str:
        """As the command line prints it."""
        return super().__str__()

    def __str__(self) -> str:
        return in_python(self.message)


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
