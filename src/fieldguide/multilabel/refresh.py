"""Derive a multi-label model's predictor from what it was given. Every change ends here."""

from dataclasses import replace

import numpy as np

from fieldguide.base.arrays import Floats, Integers, are_among
from fieldguide.base.threads import one_blas_thread
from fieldguide.data.label_sets import ABSENT, PRESENT, UNKNOWN
from fieldguide.model.refresh import MOST_CHOSEN
from fieldguide.multilabel.predictor import F1Estimate, MultiLabelPredictor
from fieldguide.multilabel.scorer import TERMS, WORDS, Weighting
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.multilabel.training import Training
from fieldguide.prediction.check import Check
from fieldguide.prediction.predictor import About

LEAST_LABELS_TO_ESTIMATE = 30


def refreshed(model: MultiLabelModel) -> MultiLabelModel:
    with one_blas_thread():
        return with_check_measured(replace(model, predictor=_predictor(model)))


def with_check_measured(model: MultiLabelModel) -> MultiLabelModel:
    """A label that is given where its class is unknown counts as wrong."""
    check = None
    if model.check is not None:
        inputs, is_true = model.check.inputs, model.check.truth[:, model.registry.active_rows] == PRESENT
        probabilities = model.predictor.predict_proba(inputs)
        is_given = probabilities > model.predictor.weighting(inputs).cuts
        confidence = np.where(is_given.any(1), probabilities.prod(1, dtype=float, where=is_given), np.nan)
        check = Check((is_given == is_true).all(1), (is_given <= is_true).all(1), confidence, np.zeros(len(inputs)))
    return replace(model, predictor=replace(model.predictor, check=check))


def _predictor(model: MultiLabelModel) -> MultiLabelPredictor:
    training, old = Training.of(model), model.predictor
    heads, held_out = training.named, None
    if training.named.seen.any():
        head, word_head, held_out = training.learner().learn()
        heads = training.heads_with(head, word_head)
    by_features = training.weighting(heads, held_out, WORDS)
    with_words = None if heads.words is None else training.weighting(heads, held_out, len(TERMS))
    labels, about, estimate = model.registry.labels(model.registry.active_rows), _about(model, old.about), None
    if held_out is not None and about.chosen <= MOST_CHOSEN * about.samples:
        marks = training.inputs.marks[held_out.rows][:, training.seen_rows]
        estimate = _estimate((with_words or by_features)[heads.seen], held_out.terms, marks)
    columns = np.arange(len(labels))
    return MultiLabelPredictor(
        labels, old.inputs, training.transform, heads, by_features, with_words, columns, about, estimate
    )


def _about(model: MultiLabelModel, about: About) -> About:
    samples, pool = model.samples, model.pool
    retained = {"samples": len(samples)} | ({} if pool is None else {"pool": len(pool)})
    if with_words := [len(each.words) for each in (samples, pool) if each is not None and each.words is not None]:
        retained["words"] = sum(with_words)
    return replace(
        about, samples=len(samples), chosen=int(are_among(model.chosen, samples.keys).sum()), retained=retained
    )


def _estimate(weighting: Weighting, terms: list[Floats], marks: Integers) -> F1Estimate | None:
    is_present, is_given = marks == PRESENT, (weighting.probabilities(terms) > weighting.cuts) & (marks != UNKNOWN)
    if is_present.sum() < LEAST_LABELS_TO_ESTIMATE or not (marks == ABSENT).any():
        return None
    hits, sizes = 2 * (is_present & is_given).sum(1), is_present.sum(1) + is_given.sum(1)
    f1 = hits.sum() / sizes.sum()
    return F1Estimate(float(f1), float(np.linalg.norm(hits - f1 * sizes) / sizes.sum()))
