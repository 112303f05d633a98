"""The formats of tables, and which of them a file's name asks for."""

from tallygram.runtime.errors import OptionError
from tallygram.runtime.files import PathLike, extension

FORMATS = ("tsv", "csv", "jsonl", "parquet")

_BY_NAME = {
    ".tsv": "tsv", ".tab": "tsv", ".csv": "csv", ".parquet": "parquet", ".pq": "parquet",
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl",
}  # fmt: skip
_NOT_FOR_ROWS = (".html", ".htm", ".xml", ".tally", ".arpa", ".klm")


def format_by_name(path: PathLike) -> str | None:
    return _BY_NAME.get(extension(path))


def row_format(path: PathLike, format: str | None) -> str:
    """As given, or by the file's name, or else TSV."""
    if format is not None and format not in FORMATS:
        raise OptionError(f"--format: {format!r} is not one of {', '.join(FORMATS)}")
    if format is None and extension(path) in _NOT_FOR_ROWS:
        raise OptionError(f"{path}: rows are written as .tsv, .csv, .jsonl or .parquet.")
    return format or format_by_name(path) or "tsv"
