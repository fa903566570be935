"""Every form that the ``classes`` argument may take, as one class table."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fieldguide.base.errors import InputError, warn
from fieldguide.data.classes import ClassTable
from fieldguide.data.inputs import Inputs
from fieldguide.data.names import Label, as_label, folded, is_meaningful, is_none, several_in
from fieldguide.data.sheets import classes_of, read_sheet
from fieldguide.data.tables.table import Table

SOURCE = "`classes`"


def as_class_table(classes: Any, like: ClassTable | None = None, data_header: Sequence[str] = ()) -> ClassTable:
    """Accept a sheet's path, a DataFrame indexed by label, a mapping or a list of names.

    With ``like``, the result describes its classes in the same way as that table.
    """
    if isinstance(classes, ClassTable):
        table = classes
    elif isinstance(classes, str | os.PathLike):
        table = read_sheet(classes, like=like, data_header=data_header)
    elif not hasattr(classes, "__len__") or len(classes) == 0 or isinstance(classes, set | frozenset):
        raise InputError(f"{SOURCE} must be a mapping, a DataFrame, a list of names or a sheet's path, and not empty.")
    elif hasattr(classes, "columns") and hasattr(classes, "index"):
        columns = [(name, column.to_numpy()) for name, column in classes.items()]
        table = _from_columns(list(classes.index), columns, like)
    elif hasattr(classes, "items"):
        table = _from_mapping(list(classes.items()), like)
    elif getattr(classes, "ndim", 1) == 1:
        table = _from_columns(list(classes), [], like)
    else:
        raise InputError(f"{SOURCE} is a matrix without labels. Pass dict(zip(labels, matrix)).")
    if like is not None:
        _check_alike(table, like)
    return table


def classes_of_labels(given: Sequence[Any], inputs: Inputs) -> ClassTable:
    """Every label is a class, so no sheet shows up one that joins several or is another's second spelling.

    One that joins others is left out, to be refused where its row is known. The encoder of texts reads the labels too,
    as it would a list of names, unless most are codes.
    """
    distinct = dict.fromkeys(as_label(label) for label in dict.fromkeys(given) if not is_none(label))
    labels = {label: None for label in distinct if not several_in(label, distinct.__contains__)}
    prefix, of_texts = inputs.prefix, (inputs.made_by[1] if inputs.made_by else inputs.kind) == "texts"
    spellings: dict[str, Label] = {}
    for label in labels:
        if len(str(label)) > 1 and (first := spellings.setdefault(folded(label), label)) != label:
            warn(f"{prefix}{first!r} and {label!r} became two classes. If they are one, spell them alike.", 5)
    are_names = of_texts and 2 * sum(map(is_meaningful, labels)) > len(labels)
    return as_class_table(list(labels) if are_names else labels)


def _from_columns(labels: list[Any], columns: list[tuple[Any, Any]], like: ClassTable | None) -> ClassTable:
    table = Table.from_columns(SOURCE, columns) if columns else Table(SOURCE, [], [], np.arange(1, len(labels) + 1))
    return classes_of([as_label(label) for label in labels], table, like=like)


def _from_mapping(items: list[tuple[Any, Any]], like: ClassTable | None) -> ClassTable:
    labels, values = [as_label(label) for label, _ in items], [value for _, value in items]
    if any(isinstance(value, Mapping) for value in values):
        if not all(value is None or isinstance(value, Mapping) for value in values):
            raise InputError(f"{SOURCE} mixes dictionaries of attributes with other descriptors. Use one form for all.")
        records = [value or {} for value in values]
        headers = dict.fromkeys(header for record in records for header in record)
        return _from_columns(labels, [(header, [record.get(header) for record in records]) for header in headers], like)

    descriptions = [_texts(value) for value in values]
    vectors = {row: _vector(labels[row], values[row]) for row, texts in enumerate(descriptions) if texts is None}
    if vectors and any(descriptions):
        raise InputError(f"{SOURCE} mixes vectors and texts. Use one form for all classes, or a DataFrame with both.")
    size = len(next(iter(vectors.values()), [])) if like is None else like.numbers.shape[1]
    numbers = np.full((len(labels), size), np.nan)
    for row, vector in vectors.items():
        if len(vector) != size:
            raise InputError(
                f"The descriptor of {labels[row]!r} has {len(vector)} values, but the other classes have {size}. "
                "Describe every class in the same way."
            )
        numbers[row] = vector
    columns = [] if like is None else like.columns
    categories = [[""] * sum(column.kind == "category" for column in columns) for _ in labels]
    no_texts = np.empty((len(labels), 0), np.float32)
    return ClassTable(
        labels, columns, numbers, categories, [t or [] for t in descriptions], False, no_texts, no_texts
    ).checked(SOURCE)


def _texts(value: Any) -> list[str] | None:
    """A descriptor's descriptions, none for a blank, or ``None`` if it is a vector."""
    texts = [] if value is None else [value] if isinstance(value, str) else value
    if isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts):
        return [text.strip() for text in texts if text.strip()]
    return None


def _vector(label: Label, value: Any) -> Any:
    try:
        vector = np.asarray(value.detach().cpu().double() if hasattr(value, "detach") else value, np.float64)
    except (TypeError, ValueError):
        vector = np.empty(())
    if vector.ndim != 1:
        raise InputError(
            f"The descriptor of {label!r} must be a flat list of numbers, a text, a list of texts or None."
        )
    if not np.isfinite(vector).all():
        raise InputError(
            f"The descriptor of {label!r} holds NaN or an infinite value, at position {np.isfinite(vector).argmin()}. "
            "Fill it in, or pass None to leave the whole descriptor blank."
        )
    return vector + 0.0


def _check_alike(table: ClassTable, like: ClassTable) -> None:
    def layout(of: ClassTable) -> tuple[int, int]:
        return of.numbers.shape[1], len(of.categories[0])

    if layout(table) != layout(like) or (any(table.descriptions) and like.texts.shape[1] == 0):
        given_directly = f"{like.numbers.shape[1]} numbers" if like.numbers.size else "a text"
        wanted = like.reading() if like.columns or like.by_name else given_directly
        raise InputError(
            f"{table.labels[0]!r} is not described like the model's classes ({wanted}). Use the same form."
        )
    if like.columns and table.columns and table.columns != like.columns:
        raise InputError("This sheet's columns were read differently from the model's. Pass its path instead.")
