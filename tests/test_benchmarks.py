import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from test_classifier import LeastSquares
from worlds import World, write_squares

from fieldguide import InputError
from fieldguide.data.xlsa17 import read_benchmark
from fieldguide.evaluation import ablation, continual, joint, variance, zsl
from fieldguide.methods import make_method

TINY = ("--set", "steps=3", "--set", "hidden_size=8")


@pytest.fixture
def folder(world, tmp_path):
    return world.write_xlsa17(tmp_path / "xlsa17" / "data" / "TOY")


def write_v73(path, variables):
    """As MATLAB does: a 512-byte preamble, transposed matrices, and strings by reference."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if value.dtype != object:
                file[name] = value.T
                continue
            texts = [
                file.create_dataset(f"#refs#/{at}", data=np.array([[ord(c)] for c in text], np.uint16))
                for at, text in enumerate(value[:, 0])
            ]
            file.create_dataset(name, data=[[text.ref for text in texts]], dtype=h5py.ref_dtype)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def test_both_mat_versions_read_alike_and_only_trainval_is_trained_on(world, folder, tmp_path):
    for name, variables in zip(("res101.mat", "att_splits.mat"), world.mat_files(), strict=True):
        write_v73(tmp_path / name, variables)
    for data in (read_benchmark(folder), read_benchmark(tmp_path)):
        assert data.names == world.names.tolist()
        assert np.array_equal(data.descriptors, world.descriptors)
        assert [np.array_equal(*pair) for pair in zip(data.samples(data.train), (world.X, world.y), strict=True)] == [
            True
        ] * 2


def test_other_descriptors_are_aligned_by_name_and_names_are_optional(world, folder):
    _, splits = world.mat_files()
    savemat(
        folder / "other.mat", {"att": 5 * splits["att"][:, ::-1], "allclasses_names": splits["allclasses_names"][::-1]}
    )
    assert np.array_equal(read_benchmark(folder, "other.mat").descriptors, 5 * world.descriptors)
    savemat(
        folder / "att_splits.mat",
        {key: splits[key] for key in ("att", "trainval_loc", "test_seen_loc", "test_unseen_loc")},
    )
    assert read_benchmark(folder).names == list(range(1, 31))


def test_a_broken_benchmark_is_refused(world, folder):
    _, splits = world.mat_files()
    for change, message in [
        ({"trainval_loc": splits["train_loc"]}, "includes test rows"),
        ({"trainval_loc": splits["trainval_loc"] - 1}, "from 1 to"),
    ]:
        savemat(folder / "att_splits.mat", splits | change)
        with pytest.raises(InputError, match=message):
            read_benchmark(folder)
    (folder / "att_splits.mat").write_bytes(b"junk" * 99)
    with pytest.raises(InputError, match="not a readable MAT file"):
        read_benchmark(folder)


@pytest.mark.parametrize("method", ["gaussian", "classnorm"])
def test_changing_the_test_rows_changes_nothing_learned(folder, method, monkeypatch):
    data, heads, evaluate = read_benchmark(folder), [], zsl.evaluate
    monkeypatch.setattr(
        zsl, "evaluate", lambda model, *test: heads.append(model.predictor_.head) or evaluate(model, *test)
    )
    before = zsl.bench_zsl(data, method)
    data.features[data.test] *= -1
    after = zsl.bench_zsl(data, method)
    assert np.array_equal(heads[0].weight, heads[1].weight)
    assert np.array_equal(heads[0].bias, heads[1].bias)
    assert before["harmonic"] > 70 > after["harmonic"]


def test_bench_zsl_averages_seeds_and_finds_every_data_set(cli, world, folder):
    result = cli.json("bench", "zsl", folder, "--seeds", 2)
    assert result["harmonic"] == pytest.approx(np.mean([run["harmonic"] for run in result["runs"]]))
    assert [run["seed"] for run in result["runs"]] == [0, 1]
    assert result["published"] == []
    like_apy = World(seen=20, unseen=12, samples=[751] * 19 + [750], size=4)
    like_apy.write_xlsa17(folder.parent / "APY")
    assert list(cli.json("bench", "zsl", "xlsa17")["data_sets"]) == ["APY", "TOY"]
    assert "published for aPY" in cli("bench", "zsl", "xlsa17")
    assert "best epoch on the test set" in cli.out


OWN_METHOD = """
from worlds import LeastSquares
from fieldguide import CARNet

class Mine(LeastSquares):
    def __init__(self, ridge=1):
        self.ridge = ridge

class Small_net(CARNet):
    pass
"""


def test_bench_zsl_compares_several_methods_and_a_researchers_own(cli, folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_methods.py").write_text(OWN_METHOD)
    methods = ("--method", "eszsl", "--method", "own_methods:Mine", "--method", "own_methods.py:Small_net")
    command = ("bench", "zsl", folder, *methods, "--set", "ridge=2", *TINY)
    results = cli.json(*command)["methods"]
    assert list(results) == ["eszsl", "Mine", "Small_net"]
    assert results["eszsl"]["harmonic"] == cli.json("bench", "zsl", folder, "--method", "eszsl")["harmonic"]
    assert results["Mine"]["runs"][0]["settings"] == {"ridge": 2}
    assert results["Small_net"]["runs"][0]["settings"]["steps"] == 3

    harmonic = f"{results['Mine']['harmonic']:.1f}"
    for style, separator in (("text", None), ("markdown", "|"), ("latex", "&")):
        (row,) = [line for line in cli(*command, "--format", style).splitlines() if "Mine" in line]
        assert harmonic in [cell.strip() for cell in row.split(separator)]
    assert r"Small\_net" in cli.out

    for words, message in [
        (("--method", "nowhere:Mine"), "no module 'nowhere'"),
        (("--method", "own_methods:Mien"), "Did you mean 'Mine'"),
        (("--method", "pathlib:Path"), "not a method"),
        ((*methods, "--set", "rige=2"), "no setting 'rige'"),
    ]:
        assert message in cli.refuses("bench", "zsl", folder, *words)
    assert "Give --method once" in cli.refuses("bench", "continual", folder, *methods)


def test_a_name_from_a_file_never_imports_code():
    with pytest.raises(InputError, match="Unknown method"):
        make_method("worlds:LeastSquares")


def test_task_splits_are_the_papers():
    assert np.bincount(continual.split_into_tasks(717, 15)).tolist() == [47] * 3 + [48] * 12
    assert continual.split_into_tasks(200, 20).tolist() == np.repeat(range(20), 10).tolist()
    first, again, other = (continual.split_into_tasks(200, 20, "random", seed).tolist() for seed in (0, 0, 1))
    assert first == again != other


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_stream_metrics_match_brute_force(seed, tasks):
    rng = np.random.default_rng(seed)
    task_of, targets = continual.split_into_tasks(8, tasks, "random", seed), np.arange(80) % 8
    held_out = (np.arange(80) < 8) | (rng.random(80) < 0.3)
    scores = rng.normal(size=(tasks, 80, 8)) + np.eye(8)[targets]

    def accuracy(task, rows, offset=0.0):
        predicted = (scores[task] - offset * (task_of <= task)).argmax(1)
        return 100 * np.mean([np.mean(predicted[rows & (targets == c)] == c) for c in set(targets[rows])])

    def point(task, offset=0.0):
        return accuracy(task, held_out & (task_of[targets] <= task), offset), accuracy(
            task, task_of[targets] > task, offset
        )

    def area(task):
        leads = np.sort(scores[task][:, task_of <= task].max(1) - scores[task][:, task_of > task].max(1))
        seen, unseen = np.array([point(task, offset) for offset in [leads[0] - 1, *(leads + 1e-9)]]).T
        return np.trapezoid(seen, unseen) / 100

    earlier, of_task = range(tasks - 1), [held_out & (task_of[targets] == task) for task in range(tasks)]
    expected = {
        "msa": np.mean([accuracy(task, held_out & (task_of[targets] <= task)) for task in range(tasks)]),
        "mua": np.mean([point(task)[1] for task in earlier]),
        "mh": np.mean([2 * s * u / (s + u) for s, u in map(point, earlier)]),
        "mauc": np.mean([area(task) for task in earlier]),
        "mja": np.mean([accuracy(task, held_out) for task in range(tasks)]),
        "forgetting": np.mean(
            [
                max(accuracy(t, of_task[k]) for t in range(k, tasks - 1)) - accuracy(tasks - 1, of_task[k])
                for k in earlier
            ]
        ),
    }
    test = continual.StreamTest(targets, held_out, task_of)
    result = continual.summarize_stream([test.score(task, scores[task][test.rows(task)]) for task in range(tasks)])
    assert {key: result[key] for key in expected} == pytest.approx(expected)


def test_bench_continual_names_its_protocol_and_draws_its_chart(cli, folder):
    result = cli.json("bench", "continual", folder, "--tasks", 3, "--chart", "chart.png")
    assert [task["seen_classes"] for task in result["tasks"]] == [10, 20, 30]
    assert result["tasks"][-1]["harmonic"] is None
    assert result["mh"] > 60
    assert Path("chart.png").read_bytes().startswith(b"\x89PNG")
    assert "mH and mAUC over tasks 1 to 2" in cli(
        "bench", "continual", folder, "--tasks", 3, "--method", "carnet", "--strategy", "agem", *TINY
    )
    assert "CARNet's" in cli.out


def test_a_researchers_method_runs_in_the_benchmarks(folder):
    data = read_benchmark(folder)
    assert zsl.bench_zsl(data, LeastSquares())["harmonic"] > 70
    assert continual.bench_continual(data, LeastSquares(), tasks=3, seeds=4)["mh"] > 60


def test_the_joint_protocol_searches_without_test_rows_and_starts_afresh(cli, encoder, monkeypatch):
    write_squares(copies=4)
    streams, stream = [], joint._stream
    monkeypatch.setattr(joint, "_stream", lambda *given: streams.append(given[3]) or stream(*given))
    options = (
        "--tasks",
        5,
        "--trials",
        2,
        "--epochs",
        1,
        "--image-size",
        32,
        "--encoder",
        encoder("timm"),
        "--init",
        "xavier",
    )
    result = cli.json("bench", "joint", ".", "--classes", "squares.csv", *options)["initializations"]["xavier"]
    assert [task["seen_classes"] for task in result["tasks"]] == [3, 6]
    assert [len(data.images) for data in streams] == [8 * 4, 8 * 4, 6 * (4 + 3)]


def test_an_ablation_resumes_and_prints_in_every_format(cli, folder, monkeypatch):
    command, runs, bench = (
        ("bench", "ablation", folder, "--seeds", 2, "--study", "carnet", *TINY),
        [],
        ablation.bench_zsl,
    )

    def interrupted_once(*given):
        runs.append(given)
        if len(runs) == 4:
            raise KeyboardInterrupt
        return bench(*given)

    monkeypatch.setattr(ablation, "bench_zsl", interrupted_once)
    cli(*command, status=130)
    rows = cli.json(*command)["rows"]
    assert (len(rows), len(runs)) == (5, 11)
    mean = f"{rows[-1]['harmonic']:.1f}"
    assert f" {mean} ± " in cli(*command, "--format", "markdown")
    assert rf" {mean} $\pm$" in cli(*command, "--format", "latex")
    assert cli(*command, "--format", "csv").splitlines()[-1].startswith("carnet,CARNet,")
    assert len(runs) == 11


@pytest.mark.filterwarnings("ignore:.*always naming one class")  # after two steps
def test_every_ablation_row_is_a_different_model(folder):
    rows = ablation.bench_ablation(read_benchmark(folder), ["classnorm", "sweep"], 1, {"steps": 2, "hidden_size": 8})
    assert len({row["calibration_error"] for row in rows}) == len(rows) == 30


@pytest.mark.parametrize("seed", [0, 1])
def test_the_three_statements_hold(seed):
    rng = np.random.default_rng(seed)
    rows = variance.check_statements(
        3 * rng.normal(size=(256, 128)), rng.gamma(2, size=(50, 30)) - 1.5, networks=40, seed=seed
    )
    assert [row["statement"] for row in rows] == [1, 2, 2, 3]
    assert [row["measured"] / row["predicted"] for row in rows] == pytest.approx([1] * 4, abs=0.08)
    assert rows[1]["measured"] > 50 * rows[2]["measured"]


def test_the_attribute_study_tells_skewed_correlated_attributes_from_normal_ones(cli, folder, monkeypatch):
    rng = np.random.default_rng(0)
    normal, skewed = map(
        variance.study_attributes,
        (rng.normal(size=(300, 60)), np.exp(rng.normal(size=(300, 60)) + rng.normal(size=(300, 1)))),
    )
    assert normal["not_normal"] < 15 < 90 < skewed["not_normal"]
    assert np.mean(normal["correlations"]) == pytest.approx(normal["correlation_if_independent"], rel=0.1)
    assert np.mean(skewed["correlations"]) > 0.2
    monkeypatch.setattr(variance, "SYNTHETIC_SIZES", [32])
    assert "Predicted" in cli("bench", "variance", folder, "--chart", "variance.svg")
    assert "<svg" in Path("variance.svg").read_text()
