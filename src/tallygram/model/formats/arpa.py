"""ARPA files: read as any toolkit or editor leaves them, written as the strictest reader wants."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from typing import BinaryIO

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.formats.arpa_lines import format_lines, parse_lines
from tallygram.model.stores.builder import DuplicateNgram, IndexBuilder
from tallygram.model.stores.store import MAX_NGRAMS, MAX_ORDER, Listing
from tallygram.runtime.arrays import Bytes, Ids
from tallygram.runtime.errors import ModelFileError, notify
from tallygram.runtime.files import ARPA_HEADER
from tallygram.runtime.progress import report
from tallygram.runtime.workers import Workers
from tallygram.text.blocks import Block, count_lines
from tallygram.text.tokenizers import TOKENIZERS, Tokenizer
from tallygram.text.vocabulary import BOS, EOS, MARKERS, MISSING, UNK, Vocabulary, short_key

UNLISTED_UNKNOWN = -100.0  # KenLM's log10 probability for unknown words when <unk> is not listed

_HEADING = re.compile(rb"\\(?:(\d{1,9})-grams:|end\\)[ \t]*(?=[\r\n]|\Z)")
_COUNT = re.compile(rb"\s*ngram\s+(\d{1,9})\s*=\s*(-?\d{1,30})\s*")
_TOKENIZER = re.compile(rb"(?:\A|[\r\n])(?:\xef\xbb\xbf)?# tokenizer: *(\S+)")
_END = -1


def write_arpa(model: BackoffModel, stream: BinaryIO, workers: Workers) -> None:
    store, name = model.listed("converted"), model.tokenizer.name
    if model.vocabulary.id_of("<UNK>") != UNK:
        notify("The model has the word <UNK>, which other toolkits will confuse with <unk>.")
    comment = "" if name == Tokenizer.name else f"# tokenizer: {name}\n"
    counts = "".join(f"ngram {order}={count}\n" for order, count in enumerate(model.counts, 1))
    stream.write(f"{comment}\\data\\\n{counts}".encode())

    def lines(job: Callable[[], Listing]) -> tuple[int, list[Bytes]]:
        listing = job()
        is_top = listing.words.shape[1] == model.order
        return len(listing), format_lines(listing, model.vocabulary, is_top)

    written = 0
    for order in range(1, model.order + 1):
        stream.write(f"\n\\{order}-grams:\n".encode())
        for count, pieces in workers.map(lines, store.listings(order)):
            for piece in pieces:
                stream.write(piece.data)
            written += count
            report("Writing", written, sum(model.counts))
    stream.write(b"\n\\end\\\n")


def _headings(data: bytes) -> Iterator[re.Match[bytes]]:
    text = np.frombuffer(data, np.uint8)
    places = np.flatnonzero(text[:-1] == ord("\\"))
    following = text[places + 1]
    likely = ((following >= ord("0")) & (following <= ord("9"))) | (following == ord("e"))
    for place in places[likely & ((text[places - 1] <= 32) | (places == 0))].tolist():
        if match := _HEADING.match(data, place):
            while place and data[place - 1] in b" \t":
                place -= 1
            if place == 0 or data[place - 1] in b"\r\n":
                yield match


def _sections(blocks: Iterable[Block]) -> Iterator[tuple[int, Block]]:
    """Pieces of the file, each with its section's order: 0 for the header. Ends at \\end\\."""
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


def _read_header(block: Block) -> tuple[list[int], Tokenizer]:
    if (start := ARPA_HEADER.search(block.data)) is None:
        raise ModelFileError(f"{block.name}: no \\data\\ line comes before the n-grams.")
    preamble, counts = block.data[: start.end()], list[int]()
    if re.match(rb"\s*[iq]ARPA\s", preamble):
        raise ModelFileError(
            f"{block.name} is in IRSTLM's own variant of ARPA. Convert it: compile-lm --text=yes"
        )
    lines = block.data[start.end() :].splitlines()
    for number, line in enumerate(lines, block.line_at(start.end())):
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
    comment = _TOKENIZER.search(preamble)
    name = comment[1].decode(errors="replace") if comment else Tokenizer.name
    if name not in TOKENIZERS:
        raise ModelFileError(
            f"{block.name} names the tokenizer {name!r}, which this Tallygram lacks. "
            "Upgrade Tallygram, or remove that comment."
        )
    return counts, TOKENIZERS[name]()


@dataclass(frozen=True)
class _Part:
    """The n-grams of a piece of a section, and their lines."""

    listing: Listing
    first_line: int
    lines: Ids


def _read_ngrams(vocabulary: Vocabulary, order: int, block: Block) -> _Part:
    parsed = parse_lines(block, order)
    text, _, spans = parsed.located
    if order == 1:
        block.check("tallygram convert MODEL NEW --encoding")
        ids = vocabulary.add(*parsed.located)
    else:
        ids = vocabulary.look_up(*parsed.located, MISSING)
        if len(missing := np.flatnonzero(ids == MISSING)):
            is_unknown = parsed.located[1][missing] == short_key("<UNK>")
            ids[missing[is_unknown]] = UNK
            for place in missing[~is_unknown][:1]:
                word = text[slice(*spans[place])].tobytes().decode(errors="replace")
                raise ModelFileError(
                    f"{block.name}, line {block.first + int(parsed.lines[place // order])}: "
                    f"the word {word[:80]!r} is not among the 1-grams."
                )
    listing = Listing(ids.reshape(-1, order), parsed.log10_probabilities, parsed.log10_backoffs)
    return _Part(listing, block.first, parsed.lines)


def _by_probability(
    name: str, seen: Vocabulary, parts: list[Listing]
) -> tuple[Vocabulary, Listing]:
    """Give the markers their ids, and likely words low ones, which makes look-ups faster."""
    listing = Listing(
        *map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True))
    )
    ids = listing.words[:, 0]
    rows = np.full(len(seen), -1)
    rows[ids[::-1]] = np.arange(len(ids))[::-1]
    if len(twice := np.flatnonzero(rows[ids] != np.arange(len(ids)))):
        raise DuplicateNgram(1, int(twice[0]))
    if rows[UNK] < 0 and (upper := seen.id_of("<UNK>")) != UNK:
        rows[[UNK, upper]] = rows[[upper, UNK]]
    if rows[EOS] < 0:
        raise ModelFileError(f"{name}: </s> is not among the 1-grams, so no sentence could end.")
    others = np.flatnonzero(rows[len(MARKERS) :] >= 0) + len(MARKERS)
    others = others[np.argsort(-listing.log10_probabilities[rows[others]], kind="stable")]
    rows = np.concatenate([rows[: len(MARKERS)], rows[others]])
    unigrams = replace(listing[rows], words=np.arange(len(rows), dtype=np.uint32)[:, None])
    for marker, value in ((UNK, UNLISTED_UNKNOWN), (BOS, -99.0)):
        if rows[marker] < 0:
            unigrams.log10_probabilities[marker], unigrams.log10_backoffs[marker] = value, 0
    if rows[UNK] < 0:
        notify(f"{name} has no <unk>: unknown words get log10 probability -100, as in KenLM.")
    return seen.select(others), unigrams


def read_arpa(name: str, blocks: Iterable[Block], workers: Workers) -> BackoffModel:
    sections = groupby(_sections(blocks), lambda section: section[0])
    header = [block for _, block in islice(next(sections)[1], 2)]
    counts, tokenizer = _read_header(replace(header[0], data=b"".join(b.data for b in header)))
    vocabulary, builder, line_numbers = Vocabulary(), IndexBuilder(len(counts), workers), []
    ends_early = ModelFileError(f"{name}: the file ends early, before \\end\\. Get a whole copy.")
    order, pieces = next(sections, (0, iter(())))
    try:
        for n, count in enumerate(counts, 1):
            parts, found = [], 0
            if order == n:
                read = partial(_read_ngrams, vocabulary, n)
                for part in (map if n == 1 else workers.map)(read, (b for _, b in pieces)):
                    parts.append(part)
                    if (found := found + len(part.lines)) > count:
                        line = part.first_line + int(part.lines[count - found])
                        raise ModelFileError(
                            f"{name}, line {line}: more {n}-grams than the {count:,} announced."
                        )
                order, pieces = next(sections, (0, iter(())))
            if order == 0:
                raise ends_early
            if found < count or (n == 1 and not parts):
                raise ModelFileError(
                    f"{name}: fewer {n}-grams ({found:,}) than the {count:,} announced."
                )
            line_numbers = [(part.first_line, part.lines) for part in parts]
            listings = [part.listing for part in parts]
            del parts
            if n == 1:
                vocabulary, unigrams = _by_probability(name, vocabulary, listings)
                listings = [unigrams]
            builder.add(listings)
        if order != _END:
            raise ModelFileError(
                f"{name}: it has {order}-grams, which the header does not announce."
            )
        for _, block in pieces:  # Reading to the end also checks a compressed file's checksum.
            if b"\\data\\" in block.data:
                raise ModelFileError(f"{name}: a second model follows \\end\\. Split the file.")
        return BackoffModel(vocabulary, builder.finish(), tokenizer)
    except DuplicateNgram as error:
        lines = np.concatenate([first + at.astype(int) for first, at in line_numbers])
        raise ModelFileError(
            f"{name}, line {lines[error.row]}: this {error.order}-gram is listed twice."
        ) from None
