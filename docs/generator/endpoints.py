"""The page of the server, from its routes and the models of their requests and answers."""

import inspect
from collections.abc import Iterator
from typing import Any, get_args, get_type_hints

from fastapi import FastAPI
from fastapi.routing import APIRoute
from pydantic import BaseModel

from citehop.jobs.server.api import add_endpoints
from docs.generator import topics
from docs.generator.markdown import link, sentence, table
from docs.generator.source import field_notes, fields_table


def blocks() -> Iterator[str]:
    yield from topics.rules("http.md")
    app = FastAPI()
    add_endpoints(app, service=None)  # nothing is asked of it
    told: dict[type[BaseModel], str] = {}  # request → the heading under which its parameters stand
    answers: list[type[BaseModel]] = []
    yield "## Endpoints"
    for route in app.routes:
        if not isinstance(route, APIRoute):
            continue
        heading = f"{min(route.methods)} {route.path}"
        yield from (f"### {heading}", route.description)
        if request := get_type_hints(route.endpoint).get("request"):
            base = next((model for model in request.__mro__ if model in told), BaseModel)
            if base in told:
                yield f"It takes the parameters of {link(told[base])}{'.' if base is request else ', and these:'}"
            yield fields_table(request, "parameter", without=base.model_fields)
            told.setdefault(request, heading)
            for inner in _models_within(request):
                if inner in told:
                    yield f"Each {inner.__name__.lower()} is as in {link(told[inner])}."
                else:
                    yield from (f"Each {inner.__name__.lower()} has:", fields_table(inner, "field"))
                    told[inner] = heading
        if route.response_model:
            yield f"Answer: {link(route.response_model.__name__)}"
            answers += [route.response_model, *_models_within(route.response_model)]
    yield "## Answers"
    for answer in dict.fromkeys(answers):
        yield from (f"### {answer.__name__}", inspect.cleandoc(answer.__doc__ or ""))
        yield table(("field", "meaning"), ((f"`{name}`", _meaning(answer, name)) for name in answer.model_fields))


def _models_within(model: type[BaseModel]) -> list[type[BaseModel]]:
    return [inner for field in model.model_fields.values() for inner in _listed_models(field.annotation)]


def _listed_models(hint: Any) -> list[type[BaseModel]]:
    return [inner for inner in get_args(hint) if hasattr(inner, "model_fields")]


def _meaning(answer: type[BaseModel], name: str) -> str:
    field = answer.model_fields[name]
    if listed := _listed_models(field.annotation):
        return f"A list of {link(listed[0].__name__)}."
    return sentence(field.description or field_notes(answer).get(name))
