"""The account after an ingest: what the dataset holds, how many references found a record, and what was left out."""

from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from citehop.featurestore.dataset import Tally, tally
from citehop.featurestore.files import PIECE_ROWS, Files
from citehop.featurestore.readers.inputs import BIBLIOGRAPHY
from citehop.featurestore.relations import MAX_TEAM
from citehop.featurestore.sources import source_names
from citehop.schemas.manifest import Dataset, given_table
from citehop.schemas.progress import first_few, log
from citehop.schemas.tables import SOURCE_TABLES

_NAMED = 3  # files in a message
_ATTRIBUTES_NAMED = 12
_TYPES = {pa.string(): "text", pa.int64(): "integer", pa.float64(): "number", pa.bool_(): "boolean"}
_TYPES |= {pa.date32(): "date", pa.timestamp("us"): "time"}


def give_account(files: Files, dataset: Dataset) -> dict[str, Any]:
    """Log the account, and return the dataset's sizes."""
    summary: dict[str, Any] = {side: dataset.rows[side] for side in ("authors", "papers")}
    papers = summary["papers"]
    titled = sum(pc.count(some["title"]).as_py() for some in files.read_pieces(dataset.tables["papers"], ["title"]))
    untitled = f", {papers - titled:,} of them without a title" if 0 < titled < papers else ""
    log.info("%s authors, %s papers%s.", f"{summary['authors']:,}", f"{papers:,}", untitled)
    if any(source.kind == BIBLIOGRAPHY for source in dataset.sources):
        _describe_records(files, dataset)
        _describe_authors(files, dataset)
        _describe_omissions(files, dataset)
        _warn_of_missing_references(dataset)
    _describe_attributes(files, dataset)
    _warn_of_records_without_attributes(dataset)
    for relation, counted in tally(files, dataset).items():
        rows, repeats = counted.rows, counted.rows - counted.distinct
        summary[relation] = {"rows": rows, "distinct": counted.distinct, "repeats": repeats, "loops": counted.loops}
        _describe_relation(dataset, relation, counted)
    if "coauthors" in dataset.derived:
        teams = pc.value_counts(files.read_table(dataset.tables["wrote"], ["paper"])["paper"]).field("counts")
        if huge := pc.sum(pc.greater(teams, MAX_TEAM)).as_py():
            log.info("%s paper(s) have over %d authors, and make no co-authors.", f"{huge:,}", MAX_TEAM)
    if "content" in dataset.rows:
        summary["content"] = dataset.rows["content"]
        log.info("content: vectors for %s papers.", f"{summary['content']:,}")
    return summary


def _warn_of_records_without_attributes(dataset: Dataset) -> None:
    """citehop 0.1.0 dropped them, so a filter or a path would silently pass over its papers."""
    records = [source for source in dataset.sources if source.kind == BIBLIOGRAPHY]
    bare = [source for source in records if source.reader_version == 1]
    if bare and any("paper_attributes" in source.tables for source in records):
        log.warning(
            "The papers of %s have no venues or other attributes, since citehop 0.1.0 read them. Ingest them again.",
            ", ".join(source_names(bare)[:_NAMED]),
        )


def _describe_attributes(files: Files, dataset: Dataset) -> None:
    """With their types, since one stray word makes a column of numbers text."""
    for table in ("authors", "papers"):
        schema = pq.read_schema(files.root / dataset.tables[table])
        own = set(SOURCE_TABLES[table].names) - {"record"}
        shown = [f"{field.name} ({_TYPES.get(field.type, 'list')})" for field in schema if field.name not in own]
        if shown:
            log.info("Attributes of the %s: %s.", table, first_few(shown, _ATTRIBUTES_NAMED))


def _describe_records(files: Files, dataset: Dataset) -> None:
    papers = pa.concat_tables(files.read_pieces(dataset.tables["papers"], ["paper", "title", "year"]))
    is_record = pc.or_(papers["title"].is_valid(), papers["year"].is_valid())
    if "wrote" in dataset.tables:
        written = files.read_table(dataset.tables["wrote"], ["paper"])["paper"]
        is_record = pc.or_(is_record, pc.is_in(papers["paper"], pc.unique(written)))
    # A source of format 1 does not say how many it has.
    counts = [source.rows for source in dataset.sources if source.kind == BIBLIOGRAPHY]
    read = pc.sum(is_record).as_py() if None in counts else sum(filter(None, counts))
    if "cites" not in dataset.tables:
        log.info("%s records were read, with no references.", f"{read:,}")
        return
    records, references = papers["paper"].filter(is_record).combine_chunks(), dataset.rows["cites"]
    pieces = files.read_pieces(dataset.tables["cites"], ["cited"], max(PIECE_ROWS, len(records)))
    within = sum(pc.sum(pc.is_in(piece["cited"], records)).as_py() for piece in pieces)
    log.info(
        "%s records were read. %s of their %s references (%.0f%%) lead to a record%s.",
        f"{read:,}",
        f"{within:,}",
        f"{references:,}",
        100 * within / references,
        ", and the others to papers outside the data" if within < references else "",
    )


def _warn_of_missing_references(dataset: Dataset) -> None:
    """Some exports never have references. Others have them only if they were asked for, which is easily forgotten."""
    bare = [
        name
        for name, source in zip(source_names(dataset.sources), dataset.sources, strict=True)
        if source.kind == BIBLIOGRAPHY and "wrote" in source.tables and "cites" not in source.tables
    ]
    has_edge_lists = any(s.kind != BIBLIOGRAPHY and s.tables.keys() & {"reads", "cites"} for s in dataset.sources)
    if not bare or has_edge_lists:
        return
    result = "" if "reads" in dataset.tables else " Lists and audiences will rest on text and co-authors alone."
    log.warning(
        "There are authors but no references in %s.%s If there should be, name their column with "
        "--references-column, or export again: from Scopus as CSV with references, from Web of Science with cited "
        "references (CR), from OpenAlex as JSON with referenced_works. Or add edge lists with --cites or --reads.",
        first_few(bare, _NAMED),
        result,
    )


def _describe_authors(files: Files, dataset: Dataset) -> None:
    authors = files.read_table(dataset.tables["authors"], ["author", "name"])
    by_name = pc.sum(pc.equal(*(pc.utf8_lower(column.cast(pa.string())) for column in authors.columns))).as_py() or 0
    if 0 < by_name < pc.count(authors["name"]).as_py():
        log.info("%s of the authors have no id, and are known by name, so namesakes are joined.", f"{by_name:,}")


def _describe_omissions(files: Files, dataset: Dataset) -> None:
    counts: Counter[str] = Counter()
    for part in filter(files.is_intact, dataset.source_files("omissions")):
        counts.update({row["what"]: row["count"] for row in files.read_table(part).to_pylist()})
    if counts:
        log.info("Left out: %s.", "; ".join(f"{count:,} {what}" for what, count in counts.most_common()))


def _describe_relation(dataset: Dataset, relation: str, counted: Tally) -> None:
    size = f"{counted.distinct:,} edges"
    how = f"{counted.rows - counted.events:,} repeated rows collapsed"
    if given := dataset.rows.get(given_table(relation)):
        how = f"derived, and {given:,} given"
    elif relation in dataset.derived:
        how = "derived"
    elif counted.events > counted.distinct:
        size = f"{counted.events:,} events of {counted.distinct:,} pairs"
    loops = f"; {counted.loops:,} self-loops, which features ignore" if counted.loops else ""
    log.info("%s: %s (%s%s).", relation, size, how, loops)
