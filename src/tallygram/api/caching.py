"""What `model.with_cache()` gives."""

from tallygram.api.corpora import CorpusMethods
from tallygram.api.queries import QueryMethods
from tallygram.model.cache.cached import with_cache
from tallygram.model.predictor import Predictor


class CachedModel(CorpusMethods, QueryMethods):
    """A model with a cache. It keeps nothing between calls: a context holds the document so far."""

    __slots__ = ("_model",)

    def __init__(self, model: Predictor) -> None:
        self._model = with_cache(model)

    @property
    def vocabulary(self) -> list[str]:
        """The columns of `distribution`."""
        return list(self._model.vocabulary.words)

    def __repr__(self) -> str:
        return f"<{self._model.order}-gram model with a cache>"
