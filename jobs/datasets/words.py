"""The index of the words of papers' titles and abstracts, made once for a dataset and kept with the store."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.store import Arrays, StoreVersion
from citehop.models.wordindex import WordIndex
from citehop.schemas.manifest import Snapshot, content_hash

_VERSION = "1"
_BATCH_PAPERS = 25_000


def load_word_index(store: StoreVersion) -> WordIndex:
    """Row i is the paper of index i. A paper without text, and the unknown paper, have empty rows."""
    table = store.manifest.dataset.tables["papers"]

    def batches() -> Iterator[pa.ChunkedArray]:
        yield pa.chunked_array([[""]])
        for papers in store.files.read_pieces(table, ["title", "abstract"]):
            for start in range(0, len(papers), _BATCH_PAPERS):
                some = papers[start : start + _BATCH_PAPERS]
                yield pc.binary_join_element_wise(some["title"], some["abstract"], " ", null_handling="replace")

    def fit() -> Arrays:
        return WordIndex.of(batches()).arrays()

    return WordIndex.from_arrays(
        store.fitted("word index", content_hash(table), _VERSION, Snapshot(), ("papers",), fit)
    )
