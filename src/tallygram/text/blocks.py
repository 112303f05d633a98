"""Cut a file into blocks: the unit of work for threads."""

import codecs
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import OptionError, TallygramError, option
from tallygram.runtime.files import OpenFile

BLOCK_BYTES = 1 << 20
_BLOCK_LINES = 1 << 16  # about the most: each has its own figures, which should stay in the cache
MAX_LINE_BYTES = 1 << 30


class TooLongForWorkerError(TallygramError):
    """A line needs more memory than one of several readers has. It is then read alone."""


@dataclass(frozen=True)
class Block:
    """Whole lines of a file, or whole items with NUL between them, in UTF-8."""

    name: str
    data: bytes
    first: int  # the number of the first line or item, from 1
    items: int = 0  # how many; 0 for lines
    tokenized: bool = False  # the items were lists of tokens
    encoding: str = "UTF-8"  # of the file, for messages
    item_lines: Ints | None = None  # where each item starts, if they are the rows of a file

    def numbers(self, lines: Ints) -> Ints:
        """What the user calls these lines or items of the block."""
        return lines + self.first if self.item_lines is None else self.item_lines[lines]

    def texts(self) -> list[str]:
        """Each line or item, without a line end or a byte-order mark."""
        self.check()
        pieces = self.data.split(b"\0") if self.items else self.data.splitlines()
        return [piece.decode().lstrip("\ufeff") for piece in pieces]

    def line_at(self, position: int) -> int:
        return self.first + count_lines(self.data[:position])

    def check(self, advice: str = "") -> None:
        """Refuse what is not text. Workers call this, so that reading is not held up."""
        if self.items:
            return
        problem, position = "it holds NUL bytes, so it is not plain text", self.data.find(0)
        try:
            if not self.data.isascii():
                self.data.decode()
        except UnicodeDecodeError as error:
            if not 0 <= position < error.start:
                problem, position = f"not valid {self.encoding}", error.start
        if position >= 0:
            example, others = ("utf-16", "") if 0 in self.data else ("gb18030", " (or cp1252, ...)")
            way_out = (f"{advice} {example}" if advice else option("encoding", example)) + others
            raise TallygramError(
                f"{self.name}, line {self.line_at(position)}: {problem}. "
                f"If it was saved in another encoding, name it: {way_out}"
            )


def count_lines(data: bytes) -> int:
    """The number of line ends: LF, CRLF or CR."""
    text = np.frombuffer(data, np.uint8)
    feeds = text == 10
    if 13 in data:
        feeds[:-1] |= (text[:-1] == 13) & ~feeds[1:]
        feeds[-1] |= text[-1] == 13
    return int(np.count_nonzero(feeds))


# A lone surrogate marks undecodable bytes, so that Block.check finds their line.
codecs.register_error("tallygram.mark", lambda error: ("\udcff", error.end))


def is_utf8(encoding: str) -> bool:
    try:
        return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    except LookupError:
        return False


def utf8_reader(source: OpenFile, encoding: str) -> Callable[[int], bytes]:
    """A `read` function that gives the file's text in UTF-8."""
    if is_utf8(encoding):
        return source.read
    try:
        text = io.TextIOWrapper(source.stream, encoding, "tallygram.mark", newline="")
    except LookupError:
        raise OptionError(f"{option('encoding')}: {encoding!r} is not a text encoding") from None

    def read(size: int) -> bytes:
        with source.reading():
            try:
                return text.read(size).encode(errors="surrogatepass")
            except UnicodeError as error:
                raise TallygramError(f"{source.name}: not valid {encoding} ({error})") from None

    return read


def line_blocks(
    name: str,
    read: Callable[[int], bytes],
    start: bytes = b"",
    encoding: str = "UTF-8",
    line: int = 1,
    longest: int = MAX_LINE_BYTES,
) -> Iterator[Block]:
    """Blocks of whole lines. `start` is what has already been read, and `line` its number."""
    pieces, held, size = list[bytes | memoryview](), 0, BLOCK_BYTES
    data = start or read(BLOCK_BYTES)
    while data:
        # A CR at the very end may be half of a CRLF.
        cut = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        following = read(size)
        if not following or (not cut and 0 in data):  # Binary data need not have lines.
            cut = len(data)
        if cut:
            block = Block(
                name, b"".join([*pieces, memoryview(data)[:cut]]), line, 0, False, encoding
            )
            yield block
            lines = count_lines(block.data)
            line, pieces, held = line + lines, [], 0
            size = min(BLOCK_BYTES, _BLOCK_LINES * len(block.data) // max(lines, 1))
        pieces.append(data[cut:])
        held += len(data) - cut
        if held > MAX_LINE_BYTES:
            raise TallygramError(
                f"{name}, line {line}: longer than 1 GB. Put a sentence on each line."
            )
        if held > longest:
            raise TooLongForWorkerError(name)
        data = following


def document_block(
    name: str, first: int, texts: Sequence[str], lines: Ints | None = None, tokenized: bool = False
) -> Block:
    """An item for each text. Any string will do: NUL becomes white space, and half of a surrogate
    pair becomes U+FFFD.
    """
    joined = "\0".join(texts)
    if joined.count("\0") >= len(texts):
        joined = "\0".join(text.replace("\0", "\x1f") for text in texts)
    try:
        data = joined.encode()
    except UnicodeEncodeError:
        data = joined.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    if len(data) > 2 * MAX_LINE_BYTES:
        raise TallygramError(f"{name}: item {first} and its neighbours exceed 2 GB. Split them.")
    return Block(name, data, first, len(texts), tokenized, item_lines=lines)
