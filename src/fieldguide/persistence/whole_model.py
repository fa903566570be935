"""Save and load a model with all that it needs to change."""

from dataclasses import replace

from fieldguide.base.files import PathLike
from fieldguide.methods.factory import make_method
from fieldguide.model.state import Model
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.multilabel.state import MultiLabelModel
from fieldguide.persistence import cache, multi_label_schema, schema
from fieldguide.persistence.container import write_container
from fieldguide.persistence.model_file import open_model
from fieldguide.persistence.training_schema import TRAINING


def save_model(model: Model | MultiLabelModel, path: PathLike, like: PathLike | None = None) -> None:
    """Write the model file, atomically, with the permissions of ``like``.

    Of a user's own method it holds no state, which only its code could read.
    """
    if isinstance(model, MultiLabelModel):
        sections = {
            "multi_label_predictor": multi_label_schema.PREDICTOR.write(model.predictor),
            "classes": schema.write_classes(model.registry),
            "multi_label_training": multi_label_schema.TRAINING.write(model),
        }
        write_container(path, sections, like)
        return
    can_continue = model.method is not None and model.method.storable
    training = TRAINING.write(model if can_continue else replace(model, training_state=None))
    sections = {
        "predictor": schema.PREDICTOR.write(model.predictor),
        "classes": schema.write_classes(model.registry),
        "sample_index": schema.SAMPLE_INDEX.write(model.index),
        "training": {"can_continue": can_continue, **training},
    }
    if can_continue and model.solution is not None:
        sections["cache"] = cache.write_solution(model.solution)
    write_container(path, sections, like)


def load_model(path: PathLike) -> Model | MultiLabelModel:
    with open_model(path) as file:
        if isinstance(file.predictor, MultiLabelPredictor):
            record = file.section("multi_label_training")
            return multi_label_schema.TRAINING.read(record, predictor=file.predictor, registry=file.registry)
        predictor, training = file.predictor, file.section("training")
        method = make_method(predictor.about.method, predictor.about.settings) if training["can_continue"] else None
        model = TRAINING.read(training, predictor=predictor, registry=file.registry, index=file.index, method=method)
        return replace(model, solution=cache.read_solution(file.section("cache"), model.training_state))
