"""The keywords of public functions: all show in `help`, a mistyped one gets a suggestion, and values are checked."""

import difflib
import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, TypeVar, Unpack, cast, get_args, get_origin, get_type_hints

from citehop.schemas.arguments import checked_argument
from citehop.schemas.config import Config
from citehop.schemas.errors import KeywordError

Function = TypeVar("Function", bound=Callable[..., Any])


def public(defaults: type[Config] | None = None) -> Callable[[Function], Function]:
    """Mark a function that users call.

    Settings that several functions share are declared as `**settings: Unpack[SomeSettings]`, which editors complete.
    They become keywords of the signature too, and a table in the docstring, with the values of the config `defaults`.
    """

    def decorate(function: Function) -> Function:
        signature, settings = inspect.signature(function), _settings_of(function)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        shared = [_as_keyword(name, hint) for name, hint in settings.items()]
        keywords = {parameter.name for parameter in own + shared if parameter.kind != parameter.VAR_POSITIONAL}

        @wraps(function)
        def checked(*arguments: Any, **given: Any) -> Any:
            for keyword in given:
                if keyword not in keywords:
                    raise _mistyped(function.__qualname__, keyword, keywords - {"self"})
            call = _bind(function.__qualname__, signature, arguments, given)
            for parameter in own:
                if parameter.name in call.arguments:
                    call.arguments[parameter.name] = checked_argument(parameter, call.arguments[parameter.name])
            return function(*call.args, **call.kwargs)

        vars(checked)["__signature__"] = signature.replace(parameters=own + shared)
        if settings and function.__doc__:
            checked.__doc__ = f"{inspect.cleandoc(function.__doc__)}\n\n{_describe(settings, defaults)}"
        return cast(Function, checked)

    return decorate


def _bind(
    function: str, signature: inspect.Signature, arguments: tuple[Any, ...], given: dict[str, Any]
) -> inspect.BoundArguments:
    try:
        return signature.bind(*arguments, **given)
    except TypeError as error:
        raise KeywordError(f"{function}(): {error}.") from None


def _settings_of(function: Callable[..., Any]) -> dict[str, Any]:
    """By name, the `Annotated[type, description]` of each key of the function's `**settings`."""
    for hint in function.__annotations__.values():
        if get_origin(hint) is Unpack:
            return get_type_hints(get_args(hint)[0], include_extras=True)
    return {}


def _as_keyword(name: str, hint: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=get_args(hint)[0])


def _describe(settings: dict[str, Any], defaults: type[Config] | None) -> str:
    fields = defaults.model_fields if defaults else {}
    lines = ["Settings, with their defaults. A feature set or a stored model may have defaults of its own."]
    for name, hint in settings.items():
        field = fields.get(name)
        has_default = field is not None and not field.is_required() and not field.default_factory
        label = f"{name}={field.default!r}" if field and has_default else name
        lines.append(f"    {label:<24} {get_args(hint)[1]}")
    return "\n".join(lines)


def _mistyped(function: str, keyword: str, known: Collection[str]) -> KeywordError:
    close = difflib.get_close_matches(keyword, known, 3)
    hint = f"Did you mean {' or '.join(close)}?" if close else f"It has {', '.join(sorted(known))}."
    return KeywordError(f"{function}() has no keyword {keyword!r}. {hint}")
