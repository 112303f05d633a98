"""Make a text of any size from a smaller one. Usage: TEXT WORDS OUTPUT...

The text is copied over and over. After the first copy, one word in ten is replaced by one drawn
from the whole text, and one in 200 by a variant that is new, so n-grams and words keep growing.
Each output gets an equal part, and is compressed if its name says so.
"""

import sys
from itertools import count
from pathlib import Path

import numpy as np

from tallygram.runtime.files import open_output
from tallygram.text.vocabulary import gather_lines

STRETCH = 200_000  # words
ROOM_FOR_VARIANTS = 1 << 24


def stretches(path):
    """Without end: some whole lines, and the number of their words."""
    data, random = Path(path).read_bytes().strip() + b"\n", np.random.default_rng(0)
    text = np.frombuffer(data + bytes(ROOM_FOR_VARIANTS), np.uint8).copy()
    all_ends = np.flatnonzero((text == ord(" ")) | (text == ord("\n")))
    all_starts = np.append(0, all_ends[:-1] + 1)
    line_ends = np.flatnonzero(text[all_ends] == ord("\n")) + 1
    cuts = np.unique(np.append(line_ends[:: STRETCH * len(line_ends) // len(all_ends) + 1], 0))
    for copy in count():
        for words in map(slice, cuts, [*cuts[1:], len(all_ends)]):
            starts, ends = all_starts[words].copy(), all_ends[words].copy()
            if copy and len(starts):
                places = random.integers(len(starts), size=len(starts) // 10)
                drawn = random.integers(len(all_starts), size=len(places))
                starts[places], ends[places] = all_starts[drawn], all_ends[drawn]
                places = random.integers(len(starts), size=len(starts) // 200)
                variants = [data[starts[n] : ends[n]] + b"%d" % copy for n in places]
                sizes = np.array(list(map(len, variants)), np.int64)
                text[len(data) :][: sizes.sum()] = np.frombuffer(b"".join(variants), np.uint8)
                ends[places] = len(data) + sizes.cumsum()
                starts[places] = len(data) + sizes.cumsum() - sizes
            lines = np.frombuffer(gather_lines(text, starts, ends), np.uint8).copy()
            lines[(ends - starts + 1).cumsum() - 1] = text[all_ends[words]]
            yield lines.tobytes(), len(starts)


def write_parts(source, words, outputs, wrapped=bytes):
    """`wrapped` turns lines into what the files hold."""
    text, written = stretches(source), 0
    for number, path in enumerate(outputs, 1):
        with open_output(path) as stream:
            while written < words * number / len(outputs):
                lines, size = next(text)
                stream.write(wrapped(lines))
                written += size
    return written


if __name__ == "__main__":
    print(f"{write_parts(sys.argv[1], float(sys.argv[2]), sys.argv[3:]):,} words")
