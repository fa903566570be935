"""The ``train`` command."""

from argparse import Namespace
from dataclasses import asdict, replace

import fieldguide
from fieldguide.base.errors import InputError
from fieldguide.base.files import locked
from fieldguide.classifier.core import Classifier
from fieldguide.cli.methods import method_of
from fieldguide.cli.options import check_ignored, check_model_output, cluster_of, columns_of
from fieldguide.cli.output import note, report
from fieldguide.cli.reading import labelled_data, note_columns, pool_of
from fieldguide.cli.summaries import classes_line, estimate_line, model_summary, pool_lines
from fieldguide.data import read_sheet
from fieldguide.data.sheets import names_in_sheet
from fieldguide.encoders import for_inputs


def train(arguments: Namespace) -> None:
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
        spec, kind = for_inputs(pool.inputs, arguments.encoder, arguments.device, classes.descriptions)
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
    wrote = f"Wrote {arguments.output}: {method.name}{encoder}, {classes_line(predictor)}."
    report(arguments, result, [wrote, *pool_lines(predictor), estimate_line(predictor)])
