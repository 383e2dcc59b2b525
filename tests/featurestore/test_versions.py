"""A job sees one version of the store, whatever other jobs do meanwhile."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.schemas.errors import DamagedFileError
from citehop.schemas.manifest import Snapshot
from citehop.schemas.view import View


def add_a_reader(store):
    jobs.ingest(reads=pd.DataFrame({"author": [10**6] * 2, "paper": [1, 2]}), store=store.path)


def fit_degrees(version, meanwhile=lambda: None):
    def fit():
        degrees = np.diff(version.graph().reads.indptr)
        meanwhile()
        return {"degrees": degrees}

    return version.fitted("degrees", {}, "1", Snapshot(), ("reads",), fit)["degrees"]


def test_a_version_keeps_its_ids_and_graph_while_the_store_moves_on(store):
    version = store.pinned()
    authors, reads = len(version.ids["author"]), version.graph().reads.nnz
    add_a_reader(store)
    assert (len(version.ids["author"]), version.graph().reads.nnz) == (authors, reads)
    assert (len(store.ids["author"]), store.graph().reads.nnz) == (authors + 1, reads + 2)


def test_an_edit_builds_on_the_last_writer_and_shows_in_its_own_version(store):
    version = store.pinned()
    authors = len(version.ids["author"])
    add_a_reader(store)
    with version.editing() as draft:
        del draft.pairs["test"]
    for seen in (version, store):
        assert (len(seen.ids["author"]), seen.manifest.pairs) == (authors + 1, {})


def test_a_collected_version_never_gives_another_ones_graph(store):
    version = store.pinned()
    assert version.ids
    jobs.ingest(reads=pd.DataFrame({"author": [1], "paper": [1]}), store=store, replace=True)
    for file in version.manifest.dataset.tables.values():
        (store.path / file).unlink(missing_ok=True)
    with pytest.raises(DamagedFileError):
        version.graph()
    assert version.read(lambda _: version.graph()).reads.nnz == 1


def test_arrays_fitted_during_an_ingest_are_not_served_for_the_new_graph(store):
    old = fit_degrees(store.pinned(), lambda: add_a_reader(store))
    assert store.manifest.fitted == {}
    assert fit_degrees(store.pinned()).sum() == old.sum() + 2
    assert fit_degrees(store.pinned(), lambda: pytest.fail("fitted twice")).sum() == old.sum() + 2


def test_storing_arrays_keeps_the_edits_of_others_and_does_not_see_them(store):
    version = store.pinned()
    fit_degrees(version, lambda: jobs.drop("pairs", "test", store=store.path))
    assert (len(store.manifest.fitted), list(store.manifest.pairs)) == (1, [])
    assert (len(version.manifest.fitted), list(version.manifest.pairs)) == (1, ["test"])


def test_a_reader_that_fits_arrays_does_not_wait_for_a_writer(store):
    with ThreadPoolExecutor(1) as other_job, store.writing():
        assert other_job.submit(fit_degrees, Store(store.path).pinned()).result(20).sum() == store.graph().reads.nnz
    assert store.manifest.fitted == {}


def test_an_ingest_in_the_middle_of_a_recommenders_load_mixes_nothing(store):
    interruptions = []

    def prepare(context):
        while interruptions:
            interruptions.pop()(store)
        readers = context.fitted("readers", {}, lambda: {"count": context.graph.reads.sum(axis=0)})["count"]
        return lambda block: {"readers": readers[block.paper]}

    def readers_of_a_paper():
        loaded = jobs.recommender(store=store, features="readers", lists=20, candidates=20)
        return loaded.features(0, 1)["readers"].item()

    jobs.define(View("readers", {"readers": "Reads of the paper"}, prepare), store=store)
    before = readers_of_a_paper()
    with store.editing() as draft:
        draft.fitted.clear()
    interruptions.append(add_a_reader)
    assert readers_of_a_paper() == before
    assert not interruptions
    assert readers_of_a_paper() == before + 1
