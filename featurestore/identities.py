"""Which spellings stand for one paper or one author. Only a dataset that holds a bibliography has such spellings."""

import pyarrow as pa

from citehop.featurestore.readers.citations import DOI_PREFIX, DOI_START
from citehop.featurestore.scratch import Connection, literal
from citehop.schemas.errors import InputError

# `raw_NAME` is a source table as it was read, and `spelt_papers` every paper id in any of them.
_OWNERS = f"""
CREATE MACRO bare(id) AS regexp_extract(id, {literal(f"(?i)^{DOI_PREFIX}*({DOI_START}.+)$")}, 1);
CREATE MACRO folded(id) AS CASE WHEN contains(id, '/') THEN nullif(lower(bare(id)), '') END;

-- A DOI stands for the record that has it: best one with an id of its own, and then the earliest.
CREATE TABLE owners AS
SELECT doi, arg_min(id, (rank, batch, id)) AS owner, min(rank) < 2 AS is_record FROM (
    SELECT doi, paper AS id, (folded(paper) IS NOT NULL)::INT AS rank, batch FROM raw_papers WHERE doi IS NOT NULL
    UNION ALL SELECT folded(id), bare(id), 2, 0 FROM spelt_papers WHERE folded(id) IS NOT NULL
) GROUP BY doi;
"""
# A text that is a record's id, or for which an export names the paper, needs no matching.
_CITATIONS = """
SELECT DISTINCT ON (text) text, surname, year, title, locator, doi, volume, byline FROM raw_citations
ANTI JOIN raw_papers ON paper = text ANTI JOIN raw_aliases ON alias = text
"""
_RECORDS = """
SELECT DISTINCT coalesce(owner, p.paper) AS paper, title, year, p.doi, author, second_author, volume, locator
FROM raw_papers p
LEFT JOIN raw_records r USING (batch, record)
LEFT JOIN owners ON owners.doi = folded(p.paper)
"""
_RENAMES = """
-- An alias holds if it leads to one paper only, and never takes a DOI from a record or to a mere reference.
CREATE TABLE aliased AS
SELECT coalesce(folded(alias), alias) AS key, min(coalesce(target.owner, paper)) AS owner
FROM (SELECT alias, paper FROM raw_aliases UNION ALL FROM matched)
LEFT JOIN owners own ON own.doi = folded(alias)
LEFT JOIN owners target ON target.doi = folded(paper)
WHERE folded(alias) IS NULL OR (target.is_record AND NOT own.is_record)
GROUP BY 1 HAVING count(DISTINCT coalesce(target.owner, paper)) = 1;

CREATE TABLE paper_renames AS
SELECT id AS spelling, coalesce(aliased.owner, owners.owner) AS canonical
FROM (SELECT id, folded(id) AS doi FROM spelt_papers) spelt
LEFT JOIN owners ON owners.doi = spelt.doi
LEFT JOIN aliased ON key = coalesce(spelt.doi, id)
WHERE canonical <> spelling;

-- An author who is known by name alone is the same in any letter case.
CREATE TABLE author_renames AS
SELECT author AS spelling, first(author) OVER (
    PARTITION BY lower(author) ORDER BY author IN (upper(author), lower(author)), batch, author
) AS canonical
FROM (
    SELECT author, min(batch) AS batch FROM raw_authors WHERE author = name AND regexp_matches(name, '[ ,]') GROUP BY 1
)
QUALIFY canonical <> spelling;
"""
_CLASHES = """
SELECT paper, min(doi), max(doi) FROM raw_papers WHERE try_cast(paper AS BIGINT) IS NOT NULL
GROUP BY paper HAVING min(doi) <> max(doi) AND min(title) <> max(title) ORDER BY paper LIMIT 1
"""
# OpenAlex corrects a work by sending it again. Its dates say which copy is the latest, or else the order of reading.
_LATEST = """
WITH repeated AS (SELECT paper FROM raw_papers GROUP BY paper HAVING count(*) > 1),
copies AS (SELECT *, struct_pack(batch, record) AS copy FROM raw_records SEMI JOIN repeated USING (paper) WHERE {})
SELECT paper, max(batch) AS newest_batch,
    unnest(if(count(updated) = count(*), arg_max(copy, (updated, batch, record)), max(copy)))
FROM copies GROUP BY paper
"""
# By table, its column of the record's paper, and which copies replace its rows. An export may leave out a field.
_CORRECTED = {
    "wrote": ("paper", "replaces_authors"),
    "cites": ("citing", "replaces_references"),
    "papers": ("paper", "replaces_authors AND replaces_references"),
    "paper_attributes": ("paper", "replaces_authors AND replaces_references"),
}


def find_renames(db: Connection) -> set[str]:
    """Make the tables `paper_renames` and `author_renames` (spelling, canonical), and name the sides that have any."""
    if clash := db.execute(_CLASHES).fetchone():
        raise InputError(
            "The id {} is given to two papers, {} and {}. If it only numbers the rows of each file, "
            "name the DOI column with --paper-column.".format(*clash)
        )
    db.execute(_OWNERS)
    db.register("matched", _match(db))
    db.execute(_RENAMES)
    return {side for side in ("author", "paper") if db.execute(f"FROM {side}_renames LIMIT 1").fetchall()}


def without_outdated(db: Connection, table: str, rows: str) -> str:
    """SQL for the `rows` of a source table, less those from a copy of an OpenAlex work that a later copy corrects."""
    if table not in _CORRECTED:
        return rows
    column, condition = _CORRECTED[table]
    db.execute(f"CREATE TABLE latest_{table} AS {_LATEST.format(condition)}")
    if not db.execute(f"FROM latest_{table} LIMIT 1").fetchall():
        return rows
    # What a later source adds to the work stays.
    is_outdated = "t.is_record AND t.batch <= newest_batch AND (t.batch <> latest.batch OR t.record <> latest.record)"
    return f"SELECT t.* FROM ({rows}) t ANTI JOIN latest_{table} latest ON latest.paper = t.{column} AND {is_outdated}"


def _match(db: Connection) -> pa.Table:
    """Each reference in text, and the paper that it stands for."""
    citations = db.sql(_CITATIONS).to_arrow_table()
    if not len(citations):
        return pa.table({"alias": citations["text"], "paper": citations["text"]})
    from citehop.featurestore.matching import match_citations

    records = db.sql(_RECORDS).to_arrow_table()
    return pa.table({"alias": citations["text"], "paper": match_citations(citations, records)})
