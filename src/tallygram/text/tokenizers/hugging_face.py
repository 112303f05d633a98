"""`hf:NAME_OR_FILE`: a tokenizer of the `tokenizers` library, in version 0 or 1."""

import json
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Array, Ints
from tallygram.runtime.errors import TallygramError, import_extra
from tallygram.text.tokenizers.subwords import FixedSubwords, escaped, losses
from tallygram.text.vocabulary import Vocabulary

_BATCH = 4096  # sentences. The library's results are large.


@dataclass(frozen=True)
class _Loaded:
    encoder: Any
    spellings: Array
    codes: dict[str, int]  # by spelling, and by the library's own
    keeps_spaces: bool
    loses: str


@lru_cache(maxsize=4)
def _load(data: bytes) -> _Loaded:
    library = import_extra("tokenizers")
    try:
        description = json.loads(data)
        # Left as they were saved, these would cut sentences short, fill them, or vary them.
        description.update(truncation=None, padding=None)
        model = description["model"]
        model.update({"dropout": None} if "dropout" in model else {})
        encoder = library.Tokenizer.from_str(json.dumps(description))
        encoder = encoder.compile() if hasattr(encoder, "compile") else encoder
    except Exception as error:  # Version 0 raises nothing narrower.
        raise TallygramError(f"not a tokenizer.json of Hugging Face's ({error})") from None
    codes = encoder.get_vocab()
    spellings = np.full(max(codes.values(), default=0) + 1, "<unk>", object)
    spellings[list(codes.values())] = list(map(escaped, codes))
    if (unknown := codes.get(model.get("unk_token"), model.get("unk_id"))) is not None:
        spellings[unknown] = "<unk>"
    codes |= {spelling: code for code, spelling in enumerate(spellings.tolist())}

    def tells_apart(one: str, other: str) -> bool:
        first, second = encoder.encode_batch([one, other], add_special_tokens=False)
        return bool(first.ids != second.ids)

    spaces = tells_apart("a  a", "a a") and tells_apart("a\ta", "a a")
    return _Loaded(encoder, spellings, codes, spaces, losses(tells_apart))


def _description(name: str) -> bytes:
    path = Path(name)
    if path.exists() or path.suffix == ".json" or path.is_absolute():
        return (path / "tokenizer.json" if path.is_dir() else path).read_bytes()
    hub = import_extra("huggingface_hub")
    try:
        # The file as published, which every version of the library reads.
        return Path(hub.hf_hub_download(name, "tokenizer.json")).read_bytes()
    except Exception as error:  # The hub's errors and its HTTP library's share no other base.
        raise TallygramError(
            f"{name} is no file, and no tokenizer.json came from the Hugging Face Hub under "
            f"that name: {error}"
        ) from None


class HuggingFace(FixedSubwords):
    name = "hf"
    needs_file = True
    memory_per_byte = 220  # under version 0. Version 1 takes a fifth of that.

    @classmethod
    def from_file(cls, name: str) -> "HuggingFace":
        import_extra("tokenizers")
        data = _description(name)
        try:
            _load(data)
        except TallygramError as error:
            raise TallygramError(f"{name}: {error}") from None
        return cls(data)

    @property
    def loses(self) -> str:
        return _load(self.data).loses

    @property
    def keeps_spaces(self) -> bool:
        return _load(self.data).keeps_spaces

    def spellings(self) -> Array:
        return _load(self.data).spellings

    def number(self, texts: list[str]) -> tuple[Array, Ints]:
        encoder = _load(self.data).encoder
        encode = getattr(encoder, "encode_batch_fast", encoder.encode_batch)  # without offsets
        codes, sizes = array("I"), array("q")
        for start in range(0, len(texts), _BATCH):
            encodings = encode(texts[start : start + _BATCH], add_special_tokens=False)
            sizes.extend(map(len, encodings))
            for encoding in encodings:
                codes.fromlist(encoding.ids)
        return np.asarray(codes), np.asarray(sizes).view(np.int64)

    def tokens_for(self, token: str, known: Vocabulary) -> list[str]:
        loaded = _load(self.data)
        if token in loaded.codes:
            return [loaded.spellings[loaded.codes[token]]]
        return self.split([token])[0]

    def join(self, tokens: Sequence[str]) -> str:
        loaded = _load(self.data)
        codes = [loaded.codes[token] for token in tokens if token in loaded.codes]
        text = loaded.encoder.decode(codes, skip_special_tokens=False)
        return " ".join(text.splitlines()).strip()
