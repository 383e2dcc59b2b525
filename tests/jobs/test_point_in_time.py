"""Each timed row sees the graph as of its own date, and training can hold out by time."""

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.schemas.errors import ConfigError, InputError

PAIR = ["author", "paper"]
QUICK = {"trees": 30, "learning_rate": 0.2, "min_leaf_rows": 10, "folds": 3}


@pytest.fixture(scope="module")
def bibliography():
    """Twenty papers a year from 2000 to 2015. Authors and references keep to one of four topics."""
    rng, number = np.random.default_rng(0), np.arange(320)

    def some(among, count, prefix):
        return ";".join(f"{prefix}{own}" for own in rng.permutation(among)[:count])

    return pd.DataFrame(
        {
            "id": [f"p{own}" for own in number],
            "title": [f"Paper {own}" for own in number],
            "year": 2000 + number // 20,
            "authors": [some(np.arange(own % 4, 120, 4), 2, "a") for own in number],
            "references": [some(np.arange(own % 4, own // 20 * 20, 4), 3, "p") for own in number],
        }
    )


@pytest.fixture(scope="module")
def events():
    """Dated reads over three years, within four topics."""
    rng = np.random.default_rng(0)
    author = rng.integers(100, size=2500)
    time = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(3 * 365 * 24, size=len(author)), "h")
    reads = pd.DataFrame(
        {"author": author, "paper": 4 * rng.integers(100, size=len(author)) + author % 4, "time": time}
    )
    return reads.drop_duplicates(PAIR).sort_values("time", ignore_index=True)


def asked(years):
    rng = np.random.default_rng(1)
    pairs = pd.DataFrame({"author": [f"a{own}" for own in rng.integers(120, size=60)]})
    pairs["paper"] = [f"p{own}" for own in rng.integers(320, size=60)]
    return pairs.merge(pd.DataFrame({"time": years}), how="cross")


def features(store, rows, view="counts", **more):
    jobs.add_pairs("asked", rows, store=store, **more)
    jobs.materialize(view, pairs="asked", store=store)
    return Store(store).features(view, "asked", to="pandas").drop(columns=list(rows.columns)).to_numpy()


def with_non_edges(positives, reads):
    rng = np.random.default_rng(0)
    negatives = positives.assign(paper=rng.choice(reads["paper"].unique(), len(positives)), label=0)
    is_read = negatives.set_index(PAIR).index.isin(reads.set_index(PAIR).index)
    return pd.concat([positives.assign(label=1), negatives[~is_read]], ignore_index=True)


@pytest.mark.parametrize("view", ["counts", "highorder"])
def test_each_year_sees_what_a_store_of_its_past_alone_holds(bibliography, tmp_path, view):
    rows = asked([2005, 2010, 2015])
    jobs.ingest(bibliography, text_model="none", store=tmp_path / "all")
    found = features(tmp_path / "all", rows, view)
    for year in (2005, 2010, 2015):
        jobs.ingest(bibliography[bibliography.year < year], text_model="none", store=tmp_path / str(year))
        own = rows.time == year
        assert found[own].any()
        np.testing.assert_allclose(found[own], features(tmp_path / str(year), rows[own][PAIR], view), atol=1e-7)


def test_a_row_depends_neither_on_its_future_nor_on_other_rows_nor_on_how_time_is_written(bibliography, tmp_path):
    rows = asked([2005, 2010, 2015])
    jobs.ingest(bibliography, text_model="none", store=tmp_path / "real")
    found = features(tmp_path / "real", rows)
    assert (features(tmp_path / "real", asked([2010])) == found[rows.time == 2010]).all()
    assert (
        features(tmp_path / "real", asked(["2005-01-01", "2010-07-04", "2015-12-31"]), period="week") == found
    ).all()

    scrambled, is_late = bibliography.copy(), bibliography.year >= 2010
    scrambled.loc[is_late, "authors"] = np.random.default_rng(0).permutation(scrambled.authors[is_late])
    jobs.ingest(scrambled, text_model="none", store=tmp_path / "scrambled")
    is_same = (features(tmp_path / "scrambled", rows) == found).all(axis=1)
    assert is_same[rows.time <= 2010].all()
    assert not is_same[rows.time == 2015].all()


@pytest.mark.parametrize(
    ("period", "rounded"),
    [(None, "M"), ("Year", "Y"), ("quarter", "Q"), ("week", "W-SUN"), ("day", "D"), ("exact", "h")],
)
def test_dates_are_rounded_down_to_the_period_and_sql_tells_to_which(events, tmp_path, period, rounded):
    rows = events[::150].sample(frac=1, random_state=0)
    jobs.ingest(reads=events, store=tmp_path)
    starts = rows.time.dt.to_period(rounded).dt.start_time
    earlier = [
        ((events.author == own) & (events.time < start)).sum() for own, start in zip(rows.author, starts, strict=True)
    ]
    assert features(tmp_path, rows, period=period)[:, 0].tolist() == earlier
    shown = Store(tmp_path).sql("SELECT date FROM asked.pairs JOIN asked.snapshots USING (time) ORDER BY row")
    assert shown["date"].tolist() == starts.tolist()
    assert jobs.export("counts", pairs=rows, period=period, store=tmp_path)["author_reads"].to_pylist() == earlier


def test_by_default_a_row_after_the_data_sees_all_of_it(events, tmp_path):
    past = events[events.time < "2021-06-20"]
    rows = pd.DataFrame({"author": range(100), "paper": 0, "time": "2021-06-21"})
    jobs.ingest(reads=past, store=tmp_path)
    assert features(tmp_path, rows)[:, 0].sum() == len(past)
    assert features(tmp_path, rows, period="month")[:, 0].sum() == (past.time < "2021-06").sum()


def test_plain_times_take_a_number_and_a_wrong_period_changes_nothing(events, tmp_path, cli):
    counted = pd.DataFrame({"author": 1, "paper": range(1200), "time": np.arange(1200) / 2})
    jobs.ingest(reads=counted, store=tmp_path / "plain")
    rows = counted.iloc[[5, 449, 1199]]
    assert features(tmp_path / "plain", rows)[:, 0].tolist() == [0, 440, 1160]
    rows.to_csv(tmp_path / "rows.csv", index=False)
    cli("pairs", "add", "asked", tmp_path / "rows.csv", "--period", 100, "--store", tmp_path / "plain")
    assert Store(tmp_path / "plain").sql("FROM asked.snapshots")["as_of"].tolist() == [0, 200, 500]

    jobs.ingest(reads=events, store=tmp_path / "dates")
    for store, given, period, message in [
        ("plain", rows, "month", "plain numbers"),
        ("plain", rows, "fortnight", "one of year"),
        ("plain", rows, -1, "above 0"),
        ("plain", rows[PAIR], 5, "no column `time`"),
        ("plain", counted, "exact", "1,200 snapshots"),
        ("dates", events, 7, "nothing tells the unit"),
    ]:
        before = Store(tmp_path / store).manifest
        with pytest.raises(ConfigError, match=message):
            jobs.add_pairs("asked", given, period=period, store=tmp_path / store)
        assert Store(tmp_path / store).manifest == before


def test_a_read_is_known_from_its_period_on_however_many_there_are(events, tmp_path):
    rows = pd.concat([events[:900:12], events[:900:12].assign(time=lambda own: own.time + pd.Timedelta(days=1))])
    jobs.ingest(reads=events, test=rows, period="day", store=tmp_path)
    jobs.train("counts", store=tmp_path, **QUICK)
    assert len(Store(tmp_path).groups("test").snapshots) > 100
    assert jobs.score("counts", store=tmp_path).table["known"].to_pylist() == [False] * 75 + [True] * 75


def test_undated_reads_are_cross_fitted_within_each_period(events, tmp_path):
    cites = pd.DataFrame({"citing": [1, 2], "cited": 0, "time": [2000, 2010]})
    rows = events[PAIR].assign(time=np.resize([2005, 2015], len(events)), label=1)
    jobs.ingest(reads=events[PAIR], cites=cites, store=tmp_path)
    found, reads = features(tmp_path, rows), events.groupby("author")["paper"].transform("size")
    assert (found[:, 0] < reads).all()
    assert found[:, 0].mean() > 0.7 * reads.mean()
    assert (found[:, 3] == np.where(rows.time == 2005, 1, 2) * (rows.paper == 0)).all()


@pytest.mark.parametrize("are_reads_dated", [False, True])
def test_a_declared_relations_own_dates_make_snapshots_too(tmp_path, are_reads_dated):
    reads = pd.DataFrame({"author": [1, 2], "paper": [5, 6]})
    jobs.ingest(reads=reads.assign(time="2000-01-01") if are_reads_dated else reads, store=tmp_path / "store")
    (tmp_path / "tags.csv").write_text("paper,tag,time\n5,x,2001-02-10\n6,x,2001-02-10\n")
    (tmp_path / "own.toml").write_text(
        '[relations.T]\nfrom = "paper"\nto = "tag"\nfile = "tags.csv"\n'
        '[views.tagged]\nkind = "paths"\nnormalisation = "none"\npaths.tagged = "R T T.T"\n'
    )
    jobs.define(tmp_path / "own.toml", store=tmp_path / "store")
    rows = pd.DataFrame({"author": 1, "paper": 6, "time": ["2001-02-01", "2001-02-20", "2001-03-01"]})
    assert features(tmp_path / "store", rows, "tagged").ravel().tolist() == [0, 1, 1]
    assert features(tmp_path / "store", rows, "tagged", period="month").ravel().tolist() == [0, 0, 1]


def test_training_holds_out_by_time_only_for_pairs_that_follow_the_data(events, tmp_path):
    past, store = events[events.time < "2021-07"], Store(tmp_path)
    jobs.ingest(reads=past, test=past[::9], store=store)
    jobs.train("counts", store=store, **QUICK)
    assert store.manifest.models["counts"].config["split"] == "random"

    done = jobs.run(test=with_non_edges(events[len(past) :], events), features="counts", store=store, **QUICK)
    assert done.summary.score.auc > 0.75
    [name] = done.summary.train.pairs
    cut = pd.Timestamp(store.manifest.pairs[name].snapshot.before, unit="s")
    held = store.features("counts", name, to="pandas")
    assert set(held.query("label == 1").set_index(PAIR).index) <= set(past[past.time >= cut].set_index(PAIR).index)
    assert held.label.sum() == pytest.approx(0.1 * len(past), rel=0.1)
    assert (held.author_reads == held.author.map(past[past.time < cut].author.value_counts())).all()


def test_holdouts_keep_clear_of_a_hidden_timed_set_that_is_in_the_data(events, tmp_path):
    late = events[events.time >= "2021-07"]
    done = jobs.run(reads=events, test=with_non_edges(late, events), features="counts", store=tmp_path, **QUICK)
    trained = Store(tmp_path).sql("FROM oof")
    assert trained.merge(late).empty
    assert done.summary.score.trained_on < 5


def test_a_validation_by_time_learns_nothing_from_later_labels(events, tmp_path):
    rows, store = with_non_edges(events[800:], events), Store(tmp_path)
    is_late = rows.time >= "2021-10"
    jobs.ingest(reads=events, store=store)
    scores = []
    for given in (rows, rows.assign(label=rows.label ^ is_late)):
        jobs.add_pairs("mine", given, period="quarter", store=store)
        jobs.train("counts", pairs="mine", split="time", store=store, **QUICK)
        scores.append(store.sql("SELECT slice, score FROM oof ORDER BY row"))
    real, flipped = scores
    assert (real.score.isna() == (real["slice"] == 0)).all()
    assert rows.time[real["slice"] == 0].max() < rows.time[real["slice"] == 1].min()
    np.testing.assert_allclose(real.score, flipped.score, atol=0.02)
    jobs.report("counts", out=tmp_path.parent / "by-time.html", store=store)


def test_a_split_by_time_needs_times(store):
    with pytest.raises(InputError, match="two different times"):
        jobs.train("counts", split="time", store=store)
    jobs.add_pairs("mine", pd.DataFrame({"author": [1, 2], "paper": 3, "label": [0, 1]}), store=store)
    with pytest.raises(ConfigError, match="no column `time`"):
        jobs.train("counts", pairs="mine", split="time", store=store)


def readers_seen(store, rows, **more):
    return jobs.export("counts.paper_readers", pairs=rows, store=store, **more)["paper_readers"].to_pylist()


def one_paper(times, name="time"):
    """Author i is the paper's reader number i, so as of their own time it has i readers."""
    return pd.DataFrame({"author": range(len(times)), "paper": 7, name: times})


@pytest.mark.parametrize("period", [None, "exact", "hour"])
@pytest.mark.parametrize("spell", [lambda days: days.astype(str), lambda days: days.as_unit("ms").astype("int64")])
def test_a_row_with_a_clock_does_not_see_reads_that_are_dated_by_its_day(tmp_path, period, spell):
    days = pd.date_range("2024-01-01", periods=3)
    jobs.ingest(reads=one_paper(spell(days)), store=tmp_path)
    assert readers_seen(tmp_path, one_paper(days + pd.Timedelta(hours=15)).assign(label=1), period=period) == [0, 1, 2]


@pytest.mark.parametrize("are_reads_numbers", [False, True])
def test_nanoseconds_beside_dates_never_show_a_row_its_own_read(tmp_path, are_reads_numbers):
    dates = pd.date_range("2024-01-01", periods=30, freq="1234567ms", unit="ns")
    reads, rows = (dates.astype("int64"), dates) if are_reads_numbers else (dates, dates.astype("int64"))
    jobs.ingest(reads=one_paper(reads), store=tmp_path)
    assert readers_seen(tmp_path, one_paper(rows), period="exact") == list(range(30))


def test_a_column_of_dates_is_the_rows_time_or_is_asked_about(tmp_path):
    days = pd.date_range("2024-01-01", periods=3, freq="7D")
    jobs.ingest(reads=one_paper(days, "event_timestamp"), store=tmp_path)
    for rows in (one_paper(days, "As of"), one_paper(days.to_period("W"))):
        assert readers_seen(tmp_path, rows) == [0, 1, 2]
    unclear = {"seen": days, "day": days.strftime("%d/%m/%Y"), "week": days.to_period("W"), "year": days.year}
    for name, times in unclear.items():
        with pytest.raises(InputError, match=f"{name!r} holds dates"):
            readers_seen(tmp_path, one_paper(times, name))
    with pytest.raises(InputError, match="index holds dates"):
        readers_seen(tmp_path, one_paper(days, "seen").set_index("seen"))
    assert readers_seen(tmp_path, one_paper(days, "seen"), columns={"time": "seen"}) == [0, 1, 2]
    assert readers_seen(tmp_path, one_paper(days, "seen"), columns={"time": "none"}) == [3, 3, 3]
    of_papers = pd.DataFrame({"author": [0, 0, 1, 1], "paper": [7, 8, 7, 8], "year": [1999, 2003] * 2})
    assert readers_seen(tmp_path, of_papers) == [3, 0, 3, 0]


def test_edges_are_dated_by_the_column_that_describes_neither_end(tmp_path, events, caplog):
    signup = pd.Timestamp("2018-01-01") + pd.to_timedelta(events.author, "D")
    reads = events.rename(columns={"time": "created_at"}).assign(signup_date=signup)
    jobs.ingest(reads=reads, store=tmp_path / "dated")
    times = Store(tmp_path / "dated").sql("SELECT time FROM reads ORDER BY time").time
    assert pd.to_datetime(times, unit="s").tolist() == events.time.tolist()
    with caplog.at_level("INFO", "citehop"):
        jobs.ingest(reads=reads.drop(columns="created_at"), test=events[:5], store=tmp_path / "undated")
    assert Store(tmp_path / "undated").sql("SELECT time FROM reads").time.isna().all()
    assert "If the column 'signup_date' dates them" in caplog.text
    assert "The pairs have times but the data has none" in caplog.text
