"""A CTC decoder for speech recognition, with pyctcdecode's interface and any model file."""

from tallygram.ctc.alphabet import Alphabet
from tallygram.ctc.decoder import BeamSearchDecoderCTC, build_ctcdecoder
from tallygram.ctc.language_model import LanguageModel
from tallygram.ctc.tuning import Tuning

__all__ = ["Alphabet", "BeamSearchDecoderCTC", "LanguageModel", "Tuning", "build_ctcdecoder"]
