"""What each batch of a job became, written in order and counted."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from tallygram.rows.reading.records import Skipped
from tallygram.rows.reading.sources import Source
from tallygram.runtime.errors import TallygramError
from tallygram.tasks.documents.chunks import Chunk
from tallygram.tasks.documents.jobs import Job
from tallygram.tasks.documents.writing import open_writer


@dataclass(frozen=True)
class Part:
    chunks: Sequence[Chunk]  # one for each output
    counts: Mapping[str, int]  # with "rows" among them
    skipped: Skipped


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    skipped: Skipped = field(default_factory=Skipped)

    def add(self, other: "Tally | Part") -> None:
        self.counts.update(other.counts)
        self.skipped.add(other.skipped)


def write_parts(job: Job, parts: Iterable[Part]) -> Tally:
    tally = Tally()
    with ExitStack() as stack:
        writers = [stack.enter_context(open_writer(path, job.drafts)) for path in job.outputs]
        for part in job.while_wanted(parts):
            tally.add(part)
            for writer, chunk in zip(writers, part.chunks, strict=True):
                writer.write(chunk)
        # An empty file among many is no mistake.
        if not tally.counts["rows"] and job.records is None and job.source.items is None:
            raise nothing_to_score(job.source, tally.skipped)
    tally.counts["skipped"] = tally.skipped.count
    return tally


def nothing_to_score(source: Source, skipped: Skipped) -> TallygramError:
    if skipped.count:
        return TallygramError(f"every row is broken. The first: {skipped.first}")
    return TallygramError(f"{source.name}: empty, or without a single sentence. Nothing to score.")
