"""The JSON endpoints.

## Requests

The server needs the extra `serve`. Its answers equal the command line's, and `/openapi.json` describes them too.

- In a query, repeat a parameter for several values. `POST` takes the same names as JSON.
- `where` is one of the [Filters] as JSON, and never SQL.
- An author or paper that the data lacks gets a 404 with suggestions, unless `allow_unknown` is given.
- Features and scores are computed on request, from the whole graph. With a `time` the graph is built for each request,
  which is far slower.
- The models in use and the sets of `--features` are prepared at the start. Any other is prepared by each worker at its
  first request, which can take seconds. So are the lists for newcomers, in a store that has no model for them.

The server never trains. Until `recommend --like`, `recommend --drafts` and `audience` have each been run once, a fixed
rule orders those answers, and their `model` is null. What a view derives from the graph, such as topics or a spectrum,
is computed in memory. But after new data, sets and models with walks, LightGCN or BPR get a 409 until `materialize` or
`score` has stored those again.

For people there are pages, which have no scripts and fetch nothing from elsewhere. `/` finds authors and papers, and
leads to a list with its reasons and its BibTeX, or to a paper's likely readers. `/library` takes a pasted or uploaded
library, `/draft` finds references or reviewers for a draft, and `/store` shows what the store holds and what is stale.
"""

from collections.abc import Callable
from typing import Annotated, Any

import orjson
from fastapi import FastAPI, Query, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from citehop.jobs.server import newcomer_requests, requests
from citehop.jobs.server.answers import Answers, Row
from citehop.jobs.server.newcomers import NEWCOMER_MODELS
from citehop.jobs.server.service import Service


def add_endpoints(app: FastAPI, service: Service) -> None:
    async def respond(lane: str, question: Callable[[Answers], Row]) -> Response:
        def encoded(answers: Answers) -> bytes:
            return _json({"version": answers.version, **question(answers)})

        return Response(await service.ask(lane, encoded), media_type="application/json")

    @app.get("/recommend", response_model=requests.Lists)
    async def recommend(request: Annotated[requests.ListRequest, Query()]) -> Response:
        """Papers to read, with reasons, for authors, for someone who likes some papers, or for both at once."""

        def lists(answers: Answers) -> Row:
            model, table = answers.recommend(request)
            return {"model": model, "rows": table.to_pylist()}

        return await respond("lists", lists)

    @app.post("/recommend", response_model=newcomer_requests.LibraryLists)
    async def recommend_for_library(request: newcomer_requests.LibraryRequest) -> Response:
        """As GET, and also for a whole library."""

        def lists(answers: Answers) -> Row:
            text = request.library
            library = None if text is None else answers.newcomers.library(text.encode(errors="replace"))
            model, table = answers.recommend(request, library)
            return {"model": model, "rows": table.to_pylist(), "missing": [] if library is None else library.missing}

        return await respond("lists" if request.library is None else "newcomers", lists)

    @app.get("/search", response_model=newcomer_requests.Matches)
    async def search(request: Annotated[newcomer_requests.SearchRequest, Query()]) -> Response:
        """Authors by name, and papers by their words."""

        def matches(answers: Answers) -> Row:
            return {"rows": answers.searcher.search(request.q, request.top, request.kind).to_pylist()}

        return await respond("pages", matches)

    @app.post("/drafts", response_model=newcomer_requests.References)
    async def drafts(request: newcomer_requests.DraftsRequest) -> Response:
        """References for papers that are being written. Nothing is kept of them."""
        return await respond("newcomers", lambda answers: answers.newcomers.references(request))

    @app.get("/audience", response_model=newcomer_requests.Audiences)
    async def audience(request: Annotated[newcomer_requests.AudienceRequest, Query()]) -> Response:
        """Readers or reviewers for some papers."""
        return await respond("newcomers", lambda answers: answers.newcomers.audience(request))

    @app.post("/audience", response_model=newcomer_requests.Audiences)
    async def audience_of_drafts(request: newcomer_requests.DraftAudienceRequest) -> Response:
        """As GET, and also for drafts."""
        return await respond("newcomers", lambda answers: answers.newcomers.audience(request, request.drafts))

    @app.post("/features", response_model=requests.Features)
    async def features(request: requests.FeaturesRequest) -> Response:
        """The features of some pairs, computed on request, in the order that the pairs were given."""
        return await respond("pairs", lambda answers: {"rows": answers.features(request.set, request)})

    @app.get("/features", response_model=requests.Features)
    async def features_by_query(request: Annotated[requests.FeaturesRequest, Query()]) -> Response:
        """As POST, for a few pairs."""
        return await features(request)

    @app.post("/score", response_model=requests.Scores)
    async def score(request: requests.ScoreRequest) -> Response:
        """A model's scores of some pairs. For a ranker, each author's papers are one list of candidates."""

        def scores(answers: Answers) -> Row:
            model, rows = answers.score(request.model, request)
            return {"model": model, "rows": rows}

        return await respond("pairs", scores)

    @app.get("/score", response_model=requests.Scores)
    async def score_by_query(request: Annotated[requests.ScoreRequest, Query()]) -> Response:
        """As POST, for a few pairs."""
        return await score(request)

    @app.get("/explain", response_model=requests.Why)
    async def explain(request: Annotated[requests.WhyRequest, Query()]) -> Response:
        """One pair's score, what each view and column adds to it, and the strongest paths between the two."""
        return await respond("pages", lambda answers: answers.explain(request))

    @app.get("/health", response_model=requests.Health)
    async def health() -> Response:
        """What is served. This never waits behind other requests."""
        answers, problem = service.answers, service.board.problem
        state = {
            "version": answers.version,
            "status": "stale" if problem else "ok",
            "problem": problem,
            "models": [answers.label(name) for name in answers.store.manifest.models],
            "untrained": [name for name in NEWCOMER_MODELS if name not in answers.store.manifest.models],
            "unserved": answers.unserved,
        }
        return Response(_json(state), media_type="application/json")

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Counts and times of all workers' requests, for Prometheus."""
        return Response(service.board.exposition(service.answers.version), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _json(value: Any) -> bytes:
    """NaN becomes null, as on the command line."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
