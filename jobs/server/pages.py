"""The pages for people: plain HTML, with no script and nothing fetched from elsewhere."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlencode

import jinja2
import numpy as np
import pyarrow as pa
import python_multipart  # noqa: F401 - FastAPI reads forms with it, and `serve` names a missing import
from fastapi import FastAPI, Form, Query, Response
from fastapi import Request as HttpRequest
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from pydantic import Field, ValidationError
from starlette.datastructures import UploadFile

from citehop.featurestore import Store
from citehop.featurestore.bibtex import bibtex
from citehop.featurestore.libraries import Library
from citehop.jobs.server.answers import Answers, Row
from citehop.jobs.server.gate import MAX_LIBRARY_BYTES
from citehop.jobs.server.newcomer_requests import AudienceRequest, Draft, DraftsRequest
from citehop.jobs.server.requests import ListRequest, Name, Request, WhyRequest
from citehop.jobs.server.service import Service
from citehop.schemas.errors import ConfigError

StatusOf = Callable[[Store], pa.Table]
"""The table of the verb `status`."""

PAGE_PATHS = ("/", "/why", "/store", "/list.bib", "/library", "/draft", "/readers")
_MATCHES_SHOWN = 15
_ROWS_SHOWN = 20  # for a library, a draft or an audience
_MOST_LINKED = 100  # liked papers that a link repeats


class PageRequest(ListRequest):
    q: str = Field(default="", max_length=1000)


class DraftForm(Request):
    title: str = Field(default="", max_length=1000)
    abstract: str = Field(default="", max_length=25_000)  # a browser counts a line's end once, and sends two characters
    authors: str = ""
    references: str = ""
    wanted: Literal["references", "reviewers"] = "references"

    def as_draft(self) -> Draft:
        authors, references = _parted(self.authors, r"[\n;]"), _parted(self.references, r"\n")
        abstract = " ".join(self.abstract.split())
        try:
            return Draft(id="draft", title=self.title, abstract=abstract, authors=authors, references=references)
        except ValidationError as error:
            raise RequestValidationError([{**own, "loc": ("body", *own["loc"])} for own in error.errors()]) from None


def _parted(text: str, separator: str) -> list[str]:
    return [part.strip() for part in re.split(separator, text) if part.strip()]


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
    async def page(template: str, contents: Callable[[Answers], Row], lane: str = "pages") -> Response:
        def render(answers: Answers) -> str:
            frame = {"version": answers.version, "problem": service.board.problem}
            return _TEMPLATES.get_template(template).render(frame | contents(answers))

        return HTMLResponse(await service.ask(lane, render))

    @app.get("/", include_in_schema=False)
    async def home(request: Annotated[PageRequest, Query()]) -> Response:
        if request.author or request.like:
            return await page("list.html", lambda answers: _list(answers, request))
        return await page("find.html", lambda answers: _matches(answers, request.q.strip()))

    @app.get("/library", include_in_schema=False)
    async def library_form() -> Response:
        return await page("library.html", lambda answers: {})

    @app.post("/library", include_in_schema=False)
    async def library(sent: HttpRequest) -> Response:
        async with sent.form(max_files=1, max_fields=5, max_part_size=MAX_LIBRARY_BYTES) as form:
            file, text, author = form.get("file"), str(form.get("text", "")), str(form.get("author", "")).strip()
            uploaded = await file.read() if isinstance(file, UploadFile) else b""
        if bool(uploaded) == bool(text.strip()):
            raise ConfigError("Give the library in one way: paste it, or choose its file.")
        request = ListRequest(author=[author[:1000]] if author else [], top=_ROWS_SHOWN)

        def contents(answers: Answers) -> Row:
            return _list(answers, request, answers.newcomers.library(uploaded or text.encode()))

        return await page("list.html", contents, "newcomers")

    @app.get("/draft", include_in_schema=False)
    async def draft_form() -> Response:
        return await page("draft.html", lambda answers: {"form": DraftForm()})

    @app.post("/draft", include_in_schema=False)
    async def draft(form: Annotated[DraftForm, Form()]) -> Response:
        drafts = [form.as_draft()]

        def contents(answers: Answers) -> Row:
            if form.wanted == "reviewers":
                answer = answers.newcomers.audience(AudienceRequest(top=_ROWS_SHOWN, conflicts=True), drafts)
            else:
                answer = answers.newcomers.references(DraftsRequest(drafts=drafts, top=_ROWS_SHOWN))
            return {"form": form, "answer": answer}

        return await page("draft.html", contents, "newcomers")

    @app.get("/readers", include_in_schema=False)
    async def readers(paper: Annotated[Name, Query()], conflicts: bool = False) -> Response:
        def contents(answers: Answers) -> Row:
            answer = answers.newcomers.audience(AudienceRequest(paper=[paper], top=_ROWS_SHOWN, conflicts=conflicts))
            return {"paper": _nodes(answers, "paper", [paper])[0], "conflicts": conflicts, "answer": answer}

        return await page("readers.html", contents, "newcomers")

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
        found = answers.searcher.search(text, _MATCHES_SHOWN).to_pylist()
        contents |= {f"{side}s": [row for row in found if row["kind"] == side] for side in ("author", "paper")}
    return contents


def _list(answers: Answers, request: ListRequest, library: Library | None = None) -> Row:
    model, table = answers.recommend(request, library)
    liked = answers.names.directories["paper"].find_all(request.like) if library is None else library.papers
    liked = np.array(list(dict.fromkeys(liked)), np.int32)
    described = _described(answers, "paper", liked[:_MOST_LINKED])
    # Links ask again by the papers' ids, since a library is not kept.
    asked = request.model_dump(exclude_defaults=True, exclude={"q"})
    if described:
        asked["like"] = [paper["id"] for paper in described]
    return {
        "model": model,
        "rows": table.to_pylist(),
        "authors": _nodes(answers, "author", request.author),
        "liked": described,
        "liked_count": len(liked),
        "missing": [] if library is None else library.missing,
        "asked": asked if len(liked) <= _MOST_LINKED else None,
        "top": request.top,
    }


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
