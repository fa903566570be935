"""Copy photos into a folder for each label and each status. No file is moved or overwritten."""

import filecmp
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path

from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike, replacing
from fieldguide.base.progress import progress_bar
from fieldguide.data.names import Label
from fieldguide.prediction.predictions import Predictions

STATUSES = ("unsure", "unfamiliar", "unreadable")
# What some file system forbids in a name, or would hide or take for a device.
_FORBIDDEN = re.compile(
    r'[\x00-\x1f\x7f/\\:*?"<>|\ud800-\udfff]|^[. ]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)$)', re.IGNORECASE
)
LONGEST_NAME = 60


def sort_into(folder: PathLike, photos: Sequence[PathLike | None], predictions: Predictions) -> int:
    """Copy each photo into a sub-folder named after its label or, if it has none, its status.

    A photo that is there already is left alone, and another file of its name makes it ``NAME-2``.

    Args:
        folder: Is made if need be.
        photos: The paths of the inputs.
        predictions: From ``classify``, in the same order.

    Returns:
        How many files were copied.
    """
    if len(photos) != len(predictions):
        raise InputError(f"There are {len(photos)} photos but {len(predictions)} predictions. Give one for each.")
    names, copied = _folder_names(predictions.label.tolist()), 0
    with progress_bar(len(photos), "Copying", "photos") as bar:
        for photo, label, status in zip(photos, predictions.label, predictions.status, strict=True):
            with suppress(FileNotFoundError, PermissionError) if status == "unreadable" else nullcontext():
                copied += photo is not None and _copy(
                    Path(photo), Path(folder, names[label] if status == "ok" else status)
                )
            bar.update()
    return copied


def _folder_names(labels: Iterable[Label | None]) -> dict[Label, str]:
    """Distinct from one another and from the statuses, even where letter case does not count."""
    names, taken = {}, set(STATUSES)
    for label in sorted({label for label in labels if label is not None}, key=str):
        base = _FORBIDDEN.sub("_", str(label)[:LONGEST_NAME])
        names[label] = next(name for name in _variants(base, "") if name.casefold() not in taken)
        taken.add(names[label].casefold())
    return names


def _variants(stem: str, suffix: str) -> Iterable[str]:
    return (f"{stem}{suffix}" if number == 1 else f"{stem}-{number}{suffix}" for number in count(1))


def _copy(photo: Path, folder: Path) -> bool:
    with photo.open("rb") as source:
        folder.mkdir(parents=True, exist_ok=True)
        for copy in (folder / name for name in _variants(photo.stem, photo.suffix)):
            if copy.is_file() and filecmp.cmp(photo, copy, shallow=False):
                return False
            with suppress(FileExistsError):
                copy.touch(exist_ok=False)  # claims the name in one step
                break
        try:
            with replacing(copy, like=photo) as scratch, scratch.open("wb") as target:
                shutil.copyfileobj(source, target)
        except BaseException:
            copy.unlink()
            raise
    return True
