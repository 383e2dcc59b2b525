"""The application: the endpoints and the pages behind the gate, and the status that each kind of error gets."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from citehop.jobs.server.api import add_endpoints
from citehop.jobs.server.gate import Gate, refusal
from citehop.jobs.server.pages import PAGE_PATHS, StatusOf, add_pages, error_page
from citehop.jobs.server.requests import Refusal
from citehop.jobs.server.service import OverloadedError, Service
from citehop.schemas import errors
from citehop.schemas.terminal import printable
from citehop.schemas.wording import over_http

# The first that fits. Any other error of citehop's is the request's fault, and gets 422.
_STATUSES: list[tuple[tuple[type[Exception], ...], int]] = [
    ((errors.NotFoundError, errors.UnknownNodeError), 404),
    ((errors.StaleError, errors.FeatureMismatchError, errors.MissingExtraError, errors.StoreError), 409),
]
_MISTAKES_SHOWN = 5


def make_app(service: Service, status_of: StatusOf, *, on_loopback: bool, token: str | None) -> ASGIApp:
    app = FastAPI(
        title="citehop",
        version=version("citehop"),
        responses={"4XX": {"model": Refusal}, 503: {"model": Refusal, "description": "Overloaded"}},
        # Their pages would fetch scripts from elsewhere.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    add_endpoints(app, service)
    add_pages(app, service, status_of)
    for kind in (errors.CitehopError, OverloadedError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _answer_error)
    return Gate(app, service, on_loopback=on_loopback, token=token)


async def _answer_error(request: Request, error: Exception) -> Response:
    with over_http():
        status, cause = _status_and_cause(error)
    headers = {"Retry-After": "1"} if status == 503 else getattr(error, "headers", None)
    respond = error_page if request.url.path in PAGE_PATHS else refusal
    return respond(status, printable(cause, keep="\n"), headers)


def _status_and_cause(error: Exception) -> tuple[int, str]:
    if isinstance(error, errors.CitehopError):
        return next((status for kinds, status in _STATUSES if isinstance(error, kinds)), 422), str(error)
    if isinstance(error, OverloadedError):
        return 503, "The server has too many requests waiting. Try again in a moment."
    if isinstance(error, RequestValidationError):
        mistakes = []
        for mistake in error.errors()[:_MISTAKES_SHOWN]:
            part, *path = mistake["loc"]
            where = ".".join(map(str, path)) if path and isinstance(path[0], str) else part
            what = "There is no such parameter" if mistake["type"] == "extra_forbidden" else mistake["msg"]
            mistakes.append(f"{where[:100]}: {what}.")
        return 422, " ".join(mistakes)
    if isinstance(error, HTTPException):
        hint = ". /openapi.json describes the endpoints." if error.status_code in (404, 405) else ""
        return error.status_code, f"{error.detail}{hint}"
    return 500, "The server failed to answer. Its log has the cause."
