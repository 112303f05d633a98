"""A model as a decoder uses it: with its weights, and the words that it may write."""

import json
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tallygram import kenlm
from tallygram.runtime.errors import ModelFileError, notify
from tallygram.runtime.files import PathLike
from tallygram.text.vocabulary import MARKERS

_WEIGHTS_FILE, _WORDS_FILE = "attrs.json", "unigrams.txt"
WEIGHTS = ("alpha", "beta", "unk_score_offset", "score_boundary")
_ENDINGS = (".arpa", ".bin", ".binary")  # all that pyctcdecode's own `load_from_dir` takes


class LanguageModel:
    """A model and its weights, for `BeamSearchDecoderCTC`. `build_ctcdecoder` makes both.

    Parameters
    ----------
    kenlm_model : path or tallygram.kenlm.Model
        A .tally, ARPA or KenLM file.
    unigrams, alpha, beta, unk_score_offset, score_boundary
        As for `build_ctcdecoder`, where the last is called `lm_score_boundary`.

    Examples
    --------
    >>> model.save("model.arpa")
    >>> LanguageModel("model.arpa", alpha=0.7).save_to_dir("saved")
    >>> LanguageModel.load_from_dir("saved").alpha
    0.7
    """

    def __init__(
        self,
        kenlm_model: kenlm.Model | PathLike,
        unigrams: Collection[str] | None = None,
        alpha: float = 0.5,
        beta: float = 1.5,
        unk_score_offset: float = -10.0,
        score_boundary: bool = True,
    ) -> None:
        self.file = (
            kenlm_model if isinstance(kenlm_model, kenlm.Model) else kenlm.Model(kenlm_model)
        )
        self.alpha, self.beta = alpha, beta
        self.unk_score_offset, self.score_boundary = unk_score_offset, score_boundary
        vocabulary = self.file._model.vocabulary
        if unigrams is None or len(unigrams) == 0:
            self.unigrams = list(
                vocabulary.words[len(MARKERS) :] if vocabulary.has_spellings else ()
            )
        else:
            self.unigrams = [word for word in unigrams if word in vocabulary]
        if not self.unigrams:
            notify(
                "The decoder has no list of the model's words, so it will make more errors. Pass "
                "the words as `unigrams`."
            )

    def save_to_dir(self, filepath: PathLike, unigram_encoding: str | None = None) -> None:
        """Write the weights, the words and a copy of the model's file into a folder.

        Parameters
        ----------
        filepath : path
            The folder, which is made if need be.
        unigram_encoding : str, optional
            The encoding of the list of words, unigrams.txt. By default UTF-8.
        """
        folder, source = Path(filepath), Path(os.fsdecode(self.file.path))
        folder.mkdir(exist_ok=True)
        weights = {name: getattr(self, name) for name in WEIGHTS}
        (folder / _WEIGHTS_FILE).write_text(json.dumps(weights, default=float), "utf-8")
        (folder / _WORDS_FILE).write_text(
            "".join(f"{word}\n" for word in sorted(self.unigrams)),
            unigram_encoding or "utf-8",
            "surrogateescape",
        )
        # Our own reader knows a model by its content, so any name will do.
        name = source.name if source.suffix in _ENDINGS else f"{source.name}.bin"
        with suppress(shutil.SameFileError):
            shutil.copyfile(source, folder / name)

    @classmethod
    def load_from_dir(
        cls, filepath: PathLike, unigram_encoding: str | None = None
    ) -> "LanguageModel":
        """Open a model that was saved by `save_to_dir`, here or in pyctcdecode.

        Parameters
        ----------
        filepath : path
            The folder that holds attrs.json.
        unigram_encoding : str, optional
            The encoding of the list of words, unigrams.txt. By default UTF-8.

        Returns
        -------
        LanguageModel
        """
        names = set(os.listdir(filepath)) - {_WEIGHTS_FILE, _WORDS_FILE}
        models = sorted(name for name in names if not name.startswith((".", "__")))
        if len(models) != 1:
            raise ModelFileError(
                f"{filepath} must hold one model beside {_WEIGHTS_FILE} and {_WORDS_FILE}, "
                f"but has {', '.join(models) or 'none'}."
            )
        folder = Path(filepath)
        words = (folder / _WORDS_FILE).read_text(unigram_encoding or "utf-8-sig", "surrogateescape")
        weights = json.loads((folder / _WEIGHTS_FILE).read_bytes())
        return cls(folder / models[0], words.splitlines(), **weights)
