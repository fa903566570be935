"""The ``train`` command."""

from argparse import Namespace
from dataclasses import asdict, replace
from typing import Any

import fieldguide
from fieldguide.base.errors import InputError
from fieldguide.base.files import locked
from fieldguide.classifier.core import Classifier
from fieldguide.classifier.multi_label import MultiLabelCore
from fieldguide.cli.methods import method_of
from fieldguide.cli.options import (
    check_ignored,
    check_model_output,
    check_options_apply,
    cluster_of,
    columns_of,
    model_at,
)
from fieldguide.cli.output import note, report
from fieldguide.cli.reading import note_columns, pool_of, read_data
from fieldguide.cli.summaries import accuracy_line, classes_line, model_summary, pool_lines
from fieldguide.data import read_sheet
from fieldguide.data.sheets import sheet_outline
from fieldguide.encoders import for_inputs
from fieldguide.multilabel.predictor import MultiLabelPredictor
from fieldguide.persistence.whole_model import load_model


def train(arguments: Namespace) -> None:
    earlier = _with_check_sample(arguments)
    check_model_output(arguments, len(earlier.check) if earlier else 0)
    check_options_apply(arguments)
    if arguments.data is None and arguments.classes is None:
        raise InputError("There are no classes. Give DATA with labels, or name the classes with --classes.")
    if arguments.data is None and arguments.encoder is None and arguments.kind is None and not arguments.pool:
        raise InputError(
            "Are the inputs photos or texts? Add --inputs photos or --inputs texts, or give DATA to learn from."
        )
    method, (headers, names) = method_of(arguments), sheet_outline(arguments.classes, arguments.ignore_column)
    columns = replace(columns_of(arguments), classes=names)
    data = classes = None
    if arguments.data and arguments.ray is None:
        data = read_data(arguments.data, columns, True, other_headers=headers)
    if arguments.classes is not None:
        classes = read_sheet(arguments.classes, arguments.ignore_column, data_header=data.header if data else ())
    classifier = (MultiLabelCore if arguments.multi_label else Classifier)(
        classes,
        "gaussian" if arguments.multi_label else method,
        arguments.encoder,
        arguments.text_encoder,
        arguments.device,
        arguments.seed,
        arguments.class_prior,
        arguments.kind,
    )
    if earlier is not None:
        classifier.model_ = earlier  # fit keeps its check sample, and nothing else
    pool = None
    if classes and arguments.pool and arguments.data is None:  # then the pool shows which encoder suits
        pool = pool_of(arguments, arguments.pool, None, headers)
        spec, kind = for_inputs(pool.inputs, arguments.encoder, arguments.device, classes.descriptions)
        if spec is not None:
            classifier.encoder, classifier.inputs = spec.id, arguments.kind or kind
    elif arguments.data is None:
        check_ignored(arguments.ignore_column, headers)
    with cluster_of(arguments) as cluster:
        if cluster is None or arguments.data is None:
            classifier.fit(data or [])
        else:
            data = fieldguide.distributed.fit(cluster, classifier, arguments.data, columns)
            check_ignored(arguments.ignore_column, headers, data.header)
            note_columns(data)
    if arguments.pool:
        headers = [*headers, *(data.header if data else [])]
        classifier.adapt(pool or pool_of(arguments, arguments.pool, classifier.predictor_.inputs, headers))
    with locked(arguments.output):
        check_model_output(arguments, len(classifier.check_ or ()))  # it may have been updated meanwhile
        classifier.save(arguments.output)

    predictor, repeats = classifier.predictor_, classifier.changes_.known
    if classes:
        note(f"{arguments.classes}: {classifier.model_.registry.table.reading()}")
    if repeats:
        note(f"Repeated samples were counted once ({repeats:,} rows).")
    if checked := classifier.changes_.checked:
        note(f"Kept aside, because they are in the check sample: {checked:,} rows.")
    encoder = f" on {predictor.inputs.encoder.id}" if predictor.inputs.encoder else ""
    result = {
        "model": arguments.output,
        **model_summary(predictor),
        "repeats": repeats,
        "unreadable": classifier.changes_.unreadable,
        "unlabelled": classifier.changes_.unlabelled,
        "columns": [asdict(c) for c in classes.columns] if classes else [],
    }
    wrote = f"Wrote {arguments.output}: {predictor.about.method}{encoder}, {classes_line(predictor)}."
    report(arguments, result, [wrote, *pool_lines(predictor), accuracy_line(predictor)])


def _with_check_sample(arguments: Namespace) -> Any:
    """The model that is to be replaced, if it is of the same kind and has a check sample."""
    old = model_at(arguments.output)
    if old is None or old.check is None or isinstance(old, MultiLabelPredictor) != arguments.multi_label:
        return None
    return load_model(arguments.output)
