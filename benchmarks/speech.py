"""The CTC decoder on wav2vec2's output: its errors and its speed, beside its peers'.

    TALLYGRAM_TEST_DATA=FOLDER python benchmarks/speech.py WORK_FOLDER [TABLE...]

Prints Markdown tables: errors, misfits, agreement, tuning, speed, whisper and bits. Logits and
models are kept in the work folder. Making the logits needs espeak-ng, torch, transformers and
scipy, as `whisper` does. `agreement` and `speed` need pyctcdecode with KenLM, and ctc-beam-decoder.
`speed` also needs sentencepiece and the packages that corpora.py names, and `bits` the extra `hf`.
"""

import argparse
import random
import re
import subprocess
from collections import Counter
from copy import copy
from functools import partial
from itertools import product
from pathlib import Path
from timeit import timeit
from unittest.mock import patch

import corpora
import numpy as np
import quality
from nltk import edit_distance

import tallygram
from tallygram import kenlm
from tallygram.ctc import build_ctcdecoder

ACOUSTIC_MODEL, RATE = "facebook/wav2vec2-base-960h", 16_000
TESTED, FOR_TUNING = 200, 100  # utterances
WHISPER = "openai/whisper-tiny"
ORDER, RUNS = 4, 5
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
    return [sentence for sentence in short if spoken(sentence) not in seen][: TESTED + FOR_TUNING]


def audio_of(sentence: str, folder: Path):
    """As espeak-ng says it."""
    from scipy import signal
    from scipy.io import wavfile

    subprocess.run(["espeak-ng", "-v", "en-us", "-w", folder / "said.wav", sentence], check=True)
    rate, samples = wavfile.read(folder / "said.wav")
    return signal.resample_poly(samples / 2**15, RATE, rate)


def recognise(sentences: list[str], file: Path) -> None:
    """Save the acoustic model's labels, and its logits for each sentence."""
    import torch
    from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

    processor = Wav2Vec2Processor.from_pretrained(ACOUSTIC_MODEL)
    network, logits = Wav2Vec2ForCTC.from_pretrained(ACOUSTIC_MODEL), []
    for sentence in sentences:
        inputs = processor(audio_of(sentence, file.parent), sampling_rate=RATE, return_tensors="pt")
        with torch.inference_mode():
            logits.append(network(**inputs).logits[0].numpy())
    labels = processor.tokenizer.convert_ids_to_tokens(range(logits[0].shape[1]))
    np.savez(file, *logits, labels=labels)


class Trial:
    """The utterances, and whatever is made from them or from the training text."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.train = folder, utterances("train")
        self.sentences = sentences_to_say(self.train)
        if not (file := folder / "logits.npz").exists():
            recognise(self.sentences, file)
        saved, truths = np.load(file), list(map(spoken, self.sentences))
        logits = [saved[f"arr_{n}"] for n in range(len(truths))]
        self.labels, self.logits, self.truths = (
            saved["labels"].tolist(), logits[:TESTED], truths[:TESTED],
        )  # fmt: skip
        self.for_tuning = logits[TESTED:], truths[TESTED:]

    def model(self, name: str, smoothing="kneser-ney", tokenizer="speech:upper") -> Path:
        if not (file := self.folder / name).exists():
            tallygram.train(self.train, ORDER, smoothing, tokenizer).save(file)
        return file

    def errors(self, heard: list[str]):
        """In each utterance."""
        pairs = zip(self.truths, heard, strict=True)
        return np.array([edit_distance(truth.split(), text.split()) for truth, text in pairs])

    def rate(self, heard: list[str]) -> str:
        return f"{self.errors(heard).sum() / len(' '.join(self.truths).split()):.1%}"

    def change(self, before: list[str], after: list[str]) -> str:
        """In points of word error rate: the 95% interval of a paired bootstrap."""
        sizes = np.array([len(truth.split()) for truth in self.truths])
        draws = np.random.default_rng(0).integers(len(sizes), size=(2000, len(sizes)))
        more = self.errors(after) - self.errors(before)
        changes = 100 * more[draws].sum(1) / sizes[draws].sum(1)
        return "{:+.1f} to {:+.1f}".format(*np.percentile(changes, [2.5, 97.5]))


def print_row(*cells) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def errors(trial: Trial) -> None:
    print_heading("model", "word error rate", "points against the row above (95% interval)")
    above = None
    for smoothing in (None, "kneser-ney", "class-backoff", "mixture"):
        model = smoothing and trial.model(f"{smoothing}.tally", smoothing)
        heard = build_ctcdecoder(trial.labels, model).decode_batch(None, trial.logits)
        print_row(
            smoothing or "none", trial.rate(heard), trial.change(above, heard) if above else ""
        )
        above = heard


def misfits(trial: Trial) -> None:
    """Models whose words the labels cannot all spell, decoded with although they may be refused."""
    print_heading("the model's tokenizer", "labels", "not spelled", "word error rate")
    for tokenizer, case in product(("speech:lower", "words", "whitespace"), (str.lower, str.upper)):
        file = trial.model(f"{tokenizer.replace(':', '-')}.tally", tokenizer=tokenizer)
        model, loaded, labels = (
            kenlm.Model(file),
            tallygram.load(file),
            list(map(case, trial.labels)),
        )
        model.must_fit_labels = False
        shares = {word: loaded.probability(word) for word in loaded.vocabulary[3:]}
        lost = sum(share for word, share in shares.items() if not set(word) <= set(labels))
        heard = list(
            map(str.upper, build_ctcdecoder(labels, model).decode_batch(None, trial.logits))
        )
        print_row(
            f"`{tokenizer}`", case.__name__, f"{lost / sum(shares.values()):.0%}", trial.rate(heard)
        )


def without_empty_word(score):
    """pyctcdecode scores the nothing after a final space as an unknown word. This mends that."""

    def mended(model, state, word, is_last_word=False):
        if word:
            return score(model, state, word, is_last_word)
        return model.alpha * np.log(10) * model._get_raw_end_score(state) * is_last_word, state

    return mended


def agreement(trial: Trial) -> None:
    import pyctcdecode

    file = str(trial.model("kneser-ney.bin"))
    words = tallygram.load(file).vocabulary[3:]
    counts = Counter(" ".join(map(spoken, trial.train)).split())
    rarest = sorted(set(" ".join(trial.truths).split()), key=lambda word: (counts[word], word))[:50]
    mended = without_empty_word(pyctcdecode.LanguageModel.score)
    print_heading(
        "decoding", "our word error rate", "pyctcdecode's", "same transcript", "same, if mended"
    )
    for (name, model), hotwords in product(
        (("no model", None), ("Kneser-Ney", file)), (None, rarest)
    ):
        decoders = [
            build(trial.labels, model, words)
            for build in (build_ctcdecoder, pyctcdecode.build_ctcdecoder)
        ]
        ours, theirs = (
            each.decode_batch(None, trial.logits, hotwords=hotwords) for each in decoders
        )
        with patch.object(pyctcdecode.LanguageModel, "score", mended):
            if_mended = decoders[1].decode_batch(None, trial.logits, hotwords=hotwords)
        shares = (
            f"{np.mean(np.array(ours) == np.array(other)):.1%}" for other in (theirs, if_mended)
        )
        print_row(
            name + ", hotwords" * bool(hotwords), trial.rate(ours), trial.rate(theirs), *shares
        )


def tuning(trial: Trial) -> None:
    decoder = build_ctcdecoder(trial.labels, trial.model("kneser-ney.tally"))
    before = decoder.decode_batch(None, trial.logits)
    print(f"\n{decoder.tune(*trial.for_tuning)}")
    after = decoder.decode_batch(None, trial.logits)
    print(
        f"On the others: {trial.rate(before)} to {trial.rate(after)}, {trial.change(before, after)}"
    )


def piece_logits(trial: Trial):
    """Labels for 1,000 pieces, and made-up frames: each true piece, then two blanks, with noise."""
    import sentencepiece

    if not (file := trial.folder / "pieces.model").exists():
        with file.open("wb") as stream:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=map(spoken, trial.train[:20_000]), model_writer=stream,
                vocab_size=1000, model_type="bpe", minloglevel=2,
            )  # fmt: skip
    pieces, generator = sentencepiece.SentencePieceProcessor(str(file)), np.random.default_rng(0)
    logits = []
    for truth in trial.truths:
        said = [label for piece in pieces.encode(truth) for label in (piece, 1000, 1000)]
        frames = generator.normal(0, 2, (len(said), 1001)).astype(np.float32)
        frames[np.arange(len(said)), said] += 12
        logits.append(frames)
    return pieces.id_to_piece(list(range(1000))), logits


def large_models(trial: Trial) -> list[Path]:
    """Of Debian's dictionaries and manuals, and the dialogues: flat, compact, and KenLM's."""
    files = [trial.folder / f"large{ending}" for ending in (".tally", "-compact.tally", ".bin")]
    if not files[-1].exists():
        prose = corpora.english(trial.folder)[:2]
        text = [*trial.train, *(line for file in prose for line in corpora.lines_of(file))]
        model = tallygram.train(map(spoken, text), 5, tokenizer="speech:upper")
        for file in files:
            model.save(file, compact="compact" in file.name)
    return files


def fastest(*jobs) -> list[float]:
    """Each one's least time in seconds. They take turns, so that all meet the same machine."""
    times = [[timeit(job, number=1) for job in jobs] for _ in range(RUNS)]
    return np.min(times, axis=0).tolist()


def speed(trial: Trial) -> None:
    import ctc_beam_decoder

    small = trial.model("kneser-ney.tally"), trial.model("kneser-ney.bin")
    flat, compact, hashed = large_models(trial)
    size = f"{sum(tallygram.load(flat).info()['counts']) / 1e6:.0f}M n-grams"
    real, noisy = (trial.labels, trial.logits), (trial.labels, [x / 4 for x in trial.logits[:20]])
    print_heading("input", "`ctc-beam-decoder`", "one thread", "two threads", "same transcript")
    for name, (labels, logits), (our_file, their_file) in (
        ("wav2vec2", real, small),
        (f"wav2vec2, {size}", real, (flat, hashed)),
        (f"wav2vec2, {size}, compact", real, (compact, hashed)),
        ("flat frames: those logits over 4", noisy, small),
        ("1,000 pieces, made-up frames", piece_logits(trial), small),
    ):
        ours, words = build_ctcdecoder(labels, our_file), tallygram.load(our_file).vocabulary[3:]
        theirs = ctc_beam_decoder.build_ctcdecoder(labels, their_file, words)
        jobs = [
            partial(lambda decode, logits: list(map(decode, logits)), theirs.decode, logits),
            *(partial(ours.decode_batch, None, logits, threads=count) for count in (1, 2)),
        ]
        same = np.mean(np.array(jobs[0]()) == np.array(jobs[1]()))
        peer, *own = (1000 * seconds / len(logits) for seconds in fastest(*jobs))
        cells = (f"{each:.2f} ms, {peer / each:.1f}×" for each in own)
        print_row(name, f"{peer:.2f} ms", *cells, f"{same:.0%}")


def whisper(trial: Trial) -> None:
    """Greedy decoding and beam search, with a model of Whisper's own tokens added to its scores."""
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor = WhisperProcessor.from_pretrained(WHISPER)
    network, tokenizer = (
        WhisperForConditionalGeneration.from_pretrained(WHISPER),
        processor.tokenizer,
    )
    written = [" " + re.sub(r" (?=[,.?!])", "", line) for line in trial.train]
    model = tallygram.train(
        tokenizer(written, add_special_tokens=False).input_ids, ORDER, tokenizer="ids"
    )
    end = tokenizer.eos_token_id
    columns = [*range(end), "</s>"]

    def fuse(weight, ids, scores):
        contexts = [["<s>", *(token for token in row if token < end)] for row in ids.tolist()]
        log10 = model.distribution(contexts, columns)
        scores[:, : end + 1] += weight * np.log(10) * torch.from_numpy(log10)
        scores[:, end + 1 :] = -np.inf
        return scores

    heard = {setting: [] for setting in product((1, 4), (0, 0.1, 0.2))}
    for start in range(0, len(trial.sentences), 10):
        audio = [audio_of(each, trial.folder) for each in trial.sentences[start : start + 10]]
        features = processor(audio, sampling_rate=RATE, return_tensors="pt").input_features
        with torch.inference_mode():
            encoded = network.model.encoder(features)
            for (beams, weight), texts in heard.items():
                ids = network.generate(
                    encoder_outputs=copy(encoded), language="en", max_new_tokens=30,
                    num_beams=beams, logits_processor=[partial(fuse, weight)] if weight else None,
                )  # fmt: skip
                texts += map(spoken, processor.batch_decode(ids, skip_special_tokens=True))
    print_heading("beams", "weight", "tuning errors", "word error rate", "points (95% interval)")
    for (beams, weight), texts in heard.items():
        pairs = zip(trial.for_tuning[1], texts[TESTED:], strict=True)
        held_out = sum(edit_distance(truth.split(), text.split()) for truth, text in pairs)
        change = trial.change(heard[beams, 0][:TESTED], texts[:TESTED])
        print_row(beams, weight, held_out, trial.rate(texts[:TESTED]), change)


def bits(trial: Trial) -> None:
    seen = set(trial.train)
    test = [sentence for sentence in utterances("test") if sentence not in seen]
    print(f"\n{len(test):,} utterances")
    print_heading("tokenizer", "order", "perplexity", "bits a byte")
    for tokenizer, order in TOKENIZERS:
        scores = tallygram.train(trial.train, order, tokenizer=tokenizer).evaluate(test)
        print_row(
            f"`{tokenizer}`", order, f"{scores.perplexity:.2f}", f"{scores.bits_per_byte:.3f}"
        )


TABLES = {
    table.__name__: table for table in (errors, misfits, agreement, tuning, speed, whisper, bits)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    prepared = Trial(arguments.folder)
    for table in arguments.tables:
        TABLES[table](prepared)
