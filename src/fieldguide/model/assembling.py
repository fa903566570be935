"""Make a predictor from what a method learned: a calibrated column for every class, the prior and the estimate."""

from dataclasses import replace

import numpy as np

from fieldguide.base.arrays import Floats
from fieldguide.head import Head
from fieldguide.methods.calibration import Calibration, calibrate
from fieldguide.methods.estimate import HeldOutOutcomes
from fieldguide.methods.gate import Gate
from fieldguide.methods.protocol import FitResult, Method
from fieldguide.model.prior import Prior
from fieldguide.model.state import Model, Solution

# Every fold makes columns for the unseen classes that compete in the estimate, so only this many do.
MOST_RIVALS = 5000


def assembled(model: Model, solver: Method, result: FitResult) -> Model:
    """The model that predicts with this result."""
    table, active_rows = model.registry.table, model.registry.active_rows
    calibration = result.calibration or calibrate(result.validation)
    counts = np.bincount(model.index.table_rows, minlength=len(table))
    class_logits, unseen_share = model.class_prior.logits(counts, active_rows)
    unseen_rows = active_rows[counts[active_rows] == 0]
    outcomes = _outcomes(model, result, calibration, class_logits)
    model = replace(model, solution=Solution(solver, result.generator, calibration, outcomes))

    head = Head.gather(
        active_rows,
        (model.target_rows, result.head / calibration.temperature),
        (unseen_rows, model.generated_head(table.raw(unseen_rows))),
    )
    offsets = np.zeros(len(table))
    offsets[model.target_rows] = calibration.prior_offsets(result.seenness)
    offsets[unseen_rows] = 0
    prior = Prior(offsets[active_rows], class_logits[active_rows], calibration.balance, unseen_share)
    predictor = replace(
        model.predictor, seen=counts[active_rows] > 0, head=head, gate=_gate(model, result), prior=prior
    )
    return with_estimate(replace(model, predictor=predictor))


def with_estimate(model: Model, new_unseen: Head | None = None) -> Model:
    """The model with its estimate up to date, after these columns have joined it.

    Unlike those that validation made, they have learned from the held-out samples, so the estimate then errs low.
    """
    predictor, solution = model.predictor, model.solution
    if solution is None or solution.outcomes is None:
        return model
    outcomes = solution.outcomes if new_unseen is None else solution.outcomes.against(new_unseen)
    estimate = outcomes.estimate(predictor.prior.seen_advantage(predictor.seen), not predictor.seen.all())
    predictor = replace(predictor, about=replace(predictor.about, estimate=estimate))
    return replace(model, predictor=predictor, solution=replace(solution, outcomes=outcomes))


def _gate(model: Model, result: FitResult) -> Gate | None:
    if result.well_known is None or result.reference is None:
        return None
    active_rows = model.registry.active_rows
    gated = ~np.isin(active_rows, model.target_rows[result.well_known])
    dropped = result.head[result.well_known & ~np.isin(model.target_rows, active_rows)]
    return Gate(gated, result.reference, dropped)


def _outcomes(
    model: Model, result: FitResult, calibration: Calibration, class_logits: Floats
) -> HeldOutOutcomes | None:
    """What validation would have said under the prior, had the other classes competed in it by their descriptors."""
    if not result.validation:
        return None
    rival_rows = np.setdiff1d(model.registry.active_rows, model.target_rows[result.validation[0].classes])
    rival_rows = rival_rows[model.registry.table.described(rival_rows)]
    rival_rows = rival_rows[:: 1 + len(rival_rows) // MOST_RIVALS]
    rivals, parts = model.prepared(model.registry.table.raw(rival_rows)), []
    for part in result.validation:
        seen, table_rows = part.seenness > 0, model.target_rows[part.classes]
        prior = calibration.prior_offsets(part.seenness) + np.where(seen, class_logits[table_rows], 0)
        scores = part.scores / calibration.temperature + prior.astype(np.float32)
        outcomes = HeldOutOutcomes.of(scores, part.targets, seen, part.features, part.classes[part.targets])
        if len(rivals):
            head = part.generator.head(rivals) / calibration.temperature
            outcomes = outcomes.against(Head(head.weight, head.bias + class_logits[rival_rows].astype(np.float32)))
        parts.append(outcomes)
    return HeldOutOutcomes.join(parts)
