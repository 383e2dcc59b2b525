"""References that name a journal and no title, as physics and chemistry write them."""

import csv
import io
import json

HEADER = ("EID", "Authors", "Title", "Year", "Volume", "Page start", "References")


def scopus(records, texts):
    rows = [*records, *((f"C{i}", "Reader R.", f"Citing {i}", 2020, "", "", text) for i, text in enumerate(texts))]
    table = io.StringIO()
    csv.writer(table).writerows([HEADER, *rows])
    return table.getvalue()


def cited(rows):
    return [paper for _, paper in rows("SELECT citing, cited FROM cites ORDER BY citing")]


def test_namesakes_in_one_journal_stay_apart(write, ingest):
    texts = [
        "Wang Y., Li X., Phys. Rev. B, 93, (2016)",
        "Wang Z., Li X., Phys. Rev. B, 93, (2016)",
        "Wang Y., Wu T., Phys. Rev. B, 93, (2016)",
        "Wang Y., Li X., Phys. Rev. B, 94, (2016)",
        "Wang Y., Li X., Sci. Rep., 93, (2016)",
        "Li X., Journal of Physics and Chemistry of Solids and Fluids, 7, pp. 10-19, (2018)",
        "Li X., Journal of Physics and Chemistry of Solids and Fluids, 7, pp. 50-59, (2018)",
        "Li, Q., (2018) Journal of Physics and Chemistry of Solids and Fluids, 7",
    ]
    assert cited(ingest(write("s.csv", scopus([], texts)))) == texts


def test_spellings_of_one_work_are_joined(write, ingest):
    texts = [
        "Wang Y., Li X., Phys. Rev. B, 93, (2016)",
        "Wang Y.; Li X.; Wu T., Physical Review B: Condensed Matter, 93, 4, (2016)",
        "Wang, Y.-H., Li, X., et al., (2016) Phys Rev B, 93",
    ]
    assert len(set(cited(ingest(write("s.csv", scopus([], texts)))))) == 1


def test_a_record_is_found_by_authors_year_and_volume(write, ingest):
    records = [
        ("A", "Wang, Yi; Li, Xu", "Spin in thin films", 2016, 93, "", ""),
        ("B", "Wang, Yi; Wu, Tao", "Spin in thick films", 2016, 93, "", ""),
        ("D", "Hale, Ed; Wu, Tao", "Spin in wires", 2016, 93, 40, ""),
    ]
    found = {
        "Wang Y., Li X., Phys. Rev. B, 93, (2016)": "A",
        "Wang, Y., Wu, T., (2016) Phys. Rev. B, 93, p. 54412": "B",
        "Hale E., Et al., Phys. Rev. B, 93, (2016)": "D",
        "Wang Y., Et al., Phys. Rev. B, 93, (2016)": None,  # it could be either
        "Wang Z., Li X., Phys. Rev. B, 93, (2016)": None,
        "Hale E., Wu T., Phys. Rev. B, 93, pp. 70-79, (2016)": None,
    }
    rows = ingest(write("s.csv", scopus(records, found)))
    assert cited(rows) == [paper or text for text, paper in found.items()]


def test_crossref_references_in_parts(write, ingest):
    journal = {"year": "2016", "journal-title": "Journal of Physics and Chemistry of Solids and Fluids"}
    references = [
        {"author": "Y Wang", "volume": "93", "first-page": "5", **journal},
        {"author": "Z Wang", "volume": "94", "first-page": "77", **journal},
        {"author": "O Old", "year": "1999"},
    ]
    work = {"DOI": "10.1000/a", "title": ["Spin"], "author": [{"family": "Hale"}], "reference": references}
    assert len(cited(ingest(write("c.json", json.dumps([work]))))) == 2
