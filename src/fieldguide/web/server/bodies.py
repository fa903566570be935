"""The inputs in a request's body: JSON values, or the bytes of uploaded files."""

from collections.abc import AsyncGenerator
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser

from fieldguide.base import limits
from fieldguide.web.hosting import json_object


class InMemoryParser(MultiPartParser):
    """By default, a large upload would go to a temporary file."""

    spool_max_size = limits.REQUEST_BYTES


async def inputs_in(body: bytes, headers: Headers) -> list[Any]:
    """In the order sent."""
    media_type = headers.get("content-type", "").lower()
    if media_type.startswith("image/"):
        return [body]
    items = await _parts(body, headers) if media_type.startswith("multipart/") else json_object(body).get("inputs")
    if not isinstance(items, list):
        raise HTTPException(400, 'The body must be {"inputs": [...]}, or uploaded photos.')
    if len(items) > limits.REQUEST_INPUTS:
        raise _too_many()
    return items


async def _parts(body: bytes, headers: Headers) -> list[Any]:
    async def stream() -> AsyncGenerator[bytes]:
        yield body

    most = limits.REQUEST_INPUTS
    try:
        form = await InMemoryParser(headers, stream(), max_files=most, max_fields=most).parse()
    except MultiPartException as error:
        raise _too_many() if error.message.startswith("Too many") else HTTPException(400, error.message) from None
    parts = [part if isinstance(part, str) else await part.read() for _, part in form.multi_items()]
    await form.close()
    if not parts:
        raise HTTPException(400, "The form has no parts, or is cut short.")
    return parts


def _too_many() -> HTTPException:
    return HTTPException(413, f"A request may hold {limits.REQUEST_INPUTS:,} inputs. Send fewer at a time.")
