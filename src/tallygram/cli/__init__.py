"""The command line: a thin layer over the API, which it imports late for a quick --help."""

import importlib
from typing import NoReturn

import click

from tallygram import __version__
from tallygram.cli.process import run_process

# Each command, and the module that defines it.
COMMANDS = {
    "lab": "lab",
    "train": "train",
    "perplexity": "score",
    "score": "score",
    "compare": "compare",
    "count": "count",
    "filter": "filter",
    "classify": "classify",
    "predict": "use",
    "generate": "use",
    "info": "models",
    "convert": "models",
    "prune": "models",
    "mix": "models",
}


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"tallygram.cli.{COMMANDS[name]}"), name)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="tallygram %(version)s")
def app() -> None:
    """Fast n-gram language models."""


def main() -> NoReturn:
    run_process(app)
