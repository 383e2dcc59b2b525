"""A throwaway copy of a store, in which a job may write what nobody wants to keep.

It is an ordinary store in a temporary folder whose files are links, so every job runs on it unchanged. The original is
only read: it may be read-only, or busy with a writer.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from citehop.featurestore import Store
from citehop.featurestore.files import MANIFEST, unfinished
from citehop.featurestore.store import Arrays, StoreVersion
from citehop.jobs.features.catalog import forget_view, remember_view, views_in_memory
from citehop.schemas.manifest import Manifest, Snapshot


def is_trained(params: Any) -> bool:
    """Whether these are learned by gradient descent. Whatever else a view fits is a summary, and takes seconds."""
    from citehop.models.embeddings.bpr import BprMf
    from citehop.models.embeddings.lightgcn import LightGcn
    from citehop.models.embeddings.walks import Walks

    return isinstance(params, BprMf | LightGcn | Walks)


class _Copy(StoreVersion):
    def __init__(self, folder: Path, original: StoreVersion) -> None:
        super().__init__(Store(folder))
        self._original = original

    def fitted(
        self, name: str, params: Any, version: str, snapshot: Snapshot, uses: tuple[str, ...], fit: Callable[[], Arrays]
    ) -> Arrays:
        """An embedding of the whole graph is dear and belongs to no pairs, so it is the one thing that is kept."""
        keep = self._original.fitted if snapshot == Snapshot() and is_trained(params) else super().fitted
        return keep(name, params, version, snapshot, uses, fit)


@contextmanager
def borrowed(store: StoreVersion) -> Iterator[StoreVersion]:
    with _temporary_folder() as folder:
        _link_files(store.path, folder, store.manifest)
        manifest = store.manifest.model_copy(update={"location": str(folder), "earlier": []})
        (folder / MANIFEST).write_text(manifest.model_dump_json(), "utf-8")
        copy, views = _Copy(folder, store), views_in_memory(store)
        for view in views.values():
            remember_view(copy, view)
        try:
            yield copy
        finally:
            for name in views:
                forget_view(copy, name)


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    """Ctrl-C on the command line unwinds nothing, and removes only what is listed as unfinished."""
    with tempfile.TemporaryDirectory(prefix="citehop-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve()
        unfinished.add(folder)
        try:
            yield folder
        finally:
            unfinished.discard(folder)


def _link_files(root: Path, folder: Path, manifest: Manifest) -> None:
    """A hard link outlasts `gc` but cannot cross disks, and Windows lets few users make symbolic ones."""
    for name in manifest.files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for link in (os.link, os.symlink, shutil.copyfile):
            with suppress(OSError):  # a missing file is reported by the job that needs it
                link(root / name, folder / name)
                break
