"""The files that no output may replace: the store's own, and the user's files that it was made from."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from citehop.featurestore.files import LOCK, MANIFEST
from citehop.schemas.errors import ConfigError
from citehop.schemas.manifest import Manifest

_STORED_NAME = re.compile(r".*-[0-9a-f]{16}\.\w+")


@dataclass(frozen=True)
class Protected:
    store: Path  # which need not exist yet
    originals: Mapping[str, str]  # the path of a user's file → what it is, in words

    @classmethod
    def of(cls, store: Path, manifest: Manifest) -> "Protected":
        originals = {source.origin: "which the store's data came from" for source in manifest.dataset.sources}
        originals |= {pairs.file: f"which the pair set {name!r} came from" for name, pairs in manifest.pairs.items()}
        originals |= dict.fromkeys(view_files(manifest), "which the store's views are made from")
        relations = manifest.dataset.relations
        originals |= {own.origin: f"which the relation {symbol} came from" for symbol, own in relations.items()}
        originals.pop("", None)  # a table in memory
        return cls(store, originals)

    def with_inputs(self, inputs: Iterable[object]) -> "Protected":
        """These too, so far as they are paths."""
        paths = (str(given) for given in inputs if isinstance(given, str | os.PathLike))
        return Protected(self.store, dict.fromkeys(paths, "which this command reads") | dict(self.originals))

    def check(self, output: str | os.PathLike[str]) -> None:
        """Refuse an output that is one of these files, under any spelling or through any link."""
        path = Path(os.path.realpath(os.path.expanduser(output)))  # noqa: PTH111 (it never raises)
        if what := self._loss(path):
            raise ConfigError(f"Writing {output} would overwrite {what}. Name another file.")

    def _loss(self, path: Path) -> str | None:
        if store := self._store_of(path):
            return f"a file of the store {store}"
        if not path.exists():
            return None
        for original, what in self.originals.items():
            # SQL can write to a folder, and empty it first.
            if _is_within(Path(os.path.realpath(original)), path):
                return f"{original}, {what}"
        if path.is_dir():
            return "the files of a store" if _is_within(self.store, path) or _is_store(path) else None
        has_other_names = path.stat().st_nlink > 1
        if has_other_names and any(_is_same(path, file) and self._store_of(file) for file in self.store.rglob("*")):
            return f"a file of the store {self.store}"
        return None

    def _store_of(self, path: Path) -> Path | None:
        """The store, this one or another, that keeps a file under that name. Users may keep other files in one."""
        name = path.name.lower()
        could_be_folder = not path.suffix
        if name in (MANIFEST, LOCK) or _STORED_NAME.fullmatch(name) or could_be_folder:
            for folder in path.parents:
                if _is_same(folder, self.store) or _is_store(folder):
                    return folder
        return None


def view_files(manifest: Manifest) -> list[str]:
    """The user's files that declare the store's views, or that those run or read."""
    files = [file for view in manifest.views.values() for file in view.files]
    for file, recipe in manifest.declarations.files.items():
        files += [file, *declared_files(recipe)]
    return files


def declared_files(recipe: Mapping[str, Any]) -> list[str]:
    """The files that the views and relations of a TOML file run or read."""
    files: list[object] = []
    for settings in declared_settings(recipe):
        for named in (settings.get("file"), settings.get("files")):
            files += named if isinstance(named, list) else [named]
    return [file for file in files if isinstance(file, str)]


def declared_settings(recipe: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The settings of each view and each relation of a TOML file."""
    return [*recipe.get("views", {}).values(), *recipe.get("relations", {}).values()]


def _is_store(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and (folder / "dataset").is_dir()


def _is_same(one: Path, other: Path) -> bool:
    """By the file system's own word, which knows hard links and whether letter case counts."""
    try:
        return one.samefile(other)
    except OSError:
        return one == other


def _is_within(path: Path, place: Path) -> bool:
    return _is_same(path, place) or (place.is_dir() and any(_is_same(folder, place) for folder in path.parents))
