"""Texts to features: tokenize them, and run the network on those of one length together, so that none is padded."""

from collections import defaultdict
from functools import lru_cache

import numpy as np
from tokenizers import Tokenizer

from fieldguide.base.arrays import Array, Floats, unit_rows
from fieldguide.base.devices import loading_lock
from fieldguide.base.threads import chunks
from fieldguide.data.inputs import EncoderSpec
from fieldguide.encoders.runners import Runner
from fieldguide.encoders.tokenizing import new_tokenizer


def text_features(spec: EncoderSpec, runner: Runner, texts: list[str]) -> Floats:
    """Unit vectors. A long text is cut at the network's limit; a model of format 1 averages its windows."""
    with loading_lock():
        tokenizer = _tokenizer(spec)
    windows = tokenizer.encode_batch_fast([text.encode(errors="replace").decode() for text in texts])
    text_rows = list(range(len(texts)))
    if not spec.preprocessing.get("truncate"):
        for row in range(len(texts)):
            windows += (rest := windows[row].overflowing)
            text_rows += [row] * len(rest)

    def tokens(batch: list[int]) -> tuple[list[int], dict[str, Array]]:
        ids, mask = [windows[at].ids for at in batch], [windows[at].attention_mask for at in batch]
        return batch, {"input_ids": np.array(ids, np.int64), "attention_mask": np.array(mask, np.int64)}

    by_length = defaultdict(list)
    for at, window in enumerate(windows):
        by_length[len(window) or 1].append(at)
    batches: list[list[int]] = []
    for length, alike in by_length.items():
        batches += chunks(alike, max(1, runner.batch_size // length))
    done, parts = zip(*runner.features(tokens, batches), strict=True)
    vectors = unit_rows(np.concatenate(parts))[np.argsort(np.concatenate(done))]
    if len(windows) == len(texts):
        return vectors
    sums = np.zeros((len(texts), vectors.shape[1]), np.float32)
    np.add.at(sums, text_rows, vectors * np.array([[sum(window.attention_mask)] for window in windows], np.float32))
    return unit_rows(sums)


@lru_cache(maxsize=4)
def _tokenizer(spec: EncoderSpec) -> Tokenizer:
    return new_tokenizer(spec)
