"""Which work each reference in text stands for: a record of the dataset, or a work that other references describe too.

## References in text

References may be written out, in any citation style. They are matched against all that the store holds, so one file or
five, in any order, give the same graph. The first rule that fits decides:

1. A reference with a record's DOI is that record.
2. So is one that holds a record's title, after the same first surname and with the same year. Case, accents and
   punctuation do not count. The title may have one typo from 8 letters on, two from 16, three from 48 and four from 80,
   but its numbers must agree. The year may be one off if the reference has the record's volume and page, or none.
3. The others are joined with each other, and with records, where they agree in DOI, or in surname, year and either
   title or volume and first page. Such a work's id is its DOI, or else the text of one reference, which may change when
   more arrive.
4. A reference with neither title nor page is known by its first two authors, year and volume, unless two records fit.

A fragment with neither a title nor a DOI, such as `(2019)` or a bare link, is left out and counted. If 20 or more make
up three quarters of a file's references, the ingest stops.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.engine.threads import map_in_threads
from citehop.featurestore.matching.joining import join_works
from citehop.featurestore.matching.likeness import NONE, column_of
from citehop.featurestore.matching.titles import TitleIndex
from citehop.featurestore.readers.citations import even_batches, surnames, unaccented
from citehop.schemas.progress import progress


def match_citations(citations: pa.Table, records: pa.Table) -> pa.Array:
    """The paper of each row of `citations`: a record's id, else a DOI, else the text of one of the work's references.

    `citations` is what `parse_citations` gives, and `records` has paper, title, year, doi, and the columns of the
    source table `records` that say how it is cited.
    """
    return Matcher(records).match(citations)


class Matcher:
    """`match_citations` for many requests against the same records."""

    def __init__(self, records: pa.Table) -> None:
        records = records.sort_by([(name, "ascending") for name in ("paper", "title", "year")]).combine_chunks()
        self._records = records.append_column("surname", surnames(unaccented(column_of(records, "author"))))
        self._titles = TitleIndex(self._records)

    def match(self, citations: pa.Table) -> pa.Array:
        records, citations = self._records, citations.combine_chunks()
        by_doi = pc.index_in(citations["doi"], column_of(records, "doi"), skip_nulls=True)
        record = by_doi.fill_null(NONE).to_numpy().copy()
        rows = np.flatnonzero(record == NONE)
        batches = even_batches(len(rows))
        found = map_in_threads(lambda some: self._titles.search(citations.take(rows[some])), batches)
        record[rows] = np.concatenate(list(progress(found, "match references", len(batches), "batches")))
        is_open = record == NONE
        papers = column_of(records, "paper").take(pa.array(record, mask=is_open))
        return pc.replace_with_mask(papers, pa.array(is_open), join_works(citations.filter(is_open), records))
