"""The command line: a thin layer over the API, which it imports late for a quick --help."""

import importlib
import sys
from typing import Any, NoReturn

import click

from tallygram import __version__
from tallygram.cli.examples import epilog
from tallygram.cli.options import refuse_repeats
from tallygram.cli.process import run_process
from tallygram.cli.streams import discard

# Each command under its heading, and the module that defines it.
GROUPS = {
    "Learn": {"explain": "explain", "lab": "lab", "compare": "compare"},
    "Make models": {
        "train": "train", "convert": "models", "prune": "models", "mix": "models", "info": "models",
    },
    "Use models": {
        "perplexity": "score", "score": "score", "filter": "filter", "classify": "classify",
        "restore": "restore", "predict": "use", "generate": "use",
    },
    "Search text": {"count": "count", "overlap": "overlap"},
    "Set up": {"warm": "warm"},
}  # fmt: skip
COMMANDS = {name: module for group in GROUPS.values() for name, module in group.items()}


def _command(name: str) -> click.Command:
    command = getattr(importlib.import_module(f"tallygram.cli.{COMMANDS[name]}"), name)
    command.epilog = epilog(name)
    return command


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return _command(name) if name in COMMANDS else None

    def resolve_command(self, context: click.Context, arguments: list[str]) -> Any:
        name, command, rest = super().resolve_command(context, arguments)
        if command is not None:
            refuse_repeats(command, click.Context(command, context, name), rest)
        return name, command, rest

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:  # as after `| head`. Click would make it a failure.
            discard(sys.stdout)

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, names in GROUPS.items():
            with formatter.section(heading):
                summaries = (_command(name).get_short_help_str(limit=1000) for name in names)
                formatter.write_dl(
                    list(zip((n.ljust(width) for n in names), summaries, strict=True))
                )


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="tallygram %(version)s")
def app() -> None:
    """Train n-gram language models, and use them to score, filter and generate text.

    To see a command's options and examples, run: tallygram COMMAND --help
    """


def main() -> NoReturn:
    run_process(app)
