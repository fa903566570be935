"""Which folder may import which, and what the public interface must document."""

import ast
import inspect
import re
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

import fieldguide

PACKAGE = Path(fieldguide.__file__).parent
# Each may import only those before it.
ORDER = [
    *("base", "nn", "head", "metrics", "data", "encoders", "words", "statistics", "validation", "methods", "novelty"),
    *("prediction", "model", "multilabel", "persistence", "inspection", "classifier", "evaluation", "model_selection"),
    *("report", "distributed", "export", "web", "cli"),
]
# `Predictor.load` is public, and the reader that it calls must build a predictor.
EXCEPTIONS = {("prediction/predictor.py", "persistence"), ("multilabel/predictor.py", "persistence")}
PUBLIC_MODULES = [
    *("", ".data", ".data.xlsa17", ".distributed", ".evaluation.continual", ".evaluation.zsl", ".head", ".methods"),
    *(".methods.networks.strategies", ".metrics", ".model_selection", ".nn"),
]


def imported_names(path):
    """Also those inside functions."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def imported_parts(path):
    for package, part, *_ in ([*name, "__init__"] for name in imported_names(path)):
        if package == "fieldguide" and part != "__version__":
            yield part if part in ORDER else "web"  # the package itself offers everything up to there


def imported_files(path):
    for package, *parts in imported_names(path):
        if package == "fieldguide" and parts != ["__version__"]:
            places = [PACKAGE.joinpath(*parts[:length]) for length in range(len(parts), -1, -1)]
            files = (file for place in places for file in (place.with_suffix(".py"), place / "__init__.py"))
            yield next(file for file in files if file.is_file())


def test_no_files_import_each_other_in_a_circle():
    imports = {path: set(imported_files(path)) for path in PACKAGE.rglob("*.py")}
    assert PACKAGE / "encoders/cache.py" in imports[PACKAGE / "encoders/pipeline.py"]
    for file, _ in EXCEPTIONS:
        imports[PACKAGE / file].remove(PACKAGE / "persistence/model_file.py")
    TopologicalSorter(imports).prepare()


def test_only_the_documented_modules_lie_loose():
    parts = {path.stem for path in PACKAGE.iterdir() if not path.name.startswith(("_", "py.typed"))}
    assert parts == set(ORDER)


@pytest.mark.parametrize("part", ORDER)
def test_a_folder_imports_only_those_before_it(part):
    paths = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    imports = {(path.relative_to(PACKAGE).as_posix(), other) for path in paths for other in imported_parts(path)}
    assert {(path, other) for path, other in imports if ORDER.index(other) > ORDER.index(part)} <= EXCEPTIONS


def public_objects():
    for suffix in PUBLIC_MODULES:
        module = import_module(f"fieldguide{suffix}")
        for name in module.__all__:
            if isinstance(value := getattr(module, name), str):
                continue
            yield name, value
            if inspect.isclass(value):
                for member_name, member in inspect.getmembers(value, inspect.isroutine):
                    is_ours = (getattr(member, "__module__", None) or "").startswith("fieldguide")
                    if is_ours and callable(member) and not member_name.startswith("_"):
                        yield f"{name}.{member_name}", member


def undocumented(value):
    if inspect.isclass(value):
        text = "\n".join(base.__doc__ or "" for base in value.__mro__)
        is_ours = any(base.__module__.startswith("fieldguide") for base in value.__mro__ if "__init__" in vars(base))
        parameters = list(inspect.signature(value.__init__).parameters) if is_ours else []
        wanted = [name for name in parameters if name not in ("self", "args", "kwargs")]
    else:
        text, signature = inspect.getdoc(value) or "", inspect.signature(value)
        wanted = [name for name in signature.parameters if name != "self"]
        if signature.return_annotation is not None:
            wanted.append("Returns")
    return [name for name in wanted if not re.search(rf"^\s*{name}:", text, re.MULTILINE)]


def test_every_public_name_documents_its_parameters_and_result():
    objects = dict(public_objects())
    assert {"ZeroShotClassifier.fit", "Predictor.top_k", "CircleLoss.forward"} <= set(objects)
    assert {name: missing for name, value in objects.items() if (missing := undocumented(value))} == {}
