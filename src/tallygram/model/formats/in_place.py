"""Fill a model's file where it lies, so that memory need not hold it."""

import errno
import sys
from typing import BinaryIO

from tallygram.runtime.arrays import Bytes
from tallygram.runtime.memory_maps import map_for_writing


def map_output(stream: BinaryIO, size: int) -> Bytes | None:
    """An empty output, grown to this many zero bytes and mapped; None where that cannot be done."""
    # Elsewhere, space cannot be reserved, or a mapped file cannot be renamed.
    if sys.platform != "linux" or not stream.seekable():
        return None
    try:
        return map_for_writing(stream.fileno(), size)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        return None  # Some file systems map nothing.
