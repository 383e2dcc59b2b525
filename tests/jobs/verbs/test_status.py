import pandas as pd

from citehop import jobs
from citehop.data.events import generate_events
from citehop.jobs.verbs.demo import write_examples


def state(store, model):
    return next(row["state"] for row in jobs.status(store=store).to_pylist() if row["name"] == model)


def test_a_ranker_is_stale_when_events_arrive(tmp_path):
    events = pd.DataFrame(dict(zip(("src", "dst", "time"), generate_events(1500, 100, 160), strict=True)))
    store, small = tmp_path / "store", {"trees": 2, "training_lists": 200, "keep": 0}
    jobs.rank(events[:1400], store=store, **small)
    assert state(store, "rank") == "fresh"
    jobs.ingest(reads=events[1400:].set_axis(["author", "paper", "time"], axis=1), store=store)
    assert state(store, "rank") == "stale"
    jobs.rank(store=store, **small)
    assert state(store, "rank") == "fresh"


def test_a_recommender_with_nothing_to_train_on_follows_its_data_and_views(tmp_path):
    store = tmp_path / "store"
    jobs.ingest(reads=pd.DataFrame({"author": [1, 2], "paper": [1, 2]}), store=store)
    changes = (
        lambda: jobs.ingest(reads=pd.DataFrame({"author": [3], "paper": [1]}), store=store),
        lambda: jobs.define(overrides={"highorder.top_k": 7}, store=store),
    )
    for change in changes:
        assert jobs.recommender(features="highorder", store=store).model.trained_on == {}
        assert state(store, "recommender") == "fresh"
        change()
        assert state(store, "recommender") == "stale"


def test_a_recommender_is_serving_until_it_would_be_trained_again(store):
    jobs.recommender(features="counts", trees=3, lists=100, store=store)
    reads = store.sql("SELECT author, paper FROM reads")
    jobs.ingest(reads=reads[:5].assign(paper=5000), store=store)
    assert state(store, "recommender") == "serving"
    assert jobs.recommender(store=store).model.version == 1
    jobs.ingest(reads=reads.assign(author=reads["author"] + 1000), store=store)
    assert state(store, "recommender") == "stale"


def test_an_audience_model_is_serving_after_a_small_change(tmp_path):
    write_examples(tmp_path)
    papers, store = pd.read_csv(tmp_path / "papers.csv"), tmp_path / "store"
    jobs.ingest(papers[:-3], store=store)
    jobs.audience_finder(store=store)
    jobs.ingest(papers[-3:], store=store)
    assert state(store, "audience") == "serving"


def test_the_arrays_that_a_view_fits_on_several_snapshots_share_a_row(store):
    jobs.recommender(features="neighbourhood", trees=3, store=store)
    assert [fitted.name for fitted in store.manifest.fitted.values()].count("neighbours") > 1
    assert len(jobs.status(store=store, to="pandas").query("kind == 'fitted' and name == 'neighbours'")) == 1
