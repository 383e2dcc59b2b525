"""What an open store keeps from one query to the next, for as long as it holds."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.protection import view_files
from citehop.featurestore.sql import Database
from citehop.jobs.features.catalog import Catalog, current_manifest, views_in_memory
from citehop.jobs.runtime.opening import writing_job
from citehop.schemas.manifest import Manifest

if TYPE_CHECKING:
    from citehop.featurestore.functions import PairSource

Stamps = dict[str, object]


class _Declared(NamedTuple):
    """A manifest as `Session.declared` gave it, and all that this followed from."""

    stored: Manifest
    file_stamps: Stamps
    views_in_memory: Mapping[str, object]
    current: Manifest

    def holds(self, stored: Manifest, views: Mapping[str, object]) -> bool:
        return self.stored is stored and self.file_stamps == _stamps(self.file_stamps) and self.views_in_memory == views


class Session:
    """Only the views' own code can tell whether stored values hold, or compute others, so `Store` asks this."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.RLock()
        self._declared: _Declared | None = None
        self._database: tuple[Manifest, Database] | None = None
        self._source: tuple[object, PairSource] | None = None

    def declared(self, manifest: Manifest) -> Manifest:
        """The manifest with its views as they are declared now, after any upgrade or edit of the user's files."""
        return self._up_to_date(manifest).current

    def _up_to_date(self, manifest: Manifest) -> _Declared:
        with self._lock:
            views = views_in_memory(self._store)
            if self._declared is None or not self._declared.holds(manifest, views):
                before = _stamps(view_files(manifest))
                current = current_manifest(self._store, stored=manifest) if manifest.views else manifest.model_copy()
                # An edited TOML file may name other files than it did.
                self._declared = _Declared(manifest, _stamps(view_files(current)) | before, views, current)
            return self._declared

    def query(self, manifest: Manifest, sql: str, parameters: Any, *, stale: bool = False) -> pa.Table:
        if stale:
            database = Database(self._store.files, manifest, lambda: self._pair_source(manifest), stale=True)
            return database.query(sql, parameters)
        with self._lock:
            current = self.declared(manifest)
            if self._database is None or self._database[0] is not current:
                self._database = (current, Database(self._store.files, current, lambda: self._pair_source(manifest)))
            database = self._database[1]
        return database.query(sql, parameters)

    def complete(self, pairs: str, view: str) -> None:
        """Store the columns that a view of a pair set still lacks."""
        from citehop.jobs.features.materializing import materialize_views

        with writing_job(self._store) as opened:
            catalog = Catalog(opened)
            materialize_views(opened, catalog, catalog.select(view), pairs)

    def _pair_source(self, manifest: Manifest) -> "PairSource":
        """It outlasts the edits that cannot change a value, such as a new pair set or stored features."""
        from citehop.jobs.pairs.prepared import AnyPairs  # plain SQL should not wait for the kernels to load
        from citehop.jobs.runtime.relations import as_declared

        with self._lock:
            _, file_stamps, views, current = self._up_to_date(manifest)
            inputs = (current.dataset, current.declarations, current.every_model(), file_stamps, views)
            if self._source is None or self._source[0] != inputs:
                self._source = (inputs, AnyPairs(as_declared(self._store, manifest)))
            return self._source[1]


def _stamps(files: Iterable[str]) -> Stamps:
    """For each file, what changes when it is edited; None if it is gone."""
    stamps: Stamps = dict.fromkeys(files)
    for file in stamps:
        with suppress(OSError):
            status = Path(file).stat()
            stamps[file] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return stamps
