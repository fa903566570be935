"""Progress bars: on standard error, only on a terminal, and only for work that lasts."""

import time
from collections.abc import Iterable, Iterator
from typing import Any


def progress_bar(total: int, what: str, unit: str) -> Any:
    """A tqdm bar with the rate and the time left."""
    from tqdm import tqdm

    return tqdm(total=total, desc=what, unit=f" {unit}", disable=None, delay=1, leave=False)


def with_progress(blocks: Iterable[slice], rows: int, what: str) -> Iterator[slice]:
    """Ranges of rows. A bar is made only once they have taken a while, since even a hidden one slows a small job."""
    blocks, started = iter(blocks), time.monotonic()
    for block in blocks:
        yield block
        if time.monotonic() - started > 0.5:
            with progress_bar(rows, what, "rows") as bar:
                bar.update(block.stop)
                for later in blocks:
                    yield later
                    bar.update(later.stop - later.start)
