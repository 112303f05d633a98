"""`tallygram.load`."""

from dataclasses import replace

from tallygram import formats
from tallygram.api.model import LanguageModel
from tallygram.errors import OptionError
from tallygram.files import PathLike
from tallygram.text.tokenizers import Tokenizer, tokenizer_named
from tallygram.workers import Workers


def load(
    path: PathLike,
    *,
    tokenizer: str | None = None,
    verify: bool = True,
    encoding: str = "UTF-8",
    threads: int | None = None,
) -> LanguageModel:
    """Open a .tally, ARPA or KenLM probing file.

    `tokenizer` is for a file that does not record one. `verify=False` skips a native file's
    checksum. `encoding` is that of an ARPA file.
    """
    chosen = None if tokenizer is None else tokenizer_named(tokenizer)
    model = formats.read_model(path, Workers.choose(threads), verify, encoding)
    if chosen is not None:
        stored = model.tokenizer
        is_recorded = stored.name != Tokenizer.name or "smoothing" in model.settings
        if is_recorded and (stored.name != chosen.name or stored.data not in (b"", chosen.data)):
            raise OptionError(
                f"{path} was trained with its own tokenizer, {stored.name}, and must score with "
                "that. Leave out --tokenizer."
            )
        model = replace(model, tokenizer=chosen)
    return LanguageModel(model)
