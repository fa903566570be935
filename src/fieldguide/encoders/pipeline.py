"""Inputs to features: look in the cache, encode the rest, and save as it goes."""

import tempfile

import numpy as np

from fieldguide.base.arrays import Array, Floats, row_blocks
from fieldguide.base.devices import loading_lock
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import Keys, of_digests
from fieldguide.base.progress import progress_bar
from fieldguide.data.encoder_spec import EncoderSpec, Kind
from fieldguide.data.inputs import Inputs
from fieldguide.encoders.cache import Cache
from fieldguide.encoders.protocol import Encoder
from fieldguide.encoders.text.encoder import TextEncoder

# A larger feature matrix lives in a temporary file, so that memory stays bounded.
MOST_BYTES_IN_MEMORY = 2**27


def encoder_for(spec: EncoderSpec, kind: Kind) -> Encoder:
    """The side of an encoder that reads this kind of input."""
    if kind == "texts":
        return TextEncoder(spec)
    with loading_lock("pillow"):
        from fieldguide.encoders.image.encoder import ImageEncoder, PixelEncoder  # texts do not wait for Pillow

    return PixelEncoder(spec) if spec.family == "pixels" else ImageEncoder(spec)


def encode(spec: EncoderSpec, inputs: Inputs, device: str = "auto") -> Inputs:
    """The inputs' features, row for row, with NaN for the unreadable ones."""
    return encode_with(encoder_for(spec, inputs.kind), inputs, device)


def encode_with(encoder: Encoder, inputs: Inputs, device: str) -> Inputs:
    """As :func:`encode`. Inputs with the same content are encoded once."""
    unreadable = dict(inputs.unreadable)
    digests = encoder.digests(inputs.items, unreadable)
    rows_of: dict[bytes, list[int]] = {}
    for row, digest in enumerate(digests):
        if row not in unreadable:
            rows_of.setdefault(digest, []).append(row)
    features: Array | None = None

    def place(digest: bytes, vector: Floats) -> None:
        nonlocal features
        features = allocate(len(inputs), len(vector)) if features is None else features
        for row in rows_of.pop(digest):
            features[row] = vector

    cache = Cache(encoder.identity(device))
    for digest, stored in cache.find(list(rows_of)):
        place(digest, np.frombuffer(stored, "<f4"))
    if missing := [rows[0] for rows in rows_of.values()]:
        try:
            with progress_bar(len(missing), "Encoding", inputs.kind) as bar:
                for batch in encoder.encode(inputs.items, missing, unreadable, device):
                    if not np.isfinite(batch.features).all():
                        raise InputError(
                            f"The encoder {encoder.spec.id} gave NaN or infinite features. Choose another."
                        )
                    vectors = batch.features.astype("<f4", copy=False)
                    cache.add([digests[row] for row in batch.rows], [vector.tobytes() for vector in vectors])
                    for row, vector in zip(batch.rows, vectors, strict=True):
                        place(digests[row], vector)
                    bar.update(len(batch.rows))
        finally:
            cache.save()
    for first, *copies in rows_of.values():  # those left could not be decoded
        unreadable |= dict.fromkeys(copies, unreadable[first])
    matrix = np.zeros((len(inputs), 0), np.float32) if features is None else features
    matrix[list(unreadable)] = np.nan
    made_by = encoder.spec, encoder.reads
    return Inputs("features", matrix, inputs.source, None, made_by, of_digests(digests), unreadable)


def survey(spec: EncoderSpec | None, inputs: Inputs) -> tuple[Keys, dict[int, str]]:
    """The fingerprints and the unreadable rows that encoding would give, without running the network."""
    unreadable = dict(inputs.unreadable)
    if spec is None or inputs.are_encoded:
        return inputs.fingerprints(), unreadable
    encoder = encoder_for(spec, inputs.kind)
    keys = of_digests(encoder.digests(inputs.items, unreadable))
    encoder.check(inputs.items, [row for row in range(len(inputs)) if row not in unreadable], unreadable)
    return keys, unreadable


def allocate(rows: int, size: int) -> Array:
    """An empty feature matrix, in a temporary file if it is large."""
    if 4 * rows * size <= MOST_BYTES_IN_MEMORY:
        return np.empty((rows, size), np.float32)
    try:
        with tempfile.TemporaryFile() as file:
            # The space is claimed now: running out of it while writing to a mapped file kills the process.
            for block in row_blocks(rows, size):
                file.write(bytes(4 * size * (block.stop - block.start)))
            file.flush()
            return np.asarray(np.memmap(file, np.float32, "r+", shape=(rows, size)))  # which is quicker to index
    except OSError as error:
        raise InputError(
            f"The features need {4 * rows * size / 1e6:,.0f} MB in the temporary folder {tempfile.gettempdir()} "
            f"({error.strerror}). Free some space, or set TMPDIR to another folder."
        ) from error
