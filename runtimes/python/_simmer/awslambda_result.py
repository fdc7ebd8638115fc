"""Makes an HTTP response of what a Lambda handler returns."""

from __future__ import annotations

import binascii
import json
import re
import sys
from typing import Any

from .awslambda_event import as_text
from .response import Headers

_JSON = ("Content-Type", "application/json")
_is_status = re.compile(r"[2-5]\d\d").fullmatch
_is_base64 = re.compile(r"[A-Za-z0-9+/\r\n]*[=\r\n]*").fullmatch


class MalformedResultError(ValueError):
    """The result is one that API Gateway would refuse too."""


def to_response(
    result: Any, method: str, first_format: bool, triggered: bool
) -> tuple[int, Headers, bytes]:
    """Returns a status, headers and a body."""
    payload = json.dumps(result, default=_jsonable, allow_nan=False)
    # Through JSON, as on Lambda: an HTTPStatus becomes a number, and bytes become text.
    members = json.loads(payload) if isinstance(result, dict) else {}
    if triggered and members.get("batchItemFailures"):
        raise RuntimeError("the result lists the message in batchItemFailures")
    if members.get("statusCode") is None:
        if first_format and not triggered:
            raise MalformedResultError("the result has no statusCode, which lambda-v1 needs")
        return 200, [_JSON], payload.encode()

    status = as_text(members["statusCode"])
    if not _is_status(status):
        raise MalformedResultError(f"the statusCode is {status:.60}; give one from 200 to 599")
    # Only the answer to HEAD has a length that its body does not tell.
    headers = [h for h in _headers(members) if method == "HEAD" or h[0].lower() != "content-length"]
    body = _body(members)
    if body and not any(name.lower() == "content-type" for name, _ in headers):
        headers.append(_JSON)
    return int(status), headers, body


def _headers(members: dict[str, Any]) -> Headers:
    groups = [members.get("multiValueHeaders"), members.get("headers")]
    groups.append({"Set-Cookie": members.get("cookies")})
    headers: Headers = []
    for group in groups:
        if not isinstance(group, (dict, type(None))):
            raise MalformedResultError("headers and multiValueHeaders must be objects")
        # Adapters give a header in more than one of these places.
        given = {(name.lower(), value) for name, value in headers}
        for name, values in (group or {}).items():
            for value in values if isinstance(values, list) else [values]:
                if value is not None and (name.lower(), as_text(value)) not in given:
                    headers.append((name, as_text(value)))
    return headers


def _body(members: dict[str, Any]) -> bytes:
    if members.get("body") is None:
        return b""
    text = as_text(members["body"])
    if members.get("isBase64Encoded") not in (True, "true"):
        return text.encode(errors="replace")
    if not _is_base64(text):
        raise MalformedResultError("isBase64Encoded is true, but the body is not base64")
    return binascii.a2b_base64(text + "==")  # Padding may be left out.


def _jsonable(value: Any) -> Any:
    """Converts the types that Lambda's own JSON adds. DynamoDB's numbers are Decimals."""
    if isinstance(value, bytes):
        return value.decode()
    if (decimal := sys.modules.get("decimal")) and isinstance(value, decimal.Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
