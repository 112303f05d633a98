"""A table in, its texts and their labels out."""

from collections.abc import Iterator
from math import isfinite
from typing import Any

import numpy as np

from tallygram.model.classifier import texts_of
from tallygram.rows.columns import as_array
from tallygram.rows.encoding import own_columns
from tallygram.rows.reading.records import Reading, Tally
from tallygram.rows.sources import Source
from tallygram.runtime.errors import OptionError, TallygramError, option


def is_label(value: object) -> bool:
    """Whether JSON holds it as it is, and it does not stand for a missing value."""
    if isinstance(value, str):
        return bool(value.strip())
    return isinstance(value, int) or (isinstance(value, float) and isfinite(value))


def labelled_batches(
    source: Source, column: str, reading: Reading
) -> Iterator[list[tuple[str, Any]]]:
    tally = Tally()
    for rows in source.rows():
        tally.add(rows.tally)
        if not len(rows):
            continue
        [name] = Reading(field=column, field_option="label").columns_in(rows.names, rows.name)
        if name in rows.text_columns:
            raise OptionError(f"{option('label')}: {name!r} is the text. Name another column.")
        labels, pairs = as_array(own_columns(rows)[name]).tolist(), []
        for place, (text, label) in enumerate(zip(texts_of(rows.text), labels, strict=True)):
            if is_label(label):
                pairs.append((text, label))
            elif text:
                where = f"{rows.name}, line {rows.text.numbers(np.array(place))}"
                problem = f"{where}: the label is {label!r}, and must be a text or a number."
                tally.reject(TallygramError(problem), reading)
        yield pairs
    tally.report_skipped()
