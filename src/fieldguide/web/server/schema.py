"""The server's OpenAPI description."""

from typing import Any

from fieldguide import __version__
from fieldguide.base import limits
from fieldguide.web.server.answers import Answerer
from fieldguide.web.server.bodies import OPTIONS

LABEL = {"type": ["string", "integer", "null"]}
PHOTO = {"type": "string", "format": "binary"}
REFUSALS = {
    "400": "The body, an option or the Host header is wrong.",
    "401": "The token is missing or wrong.",
    "403": "The request comes from a web page of another origin.",
    "408": "The body took too long to arrive.",
    "413": f"Over {limits.REQUEST_BYTES:,} bytes or {limits.REQUEST_INPUTS:,} inputs.",
    "503": "Too many requests are waiting.",
}


def openapi_schema(answerer: Answerer[Any], has_token: bool) -> dict[str, Any]:
    health = _object(status={"const": "ok"}, model={"enum": ["current", "stale"]})
    classes = _object(
        classes=_array(LABEL),
        multi_label={"type": "boolean"},
        takes={"enum": ["texts", "images", "features"]},
        feature_size={"type": "integer"},
        feature_names={"type": ["array", "null"], "items": {"type": "string"}},
    )
    prediction = _several_labels() if answerer.is_multi_label else _one_label()
    options = {name: OPTIONS[name] for name in answerer.options}
    text_or_row = {"anyOf": [{"type": "string"}, _array({"type": "number"})]}
    in_json = _object(inputs=_array(text_or_row) | {"maxItems": limits.REQUEST_INPUTS})
    in_form = _object(files=_array(PHOTO))
    for body in (in_json, in_form):
        body["properties"] |= options
    bodies = {
        "application/json": {"schema": in_json},
        "multipart/form-data": {"schema": in_form},
        "image/*": {"schema": PHOTO},
    }
    predict = _operation("predict", "A prediction for each input, in order.", _object(predictions=_array(prediction)))
    predict["parameters"] = [{"name": name, "in": "query", "schema": rule} for name, rule in options.items()]
    return {
        "openapi": "3.1.0",
        "info": {"title": "fieldguide", "version": __version__},
        "paths": {
            "/health": {
                "get": _operation("health", "Whether the model is the one in its file.", health) | {"security": []}
            },
            "/classes": {"get": _operation("classes", "The classes, and what the model takes.", classes)},
            "/predict": {"post": predict | {"requestBody": {"required": True, "content": bodies}}},
        },
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if has_token else [],
    }


def _one_label() -> dict[str, Any]:
    prediction = _object(
        label=LABEL,
        confidence={"type": ["number", "null"]},
        status={"enum": ["ok", "unsure", "unfamiliar", "unreadable"]},
        guess=LABEL,
    )
    prediction["properties"]["reason"] = {"type": "string", "description": "Why the input is unreadable."}
    prediction["properties"]["top"] = _array(_object(label=LABEL, confidence={"type": "number"}))
    return prediction


def _several_labels() -> dict[str, Any]:
    return _object(
        labels=_array({"type": ["string", "integer"]})
        | {"description": "Likeliest first. Empty if no class fits, or if the status is not ok."},
        probabilities=_array({"type": "number"}) | {"description": "Of those labels."},
        status={"enum": ["ok", "unsure", "unreadable"]},
        reason={"type": ["string", "null"], "description": "Why the input is unreadable."},
    )


def _operation(name: str, summary: str, result: dict[str, Any]) -> dict[str, Any]:
    def response(description: str, schema: dict[str, Any]) -> dict[str, Any]:
        return {"description": description, "content": {"application/json": {"schema": schema}}}

    refusals = {status: response(why, _object(error={"type": "string"})) for status, why in REFUSALS.items()}
    return {"operationId": name, "summary": summary, "responses": {"200": response(summary, result), **refusals}}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}
