"""Content vectors for a dataset that brings none: from its bags of words, or else its titles and abstracts."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from citehop.featurestore.files import Files
from citehop.models.text import count_vectors, sentence_vectors, text_vectors
from citehop.schemas.manifest import Dataset
from citehop.schemas.progress import log

TFIDF, NO_MODEL = "tfidf", "none"


def make_content(
    files: Files, old: Dataset, model: str, papers: Iterable[pa.Table], words: pa.Table | None
) -> pa.Table | None:
    """All papers' vectors in one space. Those of the `old` dataset are kept where they would come out the same."""
    if model == NO_MODEL:
        return None
    if words is not None:
        ids = pc.unique(words["paper"]).sort()
        rows = pc.index_in(words["paper"], ids).to_numpy()
        columns = np.unique(words["word"].to_numpy(), return_inverse=True)[1]
        counts = csr_array((words["count"].to_numpy(), (rows, columns.astype(np.int32))))
        counts.eliminate_zeros()
        return _table(ids, count_vectors(counts), "bags of words, by TF-IDF and SVD")
    ids, texts = _texts(papers)
    if not len(texts):
        return None
    old_texts, old_vectors = _made_before(files, old, model)
    if texts.equals(old_texts):
        vectors = old_vectors
    elif model == TFIDF:  # new texts change the words' weights and the axes, so every vector is made again
        vectors = text_vectors(texts)
    else:
        known = pc.index_in(texts, old_texts).fill_null(-1).to_numpy().copy()
        is_new = known < 0
        known[is_new] = len(old_texts) + np.arange(is_new.sum())
        made = [sentence_vectors(texts.filter(is_new), model)] if is_new.any() else []
        vectors = np.concatenate(made if old_vectors is None else [old_vectors, *made])[known]
    how = "TF-IDF and SVD" if model == TFIDF else model
    return None if vectors is None else _table(ids, vectors, f"titles and abstracts, by {how}")


def _texts(papers: Iterable[pa.Table]) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    pieces = []
    for some in papers:
        described = some.filter(pc.or_(some["title"].is_valid(), some["abstract"].is_valid()))
        texts = pc.binary_join_element_wise(described["title"], described["abstract"], ". ", null_handling="skip")
        pieces.append(pa.table({"paper": described["paper"], "text": texts}))
    table = pa.concat_tables(pieces)
    return table["paper"], table["text"]


def _made_before(files: Files, old: Dataset, model: str) -> tuple[pa.ChunkedArray, np.ndarray | None]:
    """The texts that this model turned into the old dataset's vectors, and those vectors."""
    is_from_texts = not any(source.tables.keys() & {"content", "words"} for source in old.sources)
    stored = [old.tables.get(name, "") for name in ("papers", "content")]
    if old.text_model != model or not is_from_texts or not files.are_intact(stored):
        return pa.chunked_array([], pa.string()), None
    papers, content = files.read_pieces(stored[0], ["paper", "title", "abstract"]), files.read_table(stored[1])
    return _texts(papers)[1], pc.list_flatten(content["vector"]).to_numpy().reshape(len(content), -1)


def _table(ids: pa.Array | pa.ChunkedArray, vectors: np.ndarray, how: str) -> pa.Table:
    log.info("Content vectors of %d dimensions come from %s.", vectors.shape[1], how)
    rows = pa.FixedSizeListArray.from_arrays(vectors.astype(np.float32, copy=False).ravel(), vectors.shape[1])
    return pa.table({"paper": ids, "vector": rows.cast(pa.list_(pa.float32()))})
