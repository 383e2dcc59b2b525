"""Building the dataset's tables of declared relations, from its attributes and from the edge lists that it keeps."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from citehop.featurestore.attributes import without_missing
from citehop.featurestore.dataset import keep_table
from citehop.featurestore.directory import Directory
from citehop.featurestore.files import Files
from citehop.featurestore.finder import directory_of
from citehop.featurestore.readers.relationlists import one_node_a_row
from citehop.featurestore.relationgraphs import node_keys
from citehop.featurestore.store import Store
from citehop.featurestore.vocabulary import Vocabulary
from citehop.schemas.config import fingerprint
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.manifest import Dataset, StoredRelation, content_hash, relation_table
from citehop.schemas.recipes import built_in_recipes
from citehop.schemas.relations import RelationSettings


def own_relations(dataset: Dataset) -> dict[str, StoredRelation]:
    """Those that the user declared."""
    return {symbol: relation for symbol, relation in dataset.relations.items() if not relation.built_in}


def set_relations(files: Files, dataset: Dataset, own: Mapping[str, StoredRelation]) -> None:
    """Give the dataset the built-in relations that it has attributes for, and the user's `own` over them.

    One that has no edge on this data gets no table, and feature sets leave out the views that use it.
    """
    built_in = {
        symbol: StoredRelation.of(RelationSettings.of(symbol, settings), built_in=True)
        for recipe in built_in_recipes()
        for symbol, settings in recipe.relations.items()
    }
    for symbol in list(dataset.relations):
        remove_relation(dataset, symbol)
    for symbol, relation in (built_in | dict(own)).items():
        add_relation(files, dataset, symbol, relation)


def remove_relation(dataset: Dataset, symbol: str) -> None:
    table = relation_table(symbol)
    for held, key in ((dataset.tables, table), (dataset.rows, table), (dataset.inputs, table)):
        held.pop(key, None)
    dataset.inputs.pop(symbol, None)
    dataset.relations.pop(symbol, None)


def add_relation(
    files: Files, dataset: Dataset, symbol: str, relation: StoredRelation, store: Store | None = None
) -> pa.Array:
    """Add or replace a relation, and return the ids of its edge list that the dataset lacks.

    The `store` may have an index of the dataset's names. None has one for a dataset that was just built.
    """
    remove_relation(dataset, symbol)
    side, table, unmatched = relation.described, relation_table(symbol), pa.array([], pa.string())
    rows = None
    if relation.through and relation.through not in dataset.tables:
        pass  # nobody is known to have written anything
    elif relation.given:
        given = files.read_table(relation.given)
        given = given.filter(without_missing(given["node"]).is_valid())
        rows, unmatched = _matched(files, dataset, side, given, store)
    elif column := find_attribute(files, dataset, side, relation.attribute):
        described = files.read_table(dataset.tables[f"{side}s"], list(dict.fromkeys([side, column])))
        cells = pa.table({"id": described[side], "node": described[column]})
        rows = one_node_a_row(symbol, cells, relation.list_separator)
    if rows is not None and len(rows):
        keep_table(files, dataset, table, [_collapsed(rows).rename_columns([side, relation.kind, "weight", "time"])])
    if table in dataset.tables:
        meaning = relation.model_dump(include={"source", "kind", "through", "times"})
        dataset.inputs[symbol] = fingerprint(content_hash(dataset.tables[table]), meaning)
    if table in dataset.tables or not relation.built_in:
        dataset.relations[symbol] = relation
    return unmatched


def attributes_of(files: Files, dataset: Dataset, side: str) -> list[str]:
    return list(pq.read_schema(files.root / dataset.tables[f"{side}s"]).names)


def find_attribute(files: Files, dataset: Dataset, side: str, attribute: str) -> str | None:
    """The column of that name. Like SQL, this ignores case."""
    return next((name for name in attributes_of(files, dataset, side) if name.lower() == attribute.lower()), None)


def _matched(
    files: Files, dataset: Dataset, side: str, given: pa.Table, store: Store | None
) -> tuple[pa.Table, pa.Array]:
    """The rows whose author or paper the dataset has, under its own ids, and the ids of the others."""
    vocabulary = Vocabulary(files.read_table(dataset.tables[f"{side}s"], [side])[side])
    spelt = given["id"].combine_chunks().dictionary_encode()
    indices = vocabulary.encode(spelt.dictionary)
    if len(others := np.flatnonzero(indices == UNKNOWN)):
        names = spelt.dictionary.take(others).to_pylist()
        directory = (
            directory_of(store, dataset, side, vocabulary) if store else Directory(files, dataset, side, vocabulary)
        )
        # A name that fits several stands for none, so that it cannot stop a later ingest.
        indices[others] = [fitting[0] if len(fitting) == 1 else UNKNOWN for fitting in directory.fitting(names)]
    index_of_row = indices[spelt.indices.to_numpy()]
    rows = given.set_column(given.column_names.index("id"), "id", vocabulary.decode(index_of_row))
    return rows.filter(index_of_row != UNKNOWN), spelt.dictionary.filter(indices == UNKNOWN)


def _collapsed(rows: pa.Table) -> pa.Table:
    """Distinct (id, node, weight, time), in order. The weights of repeated rows add up, and 0 means no edge."""
    for column in ("weight", "time"):
        if column not in rows.column_names:
            rows = rows.append_column(column, pa.nulls(len(rows), pa.float64()))
    keys = ["id", "node", "time"]
    edges = rows.filter(pc.not_equal(rows["weight"], 0).fill_null(True))
    edges = edges.drop_columns("node").append_column("node", _in_one_spelling(edges["node"]))
    summed = edges.group_by(keys, use_threads=False).aggregate([("weight", "sum")])
    return summed.sort_by([(key, "ascending") for key in keys]).select(["id", "node", "weight_sum", "time"])


def _in_one_spelling(nodes: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each node in its commonest spelling, so that SQL groups them as paths do."""
    counted = pa.Table.from_struct_array(pc.value_counts(nodes))
    spellings = counted.sort_by([("counts", "descending"), ("values", "ascending")])["values"].combine_chunks()
    plain = node_keys(spellings)
    commonest = spellings.take(pc.index_in(plain, plain))  # which finds the first
    return pa.chunked_array(commonest.take(pc.index_in(nodes, spellings)))
