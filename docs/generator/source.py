"""Reading the texts that stand beside the code."""

import ast
import inspect
import re
from collections.abc import Callable, Container, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from docs.generator.markdown import literal, names, number, sentence, table

ROOT = Path(__file__).parents[2]


def module_text(file: str) -> str:
    """The docstring of a file such as `featurestore/sql.py`, with the values of the constants that it names."""

    def value(match: re.Match[str]) -> str:
        module = import_module("citehop." + file.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
        constant, _, key = match[1].partition(".")
        found = getattr(module, constant)[key] if key else getattr(module, constant)
        if isinstance(found, int | float):
            return f"{found:.0%}" if match[2] else number(found)
        return names(sorted(found) if isinstance(found, set | frozenset) else found)

    docstring = ast.get_docstring(ast.parse((ROOT / file).read_text("utf-8"))) or ""
    return re.sub(r"\{([A-Z_][A-Z\d_]+(?:\.\w+)?)(:%)?\}", value, docstring)


class Docstring(NamedTuple):
    prose: str
    arguments: dict[str, str]
    example: str


def docstring(described: Callable[..., Any]) -> Docstring:
    text = inspect.cleandoc(inspect.unwrap(described).__doc__ or "")
    prose, prompt, example = text.partition(">>> ")
    arguments = {}
    if section := re.search(r"^Args:\n((?: {4}.*\n?)+)\n?", prose, re.MULTILINE):
        for listed, meaning in re.findall(r"^ {4}([\w, ]+): (.*(?:\n {5}.*)*)", section[1], re.MULTILINE):
            arguments |= dict.fromkeys(listed.split(", "), meaning)
        prose = prose.replace(section[0], "")
    prose = re.sub(r"Returns:((?:\n {4}.*)+)", lambda found: "**Returns.**" + found[1].replace("\n    ", "\n"), prose)
    return Docstring(prose.strip(), arguments, f"```pycon\n{prompt}{example}\n```" if example else "")


@cache
def field_notes(kind: type) -> dict[str, str]:
    """By field of a class or its bases: the docstring under it, or else the comment behind it."""
    notes = {}
    for base in reversed(kind.__mro__):
        if not base.__module__.startswith("citehop"):
            continue
        source = Path(inspect.getfile(base)).read_text("utf-8")
        [body] = [node.body for node in ast.parse(source).body if getattr(node, "name", "") == base.__name__]
        for field, following in zip(body, [*body[1:], None], strict=True):
            if not isinstance(field, ast.AnnAssign):
                continue
            if isinstance(following, ast.Expr):
                notes[ast.unparse(field.target)] = ast.literal_eval(following.value)
            elif comment := source.splitlines()[field.end_lineno - 1].partition("  # ")[2]:
                notes[ast.unparse(field.target)] = comment
    return notes


def fields_table(model: Any, noun: str, meanings: Mapping[str, str] | None = None, without: Container[str] = ()) -> str:
    """The fields of a pydantic model, with their defaults and limits."""
    schemas, notes = model.model_json_schema()["properties"], {**field_notes(model), **(meanings or {})}
    rows = []
    for name, field in model.model_fields.items():
        if name in without:
            continue
        shown = field.alias or name
        default = "required" if field.is_required() else literal(schemas[shown].get("default"))
        if noun == "keyword" and isinstance(field.default, bool):
            default = f"`{field.default}`"  # as Python spells it
        rows.append((f"`{shown}`", default, allowed(schemas[shown]), sentence(field.description or notes.get(name))))
    return table((noun, "default", "allowed", "meaning"), rows)


def allowed(schema: Mapping[str, Any]) -> str:
    """The values that a JSON schema allows, where it limits them."""
    if "anyOf" in schema:
        return " or ".join(filter(None, map(allowed, schema["anyOf"])))
    if "enum" in schema or "const" in schema:
        return names(schema.get("enum") or [schema["const"]])
    if most := schema.get("maxItems") or schema.get("maxProperties"):
        return f"up to {most:,}"
    if "enum" in schema.get("items", {}):
        return f"any of {allowed(schema['items'])}"
    if "maxLength" in schema:
        return f"up to {schema['maxLength']:,} characters"
    if "minimum" in schema and "maximum" in schema:
        return f"{number(schema['minimum'])} to {number(schema['maximum'])}"
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    bounds = [f"{sign}\N{NO-BREAK SPACE}{number(schema[key])}" for key, sign in signs.items() if key in schema]
    return ", ".join(bounds).replace("2,147,483,648", "2³¹")
