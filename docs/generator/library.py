"""The page of the Python library, from signatures and docstrings."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from typing import Any, get_args, get_type_hints

import click

import citehop
from citehop.jobs.audiences.training import AudienceConfig
from citehop.jobs.events.settings import RankConfig
from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.lists.newcomer_training import NewcomerConfig
from citehop.jobs.verbs import _results, _settings
from citehop.jobs.verbs.rank import Ranked
from citehop.schemas import errors
from citehop.schemas.training import TrainConfig
from docs.generator import topics
from docs.generator.command_line import commands, help_and_default
from docs.generator.markdown import link, literal, names, sentence, table
from docs.generator.source import docstring, field_notes, fields_table

# For each kind of model: the config with the defaults, and the keywords with their meanings.
_SETTINGS = {
    "Stacker settings": (TrainConfig, _settings.TrainSettings),
    "Recommender settings": (ListConfig, _settings.RecommenderSettings),
    "Audience settings": (AudienceConfig, _settings.AudienceSettings),
    "Ranker settings": (RankConfig, _settings.RankSettings),
}
_RESULTS = {
    name: kind
    for name, kind in {**vars(_results), "Ranked": Ranked}.items()
    if inspect.isclass(kind) and kind.__module__.startswith("citehop.jobs.verbs") and not name.startswith("_")
}


def blocks() -> Iterator[str]:
    conventions, *other_rules = topics.rules("python.md")
    yield conventions
    yield "## Shared keywords"
    yield table(("keyword", "meaning"), ((f"`{name}`", sentence(text)) for name, text in _shared_keywords().items()))
    yield "## Verbs"
    for verb in sorted(dir(citehop.jobs)):
        yield from _function(verb, f"citehop.{verb}", getattr(citehop, verb), verb)
    # A method's keywords mean what those of the verb do.
    for kind, verb in (
        (citehop.Store, "sql"),
        (citehop.Recommender, "recommend"),
        (citehop.AudienceFinder, "audience"),
    ):
        yield from (f"## The class {kind.__name__}", docstring(kind).prose, docstring(kind).example)
        for name, method in vars(kind).items():
            if "__signature__" in getattr(method, "__dict__", {}):  # it is marked `public`
                yield from _function(method.__qualname__, f"{kind.__name__}.{name}", method, verb)
    yield from other_rules  # the last is the engine's
    for name in dir(citehop.engine):
        yield from _function(name, f"citehop.engine.{name}", getattr(citehop.engine, name), None)
    yield "## Settings of models"
    yield f"A feature set may bring {link('Training settings', 'views.md', 'defaults of its own')}."
    for title, (config, keywords) in _SETTINGS.items():
        yield from (f"### {title}", fields_table(config, "keyword", _meanings(keywords)))
    yield from _newcomer_settings()
    yield from _results_section()
    yield from _errors_section()


def _shared_keywords() -> dict[str, str]:
    return field_notes(_settings.SharedKeywords)


def _meanings(keywords: type) -> dict[str, str]:
    return {name: get_args(hint)[1] for name, hint in get_type_hints(keywords, include_extras=True).items()}


def _function(heading: str, name: str, function: Callable[..., Any], verb: str | None) -> Iterator[str]:
    text, own = docstring(function), inspect.signature(inspect.unwrap(function)).parameters.values()
    words, command = commands().get(verb, ("", None))
    meanings = {}
    if command:
        options = (option for option in command.params if isinstance(option, click.Option))
        meanings = {option.name: help_and_default(option)[0] for option in options}
        meanings |= docstring(getattr(citehop, verb)).arguments
    meanings |= text.arguments
    by_meaning: dict[str, list[str]] = {}
    shared, settings = [], {}
    for parameter in own:
        if parameter.kind == parameter.VAR_KEYWORD:
            settings = _meanings(get_args(parameter.annotation)[0])
        elif parameter.name in _shared_keywords() and parameter.name not in text.arguments:
            shared.append(parameter.name)
        elif parameter.name != "self":
            by_meaning.setdefault(sentence(meanings.get(parameter.name)), []).append(parameter.name)
    rows = [(names(parameters), meaning) for meaning, parameters in by_meaning.items()]
    # A verb may keep one keyword of a group for itself, as `recommend` does `top`.
    groups = [title for title, (_, keywords) in _SETTINGS.items() if len(_meanings(keywords).keys() - settings) <= 1]
    if "Recommender settings" in groups:  # those of an audience are among them
        groups.remove("Audience settings")
    grouped = {keyword for title in groups for keyword in _meanings(_SETTINGS[title][1])}
    rows += [(f"`{keyword}`", settings[keyword]) for keyword in settings if keyword not in grouped]

    signature, result = _signature(name, function)
    yield from (f"### {heading}", f"```text\n{signature}\n```", text.prose, table(("parameter", "meaning"), rows))
    more = [f"{link('Shared keywords')}: {names(shared)}"] if shared else []
    more += [f"`**settings`: {' · '.join(map(link, groups))}"] if groups else []
    more += [f"Returns: {' of '.join(map(link, result))}"] if result else []
    if heading == verb:
        more += [f"Command: {link(words, 'command-line.md', f'`citehop {words}`')}"] if command else []
        more += filter(None, [topics.rules_of(verb)])
    yield from ("\n".join(f"- {line}" for line in more), text.example)


def _signature(name: str, function: Callable[..., Any]) -> tuple[str, list[str]]:
    """The call with its defaults, and the results that it returns. Types show in `help` and in an editor."""
    unwrapped = inspect.unwrap(function)
    plain = inspect.Signature(
        [own.replace(annotation=own.empty) for own in inspect.signature(unwrapped).parameters.values()]
    )
    # From the source, since each version of Python prints a type in its own way.
    returned = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(unwrapped))).body[0].returns)
    call = f"{name}{plain} -> {returned}".replace("(self, ", "(")
    result = [word for word in re.findall(r"\w+", returned) if word in _RESULTS]
    return textwrap.fill(call, 100, subsequent_indent="    ", break_on_hyphens=False), result


def _newcomer_settings() -> Iterator[str]:
    yield from ("### Settings for new readers and drafts", "Their models have these defaults of their own.")
    general, own = ListConfig().model_dump(), NewcomerConfig().model_dump(exclude={"features"})
    rows = [(f"`{name}`", literal(value)) for name, value in own.items() if value != general[name]]
    yield table(("keyword", "default"), rows)


def _results_section() -> Iterator[str]:
    yield from ("## Results", inspect.cleandoc(_results.__doc__))
    for name, kind in _RESULTS.items():
        yield from (f"### {name}", inspect.cleandoc(kind.__doc__ or ""))
        rows = []
        for field, hint in get_type_hints(kind).items():
            if kind is Ranked and field != "summary":  # the others only serve its `table`
                continue
            nested = [part for part in (hint, *get_args(hint)) if part in _RESULTS.values()]
            links = "".join(f" See {link(part.__name__)}." for part in nested if part is not kind)
            rows.append((f"`{field}`", sentence(field_notes(kind).get(field)) + links))
        yield table(("field", "meaning"), rows)


def _errors_section() -> Iterator[str]:
    yield "## Errors"
    yield "These are in `citehop.schemas.errors`. The first is also `citehop.CitehopError`."
    kinds = [kind for kind in vars(errors).values() if inspect.isclass(kind) and issubclass(kind, errors.CitehopError)]
    rows = [(f"`{kind.__name__}`", names(base.__name__ for base in kind.__bases__), kind.__doc__) for kind in kinds]
    yield table(("error", "is a", "meaning"), rows)
