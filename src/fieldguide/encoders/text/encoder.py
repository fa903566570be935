"""Texts to features: tokenize them, and run the network on those of one length together, so that none is padded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from fieldguide.base.arrays import Array, Floats, unit_rows
from fieldguide.base.fingerprints import text_digest
from fieldguide.base.threads import chunks
from fieldguide.data.encoder_spec import EncoderSpec, Kind
from fieldguide.data.markup import without_markup
from fieldguide.data.tables.text import as_cell
from fieldguide.data.word_rows import word_rows
from fieldguide.encoders.protocol import NO_DIGEST, Encoded, Feed, Runner
from fieldguide.encoders.runtime.network import Network
from fieldguide.encoders.text.passages import first_occurrences, passage_cutter
from fieldguide.encoders.text.plain import with_emoji_named
from fieldguide.encoders.text.readability import fault_of_shown, unreadable_texts
from fieldguide.encoders.text.tokenizing import kept_tokenizer

TEXTS_AT_ONCE, CHARACTERS_AT_ONCE = 2048, 2**18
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
        """HTML is parsed only to be encoded. If it is in the cache, it was readable."""
        unreadable |= unreadable_texts(self._script_spec, items, parse=False) | unreadable
        return [NO_DIGEST if row in unreadable else text_digest(as_cell(text)) for row, text in enumerate(items)]

    def check(self, items: list[Any], rows: list[int], unreadable: dict[int, str]) -> None:
        for row in rows:
            if reason := self._read(items[row])[1]:
                unreadable[row] = reason

    def encode(self, items: list[Any], rows: list[int], unreadable: dict[int, str], device: str) -> Iterator[Encoded]:
        run = self._by_windows if self.spec.word_layer is None else self._by_passages
        for chunk in _chunks_of_like_lengths(items, rows):
            read = {row: self._read(items[row]) for row in chunk}
            unreadable |= {row: reason for row, (_, reason) in read.items() if reason}
            if readable := [row for row in chunk if row not in unreadable]:
                yield run(self.runner(device), readable, [read[row][0] for row in readable])

    @property
    def _script_spec(self) -> EncoderSpec | None:
        return None if self.any_script else self.spec

    def _read(self, text: str) -> tuple[str, str | None]:
        """What the tokenizer is given, and any reason why it could make nothing of that."""
        shown = without_markup(text := as_cell(text).encode(errors="replace").decode())
        given = text if self.spec.word_layer is None else with_emoji_named(shown)
        return given, fault_of_shown(self._script_spec, shown)

    def written_words(self, text: str) -> dict[str, list[int]]:
        """The words of a text as they are written, each with the positions of its vectors among the text's."""
        text, cut = self._read(text)[0], passage_cutter(self.spec)
        encoding, words = kept_tokenizer(self.spec).encode(text, add_special_tokens=False), defaultdict(list)
        ids, numbers, spans = encoding.ids, encoding.word_ids, dict[int | None, tuple[int, int]]()
        for number, (start, stop) in zip(numbers, encoding.offsets, strict=True):
            spans[number] = spans.get(number, (start, stop))[0], stop
        for position, at in enumerate(at for at in first_occurrences(ids) if ids[at] != cut.sentence_end):
            words[text[slice(*spans[numbers[at]])].strip()].append(position)
        return dict(words)

    def probes(self) -> list[Feed]:
        encodings = kept_tokenizer(self.spec).encode_batch([*PROBES, *PROBES.values()])
        if self.spec.word_layer is None:
            return [_feed([encoding.ids], [encoding.attention_mask]) for encoding in encodings]
        cut = passage_cutter(self.spec)
        return [_feed([cut.before + cut(encoding.ids)[0] + cut.after]) for encoding in encodings]

    def _by_passages(self, runner: Runner, rows: list[int], texts: list[str]) -> Encoded:
        """A passage that several of the texts share, as a footer is, goes through the network once."""
        cut = passage_cutter(self.spec)
        by_text = [cut(encoding.ids) for encoding in kept_tokenizer(self.spec).encode_batch_fast(texts)]
        numbers = {passage: at for at, passage in enumerate(dict.fromkeys(chain(*by_text)))}
        vectors, tokens = _run(runner, [cut.before + passage + cut.after for passage in numbers])
        features, words, passages = np.empty((len(texts), vectors.shape[1]), np.float32), [], []
        for at, own in enumerate(by_text):
            positions = [numbers[passage] for passage in own]
            runs = [tokens[numbers[passage]][len(cut.before) :][: len(passage)] for passage in own]
            features[at] = vectors[positions].sum(0)
            firsts = first_occurrences(ids := list(chain(*own)))
            words.append(word_rows(np.concatenate(runs)[firsts], [ids[at] for at in firsts]))
            passages.append(vectors[positions if len(own) > 1 else []])
        return Encoded(rows, unit_rows(features), words, passages)

    def _by_windows(self, runner: Runner, rows: list[int], texts: list[str]) -> Encoded:
        """A long text is cut at the network's limit; a model of format 1 averages its windows."""
        windows, text_rows = kept_tokenizer(self.spec).encode_batch_fast(texts), list(range(len(texts)))
        if self.spec.texts and not self.spec.texts.truncate:
            for row in range(len(texts)):
                windows += (rest := windows[row].overflowing)
                text_rows += [row] * len(rest)
        masks = [window.attention_mask for window in windows]
        vectors, _ = _run(runner, [window.ids for window in windows], masks)
        if len(windows) == len(texts):
            return Encoded(rows, vectors)
        sums = np.zeros_like(vectors[: len(texts)])
        np.add.at(sums, text_rows, vectors * np.array([[sum(mask)] for mask in masks], np.float32))
        return Encoded(rows, unit_rows(sums))


def _chunks_of_like_lengths(texts: list[Any], rows: list[int]) -> Iterator[list[int]]:
    chunk, characters = list[int](), 0
    for row in sorted(rows, key=lambda row: len(texts[row])):
        chunk.append(row)
        characters += len(texts[row])
        if len(chunk) == TEXTS_AT_ONCE or characters >= CHARACTERS_AT_ONCE:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def _run(
    runner: Runner, sequences: Sequence[Sequence[int]], masks: list[list[int]] | None = None
) -> tuple[Floats, dict[int, Array]]:
    """The sequences' unit features and, by position, any vectors of their tokens."""
    by_length = defaultdict(list)
    for at, sequence in enumerate(sequences):
        by_length[len(sequence) or 1].append(at)
    batches: list[list[int]] = []
    for length, alike in by_length.items():
        batches += chunks(alike, max(1, runner.batch_size // length))

    def prepare(batch: list[int]) -> tuple[list[int], Feed]:
        return batch, _feed([sequences[at] for at in batch], masks and [masks[at] for at in batch])

    parts = list(runner.run(prepare, batches))
    order = np.argsort(np.concatenate([part.rows for part in parts]))
    tokens = {
        at: own for part in parts if part.words is not None for at, own in zip(part.rows, part.words, strict=True)
    }
    return unit_rows(np.concatenate([part.features for part in parts]))[order], tokens


def _feed(sequences: Sequence[Sequence[int]], masks: list[list[int]] | None = None) -> Feed:
    ids = np.array(sequences, np.int64)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids) if masks is None else np.array(masks, np.int64)}
