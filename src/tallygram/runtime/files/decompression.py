"""Compressed bytes in, plain bytes out: all of them, or else an error."""

import bz2
import io
import lzma
import re
from collections.abc import Callable
from typing import Any, BinaryIO

from xopen import xopen

_MAGIC = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",  # Text may start with "BZh".
    "xz": rb"\xfd7zXZ\0",
    "zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # pzstd starts with a skippable frame.
}
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "bz2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
}
_READ_BYTES = 1 << 16


class _Streams(io.RawIOBase):
    """Compressed streams one after another, perhaps with zeros between them.

    bz2.open and lzma.open take a damaged later stream, or the zeros, for the end of the file.
    """

    def __init__(self, raw: BinaryIO, new_decompressor: Callable[[], Any]) -> None:
        self._raw, self._new_decompressor = raw, new_decompressor
        self._decompressor = new_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        plain = b""
        while not plain:
            packed = b""
            if self._decompressor.eof:
                if not (packed := self._start_of_next_stream()):
                    return 0
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input and not (packed := self._raw.read(_READ_BYTES)):
                raise EOFError("a compressed stream lacks its end")
            plain = self._decompressor.decompress(packed, len(buffer))
        buffer[: len(plain)] = plain
        return len(plain)

    def _start_of_next_stream(self) -> bytes:
        start = self._decompressor.unused_data.lstrip(b"\0")
        while not start and (more := self._raw.read(_READ_BYTES)):
            start = more.lstrip(b"\0")
        return start


def decompressed(raw: io.BufferedReader, named: str | None) -> BinaryIO:
    """The content decides. Failing that the name does, so that a damaged start is noticed."""
    start = raw.peek(10)
    kind = next((kind for kind, magic in _MAGIC.items() if re.match(magic, start)), named)
    if kind is None:
        return raw
    if not start:
        raise EOFError("it is empty")
    if kind in _DECOMPRESSORS:
        return io.BufferedReader(_Streams(raw, _DECOMPRESSORS[kind]))
    return xopen(raw, "rb", threads=0, format=kind)
