"""Labels, and how a name as typed in one place is matched to the same name in another."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np

from fieldguide.base.arrays import Array, Integers
from fieldguide.base.errors import InputError, listing, suggestion

Label: TypeAlias = str | int

_NUMBER_PREFIX = re.compile(r"^\d+\.\s*(?=[^\d\s])")
# AwA writes `grizzly+bear`. Elsewhere a sign may matter: `C++`, `-1`.
_WORD_BREAK = re.compile(r"[\s_]+|(?<=[^\W\d])[+-](?=[^\W\d])")

_GENERIC_WORDS = frozenset({"class", "label", "category", "intent", "topic", "type", "group", "cluster", "code", "id"})

COLLECTIONS = (list, tuple, set, frozenset, dict, np.ndarray)
SEVERAL_LABELS = (
    "are several labels for one input, but this model gives each input one class. Keep one of them, or train with "
    "--multi-label (in Python, MultiLabelClassifier)."
)
# The label of an input that no class fits.
NONE = "(none)"
# Stands for it among the positions of labels. -1 is an unreadable sample's.
NO_CLASS = -2
# What may stand between the labels in one cell, the least ambiguous first.
SEPARATORS = ";|,"
SEPARATOR = re.compile(f"[{SEPARATORS}]")


def is_missing(value: Any) -> bool:
    """Whether it is one of the ways in which Python, NumPy and pandas say that there is no value."""
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def is_blank(value: Any) -> bool:
    """Whether it is missing, or a string of nothing but spaces."""
    return is_missing(value) or (isinstance(value, str | bytes) and not value.strip())


def is_none(label: Any) -> bool:
    return isinstance(label, str | bytes) and label.strip().lower() in (NONE, NONE.encode())


def as_label(value: Any) -> Label:
    """A plain ``str`` or ``int``. Whole floats count as integers, as MATLAB and pandas often store them."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, float) and not math.isnan(value):
        raise InputError(f"{value!r} is a continuous value, not a class label. Use a non-empty string or an integer.")
    if not isinstance(value, str | int) or (isinstance(value, str) and not value.strip()):
        raise InputError(f"{value!r} cannot be a class label. Use a non-empty string or an integer.")
    return value


def label_array(labels: Sequence[Label]) -> Array:
    """Labels as an array that keeps each one's type."""
    return np.array(labels, dtype=None if len(set(map(type, labels))) == 1 else object)


def sort_order(labels: Sequence[Label]) -> Integers:
    """The positions of the labels in sorted order, as scikit-learn has its classes. Integers come before strings.

    >>> sort_order(["b", 10, "a", 9]).tolist()
    [3, 1, 2, 0]
    """
    keys: Sequence[Any] = labels
    if len(set(map(type, labels))) > 1:
        keys = [(isinstance(label, str), label) for label in labels]
    return np.array(sorted(range(len(labels)), key=keys.__getitem__), np.int64)


def as_words(name: Label) -> str:
    """A name as a person would write it in a sentence.

    >>> as_words("001.Black_footed_Albatross")
    'Black footed Albatross'
    """
    return _WORD_BREAK.sub(" ", _NUMBER_PREFIX.sub("", str(name).strip())).strip() or str(name)


def has_words(name: Label) -> bool:
    """Whether it holds two letters running, or a character of a script without spaces."""
    return re.search(r"[^\W\d_]{2}|[^\x00-\u2e7f]", str(name)) is not None


def is_meaningful(name: Label) -> bool:
    """Whether a name has a word that could tell an encoder something, rather than only a code.

    >>> [is_meaningful(name) for name in ("001.Black_footed_Albatross", "ox", "Q17", "class_3", "Intent B", 4)]
    [True, True, False, False, False, False]
    """
    words = re.split(r"[\W_]+", folded(name))
    return any(has_words(word) and not re.search(r"\d", word) and word not in _GENERIC_WORDS for word in words)


def folded(name: Label) -> str:
    """A form that ignores letter case, how words are separated and how accents are encoded."""
    return _WORD_BREAK.sub(" ", unicodedata.normalize("NFKC", str(name)).casefold()).strip()


@lru_cache(maxsize=2**14)  # each added class is compared with all the known ones
def loose_form(name: Label) -> str:
    """A folded form that also ignores a ``001.`` prefix."""
    return folded(as_words(name))


class Names:
    """Finds names exactly or else, where only one fits, across case, spaces, underscores and a ``001.`` prefix."""

    def __init__(self, names: Sequence[Label]) -> None:
        self.names = names
        self._exact = {str(name): index for index, name in enumerate(names)}

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        loose = defaultdict(list)
        for index, name in enumerate(self.names):
            loose[loose_form(name)].append(index)
        return loose

    def find(self, name: Label) -> int | None:
        if str(name) in self._exact:
            return self._exact[str(name)]
        fits = self._loose.get(loose_form(name), [])
        if _NUMBER_PREFIX.match(str(name)):  # two numbered names must agree in their numbers
            numbered = [index for index in fits if _NUMBER_PREFIX.match(str(self.names[index]))]
            fits = [i for i in numbered if folded(self.names[i]) == folded(name)] or [
                i for i in fits if i not in numbered
            ]
        if len(fits) > 1:
            raise InputError(f"{name!r} could mean {listing(self.names[i] for i in fits)}. Spell it exactly like one.")
        return fits[0] if fits else None

    def require(self, name: Label, among: str) -> int:
        """The name's position. ``among`` says where it was sought, for the error."""
        if (index := self.find(name)) is None:
            raise InputError(f"{name!r} is not among {among}.{suggestion(name, self.names)}")
        return index


def names_in(cell: str, is_name: Callable[[str], bool]) -> Iterator[str]:
    """The parts of a cell, cut at every separator that is not inside a name.

    >>> list(names_in("a, b; c;", {"a, b"}.__contains__))
    ['a, b', 'c']
    """
    ends, start = [*(match.start() for match in SEPARATOR.finditer(cell)), len(cell)], 0
    while ends:
        end = next((end for end in reversed(ends) if is_name(cell[start:end].strip())), ends[0])
        if part := cell[start:end].strip():
            yield part
        start, ends = end + 1, ends[ends.index(end) + 1 :]


def several_in(label: object, is_name: Callable[[str], bool]) -> list[str]:
    """The names that a label joins, if it is nothing but two or more of them."""
    parts = list(names_in(str(label), lambda part: part != label and is_name(part)))
    return parts if len(parts) > 1 and all(map(is_name, parts)) else []


def label_list(labels: Any, samples: int, place: Callable[[int], str] = "Sample {}".format) -> list[Any]:
    """One label for each sample, from a list, array, tensor or column. ``place`` names a sample for an error."""
    labels = labels.detach().cpu().numpy() if hasattr(labels, "detach") else labels
    if labels is None or isinstance(labels, str):
        raise InputError("The labels are missing: y should be a 1d array or a list, with one label for each sample.")
    labels = np.fromiter(labels, object, len(labels)) if isinstance(labels, list | tuple) else np.asarray(labels)
    labels = labels[:, 0] if labels.ndim == 2 and labels.shape[1] == 1 else labels
    if labels.ndim == 2 and len(labels) == samples:
        raise InputError(f"y should be a 1d array, not of shape {labels.shape}: those {SEVERAL_LABELS}")
    if labels.shape != (samples,):
        raise InputError(
            f"There are {samples} samples but labels of shape {labels.shape}. Give one label for each sample."
        )
    values = list(labels.tolist())
    if labels.dtype != object or not any(issubclass(kind, COLLECTIONS) for kind in set(map(type, values))):
        return values
    for row, value in enumerate(values):
        if isinstance(value, COLLECTIONS):
            own = [label for label, mark in value.items() if mark == 1] if isinstance(value, Mapping) else value
            own = np.ravel(own).tolist() if isinstance(own, np.ndarray) else own
            if len(own) > 1:
                raise InputError(f"{place(row)}: {listing(own)} {SEVERAL_LABELS}")
            values[row] = next(iter(own), None)
    return values


def _several_known(label: object, loose_forms: set[str]) -> list[str]:
    """Also if it is a list that was turned into a string."""
    return several_in(label, lambda part: not loose_forms.isdisjoint(map(loose_form, (part, part.strip("[]'\"")))))


def label_positions(labels: list[Any], names: Names, place: Callable[[int], str] = "Sample {}".format) -> Integers:
    """Each label's position among the names, or ``NO_CLASS``. ``place`` names a sample for an error."""
    found = {}
    for label in dict.fromkeys(labels):
        try:
            is_stranger = is_none(label) and names.find(label) is None  # an older model may have it as a class
            found[label] = NO_CLASS if is_stranger else names.require(as_label(label), "the classes")
        except InputError as error:
            where, known = place(labels.index(label)), set(map(loose_form, names.names))
            if parts := _several_known(label, known):
                raise InputError(f"{where}: {listing(parts)} {SEVERAL_LABELS}") from None
            raise InputError(f"{where}: the label {error} Correct it, or add the class.") from None
    return np.fromiter(map(found.__getitem__, labels), np.int64, len(labels))
