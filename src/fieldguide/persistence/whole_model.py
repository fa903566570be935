"""Save and load a model with all that it needs to change."""

from fieldguide.base.files import PathLike
from fieldguide.methods.factory import make_method
from fieldguide.model.class_prior import ClassPrior
from fieldguide.model.state import Model, Pool
from fieldguide.persistence import cache, schema, training_schema
from fieldguide.persistence.container import write_container
from fieldguide.persistence.model_file import open_model


def save_model(model: Model, path: PathLike, like: PathLike | None = None) -> None:
    """Write the model file, atomically, with the permissions of ``like``.

    Of a user's own method it holds no state, which only its code could read.
    """
    can_continue = model.method is not None and model.method.storable
    sections = {
        "predictor": schema.write_predictor(model.predictor),
        "classes": schema.write_classes(model.registry),
        "sample_index": schema.write_sample_index(model.index),
        "training": {
            "can_continue": can_continue,
            "class_prior": {"kind": model.class_prior.kind, "shares": model.class_prior.shares},
            "chosen_fingerprints": model.chosen,
            "target_rows": model.target_rows,
            "warm_up": model.warm_up,
            "descriptor_scaler": training_schema.write_scaler(model.scaler),
            "state": training_schema.write_state(model.training_state) if can_continue else None,
            "pool": None if model.pool is None else {"features": model.pool.features, "fingerprints": model.pool.keys},
        },
    }
    if can_continue and model.solution is not None:
        sections["cache"] = cache.write_solution(model.solution)
    write_container(path, sections, like)


def load_model(path: PathLike) -> Model:
    """Read all of a model file."""
    with open_model(path) as file:
        predictor, training = file.predictor(), file.section("training")
        state, pool = training_schema.read_state(training["state"]), training["pool"]
        return Model(
            predictor=predictor,
            registry=file.registry(),
            index=predictor.learned,
            method=make_method(predictor.about.method, predictor.about.settings) if training["can_continue"] else None,
            class_prior=ClassPrior(kind=training["class_prior"]["kind"], shares=training["class_prior"]["shares"]),
            chosen=training["chosen_fingerprints"],
            target_rows=training["target_rows"],
            warm_up=training["warm_up"],
            scaler=training_schema.read_scaler(training["descriptor_scaler"]),
            training_state=state,
            solution=cache.read_solution(file.section("cache"), state),
            pool=pool and Pool(features=pool["features"], keys=pool["fingerprints"]),
        )
