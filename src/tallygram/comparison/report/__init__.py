"""One self-contained HTML page: tables, charts and shaded sentences, with no script."""

from tallygram.comparison.report.charts import Chart
from tallygram.comparison.report.page import Page, ResultTable, check_report

__all__ = ["Chart", "Page", "ResultTable", "check_report"]
