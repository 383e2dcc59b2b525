"""Which of the user's declared relations have been edited. Every job asks, so this loads no reader."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from citehop.featurestore.files import hash_file
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import ConfigError
from citehop.schemas.manifest import Manifest
from citehop.schemas.recipes import read_recipe


def edited_relations(manifest: Manifest) -> dict[str, tuple[Mapping[str, Any], str]]:
    """The settings and the digest of each relation whose TOML table or edge list has changed since it was last read.

    So a relation that was dropped or restored stays so, until it is edited or defined again.
    """
    declared: dict[str, dict[str, Any]] = {}
    for file, remembered in manifest.declarations.files.items():
        try:
            declared |= read_recipe(Path(file)).relations
        except ConfigError:  # the catalogue reports it, unless the file is merely gone
            declared |= remembered.get("relations", {})
    digests = {symbol: relation_digest(settings) for symbol, settings in declared.items()}
    edited = [symbol for symbol in declared if digests[symbol] not in ("", manifest.declarations.relations.get(symbol))]
    return {symbol: (declared[symbol], digests[symbol]) for symbol in edited}


def relation_digest(settings: Mapping[str, Any]) -> str:
    """A hash of the settings and of the edge list's bytes, wherever it lies. Empty if that is no file."""
    file = settings.get("file")
    if file is not None and not (isinstance(file, str | os.PathLike) and Path(file).is_file()):
        return ""
    others = {name: str(value) for name, value in settings.items() if name != "file"}
    return fingerprint(others, file and hash_file(Path(file)))
