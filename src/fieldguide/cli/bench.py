"""``bench``. Each benchmark's module is imported by its own command, since some need PyTorch."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from fieldguide.base.errors import InputError, require_extra
from fieldguide.cli.methods import method_of, methods_of, settings_of
from fieldguide.cli.output import aligned, note, report
from fieldguide.data.xlsa17 import Benchmark, find_benchmarks, read_benchmark
from fieldguide.report.tables import COLUMNS, as_csv, as_markup, figure

STREAM_COLUMNS = {"msa": "mSA", "mua": "mUA", "mh": "mH", "mauc": "mAUC", "mja": "mJA", "forgetting": "Forgetting"}
NUMBERS = range(1, 10)


def zsl(arguments: Namespace) -> None:
    """One data set, or every one below the folder."""
    from fieldguide.evaluation.zsl import bench_zsl

    methods, folders = methods_of(arguments), find_benchmarks(arguments.folder)
    is_root, results = folders != [Path(arguments.folder)], dict[str, list[dict[str, Any]]]()
    for folder in folders:
        if is_root and arguments.descriptors and not (folder / arguments.descriptors).exists():
            note(f"Skipping {folder}, which has no {arguments.descriptors}.")
            continue
        data = read_benchmark(folder, arguments.descriptors)
        results[folder.resolve().name] = [
            bench_zsl(data, method, arguments.seeds, arguments.device, arguments.transductive) for method in methods
        ]
        del data
    if not results:
        raise InputError(f"No data set in {arguments.folder} has {arguments.descriptors}. Give a file that they hold.")
    shown = {
        name: each[0] if len(each) == 1 else {"methods": {result["method"]: result for result in each}}
        for name, each in results.items()
    }
    report(arguments, {"data_sets": shown} if is_root else shown.popitem()[1], _zsl_lines(arguments, results))


def _zsl_lines(arguments: Namespace, results: dict[str, list[dict[str, Any]]]) -> Iterator[str]:
    rows, sources = [["Data", "Method", *COLUMNS.values(), "Fit, s"]], dict[str, int]()
    for name, of_methods in results.items():
        for result in of_methods:
            measured = {f"{result['method']}, measured": result}
            if "transductive" in result:
                measured[f"{result['method']}, transductive: adapted to the test inputs"] = result["transductive"]
            for title, row in measured.items():
                rows.append([name, title, *_cells(row, COLUMNS), figure(row["fit_seconds"], digits=2)])
        for paper in of_methods[0]["published"]:
            mark = sources.setdefault(f"{paper['source']}: {paper['note']}.", len(sources) + 1)
            figures = [*(figure(paper.get(key)) for key in COLUMNS), figure(paper.get("fit_seconds"), digits=0)]
            rows.append([name, f"published for {paper['data_set']} [{mark}]", *figures])
    yield from _table_lines(rows, arguments.format)
    if sources:
        notes = ["Published figures are for ResNet-101 features and a GPU, whatever the folder holds."]
        notes += [f"[{mark}] {source}" for source, mark in sources.items()]
        yield ""
        yield from (f"% {line}" if arguments.format == "latex" else line for line in notes)


def _table_lines(rows: list[list[str]], style: str) -> Iterable[str]:
    """The first two columns are words, and the others numbers."""
    numbers = NUMBERS[1:]
    return aligned(rows, numbers) if style in ("text", "table") else as_markup(rows, style, numbers).splitlines()


def continual(arguments: Namespace) -> None:
    from fieldguide.evaluation.continual import bench_continual

    method, charts = method_of(arguments), _charts(arguments)
    result = bench_continual(
        _data(arguments), method, arguments.tasks, arguments.order, arguments.seeds, arguments.device
    )
    if charts:
        charts.save_chart(
            charts.stream_chart(result["tasks"], f"{Path(arguments.folder).resolve().name}: {method.name}"),
            arguments.chart,
        )
    keys = ("seen", "unseen", "harmonic", "ausuc", "joint")
    tasks = [[task["task"], task["seen_classes"], *(figure(task[key]) for key in keys)] for task in result["tasks"]]
    by_task = aligned([["Task", "Seen classes", "S", "U", "H", "AUSUC", "Joint"], *tasks], NUMBERS)
    report(arguments, result, [*by_task, "", *_stream_lines({method.name: result})])


def joint(arguments: Namespace) -> None:
    """The stream of images with the encoder trained too."""
    require_extra("timm", "torch")
    from fieldguide.evaluation.joint import INITIALIZATIONS, Study, bench_joint, read_image_benchmark

    study = Study(
        arguments.encoder, arguments.tasks, arguments.trials, arguments.epochs, arguments.image_size, arguments.device
    )
    data = read_image_benchmark(arguments.folder, arguments.classes, study)
    results = {init: bench_joint(data, study, init, arguments.seeds) for init in arguments.init or INITIALIZATIONS}
    report(arguments, {"initializations": results}, _stream_lines(results))


def _stream_lines(results: dict[str, dict[str, Any]]) -> list[str]:
    rows = [
        [name, *_cells(result, STREAM_COLUMNS), figure(result["fit_seconds"], digits=2)]
        for name, result in results.items()
    ]
    first = next(iter(results.values()))
    table = aligned([["", *STREAM_COLUMNS.values(), "Fit, s"], *rows], NUMBERS)
    return [*table, f"Protocol: {first['protocol']}.", f"Averages: {first['averaged_over']}."]


def ablation(arguments: Namespace) -> None:
    from fieldguide.encoders.cache import cache_folder
    from fieldguide.evaluation.ablation import STUDIES, bench_ablation

    journal = None if arguments.fresh else cache_folder() / "runs"
    studies = arguments.study or list(STUDIES)
    rows = bench_ablation(_data(arguments), studies, arguments.seeds, settings_of(arguments), journal, arguments.device)
    cells = [["Study", "Row", *COLUMNS.values()], *([row["study"], row["row"], *_cells(row, COLUMNS)] for row in rows)]
    lines = as_csv(rows).splitlines() if arguments.format == "csv" else _table_lines(cells, arguments.format)
    report(arguments, {"rows": rows}, lines)


def variance(arguments: Namespace) -> None:
    require_extra("torch", "torch")
    from fieldguide.evaluation.variance import bench_variance

    charts = _charts(arguments)
    result = bench_variance(_data(arguments))
    if charts:
        charts.save_chart(charts.variance_chart(result), arguments.chart)
    rows = [
        [
            row["statement"],
            row["case"],
            row["features"],
            row["feature_size"],
            f"{row['predicted']:.4g}",
            f"{row['measured']:.4g}",
            f"{row['measured'] / row['predicted']:.2f}",
        ]
        for row in sorted(result["statements"], key=lambda row: (row["statement"], row["case"]))
    ]
    attributes = result["attributes"]
    lines = [
        *aligned([["Statement", "Case", "Features", "Size", "Predicted", "Measured", "Ratio"], *rows], NUMBERS[2:]),
        f"{figure(attributes['not_normal'])}% of the {attributes['attributes']} attributes fail a normality test "
        "at the 5% level.",
        f"Their mean absolute correlation is {fmean(attributes['correlations']):.2f}; "
        f"independent ones would give {attributes['correlation_if_independent']:.2f}.",
    ]
    report(arguments, result, lines)


def _data(arguments: Namespace) -> Benchmark:
    return read_benchmark(arguments.folder, arguments.descriptors)


def _cells(result: dict[str, Any], columns: dict[str, str]) -> list[str]:
    return [figure(result[key], result["deviation"][key]) for key in columns]


def _charts(arguments: Namespace) -> Any:
    """The charts module if a chart is wanted, once its path is known to be good."""
    if not arguments.chart:
        return None
    from fieldguide.report import charts

    charts.check_chart_path(arguments.chart)
    return charts
