"""Change what a multi-label model was given: its samples, its pool and its classes."""

from dataclasses import replace

import numpy as np

from fieldguide.base import limits
from fieldguide.base.arrays import Floats, Integers, are_among
from fieldguide.base.errors import InputError, listing, naming
from fieldguide.base.fingerprints import Keys
from fieldguide.base.ragged import Ragged
from fieldguide.data.class_arguments import as_class_table
from fieldguide.data.dataset import Dataset
from fieldguide.data.inputs import Inputs
from fieldguide.data.label_sets import ABSENT, PRESENT, UNKNOWN, LabelSets
from fieldguide.data.skipping import report_skipped
from fieldguide.encoders.cache import Cache
from fieldguide.encoders.text.encoder import PROBES
from fieldguide.model.actions import ActionLog, now
from fieldguide.model.adapting import sampled_pool
from fieldguide.model.check_sample import edited_marks, keys_of
from fieldguide.model.class_edits import ClassEdit
from fieldguide.model.describing import embedded
from fieldguide.model.forgetting import are_near_copies, require_held, require_photos_in_place
from fieldguide.model.registry import ClassRegistry
from fieldguide.model.updating import Changes, changes_of, was_suggested
from fieldguide.model.words import MOST_WORDS
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.multilabel.refresh import refreshed
from fieldguide.multilabel.samples import joined, marked, with_few_words
from fieldguide.multilabel.scorer import TERMS, Heads, Weighting
from fieldguide.multilabel.state import MarkedSamples, MultiLabelModel
from fieldguide.prediction.input_format import InputFormat
from fieldguide.prediction.predictor import About
from fieldguide.statistics.transform import FeatureTransform

METHOD = "multi-label"
POOL_SAMPLES, POOL_WORDS = 2**10, 2**15


def start(registry: ClassRegistry, inputs: InputFormat, seed: int, device: str) -> MultiLabelModel:
    """Without samples, and still to be refreshed."""
    classes, topics, words = len(registry.active_rows), None, None
    limits.require_marks(0, classes)
    if registry.shared_space:
        table = replace(as_class_table(list(PROBES.values())), name_templates=registry.table.name_templates)
        topics = embedded(table, registry.text_encoder, device).texts
    if inputs.encoder is not None and inputs.encoder.word_layer is not None:
        words = Ragged.of(np.zeros((0, 0), np.int8), np.zeros(0, np.int64))
    features: Floats = np.zeros((0, inputs.feature_size), np.float32)
    marks = np.zeros((0, len(registry.table)), np.int8)
    samples = MarkedSamples(np.zeros(0, np.uint64), features, marks, np.zeros(0, np.int8), words)
    heads, weighting = Heads(None, None, np.zeros(classes, bool), None), Weighting.of(np.zeros(len(TERMS) + 1), classes)
    labels, about = registry.labels(registry.active_rows), About(METHOD, {}, seed)
    predictor = MultiLabelPredictor(
        labels, inputs, FeatureTransform(), heads, weighting, None, np.arange(classes), about
    )
    return MultiLabelModel(predictor, registry, samples, topics)


def marks_for(registry: ClassRegistry, data: Dataset, sets: LabelSets) -> tuple[Integers, Integers]:
    """``(samples, table rows)`` marks of what is said outright; and the same with what a whole list leaves out."""
    table, active_rows = registry.table, registry.active_rows
    if sets.labels is None:
        stated: Integers = np.full((len(sets.marks), len(table)), UNKNOWN, np.int8)
        stated[:, active_rows] = sets.stated(registry.labels(active_rows), data.place)
    else:
        stated = sets.stated(table.labels, data.place)
    is_left_out = sets.is_whole[:, None] & np.isin(np.arange(len(table)), active_rows) & (stated == UNKNOWN)
    return stated, np.where(is_left_out, np.int8(ABSENT), stated)


def learn(model: MultiLabelModel, data: Dataset, sets: LabelSets, device: str) -> tuple[MultiLabelModel, Changes]:
    """Learn the samples that are new, and what is new about the others."""
    old, seed = model.samples, model.predictor.about.seed
    stated, marks = marks_for(model.registry, data, sets)  # a wrong label does not wait for the encoder
    inputs = model.predictor.inputs.features_of(data.inputs, device)
    report_skipped(data, inputs)
    with naming(inputs.source):
        given = marked(inputs, marks, data.groups, seed, data.is_labels_file)
    checked = int(are_among(given.keys, keys_of(model.check)).sum())
    given = given.without(keys_of(model.check))
    positions = old.find(given.keys)
    again, new = np.flatnonzero(positions >= 0), given[np.flatnonzero(positions < 0)]
    before, after = old.marks[positions[again]], given.marks[again]
    if len(again):
        # Last week's file may come again. That it lacks a class added since shows only if some old row has got it.
        is_untouched = ~((before == UNKNOWN) & (after == PRESENT)).any(0)
        outright = marked(inputs, stated, None, seed, data.is_labels_file).without(keys_of(model.check)).marks[again]
        after = np.where((before == UNKNOWN) & is_untouched, outright, after)
        after = np.where(after == UNKNOWN, before, after)
    _refuse_removed(model.registry, (new.marks == PRESENT).any(0) | ((after == PRESENT) > (before == PRESENT)).any(0))
    changes = changes_of(data, inputs, new=len(new), checked=checked, relabelled=int((after != before).any(1).sum()))
    if model.actions is None and data.is_labels_file:  # which a review may bring again
        model = replace(model, actions=ActionLog(now()))
    model = model.with_command(given.keys)
    if len(old) and not (changes.new or changes.relabelled):
        return model, changes
    if was_suggested(data):
        model = model.with_chosen(new.keys)
    old = replace(old, marks=old.marks.copy())
    old.marks[positions[again]] = after
    return refreshed(replace(model, samples=with_few_words(joined(old, new, seed), MOST_WORDS))), changes


def _refuse_removed(registry: ClassRegistry, has_new_examples: Integers) -> None:
    if len(removed := np.setdiff1d(np.flatnonzero(has_new_examples), registry.active_rows)):
        raise InputError(
            f"There are new samples of {listing(registry.labels(removed))}, which was removed. "
            "Add it again or drop them."
        )


def forget(
    model: MultiLabelModel, data: Dataset, sets: LabelSets | None, device: str
) -> tuple[MultiLabelModel, Changes]:
    """Leave nothing of these inputs, if the model holds every one, under the labels given if there are any."""
    require_photos_in_place(data)
    inputs = model.predictor.inputs.features_of(data.inputs, device)
    report_skipped(data, inputs)
    rows, samples, pool = inputs.readable_rows, model.samples, model.pool
    keys = inputs.fingerprints()[rows]
    require_held(model, data, rows, keys)
    if sets is not None:
        learned = np.flatnonzero(samples.find(keys) >= 0)
        own, stated = samples.marks[samples.find(keys[learned])], marks_for(model.registry, data, sets)[0]
        if (differs := ((stated[rows[learned]] == PRESENT) & (own != PRESENT)).any(1)).any():
            labels = listing(model.registry.labels(np.flatnonzero(own[differs.argmax()] == PRESENT))) or "no label"
            raise InputError(
                f"{data.place(rows[learned[differs.argmax()]])} was learned with {labels}, so nothing was forgotten. "
                "Give those labels, or none."
            )
    if pool is not None:
        pool = pool.without(keys)
        pool = pool.without(pool.keys[are_near_copies(pool.features, inputs.items[rows], model.predictor.transform)])
        pool = with_few_words(pool, POOL_WORDS)
    after = unlearn(replace(model, pool=pool, check=model.check and model.check.without(keys)).with_command(keys), keys)
    if inputs.keys is not None:
        Cache([]).drop(keys)
    return after, changes_of(data, inputs, forgotten=len(np.unique(keys)))


def unlearn(model: MultiLabelModel, keys: Keys) -> MultiLabelModel:
    """The model without the labels of these inputs. They stay in its pool, if they are there."""
    samples = with_few_words(model.samples.without(keys), MOST_WORDS)
    return refreshed(replace(model, samples=samples, chosen=np.setdiff1d(model.chosen, keys)))


def with_pool(model: MultiLabelModel, data: Dataset | None, device: str) -> MultiLabelModel:
    """The model with a sample of these inputs as its pool. Only that sample is encoded."""
    if data is None:
        return model if model.pool is None else refreshed(replace(model, pool=None))
    seed = model.predictor.about.seed
    inputs: Inputs = sampled_pool(data, POOL_SAMPLES, model.predictor.inputs, seed, device)
    if inputs.words is None and model.samples.words is not None and len(model.samples):
        raise InputError(
            f"{inputs.prefix}The model reads the words of texts, and these features have none. "
            "Give the texts themselves, or the file that `embed` writes."
        )
    unknown = np.full((len(inputs), len(model.registry.table)), UNKNOWN, np.int8)
    pool = with_few_words(marked(inputs, unknown, None, seed), POOL_WORDS)
    return refreshed(replace(model, pool=pool if pool.words is None else pool[np.arange(len(pool.words))]))


def edited(model: MultiLabelModel, edit: ClassEdit) -> MultiLabelModel:
    size = len(edit.registry.table)
    limits.require_marks(len(model.samples), size)
    samples, pool = (
        None if each is None else replace(each, marks=edited_marks(each.marks, size, edit.merged))
        for each in (model.samples, model.pool)
    )
    assert samples is not None
    model = replace(model, check=model.check and model.check.edited(size, edit.merged))
    actions = model.actions and model.actions.with_renamed(edit.former_labels, edit.merged)
    return refreshed(replace(model, registry=edit.registry, samples=samples, pool=pool, actions=actions))
