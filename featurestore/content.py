"""The dataset's content vectors by index. They are dear to decode, so a job reads them once for all its snapshots."""

from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy import ndarray

from citehop.engine.threads import map_in_threads
from citehop.featurestore.files import Files
from citehop.featurestore.vocabulary import Vocabulary
from citehop.schemas.manifest import Dataset

_ROWS_AT_ONCE = 512  # which are decoded within the cache

# For as long as a job's files are in use: by label, what the array was read from, and the array.
_LATEST: WeakKeyDictionary[Files, dict[str, tuple[object, ndarray]]] = WeakKeyDictionary()


def load_content(files: Files, dataset: Dataset, papers: Vocabulary) -> ndarray:
    """Papers × dimensions, with zeros where a paper has none. The array is shared, and cannot be edited."""
    return _once(files, dataset, "vectors", partial(_vectors, files, dataset, papers))


def papers_with_content(files: Files, dataset: Dataset, papers: Vocabulary) -> ndarray:
    """Their indices, in the order of the table's rows."""

    def read() -> ndarray:
        return papers.encode(files.read_table(dataset.tables["content"], ["paper"])["paper"])

    return _once(files, dataset, "papers", read)


def _once(files: Files, dataset: Dataset, label: str, read: Callable[[], ndarray]) -> ndarray:
    origin, latest = (dataset.tables["content"], dataset.inputs.get("ids")), _LATEST.setdefault(files, {})
    known_origin, array = latest.get(label, (None, None))
    if array is None or known_origin != origin:
        array = read()
        array.flags.writeable = False
        latest[label] = origin, array
    return array


def _vectors(files: Files, dataset: Dataset, papers: Vocabulary) -> ndarray:
    data = pa.py_buffer(files.read_bytes(dataset.tables["content"]))
    whole = pq.ParquetFile(pa.BufferReader(data))
    width = len(next(whole.iter_batches(1, columns=["vector"]))["vector"][0])
    places = papers_with_content(files, dataset, papers)
    sizes = [whole.metadata.row_group(group).num_rows for group in range(whole.num_row_groups)]
    content = np.zeros((len(papers), width), np.float32)

    def fill(group: int) -> None:
        first, own = sum(sizes[:group]), pq.ParquetFile(pa.BufferReader(data))  # a reader serves one thread
        for rows in own.iter_batches(_ROWS_AT_ONCE, [group], ["vector"], use_threads=False):
            vectors = pc.list_flatten(rows["vector"]).to_numpy().reshape(len(rows), width)
            content[places[first : first + len(rows)]] = vectors
            first += len(rows)

    list(map_in_threads(fill, range(len(sizes))))
    return content
