"""``train`` and ``embed``."""

from argparse import Namespace
from dataclasses import asdict, replace

import fieldguide
from fieldguide.base.errors import InputError
from fieldguide.base.files import locked
from fieldguide.classifier.core import Classifier
from fieldguide.cli.methods import method_of
from fieldguide.cli.options import check_ignored, check_model_output, check_output, cluster_of, columns_of
from fieldguide.cli.output import note, report
from fieldguide.cli.reading import labelled_data, note_columns, note_part, pool_of
from fieldguide.cli.summaries import classes_line, estimate_line, model_summary, pool_lines
from fieldguide.data import read_dataset, read_sheet
from fieldguide.data.npz import write_features
from fieldguide.data.sheets import names_in_sheet
from fieldguide.encoders import for_inputs


def train(arguments: Namespace) -> None:
    """Train a model and save it."""
    check_model_output(arguments)
    if arguments.data is None and arguments.encoder is None and arguments.inputs is None and not arguments.pool:
        raise InputError(
            "Are the inputs photos or texts? Add --inputs photos or --inputs texts, or give DATA to learn from."
        )
    method, names = method_of(arguments), names_in_sheet(arguments.classes, arguments.ignore_column)
    data = labelled_data(arguments, names) if arguments.data and arguments.ray is None else None
    classes = read_sheet(arguments.classes, arguments.ignore_column, data_header=data.header if data else ())
    headers = [column.header for column in classes.columns]
    classifier = Classifier(
        classes,
        method,
        arguments.encoder,
        arguments.text_encoder,
        arguments.device,
        arguments.seed,
        arguments.class_prior,
        arguments.inputs,
    )
    pool = None
    if arguments.pool and arguments.data is None:  # then the pool shows what the inputs are, and which encoder suits
        pool = pool_of(arguments, arguments.pool, None)
        spec, kind = for_inputs(pool.inputs, arguments.encoder, classes.descriptions)
        if spec is not None:
            classifier.encoder, classifier.inputs = spec.id, arguments.inputs or kind
    with cluster_of(arguments) as cluster:
        if cluster is None or arguments.data is None:
            check_ignored(arguments.ignore_column, headers, data.header if data else [])
            classifier.fit(data or [])
        else:
            columns = replace(columns_of(arguments), classes=names)
            data = fieldguide.distributed.fit(cluster, classifier, arguments.data, columns)
            check_ignored(arguments.ignore_column, headers, data.header)
    if arguments.pool:
        classifier.adapt(pool or pool_of(arguments, arguments.pool, classifier.predictor_.inputs))
    with locked(arguments.output):
        check_model_output(arguments)  # it may have been updated meanwhile
        classifier.save(arguments.output)

    predictor, repeats = classifier.predictor_, classifier.changes_.known
    note(f"{arguments.classes}: {classifier.model_.registry.table.reading()}")
    if data is not None:
        note_columns(data)
    if repeats:
        note(f"{repeats:,} repeated samples were counted once.")
    encoder = f" on {predictor.inputs.encoder.id}" if predictor.inputs.encoder else ""
    result = {
        "model": arguments.output,
        **model_summary(predictor),
        "repeats": repeats,
        "unreadable": classifier.changes_.unreadable,
        "unlabelled": classifier.changes_.unlabelled,
        "columns": [asdict(c) for c in classes.columns],
    }
    report(
        arguments,
        result,
        lambda: [
            f"Wrote {arguments.output}: {method.name}{encoder}, {classes_line(predictor)}.",
            *pool_lines(predictor),
            estimate_line(predictor),
        ],
    )


def embed(arguments: Namespace) -> None:
    """Encode a data set and write its features."""
    check_output(arguments.output, arguments.data, arguments.encoder)
    if not arguments.output.lower().endswith(".npz"):
        raise InputError(f"{arguments.output} would not be read back as features. Give it the extension .npz.")
    with cluster_of(arguments) as cluster:
        if cluster is None:
            data = read_dataset(arguments.data, columns_of(arguments), labelled=None)
            note_part(data, arguments.data)
            check_ignored(arguments.ignore_column, data.header)
            features = fieldguide.embed(data, arguments.encoder, arguments.device)
        else:
            data = fieldguide.distributed.embed(
                cluster, arguments.data, columns_of(arguments), arguments.encoder, arguments.device
            )
            features = data.inputs
    assert features.made_by is not None
    names = [str(name) for name in data.names] if features.made_by[1] == "images" else None
    write_features(arguments.output, features, labels=data.labels, groups=data.groups, names=names)
    note_columns(data)
    (samples, size), encoder = features.items.shape, features.made_by[0].id
    result = {
        "output": arguments.output,
        "samples": samples,
        "feature_size": size,
        "encoder": encoder,
        "labelled": data.labels is not None,
    }
    unlabelled = ", without labels" if data.labels is None else ""
    report(
        arguments,
        result,
        lambda: [f"Wrote {arguments.output}: {samples:,} x {size:,} features by {encoder}{unlabelled}."],
    )
