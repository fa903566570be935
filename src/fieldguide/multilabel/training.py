"""From a multi-label model's samples and pool to its heads and their weights."""

from dataclasses import dataclass, replace

import numpy as np

from fieldguide.base.arrays import Array, Floats, Integers
from fieldguide.data.label_sets import ABSENT, PRESENT, UNKNOWN
from fieldguide.data.word_rows import vectors_of
from fieldguide.head import Head
from fieldguide.multilabel import naming, weighing
from fieldguide.multilabel.presuming import lack_absences, presumed_absent
from fieldguide.multilabel.samples import joined
from fieldguide.multilabel.scorer import FEATURES, NAME, RIVALS, WORDS, Heads, Weighting
from fieldguide.multilabel.state import MarkedSamples, MultiLabelModel
from fieldguide.multilabel.validation import EXPECTED_BY_FEATURES, EXPECTED_WITH_WORDS, HeldOut, Learner
from fieldguide.statistics.transform import FeatureTransform
from fieldguide.statistics.transform_selection import likeliest_transform
from fieldguide.words.scorer import WordHead

# So many inputs show what the names score, and so where to cut.
SURVEYED = 2048
# A name is right or wrong for a whole class, so in weighing the names a class counts as at most this many labels.
LABELS_PER_CLASS = 10
# Weights that were fitted to a few classes may suit no other. They must gain this much F1, over the number of those.
LEAST_GAIN = 0.15


@dataclass(frozen=True)
class Training:
    """A model's samples and pool together as its ``inputs``, and its ``named`` heads: those from names alone.

    ``name_words`` are the directions of the active classes' names, if it reads words.
    """

    model: MultiLabelModel
    inputs: MarkedSamples
    transform: FeatureTransform
    named: Heads
    name_words: Head | None

    @classmethod
    def of(cls, model: MultiLabelModel) -> "Training":
        registry, samples, pool, inputs = model.registry, model.samples, model.pool, model.samples
        if pool is not None and (pool.words is not None or samples.words is None or len(samples) == 0):
            inputs = joined(samples, pool.without(samples.keys), model.predictor.about.seed)
        transform, names, name_words = FeatureTransform(unit=True), None, None
        if model.topics is not None:
            names = naming.name_head(registry, model.topics, transform(inputs.features[:SURVEYED]))
        elif len(inputs):
            transform = likeliest_transform(inputs.features)
        if inputs.words is not None and registry.name_words is not None:
            name_words = naming.distinct(registry.name_words[registry.active_rows])
        elif inputs.words is not None and inputs.words.lengths.any():
            width = vectors_of(inputs.words.values[:0]).shape[1]
            name_words = Head.from_prototypes(np.zeros((len(registry.active_rows), width), np.float32))
        seen = model.is_seen()[registry.active_rows]
        named = Heads(names, None, seen, None if name_words is None else naming.name_word_head(name_words))
        return cls(model, inputs, transform, named, name_words)._with_names_moved()

    def _with_names_moved(self) -> "Training":
        """By the pool alone, so that the samples can still validate the names."""
        rows = self._surveyed_rows
        rows = rows[self.inputs.marks[rows].max(1) == UNKNOWN]
        if self.named.names is None or len(rows) == 0:
            return self
        terms = self._terms(self.named, rows)
        terms[NAME] = 0 * terms[NAME]
        rest = Weighting.of(self._expected(len(terms)), len(self.named.seen)).logits(terms)
        names = naming.moved_towards_inputs(self.named.names, self.transform(self.inputs.features[rows]), rest)
        return replace(self, named=replace(self.named, names=names))

    @property
    def seen_rows(self) -> Integers:
        return self.model.registry.active_rows[self.named.seen]

    def _with_presumed(self, marks: Integers) -> Integers:
        rows = self._surveyed_rows
        if len(columns := np.flatnonzero(lack_absences(marks) & (marks[rows] == UNKNOWN).any(0))) == 0:
            return marks
        inputs, marks = self.transform(self.inputs.features[rows]), marks.copy()
        origin = inputs.mean(0)
        by_name: Floats = np.zeros((len(rows), marks.shape[1]))
        if self.named.names is not None:
            terms = self._terms(self.named, rows)
            weighting = Weighting.of(self._expected(len(terms)), len(self.named.seen))
            by_name = weighting.probabilities(terms)[:, self.named.seen]
        inputs -= origin
        for column in columns.tolist():
            examples = self.transform(self.inputs.features[np.flatnonzero(marks[:, column] == PRESENT)]) - origin
            unknown = np.flatnonzero(marks[rows, column] == UNKNOWN)
            absent = int((marks[:, column] == ABSENT).sum())
            marks[unknown[presumed_absent(inputs[unknown], examples, by_name[unknown, column], absent)], column] = (
                ABSENT
            )
        return marks

    def learner(self) -> Learner:
        seen, size = self.named.seen, self.transform.output_size(self.inputs.features.shape[1])
        directions: Floats = np.zeros((size, seen.sum()), np.float32)
        if self.named.names is not None:
            directions = naming.distinct(self.named.names[np.arange(len(seen))])[seen].weight
        word_directions = None if self.name_words is None else self.name_words[seen].weight
        stated = self.inputs.marks.take(self.seen_rows, axis=1)
        return Learner(
            replace(self.inputs, marks=self._with_presumed(stated)),
            stated,
            self.transform,
            self.named,
            directions,
            word_directions,
        )

    def heads_with(self, head: Head, word_head: WordHead | None) -> Heads:
        """For all the classes, from the learned columns of those with examples."""
        seen, words = self.named.seen, self.named.words
        classes, learned = np.arange(len(seen)), np.flatnonzero(seen)
        features = Head.gather(classes, (classes, self._from_descriptors(head)), (learned, head))
        if words is not None and word_head is not None:
            parts = (classes, Head(words.weight, words.bias)), (learned, Head(word_head.weight, word_head.bias))
            both = Head.gather(classes, *parts)
            words = WordHead(both.weight, both.bias, words.scale)
        return replace(self.named, features=features, words=words)

    def weighting(self, heads: Heads, held_out: HeldOut | None, terms: int) -> Weighting:
        """For the first so many terms."""
        seen = heads.seen
        can_be_given = self._described & (heads.names is not None or len(self._teachers) > 0)
        weighting = Weighting.of(self._weights_of_unseen(heads, held_out, terms), len(seen))
        weighting.ceilings[:] = can_be_given * weighing.ceilings(np.zeros(len(seen), int))
        if not seen.all():
            probabilities = weighting.probabilities(self._terms(heads, self._surveyed_rows)[:terms])
            weighting.cuts[~seen] = weighing.cuts_for(probabilities[:, ~seen])
        if held_out is not None:
            own = self.weighting_of_seen(held_out, terms)
            weighting.weights[:, seen], weighting.bias[seen] = own.weights, own.bias
            weighting.ceilings[seen], weighting.cuts[seen] = own.ceilings, own.cuts
        return weighting

    def weighting_of_seen(self, held_out: HeldOut, terms: int) -> Weighting:
        expected = np.array(EXPECTED_WITH_WORDS if terms > WORDS else EXPECTED_BY_FEATURES)
        own, marks = held_out.terms[:terms], held_out.marks
        weighting = Weighting.of(weighing.fit_weights(own, marks, expected)[0], marks.shape[1])
        weighting.bias[:] += weighing.class_biases(weighting.logits(own), marks)
        weighting.ceilings[:] = weighing.ceilings(np.count_nonzero(self.inputs.marks == PRESENT, 0)[self.seen_rows])
        return replace(weighting, cuts=weighing.cuts_for(weighting.probabilities(own)))

    @property
    def _described(self) -> Array:
        return self.model.registry.table.described(self.model.registry.active_rows)

    @property
    def _teachers(self) -> Integers:
        """The columns of the classes from which those without examples learn what descriptors mean."""
        columns = np.flatnonzero(self.named.seen & self._described)
        return columns if len(columns) >= naming.LEAST_DESCRIBED_CLASSES else columns[:0]

    def _from_descriptors(self, learned: Head) -> Head:
        registry, seen = self.model.registry, self.named.seen
        if seen.all() or len(self._teachers) == 0:
            return Head.from_prototypes(np.zeros((len(seen), len(learned.weight)), np.float32))
        raw = registry.table.raw(registry.active_rows)
        return naming.head_from_descriptors(raw, self._teachers, learned[self._described[seen]])

    def _expected(self, terms: int) -> Floats:
        labels = self.model.registry.labels(self.model.registry.active_rows)
        has_words = terms > WORDS and self.model.registry.name_words is not None
        return naming.expected_weights(labels, self.named.names is not None, has_words)

    @property
    def _surveyed_rows(self) -> Integers:
        return np.arange(min(SURVEYED, len(self.inputs if self.inputs.words is None else self.inputs.words)))

    def _terms(self, heads: Heads, rows: Integers) -> list[Floats]:
        words = None if self.inputs.words is None else self.inputs.words[rows]
        return heads.terms(self.transform(self.inputs.features[rows]), words)

    def _weights_of_unseen(self, heads: Heads, held_out: HeldOut | None, terms: int) -> Floats:
        """Those that would have served the classes with examples, had they had none."""
        expected, seen, teachers = self._expected(terms), heads.seen, self._teachers
        if held_out is None or heads.features is None or seen.all() or len(teachers) == 0:
            return expected
        as_unseen = replace(self.named, features=self._from_descriptors(heads.features[seen]))
        shape, is_teacher = (len(held_out.rows), len(seen)), self._described[seen]
        own = [np.broadcast_to(term, shape)[:, teachers] for term in self._terms(as_unseen, held_out.rows)[:terms]]
        own[RIVALS] = weighing.without_own(held_out.terms[FEATURES])[:, is_teacher]
        marks = held_out.marks[:, is_teacher]
        fitted, _ = weighing.fit_weights(own, marks, expected, LABELS_PER_CLASS * len(teachers))
        gain = weighing.f1_under(fitted, own, marks) - weighing.f1_under(expected, own, marks)
        return fitted if gain > LEAST_GAIN / len(teachers) or self.named.names is None else expected
