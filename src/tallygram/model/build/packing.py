"""Which store a model gets when it is written."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

from tallygram.model.stored import StoredModel
from tallygram.model.stores.store import ListedStore
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.resources import Workspace

MIN_BITS, MAX_BITS = 4, 16


@dataclass(frozen=True)
class Packing:
    compact: bool = False
    bits: int | None = None  # of each probability and backoff; it implies `compact`

    def __post_init__(self) -> None:
        bits = self.bits
        if bits is not None and not (isinstance(bits, Integral) and MIN_BITS <= bits <= MAX_BITS):
            raise OptionError(
                f"{option('bits')} must be from {MIN_BITS} to {MAX_BITS}, not {bits!r}"
            )

    @property
    def is_flat(self) -> bool:
        return not self.compact and self.bits is None

    def check_format(self, format: str) -> None:
        if format != "native" and not self.is_flat:
            raise OptionError(
                f"{option('compact')} and {option('bits')} are for a model "
                "whose name ends in .tally"
            )

    def apply(self, model: StoredModel, workspace: Workspace) -> StoredModel:
        settings = {**model.settings, **({} if self.bits is None else {"bits": int(self.bits)})}
        packed = model.with_stores(partial(self._packed, workspace))
        return replace(packed, settings=settings, origin=None)

    def _packed(self, workspace: Workspace, store: ListedStore) -> ListedStore:
        from tallygram.model.build.builder import as_flat
        from tallygram.model.build.compacting import compacted

        flat = as_flat(store, workspace)
        return flat if self.is_flat else compacted(flat, self.bits, workspace)
