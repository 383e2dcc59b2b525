"""What every request passes first: the checks of its Host, token and size. It is timed and counted here too.

## Who may ask

On loopback, the Host header must be `localhost` or a loopback address, so that no web page can reach the server through
a name of its own. A proxy in front must send such a header.

Any other `--host` needs a token of 16 characters or more. Every request must then have `Authorization: Bearer TOKEN`. A
browser asks for it as the password, with any user name.

The server speaks plain HTTP, so put a proxy with TLS in front of it on a network that you do not trust. It offers no
SQL, and reads no path that a request names. A library is read from a temporary file, which is removed before the answer
is sent. The log names drafts and pool members that the data lacks.

## Refusals

A refusal is `{"error": "the cause"}`.

| status | when |
|---|---|
| 400, 401 | The Host header or the token is wrong, or the headers go on past 64 KiB |
| 404 | No author, paper, model, set or path has that name |
| 409 | The store cannot answer this now, as when a model's views have changed |
| 413 | The body is over {MAX_BODY_BYTES} bytes, or {MAX_LIBRARY_BYTES} where it may hold a library |
| 414 | The query is over {MAX_QUERY_BYTES} bytes |
| 422 | A parameter is missing, unknown or past its limit, or there are over 100 authors or 10,000 library entries |
| 503 | 32 requests of that sort are waiting for the worker already |

Each worker has a queue for lists, one for pairs, one for libraries, drafts and audiences, and one for the rest. So a
slow explanation delays no list. A library may not be a workbook or an archive, whose size says nothing of the work.
"""

import base64
import hmac
import ipaddress
import time
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from citehop.jobs.server.service import Service

MAX_BODY_BYTES = 1 << 20
MAX_LIBRARY_BYTES = 1 << 23  # the body of a request that may hold a library
MAX_QUERY_BYTES = 1 << 15

_HEADERS = [
    # The pages have no script, and the browser is told to fetch nothing for them.
    (
        b"content-security-policy",
        b"default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]
_TOO_LARGE = "This request's body holds {:,} bytes at most. Send less at a time."


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refusal(status: int, cause: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": cause}, status, headers)


class Gate:
    def __init__(self, app: ASGIApp, service: Service, *, on_loopback: bool, token: str | None) -> None:
        self._app, self._service, self._on_loopback, self._token = app, service, on_loopback, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, received = time.perf_counter(), 0

        async def receive_bounded() -> Message:
            nonlocal received  # a body that is sent in chunks does not declare its size
            message = await receive()
            received += len(message.get("body", b""))
            if received > _most_bytes(scope):
                raise HTTPException(413, _TOO_LARGE.format(_most_bytes(scope)))
            return message

        async def send_counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                # A connection stays with one worker. To send a client to another, it is told to connect again.
                should_move = self._service.is_retiring or self._service.board.is_unbalanced()
                closing = [(b"connection", b"close")] if should_move else []
                message["headers"] = [*message["headers"], *_HEADERS, *closing]
                self._service.board.count_request(scope["path"], message["status"], time.perf_counter() - started)
            await send(message)

        answer = self._refusal(scope) or self._app
        await answer(scope, receive_bounded, send_counted)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        # A web page can point its own name at 127.0.0.1, but it cannot change the name that the browser then sends.
        if self._on_loopback and not is_loopback(_host_name(headers.get(b"host", b""))):
            return refusal(400, "The Host header must name localhost or a loopback address.")
        if self._token and not hmac.compare_digest(
            _given_token(headers.get(b"authorization", b"")), self._token.encode()
        ):
            cause = "Send the server's token as `Authorization: Bearer TOKEN`, or in a browser as the password."
            return refusal(401, cause, {"WWW-Authenticate": 'Basic realm="citehop", charset="UTF-8"'})
        if len(scope["query_string"]) > MAX_QUERY_BYTES:
            return refusal(414, f"A query holds {MAX_QUERY_BYTES:,} bytes at most. Send many pairs with POST.")
        if int(headers.get(b"content-length", 0)) > _most_bytes(scope):
            return refusal(413, _TOO_LARGE.format(_most_bytes(scope)))
        return None


def _most_bytes(scope: Scope) -> int:
    return MAX_LIBRARY_BYTES if scope["path"] in ("/recommend", "/library") else MAX_BODY_BYTES


def _host_name(header: bytes) -> str:
    with suppress(ValueError):
        parts = urlsplit(f"//{header.decode('ascii')}")
        if parts.username is None:
            return parts.hostname or ""
    return ""


def _given_token(authorization: bytes) -> bytes:
    scheme, _, credentials = authorization.partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials.strip()
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return b""
