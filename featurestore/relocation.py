"""Following users' own files when a store is opened in another place than where it was written.

## Copying and moving

A store remembers the paths of the data, TOML and Python files that it came from. If a folder that holds both the store
and those files is copied or moved, the store follows the files in its new folder. If only the store is, or a file lies
outside that folder, the path stays.

A store of release 0.1.0 does not say where it was. Its files are taken to have come along if one of them lies at the
same place beside it, and the old folder is gone or holds the store's original.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any

from citehop.featurestore.files import MANIFEST
from citehop.featurestore.protection import declared_files, declared_settings
from citehop.schemas.manifest import Manifest

_DEEPEST_STORE = 3  # folders between a project and its store, where format 1 leaves them to be guessed


def relocate(manifest: Manifest, here: Path) -> bool:
    """Point the manifest's paths at the files that belong to the store at `here`, and say whether any changed."""
    if manifest.location == str(here):
        return False
    declared = manifest.declarations.files
    paths = {source.origin for source in manifest.dataset.sources if source.origin}
    paths |= {pair_set.file for pair_set in manifest.pairs.values() if pair_set.file}
    paths |= {file for record in manifest.views.values() for file in record.files}
    paths |= {*declared, *(file for recipe in declared.values() for file in declared_files(recipe))}
    paths |= {relation.origin for relation in manifest.dataset.relations.values() if relation.origin}

    before = _parse(manifest.location) if manifest.location else _guess_location(sorted(paths), here)
    if before is None:
        return False
    moved = _moved_paths(paths, before, here)

    def follow(value: Any) -> Any:
        if isinstance(value, list):
            return [follow(item) for item in value]
        return moved.get(value, value) if isinstance(value, str) else value

    for source in manifest.dataset.sources:
        source.origin = follow(source.origin)
    for relation in manifest.dataset.relations.values():
        relation.origin = follow(relation.origin)
    for pair_set in manifest.pairs.values():
        pair_set.file = follow(pair_set.file)
    for record in manifest.views.values():
        record.files = {follow(file): digest for file, digest in record.files.items()}
    for recipe in declared.values():
        for settings in declared_settings(recipe):
            settings.update({name: follow(value) for name, value in settings.items()})
    if moved.keys() & declared.keys():
        manifest.declarations.files = {follow(file): recipe for file, recipe in declared.items()}
    return bool(moved)


def _moved_paths(paths: Iterable[str], before: PurePath, here: Path) -> dict[str, str]:
    counterparts = {path: found for path in paths if (found := _counterpart(_parse(path), before, here))}
    # A copy stands alone: a file that was left out of it, or removed from it, is not looked for in the original.
    is_copied_project = _exists(before) and any(map(_exists, counterparts.values()))
    return {
        path: str(counterpart)
        for path, counterpart in counterparts.items()
        if is_copied_project or _exists(counterpart) or not _exists(path)
    }


def _counterpart(path: PurePath, before: PurePath, here: Path) -> Path | None:
    """Where the file would be if it had moved along with the store; None if it lies outside what moved."""
    if path.is_relative_to(before):
        return here.joinpath(*path.relative_to(before).parts)
    for old, new in zip(before.parents, here.parents, strict=False):
        if path.is_relative_to(old):
            counterpart = new.joinpath(*path.relative_to(old).parts)
            return None if counterpart == path else counterpart
        if old.name != new.name:  # this is the folder that was copied or renamed
            return None
    return None


def _guess_location(paths: list[str], here: Path) -> PurePath | None:
    """Where a store of format 1 was, judging by a file of the user's that now lies beside it.

    A file of the same name is taken for that file only if the old project is gone, or holds the store's original.
    """
    for project in here.parents[:_DEEPEST_STORE]:
        store = here.relative_to(project).parts
        for path in map(_parse, paths):
            if path.is_relative_to(project):
                continue
            for old_project in reversed(path.parents):
                if not _exists(project.joinpath(*path.relative_to(old_project).parts)):
                    continue
                before = old_project.joinpath(*store)
                if not _exists(old_project) or _is_original(Path(before), path):
                    return before
    return None


def _is_original(store: Path, known: PurePath) -> bool:
    try:
        return json.dumps(str(known), ensure_ascii=False) in (store / MANIFEST).read_text("utf-8")
    except (OSError, ValueError):
        return False


def _parse(path: str) -> PurePath:
    """An absolute path, which may have been written on another system."""
    return PurePosixPath(path) if path.startswith("/") else PureWindowsPath(path)


def _exists(path: PurePath | str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (`Path.exists` raises for another user's folder)
