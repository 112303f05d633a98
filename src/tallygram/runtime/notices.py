"""Hold back notices that would repeat, or that concern only a job's own trials."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def each_notice_at_most(times: int) -> Iterator[None]:
    """Inside the block, a notice is shown only so many times. With 0, none is shown."""
    logger, messages = logging.getLogger("tallygram"), []

    def is_shown(record: logging.LogRecord) -> bool:
        messages.append(record.getMessage())
        return messages.count(record.getMessage()) <= times

    logger.addFilter(is_shown)
    try:
        yield
    finally:
        logger.removeFilter(is_shown)
