"""Derive the predictor from what a model was given. Every operation ends here, so none can leave a part stale."""

from dataclasses import replace

import numpy as np

from fieldguide.base.arrays import Integers, are_among, positions_in
from fieldguide.data.names import NONE
from fieldguide.head import Head
from fieldguide.model.adapting import EXAMPLES_TO_REPLACE_POOL, adaptation_of
from fieldguide.model.check_sample import measured
from fieldguide.model.examples import retained_examples
from fieldguide.model.fitting import updated
from fieldguide.model.state import Model
from fieldguide.model.words import focus_prototypes, word_scorer
from fieldguide.novelty.detector import Detector, Familiarity
from fieldguide.novelty.of_examples import examples_wanted, from_all_classes, from_means
from fieldguide.novelty.of_marks import MOST_EXAMPLES, StrangerScorer, from_marks
from fieldguide.novelty.of_names import from_names
from fieldguide.novelty.scale import HELD_OUT_EXAMPLES
from fieldguide.prediction.gate import Gate
from fieldguide.prediction.predictor import About, Predictor
from fieldguide.prediction.prior import Prior
from fieldguide.statistics.samples import Samples, StoredSamples
from fieldguide.statistics.screening import copies_and_outliers
from fieldguide.validation.estimate import MOST_RIVALS, Estimate, Outcomes, estimate_of

# Suggested samples are unlike each other, so one that is held out is far harder than a real input. Beyond this share
# of them there is no estimate.
MOST_CHOSEN = 0.1
POOL_FOR_MARKS = 256


def refreshed(before: Model, model: Model, device: str, fresh: Samples | None = None) -> Model:
    """The model with its head, prior, estimate, novelty and adaptation up to date.

    Args:
        before: The model as the operation found it. It only saves time: a part whose inputs are the same is kept.
        model: After the operation. Its predictor is out of date, but for the input format and the transform.
        device: Where networks and encoders run.
        fresh: The samples just learned, for the novelty of a method that retains few or none.
    """
    if model.method is None and model.solution is None:
        predictor = _narrowed(before, model)
    elif model.registry is before.registry and model.index is before.index and model.solution is before.solution:
        predictor = model.predictor
    else:
        if model.needs_solving():
            model = updated(model, device)
        predictor = _assembled(before, model)
    about = _about(model, predictor.about)
    predictor = replace(predictor, strangers=None, marked=model.strangers.keys[:0], check=None)
    model = replace(model, predictor=replace(predictor, adaptation=None, about=about, learned=model.index))
    if predictor.head is None:
        return replace(model, predictor=replace(model.predictor, familiarity=None))

    familiarity, focus = _familiarity(before, model, fresh), focus_prototypes(model)
    model = replace(model, predictor=replace(model.predictor, familiarity=familiarity, focus=focus))
    # The marks come last, so that they change no guess.
    adaptation, strangers, marked = adaptation_of(model), _stranger_scorer(model), model.strangers.keys
    predictor = replace(model.predictor, adaptation=adaptation, strangers=strangers, marked=marked)
    return with_check_measured(replace(model, predictor=predictor))


def with_check_measured(model: Model) -> Model:
    check = measured(model.predictor, model.check, model.registry.active_rows)
    return replace(model, predictor=replace(model.predictor, check=check))


def examples_beside_marks(model: Model) -> StoredSamples:
    wanted = examples_wanted(model.predictor.transformed_size, len(model.target_rows))
    return retained_examples(model, min(wanted, MOST_EXAMPLES))


def _stranger_scorer(model: Model) -> StrangerScorer | None:
    if len(model.strangers.features) == 0:
        return None
    (transform, _), registry = model.predictor.ready(), model.registry
    examples = examples_beside_marks(model)
    names = examples.features[:0]
    if model.names_share_the_space():
        names = registry.table.raw(registry.active_rows[~model.predictor.seen][:MOST_RIVALS]).texts
        names = names[~np.isnan(names[:, 0])]
    features, targets = examples.features, examples.targets
    if model.pool is not None and len(examples) < EXAMPLES_TO_REPLACE_POOL:  # its guesses stand in for examples
        pool = model.pool.without(model.learned_keys).features[:POOL_FOR_MARKS]
        features = np.vstack([features, transform(pool)])
        targets = np.append(targets, model.predictor.decision_function(pool).argmax(1))
    odds = len(model.strangers) / max(len(model.index), len(features), 1)
    traffic = model.chosen if model.pool is None else np.append(model.chosen, model.pool.keys)
    written_share = 1 - are_among(model.index.keys, traffic).sum() / max(len(model.index), 1)
    return from_marks(transform(model.strangers.features), features, targets, names, odds, written_share)


def solved(model: Model, device: str) -> Model:
    """The model, solved again if its head came from another version of the solver."""
    return refreshed(model, updated(model, device), device) if model.needs_solving() else model


def _narrowed(before: Model, model: Model) -> Predictor:
    """A stored model of a user's own method has only its columns, so it can only lose some or rename them."""
    columns = positions_in(before.registry.active_rows, model.registry.active_rows)
    if (columns < 0).any() or model.registry.table.texts is not before.registry.table.texts:
        model.own_method()
    return replace(before.predictor[columns], labels=model.registry.labels(model.registry.active_rows))


def _assembled(before: Model, model: Model) -> Predictor:
    """A calibrated column for every active class, the prior and the estimate."""
    table, active_rows, old = model.registry.table, model.registry.active_rows, model.predictor
    counts = np.bincount(model.index.table_rows, minlength=len(table))
    labels, seen, about = model.registry.labels(active_rows), counts[active_rows] > 0, replace(old.about, estimate=None)
    if model.solution is None:
        return Predictor(labels, seen, old.inputs, old.transform, None, Prior.flat(len(labels)), about)

    result, calibration, unseen_rows = model.solution.result, model.solution.calibration, active_rows[~seen]
    head = Head.gather(
        active_rows,
        (model.target_rows, result.head / calibration.temperature),
        *_generated_columns(before, model, unseen_rows),
    )
    class_logits, unseen_share = model.class_prior.logits(counts, active_rows)
    offsets = np.zeros(len(table))
    offsets[model.target_rows] = calibration.prior_offsets(result.seenness)
    offsets[unseen_rows] = 0
    prior = Prior(offsets[active_rows], class_logits[active_rows], calibration.balance, unseen_share)

    gate = None
    if result.well_known is not None and result.reference is not None:
        gated = ~np.isin(active_rows, model.target_rows[result.well_known])
        gate = Gate(gated, result.reference, result.head[result.well_known & ~np.isin(model.target_rows, active_rows)])
    predictor = Predictor(labels, seen, old.inputs, old.transform, head, prior, about, gate, words=word_scorer(model))
    return replace(predictor, about=replace(about, estimate=_estimate(model, predictor)))


def _generated_columns(before: Model, model: Model, rows: Integers) -> list[tuple[Integers, Head]]:
    """The columns of these unseen classes, as parts for :meth:`Head.gather`."""
    kept_rows, parts = rows[:0], []
    if model.solution is before.solution and before.predictor.head is not None and len(model.index):
        kept_rows = np.intersect1d(rows, before.registry.active_rows)
        kept_rows = kept_rows[model.registry.table.raw(kept_rows).same_as(before.registry.table.raw(kept_rows))]
        is_kept = np.isin(before.registry.active_rows, kept_rows)
        parts.append((np.where(is_kept, before.registry.active_rows, -1), before.predictor.head))
    new_rows = np.setdiff1d(rows, kept_rows)
    return [*parts, (new_rows, model.generated_head(model.registry.table.raw(new_rows)))]


def _estimate(model: Model, predictor: Predictor) -> Estimate | None:
    """What validation says under the prior, with the classes that took no part in it competing."""
    solution, active_rows = model.solution, model.registry.active_rows
    if solution is None or solution.as_unseen is None or predictor.head is None:
        return None
    validation, columns_of_targets = solution.result.validation, positions_in(active_rows, model.target_rows)
    columns, outside = columns_of_targets[validation[0].classes], columns_of_targets[solution.rivals]
    unseen = np.flatnonzero(model.registry.table.described(active_rows) & ~predictor.seen)
    unseen, is_seen = unseen[:: 1 + len(unseen) // MOST_RIVALS], np.append(predictor.seen, False)[outside]
    rivals = Head.join(predictor.head[unseen], solution.as_unseen[len(columns) + np.flatnonzero(is_seen)])
    prior, competing = predictor.prior, np.append(unseen, outside[is_seen])
    rivals = Head(rivals.weight, rivals.bias + prior.class_logits[competing].astype(np.float32))
    logits = np.where(columns >= 0, prior.class_logits[columns] + prior.seen_advantage(predictor.seen), -np.inf)
    parts = [
        Outcomes.of(part, solution.calibration, logits, rivals, solution.as_unseen, len(unseen)) for part in validation
    ]
    return estimate_of(parts, has_unseen=not predictor.seen.all())


def _about(model: Model, about: About) -> About:
    retained, statistics = {}, []
    if model.method is not None and model.training_state is not None:
        retained, statistics = model.method.retained_samples(model.training_state), model.method.retained_statistics()
    if model.warm_up is not None:
        retained["warm-up"] = len(model.warm_up)
    if model.pool is not None:
        retained["pool"] = len(model.pool)
    if len(model.strangers):
        retained[NONE] = len(model.strangers.features)
    if model.words is not None:
        retained["words"] = len(model.words.keys)
    samples, chosen = len(model.index), int(are_among(model.chosen, model.index.keys).sum()) if len(model.chosen) else 0
    estimate = None if chosen > MOST_CHOSEN * samples else about.estimate
    return replace(
        about, samples=samples, chosen=chosen, retained=retained, retained_statistics=statistics, estimate=estimate
    )


def _familiarity(before: Model, model: Model, fresh: Samples | None) -> Familiarity:
    """Detectors for the active classes, whatever the method. docs/gaussian.md explains them."""
    predictor, earlier = model.predictor, before.predictor.familiarity
    has_names = model.names_share_the_space()
    seen_rows = [set(each.registry.active_rows[each.predictor.seen].tolist()) for each in (before, model)]
    is_unchanged = model.solution is before.solution and seen_rows[0] == seen_rows[1]
    if earlier is not None and is_unchanged and not has_names:
        of_seen, of_unseen = earlier.of_seen, earlier.of_unseen
    else:
        wanted = examples_wanted(predictor.transformed_size, len(model.target_rows))
        if len(examples := retained_examples(model, wanted, fresh)) > 1:
            examples = examples[~np.logical_or(*copies_and_outliers(examples))]
        if earlier is not None and len(examples) == 0 and predictor.seen.any():  # the method retains no examples
            of_seen, of_unseen = earlier.of_seen, earlier.of_unseen
        else:
            of_seen, of_unseen = from_means(examples), None if has_names else from_all_classes(examples)
        if has_names:
            of_unseen = _from_names(model, examples)
    expects_unseen = of_seen is None or len(of_seen.anchors.bias) < len(predictor.labels) or not predictor.seen.all()
    return Familiarity(of_seen, of_unseen, expects_unseen)


def _from_names(model: Model, examples: StoredSamples) -> Detector | None:
    """A pool may hold strangers, so it sets the scale only until there are examples enough."""
    registry, (transform, _) = model.registry, model.predictor.ready()
    names = registry.table.raw(registry.active_rows).texts
    if model.pool is not None and len(examples) < min(EXAMPLES_TO_REPLACE_POOL, len(model.pool)):
        return from_names(names, transform(model.pool.features[:HELD_OUT_EXAMPLES]), None)
    return from_names(names, examples.features, examples.targets)
