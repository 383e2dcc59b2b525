"""Labels that could come back through a declared relation."""

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.schemas.errors import InputError

TELLING = """
[relations.Mine]
from = "author"
to = "keyword"
attribute = "keywords"
through = "wrote"
[views.telling]
kind = "paths"
normalisation = "none"
paths = { by_own_papers = "W K K.T", by_author = "Mine K.T", by_colleagues = "I I.T W K K.T" }
[sets]
related = ["telling", "venue_affinity"]
"""


def telling_bibliography(rng, count=700, works=500):
    """Papers cite works at random, and a paper's keywords say which."""
    cited = rng.integers(works, size=(count, 4))
    papers = {
        "id": [f"p{number}" for number in range(count)],
        "year": 2000 + np.arange(count) * 10 // count,
        "authors": [f"a{number}" for number in rng.integers(80, size=count)],
        "references": [";".join(f"w{work}" for work in some) for some in cited],
        "keywords": [";".join(f"about {work}" for work in some) for some in cited],
        "institutions": [f"school {number}" for number in rng.integers(300, size=count)],
    }
    older = {
        "id": [f"w{work}" for work in range(works)],
        "year": 1990,
        "keywords": [f"about {n}" for n in range(works)],
    }
    table = pd.concat([pd.DataFrame(papers), pd.DataFrame(older)], ignore_index=True)
    return table.assign(venue=[f"venue {number}" for number in rng.integers(40, size=len(table))])


def prepared(folder, table):
    folder.mkdir(exist_ok=True)
    (folder / "own.toml").write_text(TELLING)
    jobs.ingest(table, text_model="none", store=folder / "store")
    jobs.define(folder / "own.toml", store=folder / "store")
    return Store(folder / "store")


def test_keywords_that_name_the_references_predict_nothing(tmp_path):
    store = prepared(tmp_path, telling_bibliography(np.random.default_rng(0)))
    trained = jobs.train("related", holdouts=3, holdout_share=0.2, trees=30, learning_rate=0.2, folds=3, store=store)
    assert trained["auc"] == pytest.approx(0.5, abs=0.04)
    # On the whole graph, the same columns give the labels away.
    rows = store.features("telling", trained["pairs"][0])
    jobs.add_pairs("open", rows[["author", "paper"]], store=store)
    exposed = jobs.export("telling", pairs="open", store=store).to_pandas()
    assert np.mean((exposed.by_author > 0) == rows.label) > 0.99


def test_the_future_changes_nothing(tmp_path):
    rng = np.random.default_rng(0)
    table = telling_bibliography(rng, count=200, works=100)
    keys = pd.DataFrame({"author": rng.choice(table.authors.dropna(), 500), "paper": rng.choice(table.id, 500)})
    found = []
    for name, rows in (("whole", table), ("past", table[table.year < 2005])):
        store = prepared(tmp_path / name, rows)
        jobs.add_pairs("then", keys.assign(time=2005), store=store)
        found.append(jobs.export("related", pairs="then", store=store).to_pandas().iloc[:, 3:])
    assert (found[0].drop(columns="venue_affinity_team") > 0).any().all()  # nobody has a co-author
    pd.testing.assert_frame_equal(*found)


@pytest.fixture
def tagged(store, scholarly):
    """The reads, each with the tag of its paper. The store has those tags as T."""
    tags = pd.DataFrame({"paper": range(scholarly.n_papers), "tag": np.arange(scholarly.n_papers) % 150})
    jobs.define(relations={"T": {"from": "paper", "to": "tag", "file": tags}}, store=store)
    return store.sql("SELECT author, paper FROM reads").merge(tags)


def declare(store, edges, **settings):
    declared = {"from": edges.columns[0], "to": "interest", "file": edges, **settings}
    return jobs.define(relations={"A": declared}, store=store)


def test_a_list_that_was_made_from_the_reads_is_refused(store, tagged):
    favourites = tagged.value_counts(["author", "tag"]).groupby("author").head(3).index.to_frame(index=False)
    made = {
        "R T": favourites,
        "R": tagged[["author", "paper"]].rename(columns={"paper": "item"}),
        "R.T": tagged[["paper", "author"]].rename(columns={"author": "reader"}),
    }
    for path, edges in made.items():
        with pytest.raises(InputError, match=f"Relation A seems to be made from the graph.*Write {path} in its place"):
            declare(store, edges)
    assert declare(store, favourites, trusted=True) == ["A"]


def test_it_is_refused_whichever_list_comes_first(store, tagged):
    jobs.drop("relation", "T", store=store)
    declare(store, tagged[["author", "tag"]])
    with pytest.raises(InputError, match="Relation A seems"):
        jobs.define(relations={"T": {"from": "paper", "to": "tag", "file": tagged[["paper", "tag"]]}}, store=store)


def test_institutions_that_were_taken_from_the_papers_are_refused(tmp_path):
    table = telling_bibliography(np.random.default_rng(0), count=200, works=100)
    latest = table.dropna().drop_duplicates("authors", keep="last")
    with pytest.raises(InputError, match="Write I in its place"):
        declare(prepared(tmp_path, table), pd.DataFrame({"author": latest.authors, "school": latest.institutions}))


def test_interests_that_merely_agree_with_the_reads_are_taken(store, tagged):
    stated = tagged[["author", "tag"]].drop_duplicates().groupby("author").head(5).reset_index(drop=True)
    is_unread = stated.index % 5 == 0
    stated.loc[is_unread, "tag"] = np.random.default_rng(0).integers(150, size=is_unread.sum())
    assert declare(store, stated) == ["A"]
