"""The classifiers as scikit-learn estimators."""

from contextlib import AbstractContextManager
from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin

from fieldguide.base.files import PathLike
from fieldguide.classifier.core import Classifier
from fieldguide.classifier.files import load_as, updating_with
from fieldguide.classifier.multi_label import MultiLabelCore
from fieldguide.methods import make_method


class ZeroShotClassifier(Classifier, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns from the classes that have examples, and recognises the others from their descriptors.

    Wherever ``X`` is taken, it is a ``(samples, features)`` array, tensor or DataFrame, or a list of texts or of
    images (paths, bytes, arrays or PIL images). A :class:`~fieldguide.data.Dataset` may stand for ``X``, ``y`` and
    ``groups`` together. Learning skips, with a warning, samples that have a blank label or cannot be read, and refuses
    if over a tenth cannot. NaN in an array of features is refused, as in scikit-learn.

    Args:
        classes: A mapping from label to a vector, a text, a list of texts, a dictionary of attributes or ``None``;
            a DataFrame indexed by label; a list of names; or the path of a class sheet. Left out, the classes are the
            labels of the first ``y``, and are learned from their examples and, for texts, their names.
        method: ``"gaussian"``, ``"classnorm"``, ``"carnet"``, ``"eszsl"``, ``"similarity"``, or a settings object
            such as ``CARNet(margin=0.4)``.
        encoder: ``"pixels"``, a hub id or a folder. ``None`` takes features as given, and images or texts through
            the default encoder. Given with a matrix, it says which encoder made the matrix.
        text_encoder: Embeds descriptions. By default ``encoder`` if that reads text, else the default text encoder.
        device: Where networks and encoders run: ``"auto"``, ``"cpu"``, ``"cuda"``, ``"cuda:N"`` or ``"mps"``.
        random_state: The seed. The same seed gives the same model on one machine.
        class_prior: How common the classes are in use. ``"auto"`` leans towards the label counts, and
            ``"equal"`` ignores them. Or a mapping from label to share, or the path of a table of them.
        inputs: ``"photos"`` or ``"texts"``: what the model will be given, where there are no samples to show it.

    Attributes:
        changes_: How many rows the last ``fit``, ``partial_fit`` or ``forget`` found ``new``, ``known``,
            ``relabelled``, ``forgotten``, ``unreadable`` or ``unlabelled``.
        class_changes_: The labels that the last edit of the classes ``added``, ``replaced``, ``removed``,
            ``renamed`` or ``merged``.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> descriptors, mixing = rng.normal(size=(20, 4)), rng.normal(size=(4, 30))
    >>> y = np.arange(400) % 20
    >>> X = descriptors[y] @ mixing + rng.normal(size=(400, 30))
    >>> clf = ZeroShotClassifier(dict(enumerate(descriptors))).fit(X[y < 18], y[y < 18])
    >>> clf.predict(descriptors[18:] @ mixing)  # two classes that had no examples
    array([18, 19])
    """

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments, as in scikit-learn.

        Args:
            params: Their new values. ``method__margin`` also works when the method is given by name.

        Returns:
            This classifier.
        """
        if any(key.startswith("method__") for key in params):
            params["method"] = make_method(params.get("method", self.method))
        super().set_params(**params)
        return self


class MultiLabelClassifier(MultiLabelCore, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Gives each input any number of labels. It takes ``X`` as :class:`ZeroShotClassifier` does, and has its verbs.

    Wherever ``y`` is taken, it has for each sample a list of all its labels, which may be empty; or those in one
    string, with ``;``, ``|`` or a comma between them; or a mapping from only some classes to true or false; or ``None``
    if it is not labelled. Or ``y`` is a matrix of 0 and 1, with NaN for what is unknown. Its columns follow
    ``classes_``, unless it is a DataFrame with the classes as headers.

    Args:
        classes: As for :class:`ZeroShotClassifier`.
        method: It has only the one, so this stays as it is.
        encoder: As for :class:`ZeroShotClassifier`.
        text_encoder: Likewise.
        device: Likewise.
        random_state: Likewise.
        class_prior: It learns how common each class is, so this stays as it is.
        inputs: As for :class:`ZeroShotClassifier`.

    Attributes:
        changes_: As for :class:`ZeroShotClassifier`.
        class_changes_: Likewise.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> Y, mixing = rng.random((200, 3)) < 0.3, 3 * rng.normal(size=(3, 10))
    >>> tagger = MultiLabelClassifier(dict.fromkeys(["desert", "sea", "sunset"]))
    >>> tagger.fit(Y @ mixing + rng.normal(size=(200, 10)), Y).classify(np.array([[0, 1, 0], [0, 0, 0]]) @ mixing)
    [['sea'], []]
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        tags.classifier_tags.poor_score = True  # the only tag that says that probabilities are not cut at a half
        return tags


def load(path: PathLike, device: str = "auto") -> ZeroShotClassifier | MultiLabelClassifier:
    """Read a model file, of this release or any earlier one.

    Args:
        path: A file written by ``fieldguide train`` or ``save``.
        device: Where networks and encoders run.

    Returns:
        A classifier of the kind that was saved, which can predict, take new classes and learn further.
    """
    return load_as(ZeroShotClassifier, MultiLabelClassifier, path, device)


def updating(
    path: PathLike, output: PathLike | None = None, device: str = "auto"
) -> AbstractContextManager[ZeroShotClassifier | MultiLabelClassifier]:
    """Load a model, and save it on leaving the block unless that failed. Other updates of the file wait their turn.

    Args:
        path: The model file.
        output: Where to write the result instead, leaving ``path`` as it is.
        device: Where networks and encoders run.

    Returns:
        A context manager that gives the classifier.
    """
    return updating_with(load, path, output, device)
