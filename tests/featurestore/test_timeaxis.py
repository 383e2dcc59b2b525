import json

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.schemas.errors import InputError
from citehop.schemas.manifest import Snapshot

PAPERS = pd.DataFrame(
    {
        "id": ["p1", "p2", "p3"],
        "title": ["One", "Two", "Three"],
        "year": [1996, 1997, 1998],
        "authors": ["ann", "bob", "cy"],
        "references": ["", "p1", "p1;p2"],
    }
)
SPELLINGS = {
    "dates": lambda date: date,
    "seconds": lambda date: int(pd.Timestamp(date).timestamp()),
    "milliseconds": lambda date: int(pd.Timestamp(date).timestamp()) * 1000,
    "nanoseconds": lambda date: int(pd.Timestamp(date).timestamp()) * 10**9,
    "digits": lambda date: int(date.replace("-", "")),
}


def timed(times, author="dee", paper="p1"):
    return pd.DataFrame({"author": author, "paper": paper, "time": times})


def ingested(folder, *paths, **relations):
    jobs.ingest(*paths, **relations, text_model="none", store=folder / "store")
    return Store(folder / "store")


def seen_at(store, time):
    """The graph of a pair with this time."""
    jobs.add_pairs("asked", timed([time]), store=store)
    return store.graph(store.manifest.pairs["asked"].snapshot)


def unmark(store):
    """Leave out what format 1 did not record."""
    path = store.path / "manifest.json"
    fields = json.loads(path.read_text())
    del fields["dataset"]["times"]
    path.write_text(json.dumps(fields))


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("is_marked", [True, False])
def test_a_paper_is_visible_from_the_first_day_of_the_next_year(tmp_path, spell, is_marked):
    store = ingested(tmp_path, PAPERS, reads=timed([spell("1997-06-01")]))
    if not is_marked:
        unmark(store)
    citations_and_clicks = {
        1997: (0, 0),
        "1997-06-01": (0, 0),
        "1997-12-31T23:59:59.9": (0, 1),
        "1998-01-01": (1, 1),
        1998: (1, 1),
        spell("1998-12-31"): (1, 1),
        1999: (3, 1),
    }
    for time, (citations, clicks) in citations_and_clicks.items():
        graph = seen_at(store, time)
        assert (graph.cites.nnz, graph.reads.nnz) == (citations, citations + clicks), time


def test_sql_shows_times_as_they_were_given(tmp_path):
    store = ingested(tmp_path, PAPERS, reads=timed(["1997-06-01"]))
    assert store.sql("SELECT time FROM cites ORDER BY 1").time.tolist() == [1997, 1998, 1998]
    assert store.sql("SELECT max(time) AS time FROM reads").time[0] == 865_123_200


@pytest.mark.parametrize("reads", SPELLINGS.values(), ids=SPELLINGS)
def test_reads_in_one_spelling_meet_pairs_in_any(tmp_path, reads):
    store = ingested(tmp_path, reads=timed([reads("2014-12-31"), reads("2015-06-01")], paper=["p1", "p2"]))
    assert seen_at(store, 2015).reads.nnz == 1
    for spell in SPELLINGS.values():
        assert [seen_at(store, spell(date)).reads.nnz for date in ("2015-06-01", "2015-06-02")] == [1, 2]


def test_dates_before_1973_are_not_taken_for_plain_numbers(tmp_path):
    store = ingested(tmp_path, PAPERS, reads=timed(["1969-07-20T20:17:00", "1971-02-05T09:18:00"], paper=["p1", "p2"]))
    assert [seen_at(store, time).reads.nnz for time in (1969, 1970, "1971-02-05T09:19:00")] == [0, 1, 2]


def test_a_snapshot_knows_nothing_of_later_papers(tmp_path):
    vectors = pd.DataFrame({"paper": PAPERS.id, "vector": [[1.0, 2.0]] * 3})
    store = ingested(tmp_path, PAPERS, content=vectors, reads=timed(["1997-06-01"], paper="p2"))
    for time, known in {"1997-05-01": 1, "1997-07-01": 2, 1998: 2, 1999: 3}.items():
        graph = seen_at(store, time)
        assert np.isfinite(graph.years).sum() == graph.content.any(axis=1).sum() == known


def test_undated_reads_stay_unless_others_are_dated(tmp_path):
    store = ingested(tmp_path, reads=pd.DataFrame({"author": ["ann", "bob"], "paper": "p2"}))
    assert seen_at(store, "2005-01-01").reads.nnz == seen_at(store, 17).reads.nnz == 2
    assert seen_at(ingested(tmp_path, reads=timed(["2004-01-01"])), 2005).reads.nnz == 1


def test_a_counter_passes_through_no_years(tmp_path):
    for start, stop in ((0, 1800), (1800, 2100), (2100, 5000)):
        store = ingested(tmp_path, reads=timed(range(start, stop), paper=range(start, stop)))
    assert [seen_at(store, time).reads.nnz for time in (900, 2015, 2015.5)] == [900, 2015, 2016]
    with pytest.raises(InputError, match="has dates, but the data's times are plain numbers"):
        seen_at(store, "2015-06-01")


@pytest.mark.parametrize("number", [17, 2005.5, 20151301, 5e10])
def test_numbers_that_cannot_be_placed_are_refused(tmp_path, number):
    store = ingested(tmp_path, PAPERS)
    before = store.manifest
    with pytest.raises(InputError, match=f"the time {number:.15g}, which cannot be placed"):
        ingested(tmp_path, reads=timed([number]))
    with pytest.raises(InputError, match="cannot be placed"):
        seen_at(store, number)
    with pytest.raises(InputError, match=r"`year` .* cannot be placed"):
        jobs.topn(year=number, store=store)
    assert store.manifest.dataset == before.dataset
    assert store.graph(Snapshot(before=1998)).cites.nnz == 1
