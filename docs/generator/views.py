"""The catalogue: each kind of view, and the built-in views, feature sets and training settings."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, get_args

from citehop.jobs import views
from citehop.schemas.config import Config
from citehop.schemas.recipes import built_in_recipes
from citehop.schemas.relations import RelationSettings
from docs.generator import topics
from docs.generator.markdown import UNDESCRIBED, link, literal, names, table
from docs.generator.source import ROOT, fields_table, module_text


def _built_in(part: str) -> dict[str, Any]:
    return {name: value for recipe in built_in_recipes() for name, value in getattr(recipe, part).items()}


def blocks() -> Iterator[str]:
    declarations, *other_rules = topics.rules("views.md")
    yield declarations
    yield from _sets()
    yield from _views()
    yield "## Kinds of view"
    yield "`NAME` in a column stands for the name of the view. The SQL table `columns` describes every stored column."
    for module in sorted(module.name for module in iter_modules(views.__path__)):
        if not module.startswith("_"):
            yield from _kind(module)
    yield from other_rules
    yield from ("## Settings of a relation", fields_table(RelationSettings, "setting"))


def _sets() -> Iterator[str]:
    def entry(name: str) -> str:
        settings = _built_in("views").get(name.partition(".")[0])
        return link(settings["kind"], text=name) if settings else f"all of `{name}`"

    yield from ("## Feature sets", "A set leaves out the views that need what the data lacks, and says so.")
    recipes = "".join(file.read_text("utf-8") for file in (ROOT / "data" / "recipes").glob("*.toml"))
    purposes = {name: comment for comment, name in re.findall(r"^# (.+)\n(\w+) = \[", recipes, re.MULTILINE)}
    rows = [
        (f"`{name}`", purposes.get(name, ""), ", ".join(map(entry, own))) for name, own in _built_in("sets").items()
    ]
    yield table(("set", "for", "holds"), rows)
    yield "## Training settings"
    yield f"These sets replace some of {link('Settings of models', 'python.md', 'the general defaults')}."
    of_sets = {name: _flat(settings) for name, settings in _built_in("training").items()}
    settings = sorted({setting for own in of_sets.values() for setting in own}, key=lambda name: ("." in name, name))
    rows = [(f"`{setting}`", *(literal(own.get(setting)) for own in of_sets.values())) for setting in settings]
    yield table(("setting", *(f"`{name}`" for name in of_sets)), rows)


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With the names in nested tables joined by dots."""
    flat = {}
    for name, value in settings.items():
        inner = _flat(value) if isinstance(value, Mapping) else {"": value}
        flat |= {f"{name}.{key}".rstrip("."): own for key, own in inner.items()}
    return flat


def _views() -> Iterator[str]:
    yield "## Built-in views"
    yield "A view sees only the inputs that it uses, and is left out of a set if the data lacks one that it needs."
    rows = []
    for name, settings in sorted(_built_in("views").items()):
        view = views.declare_view(name, settings)
        own = [_setting(key, value) for key, value in settings.items() if key != "kind"]
        uses = ", ".join([*view.uses, *(f"the view `{other}`" for other in view.depends[:2])])
        uses += f" and {len(view.depends) - 2} more" if view.depends[2:] else ""
        needs = ", ".join([*view.record.needs, *([f"the extra `{view.extra}`"] if view.extra else [])])
        rows.append((f"`{name}`", link(settings["kind"]), ", ".join(own), str(len(view.columns)), uses, needs))
    yield table(("view", "kind", "parameters", "columns", "uses", "needs"), rows)
    yield "The built-in declarations are TOML files like your own, in [data/recipes](../../data/recipes)."


def _setting(name: str, value: Any) -> str:
    written = literal(value).strip("`")
    return f"`{name} = {written}`" if len(written) < 40 else f"`{name}`"


def _kind(kind: str) -> Iterator[str]:
    file = f"jobs/views/{kind}.py"
    text = re.sub(r"\s*`(\S+\.py)` has the formula\.", _formula, module_text(file))
    params = import_module(f"{views.__name__}.{kind}").Params
    yield from (f"### {kind}", text, fields_table(params, "parameter"))
    for name, field in params.model_fields.items():
        for inner in _tables_within(field.annotation):
            if inner.__module__ == params.__module__:
                yield from (f"A table in `{name}` has:", fields_table(inner, "parameter"))

    built_in = {name: settings for name, settings in _built_in("views").items() if settings["kind"] == kind}
    columns: dict[str, str] = {}
    for settings in built_in.values():
        columns |= views.declare_view("NAME", settings).columns
    for family in re.findall(r"`([\w?]*[*?][\w*?]*)`", text):
        assert any(fnmatchcase(column, family) for column in columns), f"No column of {kind} fits {family}."
        columns = {column: meaning for column, meaning in columns.items() if not fnmatchcase(column, family)}
    yield table(("column", "value"), _column_rows(columns))
    yield (f"Built in: {names(built_in)}. " if built_in else "") + f"Source: `{file}`."


def _formula(mention: re.Match[str]) -> str:
    """The docstring of the file that is mentioned, less its summary."""
    return "\n\n" + module_text(mention[1]).partition("\n\n")[2]


def _column_rows(columns: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Columns that differ only in one number, which their descriptions repeat, share a row."""
    families: dict[tuple[str, str], dict[int, str]] = {}
    for name, meaning in columns.items():
        number = int(found[0]) if (found := re.search(r"\d+", name)) else 0
        general = re.sub(rf"(?<![\d.,])({number}|{number:,})(?![\d,]|\.\d)", "*n*", meaning, count=1)
        family = (name.replace(str(number), "{n}", 1), general) if found and general != meaning else (name, meaning)
        families.setdefault(family, {})[number] = name
    for (pattern, general), members in families.items():
        if len(members) > 1:
            yield f"`{pattern}`", f"{general}, for *n* = {', '.join(map(str, sorted(members)))}"
        else:
            [name] = members.values()
            yield f"`{name}`", columns[name] or UNDESCRIBED


def _tables_within(hint: Any) -> list[type[Config]]:
    if isinstance(hint, type) and not get_args(hint) and issubclass(hint, Config):
        return [hint]
    return [config for inner in get_args(hint) for config in _tables_within(inner)]
