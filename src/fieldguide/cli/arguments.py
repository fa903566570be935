"""Every command's arguments. Each names the function that runs it, as ``module:function``."""

import argparse
import sys
from typing import Any, NoReturn

from fieldguide import __version__
from fieldguide.cli.output import note

DATA = "a folder with a sub-folder of images for each class, a table, or an .npz with features and labels"
INPUT = "an image, a folder of images, a table, a .txt with one input a line, an .npz or an .npy"
SHEET = "a table: the class name, then attribute columns, a description column, or nothing; or a .txt of names"
METHODS = "gaussian (the default), classnorm, carnet, eszsl, similarity, or your own as module:Class"


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, and lets options come between positional arguments."""

    has_commands = False

    def error(self, message: str) -> NoReturn:
        note(f"error: {message}. See `{self.prog} --help`.")
        sys.exit(2)

    def commands(self) -> Any:
        """Start a group of sub-commands."""
        self.has_commands = True
        return self.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self.has_commands:
            return super().parse_known_args(args, namespace)
        self.has_commands = True  # the intermixed parse calls this method again
        return self.parse_known_intermixed_args(args, namespace)


def build_parser() -> Parser:
    """The parser of the whole command line."""
    parser = Parser(
        prog="fieldguide",
        description="Zero-shot classification: learn from the classes that have examples, "
        "and recognise the others from a row of attributes or a sentence.",
    )
    parser.add_argument("--version", action="version", version=f"fieldguide {__version__}")
    commands = parser.commands()
    _add_training(commands)
    _add_using(commands)
    _add_labelling(commands)
    _add_updating(commands)
    _add_benchmarks(commands.add_parser("bench", help="run the papers' benchmarks").commands())
    return parser


def _add_training(commands: Any) -> None:
    demo = _command(
        commands, "demo", "demo:demo", "recognise accented letters it never saw, offline", reports=False, device=False
    )
    demo.add_argument(
        "folder", metavar="DIR", nargs="?", default="fieldguide-demo", help="where to write the data and the model"
    )

    train = _command(commands, "train", "train:train", "train a model")
    train.add_argument(
        "data", metavar="DATA", nargs="?", help=f"{DATA}; left out, the model starts from the classes' words alone"
    )
    train.add_argument(
        "--inputs", choices=["photos", "texts"], help="what the model will be given, if there is no DATA"
    )
    train.add_argument(
        "--unlabelled", dest="pool", metavar="INPUT", nargs="+", default=[], help="also adapt to these, as `adapt` does"
    )
    train.add_argument("--classes", metavar="SHEET", required=True, help=SHEET)
    train.add_argument("-o", "--output", metavar="MODEL", required=True, help="the model file to write")
    train.add_argument(
        "--force",
        action="store_true",
        help="overwrite an updated model, or a file that is neither a model nor an input",
    )
    train.add_argument("--seed", type=int, default=0, metavar="N")
    train.add_argument(
        "--class-prior",
        default="auto",
        metavar="auto|equal|FILE",
        help="how common the classes are: as the labels if plainly uneven (the default), equal, or a table class,share",
    )
    _encoder(train)
    train.add_argument("--text-encoder", metavar="E", help="what embeds descriptions: a hub id or a folder")
    _method(train)
    _columns(train)
    _ray(train)

    embed = _command(commands, "embed", "embed:embed", "write the features of images or texts to an .npz")
    embed.add_argument("data", metavar="DATA", help="a folder of images, or a table of texts or image paths")
    embed.add_argument("-o", "--output", metavar="OUT.npz", required=True)
    _encoder(embed)
    _columns(embed)
    _ray(embed)

    cache = _command(commands, "cache", "inspect:cache", "show or clear the feature cache", device=False)
    cache.add_argument("--clear", action="store_true", help="delete all cached features")


def _add_using(commands: Any) -> None:
    predict = _command(commands, "predict", "predict:predict", "label images, texts or features", model=True)
    predict.add_argument("inputs", metavar="INPUT", nargs="*", help=INPUT)
    predict.add_argument("--text", action="append", default=[], help="a text to label; may be repeated")
    predict.add_argument("--top-k", type=int, default=1, metavar="K", help="give the K most likely labels")
    predict.add_argument(
        "--only", action="append", default=[], metavar="CLASS", help="choose among these; may be repeated"
    )
    _min_confidence(predict)
    _max_novelty(predict)
    predict.add_argument("--sort-into", metavar="DIR", help="copy the photos into a folder for each label and status")
    predict.add_argument("--explain", action="store_true", help="say what favours each label over the runner-up")
    predict.add_argument(
        "-o",
        "--output",
        metavar="OUT.csv",
        help="write input,label,confidence,status,guess,novelty,reason and a table's other columns",
    )
    _unseen_share(predict)
    _columns(predict, labelled=False)
    _ray(predict)

    evaluate = _command(commands, "evaluate", "inspect:evaluate", "score a model on labelled data", model=True)
    evaluate.add_argument("data", metavar="DATA", help=DATA)
    evaluate.add_argument("--report", metavar="OUT.html", help="also write a self-contained page")
    evaluate.add_argument("--no-examples", action="store_true", help="leave your photos and texts out of the page")
    _unseen_share(evaluate)
    _columns(evaluate)

    export = _command(
        commands, "export", "inspect:export", "write one ONNX file that needs no PyTorch", model=True, device=False
    )
    export.add_argument("-o", "--output", metavar="OUT.onnx", required=True)
    _max_novelty(export)

    serve = _command(commands, "serve", "web:serve", "answer HTTP requests", model=True, reports=False)
    serve.add_argument("--host", default="127.0.0.1", metavar="H", help="any other than loopback needs a token")
    serve.add_argument("--port", type=int, default=8000, metavar="N", help="default 8000; 0 takes a free one")
    serve.add_argument("--token", metavar="T", help="what clients must send; FIELDGUIDE_TOKEN hides it from `ps`")
    _min_confidence(serve)
    _max_novelty(serve)

    _command(commands, "info", "inspect:info", "describe a model file", model=True, device=False)


def _add_labelling(commands: Any) -> None:
    review = _command(
        commands, "review", "web:review", "label in a browser while the model learns", model=True, reports=False
    )
    review.add_argument("inputs", metavar="INPUT", nargs="+", help="a folder of photos, or a table or .txt of texts")
    review.add_argument("--labels", metavar="FILE.csv", help="where decisions are kept (default: NAME.labels.csv)")
    review.add_argument("--port", type=int, default=0, metavar="N", help="by default, a free one")
    _columns(review, labelled=False)

    suggest = _command(
        commands, "suggest", "labelling:suggest", "pick the inputs whose labels would teach most", model=True
    )
    suggest.add_argument("inputs", metavar="INPUT", nargs="+", help=INPUT)
    suggest.add_argument("-n", dest="count", type=int, default=50, metavar="N", help="how many (default 50)")
    _columns(suggest, labelled=False)

    audit = _command(commands, "audit", "labelling:audit", "list the labels that are likely wrong", model=True)
    audit.add_argument("data", metavar="DATA", help=DATA)
    _columns(audit)

    for parser in (suggest, audit):
        parser.add_argument("-o", "--output", metavar="OUT.csv", help="write a table to fill in and give to `learn`")
        parser.add_argument("--force", action="store_true", help="let -o overwrite a file")


def _add_updating(commands: Any) -> None:
    add = _command(commands, "add", "update:add", "add classes by their descriptors, without retraining", model=True)
    add.add_argument("--classes", metavar="SHEET", required=True, help=SHEET)
    add.add_argument(
        "--ignore-column", action="append", default=[], metavar="NAME", help="leave a column of the sheet out"
    )

    remove = _command(commands, "remove", "update:remove", "stop predicting some classes", model=True)
    remove.add_argument("labels", metavar="CLASS", nargs="+")

    learn = _command(commands, "learn", "update:learn", "learn from more examples", model=True)
    learn.add_argument("data", metavar="DATA", help=DATA)
    learn.add_argument("--classes", metavar="SHEET", help="descriptors of classes that the model does not have yet")
    _columns(learn)

    forget = _command(commands, "forget", "update:forget", "take learned examples out again", model=True)
    forget.add_argument("data", metavar="DATA", help=DATA)
    _columns(forget)

    rename = _command(commands, "rename", "update:rename", "rename a class, or merge it into another", model=True)
    rename.add_argument("old", metavar="OLD")
    rename.add_argument("new", metavar="NEW")

    adapt = _command(commands, "adapt", "update:adapt", "learn from unlabelled inputs", model=True)
    adapt.add_argument("pool", metavar="INPUT", nargs="*", help=f"{INPUT}; they replace any earlier ones")
    adapt.add_argument("--reset", action="store_true", help="undo the adaptation exactly")
    _columns(adapt, labelled=False)

    for parser in (add, learn):
        parser.add_argument("--replace", action="store_true", help="let the sheet change known classes' descriptors")
    for parser in (add, remove, learn, forget, rename, adapt):
        parser.add_argument("-o", "--output", metavar="OUT", help="write here and leave MODEL as it is")
        parser.add_argument("--force", action="store_true", help="let -o overwrite an updated model or another file")


def _add_benchmarks(commands: Any) -> None:
    zsl = _command(
        commands, "zsl", "bench:zsl", "the official split of one data set or of all, for each --method given"
    )
    zsl.add_argument(
        "--transductive", action="store_true", help="add a row for the model adapted to the test rows, without labels"
    )
    zsl.add_argument("--format", choices=["text", "table", "markdown", "latex"], default="text", help="of the table")
    continual = _command(commands, "continual", "bench:continual", "classes arriving task by task")
    continual.add_argument("--tasks", type=int, default=20, metavar="T", help="the number of tasks (default 20)")
    continual.add_argument("--order", choices=["index", "random"], default="index", help="of the classes")
    continual.add_argument("--chart", metavar="OUT.png", help="draw the metrics over the tasks")
    for parser in (zsl, continual):
        _benchmark(parser, seeds=1)
        _method(parser)

    joint = _command(
        commands,
        "joint",
        "bench:joint",
        "the class-normalization paper's continual protocol, training the image encoder too",
    )
    joint.add_argument(
        "folder", metavar="DIR", help="a folder with train/ and test/, each with a sub-folder of images for each class"
    )
    joint.add_argument("--classes", metavar="SHEET", required=True, help="a table of attributes")
    joint.add_argument(
        "--init", action="append", metavar="NAME", help="classnorm, xavier, kaiming-in or kaiming-out (default: all)"
    )
    joint.add_argument(
        "--tasks",
        type=int,
        default=10,
        metavar="T",
        help="the number of tasks, of which the search takes 3 (default 10)",
    )
    joint.add_argument("--trials", type=int, default=32, metavar="N", help="how many of the grid's 32 settings to try")
    joint.add_argument("--epochs", type=int, default=5, metavar="N", help="for each task (default 5)")
    joint.add_argument("--image-size", type=int, default=224, metavar="PIXELS")
    joint.add_argument(
        "--encoder", default="timm/resnet18.a1_in1k", metavar="E", help="a timm model's hub id or folder"
    )
    joint.add_argument("--seeds", type=int, default=1, metavar="N", help="average over N seeds (default 1)")

    ablation = _command(commands, "ablation", "bench:ablation", "the papers' ablations; an interrupted run resumes")
    ablation.add_argument(
        "--study", action="append", choices=["classnorm", "carnet", "sweep"], help="may be repeated (default: all)"
    )
    ablation.add_argument("--format", choices=["text", "table", "csv", "markdown", "latex"], default="text")
    ablation.add_argument("--fresh", action="store_true", help="neither reuse nor keep finished runs")
    _benchmark(ablation, seeds=3)
    _settings(ablation)

    variance = _command(
        commands, "variance", "bench:variance", "check the class-normalization paper's three statements", device=False
    )
    variance.add_argument(
        "--chart", metavar="OUT.png", help="plot measured against predicted, and the attribute studies"
    )
    _benchmark(variance)


def _command(
    commands: Any, name: str, run: str, summary: str, *, model: bool = False, reports: bool = True, device: bool = True
) -> Any:
    parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    parser.set_defaults(run=run)
    if model:
        parser.add_argument("model", metavar="MODEL")
    if reports:
        parser.add_argument("--json", action="store_true", help="print one JSON object; accuracies are in percent")
    if device:
        parser.add_argument(
            "--device", default="auto", metavar="D", help="auto (the default), cpu, cuda, cuda:N or mps"
        )
        parser.add_argument("--no-cache", action="store_true", help="neither read nor write the feature cache")
    return parser


def _benchmark(parser: Any, seeds: int | None = None) -> None:
    parser.add_argument("folder", metavar="DIR", help="an xlsa17 data set folder, with res101.mat and att_splits.mat")
    parser.add_argument("--descriptors", metavar="FILE.mat", help="other descriptors, such as sent_splits.mat")
    if seeds:
        parser.add_argument(
            "--seeds", type=int, default=seeds, metavar="N", help=f"average over N seeds (default {seeds})"
        )


def _method(parser: Any) -> None:
    parser.add_argument("--method", action="append", metavar="M", help=METHODS)
    strategies = "balanced-replay (the default), replay, sequential, agem, ewc, mas or joint"
    parser.add_argument("--strategy", metavar="S", help=f"how a network keeps learning: {strategies}")
    _settings(parser)


def _settings(parser: Any) -> None:
    presets = "fast (the default), notebook, sun, cub, awa1, awa2, apy, ..."
    parser.add_argument("--preset", metavar="NAME", help=f"a network's recipe: {presets}")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting; may be repeated"
    )


def _encoder(parser: Any) -> None:
    parser.add_argument(
        "--encoder", metavar="E", help="'pixels', a hub id or a folder (by default, one suited to the data)"
    )


def _ray(parser: Any) -> None:
    parser.add_argument(
        "--ray",
        nargs="?",
        const="",
        metavar="ADDRESS",
        help="work on a Ray cluster, or without an address on a private local one",
    )


def _min_confidence(parser: Any) -> None:
    parser.add_argument(
        "--min-confidence", type=float, default=0.0, metavar="P", help="leave inputs below this probability unlabelled"
    )


def _max_novelty(parser: Any) -> None:
    parser.add_argument(
        "--max-novelty",
        type=float,
        default=0.99,
        metavar="P",
        help="call an input unfamiliar if it is stranger than this share of known ones (default 0.99; 1 turns it off)",
    )


def _unseen_share(parser: Any) -> None:
    parser.add_argument(
        "--unseen-share", type=float, metavar="P", help="the share of inputs expected from unseen classes (default 0.5)"
    )


def _columns(parser: Any, labelled: bool = True) -> None:
    group = parser.add_argument_group("columns of a table, where they are not plain")
    group.add_argument("--input-column", metavar="NAME", help="the texts or image paths")
    group.add_argument(
        "--ignore-column", action="append", default=[], metavar="NAME", help="leave out; may be repeated"
    )
    parser.set_defaults(label_column=None, group_column=None)
    if labelled:
        group.add_argument("--label-column", metavar="NAME", help="the classes")
        group.add_argument(
            "--group-column", metavar="NAME", help="related samples, which are never split for validation"
        )
