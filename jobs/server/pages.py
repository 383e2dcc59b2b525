"""The pages for people: plain HTML, with no script and nothing fetched from elsewhere."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, urlencode

import jinja2
import pyarrow as pa
from fastapi import FastAPI, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import Field

from citehop.featurestore import Store
from citehop.featurestore.bibtex import bibtex
from citehop.jobs.server.answers import Answers, Row
from citehop.jobs.server.requests import ListRequest, WhyRequest
from citehop.jobs.server.service import Service

StatusOf = Callable[[Store], pa.Table]
"""The table of the verb `status`."""

PAGE_PATHS = ("/", "/why", "/store", "/list.bib")
_MATCHES_SHOWN = 15


class PageRequest(ListRequest):
    q: str = Field(default="", max_length=1000)


def _link(path: str, **parameters: Any) -> str:
    return f"{path}?{urlencode(parameters, doseq=True)}"


def _doi_link(doi: str) -> str:
    """Whatever the data calls a DOI, the link leads to the resolver."""
    return "https://doi.org/" + quote(re.sub(r"(?i)^(https?://(dx\.)?doi\.org/|doi:\s*)", "", doi))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"link": _link, "doi_link": _doi_link}


def error_page(status: int, cause: str, headers: dict[str, str] | None = None) -> Response:
    return HTMLResponse(_TEMPLATES.get_template("error.html").render(cause=cause), status, headers)


def add_pages(app: FastAPI, service: Service, status_of: StatusOf) -> None:
    async def page(template: str, contents: Callable[[Answers], Row]) -> Response:
        def render(answers: Answers) -> str:
            frame = {"version": answers.version, "problem": service.board.problem}
            return _TEMPLATES.get_template(template).render(frame | contents(answers))

        return HTMLResponse(await service.ask("pages", render))

    @app.get("/", include_in_schema=False)
    async def home(request: Annotated[PageRequest, Query()]) -> Response:
        if request.author or request.like:
            return await page("list.html", lambda answers: _list(answers, request))
        return await page("find.html", lambda answers: _matches(answers, request.q.strip()))

    @app.get("/why", include_in_schema=False)
    async def why(request: Annotated[WhyRequest, Query()]) -> Response:
        def contents(answers: Answers) -> Row:
            [author], [paper] = _nodes(answers, "author", [request.author]), _nodes(answers, "paper", [request.paper])
            return {"why": answers.explain(request), "author": author, "paper": paper}

        return await page("why.html", contents)

    @app.get("/list.bib", include_in_schema=False)
    async def download(request: Annotated[ListRequest, Query()]) -> Response:
        def entries(answers: Answers) -> str:
            return "".join(bibtex(answers.store.files, answers.store.manifest.dataset, answers.recommend(request)[1]))

        headers = {"Content-Disposition": 'attachment; filename="citehop.bib"'}
        return Response(await service.ask("pages", entries), 200, headers, "application/x-bibtex; charset=utf-8")

    @app.get("/store", include_in_schema=False)
    async def store() -> Response:
        def contents(answers: Answers) -> Row:
            # Features that are stored later change no answer, so the served version may not know of them.
            shown = answers.store if service.board.problem else service.store
            return _holdings(answers, status_of(shown))

        return await page("store.html", contents)


def _described(answers: Answers, side: str, indices: Any) -> list[Row]:
    """Each node's id and details, and a `label` to show."""
    rows = answers.names.directories[side].details.take(indices).to_pylist()
    for row, own in zip(rows, answers.store.ids[side].decode(indices).to_pylist(), strict=True):
        row |= {"id": own, "label": row.get("name") or row.get("title") or f"{side.capitalize()} {own}"}
    return rows


def _nodes(answers: Answers, side: str, names: list[str]) -> list[Row]:
    return _described(answers, side, answers.names.directories[side].find_all(names))


def _matches(answers: Answers, text: str) -> Row:
    contents: Row = {"q": text, "sizes": answers.store.manifest.dataset.rows}
    if text:
        for side, directory in answers.names.directories.items():
            found = pa.array([match.node for match in directory.matches(text, _MATCHES_SHOWN)], pa.int32())
            contents[f"{side}s"] = _described(answers, side, found)
    return contents


def _list(answers: Answers, request: PageRequest) -> Row:
    model, table = answers.recommend(request)
    subjects = _nodes(answers, "paper", request.like) if request.like else _nodes(answers, "author", request.author)
    asked = request.model_dump(exclude_defaults=True, exclude={"q"})
    return {"model": model, "rows": table.to_pylist(), "subjects": subjects, "asked": asked, "top": request.top}


def _holdings(answers: Answers, status: pa.Table) -> Row:
    manifest, catalog, rows = answers.store.manifest, answers.catalog, status.to_pylist()
    states = {row["name"]: row["state"] for row in rows if row["kind"] == "model"}
    models = [
        {
            "name": answers.label(name),
            "kind": model.kind,
            "features": model.feature_set,
            "trained": model.trained,
            "state": states.get(name) or states.get(answers.label(name), "gone"),
            "problem": answers.unserved.get(name),
        }
        for name, model in manifest.models.items()
    ]
    return {
        "models": models,
        "sets": catalog.sets,
        "views": sorted(catalog.view_names),
        "stored": [row for row in rows if row["kind"] not in ("model", "fitted")],
    }
