"""Every command's arguments. A command is run by the function of its name, in the module given with it."""

import argparse
import sys
from typing import Any, NoReturn

from fieldguide import __version__
from fieldguide.cli.output import note

DATA = "a folder with a sub-folder of images or documents for each class, a table, or an .npz with labels"
INPUT = "an image or document, a folder of them, a table, a .txt with one input a line, an .npz or an .npy"
SHEET = "a table: the class name, then attribute columns, a description column, or nothing; or a .txt of names"
METHODS = "gaussian (the default), classnorm, carnet, eszsl, similarity, or your own as module:Class"


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, and lets options come between positional arguments."""

    has_commands = False

    def error(self, message: str) -> NoReturn:
        note(f"error: {message}. See `{self.prog} --help`.")
        sys.exit(2)

    def commands(self) -> Any:
        self.has_commands = True
        return self.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def value(self, name: str, metavar: str, help: str | None = None, **options: Any) -> None:
        self.add_argument(name, metavar=metavar, help=help, **options)

    def flag(self, name: str, help: str) -> None:
        self.add_argument(name, action="store_true", help=help)

    def output(self, metavar: str, help: str | None = None, required: bool = False) -> None:
        self.add_argument("-o", "--output", metavar=metavar, help=help, required=required)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self.has_commands:
            return super().parse_known_args(args, namespace)
        self.has_commands = True  # the intermixed parse calls this method again
        return self.parse_known_intermixed_args(args, namespace)


def build_parser() -> Parser:
    parser = Parser(
        prog="fieldguide",
        description="Classify photos, texts or embeddings. Start from the classes' names, descriptions or attributes, "
        "and learn from every label. The usual way is train, review, predict.",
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
        commands, "demo", "demo", "recognise accented letters it never saw, offline", reports=False, device=False
    )
    demo.value("folder", "DIR", "where to write the data and the model", nargs="?", default="fieldguide-demo")

    train = _command(commands, "train", "train", "train a model")
    train.value("data", "DATA", f"{DATA}; left out, the model starts from the classes' words alone", nargs="?")
    train.add_argument(
        "--inputs",
        dest="kind",
        choices=["photos", "texts"],
        help="what the model will be given, if DATA does not show it",
    )
    train.value("--unlabelled", "INPUT", "also adapt to these, as `adapt` does", dest="pool", nargs="+", default=[])
    train.value("--classes", "SHEET", f"{SHEET}; left out, the classes are the labels in DATA")
    train.flag("--multi-label", "give each input any number of labels, or none")
    train.output("MODEL", "the model file to write", required=True)
    train.flag("--force", "overwrite an updated model, or a file that is neither a model nor an input")
    train.value("--seed", "N", type=int, default=0)
    train.value(
        "--class-prior",
        "auto|equal|FILE",
        "how common the classes are: auto (the default, leaning to the label counts), equal, or a table class,share",
        default="auto",
    )
    _encoder(train)
    train.value("--text-encoder", "E", "what embeds descriptions: a hub id or a folder")
    _method(train)
    _columns(train)
    _ray(train)

    embed = _command(commands, "embed", "embed", "write the features of images or texts to an .npz")
    embed.value("data", "DATA", "a folder of images or documents, or a table of texts or paths")
    embed.output("OUT.npz", required=True)
    _encoder(embed)
    _columns(embed)
    _ray(embed)

    cache = _command(commands, "cache", "inspect", "show or clear the feature cache", device=False)
    cache.flag("--clear", "delete all cached features")


def _add_using(commands: Any) -> None:
    predict = _command(commands, "predict", "predict", "label images, texts or features", model=True)
    predict.value("inputs", "INPUT", INPUT, nargs="*")
    predict.add_argument("--text", action="append", default=[], help="a text to label; may be repeated")
    predict.value("--top-k", "K", "give the K most likely labels", type=int)
    predict.value("--only", "CLASS", "choose among these; may be repeated", action="append", default=[])
    _precision(predict)
    _min_confidence(predict)
    _max_novelty(predict)
    predict.value("--sort-into", "DIR", "copy the photos or documents into a folder for each label and status")
    predict.flag("--explain", "say what favours each label over the runner-up")
    predict.output(
        "OUT.csv",
        "write input,label,confidence,status,guess,novelty,reason (multi-label: input,labels,probabilities,status,"
        "reason) and a table's other columns; "
        ".xlsx, .parquet and .jsonl keep every text as it is",
    )
    _unseen_share(predict)
    _columns(predict, labelled=False)
    _ray(predict)

    evaluate = _command(commands, "evaluate", "inspect", "score a model on labelled data", model=True)
    evaluate.value("data", "DATA", DATA)
    evaluate.value("--report", "OUT.html", "also write a self-contained page")
    evaluate.flag("--no-examples", "leave your photos and texts out of the page")
    _unseen_share(evaluate)
    _columns(evaluate)

    export = _command(
        commands, "export", "inspect", "write one ONNX file that needs no PyTorch", model=True, device=False
    )
    export.output("OUT.onnx", required=True)
    export.flag("--allow-samples", "export even if some of your samples could be rebuilt from the file")
    _precision(export)
    _max_novelty(export)

    serve = _command(commands, "serve", "web", "answer HTTP requests", model=True, reports=False)
    serve.value("--host", "H", "any other than loopback needs a token", default="127.0.0.1")
    serve.value("--port", "N", "default 8000; 0 takes a free one", type=int, default=8000)
    serve.value("--token", "T", "what clients must send; FIELDGUIDE_TOKEN hides it from `ps`")
    _precision(serve)
    _min_confidence(serve)
    _max_novelty(serve)

    _command(commands, "info", "inspect", "describe a model file", model=True, device=False)


def _add_labelling(commands: Any) -> None:
    review = _command(commands, "review", "web", "label in a browser while the model learns", model=True, reports=False)
    review.value("inputs", "INPUT", "a folder of photos or documents, or a table or .txt of texts", nargs="+")
    review.value("--labels", "FILE.csv", "where decisions are kept (default: NAME.labels.csv)")
    review.value("--port", "N", "by default, a free one", type=int, default=0)
    _columns(review, labelled=False)

    suggest = _command(commands, "suggest", "labelling", "pick the inputs whose labels would teach most", model=True)
    suggest.value("inputs", "INPUT", INPUT, nargs="+")
    suggest.value("-n", "N", "how many (default 50)", dest="count", type=int, default=50)
    suggest.flag("--random", "draw them at random instead, and show no guesses, as `check` needs")
    _columns(suggest, labelled=False)

    audit = _command(commands, "audit", "labelling", "list the labels that are likely wrong", model=True)
    audit.value("data", "DATA", DATA)
    _columns(audit)

    for parser in (suggest, audit):
        parser.output(
            "OUT.csv", "write a table to fill in and give to `learn`, or to `check` if it was drawn at random"
        )
        parser.flag("--force", "let -o overwrite a file")


def _add_updating(commands: Any) -> None:
    add = _command(commands, "add", "update", "add classes by their descriptors, without retraining", model=True)
    add.value("--classes", "SHEET", SHEET, required=True)
    add.value("--ignore-column", "NAME", "leave a column of the sheet out", action="append", default=[])

    remove = _command(commands, "remove", "update", "stop predicting some classes", model=True)
    remove.value("labels", "CLASS", nargs="+")

    learn = _command(commands, "learn", "update", "learn from more examples", model=True)
    learn.value("data", "DATA", DATA)
    learn.value("--classes", "SHEET", "descriptors of classes that the model does not have yet")
    _columns(learn)

    forget = _command(commands, "forget", "update", "take inputs out of the model and its pool", model=True)
    forget.value("data", "DATA", f"{INPUT}; labels are optional")
    _columns(forget)

    rename = _command(commands, "rename", "update", "rename a class, or merge it into another", model=True)
    rename.value("old", "OLD")
    rename.value("new", "NEW")

    adapt = _command(commands, "adapt", "update", "learn from unlabelled inputs", model=True)
    adapt.value("pool", "INPUT", f"{INPUT}; they replace any earlier ones", nargs="*")
    adapt.flag("--reset", "undo the adaptation exactly")
    _columns(adapt, labelled=False)

    check = _command(commands, "check", "update", "keep labelled random inputs aside, to measure on", model=True)
    check.value("data", "DATA", f"what `suggest --random` wrote, filled in; or {DATA}", nargs="?")
    check.flag("--reset", "drop the check sample")
    _columns(check)

    for parser in (add, learn):
        parser.flag("--replace", "let the sheet change known classes' descriptors")
    for parser in (add, remove, learn, forget, rename, adapt, check):
        parser.output("OUT", "write here and leave MODEL as it is")
        parser.flag("--force", "let -o overwrite an updated or checked model, or another file")


def _add_benchmarks(commands: Any) -> None:
    zsl = _command(commands, "zsl", "bench", "the official split of one data set or of all, for each --method given")
    zsl.flag("--transductive", "add a row for the model adapted to the test rows, without labels")
    zsl.add_argument("--format", choices=["text", "table", "markdown", "latex"], default="text", help="of the table")
    continual = _command(commands, "continual", "bench", "classes arriving task by task")
    continual.value("--tasks", "T", "the number of tasks (default 20)", type=int, default=20)
    continual.add_argument("--order", choices=["index", "random"], default="index", help="of the classes")
    continual.value("--chart", "OUT.png", "draw the metrics over the tasks")
    for parser in (zsl, continual):
        _benchmark(parser, seeds=1)
        _method(parser)

    joint = _command(
        commands, "joint", "bench", "the class-normalization paper's continual protocol, training the image encoder too"
    )
    joint.value("folder", "DIR", "a folder with train/ and test/, each with a sub-folder of images for each class")
    joint.value("--classes", "SHEET", "a table of attributes", required=True)
    joint.value("--init", "NAME", "classnorm, xavier, kaiming-in or kaiming-out (default: all)", action="append")
    joint.value("--tasks", "T", "the number of tasks, of which the search takes 3 (default 10)", type=int, default=10)
    joint.value("--trials", "N", "how many of the grid's 32 settings to try", type=int, default=32)
    joint.value("--epochs", "N", "for each task (default 5)", type=int, default=5)
    joint.value("--image-size", "PIXELS", type=int, default=224)
    joint.value("--encoder", "E", "a timm model's hub id or folder", default="timm/resnet18.a1_in1k")
    joint.value("--seeds", "N", "average over N seeds (default 1)", type=int, default=1)

    ablation = _command(commands, "ablation", "bench", "the papers' ablations; an interrupted run resumes")
    ablation.add_argument(
        "--study", action="append", choices=["classnorm", "carnet", "sweep"], help="may be repeated (default: all)"
    )
    ablation.add_argument("--format", choices=["text", "table", "csv", "markdown", "latex"], default="text")
    ablation.flag("--fresh", "neither reuse nor keep finished runs")
    _benchmark(ablation, seeds=3)
    _settings(ablation)

    variance = _command(
        commands, "variance", "bench", "check the class-normalization paper's three statements", device=False
    )
    variance.value("--chart", "OUT.png", "plot measured against predicted, and the attribute studies")
    _benchmark(variance)


def _command(
    commands: Any,
    name: str,
    module: str,
    summary: str,
    *,
    model: bool = False,
    reports: bool = True,
    device: bool = True,
) -> Parser:
    parser: Parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    parser.set_defaults(run=(module, name))
    if model:
        parser.value("model", "MODEL")
    if reports:
        parser.flag("--json", "print one JSON object; accuracies are in percent")
    if device:
        parser.value("--device", "D", "auto (the default), cpu, cuda, cuda:N or mps", default="auto")
        parser.flag("--no-cache", "neither read nor write the feature cache")
    return parser


def _benchmark(parser: Parser, seeds: int | None = None) -> None:
    parser.value("folder", "DIR", "an xlsa17 data set folder, with res101.mat and att_splits.mat")
    parser.value("--descriptors", "FILE.mat", "other descriptors, such as sent_splits.mat")
    if seeds:
        parser.value("--seeds", "N", f"average over N seeds (default {seeds})", type=int, default=seeds)


def _method(parser: Parser) -> None:
    parser.value("--method", "M", METHODS, action="append")
    strategies = "balanced-replay (the default), replay, sequential, agem, ewc, mas or joint"
    parser.value("--strategy", "S", f"how a network keeps learning: {strategies}")
    _settings(parser)


def _settings(parser: Parser) -> None:
    presets = "fast (the default), notebook, sun, cub, awa1, awa2, apy, ..."
    parser.value("--preset", "NAME", f"a network's recipe: {presets}")
    parser.value("--set", "KEY=VALUE", "change a setting; may be repeated", action="append", default=[])


def _encoder(parser: Parser) -> None:
    parser.value("--encoder", "E", "'pixels', a hub id or a folder (by default, one suited to the data)")


def _ray(parser: Parser) -> None:
    parser.value(
        "--ray", "ADDRESS", "work on a Ray cluster, or without an address on a private local one", nargs="?", const=""
    )


def _precision(parser: Parser) -> None:
    parser.value(
        "--precision",
        "P",
        "label only so many that this share of the labels is right, such as 0.95; needs `check` first",
        type=float,
    )


def _min_confidence(parser: Parser) -> None:
    parser.value("--min-confidence", "P", "leave inputs below this probability unlabelled", type=float, default=0.0)


def _max_novelty(parser: Parser) -> None:
    parser.value(
        "--max-novelty",
        "P",
        "call an input unfamiliar if it is stranger than this share of known ones (default 0.99; 1 turns it off)",
        type=float,
        default=0.99,
    )


def _unseen_share(parser: Parser) -> None:
    parser.value("--unseen-share", "P", "the share of inputs expected from unseen classes (default 0.5)", type=float)


def _columns(parser: Parser, labelled: bool = True) -> None:
    group = parser.add_argument_group("columns of a table, where they are not plain")
    group.add_argument("--input-column", action="append", metavar="NAME", help="the texts or paths; may be repeated")
    group.add_argument(
        "--ignore-column", action="append", default=[], metavar="NAME", help="leave out; may be repeated"
    )
    parser.set_defaults(label_column=None, group_column=None)
    if labelled:
        group.add_argument("--label-column", metavar="NAME", help="the classes")
        group.add_argument(
            "--group-column", metavar="NAME", help="related samples, which are never split for validation"
        )
