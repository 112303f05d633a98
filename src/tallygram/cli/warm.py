"""`tallygram warm`."""

import click

import tallygram
from tallygram.cli import options
from tallygram.cli.terminal import progress_bar


@click.command()
@options.threads
def warm(threads: int | None) -> None:
    """Compile everything now, so that no later command has to wait for the compiler.

    It takes a minute or two, and is meant for building a container's image or setting up a
    cluster. Without it, each command compiles what it needs the first time that it runs.
    """
    with progress_bar():
        tallygram.warm(threads)
