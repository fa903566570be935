"""The review page's endpoints. All of them lie under a random path, which is the token."""

import io
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from fieldguide.base.errors import InputError, naming
from fieldguide.base.files import PathLike, check_writable, locked
from fieldguide.data.dataset import as_dataset
from fieldguide.data.review_tables import CHECK_SAMPLE
from fieldguide.data.skipping import report_unreadable
from fieldguide.persistence.model_file import load_predictor
from fieldguide.prediction.check import PRECISIONS
from fieldguide.prediction.predictor import Predictor
from fieldguide.report.table_files import write_table
from fieldguide.web import hosting
from fieldguide.web.review import labels_file
from fieldguide.web.review.multi_label.session import MultiLabelSession
from fieldguide.web.review.multi_label.views import MultiLabelViews
from fieldguide.web.review.pool import ReviewPool, require_viewable, scores_words
from fieldguide.web.review.session import BaseSession, Choice, Session
from fieldguide.web.review.views import SCREENFUL, UPCOMING, BaseViews, Views

BODY_BYTES = 1_000_000
PHOTO_PIXELS = {"full": 4096, "large": 1024, "small": 320}
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
DOWNLOADS = {"csv": "text/csv"} | dict.fromkeys(("xlsx", "parquet", "jsonl"), "application/octet-stream")
WITH_LABEL = (
    labels_file.ACCEPTED,
    labels_file.CORRECTED,
    labels_file.CONFIRMED,
    labels_file.CHECKED,
    labels_file.NEW_CLASS,
    CHECK_SAMPLE,
)


def review(
    model: PathLike,
    X: Any,
    labels: PathLike | None = None,
    port: int = 0,
    *,
    device: str = "auto",
    report: Callable[[str], object] = print,
) -> None:
    """Serve a page on loopback for labelling inputs, until SIGINT or SIGTERM. docs/review.md describes it.

    Args:
        model: A model file. It learns the labels as they come.
        X: Texts or the paths of photos, or a data set of them.
        labels: The CSV file of decisions, which an earlier run may have begun. By default ``NAME.labels.csv``,
            beside the model.
        port: The port; 0 takes a free one.
        device: Where networks and encoders run.
        report: Is told the page's address, and at the end what was done.
    """
    labels = Path(model).with_suffix(".labels.csv") if labels is None else Path(labels)
    predictor = load_predictor(model)
    data = as_dataset(X, strings_are=predictor.inputs.kind)
    require_viewable(data.inputs)
    if isinstance(predictor, Predictor):
        with naming(model):
            predictor.ready()
    check_writable(model)
    if labels.suffix.lower() != ".csv":
        raise InputError(f"{labels} would not be read back as a table. Give it the extension .csv.")

    with locked(labels, wait=False), hosting.bound_socket(hosting.LOOPBACK, port) as bound:
        labels_file.rows_in(labels)  # a file that will not do is refused before the wait for the encoder
        features = predictor.inputs.encoded_as_far_as_readable(data, device, needs_words=scores_words(predictor))
        kind: type[Session | MultiLabelSession] = MultiLabelSession
        if isinstance(predictor, Predictor):
            kind, features = Session, predictor.learned.with_known_keys(data.inputs, features)
        report_unreadable(data, features, "The page lists them.")
        pool = ReviewPool(data, features, device)
        session, token = kind(Path(model), pool, labels, device), secrets.token_urlsafe(24)
        with session.learning_in_background():
            hosting.run(_application(session, token), bound, lambda at: report(f"Open {at}/{token}/ (Ctrl+C stops)"))
    if session.problem:
        raise InputError(f"{labels} has every decision, but {model} could not learn them all. {session.problem}")
    decisions = session.file.decisions.values()
    if count := sum(bool(decision.label) and not decision.is_check for decision in decisions):
        report(f"{model} has learned the labels in {labels} ({count:,}).")
    if count := sum(decision.is_check for decision in decisions):
        report(f"{model} keeps the checks in {labels} aside, to measure itself on ({count:,}).")


def _application(session: BaseSession[Any], token: str) -> ASGIApp:
    page = {file.name: file.read_bytes() for file in files(__package__).joinpath("page").iterdir()}

    async def static(request: Request) -> Response:
        if (name := request.path_params.get("name", "index.html")) not in page:
            raise HTTPException(404)
        return Response(page[name], media_type=MEDIA_TYPES[Path(name).suffix])

    def state(request: Request) -> Response:
        return hosting.as_json(_state(session, request, []))

    async def decide(request: Request) -> Response:
        choices = _choices(session, hosting.json_object(await hosting.body_of(request, BODY_BYTES)))
        overruled = await _saving(session.decide, choices)
        return hosting.as_json(await run_in_threadpool(_state, session, request, []) | {"overruled": overruled})

    async def undo(request: Request) -> Response:
        rows = await _saving(session.undo)
        return hosting.as_json(await run_in_threadpool(_state, session, request, rows) | {"undone": rows})

    def whole(request: Request) -> Response:
        return hosting.as_json(_views(session).whole(_row(session, request.path_params["row"])))

    def photo(request: Request) -> Response:
        from fieldguide.report.thumbnails import thumbnail

        inputs, pixels = session.pool.data.inputs, PHOTO_PIXELS.get(request.path_params["size"])
        if inputs.kind != "images" or pixels is None:
            raise HTTPException(404)
        path = inputs.items[_row(session, request.path_params["row"])]
        try:
            return Response(thumbnail(path, pixels), media_type="image/jpeg", headers={"cache-control": "max-age=3600"})
        except Exception:  # whatever a decoder may raise
            raise HTTPException(404, "The photo has been moved or changed.") from None

    def download(request: Request) -> Response:
        if (extension := request.path_params["extension"]) not in DOWNLOADS:
            raise HTTPException(404)
        precisions = {"": None} | {str(share): share for share in PRECISIONS}
        if (asked := request.query_params.get("precision", "")) not in precisions:
            raise HTTPException(400, f"The precision must be one of {PRECISIONS}.")
        session.catch_up()
        write_table(content := io.BytesIO(), _views(session).all_labels(precisions[asked]), f".{extension}")
        headers = {"content-disposition": f'attachment; filename="all-labels.{extension}"'}
        return Response(content.getvalue(), media_type=DOWNLOADS[extension], headers=headers)

    app = hosting.application([
        Route("/{token}/", static),
        Route("/{token}/state", state),
        Route("/{token}/decide", decide, methods=["POST"]),
        Route("/{token}/undo", undo, methods=["POST"]),
        Route("/{token}/input/{row:int}", whole),
        Route("/{token}/photo/{size}/{row:int}", photo),
        Route("/{token}/all-labels.{extension}", download),
        Route("/{token}/{name}", static),
    ])  # fmt: skip

    async def with_token(scope: Scope, receive: Receive, send: Send) -> None:
        given = scope.get("path", f"/{token}").removeprefix("/").partition("/")[0]
        refusal = hosting.as_json({"error": "Open the whole address that `fieldguide review` printed."}, 403)
        await (app if secrets.compare_digest(ascii(given), ascii(token)) else refusal)(scope, receive, send)

    return with_token


async def _saving(step: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return await run_in_threadpool(step, *arguments)
    except OSError as error:
        raise HTTPException(503, f"The labels file cannot be written ({error.strerror}). Is it open?") from None


def _views(session: BaseSession[Any], on_screen: Sequence[int] = ()) -> BaseViews[Any]:
    return (Views if isinstance(session, Session) else MultiLabelViews)(session, on_screen)


def _state(session: BaseSession[Any], request: Request, first: list[int]) -> dict[str, Any]:
    query = request.query_params
    on_screen = [_row(session, int(row)) for row in re.findall("[0-9]{1,9}", query.get("rows", ""))[:SCREENFUL]]
    if (views := _views(session, on_screen)).is_misled:
        session.catch_up()
        views = _views(session, on_screen)
    lists = {
        "unfamiliar": views.unfamiliar,
        "partly": views.partly_labelled,
        "aside": views.set_aside,
        "copies": views.copies,
        "unreadable": views.unreadable,
    }
    match query.get("view", ""):
        case "label":
            view = views.upcoming(first)
            if view["total"] < UPCOMING:
                session.hurry()
        case "check":
            view = views.to_check()
        case "grid" | "labelled" as name:
            view = views.of_class(query.get("class", ""), name == "labelled")
        case "one" if re.fullmatch("[0-9]{1,9}", query.get("row", "")):
            view = views.one_by_one([_original(session, int(query["row"]))])
        case "suspects":
            session.hurry()
            view = views.suspects()
        case name if name in lists:
            view = lists[name]()
        case _:
            view = {}
    return {"summary": views.summary(), **view}


def _choices(session: BaseSession[Any], body: dict[str, Any]) -> list[Choice]:
    choices = []
    for choice in body["choices"] if isinstance(body.get("choices"), list) else [{}]:
        match choice:
            case {"row": int(row), "was": str(was), "guess": str(guess), "status": status} if (
                decision := session.decision_in(choice)
            ) and status in (WITH_LABEL if decision.label else labels_file.SET_ASIDE):
                choices.append(Choice(_original(session, row), was, replace(decision, guess=guess, status=status)))
            case _:
                raise HTTPException(400, "The body must hold choices, each with a row, was, label, guess and status.")
    return choices


def _original(session: BaseSession[Any], row: int) -> int:
    """The row to label, since a copy shares the decision about its original."""
    if not session.pool.is_offered[original := int(session.pool.originals[_row(session, row)])]:
        raise HTTPException(400, "That input cannot be read, so it cannot be labelled.")
    return original


def _row(session: BaseSession[Any], row: int) -> int:
    if not 0 <= row < len(session.pool.keys):
        raise HTTPException(404, "There is no such input.")
    return int(row)
