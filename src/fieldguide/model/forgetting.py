"""Take inputs out of a model: out of its samples, and out of its pool."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, are_among, row_blocks, row_dots
from fieldguide.base.errors import InputError
from fieldguide.base.fingerprints import Keys
from fieldguide.data.dataset import Dataset
from fieldguide.data.inputs import Inputs
from fieldguide.encoders.cache import Cache
from fieldguide.model.batch import Batch
from fieldguide.model.check_sample import keys_of
from fieldguide.model.fitting import updated
from fieldguide.model.refresh import refreshed
from fieldguide.model.state import Model
from fieldguide.model.updating import Changes, changes_of, encoded_samples
from fieldguide.statistics.transform import FeatureTransform

# A row of the pool is a near copy within this share of the usual squared distance between two of them.
COPY_DISTANCE = 0.1


def forget(model: Model, data: Dataset, table_rows: Integers | None, device: str) -> tuple[Model, Changes]:
    """Leave nothing of these inputs, if the model holds every one, under the label given if there is one."""
    require_photos_in_place(data)
    inputs = encoded_samples(model, data, device)
    batch = Batch.of(model, inputs, np.zeros(len(inputs), int) if table_rows is None else table_rows)
    keys = batch.entries.keys
    is_learned = model.index.find(keys) >= 0
    require_held(model, data, batch.rows, keys)
    learned, pool = batch[is_learned], model.pool
    learned_rows = model.index.table_rows[model.index.find(learned.entries.keys)]
    if table_rows is not None and (differs := learned_rows != learned.entries.table_rows).any():
        label = model.registry.table.labels[learned_rows[differs.argmax()]]
        raise InputError(
            f"{data.place(learned.rows[differs.argmax()])} was learned as {label!r}, so nothing was forgotten. "
            "Give that label."
        )
    if pool is not None:
        pool, transform = pool.without(keys), model.predictor.transform or FeatureTransform(unit=True)
        pool = pool.without(pool.keys[are_near_copies(pool.features, inputs.items[batch.rows], transform)])
    after = replace(model, pool=pool, strangers=model.strangers.without(keys))
    after = replace(after, check=model.check and model.check.without(keys)).with_command(keys)
    after = refreshed(model, _without_samples(after, learned, device), device)
    if inputs.keys is not None:
        Cache([]).drop(keys)
    return after, changes_of(data, inputs, forgotten=len(batch))


def require_photos_in_place(data: Dataset) -> None:
    for row, item in enumerate(data.inputs.items if data.inputs.kind == "images" else ()):
        if isinstance(item, Path) and not item.exists():
            raise InputError(
                f"{data.place(row)} is missing, and a photo is known by its content, so nothing was forgotten. "
                "Put it back first, or train again without it."
            )


def require_held(model: Any, data: Dataset, rows: Integers, keys: Keys) -> None:
    """For a model of either kind."""
    held = [model.learned_keys, keys_of(model.check), model.pool.keys if model.pool else keys[:0]]
    if not (is_held := are_among(keys, np.concatenate(held))).all():
        raise InputError(
            f"{data.place(rows[is_held.argmin()])} was never learned and is not in the pool ({(~is_held).sum()} "
            "such rows), so nothing was forgotten. Give only inputs that the model holds."
        )


def unlearn(model: Model, inputs: Inputs, device: str) -> Model:
    """The model without the labels of these encoded samples. They stay in its pool, if they are there."""
    batch = Batch.of(model, inputs, np.zeros(len(inputs), int))
    after = replace(model, strangers=model.strangers.without(batch.entries.keys))
    return refreshed(model, _without_samples(after, batch[model.index.find(batch.entries.keys) >= 0], device), device)


def _without_samples(model: Model, batch: Batch, device: str) -> Model:
    if len(batch) == 0:
        return model
    if not (method := model.own_method()).can_forget:
        raise InputError(
            f"The method {method.name} cannot forget exactly. Train again without those samples, or use gaussian."
        )
    learned = model.index[model.index.find(batch.entries.keys)]
    model = replace(model, chosen=np.setdiff1d(model.chosen, learned.keys))
    return updated(model, device, retracted=replace(batch, entries=learned))


def are_near_copies(pool: Floats, features: Floats, transform: FeatureTransform) -> Booleans:
    """For each row of a pool, whether it is nearly one of these features."""
    if len(pool) < 2:
        return np.zeros(len(pool), bool)
    kept = transform(pool)
    origin, nearest = kept.mean(0), np.full(len(pool), np.inf)
    kept -= origin
    for rows in row_blocks(len(features), len(pool)):
        gone = transform(features[rows]) - origin
        nearest = np.minimum(nearest, (row_dots(gone, gone) - 2 * kept @ gone.T).min(1))
    squares = row_dots(kept, kept)
    return np.asarray(nearest + squares < COPY_DISTANCE * 2 * squares.mean())
