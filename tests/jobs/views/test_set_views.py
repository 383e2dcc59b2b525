"""The views of `default` and `best` against dense numpy, and on graphs whose answer is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from citehop.jobs.features.catalog import declare_view
from citehop.schemas.graph import Block, Graph

AUTHORS, PAPERS = 21, 41


def graph_of(reads, cites, coauthors=None):
    coauthors = np.zeros((len(reads), len(reads))) if coauthors is None else coauthors
    return Graph(*(csr_array(matrix, dtype=np.float32) for matrix in (reads, cites, coauthors, 0 * reads)))


def view(kind, graph, **params):
    """Each column as (authors, papers)."""
    context = SimpleNamespace(
        graph=graph, device="cpu", fitted=lambda name, params, fit: fit(), is_whole=True, few_keys=False
    )
    block = Block(*np.indices(graph.reads.shape).reshape(2, -1))
    columns = declare_view(kind, {"kind": kind, **params}).prepare(context)(block)
    return {name.removeprefix(f"{kind}_"): values.reshape(graph.reads.shape) for name, values in columns.items()}


@pytest.fixture(scope="module")
def dense():
    rng = np.random.default_rng(0)
    reads, cites = 1.0 * (rng.random((AUTHORS, PAPERS)) < 0.15), np.tril(rng.random((PAPERS, PAPERS)) < 0.1, -1) * 1.0
    reads[0] = reads[:, 0] = cites[:, 0] = 0
    return reads, cites


@pytest.fixture(scope="module")
def two_fields():
    """Odd and even nodes form two dense fields with few edges between them."""
    rng = np.random.default_rng(0)
    same = np.add.outer(np.arange(121), np.arange(121)) % 2 == 0
    reads, cites = (1.0 * (rng.random(same.shape) < np.where(same, 0.2, 0.005)) for _ in range(2))
    reads[0] = reads[:, 0] = cites[:, 0] = 0
    unread = reads == 0
    unread[0] = unread[:, 0] = False
    return graph_of(reads, np.tril(cites, -1)), unread & same, unread & ~same


def test_ease_on_everyone_is_the_closed_form(dense):
    reads, cites = dense
    # With a paper that all have read, everyone is everyone's neighbour.
    everyone = reads.copy()
    everyone[1:, 1] = 1
    damped = everyone / np.maximum(everyone.sum(axis=0), 1) ** 0.25
    inverse = np.linalg.inv(damped @ damped.T + 3 * np.eye(AUTHORS))
    weights = np.eye(AUTHORS) - inverse / np.diag(inverse)[:, None]
    found = view("ease", graph_of(everyone, 0 * cites), author_penalty=3, iterations=40)
    assert_allclose(found["score"], weights @ everyone, atol=1e-4)


def test_habits_of_a_chain_of_citations():
    cites = np.diag([0.0, 1, 1, 1], -1)  # 4 → 3 → 2 → 1
    reads = np.array([[0, 0, 0, 0, 0], [0, 3, 1, 0, 1], [0, 1, 0, 0, 0.0]])
    found = view("habits", graph_of(reads, cites, np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0.0]])))
    assert (np.diff(found["paper_era"][0, 1:]) > 0.5).all()
    assert_allclose(found["author_linked"][:, 0], [0, 2 / 4, 0])
    assert_allclose(found["author_shared"][:, 0], [0, 1 / 4, 1 / 2])
    assert_allclose(found["author_repeats"][:, 0], [0, 5 / 3, 1])


@pytest.mark.parametrize(
    ("kind", "column", "params"),
    [
        ("spectral", "reads", {"dimensions": 2}),
        ("topics", "bridge_mix", {"topics": 4, "dimensions": 2}),
        ("skipgram", "context", {"dimensions": 8}),
    ],
)
def test_embeddings_tell_two_fields_apart(two_fields, kind, column, params):
    graph, within, across = two_fields
    found = view(kind, graph, **params)[column]
    assert np.quantile(found[within], 0.05) > np.quantile(found[across], 0.95)


@pytest.mark.parametrize("kind", ["diffusion", "peers", "cocitation", "ease", "habits", "spectral", "topics"])
@pytest.mark.parametrize("read", [0, 1])
def test_a_graph_with_next_to_nothing_gives_finite_values(kind, read):
    found = view(kind, graph_of(np.diag([0.0, read]), np.zeros((2, 2))))
    assert all(np.isfinite(values).all() for values in found.values())
