"""Inputs to features: look in the cache, encode the rest, and save as it goes."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from fieldguide.base.devices import loading_lock
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import Keys, of_digests
from fieldguide.base.progress import progress_bar
from fieldguide.data.encoder_spec import EncoderSpec, Kind
from fieldguide.data.inputs import Inputs
from fieldguide.encoders.cache import Cache
from fieldguide.encoders.protocol import Encoder
from fieldguide.encoders.records import RUNS, Collector, Record, from_records, records_of
from fieldguide.encoders.text.encoder import TextEncoder


def encoder_for(spec: EncoderSpec, kind: Kind) -> Encoder:
    """The side of an encoder that reads this kind of input."""
    if kind == "texts":
        return TextEncoder(spec)
    with loading_lock("pillow"):
        from fieldguide.encoders.image.encoder import ImageEncoder, PixelEncoder  # texts do not wait for Pillow

    return PixelEncoder(spec) if spec.family == "pixels" else ImageEncoder(spec)


def encode(spec: EncoderSpec, inputs: Inputs, device: str = "auto", needs_words: bool = True) -> Inputs:
    """The inputs' features, row for row, with NaN for the unreadable ones.

    Words that are not needed are left out if the cache has them all, so that they are quick to get later.
    """
    return encode_with(encoder_for(spec, inputs.kind), inputs, device, needs_words)


def encode_with(encoder: Encoder, inputs: Inputs, device: str, needs_words: bool = True) -> Inputs:
    """As :func:`encode`. Inputs with the same content are encoded once."""
    unreadable = dict(inputs.unreadable)
    digests = encoder.digests(inputs.items, unreadable)
    rows_of: dict[bytes, list[int]] = {}
    for row, digest in enumerate(digests):
        if row not in unreadable:
            rows_of.setdefault(digest, []).append(row)
    cache, runs = Cache(encoder.identity(device)), [] if encoder.spec.word_layer is None else list(RUNS)
    if runs and not needs_words and cache.holds(list(rows_of)):
        runs.remove("words")
    collected = Collector(len(inputs), runs)

    def collect(of: Iterable[bytes], records: Sequence[Record]) -> None:
        copies = [rows_of.pop(digest) for digest in of]
        sources = np.repeat(np.arange(len(copies)), list(map(len, copies)))
        collected.add(np.fromiter(chain(*copies), int), from_records(records, runs)[sources])

    for found in cache.find(list(rows_of)):
        collect(found, list(found.values()))
    if missing := [rows[0] for rows in rows_of.values()]:
        try:
            with progress_bar(len(missing), "Encoding", inputs.kind) as bar:
                for batch in encoder.encode(inputs.items, missing, unreadable, device):
                    if not np.isfinite(batch.features).all():
                        raise InputError(
                            f"The encoder {encoder.spec.id} gave NaN or infinite features. Choose another."
                        )
                    cache.add(own := [digests[row] for row in batch.rows], records := records_of(batch))
                    collect(own, records)
                    bar.update(len(batch.rows))
        finally:
            cache.save()
    for first, *copies in rows_of.values():  # those left could not be decoded
        unreadable |= dict.fromkeys(copies, unreadable[first])
    made_by = encoder.spec, encoder.reads
    return collected.finished(Inputs("features", None, inputs.source, None, made_by, of_digests(digests), unreadable))


def survey(spec: EncoderSpec | None, inputs: Inputs) -> tuple[Keys, dict[int, str]]:
    """The fingerprints and the unreadable rows that encoding would give, without running the network."""
    unreadable = dict(inputs.unreadable)
    if spec is None or inputs.are_encoded:
        return inputs.fingerprints(), unreadable
    encoder = encoder_for(spec, inputs.kind)
    keys = of_digests(encoder.digests(inputs.items, unreadable))
    encoder.check(inputs.items, [row for row in range(len(inputs)) if row not in unreadable], unreadable)
    return keys, unreadable
