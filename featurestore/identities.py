"""Which spellings stand for one paper or one author. Only a dataset that holds a bibliography has such spellings."""

from citehop.featurestore.readers.works import DOI_PREFIX, DOI_START
from citehop.featurestore.scratch import Connection, literal
from citehop.schemas.errors import InputError

# `raw_NAME` is a source table as it was read, and `spelt_papers` every paper id in any of them.
_RENAMES = f"""
CREATE MACRO bare(id) AS regexp_extract(id, {literal(f"(?i)^{DOI_PREFIX}*({DOI_START}.+)$")}, 1);
CREATE MACRO folded(id) AS CASE WHEN contains(id, '/') THEN nullif(lower(bare(id)), '') END;

-- A DOI stands for the record that has it: best one with an id of its own, and then the earliest.
CREATE TABLE owners AS
SELECT doi, arg_min(id, (rank, batch, id)) AS owner, min(rank) < 2 AS is_record FROM (
    SELECT doi, paper AS id, (folded(paper) IS NOT NULL)::INT AS rank, batch FROM raw_papers WHERE doi IS NOT NULL
    UNION ALL SELECT folded(id), bare(id), 2, 0 FROM spelt_papers WHERE folded(id) IS NOT NULL
) GROUP BY doi;

-- An alias holds if it leads to one paper only, and never takes a DOI from a record or to a mere reference.
CREATE TABLE aliased AS
SELECT coalesce(folded(alias), alias) AS key, min(coalesce(target.owner, paper)) AS owner
FROM raw_aliases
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


def find_renames(db: Connection) -> set[str]:
    """Make the tables `paper_renames` and `author_renames` (spelling, canonical), and name the sides that have any."""
    if clash := db.execute(_CLASHES).fetchone():
        raise InputError(
            "The id {} is given to two papers, {} and {}. If it only numbers the rows of each file, "
            "name the DOI column with --paper-column.".format(*clash)
        )
    db.execute(_RENAMES)
    return {side for side in ("author", "paper") if db.execute(f"FROM {side}_renames LIMIT 1").fetchall()}
