import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.feature_extraction.text import TfidfVectorizer

import citehop
from citehop.jobs.cli import main
from citehop.schemas.errors import ConfigError, InputError, UnknownNodeError

COLUMNS = ["id", "title", "year", "authors", "institutions"]
LIBRARY = pd.DataFrame(
    [
        ("p1", "Tidal sorting of pebbles", 2010, "Quill, Ada; Marsh, Ben", None),
        ("p2", "Pebbles and gravel on tidal beaches", 2019, "Quill, Ada; Okoro, Chi", None),
        ("p3", "Gravel beaches in storms, and storms at sea", 2020, "Okoro, Chi", None),
        ("p4", "Lantern fish at sea", 2020, "Okoro, Chi", None),
        ("p5", "Tidal pools", 2018, "Okoro, Chi", None),
        ("p6", "Pebbles as tools", 2020, "Lund, Jo", "Dept. of Geology, Univ. of Bern"),
        ("p7", "Medieval bells", 2020, "Vance, Di", "Lund University"),
    ],
    columns=COLUMNS,
)
DRAFT = pd.DataFrame([("d", "Pebbles on tidal beaches", None, "Ada Quill", "University of Bern")], columns=COLUMNS)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    store = tmp_path_factory.mktemp("library") / "store"
    citehop.ingest(LIBRARY, store=store)
    return store


def bibliography(seed, *, random=False):
    """Six fields of ten authors. A paper has the words of its field, and cites within it unless that is `random`."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(720):
        field, year = number % 6, 2000 + number // 60
        earlier = np.arange(60 * max(year - 2003, 0), 60 * (year - 2000))
        earlier = earlier if random else earlier[earlier % 6 == field]
        title = " ".join(f"word{field}x{word}" for word in rng.choice(30, 6))
        authors = [f"a{field}{member}" for member in rng.choice(10, 2, replace=False)]
        rows.append((f"p{number}", title, year, authors, [f"p{cited}" for cited in rng.permutation(earlier)[:3]]))
    return pd.DataFrame(rows, columns=["id", "title", "year", "authors", "references"])


def forecast(papers, store, hidden=()):
    """The audiences of 2009's papers from what came before, with whether each author went on to cite the paper."""
    citehop.ingest(papers[papers.year < 2009].drop(columns=list(hidden)), store=store, text_model="none")
    table = citehop.audience(drafts=papers[papers.year == 2009], top=60, store=store, to="pandas")
    cited = papers.explode("authors").explode("references")
    true = set(zip(cited.references, cited.authors, strict=True))
    return table.assign(cites=[pair in true for pair in zip(table.paper, table.author, strict=True)])


def test_without_references_a_score_is_the_mean_of_the_three_closest_papers(library, caplog):
    drafts = pd.DataFrame({"id": ["x", "y"], "title": ["Tidal pebbles, tidal storms", "Bells at sea"]})
    with caplog.at_level("INFO", "citehop"):
        table = citehop.audience(drafts=drafts, top=100, store=library, to="pandas")
    assert "rest on text and co-authors" in caplog.text
    tfidf = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit(LIBRARY.title)
    cosines = (tfidf.transform(drafts.title) @ tfidf.transform(LIBRARY.title).T).toarray()
    assert len(table) == 2 * 5
    for row in table.itertuples():
        own = cosines["xy".index(row.paper), LIBRARY.authors.str.contains(row.author)]
        assert row.score == pytest.approx(np.sort(own)[-3:].sum() / 3, abs=1e-6)
    assert table.reason[0] == "wrote “Pebbles and gravel on tidal beaches” and 2 more, close in text"


def test_without_references_a_reading_list_rests_on_text_and_says_so(library, caplog):
    with caplog.at_level("INFO", "citehop"):
        table = citehop.recommend("Lund, Jo", top=2, store=library, to="pandas")
    assert set(table.paper) == {"p1", "p2"}  # the others on pebbles
    assert "lists rest on text and co-authors" in caplog.text
    vectors = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(LIBRARY.title).toarray()
    assert list(table.score) == pytest.approx(vectors[:2] @ vectors[5] / 3)
    lists = citehop.recommend(["Marsh, Ben", "Nobody"], allow_unknown=True, since=2019, top=1, store=library)
    assert (lists["paper"][0].as_py(), lists["reason"][0].as_py()) == ("p2", "written by 1 co-author")
    assert len(lists) == 2
    assert lists["reason"][1].as_py() == "no history"


def test_without_references_no_reason_counts_readers(library):
    liked = citehop.recommend(like=["p6"], store=library, to="pandas").set_index("paper").reason
    assert set(liked[["p1", "p2"]]) == {"close in content to your papers"}
    cited = citehop.recommend(drafts=DRAFT, store=library, to="pandas").reason
    assert not pd.concat([liked, cited]).str.contains("reader|citation").any()


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({}, {"Marsh, Ben", "Okoro, Chi", "Lund, Jo", "Vance, Di"}),
        ({"conflicts": True}, {"Marsh, Ben", "Vance, Di"}),
        ({"conflict_years": 11}, {"Vance, Di"}),
        ({"pool": ["Di Vance", "quill, ada", "Lund, Jo", "Nobody"]}, {"Lund, Jo", "Vance, Di"}),
    ],
)
def test_own_authors_conflicts_and_those_outside_the_pool_are_left_out(library, options, left):
    assert set(citehop.audience(drafts=DRAFT, store=library, to="pandas", **options).author) == left


@pytest.mark.parametrize("placeholder", ["-", "N/A", "Unknown"])
def test_a_placeholder_for_an_institution_makes_no_colleagues(tmp_path, placeholder):
    citehop.ingest(LIBRARY.fillna({"institutions": placeholder}), store=tmp_path / "store")
    table = citehop.audience(drafts=DRAFT, conflicts=True, store=tmp_path / "store", to="pandas")
    assert set(table.author) == {"Marsh, Ben", "Vance, Di"}


@pytest.mark.parametrize("column", ["institutions", "Institution", "affiliation"])
def test_a_table_of_authors_makes_colleagues(tmp_path, column):
    people = pd.DataFrame({"author": ["Quill, Ada", "Vance, Di"], column: "University of Bern"})
    citehop.ingest(LIBRARY.drop(columns="institutions"), authors=people, store=tmp_path / "store")
    table = citehop.audience(drafts=DRAFT, conflicts=True, store=tmp_path / "store", to="pandas")
    assert set(table.author) == {"Marsh, Ben", "Lund, Jo"}


def test_one_person_under_two_names_is_left_out_under_both(tmp_path):
    again = [("p8", "Pebbles again", 2001, "Quill, A.", None), ("p9", "Bells", 2001, "Okoro, C.", None)]
    citehop.ingest(pd.concat([LIBRARY, pd.DataFrame(again, columns=COLUMNS)]), store=tmp_path / "store")
    finder = citehop.audience_finder(store=tmp_path / "store")
    assert set(finder.audience("p1").author) == {"Okoro, Chi", "Okoro, C.", "Lund, Jo", "Vance, Di"}
    assert set(finder.audience(drafts=DRAFT, conflicts=True).author) == {"Marsh, Ben", "Vance, Di"}


def test_the_authors_of_any_copy_of_a_paper_are_left_out(tmp_path):
    abstract = "Waves sort stones by size, shape and density. We tracked tagged clasts through winter storms in Dorset."
    papers = LIBRARY.assign(abstract=[abstract, *[None] * 6])
    papers.loc[7] = ("p8", "PEBBLES AS TOOLS.", 2019, "Vance, Di", None, None)
    citehop.ingest(papers, store=tmp_path / "store")
    finder, everybody = citehop.audience_finder(store=tmp_path / "store"), set(papers.authors.str.split("; ").explode())

    def left_out(**draft):
        return everybody - set(finder.audience(drafts=pd.DataFrame([{"id": "d", **draft}])).author)

    assert left_out(title="How beaches grade pebbles", abstract=abstract) == {"Quill, Ada", "Marsh, Ben"}
    assert left_out(title="How beaches grade pebbles") == set()
    assert left_out(title="Pebbles as tools") == {"Lund, Jo", "Vance, Di"}
    assert left_out(title="Lantern fish at sea", authors="Jo Lund") == {"Lund, Jo", "Okoro, Chi"}
    assert everybody - set(finder.audience("p6").author) == {"Lund, Jo", "Vance, Di"}


@pytest.mark.parametrize("pool", [None, ["Marsh, Ben", "Okoro, Chi", "Lund, Jo"]])
def test_a_filter_leaves_the_next_best_authors(library, tmp_path, pool):
    finder, drafts = citehop.audience_finder(store=library), pd.concat([DRAFT, DRAFT.assign(id="e")])

    def best(*papers, **options):
        return list(finder.audience(papers, 1, drafts=None if papers else drafts, pool=pool, **options).author)

    assert best() == ["Okoro, Chi"] * 2
    assert best(where="name < 'N'") == best(exclude=["Chi Okoro"]) == ["Marsh, Ben"] * 2
    assert best(where={"name": "Nobody"}) == []
    for header in ("submission,reviewer", "paper,who"):
        (tmp_path / "declared.csv").write_text(f"{header}\ne,Chi Okoro\nlast year's,Ben Marsh\n")
        assert best(exclude=tmp_path / "declared.csv") == ["Okoro, Chi", "Marsh, Ben"]
    assert best("p1", "p6", exclude=[("Okoro, Chi", "p1")]) == ["Lund, Jo", best("p6")[0]]


def test_a_member_whom_the_data_spells_otherwise_is_named_with_a_suggestion(library, caplog):
    assert len(citehop.audience(drafts=DRAFT, pool=["Jo Lund", "Diana Vance"], store=library)) == 1
    assert "who get no score: 'Diana Vance' (perhaps 'Vance, Di')." in caplog.text


@pytest.mark.parametrize(
    "pool",
    [
        "Lund, Jo\nVance, Di\n",
        'Reviewer\n"Lund, Jo"\n\nDi Vance\n',
        'email;name\nj@x;"Lund, Jo"\nd@x;"Vance, Di"\n',
        "id,First Name,Last Name,email\n1,Jo,Lund,j@x\n2,Di,Vance,d@x\n",
        "first,last\nJo,Lund\nDi,Vance\n",
    ],
)
def test_the_command_answers_the_drafts_that_it_can_and_names_the_others(library, tmp_path, pool):
    (tmp_path / "pool.csv").write_text(pool)
    (tmp_path / "drafts.csv").write_text("id,title\nodd,Zzyzx\nd,Pebbles\n")
    files = [f"--{name}={tmp_path / name}.csv" for name in ("pool", "drafts", "out")]
    done = CliRunner().invoke(main, ["audience", *files, "--store", str(library)])
    assert done.exit_code == 0
    assert "No audience for 1 draft with no known word, author, reference or reader: 'odd'" in done.stderr
    assert pd.read_csv(tmp_path / "out.csv").iloc[:, :3].to_numpy().tolist() == [
        ["d", 1, "Lund, Jo"],
        ["d", 2, "Vance, Di"],
    ]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({}, ConfigError),
        ({"papers": "p1", "drafts": DRAFT}, ConfigError),
        ({"papers": "p9"}, UnknownNodeError),
        ({"papers": "p1", "top": 0}, ConfigError),
        ({"papers": "p1", "pool": ["Nobody"]}, InputError),
    ],
)
def test_a_bad_request_is_refused(library, options, error):
    with pytest.raises(error):
        citehop.audience(store=library, **options)


def test_scores_are_the_chances_of_a_later_citation(tmp_path):
    papers = bibliography(0)
    table = forecast(papers, tmp_path / "store")
    likely = table[table["rank"] <= 8]
    assert likely.cites.sum() > 0.95 * table.cites.sum()
    assert 2 / 3 < likely.score.mean() / likely.cites.mean() < 3 / 2

    # The model is kept, and a score does not depend on who else is ranked.
    finder = citehop.audience_finder(store=tmp_path / "store")
    assert finder.model.version == 1
    alone = finder.audience(drafts=papers[papers.id == table.paper[3]], pool=[table.author[3]])
    assert list(alone.score) == pytest.approx([table.score[3]], rel=1e-9)
    with pytest.raises(ConfigError, match="ranks authors"):
        citehop.explain("a00", "p0", model="audience", store=tmp_path / "store")


@pytest.mark.parametrize("hidden", [[], ["year"]])
def test_random_citations_are_not_foreseen(tmp_path, hidden):
    table = forecast(bibliography(1, random=True), tmp_path / "store", hidden)
    likely = table[table["rank"] <= 15]
    assert likely.cites.mean() < 1.5 * table.cites.mean()
    assert likely.score.mean() < 1.7 * table.cites.mean()  # a leak in training would make it confident


def test_an_edge_list_gives_those_who_read_alike_and_have_not_read_it(tmp_path):
    rng = np.random.default_rng(0)
    reads = [(reader, 30 * (reader % 4) + paper) for reader in range(120) for paper in rng.choice(30, 12, False)]
    citehop.ingest(reads=pd.DataFrame(reads, columns=["author", "paper"]), store=tmp_path / "store")
    finder, readers = citehop.audience_finder(store=tmp_path / "store"), {r for r, p in reads if p == 31}
    table = finder.audience(31)
    assert set(table.author % 4) == {1}
    assert readers.isdisjoint(table.author)
    assert not table.reason.str.contains("cite").any()
    assert set(finder.audience(31, top=len(readers), keep_readers=True).author) == readers
