"""The steps of an update: buffer, preprocess, build the training set, fit. A first fit takes the same steps."""

from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base import limits
from fieldguide.base.arrays import are_among
from fieldguide.base.errors import InputError, listing
from fieldguide.methods.protocol import TrainingSet
from fieldguide.methods.similarity import Similarity
from fieldguide.model.batch import Batch
from fieldguide.model.describing import with_description_share
from fieldguide.model.state import Model, Solution
from fieldguide.model.words import retained_words, training_words
from fieldguide.statistics.samples import Samples, StoredSamples
from fieldguide.statistics.transform import FeatureTransform
from fieldguide.statistics.transform_selection import survey_positions


@dataclass(frozen=True)
class Update:
    """What a method is to take in and take out. From scratch, ``added`` is every sample that the model has."""

    added: Batch
    retracted: Batch
    from_scratch: bool


def updated(
    model: Model, device: str, added: Batch | None = None, retracted: Batch | None = None, again: Samples | None = None
) -> Model:
    """The model solved with these samples and without those, if any. It still needs its refresh.

    In their place, ``again`` may be samples that the method has stored, to be learned under the targets they have now.
    """
    if (method := model.own_method()).uses_examples and not model.can_continue():
        raise InputError(
            f"{type(method).__name__} keeps no training state, so it cannot learn in pieces. Call fit on all the data."
        )
    model = replace(model, predictor=replace(model.predictor, head=None, adaptation=None), solution=None)
    model, update = _buffer(model, added or Batch.empty(model), retracted or Batch.empty(model))
    model = _preprocess(model, update)
    training_set = _training_set(model, update, device)
    if again is not None:
        training_set = replace(training_set, samples=again, retracted=again)
    return _fit(model, training_set)


def can_start(model: Model) -> bool:
    return int(model.is_seen().sum()) >= model.own_method().min_seen_classes(model.registry.shared_space)


def _buffer(model: Model, added: Batch, retracted: Batch) -> tuple[Model, Update]:
    """Record the samples. Those in the warm-up buffer join the new ones, and learning starts from scratch."""
    remaining = ~are_among(model.index.keys, retracted.entries.keys)
    index, target_rows = model.index[remaining] + added.entries, model.target_rows
    update, words = Update(added, retracted, from_scratch=False), retained_words(replace(model, index=index), added)
    if model.warm_up is not None:
        if remaining.any():
            new = added.source[added.rows]
            FeatureTransform()(new, added.rows)  # reports an unusable value while its row still has the caller's number
            features = np.concatenate([model.warm_up[remaining], new])
            added = Batch(features, np.arange(len(index)), index)
        update, target_rows = Update(added, Batch.empty(model), from_scratch=True), target_rows[:0]

    target_rows = np.concatenate([target_rows, np.setdiff1d(added.entries.table_rows, target_rows)])
    limits.require_at_most(
        limits.SEEN_CLASSES, len(target_rows), "There are examples of {} classes", "Split them among several models."
    )
    model = replace(model, index=index, target_rows=target_rows, warm_up=None, words=words)
    _check_method_can_use(model)
    feature_size = model.predictor.inputs.feature_size
    if update.from_scratch and model.own_method().is_warming_up(len(index), feature_size, can_start(model)):
        model = replace(model, warm_up=np.asarray(added.source[added.rows]))
    return model, update


def _check_method_can_use(model: Model) -> None:
    method, seen_rows = model.own_method(), np.flatnonzero(model.is_seen())
    if len(seen_rows) and not method.uses_examples:
        raise InputError(f"The method {method.name} cannot learn from examples. Leave them out, or use gaussian.")
    blank_rows = np.setdiff1d(seen_rows, model.described_seen_rows())
    if len(blank_rows) and not method.accepts_blank:
        raise InputError(
            f"The method {method.name} needs a descriptor for {listing(model.registry.labels(blank_rows))}. "
            "Fill it in, or use the method gaussian."
        )


def _preprocess(model: Model, update: Update) -> Model:
    """Choose the feature transform and how descriptors are prepared, where they may still change."""
    method, added = model.own_method(), update.added
    if update.from_scratch:
        as_given = added.samples(FeatureTransform(), model.target_rows, model.predictor.about.seed)
        if model.registry.table.description_share is not None:
            model = _with_description_share(model, as_given)
        transform = FeatureTransform(unit=True)
        if len(added):
            transform = method.feature_transform(as_given, model.registry.shared_space)
        if model.warm_up is not None and not can_start(model):
            transform(model.warm_up, added.rows)  # reports a value that cannot be used
        model = replace(model, predictor=replace(model.predictor, transform=transform))
    if update.from_scratch or method.solves_anew:  # a network's input must keep its meaning
        scaler = method.descriptor_scaler(model.registry.table.raw(model.described_seen_rows()))
        model = replace(model, scaler=scaler)
    return model


def _with_description_share(model: Model, samples: Samples) -> Model:
    surveyed = StoredSamples.of(replace(samples, transform=FeatureTransform(unit=True)), survey_positions(samples))
    table_rows = model.target_rows[surveyed.targets]
    return replace(model, registry=with_description_share(model.registry, surveyed.features, table_rows))


def _training_set(model: Model, update: Update, device: str) -> TrainingSet:
    transform, seed, target_rows = model.predictor.transform, model.predictor.about.seed, model.target_rows
    assert transform is not None
    return TrainingSet(
        samples=update.added.samples(transform, target_rows, seed),
        descriptors=model.prepared(model.registry.table.raw(target_rows)),
        class_keys=model.index.class_keys(len(model.registry.table))[target_rows],
        seed=seed,
        device=device,
        previous_state=None if update.from_scratch else model.training_state,
        retracted=update.retracted.samples(transform, target_rows, seed),
        similarity_scale=model.registry.similarity_scale,
        words=training_words(model),
    )


def _fit(model: Model, training_set: TrainingSet) -> Model:
    """Fit the model's own method if it can start. Until then, plain similarity predicts where there is any."""
    method = model.own_method()
    has_started = training_set.previous_state is not None and not method.solves_anew
    if has_started or can_start(model):
        result = method.learn(training_set)
        # The warm-up buffer holds all that the state could be made from again.
        state = result.training_state if model.warm_up is None else None
        return replace(model, training_state=state, solution=Solution.of(method, result, training_set.descriptors))

    model = replace(model, training_state=method.accumulate(training_set) if model.warm_up is None else None)
    if model.registry.shared_space:
        model = replace(model, predictor=replace(model.predictor, transform=FeatureTransform(unit=True)))
        result = Similarity().learn(training_set)
        return replace(model, solution=Solution.of(Similarity(), result, training_set.descriptors))
    return model
