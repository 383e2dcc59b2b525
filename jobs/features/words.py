"""The counts of the words from which a dataset's content vectors were made."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from citehop.engine.sparse.csr import only_rows
from citehop.featurestore.store import Arrays, StoreVersion
from citehop.models.text import count_bags, count_texts, texts_of
from citehop.schemas.errors import ViewError
from citehop.schemas.graph import Graph
from citehop.schemas.manifest import Snapshot

_VERSION = "1"


def visible_word_counts(store: StoreVersion, graph: Graph) -> csr_array:
    """Papers × the words of the text model. A paper whose content the `graph` hides has none."""
    if graph.content is None or not store.manifest.dataset.text_space:
        raise ViewError("A view sees words only if it uses content, and that was made from words by TF-IDF.")
    return only_rows(_word_counts(store), np.asarray(graph.content.any(axis=1)))


def _word_counts(store: StoreVersion) -> csr_array:
    """The vectors change when these do, so the vectors' hash stands for both."""
    files, dataset, papers = store.files, store.manifest.dataset, store.ids["paper"]
    words = files.read_table(dataset.text_space["words"])["word"].combine_chunks()

    def count() -> Arrays:
        bags = [files.read_table(file) for source in dataset.sources for file in source.tables.get("words", ())]
        if bags:
            counts = sum(count_bags(papers.encode(own["paper"]), own, words, len(papers)) for own in bags)
        else:
            pieces = files.read_pieces(dataset.tables["papers"], ["title", "abstract"])
            of_unknown = pa.chunked_array([[""]])
            counts = vstack([count_texts(texts, words) for texts in (of_unknown, *map(texts_of, pieces))])
        counts = csr_array(counts, dtype=np.float32)
        return {"data": counts.data, "indices": counts.indices, "indptr": counts.indptr}

    kept = store.fitted("word counts", {}, _VERSION, Snapshot(), ("content",), count)
    return csr_array((kept["data"], kept["indices"], kept["indptr"]), (len(papers), len(words)))
