"""One run of a review: it records decisions at once, and has the model learn them in the background."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from fieldguide.base.errors import InputError
from fieldguide.base.files import existing, locked, stamp
from fieldguide.classifier.core import Classifier
from fieldguide.classifier.files import AnyClassifier, load_classifier, updating_with
from fieldguide.data.names import NONE, Names
from fieldguide.data.tables.text import as_cell
from fieldguide.model.actions import ActionLog, now
from fieldguide.model.state import Model
from fieldguide.web.review import checking
from fieldguide.web.review.labels_file import CORRECTED, NEW_CLASS, NONE_OF_THESE, SKIPPED, UNDONE, Decision, LabelsFile
from fieldguide.web.review.learning import (
    as_the_model_has_them,
    checked_label,
    current_label,
    labels_as_learned,
    later_than_model,
    learn_decisions,
    log_of,
    logged,
    new_class,
)
from fieldguide.web.review.measurement import Measurement
from fieldguide.web.review.multi_label.snapshot import MultiLabelSnapshot
from fieldguide.web.review.pool import ReviewPool, Snapshot

# The model learns after this many decisions, or after a pause.
ROUND, SECONDS_OF_PAUSE = 20, 4.0

AnySnapshot = TypeVar("AnySnapshot", Snapshot, MultiLabelSnapshot)


@dataclass(frozen=True)
class Choice:
    """A decision about a row, from a page that showed the row with the label ``was``."""

    row: int
    was: str
    decision: Decision


class BaseSession(ABC, Generic[AnySnapshot]):
    """What is the same for both kinds of model. Its attributes may be read while ``lock`` is held.

    Attributes:
        snapshot: The latest that the model makes of the pool.
        measurement: What the check sample says of that model, if it has one.
        revision: Rises with every change.
        is_learning: Whether a round is under way.
        history: For each step that can be undone, the decisions that would undo it, by row.
    """

    def __init__(self, model: Path, pool: ReviewPool, labels: Path, device: str) -> None:
        self.model, self.pool, self.file, self._device = model, pool, LabelsFile(labels, pool), device
        self.lock, self._learning_lock, self._activity = threading.RLock(), threading.Lock(), threading.Condition()
        self.revision, self.is_learning = 0, False
        self.history: list[dict[int, Decision]] = []
        self._fresh, self._is_closing, self._failure, self._refusal = 0, False, "", ""
        self._added_classes: set[str] = set()
        self._dropped_classes: set[str] = set()
        self._own_stamps: set[object] = set()  # of the model file, where the snapshot and the decisions explain it
        self.snapshot: AnySnapshot
        self.measurement: Measurement | None = None
        self.learn()

    @property
    def problem(self) -> str:
        """Why the last round failed or left a row of the file out, or an empty string."""
        return self._failure or self._refusal

    def standing(self, row: int) -> Decision:
        """What the person says of a row, in this review or before it."""
        decision = self.file.decisions.get(row)
        return decision if decision and (decision.is_made or decision.status == UNDONE) else self._learned(row)

    @abstractmethod
    def decision_in(self, choice: Mapping[str, Any]) -> Decision | None:
        """The label of a choice that the page sent, or ``None`` if it has the wrong form."""

    def new_classes(self) -> list[str]:
        """The classes that the person has made, and that the model has yet to hear of."""
        made = (new for new in self.file.decisions.values() if new.status == NEW_CLASS)
        labels = dict.fromkeys(label for new in made for label in self._classes_in(new))
        return [label for label in labels if self.snapshot.classifier.predictor_.names.find(label) is None]

    def decide(self, choices: Sequence[Choice]) -> int:
        """Record the choices as one step. Gives how many were left out, since their rows or classes had changed."""
        self._follow(wait=True)
        with self.lock:
            current = {choice.row: choice.decision for choice in choices if self._is_current(choice)}
            changes = {row: new for row, decision in current.items() if (new := self._resolved(row, decision))}
            if changes:
                before = {row: self._to_restore(row) for row in changes}
                self._record(changes)
                self.history.append(before)
                self._changed(len(changes))
            return len(choices) - len(changes)

    def undo(self) -> list[int]:
        """Take the last step back, and give its rows."""
        self._follow(wait=True)
        with self.lock:
            if not self.history:
                raise InputError("There is nothing to undo. Earlier labels can be changed in the grid.")
            changes, model = {}, self.snapshot.classifier.model_
            for row, old in self.history[-1].items():
                if not old.is_check and (labels := self._classes_in(old)):
                    # A class that went with its last label comes back with it.
                    is_gone = any(current_label(model, own) is None or own in self._dropped_classes for own in labels)
                    status = CORRECTED if old.status == NEW_CLASS else old.status
                    old = replace(old, status=NEW_CLASS if is_gone else status)
                changes[row] = self._restored(row, old)
            self._record(changes)
            self._changed(1)
            return list(self.history.pop())

    def refresh(self) -> None:
        """Take up what someone else has changed in the labels file or the model, unless a round is under way."""
        self._follow(wait=False)

    def hurry(self) -> None:
        """Learn now, without waiting for the round to fill."""
        with self._activity:
            if self._fresh:
                self._fresh += ROUND
                self._activity.notify()

    def learn(self) -> None:
        """Update the model file with the decisions so far, and look at the pool again."""
        with self._learning_lock:
            self._learn()

    def catch_up(self) -> None:
        """Wait until the model has heard of every decision. A failure is left in ``problem``."""
        self._follow(wait=True)
        with self._learning_lock:
            if self._fresh or self._failure:
                self._learn_or_fail()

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

    def _follow(self, wait: bool) -> None:
        with self.lock:
            if is_edited := self.file.refresh():
                self._changed(1)
        if (is_edited or stamp(self.model) not in self._own_stamps) and self._learning_lock.acquire(blocking=wait):
            try:
                self._learn_or_fail()
            finally:
                self._learning_lock.release()

    def _learn_or_fail(self) -> None:
        try:
            self._learn()
        except Exception as error:  # the labels are safe, and labelling can go on
            self._failure, self._own_stamps = str(error) or type(error).__name__, {stamp(self.model)}

    def _learn(self) -> None:
        with self.lock, self._activity:
            self.file.refresh()
            entries, self.is_learning, self._fresh = self.file.entries, True, 0
        try:
            classifier, refused, saved = self._updated_model(entries)
            taken = {key: old for key, old in entries.items() if key not in refused}
            rows = as_the_model_has_them(classifier.model_, self.pool, taken, partial(self._as_learned, classifier))
            in_pool = self.pool.rows_by_key
            made = {in_pool[key]: new for key, new in rows.items() if new and key in in_pool}
            snapshot = self._snapshot_of(classifier, [row for row, new in made.items() if new.status == SKIPPED])
            taught = sorted((row for row in made if snapshot.is_learned[row]), key=lambda row: made[row].time)
            measurement = Measurement.of(snapshot, taught, self.measurement)
            with self.lock:
                self.snapshot, self._failure, self._own_stamps = snapshot, "", {saved}
                self.measurement = measurement
                self._refusal = self._first_of(refused)
                if self.file.refresh():
                    self._changed(1)
                latest = self.file.entries
                standing = {key: new for key, new in rows.items() if latest.get(key) is taken.get(key)}
                self.file.update({key: new for key, new in standing.items() if new != latest.get(key)}, keep_order=True)
        finally:
            with self.lock:
                self.is_learning, self.revision = False, self.revision + 1

    def _updated_model(self, entries: dict[int, Decision]) -> tuple[AnyClassifier, dict[int, str], object]:
        """Also gives the reasons for what it refused, and its file's stamp."""
        with locked(existing(self.model)):
            is_expected, changed_at = stamp(self.model) in self._own_stamps, self.model.stat().st_mtime_ns // 1000
            with updating_with(load_classifier, self.model, None, self._device) as classifier:
                model: Any = classifier.model_
                if model.actions is None:
                    classifier.model_ = replace(model, actions=ActionLog(changed_at))
                classes = set(map(str, classifier.classes_))
                refused = self._carry_out(classifier, later_than_model(classifier.model_, entries))
                self._added_classes |= set(map(str, classifier.classes_)) - classes
                # A class that was added by mistake goes with its last label.
                if unused := self._added_classes & set(map(str, classifier.classes_[~classifier.predictor_.seen])):
                    classifier.remove_classes(unused)
                self._dropped_classes = (self._dropped_classes - set(map(str, classifier.classes_))) | unused
            if is_expected:
                self._own_stamps |= {stamp(self.model)}
            return classifier, refused, stamp(self.model)

    def _carry_out(self, classifier: Any, later: Mapping[int, Decision]) -> dict[int, str]:
        """For each decision that cannot be carried out, say why."""
        log, answers = log_of(classifier.model_), checking.check_answers(classifier.model_, later)
        checking.drop_taken_back(classifier, later)
        # A checked input loses any label that was learned, as when that was undone just before.
        refused = self._teach(classifier, {**later, **dict.fromkeys(answers, Decision())})
        refused |= checking.add_answers(classifier, self.file, answers, self._truth)
        if done := {key: decision for key, decision in {**later, **answers}.items() if key not in refused}:
            classifier.model_ = replace(classifier.model_, actions=logged(log, done))
        classifier.model_ = checking.with_checks_logged(classifier.model_)
        return refused

    def _is_current(self, choice: Choice) -> bool:
        """No input is both labelled and checked, whatever a page that is out of date may send."""
        standing = self.standing(choice.row)
        if standing.label and standing.is_check != choice.decision.is_check:
            return False
        return standing.label == choice.was

    def _first_of(self, refused: Mapping[int, str]) -> str:
        for key, reason in refused.items():
            return f"{self.file.path.name}, the row of {self.file.name_of(key)[:60]!r}: {reason}"
        return ""

    def _record(self, changes: dict[int, Decision]) -> None:
        keyed = {}
        for row, new in changes.items():
            old = self.file.entries.get(key := int(self.pool.keys[row]), Decision())
            time = max(now(), old.time + 1)  # even if the clock was put back
            keyed[key] = Decision(
                new.label, new.guess, new.status, new.label, "", time, others=old.others, among=new.among
            )
        self.file.update(keyed)

    def _changed(self, decisions: int) -> None:
        self.revision += 1
        with self._activity:
            self._fresh += decisions
            self._activity.notify()

    def _to_restore(self, row: int) -> Decision:
        """What would put the row back as it is now."""
        decision, standing = self.file.decisions.get(row, Decision()), self.standing(row)
        return decision if decision.is_made else replace(standing, status=CORRECTED if standing.label else UNDONE)

    def _restored(self, row: int, old: Decision) -> Decision:
        """What to record, to go back to an earlier decision."""
        return old

    @abstractmethod
    def _learned(self, row: int) -> Decision:
        """The row's label in the snapshot."""

    @abstractmethod
    def _classes_in(self, decision: Decision) -> Sequence[str]:
        """Those that it gives."""

    @abstractmethod
    def _resolved(self, row: int, decision: Decision) -> Decision | None:
        """With the class as it is called now; ``None`` if there is no such class, and the person has not made it."""

    @abstractmethod
    def _teach(self, classifier: Any, decisions: Mapping[int, Decision]) -> dict[int, str]:
        """Learn the decisions. For each that cannot be learned, say why."""

    @abstractmethod
    def _truth(self, model: Any, decision: Decision) -> Any:
        """A check's answer as ``check`` takes it."""

    @abstractmethod
    def _as_learned(self, classifier: Any, statuses: Mapping[int, str]) -> list[Decision]:
        """The model's labels for these fingerprints."""

    @abstractmethod
    def _snapshot_of(self, classifier: Any, skipped: Sequence[int]) -> AnySnapshot: ...


class Session(BaseSession[Snapshot]):
    """For a model that gives each input one class."""

    def decision_in(self, choice: Mapping[str, Any]) -> Decision | None:
        return Decision(as_cell(choice["label"])) if isinstance(choice.get("label"), str) else None

    def _learned(self, row: int) -> Decision:
        if (column := self.snapshot.learned[row]) >= 0:
            return Decision(self.snapshot.labels[column])
        return Decision(NONE if self.snapshot.is_learned[row] else "")

    def _classes_in(self, decision: Decision) -> Sequence[str]:
        return [decision.label] if decision.label and not decision.says_none else []

    def _resolved(self, row: int, decision: Decision) -> Decision | None:
        model, label = self.snapshot.classifier.model_, decision.label
        if decision.says_none and decision.status != NEW_CLASS:
            return replace(decision, label=NONE, status=decision.status if decision.is_check else NONE_OF_THESE)
        if not label:
            return decision
        names = Names([*self.snapshot.labels, *self.new_classes()])
        if (position := names.find(label)) is not None:
            status = CORRECTED if decision.status == NEW_CLASS else decision.status
            is_new = position >= len(self.snapshot.labels) and not decision.is_check
            return replace(decision, label=str(names.names[position]), status=NEW_CLASS if is_new else status)
        if decision.status == NEW_CLASS:
            new_class(model, label)  # refuses a name that could not become one
            return decision
        current = current_label(model, label)
        return replace(decision, label=current) if current else None

    def _restored(self, row: int, old: Decision) -> Decision:
        return self._resolved(row, old) or Decision(status=UNDONE)

    def _teach(self, classifier: Classifier, decisions: Mapping[int, Decision]) -> dict[int, str]:
        return learn_decisions(classifier, self.file, decisions)

    def _truth(self, model: Model, decision: Decision) -> str:
        return checked_label(model, decision.label)

    def _as_learned(self, classifier: Classifier, statuses: Mapping[int, str]) -> list[Decision]:
        return labels_as_learned(classifier.model_, statuses)

    def _snapshot_of(self, classifier: Classifier, skipped: Sequence[int]) -> Snapshot:
        return Snapshot.of(classifier, self.pool, skipped)
