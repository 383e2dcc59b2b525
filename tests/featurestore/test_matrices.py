import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.engine.simd.packing import SLACK
from citehop.engine.sparse.layouts import SPARE_ENTRIES
from citehop.engine.sparse.paths import matrix_of
from citehop.featurestore import Store
from citehop.featurestore.files import Files
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Snapshot
from citehop.schemas.tables import ENDS


def random_edges(relation, seed=0, rows=400):
    return pd.DataFrame(np.random.default_rng(seed).integers(30, size=(rows, 2)), columns=list(ENDS[relation]))


def dense(table):
    counts = np.zeros((31, 31))
    np.add.at(counts, tuple(table.to_numpy().T + 1), 1)
    return counts


def is_mapped(array):
    while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
        array = array.base
    return isinstance(array, np.memmap)


def files_of(store):
    return {f"matrices/{path.name}" for path in (store.path / "matrices").iterdir()}


@pytest.fixture
def given():
    return {name: random_edges(name, seed) for seed, name in enumerate(("reads", "cites", "coauthors"))}


@pytest.fixture
def small(tmp_path, given):
    jobs.ingest(**given, store=tmp_path / "small")
    return Store(tmp_path / "small")


def test_kernels_read_the_stored_files_as_ordinary_arrays(small, given, monkeypatch):
    monkeypatch.setattr(Files, "read_pieces", lambda *_, **__: pytest.fail("a table was loaded"))
    reads, cites, coauthors = map(dense, given.values())
    for square in (cites, coauthors):
        np.fill_diagonal(square, 0)
    expected = {"R": reads, "R.T": reads.T, "C": cites, "C.T": cites.T, "C.und": cites + cites.T}
    expected["S"] = coauthors + coauthors.T
    graph = small.graph()
    assert np.array_equal(graph.reads.toarray(), reads)
    assert np.array_equal(graph.coauthors.toarray(), expected["S"])
    assert SPARE_ENTRIES >= SLACK
    for symbol, counts in expected.items():
        matrix = matrix_of(graph, symbol)
        assert np.array_equal(matrix.to_scipy().toarray(), counts > 0)
        assert all(is_mapped(array) and array.flags.writeable for array in matrix.rows[:2])


def test_a_change_to_a_loaded_graph_reaches_neither_the_store_nor_another_graph(small):
    changed = small.graph()
    before = changed.reads.toarray()
    changed.reads.data[:] = 7
    assert np.array_equal(small.graph().reads.toarray(), before)
    assert len(jobs.verify(store=small)) == 0


def test_snapshots_share_the_relations_that_they_leave_whole_and_store_nothing(small, given):
    stored = files_of(small)
    jobs.add_pairs("held", given["reads"].assign(label=1), store=small)
    version = small.pinned()
    first, second = map(version.graph, version.groups("held").snapshots[:2])
    assert first.cites is second.cites is version.graph(Snapshot()).cites
    assert (first.reads != second.reads).nnz
    jobs.materialize("counts", pairs="held", store=small)
    assert files_of(small) == stored


@pytest.mark.parametrize("relations", [("reads", "cites", "coauthors"), RELATIONS, ("wrote", "cites")])
def test_the_tables_serve_where_the_matrices_are_damaged_until_an_ingest(tmp_path, relations):
    given = {name: random_edges(name, seed).map("id{}".format) for seed, name in enumerate(relations)}
    store = Store(tmp_path / "store")
    jobs.ingest(**given, store=store)
    expected = {name: getattr(store.graph(), name).toarray() for name in RELATIONS}
    for file in files_of(store):
        data = (store.path / file).read_bytes()
        (store.path / file).write_bytes(data[:-4] + b"\1\2\3\4")
    assert all(np.array_equal(getattr(store.graph(), name).toarray(), expected[name]) for name in RELATIONS)
    assert set(jobs.verify(store=store)["file"].to_pylist()) == files_of(store)
    jobs.ingest(**given, store=store)
    assert len(jobs.verify(store=store)) == 0
    assert is_mapped(store.graph().reads.indices)


def test_only_the_current_dataset_keeps_matrices(small, given):
    old_version, old_graph, first = small.pinned(), small.graph(), small.manifest.matrices
    assert old_version.manifest.matrices
    more = random_edges("reads", 9)
    jobs.ingest(reads=more, store=small)
    second = small.manifest.matrices
    assert (second["cites"] == first["cites"], second["reads"] == first["reads"]) == (True, False)
    assert files_of(small) == {file for stored in second.values() for file in stored.arrays.values()}
    assert np.array_equal(small.graph().reads.toarray(), dense(given["reads"]) + dense(more))
    for graph in (old_graph, old_version.graph()):  # readers of the version before
        assert np.array_equal(graph.reads.toarray(), dense(given["reads"]))
    jobs.restore(store=small)
    assert small.manifest.matrices == first
    assert len(jobs.verify(store=small)) == 0
