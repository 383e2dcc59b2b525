"""The base of every validated config, and fingerprints of configs."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Self

import xxhash
from pydantic import BaseModel, ConfigDict, ValidationError

from citehop.schemas.errors import ConfigError
from citehop.schemas.wording import as_given


class Config(BaseModel):
    """Frozen, and strict about names, so that a misspelt setting is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, settings: Mapping[str, Any], where: str) -> Self:
        """Validate a user's settings."""
        try:
            return cls.model_validate(given_settings(settings))
        except ValidationError as error:
            first = error.errors()[0]
            setting = as_given(".".join(map(str, first["loc"])))
            problem = first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                problem = f"unknown setting; the settings are {', '.join(cls.model_fields) or 'none'}"
            raise ConfigError(f"{where}: {setting + ': ' if setting else ''}{problem}.") from None


class NoSettings(Config):
    """Of something that has none, so that any setting is an error."""


def given_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that are None, which stands for the default."""
    return {name: value for name, value in settings.items() if value is not None}


def distinct_names(names: str | Iterable[str]) -> list[str]:
    """One name or several, as a list without repeats."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def fingerprint(*parts: Any) -> str:
    """A short hash of JSON-like values and configs."""
    text = json.dumps(parts, sort_keys=True, default=lambda config: config.model_dump(mode="json"))
    return xxhash.xxh3_64_hexdigest(text.encode())
