"""Rows of results: columns in, TSV, CSV, JSON Lines or a data frame out."""

from tallygram.rows.tables.columns import Columns, objects, row_count, selected, to_arrow
from tallygram.rows.tables.formatting import for_terminal, format_rows, header_line
from tallygram.rows.tables.names import FORMATS, format_by_name, row_format
from tallygram.rows.tables.table import Table

__all__ = [
    "FORMATS",
    "Columns",
    "Table",
    "for_terminal",
    "format_by_name",
    "format_rows",
    "header_line",
    "objects",
    "row_count",
    "row_format",
    "selected",
    "to_arrow",
]
