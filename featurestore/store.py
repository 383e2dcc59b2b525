"""A store: a folder of immutable files, and one manifest that says which of them are current."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from citehop.featurestore.files import (
    LOCK,
    MANIFEST,
    Files,
    when_free,
)
from citehop.featurestore.folder import abandon_folder, claim_folder, parse_manifest, write_manifest
from citehop.featurestore.history import remember
from citehop.featurestore.holding import HeldEdits
from citehop.featurestore.relocation import relocate
from citehop.schemas.config import fingerprint
from citehop.schemas.deferred import filelock, modules
from citehop.schemas.errors import (
    DamagedFileError,
    PartlyStoredError,
    QueryError,
    StoreError,
)
from citehop.schemas.frames import Table, TableKind, check_batch_rows, check_kind, convert
from citehop.schemas.graph import GRAPH_INPUTS, Graph
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Dataset, Fitted, Manifest, Snapshot
from citehop.schemas.progress import log

if TYPE_CHECKING:
    from citehop.featurestore import features, groups, snapshots, timeaxis, vocabulary
    from citehop.featurestore.edges import KeptEdges
    from citehop.featurestore.groups import Groups
    from citehop.featurestore.timeaxis import TimeAxis
    from citehop.featurestore.vocabulary import Vocabularies
else:  # SQL and `status` need only the manifest
    features, groups, snapshots, timeaxis, vocabulary = modules(
        __package__, "features", "groups", "snapshots", "timeaxis", "vocabulary"
    )

Result = TypeVar("Result")
Arrays = Mapping[str, np.ndarray]

_MAPPED_BYTES = 1 << 21


class Store:
    """Each read sees the newest version of the store, whole, and needs no lock. Writers take turns.

    A job keeps to the version that it started with.

    >>> store = citehop.Store("citehop-store")
    >>> len(citehop.export("highorder", store=store))  # every verb takes a store, or its folder
    300
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self.files = Files(self.path)
        self._parsed: tuple[bytes, Manifest] | None = None
        self._has_moved = False  # whether the disk's manifest still names the files of the store's former place
        self._vocabularies: tuple[str, Vocabularies] | None = None

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def pinned(self) -> "StoreVersion":
        """The store as one job sees it, however long the job takes."""
        return StoreVersion(self)

    @public()
    def sql(
        self,
        query: str,
        parameters: Sequence[Any] | Mapping[str, Any] | None = None,
        *,
        to: TableKind = "pandas",
        stale: bool = False,
    ) -> Table:
        """Run DuckDB SQL. Pass users' text as `parameters`, for `?` or `$name`, so that it stays text.

        `features(SET, author, paper)` and `score(MODEL, author, paper)` compute any pair, and what they prepare is kept
        for the next query. With `stale`, features and scores that are out of date have tables too.

        >>> citehop.Store("citehop-store").sql("SELECT paper FROM papers WHERE paper = $id", {"id": 42})
           paper
        0     42
        """
        check_kind(to)
        table = self._read_columns(lambda manifest: self.session.query(manifest, query, parameters, stale=stale))
        return convert(table, to)

    @public()
    def features(
        self,
        feature_set: str,
        pairs: str,
        *,
        batch_rows: int | None = None,
        to: TableKind = "pandas",
        stale: bool = False,
    ) -> Table:
        """A feature set or view with the pair set's keys and labels, in the input's row order.

        Args:
            feature_set: The name of a feature set or a view.
            pairs: The name of a pair set whose features have been materialized.
            batch_rows: Return an iterator of tables of this many rows. Those of a long table wait in a temporary file
                under `TMPDIR`, at 4 bytes a value.
            stale: Also read values that are out of date.

        >>> store = citehop.Store("citehop-store")
        >>> [len(batch) for batch in store.features("highorder", "test", batch_rows=200, to="arrow")]
        [200, 100]
        """
        check_kind(to)
        check_batch_rows(batch_rows)

        def pull(manifest: Manifest) -> Any:
            if stale:
                selection = features.stored_selection(self.files, manifest, pairs, feature_set)
            else:
                manifest = self.session.declared(manifest)
                selection = manifest.feature_set(feature_set)
            reader = features.FeatureReader(self.files, manifest, pairs, selection, stale=stale)
            if batch_rows is None:
                return convert(reader.table(), to)
            return (convert(batch, to) for batch in reader.batches(batch_rows))

        return self._read_columns(pull)

    def _read_columns(self, reader: Callable[[Manifest], Result]) -> Result:
        """As `read`. A view that is stored in part is completed if the reader wants its other columns."""
        completed = set()
        while True:
            try:
                return self.read(reader)
            except PartlyStoredError as partly:
                if (partly.pairs, partly.view) in completed:
                    raise
                completed.add((partly.pairs, partly.view))
                self.session.complete(partly.pairs, partly.view)
                self._catch_up()

    def read(self, reader: Callable[[Manifest], Result]) -> Result:
        """Read one whole version. If `gc` removes it meanwhile, read the version that replaced it."""
        while True:
            manifest = self.manifest
            try:
                return reader(manifest)
            except (DamagedFileError, QueryError):
                if self._catch_up() is manifest:
                    raise

    @property
    def manifest(self) -> Manifest:
        """The current version. Treat it as read-only: `editing` publishes changes."""
        return self.newest_manifest()

    def newest_manifest(self) -> Manifest:
        """What the disk holds at this moment."""
        try:
            text = when_free((self.path / MANIFEST).read_bytes)
        except (FileNotFoundError, NotADirectoryError):
            raise StoreError(
                f"There is no store at {self.path}. Make one with `citehop ingest`, or name another with --store."
            ) from None
        parsed = self._parsed
        if parsed is None or parsed[0] != text:
            manifest = parse_manifest(self.path, text)
            self._has_moved = relocate(manifest, self.path)
            parsed = self._parsed = (text, manifest)
        return parsed[1]

    @property
    def ids(self) -> "Vocabularies":
        """The vocabularies `author` and `paper`."""
        return self._ids_of(self.manifest)

    @property
    def time_axis(self) -> "TimeAxis":
        """What the dataset's times mean."""
        return timeaxis.load_axis(self.files, self.manifest.dataset)

    def graph(self, snapshot: Snapshot | None = None, uses: Collection[str] = GRAPH_INPUTS) -> Graph:
        """A snapshot, or the whole graph. Content, years and events are loaded only if `uses` names them."""
        # In a version of its own, so that it shares no array with another caller's graph.
        return self.read(lambda manifest: StoreVersion(self, manifest).graph(snapshot, uses))

    def groups(self, pairs: str) -> "Groups":
        """The snapshots that the rows of a pair set see."""
        return groups.load_groups(self.files, self.manifest, self.ids, pairs)

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[None]:
        """Be the only writer, waiting for another to finish. A new store that gets no data is removed again."""
        is_new = create and not (self.path / MANIFEST).exists()
        made_folder = is_new and not self.path.exists()
        if is_new:
            claim_folder(self.path)
        else:
            self.newest_manifest()
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            log.info("Waiting for another job that is writing to %s.", self.path)
            self._lock.acquire()
        except OSError as error:
            raise StoreError(
                f"{self.path} cannot be written ({error.strerror}). Copy it to a writable folder."
            ) from None
        try:
            if is_new and not (self.path / MANIFEST).exists():
                write_manifest(self.path, Manifest())
            # A writer builds on what the writer before it left.
            self._catch_up()
            yield
        finally:
            is_empty = is_new and (self.path / MANIFEST).exists() and not self.newest_manifest().dataset.tables
            if is_empty:
                abandon_folder(self.path)
            self._lock.release()
            if is_empty and made_folder:
                with suppress(OSError):  # something else has been put there
                    self.path.rmdir()

    @contextmanager
    def editing(self) -> Iterator[Manifest]:
        """A copy of the manifest, published in one step if the body succeeds and changes it."""
        with self.writing():
            current = self.manifest
            draft = current.model_copy(deep=True)
            yield draft
            if draft != current:
                self._publish(draft)
                self._catch_up()

    @cached_property
    def _lock(self) -> "filelock.BaseFileLock":
        return filelock.FileLock(self.path / LOCK, is_singleton=True)

    def _catch_up(self) -> Manifest:
        """Move on to the newest version, and return it."""
        return self.newest_manifest()

    @cached_property
    def session(self) -> Any:
        """What is kept from one query to the next."""
        # The one upward import: only the views' own code can tell whether stored values hold, or compute others.
        from citehop.jobs.pairs.session import Session

        return Session(self)

    def _publish(self, manifest: Manifest) -> None:
        """Every edit passes here, so none can replace what a user gave without leaving a version to restore."""
        draft = manifest.model_copy()
        remember(self.files, self.newest_manifest(), draft)
        write_manifest(self.path, draft)

    def _ids_of(self, manifest: Manifest) -> "Vocabularies":
        dataset, loaded = manifest.dataset, self._vocabularies
        if not dataset.tables:
            raise StoreError(f"{self.path} holds no data yet. Run `citehop ingest` first.")
        if loaded is None or loaded[0] != dataset.inputs["ids"]:
            loaded = self._vocabularies = (dataset.inputs["ids"], vocabulary.load_vocabularies(self.files, dataset))
        return loaded[1]


class StoreVersion(Store):
    """A store held at one version, so that a job's manifest, ids and graphs always belong together.

    Other jobs' edits do not show. It moves on only when its job takes the lock to write, makes an edit,
    or starts a `read` again because `gc` has removed the version's files.
    """

    def __init__(self, store: Store, version: Manifest | None = None) -> None:
        super().__init__(store.path)
        self._source = store  # which remembers what it has parsed and loaded, from one job to the next
        self._version = version  # by default taken at first use, since a job may be about to make the store
        self._groups: dict[str, Groups] = {}
        self._edges: tuple[Dataset | None, KeptEdges] = (None, {})
        self._job: HeldEdits | None = None

    def pinned(self) -> "StoreVersion":
        """A job within a job shares its version."""
        return self

    @property
    def manifest(self) -> Manifest:
        return self._catch_up() if self._version is None else self._version

    def newest_manifest(self) -> Manifest:
        return self._job.newest if self._job and self._job.is_holding else self._source.newest_manifest()

    @cached_property
    def session(self) -> Any:
        return self._source.session

    @contextmanager
    def job(self, *, create: bool = False) -> Iterator[None]:
        """Be the only writer, with the edits held back so that a refused job changes nothing. Jobs may nest."""
        with self.writing(create=create):
            if self._job:
                yield
                return
            job = self._job = HeldEdits(self.files, self.manifest)
            try:
                yield
                self._release(job)
                job.remove_replaced_matrices(self.manifest)
            except BaseException as error:
                job.undo(error, self.manifest)
                raise
            finally:
                self._job = None
                self._catch_up()  # while no other writer can have changed what the job left

    def graph(self, snapshot: Snapshot | None = None, uses: Collection[str] = GRAPH_INPUTS) -> Graph:
        if snapshot is None or snapshot.before is None:
            return snapshots.load_graph(self.files, self.manifest, self.ids, snapshot or Snapshot(), uses)
        # A job that cuts the graph by time does so many times, so the edges are read once.
        if self._edges[0] != self.manifest.dataset:
            self._edges = (self.manifest.dataset, {})
        return snapshots.load_graph(self.files, self.manifest, self.ids, snapshot, uses, self._edges[1])

    def groups(self, pairs: str) -> "Groups":
        """Dealing them loads the graph, and many steps of a job ask, so they are kept while their inputs hold."""
        pair_set = self.manifest.pair_set(pairs)
        key = fingerprint(pairs, pair_set, self.manifest.dataset.tables, self.manifest.dataset.derived)
        if key not in self._groups:
            self._groups[key] = super().groups(pairs)
        return self._groups[key]

    def fitted(
        self, name: str, params: Any, version: str, snapshot: Snapshot, uses: tuple[str, ...], fit: Callable[[], Arrays]
    ) -> Arrays:
        """The arrays that `fit` learns from the inputs `uses` of a snapshot: the stored ones, if there are any.

        New ones are stored for later jobs, unless that would mean waiting for a writer or the data has changed.
        """
        inputs = self.manifest.snapshot_inputs(snapshot, uses) or ""
        key = fingerprint(name, params, inputs, version)
        stored = self.manifest.fitted.get(key)
        if stored:
            with suppress(DamagedFileError, FileNotFoundError):
                return {label: self._fitted_array(file) for label, file in stored.arrays.items()}
        arrays = fit()
        self._keep_fitted(key, Fitted(name=name, snapshot=snapshot, uses=uses, inputs=inputs, arrays={}), arrays)
        return arrays

    def _fitted_array(self, file: str) -> np.ndarray:
        # Each map takes one of the few files that a process may have open.
        return self.files.map_array(file) if self.files.size([file]) > _MAPPED_BYTES else self.files.read_array(file)

    def _keep_fitted(self, key: str, record: Fitted, arrays: Arrays) -> None:
        try:
            self._lock.acquire(blocking=False)
        except OSError:  # another job is writing, or the store is read-only
            return
        try:
            newest = self.newest_manifest()
            if newest.snapshot_inputs(record.snapshot, record.uses) != record.inputs:
                return
            for label, array in arrays.items():
                record.arrays[label] = self.files.write_array(f"fitted/{key}/array", array, durable=False)
            self._publish(_with_fitted(newest, key, record))
            # This is no reason to see what else other jobs have changed.
            self._version = _with_fitted(self.manifest, key, record)
        finally:
            self._lock.release()

    def _publish(self, manifest: Manifest) -> None:
        job = self._job
        if not (job and job.is_holding):
            super()._publish(manifest)
            return
        job.hold(manifest)
        if job.has_result():
            self._release(job)

    def _release(self, job: HeldEdits) -> None:
        """Publish the edits that were held back, as one."""
        was_holding, job.is_holding = job.is_holding, False
        if was_holding and (job.newest != job.start or self._source._has_moved):
            self._publish(job.newest)

    def _catch_up(self) -> Manifest:
        self._version = self.newest_manifest()
        return self._version

    def _ids_of(self, manifest: Manifest) -> "Vocabularies":
        return self._source._ids_of(manifest)


def _with_fitted(manifest: Manifest, key: str, record: Fitted) -> Manifest:
    """The record replaces those that it outdates, or each ingest would leave more large arrays behind."""
    is_index = record.uses in (("authors",), ("papers",))

    def is_outdated(old_key: str, old: Fitted) -> bool:
        is_of_same_thing = (old.name, old.snapshot) == (record.name, record.snapshot)
        return is_of_same_thing and (is_index or not manifest.is_fitted_fresh(old_key))

    kept = {old_key: old for old_key, old in manifest.fitted.items() if not is_outdated(old_key, old)}
    return manifest.model_copy(update={"fitted": {**kept, key: record}})
