"""Run a task that uses models, and return its rows or write them."""

from collections.abc import Iterable, Sequence

from tallygram.model.predictor import Predictor
from tallygram.rows.destinations import Destination
from tallygram.rows.reading.records import Tally
from tallygram.rows.running import Task, collect, run_task
from tallygram.rows.sources import Source
from tallygram.rows.table import Table
from tallygram.runtime.workers import Workers
from tallygram.tasks.history import source_for
from tallygram.text.fit import notice_unknown_words


def files_of(models: Iterable[Predictor]) -> list[str]:
    return [model.origin.path for model in models if model.origin]


def source_for_all(models: Iterable[Predictor], source: Source) -> Source:
    for model in models:
        source = source_for(model, source)
    return source


def deliver(
    task: Task,
    models: Sequence[Predictor],
    source: Source,
    destination: Destination,
    workers: Workers,
) -> Table | None:
    """A task's rows as a table, unless they are to be written."""
    source, table = source_for_all(models, source), None
    if destination.is_given:
        tally = run_task(task, destination.jobs(source, task.layout), workers)
    else:
        table = collect(task, source, workers, tally := Tally())
        tally.report_skipped()
    notice_unknown_words(models[0].tokenizer.name, tally.counts)
    return table
