"""References that name a journal and no title, as in physics and chemistry: `Hale E., Irwin F., Phys. Rev. B, 93`.

Where articles are numbered, Scopus gives no page either. Authors, year and volume are then all that is known.
"""

import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.matching.likeness import agreement, column_of
from citehop.featurestore.readers.citations import bylines, unaccented


def untitled_keys(citations: pa.Table) -> pa.Array:
    """Equal for references to one such work, and null for references with a title."""
    journal = pc.utf8_slice_codeunits(column_of(citations, "title"), 0, 1)  # it may be abbreviated
    place = column_of(citations, "locator").fill_null("")
    return pc.binary_join_element_wise(_keys(citations, column_of(citations, "byline")), journal, place, "|")


def records_by_byline(citations: pa.Table, records: pa.Table) -> pa.Array:
    """The one record with each reference's authors, year and volume, unless their pages differ. Else null."""
    records = records.filter(pc.is_in(records["volume"], column_of(citations, "volume"), skip_nulls=True))
    first, second = (unaccented(column_of(records, name)) for name in ("author", "second_author"))
    # A reference may name only the first author.
    spellings = [bylines(first, second), bylines(first, pa.nulls(len(records), pa.string()))]
    keyed = pa.concat_tables(records.append_column("key", _keys(records, byline)) for byline in spellings)
    keyed = keyed.group_by("key").aggregate([("paper", "min"), ("paper", "max"), ("locator", "min")])
    keyed = keyed.filter(pc.equal(keyed["paper_min"], keyed["paper_max"]))
    wanted = _keys(citations, column_of(citations, "byline"))
    found = keyed.take(pc.index_in(wanted, column_of(keyed, "key"), skip_nulls=True))
    is_elsewhere = agreement(column_of(citations, "locator"), column_of(found, "locator_min")) < 0
    return pc.if_else(is_elsewhere, None, column_of(found, "paper_min"))


def _keys(works: pa.Table, byline: pa.Array) -> pa.Array:
    year = column_of(works, "year").cast(pa.string())
    return pc.binary_join_element_wise(column_of(works, "surname"), byline, year, column_of(works, "volume"), "|")
