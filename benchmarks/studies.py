"""The papers' studies."""

from statistics import fmean

from fieldguide.report.tables import figure

STUDIED = ("CUB, attributes", "Flowers")


def ablation(bench):
    runs = [bench.command("bench", "ablation", *bench.arguments(name), "--fresh", "--json") for name in STUDIED]
    rows = [
        [alike[0]["study"], alike[0]["row"], *(figure(row["harmonic"], row["deviation"]["harmonic"]) for row in alike)]
        for alike in zip(*(run.result["rows"] for run in runs), strict=True)
    ]
    yield "ablation", [["Study", "H", *STUDIED], *rows, ["", "*minutes taken*", *(run.seconds / 60 for run in runs)]]


def variance(bench):
    chart = ["--chart", bench.docs / "variance.png"]
    results = [
        bench.command("bench", "variance", *bench.arguments(name), *chart, "--json").result for name in STUDIED[::-1]
    ][::-1]

    def ratios(result, features, case):
        return [
            row["measured"] / row["predicted"]
            for row in result["statements"]
            if (row["features"], row["case"]) == (features, case)
        ]

    rows = [["Measured / predicted variance", "Synthetic, 32 to 8,192 features", *STUDIED]]
    for case, statement in {row["case"]: row["statement"] for row in results[0]["statements"]}.items():
        synthetic, real = ratios(results[0], "synthetic", case), [ratios(result, "real", case)[0] for result in results]
        rows.append(
            [
                f"Statement {statement}: {case}",
                f"{min(synthetic):.2f} to {max(synthetic):.2f}",
                *(f"{ratio:.2f}" for ratio in real),
            ]
        )
    studies = [result["attributes"] for result in results]
    rows.append(["Descriptor columns that are not normal, %", "", *(study["not_normal"] for study in studies)])
    correlations = (
        f"{fmean(study['correlations']):.2f} ({study['correlation_if_independent']:.2f})" for study in studies
    )
    yield "variance", [*rows, ["Their mean absolute correlation (if independent)", "", *correlations]]


def joint(bench):
    birds = bench.data / "birds50"
    size = ("--tasks", 10, "--trials", 2, "--image-size", 64)
    results = bench.command("bench", "joint", birds, "--classes", birds / "attributes.csv", *size, "--json").result[
        "initializations"
    ]
    keys = ("msa", "mua", "mh", "mauc", "mja", "forgetting")
    header = ["Initialization", "mSA", "mUA", "mH", "mAUC", "mJA", "Forgetting"]
    yield "joint", [header, *([name, *(result[key] for key in keys)] for name, result in results.items())]
