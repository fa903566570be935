"""Copy photos or documents into a folder for each label and each status. No file is moved or overwritten."""

import hashlib
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path

from xxhash import xxh3_128

from fieldguide.base.errors import InputError
from fieldguide.base.files import NAME_BYTES, SCRATCH_ENDING, PathLike, replacing
from fieldguide.base.fingerprints import text_digest
from fieldguide.base.progress import progress_bar
from fieldguide.data.names import NONE, Label
from fieldguide.multilabel.predictions import MultiLabelPredictions
from fieldguide.prediction.predictions import Predictions

STATUSES = ("unsure", "unfamiliar", "unreadable")
RESERVED = {*STATUSES, *(f"{status}-2" for status in STATUSES)}
# What some file system forbids in a name, or would hide or take for a device.
_FORBIDDEN = re.compile(
    r'[\x00-\x1f\x7f/\\:*?"<>|\ud800-\udfff]|^[. ]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)$)', re.IGNORECASE
)
LONGEST_NAME = 60


def sort_into(
    folder: PathLike, photos: Sequence[PathLike | None], predictions: Predictions | MultiLabelPredictions
) -> int:
    """Copy each photo or document into a sub-folder named after its label or, if it has none, its status.

    A photo that is there already is left alone, and another file of its name makes it ``NAME-2``. A label that
    cannot be a folder's name as it is gets a code of its own, as in ``A_B-998d3ed8`` for ``A/B``.
    A multi-label model's photo goes into the folder of each of its labels, or into ``(none)``.

    Args:
        folder: Is made if need be.
        photos: The paths of the inputs.
        predictions: From ``classify``, in the same order.

    Returns:
        How many files were copied.
    """
    if len(photos) != len(predictions):
        raise InputError(f"There are {len(photos)} photos but {len(predictions)} predictions. Give one for each.")
    if isinstance(predictions, MultiLabelPredictions):
        labels = [own or [NONE] for own in predictions]
    else:
        labels = [[label] for label in predictions.label.tolist()]
    names, copier, copied = _folder_names(Path(folder), chain.from_iterable(labels)), Copier(), 0
    left_over = list(Path(folder).glob(f"*/.*{SCRATCH_ENDING}"))
    with progress_bar(len(photos), "Copying", "files") as bar:
        for photo, own, status in zip(photos, labels, predictions.status, strict=True):
            with suppress(FileNotFoundError, PermissionError) if status == "unreadable" else nullcontext():
                for name in [names[label] for label in own] if status == "ok" else [status]:
                    copied += photo is not None and copier.copy(Path(photo), Path(folder, name))
            bar.update()
    for scratch in left_over:  # by a killed run: one that is still going has long finished with these
        shutil.rmtree(scratch, ignore_errors=True)
    return copied


def _folder_names(folder: Path, labels: Iterable[Label | None]) -> dict[Label, str]:
    """The same in every run, and distinct from one another and the statuses even where letter case does not count."""
    there = set(os.listdir(folder)) if folder.is_dir() else set()
    names, taken = {}, {name.casefold() for name in there}
    for label in sorted({label for label in labels if label is not None}, key=repr):
        name = _FORBIDDEN.sub("_", str(label)[:LONGEST_NAME])
        is_anothers = name.casefold() in RESERVED or (name.casefold() in taken and name not in there)
        if label in STATUSES:
            name += "-2"
        elif name != str(label) or is_anothers:
            name += f"-{text_digest(str(label)).hex()[:8]}"
        names[label] = name
        taken.add(name.casefold())
        there.discard(name)  # the labels 1 and "1" are spelled alike
    return names


class Copier:
    """Looks at each of ``NAME``, ``NAME-2`` and so on once, however many photos have that name."""

    def __init__(self) -> None:
        self._looked_at: Counter[str] = Counter()
        self._contents: set[tuple[str, bytes]] = set()

    def copy(self, photo: Path, folder: Path) -> bool:
        """Whether it was not there yet."""
        wanted, digest = str(folder / photo.name), _digest(photo)
        folder.mkdir(parents=True, exist_ok=True)
        while (wanted, digest) not in self._contents:
            self._looked_at[wanted] += 1
            copy = folder / _numbered(photo, self._looked_at[wanted])
            if _copy_if_free(photo, copy):
                self._contents.add((wanted, digest))
                return True
            if copy.is_file():
                self._contents.add((wanted, _digest(copy)))
        return False


def _numbered(photo: Path, number: int) -> str:
    if number == 1:
        return photo.name
    stem, ending = photo.stem, f"-{number}{photo.suffix}"
    while stem and len(os.fsencode(stem + ending)) > NAME_BYTES:
        stem = stem[:-1]
    return stem + ending


def _copy_if_free(photo: Path, copy: Path) -> bool:
    if not os.path.lexists(copy):
        with suppress(FileExistsError):  # another run was quicker
            with replacing(copy, like=photo, overwrite=False) as scratch:
                shutil.copyfile(photo, scratch)
            return True
    return False


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).digest()
