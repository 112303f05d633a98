"""Which outputs the inputs go to: one file for all, or a folder with a file for each."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from tallygram.rows.reading.sources import Source
from tallygram.rows.tables import format_by_name, row_format
from tallygram.runtime.errors import OptionError, TallygramError, notify
from tallygram.runtime.files import (
    PathLike,
    check_output,
    compression,
    extension,
    identity,
    is_standard_output,
)
from tallygram.runtime.files.inputs import can_be_reread
from tallygram.tasks.documents.claims import Claims
from tallygram.tasks.documents.jobs import Job, each_input


def _renamed(path: PathLike, label: str = "", format: str | None = None) -> Path:
    """`a.jsonl.gz` becomes `a.LABEL.FORMAT.gz`."""
    path = Path(path)
    packed = path.suffix if compression(path) else ""
    plain = path.with_suffix("") if packed else path
    changes = format not in (None, format_by_name(plain))
    ending = f".{format}" if changes else plain.suffix
    if format == "parquet":
        packed = ""
    return plain.with_name(f"{plain.stem}{'.' * bool(label)}{label}{ending}{packed}")


@dataclass(frozen=True)
class Layout:
    """What a command writes, unless the user asks for another format."""

    format: str | None = None  # None for that of the input
    text_format: str = "text"  # what plain text then becomes
    labels: Sequence[str] = ("",)  # There is an output for each.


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

    def jobs(self, source: Source, layout: Layout) -> list[Job]:
        """Nothing is written if any output is refused."""
        if self.output is None:
            return self._job_for_each(source, layout)
        if len(layout.labels) > 1 and is_standard_output(self.output):
            raise OptionError("--buckets writes three files. Give -o FILE or --output-dir.")
        outputs = [_renamed(self.output, each) if each else self.output for each in layout.labels]
        for output in outputs:
            check_output(output, [*source.paths, *self.models])
        if extension(self.output) not in map(extension, source.paths):  # Lines of XML stay XML.
            row_format(self.output, self.format)
        format = self.format or format_by_name(self.output) or layout.format
        return [Job(source, outputs, format, layout.text_format)]

    def _job_for_each(self, source: Source, layout: Layout) -> list[Job]:
        if not source.paths or not all(map(can_be_reread, source.paths)):
            raise OptionError("--output-dir names each output after a file. For a pipe, give -o.")
        claims = Claims(Path(self.folder or "."))
        if claims.folder.exists() and not claims.folder.is_dir():
            raise OptionError(f"--output-dir: {claims.folder} is a file. Name a folder.")
        source.check_outside(claims.folder)
        jobs, taken = [], dict[Path, PathLike]()
        for place, (each, depth) in enumerate(
            zip(each_input(source), _depths(source), strict=True)
        ):
            path, format = each.paths[0], self.format or layout.format
            if not (format or format_by_name(path) or layout.text_format == "text"):
                format = layout.text_format
            outputs = _outputs(claims, path, depth, layout.labels, format)
            for output in outputs:
                if output in taken:
                    raise _contested(taken[output], path, output)
                taken[output] = path
            jobs.append(
                Job(each, outputs, format, layout.text_format, place, claims.records(outputs[0]))
            )
        _prepare(taken, [*source.paths, *self.models])
        for output, path in taken.items():
            claims.claim(path, output)
        return jobs


def _depths(source: Source) -> list[int]:
    """How many of the last parts of each path name its output.

    They are those below the folder that was named, and more if some would then be alike.
    """
    paths = [Path(os.path.abspath(path)) for path in source.paths]
    named = {Path(os.path.abspath(folder)) for folder in source.folders}
    depths = [
        max((n for n, parent in enumerate(path.parents, 1) if parent in named), default=1)
        for path in paths
    ]
    if len({path.parts[-n:] for path, n in zip(paths, depths, strict=True)}) == len(paths):
        return depths
    levels = zip(*(path.parent.parts[1:] for path in paths), strict=False)
    shared = 1 + len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [len(path.parts) - shared for path in paths]


def _outputs(
    claims: Claims, path: PathLike, depth: int, labels: Sequence[str], format: str | None
) -> list[Path]:
    """Where an earlier run put this input, or else the shortest name that no other one has."""
    parts = Path(os.path.abspath(path)).parts[1:]
    choices = [
        [claims.folder / _renamed(Path(*parts[-size:]), label, format) for label in labels]
        for size in range(1, len(parts) + 1)
    ]
    free = [outputs for outputs in choices if claims.are_free(path, outputs)]
    for outputs in free:
        if any(claims.owns(path, output) for output in outputs):
            return outputs
    usual, *longer = choices[depth - 1 :]
    if usual in free:
        return usual
    taken = next(output for output in usual if not claims.are_free(path, [output]))
    other = claims.owner(taken)[0]
    for outputs in longer:
        if outputs in free:
            notify(f"{taken} belongs to {other}, so {path} goes to {outputs[0]}.")
            return outputs
    raise _contested(other, path, taken)


def _contested(first: PathLike, second: PathLike, output: Path) -> TallygramError:
    return TallygramError(
        f"{first} and {second} would both be written to {output}. Rename one, or leave it out."
    )


def _prepare(outputs: Iterable[Path], inputs: Sequence[PathLike]) -> None:
    # Looked up by file, since trying each of many inputs for each output would be quadratic.
    by_file = {identity(path): path for path in inputs}
    for output in outputs:
        os.makedirs(output.parent, exist_ok=True)
        check_output(output, [by_file[key]] if (key := identity(output)) in by_file else [])
