"""ARPA files: read as any toolkit or editor leaves them, written as the strictest reader wants."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice
from typing import BinaryIO

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.build.builder import IndexBuilder
from tallygram.model.build.draft import DuplicateNgram, NumberedListing
from tallygram.model.formats.arpa_lines import format_lines, parse_lines
from tallygram.model.formats.kenlm_header import counts_for_kenlm
from tallygram.model.formats.unigrams import (
    ENCODING_OPTION,
    check_encoding,
    settle_unigrams,
    with_stand_ins,
)
from tallygram.model.stored import StoredModel
from tallygram.model.stores.store import MAX_NGRAMS, MAX_ORDER, Listing
from tallygram.model.stores.walk import ListingJob, listings
from tallygram.runtime.arrays import Bytes
from tallygram.runtime.errors import ModelFileError, notify, option
from tallygram.runtime.files import ARPA_HEADER
from tallygram.runtime.progress import report
from tallygram.runtime.resources import Resources, Workspace
from tallygram.text.blocks import Block, count_lines
from tallygram.text.tokenizers import TOKENIZERS, Tokenizer, tokenizer_for
from tallygram.text.tokenizers.words import LowerCaseSpeech
from tallygram.text.vocabulary import MARKERS, MISSING, UNK, UPPER_UNKNOWN, Vocabulary, short_key

_HEADING = re.compile(rb"\\(?:(\d{1,9})-grams:|end\\)[ \t]*(?=[\r\n]|\Z)")
_COUNT = re.compile(rb"\s*ngram\s+(\d{1,9})\s*=\s*(-?\d{1,30})\s*")
_TOKENIZER = re.compile(rb"(?:\A|[\r\n])(?:\xef\xbb\xbf)?# tokenizer: *(\S+)")
_HAS_UPPER_WORD = "# <UNK> is a word of its own\n"
_END = -1


def _tokenizer_comment(model: StoredModel) -> str:
    """A comment is written only where loading needs one, because NeMo's reader refuses any."""
    name, vocabulary = model.tokenizer.name, model.vocabulary
    if name in (Tokenizer.name, tokenizer_for(vocabulary).name):
        return ""
    if name == "ascii" and all(len(word) == 1 for word in vocabulary.words[len(MARKERS) :]):
        notify(
            "So that NeMo can read it, this ARPA file does not name its tokenizer. "
            f"Give {option('tokenizer', name)} when you load it."
        )
        return ""
    return f"# tokenizer: {name}\n"


def write_arpa(model: StoredModel, stream: BinaryIO, workspace: Workspace) -> None:
    store, comments = model.listed("converted"), _tokenizer_comment(model)
    if model.vocabulary.id_of(UPPER_UNKNOWN) != UNK:
        notify("The model has the word <UNK>, which other toolkits will confuse with <unk>.")
        comments += _HAS_UPPER_WORD
    counts, spellings = counts_for_kenlm(model.counts), model.vocabulary
    if model.settings.get("unknown_word") == UPPER_UNKNOWN and UPPER_UNKNOWN not in spellings:
        spellings = Vocabulary(spellings.lines)  # a copy, in which nothing is looked up
        spellings.text[: len(UPPER_UNKNOWN)] = list(UPPER_UNKNOWN.encode())
    announced = "".join(f"ngram {order}={count}\n" for order, count in enumerate(counts, 1))
    stream.write(f"{comments}\\data\\\n{announced}".encode())

    def lines(job: ListingJob) -> tuple[int, list[Bytes]]:
        listing = job()
        is_top = listing.words.shape[1] == len(counts)
        return len(listing), format_lines(listing, spellings, is_top)

    written, orders = 0, listings(store, workspace.depot)
    for order in range(1, len(counts) + 1):
        stream.write(f"\n\\{order}-grams:\n".encode())
        for count, pieces in workspace.workers.map(lines, next(orders, ())):
            for piece in pieces:
                stream.write(piece.data)
            written += count
            report("Writing", written, sum(model.counts))
    stream.write(b"\n\\end\\\n")


def _headings(data: bytes) -> Iterator[re.Match[bytes]]:
    """Those that have only blanks before them on their line."""
    for match in _HEADING.finditer(data):
        place = match.start()
        while place and data[place - 1] in b" \t":
            place -= 1
        if place == 0 or data[place - 1] in b"\r\n":
            yield match


def _sections(blocks: Iterable[Block]) -> Iterator[tuple[int, Block]]:
    """Cut blocks at headings. Each comes with its section's order: 0 for the header, or _END."""
    order = 0
    for block in blocks:
        start, line = 0, block.first
        for heading in _headings(block.data) if order != _END else ():
            piece = block.data[start : heading.start()]
            yield order, replace(block, data=piece, first=line)
            start, line = heading.end(), line + count_lines(piece)
            if heading[1] is None:
                yield _END, replace(block, data=block.data[start:], first=line)
                order = _END
                break
            if int(heading[1]) != order + 1:
                raise ModelFileError(
                    f"{block.name}, line {line}: the {order + 1}-grams should come next, "
                    f"not the {int(heading[1])}-grams."
                )
            order += 1
        else:
            yield order, replace(block, data=block.data[start:], first=line) if start else block


def _split_preamble(block: Block) -> tuple[bytes, Block]:
    """What comes before the counts, and the rest. The former is prose, and may quote \\data\\."""
    starts = [match.end() for match in ARPA_HEADER.finditer(block.data)]
    if not starts:
        raise ModelFileError(f"{block.name}: no \\data\\ line comes before the n-grams.")
    if re.match(rb"\s*[iq]ARPA\s", block.data):
        raise ModelFileError(
            f"{block.name} is in IRSTLM's own variant of ARPA. Convert it: compile-lm --text=yes"
        )
    start = next((at for at in starts if _COUNT.match(block.data, at)), starts[0])
    return block.data[:start], replace(block, data=block.data[start:], first=block.line_at(start))


def _read_counts(block: Block) -> list[int]:
    counts = list[int]()
    for number, line in enumerate(block.data.splitlines(), block.first):
        match, problem = _COUNT.fullmatch(line), ""
        if not line.strip():
            continue
        if not match or int(match[1]) != len(counts) + 1:
            problem = f'expected "ngram {len(counts) + 1}=COUNT" or "\\1-grams:"'
        elif int(match[2]) < 0:
            problem = "the count of n-grams is negative"
        elif int(match[2]) > MAX_NGRAMS:
            problem = f"an impossible count of n-grams: the limit is {MAX_NGRAMS:,}"
        elif len(counts) == MAX_ORDER:
            problem = f"the order is above the limit of {MAX_ORDER}"
        if problem or not match:
            raise ModelFileError(f"{block.name}, line {number}: {problem}.")
        counts.append(int(match[2]))
    return counts


def _read_tokenizer(path: str, preamble: bytes) -> Tokenizer:
    comment = _TOKENIZER.search(preamble)
    name = comment[1].decode(errors="replace") if comment else Tokenizer.name
    if name not in TOKENIZERS:
        raise ModelFileError(
            f"{path} names the tokenizer {name!r}, which this Tallygram lacks. "
            "Upgrade Tallygram, or remove that comment."
        )
    return TOKENIZERS[name]()


def _read_unigrams(vocabulary: Vocabulary, block: Block) -> Listing:
    parsed = parse_lines(block, 1)
    if 0 in block.data or codecs.lookup(block.encoding).name not in ("utf-8", "utf-8-sig"):
        block.check(ENCODING_OPTION)
    ids = vocabulary.add(*parsed.located[0])[:, None]
    return Listing(ids, parsed.log10_probabilities, parsed.log10_backoffs)


def _read_ngrams(vocabulary: Vocabulary, absent: list[int], order: int, block: Block) -> Listing:
    """`absent` are the sentence markers that are not among the 1-grams."""
    parsed = parse_lines(block, order)
    ids = np.stack([vocabulary.look_up(*words, MISSING) for words in parsed.located]).T
    lines = parsed.lines + np.uint32(block.first % (1 << 32))
    for marker in absent:
        ids[ids == marker] = MISSING
    if ids.max(initial=0) == MISSING:
        keys = np.stack([keys for _, keys, _ in parsed.located]).T
        ids[(ids == MISSING) & (keys == short_key(UPPER_UNKNOWN))] = UNK
        if len(missing := np.argwhere(ids == MISSING)):
            row, column = missing[0]
            text, _, spans = parsed.located[column]
            word = text[slice(*spans[row])].tobytes().decode(errors="replace")
            raise ModelFileError(
                f"{block.name}, line {lines[row]}: the word {word[:80]!r} is not among the 1-grams."
            )
    return NumberedListing(ids, parsed.log10_probabilities, parsed.log10_backoffs, lines)


class _Body:
    """The sections after the header, which must be read in turn."""

    def __init__(
        self, name: str, sections: Iterator[tuple[int, Iterator[tuple[int, Block]]]]
    ) -> None:
        self._name, self._sections = name, sections
        self._advance()

    def _advance(self) -> None:
        if (section := next(self._sections, None)) is None:
            raise ModelFileError(
                f"{self._name}: the file ends early, before \\end\\. Get a whole copy."
            )
        self._order, self._pieces = section

    @contextmanager
    def section(
        self,
        order: int,
        announced: int,
        read: Callable[[Block], Listing],
        absent: Sequence[int] = (),
    ) -> Iterator[Iterator[ListingJob]]:
        """Jobs that read a section's blocks. They must all have run when the `with` block ends."""
        counts, is_there = list[int](), self._order == order
        if announced and not is_there:
            raise ModelFileError(f"{self._name}: it lacks the {order}-grams that it announces.")

        def job(block: Block) -> Listing:
            counts.append(len(listing := read(block)))
            return with_stand_ins(listing, absent)

        yield (partial(job, block) for _, block in (self._pieces if is_there else ()))
        if is_there:
            self._advance()
        if order == 1 and not any(counts):
            raise ModelFileError(f"{self._name}: it lists no words.")
        if (found := sum(counts)) != announced:
            notify(f"{self._name} announces {announced:,} {order}-grams, but lists {found:,}.")

    def finish(self) -> None:
        if self._order != _END:
            raise ModelFileError(
                f"{self._name}: it has {self._order}-grams, which the header does not announce."
            )
        # Reading to the end also checks a compressed file's checksum.
        for _, block in self._pieces:
            if b"\\data\\" in block.data:
                raise ModelFileError(
                    f"{self._name}: a second model follows \\end\\. Split the file."
                )


def read_arpa(name: str, blocks: Iterator[Block], resources: Resources) -> BackoffModel:
    preamble, first = _split_preamble(next(blocks))
    sections = groupby(_sections(chain([first], blocks)), lambda section: section[0])
    header = b"".join(block.data for _, block in islice(next(sections)[1], 2))
    counts, tokenizer = _read_counts(replace(first, data=header)), _read_tokenizer(name, preamble)
    body, seen = _Body(name, sections), Vocabulary()
    with body.section(1, counts[0], partial(_read_unigrams, seen)) as jobs:
        columns = [vars(job()).values() for job in jobs]
    listed = Listing(*map(np.concatenate, zip(*columns, strict=True)))
    check_encoding(name, seen)
    has_upper_word = _HAS_UPPER_WORD.strip().encode() in preamble
    vocabulary, unigrams, absent = settle_unigrams(name, seen, listed, has_upper_word)
    is_upper = UPPER_UNKNOWN in seen and UNK not in listed.words
    del seen, listed, columns
    workspace = resources.workspace(vocabulary)
    builder = IndexBuilder(counts, workspace)
    builder.add([lambda: unigrams])
    try:
        for order, count in enumerate(counts[1:], 2):
            read = partial(_read_ngrams, vocabulary, absent, order)
            with body.section(order, count, read, absent) as jobs:
                builder.add(jobs)
        body.finish()
        store = builder.finish()
    except DuplicateNgram as error:
        raise ModelFileError(
            f"{name}, line {error.line}: this {error.order}-gram is listed twice."
        ) from None
    # A model of order 1 is written with an empty order 2, and is read back without it.
    if store.counts == counts_for_kenlm([len(unigrams)]) and not unigrams.log10_backoffs.any():
        builder = IndexBuilder(counts[:1], workspace)
        builder.add([lambda: unigrams])
        store = builder.finish()
    settings = {"unknown_word": UPPER_UNKNOWN} if is_upper else {}
    if isinstance(tokenizer, LowerCaseSpeech):  # No other needs a large vocabulary as strings.
        tokenizer = tokenizer.spelling_as(vocabulary.words)
    return BackoffModel(vocabulary, store, tokenizer, settings)
