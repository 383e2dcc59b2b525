"""A version of a store that exists in memory alone, for a reader that must see an edit which it cannot publish."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import xxhash

from citehop.featurestore.files import Files
from citehop.featurestore.store import Arrays, Store, StoreVersion
from citehop.schemas.manifest import Fitted, Manifest


class UnsavedVersion(StoreVersion):
    """Its `manifest` is a copy, to be edited in place. It never moves on, and nothing made from it is stored."""

    def __init__(self, store: Store, manifest: Manifest) -> None:
        super().__init__(store, manifest.model_copy(deep=True))
        self.files = _UnsavedFiles(self.path)

    def newest_manifest(self) -> Manifest:
        return self.manifest

    def _keep_fitted(self, key: str, record: Fitted, arrays: Arrays) -> None:
        """Nothing is stored."""


class _UnsavedFiles(Files):
    """The store's files, and the tables that were written through this object."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._written: dict[str, bytes] = {}

    def write_bytes(self, stem: str, suffix: str, *chunks: bytes | memoryview, durable: bool = True) -> str:
        data = b"".join(chunks)
        name = f"{stem}-{xxhash.xxh3_64_hexdigest(data)}{suffix}"
        self._written[name] = data
        return name

    def write_pieces(self, stem: str, pieces: Iterable[pa.Table]) -> str:
        return self.write_table(stem, pa.concat_tables(pieces))

    def read_bytes(self, name: str) -> bytes:
        return self._written[name] if name in self._written else super().read_bytes(name)
