"""What a view's declaration follows from, so that a store can remember it and need not import the view's kernels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xxhash

from citehop import engine, models, schemas
from citehop.jobs import views
from citehop.schemas.config import fingerprint


def _source_digest() -> str:
    digest = xxhash.xxh3_64()
    for package in (engine, models, schemas, views):
        for file in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


_SOURCE = _source_digest()  # now, since an upgrade may replace the files under a running process


def declaration_stamp(name: str, settings: Mapping[str, Any], *more: Any) -> str:
    """It changes with the settings, and with any upgrade or edit of the code that views are made of."""
    return fingerprint(_SOURCE, name, repr(settings), repr(more))


def names_files(settings: Mapping[str, Any]) -> bool:
    """Whether a view runs or reads a file of the user's, or is made of a view that does."""
    inner = (value for value in settings.values() if isinstance(value, Mapping))
    return "file" in settings or "files" in settings or any(map(names_files, inner))
