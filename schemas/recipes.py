"""Recipes: the TOML files, built in or the user's own, that declare relations, views and feature sets."""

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
    for settings in (*recipe.relations.values(), *recipe.views.values()):
        if isinstance(settings.get("file"), str):
            settings["file"] = str((path.parent / settings["file"]).resolve())
        if isinstance(settings.get("files"), list):
            settings["files"] = [
                str((path.parent / Path(file).expanduser()).resolve()) if isinstance(file, str) else file
                for file in settings["files"]
            ]
    return recipe


@cache
def built_in_recipes() -> list[Recipe]:
    recipes = sorted(files("citehop.data.recipes").iterdir(), key=lambda entry: entry.name)
    return [Recipe(**tomllib.loads(entry.read_text("utf-8"))) for entry in recipes if entry.name.endswith(".toml")]
