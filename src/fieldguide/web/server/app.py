"""The server's endpoints."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from fieldguide.base import limits
from fieldguide.base.devices import check_device_name
from fieldguide.base.errors import InputError
from fieldguide.base.files import PathLike
from fieldguide.prediction.predictions import MAX_NOVELTY, check_thresholds
from fieldguide.web import hosting
from fieldguide.web.server.batching import Batcher
from fieldguide.web.server.bodies import inputs_and_options
from fieldguide.web.server.reloading import WatchedModel
from fieldguide.web.server.schema import openapi_schema


def serve(
    model: PathLike,
    host: str = hosting.LOOPBACK,
    port: int = 8000,
    *,
    token: str | None = None,
    min_confidence: float = 0.0,
    max_novelty: float = MAX_NOVELTY,
    precision: float | None = None,
    device: str = "auto",
    report: Callable[[str], object] = print,
) -> None:
    """Answer HTTP requests with a model, until SIGINT or SIGTERM. docs/serve.md gives the endpoints.

    Args:
        model: A model file. When it changes, the new model takes over if it works.
        host: The address to listen on. Any other than loopback needs a token.
        port: The port; 0 takes a free one.
        token: If given, requests must have the header ``Authorization: Bearer TOKEN``.
        min_confidence: As for ``classify``, unless a request gives its own.
        max_novelty: Likewise. A multi-label model has no novelty, and refuses any but the default.
        precision: Likewise. A model whose check sample is missing or too small for it is not served.
        device: Where an encoder runs.
        report: Is told the address once the model is loaded, and of every reload.
    """
    check_thresholds(min_confidence, max_novelty)
    check_device_name(device)
    if token is None and not hosting.is_loopback(host):
        raise InputError(f"Anyone who can reach {host!r} could use the model. Set FIELDGUIDE_TOKEN, or give a token.")
    if token is not None and not re.fullmatch("[!-~]+", token):
        raise InputError("The token must be ASCII characters without spaces, and not empty.")
    options = {"min_confidence": min_confidence} | ({} if max_novelty == MAX_NOVELTY else {"max_novelty": max_novelty})
    with hosting.bound_socket(host, port) as bound:
        watched = WatchedModel(model, report, device, precision=precision, **options)
        hosting.run(_application(watched, token), bound, lambda address: report(f"Serving {model} at {address}"))


def _application(model: WatchedModel, token: str | None) -> ASGIApp:
    def answer(items: list[Any], options: dict[str, Any]) -> list[Any]:
        try:  # only now, since another kind of model may have taken over while the request waited
            answerer = model.answerer.with_options(options)
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        return answerer(items)

    batcher = Batcher(answer)

    def require_token(request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if token and not (scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), token.encode())):
            raise HTTPException(401, "Send the header `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})

    async def predict(request: Request) -> Response:
        require_token(request)
        with batcher.admitted() as make_room:
            body = await hosting.body_of(request, limits.REQUEST_BYTES, make_room)
            items, options = await inputs_and_options(request, body, model.answerer.options)
            return hosting.as_json({"predictions": await batcher.answers(items, options)})

    async def health(_: Request) -> Response:
        return hosting.as_json({"status": "ok", "model": "current" if model.is_current else "stale"})

    async def classes(request: Request) -> Response:
        require_token(request)
        answerer = model.answerer
        inputs = answerer.predictor.inputs
        gives = {"classes": answerer.predictor.labels, "multi_label": answerer.is_multi_label}
        features = {"feature_size": inputs.feature_size, "feature_names": inputs.feature_names}
        return hosting.as_json({**gives, "takes": inputs.kind, **features})

    async def schema(request: Request) -> Response:
        require_token(request)
        return hosting.as_json(openapi_schema(model.answerer, token is not None))

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(batcher.work()), group.create_task(model.watch())]
            yield
            for task in tasks:
                task.cancel()

    routes = [
        Route("/predict", predict, methods=["POST"]),
        Route("/health", health),
        Route("/classes", classes),
        Route("/openapi.json", schema),
    ]
    # A proxy or another machine knows the server by a name of its own, and the token keeps strangers out.
    return hosting.application(routes, any_host=token is not None, lifespan=lifespan)
