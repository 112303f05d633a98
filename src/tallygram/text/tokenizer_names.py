"""What `--tokenizer` takes. This imports nothing, so that `--help` stays quick."""

NAMES = {
    "whitespace": "words as written",
    "ascii": "words as written, split on ASCII white space only, as in KenLM",
    "words": "lower-case words without punctuation, with contractions split",
    "speech:lower": "lower-case words without punctuation, with contractions whole",
    "speech:upper": "the same in capitals",
    "speech:lower-tr": "as speech:lower, with Turkish casing",
    "speech:upper-tr": "as speech:upper, with Turkish casing",
    "chars": "characters",
    "bytes": "UTF-8 bytes",
    "ids": "whole numbers from another tokenizer",
    "jieba": "Chinese words",
    "sentencepiece:FILE": "a SentencePiece model's pieces",
    "ccnet:FILE": "the same after CCNet's normalisation",
    "hf:NAME_OR_FILE": "a Hugging Face tokenizer's tokens",
}
