"""Building the dataset's tables from its sources."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.files import Files, hash_table
from citehop.featurestore.readers.inputs import Input
from citehop.featurestore.scratch import Connection, all_integers, parquet_source, workbench
from citehop.featurestore.snapshots import derived_tables
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import InputError
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Dataset, Source, content_hash
from citehop.schemas.progress import progress
from citehop.schemas.tables import ENDS, SOURCE_TABLES


@dataclass(frozen=True)
class Tally:
    """What became of a relation's rows."""

    rows: int
    distinct: int
    loops: int  # distinct edges from a node to itself, which features ignore


def merge_sources(files: Files, kept: Sequence[Source], inputs: Sequence[Input], *, replace: bool) -> list[Source]:
    """The sources after `inputs` join them. Only inputs that the store does not hold yet are read."""
    fresh: dict[tuple[str, str], Source] = {}
    for given in inputs:
        same = next((old for old in kept if (old.kind, old.digest) == (given.kind, given.digest)), None)
        if same and all(files.is_intact(name) for names in same.tables.values() for name in names):
            source = same.model_copy(update={"origin": given.origin})
        else:
            source = _keep(files, given)
        fresh.setdefault((source.kind, source.digest), source)

    def is_superseded(old: Source) -> bool:
        return (old.kind, old.digest) in fresh or any(
            given.kind == old.kind and (given.sole or given.origin == old.origin != "") for given in inputs
        )

    return [old for old in kept if not replace and not is_superseded(old)] + list(fresh.values())


def _keep(files: Files, given: Input) -> Source:
    tables: dict[str, list[str]] = {}
    for name, batch in progress(given.read(), f"read {given.kind}", unit=" batches"):
        schema = SOURCE_TABLES[name]
        columns = [batch[f.name] if f.name in batch.column_names else pa.nulls(len(batch), f.type) for f in schema]
        if len(batch):
            tables.setdefault(name, []).append(files.write_table(f"sources/{name}", pa.table(columns, schema=schema)))
    return Source(origin=given.origin, kind=given.kind, digest=given.digest or fingerprint(tables), tables=tables)


def build_dataset(files: Files, sources: list[Source], *, shared_ids: bool) -> Dataset:
    """Collapse the sources into sorted tables. The result does not depend on the order of any rows."""
    present = [name for name in SOURCE_TABLES if any(name in source.tables for source in sources)]
    if "reads" not in present and not {"wrote", "cites"} <= set(present):
        raise InputError(
            "The input holds no reads. Give an edge list of (author, paper) with --reads, "
            "or a bibliography with authors and references."
        )
    derived = tuple(name for name in ("reads", "coauthors") if "wrote" in present and name not in present)
    dataset = Dataset(sources=sources, derived=derived, shared_ids=shared_ids)
    tables: dict[str, pa.Table] = {}
    with workbench(files.root) as (db, _):
        for name, schema in SOURCE_TABLES.items():
            _open_sources(db, files, sources, name, schema)
        types = {side: _collect_ids(db, side, shared_ids) for side in ("author", "paper")}
        tables["authors"] = _describe(db, "authors", "author", types["author"])
        tables["papers"] = _describe(db, "papers", "paper", types["paper"])
        for name in RELATIONS:
            if name in present:
                tables[name] = _collapse(db, name, types, dated="papers" in present)
        if "content" in present:
            tables["content"] = _content(db, types["paper"])
    tables |= derived_tables(tables, derived)
    for name, table in tables.items():
        if len(table):
            dataset.tables[name] = files.write_table(f"dataset/{name}", table)
            dataset.rows[name] = len(table)
    dataset.inputs = {
        name: content_hash(file) for name, file in dataset.tables.items() if name not in ("authors", "papers")
    }
    dataset.inputs["ids"] = fingerprint(
        hash_table(tables["authors"].select([0])), hash_table(tables["papers"].select([0])), shared_ids
    )
    if tables["papers"]["year"].null_count < len(tables["papers"]):
        dataset.inputs["years"] = hash_table(tables["papers"].select(["year"]))
    if "reads" in dataset.tables and tables["reads"]["time"].null_count < len(tables["reads"]):
        dataset.inputs["events"] = dataset.inputs["reads"]
    return dataset


def _open_sources(db: Connection, files: Files, sources: list[Source], name: str, schema: pa.Schema) -> None:
    """The view `name` over every source's rows, with each source's position in `batch`."""
    db.register(f"no_{name}", schema.empty_table())
    pieces = [f"SELECT *, 0 AS batch FROM no_{name}"] + [
        f"SELECT *, {position} FROM {parquet_source([files.checked_path(file) for file in source.tables[name]])}"
        for position, source in enumerate(sources)
        if name in source.tables
    ]
    db.execute(f"CREATE VIEW {name} AS {' UNION ALL '.join(pieces)}")


def _collect_ids(db: Connection, side: str, shared_ids: bool) -> str:
    """Make the table `{side}_ids`, and return the SQL type of these ids."""
    uses = [
        f"SELECT {column} AS id FROM {table}"
        for table, ends in ENDS.items()
        for column, kind in ends.items()
        if kind == side or shared_ids
    ]
    db.execute(f"CREATE TABLE {side}_ids AS SELECT DISTINCT id FROM ({' UNION ALL '.join(uses)})")
    return "BIGINT" if all_integers(db, f"SELECT id FROM {side}_ids") else "TEXT"


def _describe(db: Connection, table: str, side: str, id_type: str) -> pa.Table:
    """Every id in order, with what the latest source that says anything says of it."""
    details = SOURCE_TABLES[table].names[1:]
    latest = ", ".join(f"arg_max({name}, (batch, {name})) AS {name}" for name in details)
    db.execute(f"CREATE TABLE {side}_details AS SELECT {side} AS id, {latest} FROM {table} GROUP BY ALL")
    query = f"SELECT id::{id_type} AS {side}, {', '.join(details)} FROM {side}_ids LEFT JOIN {side}_details USING (id)"
    return db.sql(query + " ORDER BY 1").to_arrow_table()


def _collapse(db: Connection, relation: str, types: dict[str, str], *, dated: bool) -> pa.Table:
    (first, first_side), (second, second_side) = ENDS[relation].items()
    time, joined = "time", ""
    if dated and relation in ("cites", "wrote"):  # such an edge comes about with its paper
        time = "coalesce(time, year)"
        joined = f"LEFT JOIN paper_details ON id = {'citing' if relation == 'cites' else 'paper'}"
    return db.sql(
        f"SELECT {first}::{types[first_side]} AS {first}, {second}::{types[second_side]} AS {second}, "
        f"count(*) AS count, {time} AS time FROM {relation} {joined} GROUP BY 1, 2, 4 ORDER BY 1, 2, 4"
    ).to_arrow_table()


def _content(db: Connection, id_type: str) -> pa.Table:
    widths = sorted(width for (width,) in db.execute("SELECT DISTINCT len(vector) FROM content").fetchall())
    if len(widths) > 1:
        raise InputError(
            f"Content vectors of {widths[0]} and of {widths[-1]} dimensions cannot be mixed. "
            "Ingest one kind, or start afresh with --replace."
        )
    rows = db.sql(f"SELECT paper::{id_type} AS paper, vector FROM content").to_arrow_table()
    # Vectors are too wide to group or sort in DuckDB's memory; of a paper's, the last one read is kept.
    numbered = rows.select(["paper"]).append_column("position", pa.array(np.arange(len(rows))))
    return rows.take(numbered.group_by("paper").aggregate([("position", "max")]).sort_by("paper")["position_max"])


def tally(files: Files, dataset: Dataset) -> dict[str, Tally]:
    tallies = {}
    for relation in RELATIONS:
        if relation in dataset.tables:
            table = files.read_table(dataset.tables[relation])
            (first, first_side), (second, second_side) = ENDS[relation].items()
            edges = table.group_by([first, second]).aggregate([])
            loops = pc.sum(pc.equal(edges[first], edges[second])).as_py() if first_side == second_side else 0
            tallies[relation] = Tally(pc.sum(table["count"]).as_py(), len(edges), loops)
    return tallies
