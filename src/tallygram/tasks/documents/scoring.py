"""`tallygram score`: a row for each sentence, token, word or document."""

from dataclasses import dataclass
from functools import cache, partial

from tallygram.model.backoff import BackoffModel, require_distribution
from tallygram.runtime.errors import OptionError, TallygramError
from tallygram.runtime.workers import Workers
from tallygram.tasks.documents.destinations import Destination
from tallygram.tasks.documents.receipts import model_digest
from tallygram.tasks.documents.running import Part, Work, input_rows, run
from tallygram.tasks.documents.writing import composed, extended_rows, own_columns, with_columns
from tallygram.tasks.evaluation import Units, score_block
from tallygram.tasks.rows import BlockRows, Entropy, SentenceNumbers, block_rows, score_rows
from tallygram.text.reading.records import Rows, Skipped, reporting_skipped
from tallygram.text.reading.sources import Source
from tallygram.text.tables import Columns, Table, row_count

UNITS = ("sentence", "token", "word", "document")


def document_units(model: BackoffModel, rows: Rows) -> Units:
    scored = score_block(model, rows.text)
    return scored.sentences.grouped(scored.tokens.lines, len(rows))


@dataclass(frozen=True)
class Scoring:
    model: BackoffModel
    per: str
    entropy: Entropy | None
    prefix: str

    def __post_init__(self) -> None:
        if self.per not in UNITS:
            raise OptionError(f"--per: {self.per!r} is not one of {', '.join(UNITS)}")
        if self.per in ("token", "word"):
            require_distribution(self.model.is_distribution, "surprisal")
        elif self.entropy is not None:
            raise OptionError("--entropy goes with --per token or --per word")
        if self.prefix and self.per != "document":
            raise OptionError("--prefix goes with --per document")
        if self.prefix and not self.prefix.replace(".", "_").replace("-", "_").isidentifier():
            raise OptionError("--prefix starts with a letter, and holds letters, digits, _ . or -")

    def _added(self, rows: Rows) -> Columns:
        columns = document_units(self.model, rows).columns(self.model)
        for name in rows.names:
            if name.startswith(self.prefix) and name.removeprefix(self.prefix) in columns:
                raise TallygramError(
                    f"{rows.text.name} already has a column {name!r}. "
                    f"Set the new ones apart, as with --prefix {self.prefix}lm_"
                )
        return {self.prefix + name: column for name, column in columns.items()}

    def _document_columns(self, rows: Rows) -> tuple[Columns, Skipped]:
        added = self._added(rows)
        return {**own_columns(rows), **added}, rows.skipped

    def _document_part(self, format: str, rows: Rows) -> Part:
        chunk = extended_rows(rows, self._added(rows), format)
        return Part([chunk], {"rows": len(rows)}, rows.skipped)

    def _block_rows(self, format: str, rows: Rows) -> tuple[str, str, BlockRows, Skipped]:
        scored = score_block(self.model, rows.text)
        own = block_rows(self.model, self.per, self.entropy, scored)
        return rows.text.name, format, own, rows.skipped

    def table(self, source: Source, workers: Workers) -> Table:
        if self.per != "document":
            return Table(score_rows(self.model, source, workers, self.per, self.entropy))
        batches = list(reporting_skipped(workers.map(self._document_columns, source.rows())))
        batches = [batch for batch in batches if row_count(batch)] or batches
        names = list({name: None for batch in batches for name in batch})
        return Table(with_columns(batch, names) for batch in batches)

    def write(self, source: Source, destination: Destination, workers: Workers) -> None:
        @cache
        def conditions() -> list[object]:
            return ["score", model_digest(self.model), self.per, bool(self.entropy), self.prefix]

        work = partial(
            Work,
            batches=lambda place: zip(input_rows(source, place)),
            conditions=lambda job: conditions(),
            default_format=partial(_default_format, destination),
        )
        if self.per == "document":
            jobs = destination.jobs(source, text_format="tsv")
            run(work(self._document_part), source, jobs, workers)
        else:
            settle = partial(_numbered, SentenceNumbers())
            jobs = destination.jobs(source, "tsv")
            run(work(self._block_rows, settle=settle), source, jobs, workers)


def _default_format(destination: Destination, rows: Rows) -> str:
    return "tsv" if rows.format == "text" else destination.own_format(rows)


def _numbered(numbers: SentenceNumbers, result: tuple[str, str, BlockRows, Skipped]) -> Part:
    name, format, rows, skipped = result
    return Part([composed(name, numbers(rows), format)], {"rows": rows.sentences}, skipped)
