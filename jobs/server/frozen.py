"""A version of the store that never moves on and never writes, with the files that answers need in memory."""

from collections.abc import Callable, Collection
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from numpy import ndarray

from citehop.featurestore import Store
from citehop.featurestore.files import Files
from citehop.featurestore.store import Arrays, StoreVersion
from citehop.featurestore.vocabulary import Vocabularies, load_vocabularies
from citehop.jobs.features.borrowing import is_trained
from citehop.schemas.errors import StaleError
from citehop.schemas.graph import GRAPH_INPUTS, RELATIONS, Graph
from citehop.schemas.manifest import Fitted, Manifest, Snapshot


def needed_files(manifest: Manifest) -> list[str]:
    """The files that answers are made of: the dataset, the models in use, and what is fitted on the whole graph."""
    files = list(manifest.dataset.tables.values())
    files += manifest.dataset.source_files("wrote")  # for BibTeX
    for model in manifest.models.values():
        files += model.boosters if model.kind == "stacker" else model.stored_files
    for key, fitted in manifest.fitted.items():
        if fitted.snapshot == Snapshot() and manifest.is_fitted_fresh(key):
            files += fitted.arrays.values()
    return files


def _tables_read_once(manifest: Manifest) -> list[str]:
    """The tables of edges, if they have no times. No answer needs them once the whole graph is loaded."""
    dataset = manifest.dataset
    return [dataset.tables[name] for name in RELATIONS if name in dataset.tables] if dataset.times == () else []


class HeldFiles(Files):
    """Files that are read and checked once, so that neither `gc` nor later damage can take them away."""

    def __init__(self, source: Files, names: list[str]) -> None:
        super().__init__(source.root)
        self._arrays = {name: source.read_array(name) for name in names if name.endswith(".npy")}
        self._bytes = {name: source.read_bytes(name) for name in names if name not in self._arrays}

    def let_go(self, names: list[str]) -> None:
        """Free their memory. They stay readable as any job's files do."""
        self.hold(names)
        for name in names:
            self._bytes.pop(name, None)

    def read_bytes(self, name: str) -> bytes:
        return self._bytes[name] if name in self._bytes else super().read_bytes(name)

    def _is_read_from_memory(self, name: str) -> bool:
        return name in self._bytes or super()._is_read_from_memory(name)

    def open_table(self, name: str) -> pq.ParquetFile:
        return pq.ParquetFile(pa.BufferReader(self.read_bytes(name)))

    def read_array(self, name: str) -> ndarray:
        return self._arrays[name] if name in self._arrays else super().read_array(name)

    def map_array(self, name: str) -> ndarray:
        """A server lives long, and a mapped file that is overwritten would end it. Its workers share what it reads."""
        return self.read_array(name)

    def is_intact(self, name: str) -> bool:
        return name in self._arrays or name in self._bytes or super().is_intact(name)


class FrozenStore(StoreVersion):
    """Every view and model that is prepared on it shares one copy of the whole graph."""

    def __init__(self, store: Store, manifest: Manifest) -> None:
        super().__init__(store)
        self._version = self._frozen = manifest
        self.files = held = HeldFiles(store.files, needed_files(manifest))
        self._indexes: dict[str, Arrays] = {}
        self._ids = load_vocabularies(self.files, manifest.dataset)
        self._whole = super().graph(Snapshot(), (*GRAPH_INPUTS, "described"))
        held.let_go(_tables_read_once(manifest))

    def newest_manifest(self) -> Manifest:
        return self._frozen

    def graph(self, snapshot: Snapshot | None = None, uses: Collection[str] = GRAPH_INPUTS) -> Graph:
        return self._whole if snapshot in (None, Snapshot()) else super().graph(snapshot, uses)

    def fitted(
        self, name: str, params: Any, version: str, snapshot: Snapshot, uses: tuple[str, ...], fit: Callable[[], Arrays]
    ) -> Arrays:
        def refuse() -> Arrays:
            raise StaleError(
                f"This needs a {name} embedding of the current graph, and the server never trains. "
                "Score or materialize an unlabelled pair set with these features, which stores it."
            )

        if uses == ("papers",):  # an index of their words, which search, drafts and audiences share
            if name not in self._indexes:
                self._indexes[name] = super().fitted(name, params, version, snapshot, uses, fit)
            return self._indexes[name]
        return super().fitted(name, params, version, snapshot, uses, refuse if is_trained(params) else fit)

    def _keep_fitted(self, key: str, record: Fitted, arrays: Arrays) -> None:
        """Nothing is stored."""

    def _ids_of(self, manifest: Manifest) -> Vocabularies:
        return self._ids
