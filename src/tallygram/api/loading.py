"""Open a model file, and settle which tokenizer it scores with."""

from dataclasses import replace
from typing import Any

from tallygram.model import formats
from tallygram.model.stored import StoredModel
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.files import PathLike, local_copy
from tallygram.runtime.resources import Resources
from tallygram.text.tokenizers import Tokenizer, tokenizer_for, tokenizer_named

# Every model says `whitespace` by default. With one of these settings, it means it.
_RECORDS = {"smoothing", "tokenizer"}


def open_model(
    path: PathLike,
    resources: Resources,
    tokenizer: str | None,
    verify: bool = True,
    encoding: str = "UTF-8",
) -> StoredModel:
    chosen = None if tokenizer is None else tokenizer_named(tokenizer)
    model: Any = formats.read_model(
        local_copy(path), resources.workers, verify, encoding, resources
    )
    stored = model.tokenizer
    is_recorded = stored.name != Tokenizer.name or bool(_RECORDS & model.settings.keys())
    lacks_file = stored.needs_file and not stored.data
    advice = f"Name the one that it was trained with: {option('tokenizer', f'{stored.name}:FILE')}"
    # A speech tokenizer may hold a lexicon's spellings, which its name alone must not drop.
    if chosen is not None and not (stored.data and tokenizer == stored.name):
        if is_recorded and (stored.name != chosen.name or stored.data not in (b"", chosen.data)):
            raise OptionError(
                f"{path} was trained with its own tokenizer, {stored.name}, and must score with "
                f"that. {advice if lacks_file else 'Leave out ' + option('tokenizer')}"
            )
        if not is_recorded and chosen == stored and tokenizer_for(model.vocabulary).suspected:
            model = replace(model, settings={**model.settings, "tokenizer": chosen.name})
        model = replace(model, tokenizer=chosen)
    elif lacks_file:
        raise OptionError(f"{path} is an ARPA file, so it cannot hold its tokenizer. {advice}")
    elif not is_recorded:
        model = replace(model, tokenizer=tokenizer_for(model.vocabulary))
    return model
