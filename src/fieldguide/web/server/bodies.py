"""What a request holds: its options, and inputs that are JSON values or the bytes of uploaded files."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from fieldguide.base import limits
from fieldguide.base.errors import listing
from fieldguide.web.hosting import json_object

# As JSON Schema, so that the server's description and its check are one.
OPTIONS: dict[str, dict[str, Any]] = {
    "top_k": {"type": "integer", "minimum": 1, "maximum": 100},
    "min_confidence": {"type": "number", "minimum": 0, "maximum": 1},
    "max_novelty": {"type": "number", "minimum": 0, "maximum": 1},
    "precision": {"type": "number", "minimum": 0, "maximum": 1},
}
TYPES = {"integer": (int,), "number": (int, float)}


class FormParser(MultiPartParser):
    """By default, a large upload would go to a temporary file, and a form that is cut short would pass."""

    spool_max_size = limits.REQUEST_BYTES
    has_ended = False

    def on_end(self) -> None:
        self.has_ended = True


async def inputs_and_options(request: Request, body: bytes, offered: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
    """The inputs in the order sent. All else that the address or the body names must be an option.

    A refusal lists those that are ``offered``.
    """
    media_type = request.headers.get("content-type", "").lower()
    items: Any
    named: list[tuple[str, Any]]
    if media_type.startswith("image/"):
        items, named = [body], []
    elif media_type.startswith("multipart/"):
        items, named = await _files_and_fields(body, request.headers)
    else:
        content = json_object(body)
        items, named = content.pop("inputs", None), list(content.items())
    if not isinstance(items, list):
        raise HTTPException(400, 'The body must be {"inputs": [...]}, or uploaded photos.')
    if len(items) > limits.REQUEST_INPUTS:
        raise _too_many()
    return items, _options([*request.query_params.multi_items(), *named], offered)


def _options(named: list[tuple[str, Any]], offered: Sequence[str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in named:
        if (rule := OPTIONS.get(name)) is None:
            raise HTTPException(400, f"{name[:50]!r} is not an option. The options are {listing(offered)}.")
        if isinstance(value, str):  # as it always is in an address or a form
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if type(value) not in TYPES[rule["type"]] or not rule["minimum"] <= value <= rule["maximum"]:
            raise HTTPException(400, "{} must be one {type} from {minimum} to {maximum}.".format(name, **rule))
        if options.setdefault(name, value) != value:
            raise HTTPException(400, f"{name} has two values. Give it once.")
    return options


async def _files_and_fields(body: bytes, headers: Headers) -> tuple[list[Any], list[tuple[str, Any]]]:
    async def stream() -> AsyncGenerator[bytes]:
        yield body

    parser = FormParser(headers, stream(), max_files=limits.REQUEST_INPUTS, max_fields=limits.REQUEST_INPUTS)
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise _too_many() if error.message.startswith("Too many") else HTTPException(400, error.message) from None
    files: list[bytes | str] = []
    fields = []
    for name, part in form.multi_items():
        if not isinstance(part, str):
            files.append(await part.read())
        elif name in ("files", "inputs"):
            files.append(part)
        else:
            fields.append((name, part))
    await form.close()
    if not parser.has_ended:
        raise HTTPException(400, "The form is cut short. Send it again.")
    if not files:
        raise HTTPException(400, "The form has no files.")
    return files, fields


def _too_many() -> HTTPException:
    return HTTPException(413, f"A request may hold {limits.REQUEST_INPUTS:,} inputs. Send fewer at a time.")
