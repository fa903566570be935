"""Regenerate every measured figure in the docs.

    python benchmarks/run.py DATA [--yardstick FILE] [--only SECTION ...]

docs/results.md says what DATA holds. Each section replaces its own tables in the docs, between their markers.
Run nothing else meanwhile: most sections take timings.
"""

import argparse
import os
import re
import tempfile
import time
from importlib import import_module
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
SECTIONS = {
    "demo": "own_data:demo",
    "jobs": "jobs:jobs",
    "fit-supervised": "fit_supervised:priors",
    "fit-adapting": "fit_adapting:constants",
    "fit-words": "words:constants",
    "setfit": "words:against_setfit",
    "long-texts": "words:long_texts",
    "word-speed": "words:speed",
    "multi-label": "multi_label:accuracy",
    "fit-multi-label": "multi_label:constants",
    "multi-label-speed": "multi_label:speed",
    "none": "stopping:none_of_these",
    "fit-none": "stopping:constants",
    "precision": "stopping:promises",
    "label-curve": "label_curve:label_curve",
    "names-alone": "label_curve:names_alone",
    "against-logistic": "label_curve:against_logistic",
    "adapt": "pool:adapt",
    "transductive": "pool:transductive",
    "novelty": "pool:novelty",
    "suggest": "pool:suggest",
    "audit": "pool:audit",
    "pool-speed": "pool:speed",
    "zsl": "accuracy:zsl",
    "training": "accuracy:training",
    "network-training": "accuracy:network_training",
    "notebooks": "accuracy:notebooks",
    "splits": "accuracy:splits",
    "fit-estimate": "accuracy:estimate_weight",
    "noise": "accuracy:noise",
    "parts": "accuracy:parts",
    "shots": "accuracy:shots",
    "continual": "accuracy:continual",
    "strategies": "accuracy:strategies",
    "ablation": "studies:ablation",
    "variance": "studies:variance",
    "joint": "studies:joint",
    "own-data": "own_data:accuracy",
    "framing": "own_data:framing",
    "encoding": "encoding:speed",
    "int8": "encoding:accuracy",
    "export": "own_data:export",
    "scale": "speed:scale",
    "commands": "speed:commands",
    "cold": "speed:cold",
    "million": "speed:million",
    "limits": "at_the_limits:measure",
    "serving": "web:serving",
    "reviewing": "web:reviewing",
    "picture": "web:picture",
}


def write_table(name: str, rows: list[list[object]]) -> None:
    """Put a table between the markers of this name, wherever in the docs they are."""
    from fieldguide.report.tables import as_table

    cells = [[f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    table = re.sub(r"-{3,}", "---", re.sub(r" {2,}", " ", as_table(cells, "github"))) + "\n"
    print(table, flush=True)
    marked = re.compile(rf"(<!-- measured: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in (DOCS.parent / "README.md", *DOCS.glob("*.md")):
        text, found = marked.subn(lambda match: match[1] + table + match[2], page.read_text(encoding="utf-8"))
        if found:
            page.write_text(text, encoding="utf-8")
            return
    raise SystemExit(f"No page of the docs has a place for the table {name!r}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--yardstick", type=Path, help="a script that times the published recipes; see docs/results.md")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    arguments = parser.parse_args()
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from harness import Bench

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data.resolve(), arguments.yardstick, Path(scratch), DOCS)
        for section in arguments.only:
            module, function = SECTIONS[section].split(":")
            started = time.perf_counter()
            for name, rows in getattr(import_module(module), function)(bench):
                write_table(name, rows)
            print(f"{section}: {time.perf_counter() - started:.0f} s\n", flush=True)


if __name__ == "__main__":
    main()
