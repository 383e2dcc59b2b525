"""Content vectors for a dataset that brings none: from its bags of words, or else its titles and abstracts."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.dataset import keep_content
from citehop.featurestore.files import Files
from citehop.models.text import LatentSpace, count_bags, fit_texts, sentence_vectors, text_vectors, texts_of, with_text
from citehop.schemas.manifest import Dataset
from citehop.schemas.progress import log

TFIDF, NO_MODEL = "tfidf", "none"


class Content(NamedTuple):
    ids: pa.Array | pa.ChunkedArray
    vectors: np.ndarray
    space: LatentSpace | None = None
    is_folded: bool = False


def add_content(files: Files, old: Dataset, dataset: Dataset, words: pa.Table | None, *, may_fold: bool) -> None:
    """Give the `dataset` its papers' vectors, all in one space.

    With `may_fold`, that is the space of the `old` dataset, so that new papers move no other paper's vector.
    """
    if dataset.text_model == NO_MODEL:
        return
    space = _load_space(files, old) if may_fold else None
    made: Content | None
    if words is not None:
        made, how = _from_words(old, dataset, words, space), "bags of words, by TF-IDF and SVD"
    else:
        made = _from_texts(files, old, dataset, space, may_fold=may_fold)
        how = f"titles and abstracts, by {'TF-IDF and SVD' if dataset.text_model == TFIDF else dataset.text_model}"
    if made is None:
        return
    dimensions = made.vectors.shape[1]
    kept = " Their space is kept until the next training." if made.is_folded else ""
    log.info("Content vectors of %d dimensions come from %s.%s", dimensions, how, kept)
    rows = pa.FixedSizeListArray.from_arrays(made.vectors.astype(np.float32, copy=False).ravel(), dimensions)
    keep_content(files, dataset, pa.table({"paper": made.ids, "vector": rows.cast(pa.list_(pa.float32()))}))
    dataset.is_folded = made.is_folded
    if made.space is not None:
        dataset.text_space = {
            "words": files.write_table("dataset/text_words", pa.table({"word": made.space.words})),
            "axes": files.write_array("dataset/text_axes", made.space.axes),
        }


def _is_from_texts(dataset: Dataset) -> bool:
    return not any(source.tables.keys() & {"content", "words"} for source in dataset.sources)


def _load_space(files: Files, dataset: Dataset) -> LatentSpace | None:
    stored = dataset.text_space
    if not (stored and files.are_intact(stored.values())):
        return None
    return LatentSpace(files.read_table(stored["words"])["word"].combine_chunks(), files.read_array(stored["axes"]))


def _from_words(old: Dataset, dataset: Dataset, words: pa.Table, space: LatentSpace | None) -> Content:
    if space is not None and not pa.types.is_integer(space.words.type):  # it was fitted on texts
        space = None
    ids = pc.unique(words["paper"]).sort()
    known = pc.unique(words["word"]).sort() if space is None else space.words
    counts = count_bags(pc.index_in(words["paper"], ids).to_numpy(), words, known, len(ids))
    is_folded = space is not None and (old.is_folded or old.bags_of_words != dataset.bags_of_words)
    space = space or LatentSpace.fit(known, counts)
    return Content(ids, space.project(counts), space, is_folded)


def _from_texts(
    files: Files, old: Dataset, dataset: Dataset, space: LatentSpace | None, *, may_fold: bool
) -> Content | None:
    model = dataset.text_model
    ids, texts = _texts(files.read_pieces(dataset.tables["papers"], ["paper", "title", "abstract"]))
    if not len(texts):
        return None
    old_texts, old_vectors = _made_before(files, old, model)
    if model != TFIDF:
        return Content(ids, _with_new(old_texts, old_vectors, texts, partial(sentence_vectors, model=model)))
    if old_vectors is not None and texts.equals(old_texts) and (may_fold or not old.is_folded):
        old_space = _load_space(files, old)
        if old_space is not None:  # format 1 kept none, and the view `words` needs it
            return Content(ids, old_vectors, old_space, old.is_folded)
    # A space that has seen less than half of the texts would lack too many of their words.
    if space is not None and old_vectors is not None and 2 * pc.sum(pc.is_in(texts, old_texts)).as_py() >= len(texts):
        vectors = _with_new(old_texts, old_vectors, texts, partial(text_vectors, space=space))
        return Content(ids, vectors, space, is_folded=True)
    space = fit_texts(texts)
    return None if space is None else Content(ids, text_vectors(texts, space), space)


def _with_new(
    old_texts: pa.ChunkedArray,
    old_vectors: np.ndarray | None,
    texts: pa.ChunkedArray,
    encode: Callable[[pa.ChunkedArray], np.ndarray],
) -> np.ndarray:
    """The vectors of the `texts`, of which only the new ones are encoded."""
    known = pc.index_in(texts, old_texts).fill_null(-1).to_numpy().copy()
    is_new = known < 0
    known[is_new] = len(old_texts) + np.arange(is_new.sum())
    made = [encode(texts.filter(is_new))] if is_new.any() else []
    return np.concatenate(made if old_vectors is None else [old_vectors, *made])[known]


def _texts(papers: Iterable[pa.Table]) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    pieces = []
    for some in papers:
        described = some.filter(with_text(some))
        pieces.append(pa.table({"paper": described["paper"], "text": texts_of(described)}))
    table = pa.concat_tables(pieces)
    return table["paper"], table["text"]


def _made_before(files: Files, old: Dataset, model: str) -> tuple[pa.ChunkedArray, np.ndarray | None]:
    """The texts that this model turned into the old dataset's vectors, and those vectors."""
    stored = [old.tables.get(name, "") for name in ("papers", "content")]
    if old.text_model != model or not _is_from_texts(old) or not files.are_intact(stored):
        return pa.chunked_array([], pa.string()), None
    papers, content = files.read_pieces(stored[0], ["paper", "title", "abstract"]), files.read_table(stored[1])
    return _texts(papers)[1], pc.list_flatten(content["vector"]).to_numpy().reshape(len(content), -1)
