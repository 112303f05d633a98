"""Which outputs the inputs go to: one file for all, or a folder with a file for each."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tallygram.rows.encoding import row_format
from tallygram.rows.receipts import RECORDS_FOLDER, Receipt, earlier_names, place_digest
from tallygram.rows.scheduling import Job
from tallygram.rows.sources import Source
from tallygram.runtime.errors import OptionError, TallygramError, option
from tallygram.runtime.files import (
    InputFile,
    PathLike,
    check_output,
    compression,
    extension,
    format_by_name,
    identity,
    is_standard_output,
    stamp_of,
    url_of,
)
from tallygram.runtime.files.outputs import check_outside, make_folder_for


class Layout(NamedTuple):
    """What a task writes, unless the user asks for another format."""

    format: str | None = None  # None for that of the input
    text_format: str = "text"  # what plain text then becomes
    labels: Sequence[str] = ("",)  # There is an output for each.


def _output_name(path: PathLike, label: str, format: str | None = None) -> str:
    """`a.jsonl.gz` becomes `a.LABEL.FORMAT.gz`. Other endings stay, as in `a.en.tsv`."""
    plain, packed = os.path.splitext(path) if compression(path) else (os.fspath(path), "")
    stem, ending = os.path.splitext(plain)
    if format not in (None, format_by_name(plain)):
        if not (format_by_name(plain) or ending.lower() == ".txt"):
            stem = plain
        ending = f".{format}"
    return f"{stem}{'.' * bool(label)}{label}{ending}{packed * (format != 'parquet')}"


@dataclass(frozen=True)
class Destination:
    output: PathLike | None = None
    folder: PathLike | None = None
    format: str | None = None
    other_inputs: Sequence[PathLike] = ()  # such as models, which must not be replaced either

    @property
    def is_given(self) -> bool:
        return (self.output, self.folder, self.format) != (None, None, None)

    def jobs(self, source: Source, layout: Layout) -> list[Job]:
        """Nothing is written if any output is refused."""
        if (self.output is None) == (self.folder is None):
            raise OptionError(f"give either {option('output')} or {option('output_dir')}")
        row_format("-", self.format)
        if self.output is None:
            return self._job_for_each(source, layout, os.fspath(self.folder or "."))
        if len(layout.labels) > 1 and is_standard_output(self.output):
            raise OptionError(
                f"this writes three files. Give {option('output')} or {option('output_dir')}."
            )
        outputs = [
            _output_name(self.output, each) if each else self.output for each in layout.labels
        ]
        for output in outputs:
            check_output(output, [*source.paths, *self.other_inputs])
        if extension(self.output) not in map(extension, source.paths):  # Lines of XML stay XML.
            row_format(self.output, self.format)
        return [Job(source, outputs, self.format or format_by_name(self.output) or layout.format)]

    def _job_for_each(self, source: Source, layout: Layout, folder: str) -> list[Job]:
        if any(each.size is None for each in source.inputs):
            raise OptionError(
                f"{option('output_dir')} names each output after a file, so the input must be "
                f"files. For a pipe or for text in memory, give {option('output')}."
            )
        if os.path.exists(folder) and not os.path.isdir(folder):
            raise OptionError(f"{option('output_dir')}: {folder} is a file. Name a folder.")
        check_outside(folder, files := source.paths)

        # A cluster's workers have current folders of their own.
        folder = (url_of(folder) or str(Path(folder).absolute())).rstrip("/")
        jobs, owners, earlier = [], dict[str, InputFile](), earlier_names(folder)
        for each, file, name in zip(source.inputs, files, _relative_paths(files), strict=True):
            name = earlier.get(place := place_digest(file, folder), name)
            format = self.format or layout.format
            if not (format or format_by_name(file) or layout.text_format == "text"):
                format = layout.text_format
            names = [_output_name(name.as_posix(), label, format) for label in layout.labels]
            receipt = Receipt(f"{folder}/{RECORDS_FOLDER}/{names[0]}", file, name, place)
            outputs = [f"{folder}/{output}" for output in names]
            for output in outputs:
                if owners.setdefault(output, file) is not file:
                    raise TallygramError(
                        f"{owners[output]} and {file} would both be written to {output}. "
                        "Rename one, or leave it out."
                    )
            if receipt.is_of_another_input() and any(map(stamp_of, outputs)):
                raise TallygramError(
                    f"{outputs[0]} was made from another file than {file}, and is left alone. Name "
                    f"the folder that holds both, or another {option('output_dir')}, or delete it."
                )
            jobs.append(Job(Source([each]), outputs, format, receipt=receipt))

        # Looked up by file, since trying each of many inputs for each output would be quadratic.
        inputs = {identity(path): path for path in (*files, *self.other_inputs)}
        for output in owners:
            make_folder_for(output)
            check_output(output, [inputs[key]] if (key := identity(output)) in inputs else [])
        return jobs


def _relative_paths(files: Sequence[InputFile]) -> list[Path]:
    """Below the folders that were named. If some would be alike, below the one that holds all."""
    names = [file.relative_path for file in files]
    if len(set(names)) == len(names):
        return names
    paths = [
        Path(*Path(os.path.abspath(file.typed)).parts[1:]) for file in files
    ]  # without a drive
    shared = len(Path(os.path.commonpath([path.parent for path in paths])).parts)
    return [Path(*path.parts[shared:]) for path in paths]
