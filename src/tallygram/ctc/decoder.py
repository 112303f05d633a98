"""The decoder that users hold: its calls have pyctcdecode's names, arguments and defaults."""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from tallygram import kenlm
from tallygram.ctc.alphabet import (
    Alphabet,
    check_fit,
    hotword_table,
    label_texts,
    pack_labels,
    require_spelled,
)
from tallygram.ctc.decoding import Beam, Decoding, WordFrames
from tallygram.ctc.language_model import WEIGHTS, LanguageModel
from tallygram.ctc.tuning import Tuning, best_weights
from tallygram.model.search.beam import BeamSettings, WordTables
from tallygram.model.search.lexicon import prefix_table, word_index
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import PathLike, url_of
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import Vocabulary

_ALPHABET_FILE, _MODEL_FOLDER = "alphabet.json", "language_model"
_WIDTH, _PRUNE_LOGP, _MIN_LOGP, _HOTWORD_WEIGHT = 100, -10.0, -5.0, 10.0


class BeamSearchDecoderCTC:
    """Turns an acoustic model's output into text. Threads may share it, and it can be pickled.

    Parameters
    ----------
    alphabet : Alphabet
        The labels.
    language_model : LanguageModel, optional
        It must fit the labels. Without one, only the acoustic model and hotwords count.

    Examples
    --------
    >>> decoder = BeamSearchDecoderCTC(Alphabet.build_alphabet(["a", "b", ""]))
    >>> decoder.reset_params(alpha=0.7)
    >>> decoder.save_to_dir("decoder")
    >>> decoder.cleanup()
    >>> BeamSearchDecoderCTC.load_from_dir("decoder").decode([[0, 9, 0], [9, 0, 0]])
    'ba'
    """

    def __init__(self, alphabet: Alphabet, language_model: LanguageModel | None = None) -> None:
        self._alphabet, self._language_model = alphabet, language_model
        self._texts = label_texts(alphabet)
        self._labels = pack_labels(self._texts)
        vocabulary, unigrams = Vocabulary(), []
        if language_model:
            file = language_model.file
            if file.must_fit_labels:
                check_fit(os.fsdecode(file.path), file._model, alphabet)
            vocabulary, unigrams = file._model.vocabulary, language_model.unigrams
        self._words = WordTables(word_index(vocabulary), prefix_table(unigrams), prefix_table(()))

    def decode(
        self,
        logits: ArrayLike,
        beam_width: int = _WIDTH,
        beam_prune_logp: float = _PRUNE_LOGP,
        token_min_logp: float = _MIN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _HOTWORD_WEIGHT,
        lm_start_state: Sequence[str] | None = None,
    ) -> str:
        """The likeliest text of one utterance.

        Parameters
        ----------
        logits : array of shape (frames, labels)
            Logits, log probabilities, or probabilities whose rows add up to 1.
        beam_width : int
            The most hypotheses to keep after each frame.
        beam_prune_logp : float
            Drop a hypothesis whose score is further than this below the best, in natural logs.
        token_min_logp : float
            Skip a label whose natural log probability is lower, unless it is its frame's best.
        hotwords : iterable of str, optional
            Words to favour, known to the model or not. A phrase counts as its words.
        hotword_weight : float
            What each hotword adds to a score.
        lm_start_state : sequence of str, optional
            The words that came before, such as a state from `decode_beams`.

        Returns
        -------
        str

        Examples
        --------
        >>> build_ctcdecoder(["a", "b", ""]).decode([[9, 0, 0], [9, 0, 0], [0, 0, 9], [9, 0, 0]])
        'aa'
        """
        pruning = beam_width, beam_prune_logp, token_min_logp, True
        return self._search(pruning, hotwords, hotword_weight, lm_start_state).text(logits)

    def decode_beams(
        self,
        logits: ArrayLike,
        beam_width: int = _WIDTH,
        beam_prune_logp: float = _PRUNE_LOGP,
        token_min_logp: float = _MIN_LOGP,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _HOTWORD_WEIGHT,
        lm_start_state: Sequence[str] | None = None,
    ) -> list[Beam]:
        """The likeliest texts of one utterance, with their scores and the times of their words.

        Parameters
        ----------
        logits, beam_width, beam_prune_logp, token_min_logp
            As for `decode`.
        prune_history : bool
            Of hypotheses that differ only further back than the model looks, keep just the best.
        hotwords, hotword_weight, lm_start_state
            As for `decode`.

        Returns
        -------
        list of tuple
            Best first. Each has the text; a state for `lm_start_state`; each word with its first
            frame and the frame after its last; the natural log of the acoustic probability; and
            that plus the scores of the model and the hotwords.

        Examples
        --------
        >>> decoder = build_ctcdecoder(["a", " ", ""])
        >>> decoder.decode_beams([[9, 0, 0], [0, 9, 0], [9, 0, 0], [9, 0, 0]])[0][2]
        [('a', (0, 1)), ('a', (2, 4))]
        """
        pruning = beam_width, beam_prune_logp, token_min_logp, prune_history
        return self._search(pruning, hotwords, hotword_weight, lm_start_state).beams(logits)

    def decode_batch(
        self,
        pool: object,
        logits_list: Iterable[ArrayLike],
        beam_width: int = _WIDTH,
        beam_prune_logp: float = _PRUNE_LOGP,
        token_min_logp: float = _MIN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _HOTWORD_WEIGHT,
        threads: int | None = None,
    ) -> list[str]:
        """`decode` for many utterances, on threads.

        Parameters
        ----------
        pool : object
            Not used, so pass None. pyctcdecode needs a pool of processes here.
        logits_list : iterable of arrays
            The logits of each utterance.
        beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight
            As for `decode`.
        threads : int, optional
            How many threads to use. By default, one for each core.

        Returns
        -------
        list of str

        Examples
        --------
        >>> build_ctcdecoder(["a", "b", ""]).decode_batch(None, [[[9, 0, 0]], [[0, 9, 0]]])
        ['a', 'b']
        """
        pruning = beam_width, beam_prune_logp, token_min_logp, True
        search = self._search(pruning, hotwords, hotword_weight)
        return list(Workers.choose(threads).map(search.text, logits_list))

    def decode_beams_batch(
        self,
        pool: object,
        logits_list: Iterable[ArrayLike],
        beam_width: int = _WIDTH,
        beam_prune_logp: float = _PRUNE_LOGP,
        token_min_logp: float = _MIN_LOGP,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _HOTWORD_WEIGHT,
        threads: int | None = None,
    ) -> list[list[tuple[str, WordFrames, float, float]]]:
        """`decode_beams` for many utterances, on threads.

        Parameters
        ----------
        pool, logits_list, threads
            As for `decode_batch`.
        beam_width, beam_prune_logp, token_min_logp, prune_history, hotwords, hotword_weight
            As for `decode_beams`.

        Returns
        -------
        list of list of tuple
            Each utterance's beams. As in pyctcdecode, they lack the state.

        Examples
        --------
        >>> build_ctcdecoder(["a", ""]).decode_beams_batch(None, [[[1.0, 0.0]]])
        [[('a', [('a', (0, 1))], 0.0, 0.0)]]
        """
        pruning = beam_width, beam_prune_logp, token_min_logp, prune_history
        search = self._search(pruning, hotwords, hotword_weight)
        found = Workers.choose(threads).map(search.beams, logits_list)
        return [[(beam[0], *beam[2:]) for beam in beams] for beams in found]

    def tune(
        self,
        logits: Iterable[ArrayLike],
        transcripts: Iterable[str],
        beam_width: int = _WIDTH,
        threads: int | None = None,
    ) -> Tuning:
        """Set `alpha` and `beta` to the values that make the fewest word errors.

        Parameters
        ----------
        logits : iterable of arrays
            The logits of some utterances that neither model was trained on.
        transcripts : iterable of str
            What was said in each, as the labels would spell it.
        beam_width, threads
            As for `decode_batch`.

        Returns
        -------
        Tuning
            It has `alpha`, `beta`, `word_error_rate_before` and `word_error_rate_after`.

        Examples
        --------
        >>> import tallygram, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     tallygram.train(["b"] * 9 + ["a"], 1, "add-one").save(f"{folder}/m.tally")
        ...     decoder = build_ctcdecoder(["a", "b", ""], f"{folder}/m.tally", alpha=0.0)
        >>> decoder.tune([[[0.6, 0.4, 0.0]]], ["b"]).word_error_rate_after
        0.0
        """
        utterances, said = list(logits), list(transcripts)
        words = Counter(" ".join(said).split())
        if not (self._language_model and words and len(said) == len(utterances)):
            raise TallygramError(
                "tuning needs a decoder with a model, and a transcript for each utterance. "
                f"There are {len(utterances)} utterances and {len(said)} transcripts."
            )
        require_spelled("the list of transcripts", words, self._alphabet)

        def transcribe(alpha: float, beta: float) -> list[str]:
            self.reset_params(alpha, beta)
            return self.decode_batch(None, utterances, beam_width, threads=threads)

        best = best_weights(transcribe, said, self._language_model.alpha, self._language_model.beta)
        self.reset_params(best.alpha, best.beta)
        return best

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> None:
        """Change the model's weights. Without a model, this does nothing.

        Parameters
        ----------
        alpha, beta, unk_score_offset, lm_score_boundary : optional
            As for `build_ctcdecoder`. One that is not given stays as it is.
        """
        for name, value in zip(
            WEIGHTS, (alpha, beta, unk_score_offset, lm_score_boundary), strict=True
        ):
            if self._language_model and value is not None:
                setattr(self._language_model, name, value)

    def cleanup(self) -> None:
        """Do nothing. This exists for code written for pyctcdecode, where it frees the model."""

    def save_to_dir(self, filepath: PathLike) -> None:
        """Write the labels, the weights and a copy of the model, in pyctcdecode's layout.

        Parameters
        ----------
        filepath : path
            A folder, which is made if need be.
        """
        if url_of(filepath):
            raise TallygramError(f"{filepath}: a decoder is saved to a folder on a disk.")
        os.makedirs(filepath, exist_ok=True)
        saved = {"labels": self._alphabet.labels, "is_bpe": self._alphabet.is_bpe}
        Path(filepath, _ALPHABET_FILE).write_text(json.dumps(saved), "utf-8")
        if self._language_model:
            self._language_model.save_to_dir(Path(filepath, _MODEL_FOLDER))

    @classmethod
    def load_from_dir(
        cls, filepath: PathLike, unigram_encoding: str | None = None
    ) -> "BeamSearchDecoderCTC":
        """Open a decoder that was saved by `save_to_dir`, here or in pyctcdecode.

        Parameters
        ----------
        filepath : path
            The folder that holds alphabet.json, such as that of a Hugging Face model.
        unigram_encoding : str, optional
            The encoding of unigrams.txt. By default UTF-8.

        Returns
        -------
        BeamSearchDecoderCTC
        """
        alphabet = Alphabet(**json.loads(Path(filepath, _ALPHABET_FILE).read_bytes()))
        if (folder := Path(filepath, _MODEL_FOLDER)).exists():
            return cls(alphabet, LanguageModel.load_from_dir(folder, unigram_encoding))
        return cls(alphabet)

    def _search(
        self,
        pruning: tuple[int, float, float, bool],
        hotwords: Iterable[str] | None,
        hotword_weight: float,
        history: Sequence[str] | None = None,
    ) -> Decoding:
        if isinstance(hotwords, str) or isinstance(history, str):
            raise TypeError("hotwords and lm_start_state are lists of strings, not one string")
        model, words, weights = self._language_model, self._words, [0, 0, 0, False]
        if model:
            weights = [getattr(model, name) for name in WEIGHTS]
        if hotwords is not None:
            words = words._replace(hot=hotword_table(" ".join(hotwords), "".join(self._texts)))
        # With the types that it declares, one compiled kernel serves every call.
        given = zip(
            BeamSettings.__annotations__.values(), [*weights, hotword_weight, *pruning], strict=True
        )
        settings = BeamSettings(*(kind(value) for kind, value in given))
        if history is None:
            history = ["<s>"] * settings.scores_end
        return Decoding(
            model.file._model if model else None,
            self._texts,
            self._labels,
            words,
            settings,
            history,
        )


def build_ctcdecoder(
    labels: Iterable[str],
    kenlm_model_path: kenlm.Model | PathLike | None = None,
    unigrams: Collection[str] | None = None,
    alpha: float = 0.5,
    beta: float = 1.5,
    unk_score_offset: float = -10.0,
    lm_score_boundary: bool = True,
) -> BeamSearchDecoderCTC:
    """A decoder for an acoustic model's labels.

    Parameters
    ----------
    labels : iterable of str
        One for each column of the logits: characters or pieces, as `Alphabet.build_alphabet` takes.
    kenlm_model_path : path or tallygram.kenlm.Model, optional
        A .tally, ARPA or KenLM file of words. It is refused if the labels cannot spell them.
    unigrams : collection of str, optional
        The words that count as known. By default, all those of the model.
    alpha : float
        The weight of the model's log probabilities.
    beta : float
        What each word adds to a score.
    unk_score_offset : float
        What is added to the log10 probability of a word that is not known.
    lm_score_boundary : bool
        Whether an utterance is a whole sentence, between <s> and </s>.

    Returns
    -------
    BeamSearchDecoderCTC

    Examples
    --------
    >>> build_ctcdecoder(["<pad>", "|", "A", "H"]).decode([[0, 0, 0, 9], [0, 0, 9, 0]])
    'HA'
    """
    alphabet = Alphabet.build_alphabet(labels)
    if kenlm_model_path is None:
        return BeamSearchDecoderCTC(alphabet)
    weights = alpha, beta, unk_score_offset, lm_score_boundary
    return BeamSearchDecoderCTC(alphabet, LanguageModel(kenlm_model_path, unigrams, *weights))
