import os
import subprocess
import sys
from unittest.mock import patch

import numpy as np
from dense import graphs, normalise, prune, random_graph
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from citehop.engine.sparse import hubs
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.propagation import Hop, Propagation


def step(matrix, how="row"):
    row_power, column_power = {"row": (1, 0), "column": (0, 1), "sym": (0.5, 0.5), "none": (0, 0)}[how]
    return Matrix(csr_array(matrix)).normalised(row_power, column_power)


def read_all(paths):
    rows, columns = paths[0][0].matrix.shape[0], paths[0][-1].matrix.shape[1]
    starts, targets = np.arange(rows + 1) * columns, np.tile(np.arange(columns), rows)
    return Propagation(paths).read(np.arange(rows), starts, targets).reshape(-1, rows, columns)


@given(
    graphs(), st.lists(st.integers(0, 12), min_size=1, max_size=4), st.sampled_from(["row", "column", "sym", "none"])
)
def test_every_prefix_matches_the_dense_definition(graph, top_ks, how):
    reads, cites = graph.reads.toarray(), graph.cites.toarray()
    paths, expected, citing = [(Hop(step(reads, how)),)], [normalise(reads, how)], step(cites, how)
    for top_k in top_ks:
        paths.append((*paths[-1], Hop(citing, top_k)))
        expected.append(prune(expected[-1] @ normalise(cites, how), top_k))
    assert_allclose(read_all(paths), expected, rtol=1e-5)


def graph_of_hubs(seed, papers, hubs):
    """Each hub is cited by all papers or by some of them, and many authors read little else."""
    rng = np.random.default_rng(seed)
    cites = rng.random((papers, papers)) < rng.choice([0, 1, 3]) / papers
    cites[:, :hubs] = rng.random((papers, hubs)) < rng.choice([0.4, 0.9, 1], hubs)
    reads = rng.random((12, papers)) < rng.choice([0, 0.02, 0.1, 1], (12, 1))
    reads[:, :hubs] = rng.random((12, hubs)) < 0.6
    return reads * 1.0, cites * 1.0


@settings(max_examples=150)
@given(
    st.builds(graph_of_hubs, st.integers(0, 2**30), st.integers(30, 120), st.integers(1, 4)),
    st.lists(st.tuples(st.sampled_from([0, 1, 1, 2, 2, 3]), st.sampled_from([1, 3, 10, 25, 200, 0])), max_size=4),
    st.sampled_from(["row", "row", "none", "sym", "column"]),
)
def test_hubs_that_are_never_written_out_give_the_dense_values(graph, chain, how):
    reads, cites = graph
    weights = (cites + cites.T) * np.random.default_rng(0).integers(1, 4, cites.shape)
    links = [cites, cites.T, cites + cites.T]
    dense = [*(normalise(link, how) for link in links), weights]
    matrices = [*(step(link, how) for link in links), Matrix(csr_array(weights, dtype=np.float32), weighted=True)]
    paths, expected = [(Hop(step(reads, how), 20),)], [prune(normalise(reads, how), 20)]
    for which, top_k in chain:
        paths.append((*paths[-1], Hop(matrices[which], top_k)))
        expected.append(prune(expected[-1] @ dense[which], top_k))
    with patch.object(hubs, "_SMALLEST_CROWD", 8):
        assert_allclose(read_all(paths), expected, rtol=1e-5)


def test_a_tie_of_the_whole_catalogue_goes_on_without_its_members():
    papers = 6000
    chain = np.arange(1, papers - 1)
    edges = np.r_[np.arange(1, papers), chain + 1], np.r_[np.zeros(papers - 1, int), chain]
    cited_by = csr_array((np.ones(len(edges[0])), edges), shape=(papers, papers)).T  # all cite 0, and the one before
    start, hop = Hop(step(np.eye(1, papers))), Hop(step(cited_by), 10)
    paths = [(start, hop), (start, hop, hop)]
    assert len(Propagation(paths)._matrices[1]) < papers + 100  # the hub's row is not among the entries
    first, second = read_all(paths)[:, 0] * (papers - 1)
    assert_allclose(first, np.arange(papers) >= 1, rtol=1e-6)
    assert_allclose(second, np.arange(papers) >= 2, rtol=1e-6)


def test_weights_count_in_products_and_in_degrees():
    graph = random_graph(3, 6, 40, 0.3)
    reads = graph.reads.toarray()
    tags = (graph.cites.toarray()[:, :25] * np.random.default_rng(0).random((40, 25))).astype(np.float32)
    weighted = Matrix(csr_array(tags), weighted=True).normalised()
    there = prune(normalise(reads) @ (tags / np.maximum(tags.sum(axis=1, keepdims=True), 1e-9)), 5)
    back = Matrix(csr_array(tags), weighted=True).T
    paths = [(Hop(step(reads)), Hop(weighted, 5), Hop(back, top_k)) for top_k in (0, 7)]  # pulled, and pushed
    assert_allclose(read_all(paths), [there @ tags.T, prune(there @ tags.T, 7)], rtol=1e-5)


def test_rows_longer_than_every_buffer():
    graph = random_graph(0, 3, 3000, 0.01)
    reads, cites = graph.reads.toarray(), graph.cites.toarray()
    hop = Hop(step(cites), 700)
    expected = prune(prune(normalise(reads) @ normalise(cites), 700) @ normalise(cites), 700)
    assert_allclose(read_all([(Hop(step(reads)), hop, hop)])[0], expected, rtol=1e-5)


def test_ties_at_the_cut_are_all_kept():
    reads, cites = np.array([[1, 1, 0, 0, 0]]), np.zeros((5, 5))
    cites[0, [2, 3]] = cites[1, [2, 4]] = 1
    values = read_all([(Hop(step(reads)), Hop(step(cites), top_k)) for top_k in (1, 2)])
    assert values[:, 0].tolist() == [[0, 0, 0.5, 0, 0], [0, 0, 0.5, 0.25, 0.25]]


def test_renumbering_changes_no_bit():
    graph = random_graph(1, 30, 900, 0.02)
    reads, cites = graph.reads.toarray(), graph.cites.toarray()
    order = np.random.default_rng(0).permutation(900)

    def values(reads, cites):
        return read_all([(Hop(step(reads)), *[Hop(step(cites), 100)] * 4)])[0]

    assert_array_equal(values(reads[:, order], cites[order][:, order]), values(reads, cites)[:, order])


def test_shared_prefixes_are_one_node_and_repeated_paths_one_column():
    graph = random_graph(2, 4, 20, 0.2)
    start, hop = Hop(step(graph.reads.toarray())), Hop(step(graph.cites.toarray()), 5)
    paths = [(start, hop, hop), (start, hop), (start, hop, hop)]
    assert len(Propagation(paths)._nodes) == 3
    assert_array_equal(read_all(paths), [read_all([path])[0] for path in paths])


def test_a_processor_without_avx2_gives_the_same_values(tmp_path):
    test = f"{__file__}::test_renumbering_changes_no_bit", f"{__file__}::test_ties_at_the_cut_are_all_kept"
    generic = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", *test], env=generic, capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout
