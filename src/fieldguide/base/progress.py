"""Progress bars: on standard error, only on a terminal, and only for work that lasts."""

from typing import Any


def progress_bar(total: int, what: str, unit: str) -> Any:
    """A tqdm bar with the rate and the time left."""
    from tqdm import tqdm

    return tqdm(total=total, desc=what, unit=f" {unit}", disable=None, delay=1, leave=False)
