"""pyctcdecode's beam search, with no KenLM: its names, for any model file and any process pool."""

import json
import os
from collections.abc import Collection
from functools import cached_property, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary, finalize

from tallygram import kenlm
from tallygram.runtime.errors import ModelFileError, import_extra
from tallygram.runtime.files import PathLike
from tallygram.text.vocabulary import MARKERS

if TYPE_CHECKING:
    import pyctcdecode
else:
    pyctcdecode = import_extra("pyctcdecode", "ctc")

kenlm._serve_pyctcdecode()
constants = pyctcdecode.constants

_ENDINGS = (".arpa", ".bin", ".binary")  # all that pyctcdecode's own `load_from_dir` takes
_alive: "WeakValueDictionary[bytes, LanguageModel]" = WeakValueDictionary()


class LanguageModel(pyctcdecode.LanguageModel):  # type: ignore
    """pyctcdecode's own, with our states even where KenLM is installed.

    `unigrams` is by default the model's vocabulary. The other options are pyctcdecode's.
    """

    def __init__(
        self, model: kenlm.Model | PathLike, unigrams: Collection[str] | None = None, **options: Any
    ) -> None:
        model = model if isinstance(model, kenlm.Model) else kenlm.Model(model)
        if unigrams is None and model._has_spellings:
            unigrams = model._model.vocabulary.words[len(MARKERS) :].tolist()
        super().__init__(model, unigrams, **options)
        self._key = os.urandom(16)
        _alive[self._key] = self

    def get_start_state(self) -> kenlm.State:
        state = kenlm.State()
        if self.score_boundary:
            self._kenlm_model.BeginSentenceWrite(state)
        return state

    def score(
        self, prev_state: kenlm.State, word: str, is_last_word: bool = False
    ) -> tuple[float, kenlm.State]:
        model, state = self._kenlm_model, kenlm.State()
        log10 = model.BaseScore(prev_state, word, state)
        if word not in (self._unigram_set or model):
            log10 += self.unk_score_offset
        if is_last_word and self.score_boundary:
            log10 += model.BaseScore(state, "</s>", kenlm.State())
        return self.alpha * log10 * constants.LOG_BASE_CHANGE_FACTOR + self.beta, state

    def save_to_dir(self, filepath: PathLike, unigram_encoding: str | None = None) -> None:
        super().save_to_dir(filepath, unigram_encoding or "utf-8")
        saved = Path(filepath, os.path.basename(os.fsdecode(self._kenlm_model.path)))
        if saved.suffix not in _ENDINGS:  # We know a model by its content.
            saved.replace(f"{saved}.bin")

    @classmethod
    def load_from_dir(
        cls, filepath: PathLike, unigram_encoding: str | None = None
    ) -> "LanguageModel":
        options = Path(filepath, cls._ATTRS_SERIALIZED_FILENAME)
        unigrams = Path(filepath, cls._UNIGRAMS_SERIALIZED_FILENAME)
        others = sorted(set(Path(filepath).iterdir()) - {options, unigrams})
        models = [file for file in others if not file.name.startswith((".", "__"))]
        if len(models) != 1:
            raise ModelFileError(
                f"{filepath} must hold one model beside {options.name} and {unigrams.name}, "
                f"but has {', '.join(file.name for file in models) or 'none'}."
            )
        words = unigrams.read_text(unigram_encoding or "utf-8-sig").splitlines()
        return cls(models[0], words, **json.loads(options.read_bytes()))

    @cached_property
    def _recipe(self) -> tuple[bytes, bytes, str]:
        return self._key, self._kenlm_model.path, "\n".join(self._unigram_set)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pool sends this with every task, so the model goes by its path and is opened once."""
        return _copy_of, (type(self), *self._recipe), self.serializable_attrs


@lru_cache(maxsize=4)
def _opened(key: bytes, path: bytes, unigrams: str) -> LanguageModel:
    model = LanguageModel(os.fsdecode(path), unigrams.split("\n") if unigrams else [])
    model._key = key
    return model


def _copy_of(kind: type[LanguageModel], key: bytes, path: bytes, unigrams: str) -> LanguageModel:
    """It shares all but its weights."""
    copy: Any = object.__new__(kind)
    vars(copy).update(vars(_alive.get(key) or _opened(key, path, unigrams)))
    return copy


class BeamSearchDecoderCTC(pyctcdecode.BeamSearchDecoderCTC):  # type: ignore
    """pyctcdecode's own, but it takes its model along to other processes, forked or not."""

    def __getstate__(self) -> tuple[Any, Any]:
        return self._alphabet, self._language_model

    def __setstate__(self, state: tuple[Any, Any]) -> None:
        alphabet, language_model = state
        super().__init__(alphabet)  # The two were checked when they first met.
        self.model_container[self._model_key] = language_model
        finalize(self, self.model_container.pop, self._model_key, None)

    def decode_batch(self, pool: Any, *arguments: Any, **options: Any) -> list[str]:
        return list(super().decode_batch(_as_forked(pool), *arguments, **options))

    def decode_beams_batch(self, pool: Any, *arguments: Any, **options: Any) -> list[Any]:
        return list(super().decode_beams_batch(_as_forked(pool), *arguments, **options))

    @classmethod
    def load_from_dir(
        cls, filepath: PathLike, unigram_encoding: str | None = None
    ) -> "BeamSearchDecoderCTC":
        files = cls.parse_directory_contents(filepath)
        alphabet = pyctcdecode.alphabet.Alphabet.loads(Path(files["alphabet"]).read_text("utf-8"))
        folder = files["language_model"]
        return cls(alphabet, folder and LanguageModel.load_from_dir(folder, unigram_encoding))


def _as_forked(pool: Any) -> Any:
    """pyctcdecode would leave a spawned pool idle, since its own decoders cannot travel."""
    return pool and SimpleNamespace(map=pool.map, _ctx=None)


def build_ctcdecoder(
    labels: list[str],
    kenlm_model_path: kenlm.Model | PathLike | None = None,
    unigrams: Collection[str] | None = None,
    alpha: float = constants.DEFAULT_ALPHA,
    beta: float = constants.DEFAULT_BETA,
    unk_score_offset: float = constants.DEFAULT_UNK_LOGP_OFFSET,
    lm_score_boundary: bool = constants.DEFAULT_SCORE_LM_BOUNDARY,
) -> BeamSearchDecoderCTC:
    """A decoder with a .tally, ARPA or KenLM model, which must fit the labels, or with none."""
    alphabet = pyctcdecode.alphabet.Alphabet.build_alphabet(list(labels))
    if kenlm_model_path is None:
        return BeamSearchDecoderCTC(alphabet)
    language_model = LanguageModel(
        kenlm_model_path,
        unigrams,
        alpha=alpha,
        beta=beta,
        unk_score_offset=unk_score_offset,
        score_boundary=lm_score_boundary,
    )
    return BeamSearchDecoderCTC(alphabet, language_model)
