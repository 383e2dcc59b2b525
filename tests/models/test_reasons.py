import numpy as np
import pytest
from scipy.sparse import csr_array

from citehop.models.profiles import Profile
from citehop.models.reasons import Link, Reasons
from citehop.schemas.graph import Graph


def matrix(edges, shape):
    dense = np.zeros(shape, np.float32)
    for edge in edges:
        dense[edge] = 1
    return csr_array(dense)


def graph_of(reads, cites=(), coauthors=(), wrote=()):
    together = matrix(coauthors, (5, 5))
    return Graph(matrix(reads, (5, 8)), matrix(cites, (8, 8)), together + together.T, matrix(wrote, (5, 8)))


def test_the_summary_counts_real_paths():
    reads, cites = [(1, 1), (1, 2), (2, 3), (3, 3), (2, 4)], [(1, 3), (2, 3), (5, 1)]
    graph = graph_of(reads, cites, [(1, 2), (1, 3)], wrote=[(4, 7)])
    assert Reasons(graph).summaries(Profile.of(graph, 1), np.array([3, 4, 5, 6])) == [
        "cited by 2 papers you read; 2 co-authors read it",
        "1 co-author read it",
        "cites 1 paper you read",
        "",
    ]


def test_only_those_whose_papers_cite_are_said_to_cite():
    # Authors 1 and 2 wrote papers 6 and 7, and their reads are those papers' references. Author 3 only clicks.
    reads, cites = [(1, 1), (2, 3), (2, 4), (3, 4), (3, 1)], [(6, 1), (7, 3), (7, 4), (1, 3), (1, 4)]
    graph = graph_of(reads, cites, [(1, 2), (1, 3)], wrote=[(1, 6), (2, 7)])
    reasons, writer = Reasons(graph), Profile.of(graph, 1)
    assert reasons.summaries(writer, np.array([3, 4])) == [
        "cited by 1 paper you cite; 1 co-author cites it",
        "cited by 1 paper you cite; 2 co-authors read it",
    ]
    for reader in (Profile.of(graph, 3), writer.clicking([2])):
        assert reasons.summaries(reader, np.array([3]))[0].startswith("cited by 1 paper you read;")
    [shared] = [path for path in reasons.paths(writer, 4) if path.kind == "R R.T R"]
    assert [link.verb for link in shared.links] == ["cited", "was read by", "read"]


def test_no_direction_is_claimed_for_citations_stored_both_ways():
    graph = graph_of([(1, 1)], [(1, 2), (2, 1)])
    assert Reasons(graph).summaries(Profile.liking([1]), np.array([2])) == ["linked by citation to 1 paper you like"]


def test_a_path_through_a_hub_is_weaker():
    graph = graph_of([(1, 1), (1, 2)], [(1, 3), (1, 4), (1, 5), (1, 6), (2, 3)])
    direct, through_hub = Reasons(graph).paths(Profile.of(graph, 1), 3)
    assert direct.links == (Link("read", "paper", 2), Link("cites", "paper", 3))
    assert (direct.strength, through_hub.strength) == pytest.approx((1 / 2, 1 / 4))


@pytest.mark.parametrize("seed", range(3))
def test_paths_are_as_many_as_the_matrix_products_say(seed):
    rng = np.random.default_rng(seed)
    R, W, C, S = ((rng.random(shape) < 0.35).astype(int) for shape in ((5, 8), (5, 8), (8, 8), (5, 5)))
    R[1, 7] = W[1, 7] = 0
    np.fill_diagonal(C, 0)
    S = np.triu(S, 1) + np.triu(S, 1).T
    graph = Graph(*map(csr_array, (R, C, S, W)))
    kinds = [path.kind for path in Reasons(graph).paths(Profile.of(graph, 1), 7)]
    products = {"R C": R @ C, "S R": S @ R, "W C.T": W @ C.T, "R C.T C": R @ C.T @ C, "R R.T R": R @ R.T @ R}
    assert {kind: kinds.count(kind) for kind in products} == {kind: p[1, 7] for kind, p in products.items()}
