"""The ``embed`` command."""

from argparse import Namespace

import fieldguide
from fieldguide.base.errors import InputError
from fieldguide.cli.options import check_ignored, check_output, cluster_of, columns_of
from fieldguide.cli.output import report
from fieldguide.cli.reading import note_columns, read_data
from fieldguide.data.npz import write_features
from fieldguide.report import outputs


def embed(arguments: Namespace) -> None:
    check_output(arguments.output, arguments.data, arguments.encoder)
    if not arguments.output.lower().endswith(".npz"):
        raise InputError(f"{arguments.output} would not be read back as features. Give it the extension .npz.")
    outputs.FEATURES.check(arguments.output)
    with cluster_of(arguments) as cluster:
        if cluster is None:
            data = read_data(arguments.data, columns_of(arguments), labelled=None)
            features = fieldguide.embed(data, arguments.encoder, arguments.device)
        else:
            data = fieldguide.distributed.embed(
                cluster, arguments.data, columns_of(arguments), arguments.encoder, arguments.device
            )
            if data.table is not None:  # several shards come back without their columns
                check_ignored(arguments.ignore_column, data.header)
            note_columns(data)
            features = data.inputs
    assert features.made_by is not None
    names = [str(name) for name in data.names] if features.made_by[1] == "images" or data.are_files else None
    write_features(arguments.output, features, labels=data.labels, groups=data.groups, names=names)
    (samples, size), encoder = features.items.shape, features.made_by[0].id
    result = {
        "output": arguments.output,
        "samples": samples,
        "feature_size": size,
        "encoder": encoder,
        "labelled": data.labels is not None,
    }
    unlabelled = ", without labels" if data.labels is None else ""
    report(arguments, result, [f"Wrote {arguments.output}: {samples:,} x {size:,} features by {encoder}{unlabelled}."])
