"""The quick way to a dataset that only gains edge lists: their rows are merged into the tables that it has.

The result is what `build_dataset` would make of all the sources.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.budgets import spare_bytes
from citehop.featurestore.dataset import collapse, collect_ids, describe_inputs, have_years, keep_table, open_sources
from citehop.featurestore.files import PIECE_ROWS, Files
from citehop.featurestore.readers.inputs import BIBLIOGRAPHY
from citehop.featurestore.scratch import Connection, workbench
from citehop.schemas.manifest import BUILD_VERSION, Dataset, Source
from citehop.schemas.tables import ENDS

_BYTES_PER_ROW = 200  # of the authors, the papers and the new edges, which are held whole


def append_edges(files: Files, old: Dataset, sources: list[Source]) -> Dataset | None:
    """The dataset of `sources`, which are those of `old` and some more; None if it must be built from the start."""
    added = sources[len(old.sources) :]
    if not (_only_adds_edges(old, sources) and files.are_intact(old.tables.values())):
        return None
    rows_held = old.rows["authors"] + old.rows["papers"] + sum(source.rows or 0 for source in added)
    if _BYTES_PER_ROW * rows_held > spare_bytes():
        return None  # a whole build holds less
    dataset = old.model_copy(update={"sources": sources}, deep=True)
    tables = {f"{side}s": files.read_table(old.tables[f"{side}s"]) for side in ("author", "paper")}
    with workbench(files.root) as (db, _):
        open_sources(db, files, added, has_deletions=False)
        types = {}
        for side in ("author", "paper"):
            types[side] = "BIGINT" if pa.types.is_integer(tables[f"{side}s"][side].type) else "TEXT"
            type_of_new_ids = collect_ids(db, side, old.shared_ids)
            if types[side] == "BIGINT" and type_of_new_ids == "TEXT":
                return None  # one id that is no number makes them all text, in another order
        for side, id_type in types.items():
            held = tables[f"{side}s"]
            named = db.sql(f"SELECT id::{id_type} AS {side} FROM {side}_ids").to_arrow_table()
            new = named.filter(pc.invert(pc.is_in(named[side], held[side].combine_chunks())))
            if len(new) and any(f"{side}_attributes" in source.tables for source in sources):
                return None  # rows that described nobody may describe these
            if len(new):
                tables[f"{side}s"] = pa.concat_tables([held, new], promote_options="default").sort_by(side)
                keep_table(files, dataset, f"{side}s", [tables[f"{side}s"]])
        db.register("years", tables["papers"].select(["paper", "year"]))
        for name in ("reads", "cites", "coauthors"):
            if any(name in source.tables for source in added):
                new = pa.concat_tables(collapse(db, name, types, dated=have_years(sources)))
                pieces = files.read_pieces(old.tables[name], None, PIECE_ROWS) if name in old.tables else ()
                keep_table(files, dataset, name, _merged_pieces(db, pieces, new, name))
    describe_inputs(files, dataset, tables)
    return dataset


def _only_adds_edges(old: Dataset, sources: list[Source]) -> bool:
    """Whether the new rows leave the meaning of the old ones alone."""
    held, added = sources[: len(old.sources)], sources[len(old.sources) :]
    if not (held and added) or held != old.sources or old.build_version != BUILD_VERSION:
        return False
    # A record can rename papers and give references a target, and authorships derive other edges.
    if any(source.kind == BIBLIOGRAPHY or source.tables.keys() & {"wrote", "deleted"} for source in sources):
        return False
    # An event that two batches of one name both hold counts once, which the built tables cannot tell.
    origins = {source.origin for source in held} - {""}
    if old.times and any(source.origin in origins for source in added):
        return False
    return all(source.tables.keys() <= {"reads", "cites", "coauthors"} for source in added)


def _merged_pieces(db: Connection, pieces: Iterable[pa.Table], new: pa.Table, relation: str) -> Iterator[pa.Table]:
    """The `pieces` of a sorted table of edges, each with the `new` ones that belong among its rows."""
    first, _ = ENDS[relation]
    waiting = new[:0]
    for piece in pieces:
        held = pa.concat_tables([waiting, piece])
        last_node = held[first][-1]  # whose rows may go on in the next piece
        held_before, new_before = (pc.sum(pc.less(rows[first], last_node)).as_py() or 0 for rows in (held, new))
        yield _merged(db, held[:held_before], new[:new_before], relation)
        waiting, new = held[held_before:], new[new_before:]
    yield _merged(db, waiting, new, relation)


def _merged(db: Connection, held: pa.Table, new: pa.Table, relation: str) -> pa.Table:
    """Two sorted tables of edges as one. Only the rows of nodes that have new edges are grouped again."""
    if not (len(held) and len(new)):
        return held if len(held) else new
    first, second = ENDS[relation]
    is_touched = pc.is_in(held[first], pc.unique(new[first]))
    db.register("touched", pa.concat_tables([held.filter(is_touched), new]))
    regrouped = db.sql(
        f"SELECT {first}, {second}, sum(count)::BIGINT AS count, time FROM touched GROUP BY ALL ORDER BY 1, 2, 4"
    ).to_arrow_table()
    rows = pa.concat_tables([held.filter(pc.invert(is_touched)), regrouped]).combine_chunks()
    # Each node's rows are in order, and a stable sort of two sorted runs is a merge.
    nodes = pc.unique(rows[first]).sort()
    return rows.take(np.argsort(pc.index_in(rows[first], nodes).to_numpy(), kind="stable"))
