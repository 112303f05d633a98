"""Word error rates of wav2vec2 with and without our models, and bits a byte for three tokenizers.

    TALLYGRAM_TEST_DATA=FOLDER python benchmarks/speech.py WORK_FOLDER

Prints two Markdown tables. It needs espeak-ng, torch, transformers, scipy and the extras `ctc` and
`hf`, and downloads two models. The acoustic model's output is kept in the work folder.
"""

import argparse
import random
import re
import subprocess
from pathlib import Path

import numpy as np
import quality
from nltk import edit_distance

import tallygram
from tallygram import kenlm
from tallygram.ctc import build_ctcdecoder

ACOUSTIC_MODEL, RATE, UTTERANCES = "facebook/wav2vec2-base-960h", 16_000, 200
ORDER = 4
TOKENIZERS = ("whitespace", 5), ("hf:openai-community/gpt2", 5), ("bytes", 5), ("bytes", 12)


def utterances(part: str) -> list[str]:
    """With the corpus's "I ’ ll" mended."""
    lines = quality.utterances(f"dailydialog/dialogues_{part}.txt")
    return [line.replace(" ’ ", "'") for line in lines]


def spoken(sentence: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?:'[A-Z]+)*", sentence.upper()))


def sentences_to_say(train: list[str]) -> list[str]:
    """Of 5 to 12 words, with no digits or symbols, and no part of any utterance in training."""
    seen = " | ".join(map(spoken, train))
    plain = (s for s in utterances("test") if re.fullmatch(r"[A-Za-z' ,]+ [.?!]", s))
    short = list({spoken(s): s for s in plain if 5 <= len(spoken(s).split()) <= 12}.values())
    random.Random(0).shuffle(short)
    return [sentence for sentence in short if spoken(sentence) not in seen][:UTTERANCES]


def recognise(sentences: list[str], file: Path) -> None:
    """Save the acoustic model's labels, and its logits for each sentence as espeak-ng says it."""
    import torch
    from scipy import signal
    from scipy.io import wavfile
    from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

    processor = Wav2Vec2Processor.from_pretrained(ACOUSTIC_MODEL)
    network, logits = Wav2Vec2ForCTC.from_pretrained(ACOUSTIC_MODEL), []
    for sentence in sentences:
        wave = file.with_suffix(".wav")
        subprocess.run(["espeak-ng", "-v", "en-us", "-w", wave, sentence], check=True)
        rate, samples = wavfile.read(wave)
        audio = signal.resample_poly(samples / 2**15, RATE, rate)
        with torch.inference_mode():
            inputs = processor(audio, sampling_rate=RATE, return_tensors="pt")
            logits.append(network(**inputs).logits[0].numpy())
    labels = processor.tokenizer.convert_ids_to_tokens(range(logits[0].shape[1]))
    np.savez(file, *logits, labels=labels)


def models(train: list[str], folder: Path):
    """Each row's name and model file."""
    yield "none", None
    for smoothing in ("kneser-ney", "class-backoff"):
        file = folder / f"{smoothing}.tally"
        if not file.exists():
            tallygram.train(train, ORDER, smoothing, "speech:upper", output=file)
        yield smoothing, file
    tallygram.train(train, ORDER, tokenizer="words", output=folder / "words.tally")
    misfit = kenlm.Model(folder / "words.tally")
    misfit.must_fit_labels = False
    yield "kneser-ney under `words`, which is refused", misfit


def print_word_error_rates(train: list[str], folder: Path) -> None:
    sentences, file = sentences_to_say(train), folder / "logits.npz"
    if not file.exists():
        recognise(sentences, file)
    saved, truths = np.load(file), [spoken(sentence).split() for sentence in sentences]
    sizes = np.array(list(map(len, truths)))
    draws = np.random.default_rng(0).integers(len(sizes), size=(2000, len(sizes)))
    print(f"{len(sizes)} utterances, {sizes.sum():,} words\n")
    print("| model | word error rate | points against the row above (95% interval) |")
    print("| --- | --- | --- |")
    above = None
    for name, model in models(train, folder):
        decoder = build_ctcdecoder(saved["labels"].tolist(), model)
        heard = (decoder.decode(saved[f"arr_{n}"]).split() for n in range(len(truths)))
        errors, change = np.array(list(map(edit_distance, truths, heard))), ""
        if above is not None:
            changes = 100 * (errors - above)[draws].sum(1) / sizes[draws].sum(1)
            change = "{:+.1f} to {:+.1f}".format(*np.percentile(changes, [2.5, 97.5]))
        print(f"| {name} | {errors.sum() / sizes.sum():.1%} | {change} |", flush=True)
        above = errors


def print_bits_per_byte(train: list[str]) -> None:
    seen = set(train)
    test = [sentence for sentence in utterances("test") if sentence not in seen]
    print(f"\n{len(test):,} utterances\n")
    print("| tokenizer | order | perplexity | bits a byte |\n| --- | --- | --- | --- |")
    for tokenizer, order in TOKENIZERS:
        scores = tallygram.train(train, order, tokenizer=tokenizer).evaluate(test)
        print(f"| `{tokenizer}` | {order} | {scores.perplexity:.2f} | {scores.bits_per_byte:.3f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    (work := parser.parse_args().folder).mkdir(parents=True, exist_ok=True)
    text = utterances("train")
    print_word_error_rates(text, work)
    print_bits_per_byte(text)
