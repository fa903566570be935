"""Turn the options that several commands share into arguments for the library."""

import os
from argparse import Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from fieldguide.base.errors import InputError, listing, suggestion
from fieldguide.base.files import check_writable
from fieldguide.data.encoder_spec import Kind
from fieldguide.data.inputs import is_image_name
from fieldguide.data.names import folded
from fieldguide.data.sample_tables import Columns
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.persistence.model_file import AnyPredictor, load_predictor
from fieldguide.prediction.input_format import InputFormat
from fieldguide.prediction.predictions import MAX_NOVELTY

if TYPE_CHECKING:
    from fieldguide.distributed import Cluster

# Shards, an encoder's files, and documents.
READ_FROM_FOLDERS = (".parquet", ".json", ".txt", ".model", ".safetensors", ".md", ".html", ".htm", ".eml")
INPUT_KINDS: dict[str, Kind] = {"photos": "images", "texts": "texts"}
# What only a model that chooses one class has, with the value of each option that is left out.
SINGLE_LABEL_OPTIONS: dict[str, object] = {"max_novelty": MAX_NOVELTY, "class_prior": "auto", "set": []}
SINGLE_LABEL_OPTIONS |= dict.fromkeys(["top_k", "unseen_share", "method", "preset", "strategy"])


class ColumnOptions(Columns):
    OPTION = "--{}-column"


def columns_of(arguments: Namespace, expected: InputFormat | None = None) -> Columns:
    """Which columns of a data table to read. --ignore-column may be meant for the class sheet instead."""
    return ColumnOptions(
        arguments.label_column,
        arguments.input_column,
        arguments.group_column,
        arguments.ignore_column,
        expected.feature_names if expected else None,
        expected.kind if expected else INPUT_KINDS.get(getattr(arguments, "kind", "")),
        texts=expected.text_columns if expected else None,
    )


def check_options_apply(arguments: Namespace) -> None:
    """Refuse an option that a multi-label model would ignore."""
    for name, default in SINGLE_LABEL_OPTIONS.items():
        if getattr(arguments, name, default) != default and _is_multi_label(arguments):
            raise InputError(f"--{name.replace('_', '-')} does not apply to a multi-label model. Leave it out.")


def _is_multi_label(arguments: Namespace) -> bool:
    if "multi_label" in arguments:
        return bool(arguments.multi_label)
    return isinstance(load_predictor(arguments.model), MultiLabelPredictor)


def cluster_of(arguments: Namespace) -> "AbstractContextManager[Cluster | None]":
    if arguments.ray is None:
        return nullcontext()
    from fieldguide.distributed import connect

    if arguments.ray and Path(arguments.ray).exists():
        raise InputError(f"--ray took {arguments.ray} for a cluster's address. Put --ray after the files.")
    return connect(arguments.ray or None)


def check_ignored(names: Sequence[str], *headers: Sequence[str]) -> None:
    """Refuse an --ignore-column that names no column of any table, since it is probably mistyped."""
    known = [header for some in headers for header in some]
    for name in names:
        if folded(name) not in map(folded, known):
            hint = suggestion(name, known) or f" The columns are {listing(known, 10) or 'none'}."
            raise InputError(f"--ignore-column: there is no column {name!r}.{hint}")


def check_output(path: str, *inputs: str | None) -> None:
    """Refuse an output that cannot be written, or that is a model or one of the command's inputs."""
    check_writable(path)
    _check_not_an_input(Path(path), inputs)
    if Path(path).exists() and model_at(path) is not None:
        raise InputError(f"{path} is a model. Write to another file.")


def _check_not_an_input(path: Path, inputs: Sequence[str | None]) -> None:
    """An image may be one without being named, since a table can lead to it."""
    if not path.exists():
        return
    given = [Path(other) for other in inputs if other and os.path.exists(other)]
    is_inside = path.suffix.lower() in READ_FROM_FOLDERS and any(
        path.resolve().is_relative_to(other.resolve()) for other in given
    )
    if is_inside or is_image_name(path.name) or any(map(path.samefile, given)):
        raise InputError(f"{path} is one of the inputs, or could be. Write to another file.")


def check_model_output(arguments: Namespace, kept_check_rows: int = 0) -> None:
    """Refuse to overwrite an input, or without --force what training could not make again."""
    path = arguments.output
    check_writable(path)
    inputs = [getattr(arguments, name, None) for name in ("data", "classes", "class_prior", "encoder", "text_encoder")]
    _check_not_an_input(Path(path), [*inputs, *getattr(arguments, "pool", [])])
    if arguments.force or not Path(path).exists() or Path(path).stat().st_size == 0:
        return
    if (model := model_at(path)) is None:
        raise InputError(
            f"{path} exists and is not a model that this release reads. Choose another name, or pass --force."
        )
    if model.about.updates:
        raise InputError(
            f"{path} has been updated since it was trained, and that would be lost. Choose another name, "
            "or pass --force."
        )
    if model.check is not None and len(model.check) > kept_check_rows:
        raise InputError(
            f"{path} holds a check sample of {len(model.check):,} rows, which would be lost. Choose another name, "
            "or pass --force and give those rows to `check` again."
        )


def model_at(path: str) -> AnyPredictor | None:
    try:
        return load_predictor(path)
    except InputError:
        return None
