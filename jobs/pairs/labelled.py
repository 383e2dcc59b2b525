"""Labelled pair sets as one table to train on, and which of its rows belong together."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.engine.sparse.csr import binary
from citehop.featurestore import Store
from citehop.featurestore.features import FeatureReader, Selection
from citehop.featurestore.vocabulary import encode_pairs
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import SideKeys
from citehop.jobs.features.materializing import materialize_views
from citehop.schemas.errors import ConfigError
from citehop.schemas.progress import conclude, counted, progress, stage

_ROWS_AT_ONCE = 16_384


@stage("Features")
def materialize_labelled(
    store: Store,
    catalog: Catalog,
    selection: Selection,
    sources: Sequence[str],
    *,
    executor: str = "local",
    device: str = "cpu",
    side_keys: SideKeys | None = None,
) -> None:
    """`side_keys` go with the first of the pair sets."""
    for source in sources:
        if not store.manifest.pair_set(source).labelled:
            raise ConfigError(f"The pair set {source!r} has no labels to train on. Add it with a column `label`.")
    computed: set[str] = set()
    for source in progress(sources, "labelled", unit="pair sets"):
        own_keys = side_keys if source == sources[0] else None
        made = materialize_views(
            store, catalog, selection, source, executor=executor, device=device, side_keys=own_keys
        )
        computed.update(made["computed"])
    pairs = sum(store.manifest.pairs[source].distinct for source in sources)
    conclude(f"{counted(len(computed), 'view')} for {pairs:,} labelled pairs" if computed else "up to date")


def training_table(store: Store, selection: Selection, sources: Sequence[str]) -> tuple[pa.Table, np.ndarray]:
    """The rows of labelled pair sets (pairs, row, author, paper, label, weight), and their features by row."""
    tables, features = [], []
    for source in sources:
        rows, values = FeatureReader(store.files, store.manifest, source, selection).in_row_order()
        weight = rows["weight"] if "weight" in rows.column_names else np.ones(len(rows))
        own = {column: rows[column] for column in ("author", "paper", "label")}
        tables.append(
            pa.table({"pairs": pa.repeat(source, len(rows)), "row": np.arange(len(rows)), **own, "weight": weight})
        )
        features.append(values)
    for side in ("author", "paper"):
        if len({table[side].type for table in tables}) > 1:
            position = tables[0].column_names.index(side)
            tables = [table.set_column(position, side, table[side].cast(pa.string())) for table in tables]
    return pa.concat_tables(tables), features[0] if len(features) == 1 else np.concatenate(features)


def sources_of(rows: pa.Table) -> list[str]:
    """The pair sets that the rows of a training table come from."""
    return list(rows["pairs"].unique().to_pylist())


def rows_from(source: str, rows: pa.Table) -> np.ndarray:
    """A mask of the rows of a training table that come from this pair set."""
    return np.asarray(pc.equal(rows["pairs"], source).to_numpy())


def author_groups(rows: pa.Table) -> np.ndarray:
    return _codes(rows["author"])


def list_numbers(rows: pa.Table) -> np.ndarray:
    """Per row, the number of its list: the rows that share an author and, if there are any, a time and a query."""
    numbers = _codes(rows["author"])
    for name in ("time", "query"):
        if name in rows.column_names:
            numbers = np.unique(numbers * len(rows) + _codes(rows[name]), return_inverse=True)[1]
    return numbers


def fold_groups(store: Store, rows: pa.Table, *, by_author: bool) -> np.ndarray:
    """Rows that must share a fold: an author's, or at least the repeats of a pair.

    In a bibliography one citing paper makes a positive of each of its authors with each of its references. Trees
    would learn from some of those which the others are, so they share a fold too.
    """
    author, paper = _codes(rows["author"]), _codes(rows["paper"])
    if by_author or remembers_authors(store, rows):
        return author
    groups = author * (paper.max() + 1) + paper
    if "reads" in store.manifest.dataset.derived:
        positive = np.isin(groups, groups[rows["label"].to_numpy() == 1])
        citing = _citing_papers(store, rows.filter(positive))
        groups[positive] = np.where(citing > 0, -citing, groups[positive])
    return groups


def remembers_authors(store: Store, rows: pa.Table) -> bool:
    """Whether trees could learn a row's label from other rows of its author.

    In a cross-fitted bibliography an author appears many times: with all their papers in the negatives, and with
    one less in the positives. Trees that recognise the author can then see that a paper is missing.
    """
    if "reads" not in store.manifest.dataset.derived:
        return False
    groups = (store.groups(name) for name in sources_of(rows))
    return any(own.snapshots[0].group is not None for own in groups)


def _codes(ids: pa.ChunkedArray) -> np.ndarray:
    return ids.combine_chunks().dictionary_encode().indices.to_numpy().astype(np.int64)


def _citing_papers(store: Store, rows: pa.Table) -> np.ndarray:
    """Per row, the first paper of its author that cites its paper, or 0."""
    graph, found = store.graph(uses=()), np.zeros(len(rows), np.int64)
    author, paper = encode_pairs(store.ids, rows)
    wrote, cited_by = binary(graph.wrote), binary(graph.cites).T.tocsr()
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        found[some] = wrote[author[some]].multiply(cited_by[paper[some]]).argmax(axis=1)
    return found
