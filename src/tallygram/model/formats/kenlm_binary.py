"""Open KenLM's binary files. Probing tables are scored where they lie, and tries are decoded."""

from functools import partial

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.build.builder import IndexBuilder
from tallygram.model.formats.kenlm_header import Header, Sections, read_header
from tallygram.model.formats.kenlm_trie import Trie
from tallygram.model.formats.kenlm_words import read_vocabulary
from tallygram.model.stores.hashes import LAYOUT, HashCells, HashStore
from tallygram.runtime.arrays import Bytes, Ids, Ints, Keys, read_only
from tallygram.runtime.progress import report
from tallygram.runtime.resources import Resources

_WORD_BUCKET = np.dtype([("hash", "<u8"), ("id", "<u4")])


def read_kenlm(name: str, data: Bytes, resources: Resources) -> BackoffModel:
    file = Sections(name, read_only(data))
    header = read_header(file)
    if header.structure.is_trie:
        return _read_trie(file, header, resources)
    return _read_probing(file, header)


def _read_trie(file: Sections, header: Header, resources: Resources) -> BackoffModel:
    trie = Trie(file, header)
    workspace = resources.workspace(trie.vocabulary)
    builder = IndexBuilder(header.counts, workspace)
    builder.add([trie.unigrams])
    for order in range(2, len(header.counts) + 1):
        report(file.name, sum(header.counts[: order - 1]), sum(header.counts))
        builder.add(partial(trie.listing, branches) for branches in trie.branches(order))
    return BackoffModel(trie.vocabulary, builder.finish())


def _read_probing(file: Sections, header: Header) -> BackoffModel:
    """After the header come a table of words, an array of unigrams, and a table for each order."""
    version, word_count = file.take(2, np.uint32).tolist()
    file.require_known(version == 0)
    (word_buckets, _), *shapes = header.probing_shapes
    words = file.take(word_buckets, _WORD_BUCKET)
    layout = np.zeros(len(shapes), LAYOUT)
    for n, (buckets, width) in enumerate(shapes):
        start = file.position // 4
        file.take(buckets * width, np.uint32)
        layout[n] = start, buckets, width
    cells = file.data[: file.position].view(np.uint32)
    words = words[words["hash"] != 0]
    file.require(len(words) + 1 == word_count <= header.counts[0] + 1)
    file.require(words["id"].max(initial=0) < word_count)
    vocabulary, kenlm_ids = read_vocabulary(
        file, header, word_count, *_first_copies(words["hash"], words["id"])
    )
    return BackoffModel(vocabulary, HashStore(HashCells(cells, layout, kenlm_ids), header.counts))


def _first_copies(hashes: Keys, ids: Ids) -> tuple[Keys, Ints]:
    """Hashes in the order of their ids. Of a word that is listed twice, KenLM finds the first."""
    by_id = np.zeros(len(ids) + 1, np.uint64)
    by_id[ids] = hashes
    ordered = np.sort(hashes)
    if (ordered[1:] != ordered[:-1]).all():
        return by_id[1:], np.arange(1, len(by_id))
    firsts = 1 + np.sort(np.unique(by_id[1:], return_index=True)[1])
    return by_id[firsts], firsts
