"""Recipes: the TOML files, built in or the user's own, that declare relations, views and feature sets.

## Declarations

A *view* computes some columns for each pair of an author and a paper. A *feature set* names views or columns. Both are
declared in a TOML file:

| table | holds |
|---|---|
| `[views.NAME]` | The view's `kind`, and the parameters of that kind |
| `[sets]` | For each set's name, a list of views, `view.column` and other sets |
| `[training.SET]` | The set's own defaults for training |
| `[relations.SYMBOL]` | A relation to another kind of node |

- File names are relative to the TOML file. A name has up to 200 characters.
- The store remembers the file, and every job reads it again. An edit makes stale what depends on it.
- A declaration with a built-in name takes its place.
- `--set VIEW.PARAMETER=VALUE` changes one parameter, and stays in force.
"""

import tomllib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from citehop.schemas.config import Config
from citehop.schemas.errors import ConfigError


class Recipe(Config):
    """One TOML file of declarations."""

    relations: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (pydantic copies defaults)
    views: dict[str, dict[str, Any]] = {}  # noqa: RUF012
    sets: dict[str, list[str]] = {}  # noqa: RUF012
    training: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (a feature set's own defaults for `train`)


def read_recipe(path: Path) -> Recipe:
    try:
        declared = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ConfigError(f"{path} cannot be read as TOML: {error}") from None
    recipe = Recipe.parse(declared, str(path))

    def resolved(file: object) -> object:
        """What is no text is left for the view or the relation to refuse."""
        return str((path.parent / Path(file).expanduser()).resolve()) if isinstance(file, str) else file

    for settings in (*recipe.relations.values(), *recipe.views.values()):
        if "file" in settings:
            settings["file"] = resolved(settings["file"])
        if isinstance(settings.get("files"), list):
            settings["files"] = [resolved(file) for file in settings["files"]]
    return recipe


@cache
def built_in_recipes() -> list[Recipe]:
    recipes = sorted(files("citehop.data.recipes").iterdir(), key=lambda entry: entry.name)
    return [Recipe(**tomllib.loads(entry.read_text("utf-8"))) for entry in recipes if entry.name.endswith(".toml")]
