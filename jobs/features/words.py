"""The words from which a dataset's content vectors were made, and what a snapshot may know of them.

In a bibliography, a citing paper's text echoes both its authors' earlier papers and those that it cites. A text model
that has seen it puts them close together, which tells of the very reads that a snapshot hides.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array, vstack

from citehop.engine.sparse.csr import column_degrees, only_columns, only_rows, row_degrees
from citehop.featurestore.store import Arrays, StoreVersion
from citehop.models.text import (
    LatentSpace,
    count_bags,
    count_texts,
    shared_words,
    texts_of,
    with_text,
    words_without_hidden,
)
from citehop.schemas.errors import ViewError
from citehop.schemas.graph import Graph
from citehop.schemas.manifest import Snapshot

_VERSION = "3"


def visible_words(store: StoreVersion, snapshot: Snapshot, graph: Graph) -> tuple[csr_array, ndarray]:
    """As `Context.words`. A paper whose content the `graph` hides has none."""
    if graph.content is None or not store.manifest.dataset.is_tfidf:
        raise ViewError("A view sees words only if it uses content, and that was made from words by TF-IDF.")
    has_content, is_counted = _has_content(graph), ~_is_held_out(store, store.graph(snapshot, ()))
    is_seen = has_content & is_counted
    counts = _word_counts(store)[0] if _hides_no_text(store, is_seen) else _counts_of_seen_words(store, is_seen)
    return only_rows(counts, has_content), is_counted


def content_of_seen_text(store: StoreVersion, graph: Graph) -> ndarray | None:
    """The content of a `graph` that hides papers, in a TF-IDF space that is fitted without them."""
    dataset = store.manifest.dataset
    if graph.content is None or not dataset.is_tfidf:
        return graph.content
    has_content = _has_content(graph)
    is_seen = has_content & ~_is_held_out(store, graph)
    if _hides_no_text(store, is_seen):
        return graph.content
    counts = only_rows(_counts_of_seen_words(store, is_seen), has_content)
    # An ingest of the seen papers would keep any word of a bag, and a word of a text only if another has it too.
    known = np.flatnonzero(column_degrees(counts[is_seen]) >= (1 if dataset.bags_of_words else 2))
    if not len(known):
        return np.zeros_like(graph.content)
    counts = counts[:, known]
    return LatentSpace.fit(pa.array(known), counts[is_seen & (row_degrees(counts) > 0)]).project(counts)


def _counts_of_seen_words(store: StoreVersion, is_seen: ndarray) -> csr_array:
    """All papers' counts, without the words that are in the vocabulary thanks to a hidden paper."""
    counts, has_text = _word_counts(store)
    if store.manifest.dataset.bags_of_words:  # of bags, every word is kept
        return counts
    return only_columns(counts, words_without_hidden(counts, has_text, is_seen))


def _hides_no_text(store: StoreVersion, is_seen: ndarray) -> bool:
    return np.array_equal(is_seen, _has_content(store.graph(uses=("content",))))


def _has_content(graph: Graph) -> ndarray:
    assert graph.content is not None
    return np.asarray(graph.content.any(axis=1))


def _is_held_out(store: StoreVersion, graph: Graph) -> ndarray:
    """A mask of the citing papers that the `graph` hides. Such a paper loses its authors, and may keep its content."""
    return (column_degrees(store.graph(uses=()).wrote) > 0) & (column_degrees(graph.wrote) == 0)


def _word_counts(store: StoreVersion) -> tuple[csr_array, ndarray]:
    """Papers × words, and a mask of the papers that have a text. The vectors' hash stands for these too."""

    def count() -> Arrays:
        counts = csr_array(_count_words(store), dtype=np.float32)
        return {
            "data": counts.data,
            "indices": counts.indices,
            "indptr": counts.indptr,
            "shape": np.array(counts.shape),
            "has_text": _has_text(store),
        }

    kept = store.fitted("word counts", {}, _VERSION, Snapshot(), ("content",), count)
    return csr_array((kept["data"], kept["indices"], kept["indptr"]), tuple(kept["shape"].tolist())), kept["has_text"]


def _has_text(store: StoreVersion) -> ndarray:
    pieces = store.files.read_pieces(store.manifest.dataset.tables["papers"], ["title", "abstract"])
    masks = (with_text(some).to_numpy() for some in pieces)
    return np.concatenate([[False], *masks])  # index 0 is every unknown id


def _count_words(store: StoreVersion) -> csr_array:
    """A store of format 1 kept no vocabulary, so there it is found again."""
    files, dataset, papers = store.files, store.manifest.dataset, store.ids["paper"]
    words = files.read_table(dataset.text_space["words"])["word"].combine_chunks() if dataset.text_space else None
    if dataset.bags_of_words:
        bags = [files.read_table(file) for file in dataset.bags_of_words]
        words = pc.unique(pa.concat_tables(own.select(["word"]) for own in bags)["word"]) if words is None else words
        return sum(count_bags(papers.encode(own["paper"]), own, words, len(papers)) for own in bags)
    table, columns = dataset.tables["papers"], ["title", "abstract"]
    if words is None:
        words = shared_words(texts_of(files.read_table(table, columns)).filter(_has_text(store)[1:]))[0]
    of_unknown = pa.chunked_array([[""]])
    pieces = map(texts_of, files.read_pieces(table, columns))
    return vstack([count_texts(of_unknown, words), *(count_texts(texts, words) for texts in pieces)])
