import os
import socket
from collections.abc import Sequence

from citehop.engine.threads import thread_count
from citehop.featurestore import Store
from citehop.jobs.runtime.opening import StoreLike
from citehop.jobs.verbs.status import status
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError, MissingExtraError
from citehop.schemas.keywords import public
from citehop.schemas.progress import log

TOKEN_VARIABLE = "CITEHOP_TOKEN"

_SHORTEST_TOKEN = 16
_USUAL_WORKERS, _MOST_WORKERS = 8, 256
_BACKLOG = 2048


@public()
def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    workers: int | None = None,
    features: str | Sequence[str] = ("counts", "highorder"),
    store: StoreLike = DEFAULT_STORE,
) -> None:
    """Answer over HTTP until Ctrl-C or SIGTERM: lists, features, scores and explanations, as JSON and as pages.

    It only reads the store, and swaps in each new version of it. Any `host` but loopback needs a `token`, which is
    by default the variable CITEHOP_TOKEN. On Linux there is one worker per core, up to 8. The models in use and the
    sets `features` are prepared once for all workers; any other set is prepared when it is first asked for.

    >>> citehop.serve(port=8080)  # doctest: +SKIP
    """
    try:
        from citehop.jobs.server.app import make_app
        from citehop.jobs.server.board import Board
        from citehop.jobs.server.gate import is_loopback
        from citehop.jobs.server.service import Service
        from citehop.jobs.server.workers import CAN_FORK, ROWS_PER_WORKER, Supervisor, serve_alone
    except ModuleNotFoundError as error:  # many have FastAPI already, and lack another part of the extra
        raise MissingExtraError(
            f'The server needs {error.name}. In citehop\'s checkout, run: pip install ".[serve]"'
        ) from None

    token = token or os.environ.get(TOKEN_VARIABLE) or None
    _check_token(token, is_needed=not is_loopback(host))
    if not 0 <= port < 2**16:
        raise ConfigError(f"--port must be from 0 to 65535, not {port}.")
    if workers is not None and not 1 <= workers <= _MOST_WORKERS:
        raise ConfigError(f"--workers must be from 1 to {_MOST_WORKERS}, not {workers}.")
    if not CAN_FORK and workers not in (None, 1):
        raise ConfigError("Several workers can share a graph only on Linux. Leave out --workers.")
    count = (workers or min(thread_count(), _USUAL_WORKERS)) if CAN_FORK else 1
    watched = Store(store.path if isinstance(store, Store) else store)
    watched.newest_manifest()
    # The port is taken first, so that nobody waits for the graph only to hear that it is in use.
    with _listen(host, port) as listener:
        sets = [features] if isinstance(features, str) else list(features)
        service = Service(watched, sets, Board(count * ROWS_PER_WORKER))
        app = make_app(service, lambda own: status(store=own), on_loopback=is_loopback(host), token=token)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

        def announce() -> None:
            log.info("Serving version %s at %s (Ctrl-C stops it).", service.answers.version, address)

        if CAN_FORK:
            Supervisor(app, service, listener, count).run(announce)
        else:
            serve_alone(app, service, listener, announce)


def _check_token(token: str | None, *, is_needed: bool) -> None:
    if token is None and is_needed:
        raise ConfigError(
            f"Other machines could reach that --host, so it needs a token. Put a long random one in {TOKEN_VARIABLE}."
        )
    if token is not None and (len(token) < _SHORTEST_TOKEN or not token.isprintable() or " " in token):
        raise ConfigError(f"A token needs {_SHORTEST_TOKEN} characters or more, and no spaces.")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise ConfigError(f"The server cannot listen there: {error.strerror}. Give another --host or --port.") from None
