"""One run of a review: it records decisions at once, and has the model learn them in the background."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from fieldguide.base.errors import InputError
from fieldguide.classifier.core import Classifier
from fieldguide.classifier.files import updating_as
from fieldguide.data.names import Names
from fieldguide.web.review.labels_file import CHECKED, NOT_YET, UNDONE, Decision, LabelsFile
from fieldguide.web.review.learning import learn_decisions, new_class
from fieldguide.web.review.pool import ReviewPool, Snapshot

# The model learns after this many decisions, or after a pause.
ROUND, SECONDS_OF_PAUSE = 20, 4.0


@dataclass(frozen=True)
class Choice:
    """A decision about a row, from a page that showed the row with the label ``was``."""

    row: int
    was: str
    decision: Decision


class Session:
    """Its attributes may be read while ``lock`` is held.

    Attributes:
        snapshot: The latest that the model makes of the pool.
        revision: Rises with every change.
        is_learning: Whether a round is under way.
        problem: Why the last round failed, or an empty string.
    """

    def __init__(self, model: Path, pool: ReviewPool, labels: Path, device: str) -> None:
        self.model, self.pool, self.file, self._device = model, pool, LabelsFile(labels, pool), device
        self.lock, self._learning_lock, self._activity = threading.RLock(), threading.Lock(), threading.Condition()
        self.revision, self.is_learning, self.problem = 0, False, ""
        self._fresh, self._is_closing = 0, False
        self.history: list[dict[int, Decision]] = []
        self._added_classes: set[str] = set()
        self.snapshot: Snapshot
        self.learn()

    def label_of(self, row: int) -> str:
        """The person's label for a row, from this review or from before it; or an empty string."""
        decision, column = self.file.decisions.get(row), self.snapshot.learned[row]
        if decision and (decision.is_made or decision.status == UNDONE):
            return decision.label
        return "" if column < 0 else self.snapshot.labels[column]

    def new_classes(self) -> list[str]:
        """The labels that the model has no class for yet."""
        labels = dict.fromkeys(decision.label for decision in self.file.decisions.values() if decision.is_pending)
        return [label for label in labels if label and self.snapshot.classifier.predictor_.names.find(label) is None]

    def decide(self, choices: Sequence[Choice]) -> int:
        """Record the choices as one step. Gives how many were left out, since another page had labelled their rows."""
        with self.lock:
            self.refresh()
            current = [choice for choice in choices if self.label_of(choice.row) == choice.was]
            names = Names([*self.snapshot.labels, *self.new_classes()])
            before = {choice.row: self._to_restore(choice.row) for choice in current}
            changes = {
                choice.row: replace(
                    choice.decision, label=self._spelled(choice.decision.label, names), others=before[choice.row].others
                )
                for choice in current
            }
            if changes:
                self.file.update(changes)
                self.history.append(before)
                self._changed(len(changes))
            return len(choices) - len(current)

    def undo(self) -> list[int]:
        """Take the last step back, and give its rows."""
        with self.lock:
            self.refresh()
            if not self.history:
                raise InputError("There is nothing to undo. Earlier labels can be changed in the grid.")
            self.file.update({row: self._unless_spent(row, old) for row, old in self.history[-1].items()})
            self._changed(1)
            return list(self.history.pop())

    def refresh(self) -> None:
        """Take up what someone else has changed in the labels file."""
        if self.file.refresh():
            self._changed(1)

    def hurry(self) -> None:
        """Learn now, without waiting for the round to fill."""
        with self._activity:
            if self._fresh:
                self._fresh += ROUND
                self._activity.notify()

    def learn(self) -> None:
        """Update the model file with the decisions so far, and look at the pool again."""
        with self._learning_lock:
            with self.lock, self._activity:
                decisions, self.is_learning, self._fresh = self.file.decisions, True, 0
            try:
                self._learn(decisions)
            finally:
                with self.lock:
                    self.is_learning, self.revision = False, self.revision + 1

    def catch_up(self) -> None:
        """Wait until the model has heard of every decision. A failure is left in ``problem``."""
        with self._learning_lock:
            is_behind = self._fresh or self.problem
        if is_behind:
            try:
                self.learn()
            except Exception as error:  # the labels are safe, and labelling can go on
                self.problem = str(error) or type(error).__name__

    @contextmanager
    def learning_in_background(self) -> Iterator[None]:
        """On leaving, the model learns what is left."""
        thread = threading.Thread(target=self._keep_learning, daemon=True)
        thread.start()
        try:
            yield
        finally:
            with self._activity:
                self._is_closing = True
                self._activity.notify()
            thread.join()
            self.catch_up()

    def _keep_learning(self) -> None:
        while not self._is_closing:
            with self._activity:
                self._activity.wait_for(lambda: self._fresh or self._is_closing)
                while self._fresh < ROUND and not self._is_closing and self._activity.wait(SECONDS_OF_PAUSE):
                    pass
            self.catch_up()

    def _learn(self, decisions: dict[int, Decision]) -> None:
        with updating_as(Classifier, self.model, None, self._device) as classifier:
            classes = set(classifier.predictor_.labels)
            learned = learn_decisions(classifier, self.pool, decisions)
            self._added_classes |= set(map(str, set(classifier.predictor_.labels) - classes))
            # A class that was added by mistake goes with its last label.
            unseen = set(map(str, classifier.classes_[~classifier.predictor_.seen]))
            if unused := self._added_classes & unseen:
                classifier.remove_classes(unused)
        without_label = [row for row, decision in decisions.items() if decision.is_made and not decision.label]
        snapshot = Snapshot.of(classifier, self.pool, without_label)
        with self.lock:
            self.snapshot, self.problem = snapshot, ""
            self.refresh()
            standing = [row for row, old in decisions.items() if self.file.decisions.get(row) is old]
            self.is_learning = False
            changes = {row: self._unless_spent(row, learned[row]) for row in standing if learned[row] != decisions[row]}
            if changes:
                self.file.update(changes, keep_order=True)

    def _changed(self, decisions: int) -> None:
        self.revision += 1
        with self._activity:
            self._fresh += decisions
            self._activity.notify()

    def _spelled(self, label: str, names: Names) -> str:
        """As the class is spelled, if it exists. Refuses a name that could not become a class."""
        if label and (position := names.find(label)) is not None:
            return str(names.names[position])
        if label:
            new_class(self.snapshot.classifier.model_, label)
        return label

    def _to_restore(self, row: int) -> Decision:
        """What would put the row back as it is now."""
        decision, label = self.file.decisions.get(row, Decision()), self.label_of(row)
        if not decision.is_made:
            decision = Decision(label, "", CHECKED if label else UNDONE, others=decision.others)
        return replace(decision, learned_as=NOT_YET)

    def _unless_spent(self, row: int, decision: Decision) -> Decision | None:
        """An undone row stays in the file only while the model may have its label."""
        may_be_learned = self.is_learning or self.problem or self.snapshot.learned[row] >= 0
        return None if decision.status == UNDONE and not may_be_learned and not decision.others else decision
