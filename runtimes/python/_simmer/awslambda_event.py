"""Makes Lambda's events of requests and of triggers' deliveries."""

from __future__ import annotations

import binascii
import json
import re
import time
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from .errors import RequestError
from .request import Environ, Request

Event = dict[str, Any]

_MAX_BODY_BYTES = 6 << 20
# Not strftime's, which follow the locale that a function may set.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_is_text_type = re.compile(
    r"(text/[^;]*|[^;]*[/+](json|x-ndjson|xml|yaml|javascript|graphql|x-www-form-urlencoded))?"
    r"\s*(;|$)",
    re.IGNORECASE,
).match


class _Headers(dict[str, Any]):
    """Headers that can be looked up in any case, since the formats spell them differently."""

    def _spelling(self, name: Any) -> Any:
        if super().__contains__(name) or not isinstance(name, str):
            return name
        return next((key for key in self if key.lower() == name.lower()), name)

    def __getitem__(self, name: str) -> Any:
        return super().__getitem__(self._spelling(name))

    def __contains__(self, name: object) -> bool:
        return super().__contains__(self._spelling(name))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(self._spelling(name), default)


class _DualEvent(Event):
    """The second format leaves out the empty fields that the first has as None."""

    def __missing__(self, name: str) -> None:
        if name not in ("body", "pathParameters", "queryStringParameters", "stageVariables"):
            raise KeyError(name)


def read_body(environ: Environ) -> bytes:
    if int(environ.get("CONTENT_LENGTH") or 0) <= _MAX_BODY_BYTES:
        body: bytes = environ["wsgi.input"].read(_MAX_BODY_BYTES + 1)
        if len(body) <= _MAX_BODY_BYTES:
            return body
    message = "the request's body exceeds the 6 MiB that a Lambda event holds; send less"
    raise RequestError(message, 413, "BodyTooLarge")


def request_event(request: Request, body: bytes, function: str, first_format: bool) -> Event:
    """Returns API Gateway's first format, or a function URL's event with that format's fields."""
    now = time.time()
    path, _, raw_query = request.target.partition("?")
    fields = _fields(request)
    fields.setdefault("x-forwarded-proto", ["http"])
    headers = _join(fields)
    query: dict[str, list[str]] = {}
    for name, value in parse_qsl(raw_query, keep_blank_values=True):
        query.setdefault(name, []).append(value)
    route = headers.get("x-simmer-route")
    host = headers.get("host", "")
    caller = {"sourceIp": headers.get("x-real-ip", ""), "userAgent": headers.get("user-agent", "")}
    content, encoded = _encode(body, headers.get("content-type", ""))

    context: Event = {
        "accountId": "anonymous",
        "apiId": function,
        "domainName": host,
        "domainPrefix": host.partition(".")[0],
        "httpMethod": request.method,
        "identity": caller,
        "path": headers.get("x-forwarded-prefix", "") + path,
        "protocol": "HTTP/1.1",
        "requestId": request.id,
        "requestTime": _log_time(now),
        "requestTimeEpoch": int(now * 1000),
        "resourcePath": route or path,
        "stage": "$default",
    }
    if "x-simmer-claims" in headers:
        claims = {name: as_text(v) for name, v in json.loads(headers["x-simmer-claims"]).items()}
        context["authorizer"] = {"claims": claims, "jwt": {"claims": claims}}
    event: Event = {
        "resource": route or path,
        "path": path,
        "httpMethod": request.method,
        "multiValueHeaders": _Headers((_canonical(name), v) for name, v in fields.items()),
        "multiValueQueryStringParameters": query or None,
        "requestContext": context,
        "isBase64Encoded": encoded,
    }
    optional = {
        "body": content or None,
        "pathParameters": dict(parse_qsl(request.params, keep_blank_values=True)) or None,
        "stageVariables": None,
    }
    if first_format:
        last = {name: values[-1] for name, values in fields.items()}
        if "cookie" in last:
            last["cookie"] = headers["cookie"]
        return {
            **event,
            **optional,
            "headers": _Headers((_canonical(name), value) for name, value in last.items()),
            "queryStringParameters": {name: values[-1] for name, values in query.items()} or None,
        }

    route_key = f"{request.method} {route}" if route else "$default"
    context.update(
        http={"method": request.method, "path": path, "protocol": "HTTP/1.1", **caller},
        routeKey=route_key,
        time=context["requestTime"],
        timeEpoch=context["requestTimeEpoch"],
    )
    cookies = (cookie.strip() for cookie in headers.get("cookie", "").split(";"))
    second = {
        **optional,
        "cookies": [cookie for cookie in cookies if cookie],
        "queryStringParameters": {name: ",".join(values) for name, values in query.items()},
    }
    return _DualEvent(
        version="2.0",
        routeKey=route_key,
        rawPath=path,
        rawQueryString=raw_query,
        headers=_Headers(headers),
        **event,
        **{name: value for name, value in second.items() if value},
    )


def trigger_event(request: Request, body: bytes) -> Any:
    """Returns what the nearest AWS service would send: SQS for a message, or else EventBridge."""
    headers = _join(_fields(request))
    if "x-fission-mqtrigger-topic" in headers:
        return {"Records": [_record(headers, body)]}
    source, detail_type, detail = "aws.events", "Scheduled Event", {}
    if "x-kubernetes-event-type" in headers:
        source, detail_type, detail = "simmer.dev", headers.get("ce-type", ""), json.loads(body)
    elif body:  # As a rule's constant input does, it replaces the event.
        text = body.decode("utf-8-sig", "replace")
        with suppress(ValueError):
            return json.loads(text)
        return text
    return {
        "version": "0",
        "id": headers.get("ce-id", ""),
        "detail-type": detail_type,
        "source": source,
        "account": "000000000000",
        "time": headers.get("ce-time") or time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "region": "",
        "resources": [headers.get("ce-source", "")],
        "detail": detail,
    }


def as_text(value: Any) -> str:
    """Returns a string as it is, and any other JSON value as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _record(headers: dict[str, str], body: bytes) -> Event:
    content, encoded = _encode(body, "")
    return {
        "messageId": headers.get("ce-id", ""),
        "receiptHandle": "",
        "body": content,
        "isBase64Encoded": encoded,
        "attributes": {"ApproximateReceiveCount": headers.get("x-simmer-attempt", "")},
        "messageAttributes": {
            name: {"dataType": "String", "stringValue": value} for name, value in headers.items()
        },
        "eventSource": "aws:sqs",
        "eventSourceARN": headers.get("ce-source", ""),
        "awsRegion": "",
    }


def _fields(request: Request) -> dict[str, list[str]]:
    """Returns each header's values, by lower-case name."""
    fields: dict[str, list[str]] = {}
    for line in request.head.decode(errors="replace").split("\r\n")[1:-2]:
        name, _, value = line.partition(":")
        # The request has only those that a function may see, but joins their values.
        if (name := name.lower()) in request.headers and name != "transfer-encoding":
            fields.setdefault(name, []).append(value.strip(" \t"))
    return fields


def _join(fields: dict[str, list[str]]) -> dict[str, str]:
    return {name: ("; " if name == "cookie" else ",").join(v) for name, v in fields.items()}


def _canonical(name: str) -> str:
    return "-".join(map(str.capitalize, name.split("-")))


def _encode(body: bytes, content_type: str) -> tuple[str, bool]:
    """Returns the body as an event holds it, and whether that is base64."""
    if not body or _is_text_type(content_type):
        with suppress(UnicodeDecodeError):
            return body.decode(), False
    return binascii.b2a_base64(body, newline=False).decode(), True


def _log_time(seconds: float) -> str:
    moment = time.gmtime(seconds)
    return time.strftime(f"%d/{_MONTHS[moment.tm_mon - 1]}/%Y:%H:%M:%S +0000", moment)
