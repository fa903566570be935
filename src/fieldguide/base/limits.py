"""The stated size limits. Input beyond one is refused before it can exhaust memory."""

from fieldguide.base.errors import InputError

CLASSES = 100_000
SEEN_CLASSES = 15_000
ADAPTED_CLASSES = 2_000
MULTI_LABEL_CLASSES = 5_000
# Of a multi-label model: its samples times its classes, and times its features.
MARKS, RETAINED_VALUES = 2**30, 2**29
CHECK_ROWS = 20_000
FEATURE_SIZE = 8_192
DESCRIPTOR_SIZE = 8_192
IMAGE_PIXELS = 120_000_000
# A JPEG is decoded at a fraction of its size.
JPEG_PIXELS = 260_000_000
TEXT_CHARACTERS = 100_000
TABLE_CELLS = 100_000_000
LOADED_BYTES = 8 * 2**30
# Of one request to the server, and of all those that wait.
REQUEST_BYTES, REQUEST_INPUTS = 32_000_000, 1_000
QUEUED_BYTES, QUEUED_INPUTS, QUEUED_REQUESTS = 256_000_000, 4_000, 512


def require_at_most(limit: int, amount: int, what: str, fix: str) -> None:
    """Refuse an ``amount`` above the ``limit``. ``what`` holds ``{}`` where the amount goes."""
    if amount > limit:
        before, _, after = what.rpartition("{}")
        raise InputError(f"{before}{amount:,}{after}; the limit is {limit:,}. {fix}")


def require_marks(samples: int, classes: int) -> None:
    fix = "Use fewer samples, or split the classes among several models."
    require_at_most(MULTI_LABEL_CLASSES, classes, "The multi-label model has {} classes", "Are those the labels?")
    require_at_most(MARKS, samples * classes, "Samples times classes come to {}", fix)


def require_retained(samples: int, feature_size: int) -> None:
    what = "A multi-label model keeps the features of all its samples, which come to {} numbers"
    require_at_most(RETAINED_VALUES, samples * feature_size, what, "Train on a random part of them.")
