import pytest

from citehop import jobs
from citehop.schemas.errors import InputError

WROTE = "SELECT title, year, author FROM wrote JOIN papers USING (paper) ORDER BY ALL"
MEDLINE = """
PMID- 11
DP  - 2018 Mar
TI  - Tides and
      pebbles
LID - 10.9999/x1 [doi]
FAU - Ada McQuill
AU  - McQuill A
FAU - Ben Marsh

PMID- 12
DP  - 2020
TI  - Eels
AU  - Ben Marsh
"""
ZOTERO = """Key,Item Type,Publication Year,Author,Title,DOI
K1,book,2018,Ada McQuill; Ben Marsh,Tides and pebbles,10.9999/x1
K2,book,2020,Ben Marsh,Eels,
"""
SPRINGER = """Item Title,Item DOI,Authors,Publication Year,Content Type
Tides and pebbles,10.9999/x1,Ada McQuillBen Marsh,2018,Article
Eels,10.9999/x2,Ben Marsh,2020,Article
"""
PUBMED = """PMID,Title,Authors,Citation,First Author,Publication Year,DOI
11,Tides and pebbles,"Ada McQuill, Ben Marsh.",Shore. 2018,Ada McQuill,2018,10.9999/x1
12,Eels,Ben Marsh.,Shore. 2020,Ben Marsh,2020,
"""
IEEE = """Document Title,Authors,Publication Year,DOI,Article Citation Count,Reference Count
Tides and pebbles,Ada McQuill; Ben Marsh,2018,10.9999/x1,3,21
Eels,Ben Marsh,2020,,,14
"""


@pytest.mark.parametrize("export", [MEDLINE, ZOTERO, SPRINGER, PUBMED, IEEE], ids=range(5))
def test_an_export_without_references_is_read_with_a_warning(write, ingest, caplog, export):
    rows = ingest(write("export.txt", export))
    tides = ("Tides and pebbles", 2018)
    assert rows(WROTE) == [("Eels", 2020, "Ben Marsh"), (*tides, "Ada McQuill"), (*tides, "Ben Marsh")]
    assert rows("SELECT doi FROM papers WHERE year = 2018") == [("10.9999/x1",)]
    assert "no references in export.txt. Lists and audiences will rest on text" in caplog.text


def test_a_batch_that_lacks_the_references_of_the_others_is_named(write, ingest, caplog):
    record = "FN Web of Science\nVR 1.0\nPT J\nAU Cole, C\nTI {}\nPY 2001\n{}UT WOS:{}\nER\nEF\n"
    ingest(write("first.txt", record.format("Eels", "CR Ash B, 1990, MUD, V1, P2\n", 1)))
    assert not caplog.text
    ingest(write("second.txt", record.format("Kelp", "", 2)))
    assert "no references in second.txt. If" in caplog.text


@pytest.mark.parametrize("verb", ["topn", "rank", "train", "run", "ablate"])
def test_what_needs_reads_says_so(write, ingest, verb):
    ingest(write("library.csv", ZOTERO))
    with pytest.raises(InputError, match="needs reads, and the data has 2 papers by 2 authors but no references"):
        getattr(jobs, verb)(store=ingest.store)
