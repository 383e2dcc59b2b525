import csv
import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.lists.ageing import change
from citehop.jobs.lists.judging import judging_split, lists_on
from citehop.jobs.lists.lister import ListConfig
from citehop.models.profiles import Profile
from citehop.models.retrieval import Retriever, described_already, searching_once
from citehop.schemas.errors import ConfigError, InputError

QUICK = {"lists": 60, "candidates": 60, "threads": 1}
HOSTILE = "=HYPERLINK(1) 100% of {R&D} \\input{x}\n\x1b[2J_"


@pytest.fixture(scope="module")
def papers(scholarly):
    """The generated graph as a bibliography."""
    table = pd.DataFrame({"id": [f"10.1000/P{n}" for n in range(scholarly.n_papers)], "year": scholarly.year})
    wrote, cites = (pd.DataFrame(edges, columns=["from", "to"]) for edges in (scholarly.wrote, scholarly.cites))
    table["authors"] = wrote.groupby("to")["from"].agg(lambda team: "; ".join(f"Writer{n}, A." for n in team))
    table["references"] = cites.groupby("from")["to"].agg(lambda cited: "; ".join(f"10.1000/P{n}" for n in cited))
    return table.assign(title=scholarly.titles()).fillna("")


@pytest.fixture(scope="module")
def trained(papers, tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "store"
    jobs.ingest(papers, store=path)
    return Store(path), jobs.recommender(store=path, **QUICK)


@pytest.fixture
def tiny(tmp_path):
    rows = [
        ("10.1000/a", 2001, "Zoë Müller; Ann Lee", "", HOSTILE),
        ("10.1000/b", 2002, "Ann Lee; Bo Chen", "10.1000/a; 10.1000/elsewhere", "Second"),
        ("10.1000/c", 2003, "Cy Diaz", "10.1000/b", "Third"),
    ]
    table = pd.DataFrame(rows, columns=["id", "year", "authors", "references", "title"])
    jobs.ingest(table, store=tmp_path / "tiny", text_model="none")
    return tmp_path / "tiny"


def test_lists_are_ranked_and_hold_nothing_read_or_written(trained):
    store, loaded = trained
    lists = loaded.recommend_all(top=5)
    assert loaded.model.boosters and loaded.model.metrics["protocol"] == "year"
    assert lists["rank"].tolist() == [1, 2, 3, 4, 5] * (len(store.ids["author"]) - 1)
    assert (lists.groupby("author")["score"].diff().dropna() <= 0).all()
    assert lists.merge(store.sql("SELECT author, paper FROM reads UNION SELECT author, paper FROM wrote")).empty
    assert lists["reason"].str.len().all()


def test_one_request_equals_its_part_of_all(trained):
    _, loaded = trained
    everyone = loaded.recommend_all(top=5)
    for author in everyone["author"].unique()[::25]:
        assert loaded.recommend(author, 5).equals(everyone[everyone["author"] == author].reset_index(drop=True))


def test_a_reason_counts_what_sql_counts(trained):
    store, loaded = trained
    lists = loaded.recommend_all(top=3)
    counted = store.sql(
        "SELECT author, cited AS paper, count(*) n FROM reads JOIN cites ON paper = citing GROUP BY ALL"
    )
    said = lists["reason"].str.extract(r"^cited by (\d+) papers? you cite")[0].fillna("0").astype(int)
    assert said.any()
    assert said.tolist() == lists.merge(counted, how="left")["n"].fillna(0).tolist()


def test_a_filter_by_year_still_fills_the_list(trained):
    years = trained[1].recommend("Writer3, A.", 15, since=2000, until=2002)["year"]
    assert len(years) == 15 and years.between(2000, 2002).all()


def test_features_on_demand_equal_the_materialized_ones(trained, tmp_path):
    store, loaded = Store(shutil.copytree(trained[0].path, tmp_path / "store")), trained[1]
    pairs = loaded.recommend(["Writer3, A.", "Writer9, A."], 4)[["author", "paper"]]
    pairs = pd.concat([pairs[::-1], pairs[:1], pd.DataFrame({"author": ["Nobody"], "paper": ["10.1000/P1"]})])
    jobs.add_pairs("asked", pairs, store=store)
    jobs.materialize("recommend", pairs="asked", store=store)
    stored, computed = store.features("recommend", "asked"), loaded.features(pairs["author"], pairs["paper"])
    assert computed.columns.tolist() == stored.columns.tolist()
    assert computed["author"].tolist() == pairs["author"].tolist()
    assert_array_equal(computed.iloc[:, 2:], stored.iloc[:, 2:])
    assert_array_equal(loaded.features(*pairs.iloc[2]).iloc[0, 2:], stored.iloc[2, 2:])


def test_new_data_counts_at_once_and_trains_nothing(trained, papers, tmp_path, cli):
    store = Store(shutil.copytree(trained[0].path, tmp_path / "store"))
    before, known = store.manifest, store.sql("FROM content ORDER BY paper")
    jobs.recommend("Writer3, A.", store=store)
    assert store.manifest == before
    first = jobs.recommend("Writer3, A.", store=store)["paper"][0].as_py()
    jobs.ingest(
        papers[-1:].assign(id="10.1000/new", authors="Newcomer, N.; Writer3, A.", references=first), store=store
    )
    assert first not in jobs.recommend("Writer3, A.", store=store)["paper"].to_pylist()
    shown = cli("recommend", "Newcomer, N.", "--store", store.path)
    assert "recommender@1 was trained" in shown.stderr and "no history" not in shown.output
    assert store.manifest.models == before.models

    # No vector has moved, and the new paper has that of the paper whose title it shares.
    vectors = store.sql("FROM content").set_index("paper")["vector"]
    assert_array_equal(np.stack(vectors[known["paper"]]), np.stack(known["vector"]))
    assert_array_equal(vectors["10.1000/new"], vectors[papers["id"].iloc[-1]])


def test_a_training_fits_the_text_model_as_one_ingest_would(trained, papers, tmp_path):
    store = Store(shutil.copytree(trained[0].path, tmp_path / "store"))
    news = papers[-2:].assign(id=["10.1000/a", "10.1000/b"], title=["Quokka habits", "Quokka counts"])
    jobs.ingest(news, store=store)
    jobs.ingest(pd.concat([papers, news]), store=tmp_path / "whole")
    whole = Store(tmp_path / "whole").graph().content
    assert not np.array_equal(store.graph().content, whole)
    assert jobs.recommender(store=store, retrain=True, threads=1).model.version == 2
    assert_array_equal(store.graph().content, whole)
    # The fit is no step of its own to undo.
    assert jobs.restore(store=store).papers == len(papers)


def test_much_new_data_trains_a_version_that_can_be_compared_and_undone(papers, tmp_path, caplog):
    store, early = Store(tmp_path / "store"), papers["year"] <= papers["year"].quantile(0.55)
    latest = papers["year"] == papers["year"].max()
    jobs.ingest(papers[early], store=store)
    first = jobs.recommender(store=store, features="counts", **QUICK).model
    assert first.boosters
    jobs.ingest(papers[~early & ~latest], store=store)
    assert jobs.recommender(store=store).model.version == 2
    assert jobs.recommender(store=store, lists=6000).model.version == 3
    jobs.compare("recommender@1", "recommender@3", store=store)
    assert "too few rows that none has seen" in caplog.text  # the old reads that are left would mislead
    jobs.ingest(papers[latest], store=store)
    table = jobs.compare("recommender@1", "recommender@2", store=store, to="pandas").set_index("name")
    assert table["ndcg@20"]["recommender@1"] != table["ndcg@20"]["recommender@2"]  # though their settings are equal
    assert jobs.recommender("recommender@1", store=store).model == first
    with pytest.raises(ConfigError, match="finished version"):
        jobs.recommender("recommender@1", store=store, trees=2)
    jobs.use("recommender@1", store=store)
    assert jobs.recommender(store=store).model == first
    assert jobs.recommender(store=store, retrain=True).model.version == 4


def test_other_reads_are_a_change_even_if_they_are_as_many(scholarly, tmp_path):
    reads, store = pd.DataFrame(scholarly.reads, columns=["author", "paper"]), Store(tmp_path / "store")
    jobs.ingest(reads=reads, store=store)
    model = jobs.recommender(store=store, features="counts", **QUICK).model
    moved = reads.assign(paper=reads["paper"] + 10_000 * (reads.index % 10 < 3))
    jobs.ingest(reads=moved, store=store, replace=True)
    assert change(store, model) == pytest.approx(0.6, abs=0.08)  # three tenths went, and three tenths came


def test_a_few_edges_of_a_small_relation_force_no_training(scholarly, tmp_path):
    store = Store(tmp_path / "store")
    jobs.ingest(reads=pd.DataFrame(scholarly.reads, columns=["author", "paper"]), store=store)
    model = jobs.recommender(store=store, features="retrieval", **QUICK).model
    jobs.ingest(cites=pd.DataFrame({"citing": [5, 6], "cited": [1, 2]}), store=store)
    assert change(store, model) == pytest.approx(2 / (0.1 * model.data["reads"]))
    assert jobs.recommender(store=store).model == model


def test_threads_change_no_list(store, tmp_path):
    other = shutil.copytree(store.path, tmp_path / "other")
    settings = {"all": True, "lists": 100, "candidates": 40, "features": "circles", "trees": 5, "min_leaf_rows": 5}
    assert jobs.recommend(store=store, threads=1, **settings) == jobs.recommend(store=other, threads=2, **settings)
    assert store.manifest.models["recommender"].boosters


def test_a_guest_gets_papers_on_the_same_topic(trained, scholarly):
    liked = np.flatnonzero(scholarly.topic == 2)[20:23]
    found = trained[1].like([f"https://doi.org/10.1000/p{n}" for n in liked])
    numbers = found["paper"].str.removeprefix("10.1000/P").astype(int)
    assert not set(numbers) & set(liked)
    assert (scholarly.topic[numbers] == 2).mean() >= 0.8


def test_names_ignore_case_and_accents_and_a_near_miss_gets_suggestions(tiny, cli):
    assert set(jobs.recommend("zoe muller", store=tiny)["author"].to_pylist()) == {"Zoë Müller"}
    assert "Did you mean 'Bo Chen'?" in cli("recommend", "Bo Chan", "--store", tiny, status=2).stderr
    assert "Did you mean 'Second'" in cli("recommend", "--like", "Secnd", "--store", tiny, status=2).stderr


def test_a_name_that_two_share_is_refused(tmp_path):
    table = pd.DataFrame({"id": ["a", "b"], "authors": ["Li, X.", "Y. Wu"], "references": ["c", "a"], "title": "Same"})
    jobs.ingest(table, store=tmp_path / "store", text_model="none")
    with pytest.raises(InputError, match="fits 2 papers"):
        jobs.recommend(like="same", store=tmp_path / "store")


def test_no_history_gets_the_most_read_papers_and_is_told_so(tmp_path, cli):
    reads = pd.DataFrame({"author": [1, 2, 2, 3, 3, 3], "paper": [7, 7, 8, 7, 8, 9]})
    jobs.ingest(reads=reads, coauthors=pd.DataFrame({"author": [4], "coauthor": [4]}), store=tmp_path / "store")
    result = cli("recommend", 4, 99, "--allow-unknown", "--format", "json", "--store", tmp_path / "store")
    rows = json.loads(result.stdout)
    assert [(row["author"], row["paper"]) for row in rows] == [(a, p) for a in ("4", "99") for p in (7, 8, 9)]
    assert rows[0]["reason"] == "no history, so chosen by popularity: 3 readers"
    assert "no history" in result.stderr
    loaded = jobs.recommender(store=tmp_path / "store")
    assert loaded.recommend(3).empty and loaded.recommend([]).empty
    assert loaded.recommend([2.0, "2"])[["author", "paper"]].to_numpy().tolist() == [[2, 9]]


def test_text_stays_text_in_every_format(tiny, cli, tmp_path):
    def shown(*options):
        return cli("recommend", "Cy Diaz", "--until", 2001, "--store", tiny, *options).stdout

    stored = Store(tiny).sql("SELECT title FROM papers WHERE year = 2001")["title"][0]
    assert json.loads(shown("--format", "json"))[0]["title"] == stored
    header, first = csv.reader(io.StringIO(shown("--format", "csv")))
    assert header[:4] == ["author", "rank", "paper", "score"] and first[4] == f"'{stored}"
    assert "\x1b" not in shown()
    shown("--out", tmp_path / "list.bib")
    entry = (tmp_path / "list.bib").read_text("utf-8")
    assert entry == shown("--format", "bibtex")
    assert "author = {Zoë Müller and Ann Lee}" in entry
    assert r"100\% of \textbraceleft{}R\&D\textbraceright{} \textbackslash{}input" in entry


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "whom the list is for"),
        (["--all", "3"], "whom the list is for"),
        (["3", "--top", "0"], "1 or more"),
        (["3", "--top", "10001"], "at most"),
        (["3", "--since", "2000"], "no years"),
        (["3", "--out", "list.docx"], "extension"),
        (["3", "--features", "nothing"], "nothing"),
        (["9" * 30], "No author"),
    ],
)
def test_a_bad_request_is_refused_before_training(store, cli, options, message):
    assert message in cli("recommend", *options, "--store", store.path, status=2).stderr
    assert not store.manifest.models


def test_the_future_cannot_change_a_list_judged_by_year(papers, tmp_path):
    future = papers["year"] >= 2022
    rewritten = papers.copy()
    for column in ("references", "authors"):
        rewritten.loc[future, column] = papers.loc[future, column].sample(frac=1, random_state=0).to_numpy()
    rewritten.loc[future, "title"] = "Words of another field"
    lists = []
    for name, table in (("real", papers), ("rewritten", rewritten)):
        store = Store(tmp_path / name)
        jobs.ingest(table, store=store)
        split = judging_split(store, "year", year=2022)
        lists.append(lists_on(store, split, "year", np.arange(1, 40), 10, ListConfig(lists=60, min_leaf_rows=10)))
        assert (store.graph().years[lists[-1]["recommender"]] < 2022).all()
    assert (lists[0]["recommender"] != lists[0]["retrieval"]).any()
    assert_array_equal(lists[0]["recommender"], lists[1]["recommender"])


@pytest.mark.parametrize(("protocol", "fewest"), [("bfmr", 0), ("bfmr_loose", 5)])
def test_bfmr_test_papers_keep_both_rules(trained, tmp_path, protocol, fewest):
    store = Store(shutil.copytree(trained[0].path, tmp_path / "store"))
    split, whole = judging_split(store, protocol), store.graph()
    wrote, cites = whole.wrote.toarray() > 0, whole.cites.toarray() > 0
    test = wrote.any(axis=0) & (split.graph.wrote.sum(axis=0) == 0)
    assert test.sum() > 20 and not split.graph.cites.toarray()[test].any()
    assert not cites[~test][:, test].any()
    judged = wrote.sum(axis=1) >= fewest
    assert (5 * wrote[:, test].sum(axis=1) <= wrote.sum(axis=1))[judged].all()
    cited, known = (wrote[:, some] @ cites[some] for some in (test, ~test))
    assert_array_equal(split.truth.toarray() > 0, cited & ~known & ~(wrote & ~test) & judged[:, None])


def test_topn_beats_popularity_and_is_recorded(store, cli, monkeypatch):
    figures = json.loads(
        cli("topn", "--top", 10, "--lists", 100, "--threads", 1, "--json", "--store", store.path).stdout
    )
    assert figures["protocol"] == "random"
    assert figures["recall@10"] > 1.5 * figures["baselines"]["most_read"]["recall@10"]
    assert store.sql("SELECT verb FROM runs WHERE verb = 'topn'").shape == (1, 1)
    monkeypatch.delattr("citehop.jobs.verbs.topn.lists_on")
    assert jobs.topn(top=10, lists=100, store=store) == figures
    with pytest.raises(NameError, match="lists_on"):
        jobs.topn(top=10, lists=100, validation=True, store=store)


def test_a_given_test_file_is_hidden_and_all_of_it_counts(tmp_path, cli):
    (tmp_path / "train.txt").write_text("1 10 11 12\n2 10 11 12\n3 10 11 12 13\n4 10 11\n")
    # The lists of 1 and 4 start with 12, which the first has to lose. Nobody can find 99, and the stranger 9 gets 10.
    (tmp_path / "test.txt").write_text("1 12\n4 12 98 99 97\n9 10 96\n")
    asked = "topn", tmp_path / "train.txt", "--test", tmp_path / "test.txt", "--top", 1, "--store", tmp_path / "s"
    figures = json.loads(cli(*asked, "--json").stdout)
    assert (figures["protocol"], figures["authors"], figures["true_pairs"]) == ("given", 3, 7)
    assert figures["recall@1"] == pytest.approx((1 + 1 / 4 + 1 / 2) / 3)
    other = pd.DataFrame({"author": [4, 4], "paper": [13, 12], "label": [1, 0]})
    assert jobs.topn(test=other, top=1, store=tmp_path / "s")["recall@1"] == 0
    with pytest.raises(InputError, match="names both an author and a paper"):
        jobs.topn(test=other.assign(author=77), store=tmp_path / "s")


@pytest.mark.parametrize("header", ["user,item,rating,timestamp\n", ""], ids=["named", "as MovieLens"])
def test_a_given_test_file_may_have_ratings_and_times_as_its_train_file_has(tmp_path, header):
    def write(name, pairs, time):
        (tmp_path / name).write_text(header + "".join(f"{user},{item},4,{time}\n" for user, item in pairs))
        return tmp_path / name

    earlier = [(user, item) for user in (1, 2, 3) for item in (10, 11, 12)] + [(3, 13), (4, 10), (4, 11)]
    # The list of 4 starts with 12, unless its second read of 10 hides the first.
    train, test = write("train.csv", earlier, 881_000_000), write("test.csv", [(4, 12), (4, 10)], 882_000_000)
    found = jobs.topn(train, test=test, top=1, store=tmp_path / "s")
    assert (found.authors, found.true_pairs, found["recall@1"]) == (1, 1, 1)
    with pytest.raises(InputError, match="nothing to find"):
        jobs.topn(test=write("again.csv", [(4, 10)], 882_000_000), store=tmp_path / "s")


def test_a_negative_row_of_a_given_test_file_hides_nothing(tmp_path):
    train = pd.DataFrame([(1, 10), (1, 11), (1, 12), (2, 10), (2, 11), (3, 10), (3, 11)], columns=["author", "paper"])
    test = pd.DataFrame([(3, 12, 1), (3, 10, 0)], columns=["author", "paper", "label"])
    assert jobs.topn(train, test=test, top=1, store=tmp_path / "s").baselines.most_read["recall@1"] == 1


def test_candidates_are_described_as_a_search_of_their_own_would(trained):
    store, _ = trained
    graph = store.graph()
    retriever, authors = Retriever(graph), np.flatnonzero(np.diff(graph.reads.indptr))[:20]
    for allowed in (None, graph.years >= 2020):
        with searching_once():
            for author, (papers, _) in zip(authors, retriever.candidates_of(authors, 30, allowed), strict=True):
                profile = Profile.of(graph, author)
                assert_array_equal(papers, retriever.candidates(profile, 30, allowed).indices)
                assert_array_equal(described_already(author, papers), retriever.describe(profile, papers))
            assert described_already(author, profile.reads[:1]) is None


@pytest.mark.parametrize("protocol", ["year", "bfmr", "other"])
def test_a_protocol_that_the_data_cannot_serve_is_refused(store, protocol):
    with pytest.raises(ConfigError, match="protocol"):
        jobs.topn(protocol=protocol, store=store)


def test_a_reference_of_hidden_papers_alone_is_not_in_the_catalogue(papers, tmp_path):
    own_reference = papers["references"] + "; 10.1000/only-" + papers["id"]
    jobs.ingest(papers.assign(references=own_reference), store=tmp_path / "store", text_model="none")
    split = judging_split(Store(tmp_path / "store"), "random")
    unseen = np.isnan(split.graph.years) & (split.graph.cites.sum(axis=0) == 0)
    assert unseen.sum() > 20
    assert not split.allowed[unseen].any() and not unseen[split.truth.indices].any()
