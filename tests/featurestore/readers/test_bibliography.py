import pandas as pd
import pytest

from citehop.featurestore import derived, files
from citehop.featurestore.readers.lists import find_separator, split_cell
from citehop.schemas.errors import InputError

OLD_DOI = "10.1002/(SICI)1234(1996)7:1<50::AID-X1>3.0.CO;2-#"
TABLE = f"""Year,Paper Title,Paper DOI,Abstract,Author Names,Author IDs,Deduped author names,References
2001,First,{OLD_DOI},,"Alpha, A","11","Alpha, A.",
2002,Second,https://doi.org/10.1000/Two,"Two lines

# and a hash","Alpha, A.;Beta, B.",11;,"Alpha, A.;Beta, B.",doi:{OLD_DOI.lower()};10.1000/outside
2003,Third,10.1000/three,,"Gamma, C.",,"Gamma, C.",10.1000/TWO; 10.1000/OUTSIDE
"""


def test_a_table_gives_every_relation(write, ingest):
    rows = ingest(write("papers.csv", TABLE))
    assert rows("SELECT paper, title, year, doi FROM papers") == [
        ("10.1000/OUTSIDE", None, None, None),
        ("10.1000/Two", "Second", 2002, "10.1000/two"),
        ("10.1000/three", "Third", 2003, "10.1000/three"),
        (OLD_DOI, "First", 2001, OLD_DOI.lower()),
    ]
    assert rows("SELECT abstract FROM papers WHERE year = 2002") == [("Two lines\n\n# and a hash",)]
    assert rows("SELECT author, paper FROM reads") == [
        ("Alpha, A.", "10.1000/OUTSIDE"),
        ("Alpha, A.", OLD_DOI),
        ("Beta, B.", "10.1000/OUTSIDE"),
        ("Beta, B.", OLD_DOI),
        ("Gamma, C.", "10.1000/OUTSIDE"),
        ("Gamma, C.", "10.1000/Two"),
    ]
    assert rows("SELECT author, coauthor FROM coauthors") == [("Alpha, A.", "Beta, B.")]
    assert rows("SELECT DISTINCT time FROM cites ORDER BY 1") == [(2002,), (2003,)]


def test_the_mapping_is_printed_and_an_option_overrides_it(write, cli, tmp_path):
    path, store = write("papers.csv", TABLE), tmp_path / "store"
    assert "names ← Deduped author names" in cli("ingest", path, "--store", store, "--text-model", "none").stderr
    assert "names ← Author Names" in cli("ingest", path, "--store", store, "--author-column", "author names").stderr
    assert "Alpha, A\n" in cli("sql", "SELECT author FROM authors", "--store", store).stdout


def test_filled_ids_beat_names_and_tell_namesakes_apart(write, ingest):
    rows = ingest(write("p.csv", "id,authors,author ids,references\n1,Alpha A;Beta B,7;8,2\n2,Alpha A,9,\n"))
    assert rows("FROM authors") == [(7, "Alpha A"), (8, "Beta B"), (9, "Alpha A")]


def test_a_later_batch_goes_by_the_same_columns(write, ingest):
    header = "id,authors,author ids,references\n"
    ingest(write("a.csv", header + "1,Alpha A;Beta B,;,2\n"))
    rows = ingest(write("b.csv", header + "2,ALPHA A,7,3\n"))
    assert rows("SELECT author, paper FROM wrote") == [("Alpha A", 1), ("Alpha A", 2), ("Beta B", 1)]


def test_the_columns_that_resolve_are_chosen(write, ingest):
    rows = ingest(write("p.csv", "id,key,authors,citations,refs\n1,k1,a1,2,k2\n2,k2,a2,1,\n"))
    assert rows("SELECT citing, cited FROM cites") == [("k1", "k2")]


def test_records_of_one_id_are_united(write, ingest):
    rows = ingest(write("p.csv", "id,authors,references\nW1,a1,W2\nW1,a2,W3\n"))
    assert rows("SELECT author, paper FROM reads") == [("a1", "W2"), ("a1", "W3"), ("a2", "W2"), ("a2", "W3")]


def test_citations_beside_references_point_the_other_way(write, ingest):
    rows = ingest(write("p.csv", "id,authors,references,citations\nP1,a1,X,P2;P3\nP2,a2,P1,\nP3,a3,,\n"))
    assert rows("SELECT citing, cited FROM cites") == [("P1", "X"), ("P2", "P1")]


def test_references_by_doi_find_papers_with_other_ids(write, ingest):
    rows = ingest(write("p.csv", "id,doi,authors,references\nP1,10.1000/A,a1,\nP2,10.1000/b,a2,10.1000/a\n"))
    assert rows("SELECT citing, cited FROM cites") == [("P2", "P1")]


def test_a_table_of_papers_describes_an_edge_list(write, ingest):
    rows = ingest(write("p.csv", "id,year\n2,2000\n"), write("r.csv", "user,paper,title\n1,2,Two\n"))
    assert rows("SELECT author, paper, year FROM reads JOIN papers USING (paper)") == [(1, 2, 2000)]


def test_frames_and_parquet_may_hold_real_lists(write, ingest):
    frame = pd.DataFrame({"id": [1, 2], "year": [2000, None], "authors": [["a1"], ["a2"]], "references": [[], [1]]})
    for source in (frame, write("p.parquet", frame.to_parquet()), write("p.csv", frame.to_csv())):
        rows = ingest(source, replace=True)
        assert rows("SELECT author, paper FROM reads") == [("a2", 1)]
        assert rows("SELECT year FROM papers") == [(2000,), (None,)]


def test_reads_are_stored_alike_however_they_are_cut_into_pieces(write, ingest, monkeypatch):
    monkeypatch.setattr(files, "ROW_GROUP_ROWS", 4)
    table = write(
        "p.csv", "id,authors,references\n" + "".join(f"{i},a{i % 7};a{i % 3},{i + 1};{2 * i}\n" for i in range(20))
    )
    given = write("r.csv", "author,paper\na0,1\na4,99\nz1,5\n")
    expected = {(f"a{a}", cited) for i in range(20) for a in (i % 7, i % 3) for cited in (i + 1, 2 * i) if cited != i}
    stored = set()
    for rows in (5, 1000):
        monkeypatch.setattr(derived, "PIECE_ROWS", rows)
        ingest(write("other.csv", "1,2\n"), replace=True)
        found = ingest(table, reads=given, replace=True)("SELECT author, paper FROM reads")
        assert found == sorted(expected | {("a4", 99), ("z1", 5)})
        stored.add(ingest.store.manifest.dataset.tables["reads"])
    assert len(stored) == 1


def test_a_huge_team_reads_but_makes_no_coauthors(write, ingest):
    team = ";".join(f"Member number {i:030}" for i in range(5000))
    rows = ingest(write("p.csv", f'id,authors,references\n1,"{team}",2\n2,a1;a2,\n'))
    assert rows("SELECT (SELECT count(*) FROM reads), (SELECT count(*) FROM coauthors)") == [(5000, 1)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,paper id,authors,references\n1,2,a1,2\n2,1,a2,1\n", 'fit the paper equally well.*columns=."paper'),
        ("id,authors,authors,references\n1,a1,a2,2\n", "two columns are named 'authors'"),
        ("author,name\n1,Alpha\n", "the column 'name' does not look like the paper"),
        ("title,authors,references\nOne,a1,2\n", "no column holds the papers' ids"),
        ("id,year,authors,references\n1,2000,a1,2\n2,99,a2,\n", "line 3: the year '99'"),
        ("id,authors,references\n1,a1,2\n,a2,1\n", "line 3: the row has no id"),
        ("id,authors,references\n1,a1,2.1E+11\n", "line 2: .* rounded by a spreadsheet"),
        ("id,doi,title,authors,refs\n1,10.1/a,One,a1,10.1/b\n1,10.1/b,Two,a1,\n", "id 1 is given to two papers"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(write, ingest, table, message):
    with pytest.raises(InputError, match=message):
        ingest(write("p.csv", table))


@pytest.mark.parametrize(
    ("cell", "names", "entries"),
    [
        ("Alpha, A.", True, ["Alpha, A."]),
        ("Alpha, Ann", True, ["Alpha, Ann"]),
        ("Alpha, A.; Beta, B.C.", True, ["Alpha, A.", "Beta, B.C."]),
        ("Alpha, A., Beta, B.C.", True, ["Alpha, A.", "Beta, B.C."]),
        ("Alpha A., Beta B.", True, ["Alpha A.", "Beta B."]),
        ("Alpha, Ann and Beta, Bo", True, ["Alpha, Ann", "Beta, Bo"]),
        ("Ann Alpha, Bo Beta, and Cy Gamma", True, ["Ann Alpha", "Bo Beta", "Cy Gamma"]),
        ("""['Alpha, A.', "O'Beta, B."]""", True, ["Alpha, A.", "O'Beta, B."]),
        ("[1, 2]", False, ["1", "2"]),
        ("W1 W2", False, ["W1", "W2"]),
        ("W1|W2", False, ["W1", "W2"]),
        ("10.1000/a;b<c>#;doi:10.1000/d,e", False, ["10.1000/a;b<c>#", "doi:10.1000/d,e"]),
        (f"W1;{OLD_DOI}", False, ["W1", OLD_DOI]),
    ],
)
def test_list_cells(cell, names, entries):
    assert split_cell(cell, find_separator([cell], names=names)) == entries


def test_vispub_against_pandas(public_data, ingest):
    path = public_data / "vispub" / "papers.csv"
    table = pd.read_csv(path)
    table = table.assign(author=table["Deduped author names"].str.split(";"), paper=table["References"].str.split(";"))
    pairs = table.explode("author").explode("paper").dropna(subset="paper")
    expected = {(" ".join(a.lower().split()), p.lower()) for a, p in zip(pairs["author"], pairs["paper"], strict=True)}
    assert set(ingest(path)("SELECT lower(author), lower(paper) FROM reads")) == expected
