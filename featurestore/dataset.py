"""Building the dataset's tables from its sources."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.attributes import hash_attributes, with_attributes
from citehop.featurestore.budgets import require_room
from citehop.featurestore.derived import derived_tables
from citehop.featurestore.describing import match_rows, unrecorded_papers
from citehop.featurestore.files import PIECE_ROWS, Files, hash_table
from citehop.featurestore.identities import find_renames, without_outdated
from citehop.featurestore.readers.inputs import BIBLIOGRAPHY
from citehop.featurestore.reissues import without_repeats
from citehop.featurestore.scratch import Connection, all_integers, parquet_source, workbench
from citehop.featurestore.timeaxis import has_times, survey_times
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import InputError, LimitError
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Dataset, Source, content_hash, given_table
from citehop.schemas.tables import ENDS, SOURCE_TABLES

MAX_IDS = 2**31 - 2  # indices are int32, and one stands for unknown ids
_BYTES_PER_ID, _COPIES_OF_TEXT = 40, 4  # at the peak of an ingest
_DERIVED_FROM = {"reads": {"wrote", "cites"}, "coauthors": {"wrote"}}
_PAPER_ENDS = {"wrote": "paper", "cites": "citing"}  # the paper with which an edge comes about
_DESCRIBED_ENDS = {f"{side}_attributes": {side: side} for side in ("author", "paper")}

Vectorize = Callable[[Dataset, pa.Table | None], None]
"""Adds the table `content` to a dataset, from its table `papers` or else from these `words`."""


@dataclass(frozen=True)
class Tally:
    """What became of a relation's rows."""

    rows: int
    distinct: int
    events: int  # distinct in their ends or their time
    loops: int  # distinct edges from a node to itself, which features ignore


def build_dataset(
    files: Files, sources: list[Source], vectorize: Vectorize, *, shared_ids: bool, held: Sequence[Source] = ()
) -> Dataset:
    """Collapse the sources into sorted tables. Those that were `held` before are not checked again.

    The result does not depend on the order of any rows, but for rows that give one id's attribute different values.
    """
    present = [name for name in SOURCE_TABLES if any(name in source.tables for source in sources)]
    derived = tuple(name for name, needed in _DERIVED_FROM.items() if needed <= set(present))
    dataset = Dataset(sources=sources, derived=derived, shared_ids=shared_ids)
    tables: dict[str, pa.Table] = {}
    words = None
    with workbench(files.root) as (db, _):
        open_sources(db, files, sources, has_deletions="deleted" in present)
        types = {side: collect_ids(db, side, shared_ids) for side in ("author", "paper")}
        _require_people(present)
        require_room(_bytes_of_ids(db, types), "Ingesting this many authors and papers")
        for side, kept in (("author", ["author"]), ("paper", ["paper", "year"])):
            match_rows(db, side, types[side], sources, held)
            pieces = with_attributes(db, files, sources, side, types[side], _describe(db, side, types[side]))
            name = dataset.tables[f"{side}s"] = files.write_pieces(f"dataset/{side}s", pieces)
            tables[f"{side}s"] = pa.concat_tables(files.read_pieces(name, kept))
            dataset.rows[f"{side}s"] = len(tables[f"{side}s"])
        if any(source.kind == "paper_attributes" for source in sources):
            keep_table(files, dataset, "unrecorded", [unrecorded_papers(db, types["paper"])])
        db.register("years", tables["papers"])
        for name in RELATIONS:
            if name in present:
                # The given edges of a derived relation get a table of their own too.
                table = dataset.table_of_given(name)
                keep_table(files, dataset, table, collapse(db, name, types, dated=have_years(sources)))
        if "content" in present:
            keep_table(files, dataset, "content", [_content(db, files, sources, types["paper"])])
        elif "words" in present:
            words = db.sql(f"SELECT paper::{types['paper']} AS paper, word, count FROM words").to_arrow_table()
    for name, pieces in derived_tables(files, dataset, tables).items():
        keep_table(files, dataset, name, pieces)
    _require_derived_reads(files, dataset)
    describe_inputs(files, dataset, tables)
    tables.clear()
    pa.default_memory_pool().release_unused()
    if "content" not in present:
        vectorize(dataset, words)
    return dataset


def require_reads(dataset: Dataset, purpose: str) -> None:
    """Refuse work that learns from reads, or is judged on them, where the data has none."""
    if dataset.tables and "reads" not in dataset.tables:
        raise InputError(
            f"{purpose} needs reads, and the data has {dataset.rows['papers']:,} papers by {dataset.rows['authors']:,} "
            "authors but no references. Ingest an export with references, or edge lists with --cites or --reads. "
            "Reading lists and audiences work without, by text and co-authors."
        )


def have_years(sources: Iterable[Source]) -> bool:
    """Whether any of them may give papers a year."""
    return any(source.tables.keys() & {"papers", "paper_attributes"} for source in sources)


def keep_content(files: Files, dataset: Dataset, content: pa.Table) -> None:
    keep_table(files, dataset, "content", [content])
    dataset.inputs["content"] = content_hash(dataset.tables["content"])


def keep_table(files: Files, dataset: Dataset, name: str, pieces: Iterable[pa.Table]) -> None:
    """Write a table of the dataset, unless it is empty."""
    sizes = []

    def filled() -> Iterator[pa.Table]:
        for piece in filter(len, pieces):
            sizes.append(len(piece))
            yield piece

    remaining = filled()
    if (first := next(remaining, None)) is not None:
        dataset.tables[name] = files.write_pieces(f"dataset/{name}", chain([first], remaining))
        dataset.rows[name] = sum(sizes)


def _require_derived_reads(files: Files, dataset: Dataset) -> None:
    """Refuse references that make no reads, which most likely means that a column of ids was mistaken."""
    if "reads" in dataset.tables or not any("cites" in source.tables for source in dataset.sources):
        return
    examples = {}
    for relation, column in _PAPER_ENDS.items():
        if relation in dataset.tables:
            first_piece = next(files.read_pieces(dataset.tables[relation], [column]))
            examples[relation] = first_piece[column][0].as_py()
    raise InputError(
        "No paper has both authors and references, so nobody has read anything. Those with authors have ids such "
        f"as {examples.get('wrote')!r}, and those with references {examples.get('cites')!r}. Check the columns."
    )


def _require_people(present: list[str]) -> None:
    """Without references, authors still have the texts of their papers and their co-authors."""
    if "reads" in present or {"wrote", "cites"} <= set(present) or {"wrote", "papers"} <= set(present):
        return
    raise InputError(
        "The input holds no reads. Give an edge list of (author, paper) with --reads, or a bibliography with "
        "authors; --names-column and --references-column name its columns."
    )


def describe_inputs(files: Files, dataset: Dataset, tables: Mapping[str, pa.Table]) -> None:
    """Fill in how the dataset spells time, and the hashes of its inputs. `tables` are its authors and papers."""
    years = tables["papers"]["year"].unique().drop_null().to_numpy()
    dataset.times = survey_times(files, dataset, years)
    inputs = {name: content_hash(file) for name, file in dataset.tables.items() if name not in ("authors", "papers")}
    inputs["ids"] = fingerprint(
        hash_table(tables["authors"].select([0])), hash_table(tables["papers"].select([0])), dataset.shared_ids
    )
    if len(years):
        inputs["years"] = hash_table(tables["papers"].select(["year"]))
    if dataset.times and has_times(files, dataset, "reads"):
        inputs["events"] = inputs["reads"]
    dataset.inputs, dataset.attributes = inputs, hash_attributes(files, dataset)


def open_sources(db: Connection, files: Files, sources: list[Source], *, has_deletions: bool) -> None:
    """A view per source table, with each id in one spelling.

    `batch` is the position of a row's source, `part` that of its file, and `is_record` says if it is a bibliography.
    """
    for name, schema in SOURCE_TABLES.items():
        parts = [(batch, source, file) for batch, source in enumerate(sources) for file in source.tables.get(name, ())]
        db.register(f"no_{name}", schema.empty_table())
        rows = f"SELECT *, 0 AS part, 0 AS row_in_part, 0 AS batch, false AS is_record FROM no_{name}"
        if parts:
            batches = [batch for batch, _, _ in parts]
            records = [source.kind == BIBLIOGRAPHY for _, source, _ in parts]
            stored = parquet_source([files.checked_path(file) for *_, file in parts], by_name=True)
            # The union supplies the columns that a store of format 1 lacks.
            rows += (
                " UNION ALL BY NAME SELECT *, file_index::BIGINT AS part, file_row_number AS row_in_part, "
                f"{batches}[part + 1] AS batch, {records}[part + 1] AS is_record FROM {stored}"
            )
        db.execute(f"CREATE VIEW raw_{name} AS {rows}")
    renamed: set[str] = set()
    if any(source.kind == BIBLIOGRAPHY for source in sources):
        db.execute(f"CREATE TABLE spelt_papers AS {_ids_in('raw_', 'paper', shared_ids=False)}")
        renamed = find_renames(db)
    for name, ends in (ENDS | _DESCRIBED_ENDS).items():
        rows = without_outdated(db, name, f"FROM raw_{name}")
        if name in RELATIONS:
            rows = without_repeats(rows, name, sources)
        for column, side in ends.items():
            if side == "paper" and has_deletions:
                rows = f"FROM ({rows}) t ANTI JOIN raw_deleted ON id = t.{column}"
            if side in renamed:
                rows = (
                    f"SELECT t.* REPLACE (coalesce(canonical, {column}) AS {column}) "
                    f"FROM ({rows}) t LEFT JOIN {side}_renames ON spelling = {column}"
                )
        db.execute(f"CREATE VIEW {name} AS {rows}")


def _ids_in(prefix: str, side: str, shared_ids: bool) -> str:
    uses = [
        f"SELECT {column} AS id FROM {prefix}{table}"
        for table, ends in ENDS.items()
        for column, kind in ends.items()
        if kind == side or shared_ids
    ]
    return f"SELECT DISTINCT id FROM ({' UNION ALL '.join(uses)})"


def collect_ids(db: Connection, side: str, shared_ids: bool) -> str:
    """Make the table `{side}_ids`, and return the SQL type of these ids."""
    db.execute(f"CREATE TABLE {side}_ids AS {_ids_in('', side, shared_ids)}")
    if db.execute(f"FROM {side}_ids LIMIT 1 OFFSET {MAX_IDS}").fetchall():
        raise LimitError(f"The data has more than {MAX_IDS:,} {side}s, which is the limit. Ingest a part of it.")
    return "BIGINT" if all_integers(db, f"SELECT id FROM {side}_ids") else "TEXT"


def _bytes_of_ids(db: Connection, types: Mapping[str, str]) -> int:
    """Edges stream through an ingest, but the ids are held."""
    total = 0
    for side, id_type in types.items():
        [(count, letters)] = db.execute(f"SELECT count(*), coalesce(sum(strlen(id)), 0) FROM {side}_ids").fetchall()
        total += _BYTES_PER_ID * count + (_COPIES_OF_TEXT * letters if id_type == "TEXT" else 0)
    return total


def _describe(db: Connection, side: str, id_type: str) -> Iterator[pa.Table]:
    """Every id in order, with what the latest source that says anything says of it."""
    details = [name for name in SOURCE_TABLES[f"{side}s"].names if name not in (side, "record")]
    latest = ", ".join(f"arg_max({name}, (batch, {name})) AS {name}" for name in details)
    columns, says_any = ", ".join([side, "batch", *details]), " OR ".join(f"{name} IS NOT NULL" for name in details)
    said = f"(SELECT {columns} FROM {side}s UNION ALL SELECT {columns} FROM {side}_rows WHERE {says_any})"
    db.execute(f"CREATE TABLE {side}_uses AS SELECT {side} AS id, count(*) AS uses FROM {said} GROUP BY 1")
    # Grouping long texts is dear, and most ids are described once or never.
    described = f"FROM {said} JOIN {side}_uses ON id = {side}"
    rows = (
        f"SELECT id, {', '.join(details)} {described} WHERE uses = 1 "
        f"UNION ALL SELECT id, {latest} {described} WHERE uses > 1 GROUP BY id "
        f"UNION ALL BY NAME FROM {side}_ids ANTI JOIN {side}_uses USING (id)"
    )
    yield from _pieces(db, f"SELECT id::{id_type} AS {side}, {', '.join(details)} FROM ({rows}) ORDER BY 1")


def _pieces(db: Connection, query: str) -> Iterator[pa.Table]:
    """The result, after an empty piece that has its columns. Another query on `db` would end it."""
    reader = db.sql(query).to_arrow_reader(1 << 16)
    yield reader.schema.empty_table()
    yield from (pa.table(batch) for batch in reader)


def collapse(db: Connection, relation: str, types: dict[str, str], *, dated: bool) -> Iterator[pa.Table]:
    """A relation's table, in pieces."""
    (first, first_side), (second, second_side) = ENDS[relation].items()
    time, joined = "time", ""
    if dated and relation in _PAPER_ENDS:  # such an edge comes about with its paper
        time = "coalesce(time, year)"
        joined = f"LEFT JOIN (SELECT paper::TEXT AS id, year FROM years) ON id = {_PAPER_ENDS[relation]}"
    # A repeated row of an edge list counts again; a repeated record says nothing new.
    rows = (
        f"SELECT {first}::{types[first_side]} AS {first}, {second}::{types[second_side]} AS {second}, "
        f"NOT is_record AS count, {time} AS time FROM {relation} {joined} ORDER BY 1, 2, 4"
    )
    for piece in _counted(_pieces(db, rows)):
        yield piece.set_column(2, "count", pc.max_element_wise(piece["count"], 1))


def _counted(pieces: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Sorted edges, with the counts of equal ones added up. Grouping them in DuckDB would take half as long again."""
    waiting = next(pieces).set_column(2, "count", pa.array([], pa.int64()))  # the last edge, which may go on
    for piece in pieces:
        rows = pa.concat_tables([waiting, piece.cast(waiting.schema)])
        keys = rows[0], rows[1], rows["time"].fill_null(np.inf)
        differs = np.any([pc.not_equal(key[1:], key[:-1]).to_numpy() for key in keys], axis=0)
        is_first = np.r_[True, differs]
        counts = np.add.reduceat(rows["count"].to_numpy(), np.flatnonzero(is_first))
        edges = rows.filter(is_first).set_column(2, "count", pa.array(counts))
        yield edges[: len(edges) - 1]
        waiting = edges[len(edges) - 1 :]
    yield waiting


def _content(db: Connection, files: Files, sources: list[Source], id_type: str) -> pa.Table:
    """Of a paper's vectors, the last one read. They are too wide to group or sort in DuckDB's memory."""
    stored = [file for source in sources for file in source.tables.get("content", ())]
    require_room(2 * files.size(stored), "Ingesting these content vectors")
    parts = [files.read_table(file, ["vector"]) for file in stored]
    widths = sorted({len(part["vector"][0]) for part in parts})
    if len(widths) > 1:
        raise InputError(
            f"Content vectors of {widths[0]} and of {widths[-1]} dimensions cannot be mixed. "
            "Ingest one kind, or start afresh with --replace."
        )
    starts = np.cumsum([0, *map(len, parts)]).tolist()
    last = db.sql(
        f"SELECT paper::{id_type} AS paper, max({starts}[part + 1] + row_in_part) AS position "
        "FROM content GROUP BY 1 ORDER BY 1"
    ).to_arrow_table()
    vectors = pa.concat_tables(parts)["vector"]
    is_in_order = np.array_equal(last["position"].to_numpy(), np.arange(len(vectors)))
    return pa.table({"paper": last["paper"], "vector": vectors if is_in_order else vectors.take(last["position"])})


def tally(files: Files, dataset: Dataset) -> dict[str, Tally]:
    tallies = {}
    for relation in RELATIONS:
        if relation in dataset.derived and relation in dataset.tables and given_table(relation) not in dataset.tables:
            edges = dataset.rows[relation]
            tallies[relation] = Tally(edges, edges, edges, 0)
        elif relation in dataset.tables:
            tallies[relation] = _tally(files, dataset, relation)
    return tallies


def _tally(files: Files, dataset: Dataset, relation: str) -> Tally:
    (first, first_side), (second, second_side) = ENDS[relation].items()
    rows = distinct = loops = 0
    last_edge = None
    for piece in files.read_pieces(dataset.tables[relation], [first, second, "count"], PIECE_ROWS):
        # Rows are sorted, and an edge has one for each of its times.
        edges = piece.select([first, second])
        differs = [pc.not_equal(end[1:], end[:-1]).to_numpy() for end in edges.columns]
        is_first = np.r_[edges[:1].to_pylist() != last_edge, differs[0] | differs[1]]
        is_loop = first_side == second_side and pc.equal(*edges.columns).to_numpy()
        rows += pc.sum(piece["count"]).as_py()
        distinct += int(is_first.sum())
        loops += int((is_first & is_loop).sum())
        last_edge = edges[len(edges) - 1 :].to_pylist()
    return Tally(rows, distinct, dataset.rows[relation], loops)
