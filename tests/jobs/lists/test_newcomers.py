import io
import shutil

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.schemas.errors import ConfigError

QUICK = {"lists": 200, "candidates": 60, "threads": 1}
COLUMNS = ["draft", "rank", "paper", "score", "title", "year", "doi", "reason"]


@pytest.fixture(scope="module")
def papers(scholarly):
    table = pd.DataFrame({"id": [f"P{n}" for n in range(scholarly.n_papers)], "year": scholarly.year})
    wrote, cites = (pd.DataFrame(edges, columns=["from", "to"]) for edges in (scholarly.wrote, scholarly.cites))
    table["authors"] = wrote.groupby("to")["from"].agg(lambda team: "; ".join(f"Writer{n}, A." for n in team))
    table["references"] = cites.groupby("from")["to"].agg(lambda cited: "; ".join(f"P{n}" for n in cited))
    return table.assign(title=scholarly.titles()).fillna("")


@pytest.fixture(scope="module")
def latest(papers):
    """The papers that the store has not seen. The generator numbers papers in time order."""
    return papers[-60:][lambda table: table.references != ""]


@pytest.fixture(scope="module")
def drafts(latest):
    return latest[["id", "title", "authors"]]


@pytest.fixture(scope="module")
def trained(papers, drafts, tmp_path_factory):
    """A store with all three models. Do not write to it."""
    path = tmp_path_factory.mktemp("newcomers") / "store"
    jobs.ingest(papers[:-60], store=path)
    jobs.recommender(store=path, lists=60, features="counts", threads=1)
    jobs.recommend(drafts=drafts[:1], store=path, **QUICK)
    jobs.recommend(like="P5", store=path, **QUICK)
    return Store(path)


@pytest.fixture(scope="module")
def loaded(trained):
    return jobs.recommender(store=trained)


def recall(lists, latest):
    found = lists.groupby("draft").paper.agg(set)
    cited = latest.set_index("id").references.str.split("; ").map(set)
    return np.mean([len(found[draft] & own) / len(own) for draft, own in cited.items()])


def test_drafts_get_their_references_far_more_often_than_by_popularity(trained, loaded, drafts, latest):
    lists = loaded.drafts(drafts, top=20)
    assert list(lists.columns) == COLUMNS
    assert list(lists.draft.unique()) == list(drafts.id)
    assert lists["rank"].tolist() == list(range(1, 21)) * len(drafts)
    assert trained.manifest.models["new_drafts"].boosters
    most_cited = trained.sql("SELECT cited AS paper FROM cites GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 20")
    assert recall(lists, latest) > 2 * recall(
        drafts[["id"]].set_axis(["draft"], axis=1).merge(most_cited, "cross"), latest
    )


def test_a_draft_does_not_depend_on_the_others_in_its_file(loaded, drafts):
    together = loaded.drafts(drafts[:5])
    pd.testing.assert_frame_equal(loaded.drafts(drafts[4:5]), together[-10:].reset_index(drop=True))


def test_a_list_holds_no_given_reference_no_later_paper_and_not_the_draft_itself(loaded, papers):
    published = papers[papers.references.str.count(";") > 3].iloc[300:305]
    lists = loaded.drafts(published, top=50).merge(published, left_on="draft", right_on="id", suffixes=("", "_own"))
    assert len(lists) == 250
    assert (lists.year <= lists.year_own).all()
    assert not any(row.paper in (row.id, *row.references.split("; ")) for row in lists.itertuples())


def test_filters_hold_for_drafts(loaded, drafts):
    usual = loaded.drafts(drafts[:1])
    assert list(loaded.drafts(drafts[:1], exclude=[usual.paper[0]]).paper[:9]) == list(usual.paper[1:])
    year = int(usual.year.min())
    assert (loaded.drafts(drafts[:1], where=f"year < {year}").year < year).sum() == 10


def test_an_earlier_output_leaves_a_paper_out_of_its_own_drafts_list_alone(loaded, drafts):
    twins = pd.concat([drafts[:1].assign(id="a"), drafts[:1].assign(id="b")])
    usual = loaded.drafts(twins, top=6)
    lists = loaded.drafts(twins, top=3, exclude=usual[:3])
    assert list(lists.paper) == [*usual.paper[3:6], *usual.paper[:3]]


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """A store in which `pre` is the preprint of `b`."""
    records = [
        ("a", "Tides of the north", 2000, ""),
        ("b", "Tides of the south sea", 2001, "a"),
        ("pre", "Tides of the south sea", 2001, "a"),
        ("c", "Sea birds", 2002, "a; b; pre"),
        ("d", "Kelp", 2003, "c"),
    ]
    table = pd.DataFrame(records, columns=["id", "title", "year", "references"])
    store = Store(tmp_path_factory.mktemp("shelf") / "store")
    jobs.ingest(table.assign(authors=[f"Writer {own}" for own in "VWXYZ"]), store=store, text_model="none")
    return store


def one_draft(store, **fields):
    return jobs.recommend(drafts=pd.DataFrame([{"id": "mine", **fields}]), store=store, to="pandas")


def test_a_draft_gets_no_copy_of_itself(shelf):
    assert set(one_draft(shelf, title="Tides of the South Sea").paper) == {"a", "c"}
    assert "a" not in set(one_draft(shelf, id="a", title="Tides of the north, revisited").paper)
    assert "a" in set(one_draft(shelf, id="a", title="Tides").paper)


def test_a_draft_without_text_gets_no_later_paper_and_no_reason_about_its_text(shelf, caplog):
    lists = one_draft(shelf, title="", references="a", year=2001)
    assert set(lists.paper) == {"b", "pre"}
    assert lists.reason.str.startswith("close in text to its references").all()
    assert one_draft(shelf, title="Tides", year=1990).empty
    assert "no paper is left" in caplog.text and "'mine'" in caplog.text


def test_a_feature_set_beside_like_plays_no_part(shelf):
    assert jobs.recommend(like="b", features="counts", store=shelf) == jobs.recommend(like="b", store=shelf)


def test_a_loaded_recommender_serves_newcomers_after_its_files_are_gone(trained, loaded, papers, drafts, tmp_path):
    store = Store(shutil.copytree(trained.path, tmp_path / "store"))
    held, old_papers = jobs.recommender(store=store), store.manifest.dataset.tables["papers"]
    jobs.ingest(papers[-100:], replace=True, store=store, text_model="none")
    jobs.gc(keep=0, store=store)
    assert not (store.path / old_papers).exists()
    cited = drafts[:1].assign(references="P7; 10.1000/absent; Lund, J. (1999). Salt marshes. Shore Studies, 3, 1-9.")
    pd.testing.assert_frame_equal(held.drafts(cited), loaded.drafts(cited))
    pd.testing.assert_frame_equal(held.like("P7"), loaded.like("P7"))


def test_reasons_count_real_links(trained, loaded, drafts):
    draft = drafts[:1].assign(
        title="Qqq", authors="Writer3, A.; Writer4, A."
    )  # so that its authors are all that is known
    team = draft.authors.iloc[0].split("; ")
    wrote, cites = trained.sql("FROM wrote"), trained.sql("FROM cites")
    own = wrote[wrote.author.isin(team)]
    lists = loaded.drafts(draft, top=20)
    citing = cites[cites.citing.isin(own.paper)].groupby("cited").size().reindex(lists.paper, fill_value=0)
    said = lists.reason.str.extract(r"cited in (\d+) papers? by its authors")[0].fillna("0").astype(int)
    assert list(said) == list(citing)
    assert said.any()


def test_a_draft_of_which_nothing_is_known_is_named_and_the_others_are_answered(trained, drafts, cli, tmp_path):
    unknown = pd.DataFrame({"id": ["odd one"], "title": ["Qqq of the zzz"], "authors": ["Nobody, N."]})
    pd.concat([unknown, drafts[:2]]).to_csv(file := tmp_path / "drafts.csv", index=False)
    result = cli("recommend", "--drafts", file, "--top", 3, "--format", "csv", "--store", trained.path)
    assert list(pd.read_csv(io.StringIO(result.stdout)).draft) == list(drafts.id[:2].repeat(3))
    assert "'odd one'" in result.stderr
    assert "drafts.csv" in cli("recommend", "--drafts", file, "--out", file, "--store", trained.path, status=2).stderr


def test_newcomers_change_neither_the_store_nor_anybodys_list(trained, loaded, drafts):
    manifest, before = trained.manifest, loaded.recommend("Writer3, A.")
    loaded.drafts(drafts[:3])
    loaded.like(["P7", "P8"])
    loaded.recommend("Writer3, A.", like="P9")
    assert trained.manifest == manifest
    pd.testing.assert_frame_equal(loaded.recommend("Writer3, A."), before)


def test_clicks_move_an_authors_list_towards_their_topic(trained, loaded, scholarly, cli):
    def topics(lists):
        return scholarly.topic[lists.paper.str[1:].astype(int)]

    usual = loaded.recommend("Writer3, A.", top=20)
    other = np.bincount(topics(usual), minlength=scholarly.topic.max() + 1).argmin()
    clicks = [f"P{n}" for n in np.flatnonzero(scholarly.topic[:-60] == other)[-20:-12]]
    words = "recommend", "--top", 20, "Writer3, A.", "--like", *clicks, "--format", "csv", "--store", trained.path
    lists = pd.read_csv(io.StringIO(cli(*words).stdout))
    assert set(lists.author) == {"Writer3, A."}
    read = trained.sql("SELECT paper FROM reads WHERE author = 'Writer3, A.'").paper
    assert not set(lists.paper) & {*clicks, *read}
    assert (topics(lists) == other).sum() > (topics(usual) == other).sum()


def test_each_model_is_trained_only_when_needed_and_serves_new_data(trained, papers, drafts, tmp_path):
    store = Store(shutil.copytree(trained.path, tmp_path / "store"))
    jobs.drop("model", "new_readers", store=store)
    jobs.ingest(papers[-60:-50], store=store)
    jobs.recommend("Writer3, A.", store=store)
    assert len(jobs.recommend(drafts=drafts[-1:], store=store)) == 10
    assert {name: model.version for name, model in store.manifest.models.items()} == {"recommender": 1, "new_drafts": 1}
    jobs.recommend(drafts=drafts[-1:], retrain=True, store=store, lists=40, threads=1)
    assert store.manifest.models["new_drafts"].version == 2
    with pytest.raises(ConfigError, match="scores no pairs"):
        jobs.explain("Writer3, A.", "P5", model="new_drafts", store=store)


def test_without_years_papers_are_hidden_at_random(papers, drafts, latest, loaded, tmp_path):
    jobs.ingest(papers[:-60].drop(columns="year"), store=tmp_path / "store")
    lists = jobs.recommend(drafts=drafts, top=20, store=tmp_path / "store", to="pandas", **QUICK)
    model = Store(tmp_path / "store").manifest.models["new_drafts"]
    assert model.boosters and model.metrics["protocol"] == "random"
    assert recall(lists, latest) > 0.5 * recall(loaded.drafts(drafts, top=20), latest)


def test_without_references_lists_rest_on_text_and_coauthors_and_say_so(tmp_path, cli):
    records = [("a", "Sparse kernels", "Lee, A.; Chen, B."), ("b", "Bird song", "Chen, B."), ("c", "Tides", "Diaz, C.")]
    jobs.ingest(pd.DataFrame(records, columns=["id", "title", "authors"]), store=tmp_path / "store")
    (tmp_path / "drafts.csv").write_text('id,title,authors\nx,Faster sparse kernels,"Lee, A."\n')
    result = cli("recommend", "--drafts", tmp_path / "drafts.csv", "--format", "csv", "--store", tmp_path / "store")
    lists = pd.read_csv(io.StringIO(result.stdout))
    assert list(lists.paper) == ["a", "b"]
    assert list(lists.reason) == [
        "close in text; written by 1 of its authors",
        "written by 1 of its authors' co-authors",
    ]
    assert "text and co-authors" in result.stderr
    assert jobs.recommend(like="a", store=tmp_path / "store")["paper"][0].as_py() == "b"
