"""Sentences of tokens: what every tokenizer gives, and a vocabulary turns into ids."""

from dataclasses import dataclass

from tallygram.runtime.arrays import Bytes, Ids, Ints, Keys
from tallygram.text.tables import Strings
from tallygram.text.vocabulary import Vocabulary, gather_lines


@dataclass(frozen=True)
class Tokens:
    """Sentences of tokens, each between <s> and </s>. A token is a key and a span of `text`."""

    text: Bytes
    keys: Keys
    spans: Ids
    offsets: Ints  # where each sentence starts, and where one more would
    lines: Ints  # the line or item of each sentence, from 0
    written: "Tokens | None" = None  # the words as written, if a tokenizer rewrote them
    dropped: Ints | None = None  # for each of `written`, the bytes that the tokenizer deleted

    @property
    def located(self) -> tuple[Bytes, Keys, Ids]:
        """What a vocabulary takes."""
        return self.text, self.keys, self.spans

    def sentence_lines(self) -> bytes:
        """Each sentence as written, followed by a line end."""
        if self.written is not None:
            return self.written.sentence_lines()
        starts, ends = self.spans[self.offsets[:-1], 0], self.spans[self.offsets[1:] - 1, 0]
        return gather_lines(self.text, starts, ends)

    def sentences(self) -> list[str]:
        return self.sentence_lines().decode().split("\n")[:-1]

    def distinct(self) -> tuple[Vocabulary, Ids]:
        """The distinct tokens in order of first sight, and each token's id among them."""
        words = Vocabulary(room=min(len(self.keys) // 4, 1 << 18))
        return words, words.add(*self.located)

    def strings(self) -> Strings:
        """Every token, markers included."""
        distinct, ids = self.distinct()
        return Strings(distinct.words.tolist(), ids)
