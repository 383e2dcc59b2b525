"""The names that users give to pair sets, views, feature sets, relations and models."""

from collections.abc import Iterable

from citehop.schemas.errors import ConfigError


def check_name(noun: str, name: str, taken: Iterable[str], reserved: Iterable[str] = ()) -> None:
    """Names are free text, but SQL ignores case, so two may not differ by case alone."""
    if not name.strip() or len(name) > 200 or not name.isprintable():
        raise ConfigError(f"A {noun} needs a name of 1 to 200 printable characters, not {name[:40]!r}.")
    if name.lower() in reserved:
        raise ConfigError(f"The name {name!r} is reserved in SQL. Choose another for the {noun}.")
    for other in taken:
        if other != name and other.lower() == name.lower():
            raise ConfigError(f"The {noun} {name!r} differs from {other!r} by case alone. Choose another name.")
