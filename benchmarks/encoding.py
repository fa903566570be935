"""The encoders in 8-bit integers: their speed beside the fastest peers, and what they lose."""

from contextlib import nullcontext
from dataclasses import replace
from statistics import fmean, median

import numpy as np
from harness import DINO, MINILM, SIGLIP, best_seconds, in_floats
from label_curve import DRAWS, ENCODERS, read_problem, without_labels
from sklearn.model_selection import RepeatedKFold

from fieldguide import ZeroShotClassifier, no_cache, read_dataset
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import encode, identify

ROUNDS = {"texts": 7, "images": 3}


def stock_int8_loop():
    """MiniLM as stock quantization gives it, on batches of 32 texts that are sorted by length."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.enable_padding()

    def features(texts):
        encodings = tokenizer.encode_batch(texts)
        ids, mask = np.array([each.ids for each in encodings]), np.array([each.attention_mask for each in encodings])
        hidden = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        return (hidden * mask[..., None].astype(np.float32)).sum(1)

    def loop(texts):
        texts = sorted(texts, key=len)
        return [features(texts[start : start + 32]) for start in range(0, len(texts), 32)]

    return loop


def sentence_transformer():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(MINILM).encode


def ours(encoder, kind, setting):
    with setting():
        spec = identify(encoder)

    def run(items):
        with setting(), no_cache():
            return encode(spec, Inputs(kind, items))

    return run


def speed(bench):
    photos = read_dataset(bench.data / "birds50" / "test").inputs.items
    texts = read_dataset(bench.data / "banking77" / "test.csv").inputs.items
    rows = [["Encoder", "Run by", "Inputs a second", "One input, ms"]]
    for encoder, kind, items in (
        (MINILM, "texts", texts),
        (DINO, "images", photos[::12]),
        (SIGLIP, "images", photos[::33]),
    ):
        contenders = {
            "**fieldguide**": ours(encoder, kind, nullcontext),
            "fieldguide in float32": ours(encoder, kind, in_floats),
        }
        if kind == "texts":
            contenders |= {"sentence-transformers": sentence_transformer(), "stock int8 loop": stock_int8_loop()}
        seconds, singles = {name: [] for name in contenders}, items[:: 15 if kind == "texts" else 8]
        for _ in range(ROUNDS[kind]):  # in turns, since the machine's speed drifts; the first also loads the weights
            for name, run in contenders.items():
                seconds[name].append(best_seconds(lambda run=run, items=items: run(items), 1))
        for name, run in contenders.items():
            one = median(best_seconds(lambda run=run, item=item: run([item]), 1) for item in singles)
            rows.append([encoder.rpartition("/")[2], name, len(items) / median(seconds[name]), 1e3 * one])
    yield "encoding", rows


def score(problem):
    classifier = ZeroShotClassifier(problem.names.tolist(), encoder=problem.encoder)
    return problem.score(classifier.fit(problem.X, problem.y).predict(problem.X_test))


def cross_validated(problem):
    """On the training samples, which outnumber the test's."""
    folds = RepeatedKFold(n_splits=5, n_repeats=2, random_state=0).split(problem.X)
    return fmean(
        score(replace(problem.labelled(kept), X_test=problem.X[held_out], y_test=problem.y[held_out]))
        for kept, held_out in folds
    )


def scores(problem):
    return {
        "Names alone": np.nan if problem.encoder == DINO else without_labels(problem)[0],
        "5 of each class": fmean(score(problem.few(5, np.random.default_rng(seed))) for seed in range(DRAWS)),
        "All labels": score(problem),
        "All, cross-validated": cross_validated(problem),
    }


def accuracy(bench):
    rows = []
    for name, encoder in [*ENCODERS.items(), ("birds50", DINO), ("grocery", DINO)]:
        with in_floats():
            floats = read_problem(bench.data / name, encoder)
            expected = scores(floats)
        integers = read_problem(bench.data / name, encoder)
        changes = {key: value - expected[key] for key, value in scores(integers).items()}
        changes["All, trained in floats"] = score(replace(integers, X=floats.X)) - expected["All labels"]
        cells = ("" if np.isnan(change) else f"{change:+.2f}" for change in changes.values())
        rows.append([name, encoder.rpartition("/")[2], *cells])
    yield "int8", [["Change in accuracy", "Encoder", *changes], *rows]
