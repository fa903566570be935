"""List the samples that likely lack a label, or have one too many."""

from dataclasses import replace

import numpy as np

from fieldguide.base.arrays import Booleans, Floats, Integers, row_blocks, sigmoid
from fieldguide.base.errors import InputError
from fieldguide.base.threads import one_blas_thread
from fieldguide.data.dataset import Dataset
from fieldguide.data.label_sets import ABSENT, PRESENT, UNKNOWN, LabelSets
from fieldguide.inspection.audit import LEAST_PROBABILITY, MOST_EXAMPLES, Audit
from fieldguide.multilabel.samples import joined, marked
from fieldguide.multilabel.scorer import TERMS, WORDS
from fieldguide.multilabel.state import MarkedSamples, MultiLabelModel
from fieldguide.multilabel.training import Training
from fieldguide.multilabel.updating import marks_for

# Of true labels, this share is taken to be left out, and as many to be given wrongly, until the labels show otherwise.
# That guess counts as this many labels.
USUAL_MISTAKES, TRUSTED_LABELS = 0.03, 30
ROUNDS, MOST_MARKS = 15, 2**20


def audit_label_sets(model: MultiLabelModel, data: Dataset, sets: LabelSets) -> Audit:
    """Judge the encoded samples' labels by one another and by the model's other examples."""
    seed, keys = model.predictor.about.seed, data.inputs.fingerprints()
    given = marked(data.inputs, marks_for(model.registry, data, sets)[1], data.groups, seed)
    others = model.samples.without(keys)
    training = Training.of(
        replace(model, samples=joined(given, others[np.arange(min(len(others), MOST_EXAMPLES))], seed))
    )
    if len(training.seen_rows) == 0 or len(training.model.samples) < 2:
        raise InputError(f"{data.inputs.prefix}There is nothing to judge these labels by. Give more samples.")
    if training.inputs.words is not None and len(training.inputs.words) < len(training.inputs):  # all are judged alike
        training = Training.of(replace(training.model, samples=replace(training.model.samples, words=None)))
    judged, logits = _held_out_logits(training)
    marks = judged.marks[:, training.seen_rows]
    wrong = _chances_of_mistakes(logits, marks)

    positions, first_rows = judged.find(keys), np.unique(keys, return_index=True)[1]
    rows = np.intersect1d(first_rows, np.intersect1d(data.inputs.readable_rows, np.flatnonzero(positions >= 0)))
    worst = wrong.max(1)[positions[rows]]
    order = np.argsort(-worst, kind="stable")[: np.count_nonzero(worst >= LEAST_PROBABILITY)]
    own, has = wrong[positions[rows[order]]], marks[positions[rows[order]]] == PRESENT
    is_mistake = own >= np.minimum(worst[order, None], 0.5)
    labels = model.registry.labels(training.seen_rows)

    def lists(chosen: Booleans) -> Integers:
        return np.fromiter(([labels[at] for at in np.flatnonzero(row)] for row in chosen), object, len(chosen))

    return Audit(rows[order], lists(has), lists(has ^ is_mistake), worst[order].astype(float))


def _held_out_logits(training: Training) -> tuple[MarkedSamples, Floats]:
    with one_blas_thread():
        held_out = training.learner().held_out_terms()
    weighting = training.weighting_of_seen(held_out, WORDS if training.named.words is None else len(TERMS))
    order = np.argsort(held_out.rows)
    return training.inputs[held_out.rows[order]], weighting.logits(held_out.terms)[order]


def _chances_of_mistakes(logits: Floats, marks: Integers) -> Floats:
    """For each mark. Expectation-maximization finds how many labels are missing or wrong, and sharpens the logits."""
    some = slice(max(1, MOST_MARKS // marks.shape[1]))
    is_known = marks[some] != UNKNOWN
    scores, is_present = logits[some][is_known].astype(float), marks[some][is_known] == PRESENT
    design, line = np.stack([scores, np.ones(len(scores))]), np.array([1.0, 0.0])
    trusted_absent = TRUSTED_LABELS * (1 + (~is_present).sum()) / (1 + is_present.sum())
    missing, spurious = USUAL_MISTAKES, USUAL_MISTAKES * TRUSTED_LABELS / trusted_absent

    def truly_present(scores: Floats, is_present: Booleans) -> Floats:
        evidence = np.where(is_present, np.log((1 - missing) / spurious), np.log(missing / (1 - spurious)))
        return sigmoid(line[0] * scores + line[1] + evidence)

    for _ in range(ROUNDS):
        truth, chances, guessed = (
            truly_present(scores, is_present),
            sigmoid(line @ design),
            USUAL_MISTAKES * TRUSTED_LABELS,
        )
        missing = (truth[~is_present].sum() + guessed) / (truth.sum() + TRUSTED_LABELS)
        spurious = ((1 - truth)[is_present].sum() + guessed) / ((1 - truth).sum() + trusted_absent)
        curvature = (design * chances * (1 - chances)) @ design.T + TRUSTED_LABELS * np.eye(2)
        line = line + np.linalg.solve(curvature, design @ (truth - chances) - TRUSTED_LABELS * (line - [1, 0]))

    wrong = np.empty(marks.shape, np.float32)
    for rows in row_blocks(*marks.shape):
        truth = truly_present(logits[rows], marks[rows] == PRESENT)
        wrong[rows] = np.select([marks[rows] == PRESENT, marks[rows] == ABSENT], [1 - truth, truth])
    return wrong
