"""What people write without Tallygram: python counter_script.py TEXT ORDER TOP."""

import sys
from collections import Counter


def main(path: str, order: int, top: int) -> None:
    counts: Counter[tuple[str, ...]] = Counter()
    with open(path, encoding="utf-8") as lines:
        for words in map(str.split, lines):
            counts.update(zip(*(words[start:] for start in range(order)), strict=False))
    for ngram, count in counts.most_common(top):
        print(" ".join(ngram), count, sep="\t")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
