"""Which of the dataset's papers or authors each row of attributes describes, however its id is written."""

from collections.abc import Sequence

import pyarrow as pa

from citehop.featurestore.readers.citations import DOI_PREFIX
from citehop.featurestore.scratch import Connection, literal
from citehop.schemas.errors import InputError
from citehop.schemas.manifest import Source
from citehop.schemas.progress import log

_PREFIX = rf"^(?:{DOI_PREFIX}+|https?://(?:api\.)?openalex\.org/(?:works/|authors/)?)"
_MACROS = rf"""
CREATE OR REPLACE MACRO loose_id(id) AS regexp_replace(lower(id), {literal(_PREFIX)}, '');
CREATE OR REPLACE MACRO loose_name(name) AS trim(regexp_replace(strip_accents(lower(name)), '[^\pL\pN]+', ' ', 'g'));
"""
# What else may stand for an id, best first: the spelling of the row's id, and SQL for (that spelling, the id).
_OTHER_NAMES = {
    "author": [("loose_name", "SELECT name, author FROM authors UNION ALL SELECT id, id FROM author_ids")],
    "paper": [
        ("loose_id", "SELECT doi, paper FROM papers UNION ALL SELECT alias, paper FROM raw_aliases"),
        ("loose_name", "SELECT title, paper FROM papers"),
    ],
}


def match_rows(db: Connection, side: str, id_type: str, sources: Sequence[Source], held: Sequence[Source] = ()) -> None:
    """Make the view `{side}_rows`: those of `{side}_attributes` that describe an id of the dataset, under that id.

    A table of attributes that is not among the `held` sources must describe some.
    """
    table, ids = f"{side}_attributes", f"{side}_ids"
    if not any(source.kind == table for source in sources):
        db.execute(f"CREATE VIEW {side}_rows AS FROM {table} SEMI JOIN {ids} ON id = {side}")
        return
    _find_owners(db, side, id_type)
    # Where a table has a row for an id as it stands, another spelling is another's id: aB3 beside Ab3.
    respelt = (
        f"SELECT t.* REPLACE (owner AS {side}) FROM {table} t JOIN {side}_owners ON spelling = t.{side} "
        f"ANTI JOIN {table} exact ON exact.{side} = owner AND exact.batch = t.batch WHERE owner IS NOT NULL"
    )
    db.execute(f"CREATE VIEW {side}_rows AS FROM {table} SEMI JOIN {ids} ON id = {side} UNION ALL {respelt}")
    digests = {source.digest for source in held}
    for batch, source in enumerate(sources):
        if source.kind == table and source.tables and source.digest not in digests:
            _account_for(db, side, batch, source)


def unrecorded_papers(db: Connection, id_type: str) -> pa.Table:
    """The papers whose title, year or abstract comes from a table of attributes, and which only their edges bring."""
    recorded = " UNION ALL ".join(f"SELECT paper FROM {table}" for table in ("papers", "content", "words"))
    return db.sql(
        f"SELECT DISTINCT paper::{id_type} AS paper FROM paper_rows ANTI JOIN ({recorded}) USING (paper) "
        "WHERE title IS NOT NULL OR year IS NOT NULL OR abstract IS NOT NULL ORDER BY 1"
    ).to_arrow_table()


def _find_owners(db: Connection, side: str, id_type: str) -> None:
    """Make the table `{side}_owners`, from each spelling that is no id to the one id that it can stand for."""
    db.execute(_MACROS)
    db.execute(
        f"CREATE TABLE {side}_owners AS SELECT DISTINCT {side} AS spelling, NULL::TEXT AS owner "
        f"FROM {side}_attributes ANTI JOIN {side}_ids ON id = {side} WHERE NOT is_record"
    )
    own_ids = f"SELECT id, id FROM {side}_ids"
    # Among numbers, 007 is typed for 7.
    db.execute(r"CREATE OR REPLACE MACRO number(id) AS regexp_replace(id, '^0+(\d)', '\1')")
    for spell, names in [("number" if id_type == "BIGINT" else "loose_id", own_ids), *_OTHER_NAMES[side]]:
        if not db.execute(f"FROM {side}_owners WHERE owner IS NULL LIMIT 1").fetchall():
            return
        db.execute(
            f"UPDATE {side}_owners SET owner = target FROM ("
            f"  SELECT {spell}(name) AS key, min(named) AS target FROM ({names}) t(name, named) "
            f"  SEMI JOIN {side}_ids ON id = named WHERE key <> '' GROUP BY 1 HAVING min(named) = max(named)"
            f") WHERE owner IS NULL AND key = {spell}(spelling)"
        )


def _account_for(db: Connection, side: str, batch: int, source: Source) -> None:
    name = source.origin or "the table"
    counts = f"SELECT count(*), count(DISTINCT {side}) FROM {side}_rows WHERE batch = {batch}"
    [(matched, described)] = db.execute(counts).fetchall()
    if lost := (source.rows or 0) - matched:
        unmatched = f"FROM {side}_attributes ANTI JOIN {side}_rows USING (part, row_in_part) WHERE batch = {batch}"
        [(stranger,)] = db.execute(f"SELECT arg_min({side}, (part, row_in_part)) {unmatched}").fetchall()
        if not matched:
            [(known,)] = db.execute(f"SELECT min(id) FROM {side}_ids").fetchall()
            raise InputError(
                f"No row of {name} describes one of the data's {side}s. It has ids such as {stranger!r}, and the "
                f"data such as {known!r}. Name the column of ids with --{side}-column."
            )
        log.info(
            "%s of the %s rows of %s fit no single %s of the data, such as %r. They are kept until one arrives.",
            *(f"{lost:,}", f"{source.rows:,}", name, side, stranger),
        )
    if repeats := matched - described:
        log.info("%s of the rows of %s repeat an id. In each column, the last filled cell holds.", f"{repeats:,}", name)
