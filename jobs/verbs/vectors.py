from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa

from citehop.featurestore.files import replacing
from citehop.featurestore.outputs import FilePath, check_output, write_output
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import ViewRunner
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.verbs._settings import Device
from citehop.jobs.views._embeddings import fitted_embedding, model_of
from citehop.models.embeddings.interface import EmbeddingModel
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError, NotFoundError, require_extra
from citehop.schemas.frames import Table, TableKind, check_kind, convert
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Snapshot

_WORD2VEC = (".bin", ".txt")


@public()
def vectors(
    view: str,
    *,
    side: Literal["paper", "author"] = "paper",
    outputs: bool = False,
    out: FilePath | None = None,
    to: TableKind | Literal["gensim"] = "arrow",
    store: StoreLike = DEFAULT_STORE,
    device: Device = "cpu",
    threads: int | None = None,
) -> Table:
    """An embedding view's vectors on the whole graph, trained first if need be; with `outputs`, skip-gram's second set.

    Returns a table of the ids and `vector`, or gensim's KeyedVectors. `out` is a .parquet file, or .bin or .txt
    in word2vec's format, for `KeyedVectors.load_word2vec_format`. Those two need the extra `gensim`, and ids without
    spaces. Nodes that the model knows nothing of are left out.

    Args:
        view: A view of the kind `walks`, `lightgcn`, `bpr` or `content`.
        to: As for other verbs, or `"gensim"` for KeyedVectors whose keys are the ids as text.

    >>> citehop.vectors("content", side="paper").column_names
    ['paper', 'vector']
    """
    for noun, given, known in (
        ("side", side, ("paper", "author")),
        ("kind of result", to, (*get_args(TableKind), "gensim")),
    ):
        if given not in known:
            raise NotFoundError(noun, given, known)
    if to != "gensim":
        check_kind(to)
    path = None if out is None else check_output(out, (".parquet", *_WORD2VEC))
    guard_outputs(store, path)
    as_word2vec = path is not None and path.suffix.lower() in _WORD2VEC
    if as_word2vec or to == "gensim":
        require_extra("gensim", "Exporting KeyedVectors")
    with writing_job(store, threads) as opened:
        catalog = Catalog(opened)
        declared = catalog.view(view)
        if not isinstance(declared.params, EmbeddingModel):
            raise ConfigError(f"View {view!r} has no vectors. Name a view of kind walks, lightgcn, bpr or content.")
        if need := catalog.lacking(view):
            raise ConfigError(f"{view!r} needs {need}, which this dataset lacks.")
        context = ViewRunner(opened, Snapshot(), device).context(declared.uses, declared.version)
        whole = fitted_embedding(context, model_of(declared.params))
        if (embedding := whole.outputs() if outputs else whole.inputs()) is None:
            raise ConfigError(f"View {view!r} has no output vectors: only skip-gram has.")
        matrix = embedding.papers if side == "paper" else embedding.authors
        known_rows = np.flatnonzero(matrix.any(axis=1))
        ids, matrix = opened.ids[side].decode(known_rows), matrix[known_rows]
    table = pa.table({side: ids, "vector": pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])})
    keyed = _keyed_vectors(ids, matrix) if as_word2vec or to == "gensim" else None
    if path is not None and keyed is not None and as_word2vec:
        if spaced := next((key for key in keyed.index_to_key if key.split() != [key]), None):
            raise ConfigError(f"word2vec's format cannot hold the id {spaced!r}, which has a space. Write .parquet.")
        with replacing(path) as temporary:
            keyed.save_word2vec_format(str(temporary), binary=path.suffix.lower() == ".bin", sort_attr=None)
    elif path is not None:
        write_output(path, [table])
    return keyed if to == "gensim" else convert(table, to)


def _keyed_vectors(ids: pa.Array, matrix: np.ndarray) -> Any:
    from gensim.models import KeyedVectors

    keyed = KeyedVectors(matrix.shape[1])
    keyed.add_vectors(ids.cast(pa.string()).to_pylist(), matrix)  # as text: gensim takes an integer for a position
    return keyed
