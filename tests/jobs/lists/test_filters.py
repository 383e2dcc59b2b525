import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.models import retrieval
from citehop.schemas.errors import CitehopError, InputError

QUICK = {"lists": 40, "candidates": 30, "trees": 10, "threads": 1}
ANN, BO = "Writer3, A.", "Writer4, A."
FIRST_DAY = pd.Timestamp("2024-01-01")


@pytest.fixture(scope="module")
def papers(scholarly):
    numbers = np.arange(scholarly.n_papers)
    table = pd.DataFrame({"id": [f"10.1000/P{n}" for n in numbers], "year": scholarly.year})
    wrote, cites = (pd.DataFrame(edges, columns=["from", "to"]) for edges in (scholarly.wrote, scholarly.cites))
    table["authors"] = wrote.groupby("to")["from"].agg(lambda team: "; ".join(f"Writer{n}, A." for n in team))
    table["references"] = cites.groupby("from")["to"].agg(lambda cited: "; ".join(f"10.1000/P{n}" for n in cited))
    venues = np.where(numbers % 50 == 0, "RARE", np.where(numbers % 2, "Odd", ""))
    keywords = [f"k{n % 3}; k{n % 7}" for n in numbers]
    titles = [f"No {n} of {title}" for n, title in enumerate(scholarly.titles())]
    table["added"] = np.where(numbers % 2, "2024-01-02", "2024-01-01")
    return table.assign(title=titles, venue=venues, keywords=keywords, pages=numbers % 10).fillna("")


@pytest.fixture(scope="module")
def store(papers, tmp_path_factory):
    path = tmp_path_factory.mktemp("filters") / "store"
    jobs.ingest(papers, store=path)
    return Store(path)


@pytest.fixture(scope="module")
def loaded(store):
    return jobs.recommender(store=store, **QUICK)


def unread(store, author):
    known = "SELECT paper FROM reads WHERE author = $a UNION SELECT paper FROM wrote WHERE author = $a"
    return set(store.sql(f"SELECT paper FROM papers EXCEPT ({known})", {"a": author})["paper"])


@pytest.mark.parametrize(
    ("sql", "values", "kept"),
    [
        ("VENUE = 'RARE' -- few", {"venue": "RARE"}, lambda p: p.venue == "RARE"),
        ("pages > 7 AND pages <= 8;", {"pages": {"gt": 7, "lte": "8"}}, lambda p: p.pages == 8),
        ("list_has_any(keywords, ['k5', 'k6'])", {"keywords": ["k5", "k6"]}, lambda p: p.keywords.str.contains("[56]")),
        ("venue IS DISTINCT FROM 'Odd'", {"venue": {"not": "Odd"}}, lambda p: p.venue != "Odd"),
        ("venue IS NULL OR venue = 'RARE'", {"venue": np.array([np.nan, "RARE"], object)}, "venue != 'Odd'"),
        ("pages > 7.5 AND added < '2024-01-02'", {"pages": {"gt": 7.5}, "added": FIRST_DAY}, "pages == 8"),
        ("venue IS NULL AND pages = (SELECT max(pages) - 1 FROM papers)", {"venue": None, "pages": 8}, "pages == 8"),
    ],
)
def test_a_long_list_holds_exactly_the_unread_papers_that_pass(store, loaded, papers, sql, values, kept):
    passing = papers.query(kept) if isinstance(kept, str) else papers[kept(papers)]
    lists = loaded.recommend(ANN, 2000, where=sql)
    assert set(lists["paper"]) == set(passing["id"]) & unread(store, ANN)
    assert loaded.recommend(ANN, 2000, where=values).equals(lists)


def test_lists_stay_full_and_a_filter_that_keeps_all_changes_nothing(loaded, papers):
    rare = set(papers["id"][papers["venue"] == "RARE"])
    lists = loaded.recommend_all(top=5, where="venue = 'RARE'")
    assert set(lists["paper"]) <= rare and (lists.groupby("author").size() == 5).all()
    liked = loaded.like(papers["id"][900], top=10, where="venue = 'RARE'")
    assert len(liked) == 10 and set(liked["paper"]) <= rare
    assert loaded.recommend([ANN, BO], where="true", exclude=[]).equals(loaded.recommend([ANN, BO]))
    assert loaded.recommend(ANN, where="venue = 'None such'").empty


def test_comparing_content_with_the_allowed_papers_alone_finds_the_same(loaded, papers, monkeypatch):
    narrow = loaded.like(papers["id"][900], top=50, where="pages = 3")
    monkeypatch.setattr(retrieval, "_FEW_ALLOWED", 0)
    assert narrow.equals(loaded.like(papers["id"][900], top=50, where="pages = 3"))


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl"])
def test_yesterdays_lists_are_excluded_for_their_own_authors(cli, store, loaded, tmp_path, suffix):
    file, sent = tmp_path / f"sent.{suffix}", set(loaded.recommend(ANN, 4)["paper"])
    cli("recommend", ANN, "--top", 4, "--out", file, "--store", store.path)
    before = loaded.recommend([ANN, BO], 2000)
    after = jobs.recommend([ANN, BO], top=2000, exclude=file, store=store, to="pandas")
    lost = set(zip(before["author"], before["paper"], strict=True)) - set(after[["author", "paper"]].itertuples(False))
    assert len(sent) == 4 and lost == {(ANN, paper) for paper in sent}
    same = ("--exclude", file, "--out", file)
    assert "would overwrite" in cli("recommend", ANN, *same, "--store", store.path, status=2).output


@pytest.mark.parametrize(
    "text",
    ["{0}\n{1}\n", "DOI\nhttps://doi.org/{0}\n\ndoi:{1}\nnot/here\n", "{2}\n{3}\n", "id,why\n{0},old\n{1},dull\n"],
)
def test_a_file_of_papers_as_people_write_it(loaded, tmp_path, text):
    first = loaded.recommend(ANN, 2)
    (tmp_path / "seen.txt").write_text(text.format(*first["paper"].str.lower(), *first["title"]))
    lists = loaded.recommend(ANN, 5, exclude=tmp_path / "seen.txt")
    assert len(lists) == 5 and not set(lists["paper"]) & set(first["paper"])
    assert lists.equals(loaded.recommend(ANN, 5, exclude=first["paper"]))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("venu = 'Odd'", "named 'venu'.*venue"),
        ('venue = "Odd"', "single quotes"),
        ("venue =", "not understood"),
        ("pages", "not true or false"),
        ("pages > 'many'", "pages > 'many'.* fails"),
        ("true FROM papers", "more than one expression"),
        ("true), (false", "not understood"),
        ("true; COPY (SELECT 1) TO 'out.csv'", "The filter"),
        ("paper IN (FROM read_csv('list.csv'))", "reads no files"),
        ("paper IN (FROM 'list.csv')", "fails"),
        ({"venu": "Odd"}, "named 'venu'"),
        ({"pages": {"above": 1}}, "named 'above'"),
        ({"pages": 1.5}, "on pages has 1.5"),
    ],
)
def test_a_wrong_filter_is_named_and_nothing_is_trained(store, tmp_path, monkeypatch, where, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.csv").write_text("paper\n10.1000/P1\n")
    before = store.manifest
    with pytest.raises(CitehopError, match=message):
        jobs.recommend(ANN, where=where, model="other", store=store, **QUICK)
    assert store.manifest == before and not (tmp_path / "out.csv").exists()


def test_exclusions_that_match_nothing_are_refused(loaded):
    with pytest.raises(InputError, match=r"None of the papers in the table.*'x1'"):
        loaded.recommend(ANN, exclude=pd.DataFrame({"paper": ["x1", "x2"]}))
