"""Which outputs the inputs go to: one file for all, or a folder with a file for each."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tallygram.runtime.errors import OptionError, TallygramError
from tallygram.runtime.files import COMPRESSIONS, PathLike, check_output
from tallygram.text.reading.records import Rows
from tallygram.text.reading.sources import Source
from tallygram.text.tables import format_by_name, row_format

RECORDS_FOLDER = ".tallygram"


@dataclass(frozen=True)
class Job:
    """Some of the inputs, and the files that they become."""

    inputs: range  # places among the source's paths
    outputs: Sequence[PathLike]
    format: str | None  # None for that of the first input
    records: Path | None = None  # how the names of its records start, if it can be resumed


def can_be_reread(path: PathLike) -> bool:
    return os.fspath(path) != "-" and os.path.isfile(path)


def _renamed(path: PathLike, label: str = "", format: str | None = None) -> Path:
    """`a.jsonl.gz` becomes `a.LABEL.FORMAT.gz`."""
    path = Path(path)
    compression = path.suffix if path.suffix in COMPRESSIONS else ""
    plain = path.with_suffix("") if compression else path
    changes = format not in (None, format_by_name(plain))
    ending = f".{format}" if changes else plain.suffix
    if format == "parquet":
        compression = ""
    return plain.with_name(f"{plain.stem}{'.' * bool(label)}{label}{ending}{compression}")


@dataclass(frozen=True)
class Destination:
    output: PathLike | None
    folder: PathLike | None
    format: str | None
    models: Sequence[PathLike] = ()  # inputs too, so they are never replaced

    def __post_init__(self) -> None:
        if (self.output is None) == (self.folder is None):
            raise OptionError("give either -o FILE or --output-dir FOLDER")
        row_format("-", self.format)

    def own_format(self, rows: Rows) -> str:
        """For rows that nothing asks to convert. Parquet is no use on a screen or in a pipe."""
        to_stream = self.output is not None and os.fspath(self.output) == "-"
        return "tsv" if rows.format == "parquet" and to_stream else rows.format

    def jobs(
        self,
        source: Source,
        usual_format: str | None = None,
        labels: Sequence[str] = ("",),
        text_format: str | None = None,
    ) -> list[Job]:
        """There is an output for each label. Nothing is written if any of them is refused.

        In a folder, `text_format` is that of an output whose input is not named as a table.
        """
        if self.output is None:
            jobs = self._job_for_each(source, self.format or usual_format, labels, text_format)
        else:
            if len(labels) > 1 and os.fspath(self.output) == "-":
                raise OptionError("--buckets writes three files. Give -o FILE or --output-dir.")
            outputs = [_renamed(self.output, label) if label else self.output for label in labels]
            format = self.format or format_by_name(self.output) or usual_format
            jobs = [Job(range(max(1, len(source.paths))), outputs, format)]
        # Looked up by file, since trying each of many inputs for each output would be quadratic.
        inputs = {_identity(path): path for path in (*source.paths, *self.models)}
        for output in (output for job in jobs for output in job.outputs):
            if self.folder is not None:
                os.makedirs(Path(output).parent, exist_ok=True)
            check_output(output, [inputs[key]] if (key := _identity(output)) in inputs else [])
        return jobs

    def _job_for_each(
        self, source: Source, chosen: str | None, labels: Sequence[str], text_format: str | None
    ) -> list[Job]:
        if not source.paths or not all(map(can_be_reread, source.paths)):
            raise OptionError("--output-dir names each output after a file. For a pipe, give -o.")
        folder = Path(self.folder or ".")
        if folder.exists() and not folder.is_dir():
            raise OptionError(f"--output-dir: {folder} is a file. Name a folder.")
        whole = [Path(os.path.abspath(path)) for path in source.paths]
        names = [Path(path.name) for path in whole]
        if len(set(names)) < len(names):
            shared = os.path.commonpath([path.parent for path in whole])
            names = [path.relative_to(shared) for path in whole]
        jobs, claimed = [], dict[Path, PathLike]()
        for place, (path, name) in enumerate(zip(source.paths, names, strict=True)):
            format = chosen or (None if format_by_name(path) else text_format)
            outputs = [folder / _renamed(name, label, format) for label in labels]
            if outputs[0] in claimed:
                raise TallygramError(
                    f"{claimed[outputs[0]]} and {path} would both be written to {outputs[0]}. "
                    "Rename one, or leave it out."
                )
            claimed[outputs[0]] = path
            records = folder / RECORDS_FOLDER / outputs[0].relative_to(folder)
            jobs.append(Job(range(place, place + 1), outputs, format, records))
        return jobs


def _identity(path: PathLike) -> tuple[int, int] | None:
    try:
        status = os.fstat(0) if os.fspath(path) == "-" else os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
