import re
import shutil
from collections.abc import Container
from pathlib import Path

from citehop.featurestore.files import FOLDERS, TEMPORARY_SUFFIX, remove_file
from citehop.featurestore.history import all_files, latest_versions
from citehop.jobs.runtime.opening import StoreLike, open_store
from citehop.jobs.verbs._results import Collected
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Manifest

_STORED_FILE = re.compile(rf"({'|'.join(FOLDERS)})/.*-[0-9a-f]{{16}}\.\w+")
_TEMPORARY = re.compile(rf"(.*/)?\.\w+{re.escape(TEMPORARY_SUFFIX)}")


@public()
def gc(*, store: StoreLike = DEFAULT_STORE, dry_run: bool = False, keep: int = 5) -> Collected:
    """Remove the files that citehop wrote and that nothing refers to any more, and return their count and size.

    The last `keep` earlier datasets, and the last `keep` versions of the user's pair sets, stay restorable.
    Of each model, the version in use stays, and the last `keep` others.

    >>> gone = citehop.drop("view", "counts")
    >>> citehop.gc(dry_run=True).files >= len(gone) > 0
    True
    """
    if keep < 0:
        raise ConfigError(f"--keep must be 0 or more, not {keep}.")
    opened = open_store(store)
    with opened.writing():
        trimmed = opened.manifest.model_copy(deep=True)
        _forget_old_versions(trimmed, keep)
        current = all_files(opened.files, trimmed)
        garbage = [path for path in opened.path.rglob("*") if _is_garbage(path, opened.path, current)]
        sizes = {file: file.stat().st_size for path in garbage for file in (path, *path.rglob("*")) if file.is_file()}
        if not dry_run:
            with opened.editing() as draft:  # first, so that no manifest lists a version whose files are gone
                _forget_old_versions(draft, keep)
            for path in garbage:
                _remove(path, opened.path)
            sizes = {file: size for file, size in sizes.items() if not file.exists()}  # Windows keeps open ones
    return Collected({"files": len(sizes), "bytes": sum(sizes.values())})


def _is_garbage(path: Path, root: Path, current: Container[str]) -> bool:
    """Users may keep files of their own in a store, so it must have a name that citehop gives."""
    name = path.relative_to(root).as_posix()
    if name in current or path.is_symlink():
        return False
    return bool(_TEMPORARY.fullmatch(name) or (_STORED_FILE.fullmatch(name) and path.is_file()))


def _forget_old_versions(draft: Manifest, keep: int) -> None:
    draft.earlier = latest_versions(draft, keep)
    for name in draft.models:
        newest_first = [own for own in reversed(draft.versions_of(name)) if own in draft.spare_models]
        for old in newest_first[keep:]:
            draft.forget_model(old)


def _remove(path: Path, root: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        remove_file(path)
    if path.parent != root and path.parent.is_dir() and not any(path.parent.iterdir()):
        path.parent.rmdir()
