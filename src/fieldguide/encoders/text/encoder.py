"""Texts to features: tokenize them, and run the network on those of one length together, so that none is padded."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fieldguide.base.arrays import Floats, unit_rows
from fieldguide.base.fingerprints import text_digest
from fieldguide.base.threads import chunks
from fieldguide.data.encoder_spec import Kind
from fieldguide.data.tables.text import as_cell
from fieldguide.encoders.protocol import NO_DIGEST, Encoded, Feed, Runner
from fieldguide.encoders.runtime.network import Network
from fieldguide.encoders.text.readability import unreadable_texts
from fieldguide.encoders.text.tokenizing import kept_tokenizer

TEXTS_AT_ONCE = 2048
# Sentences and their topics, on which an encoder is tried out.
PROBES = {
    "Where is my parcel? It should have come yesterday.": "late delivery",
    "The team won the final in extra time.": "sport",
    "Fry the onions and add the rice.": "cooking",
    "I have had a headache and a fever all week.": "illness",
    "Will it rain tomorrow?": "weather forecast",
    "I cannot log in to my account.": "password problem",
    "The minister resigned after the vote.": "politics",
    "Book me a flight to Rome.": "travel booking",
}


@dataclass(unsafe_hash=True)
class TextEncoder(Network):
    """Gives unit vectors. With ``any_script`` it also encodes texts that it can make little of.

    Outer and no-break spaces come and go with a file's format, so they are no part of a text.
    """

    reads: Kind = "texts"
    any_script: bool = field(default=False, compare=False)

    def digests(self, items: list[Any], unreadable: dict[int, str]) -> list[bytes]:
        unreadable |= unreadable_texts(None if self.any_script else self.spec, items) | unreadable
        return [NO_DIGEST if row in unreadable else text_digest(as_cell(text)) for row, text in enumerate(items)]

    def check(self, items: list[Any], rows: list[int], unreadable: dict[int, str]) -> None:
        """Every text that has a digest can be encoded."""

    def encode(self, items: list[Any], rows: list[int], unreadable: dict[int, str], device: str) -> Iterator[Encoded]:
        runner = self.runner(device)
        for chunk in chunks(sorted(rows, key=lambda row: len(items[row])), TEXTS_AT_ONCE):  # so that lengths are alike
            yield Encoded(chunk, self._features(runner, [as_cell(items[row]) for row in chunk]))

    def probes(self) -> list[Feed]:
        return [_feed([tokens]) for tokens in kept_tokenizer(self.spec).encode_batch([*PROBES, *PROBES.values()])]

    def _features(self, runner: Runner, texts: list[str]) -> Floats:
        """A long text is cut at the network's limit; a model of format 1 averages its windows."""
        windows = kept_tokenizer(self.spec).encode_batch_fast(
            [text.encode(errors="replace").decode() for text in texts]
        )
        text_rows = list(range(len(texts)))
        if self.spec.texts and not self.spec.texts.truncate:
            for row in range(len(texts)):
                windows += (rest := windows[row].overflowing)
                text_rows += [row] * len(rest)

        by_length = defaultdict(list)
        for at, window in enumerate(windows):
            by_length[len(window) or 1].append(at)
        batches: list[list[int]] = []
        for length, alike in by_length.items():
            batches += chunks(alike, max(1, runner.batch_size // length))
        parts = list(runner.run(lambda batch: (batch, _feed([windows[at] for at in batch])), batches))
        order = np.argsort(np.concatenate([part.rows for part in parts]))
        vectors = unit_rows(np.concatenate([part.features for part in parts]))[order]
        if len(windows) == len(texts):
            return vectors
        sums, lengths = np.zeros_like(vectors[: len(texts)]), [[sum(window.attention_mask)] for window in windows]
        np.add.at(sums, text_rows, vectors * np.array(lengths, np.float32))
        return unit_rows(sums)


def _feed(encodings: list[Any]) -> Feed:
    ids, mask = [each.ids for each in encodings], [each.attention_mask for each in encodings]
    return {"input_ids": np.array(ids, np.int64), "attention_mask": np.array(mask, np.int64)}
