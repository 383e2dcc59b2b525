from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, diags_array
from sklearn.metrics import roc_auc_score

from citehop.engine.sparse.csr import column_degrees
from citehop.engine.threads import use_threads
from citehop.models.embeddings.bpr import BprMf
from citehop.models.embeddings.content import ContentProfile, ReadSimilarities, unit_content
from citehop.models.embeddings.lightgcn import LightGcn
from citehop.models.embeddings.sampling import NegativeSampler, StoppingSlice
from citehop.models.embeddings.walks import Walks
from citehop.schemas.errors import ConfigError, has_extra
from citehop.schemas.graph import Block, Graph

WALKS, GCN = {"dimensions": 20, "length": 20, "walks": 4}, {"dimensions": 16, "epochs": 8}
MODELS = {
    "deepwalk": Walks(**WALKS),
    "gensim": Walks(**WALKS, trainer="gensim"),
    "node2vec": Walks(**WALKS, p=0.5, q=2),
    "citations": Walks(**WALKS, over=["cites"]),
    **{path: Walks(**WALKS | {"walks": 10}, bfmr=path) for path in ("bfs", "app", "pp", "papp")},
    "bpr": BprMf(dimensions=16),
    "content": ContentProfile(centred=True),
    "lightgcn": LightGcn(**GCN),
    "hinge": LightGcn(**GCN, loss="hinge", content=False, layer_weights="learned", stop_on="recall"),
    "bce": LightGcn(**GCN, loss="bce", negatives=2, layers=1),
    "hard": LightGcn(**GCN, loss="bpr", popular_negatives=0.25, coauthor_negatives=0.25, stop_on="auc"),
    "cagcn": LightGcn(**GCN, weighting="cagcn", similarity="sc"),
    "cagcn*": LightGcn(**GCN, weighting="cagcn*", layers=3),
}


@pytest.fixture(scope="module")
def split(scholarly):
    """A graph without a tenth of its reads, whose last author and paper are cold; and labelled pairs."""
    authors, papers = scholarly.n_authors + 2, scholarly.n_papers + 2

    def matrix(edges, *shape):
        return csr_array((np.ones(len(edges), np.float32), tuple(edges.T + 1)), shape=shape)

    rng = np.random.default_rng(0)
    held = rng.random(len(scholarly.reads)) < 0.1
    coauthors = matrix(scholarly.coauthors, authors, authors)
    graph = Graph(
        matrix(scholarly.reads[~held], authors, papers),
        matrix(scholarly.cites, papers, papers),
        coauthors + coauthors.T,
        matrix(scholarly.wrote, authors, papers),
        np.pad(scholarly.content(), ((1, 1), (0, 0))),
    )
    author, paper = scholarly.reads[held].T + 1
    others = rng.integers(1, papers, len(author))
    return graph, np.r_[author, author], np.r_[paper, others], np.repeat([1, 0], len(author))


def installed(model):
    if model.extra and not has_extra(model.extra):
        pytest.skip(f"needs the extra {model.extra}")
    return model


@pytest.mark.parametrize("name", MODELS)
def test_the_contract(split, name):
    model, (graph, author, paper, label) = installed(MODELS[name]), split
    with use_threads(1):
        embedding, again = model.fit(graph), model.fit(graph.only(model.uses))
    assert (len(embedding.authors), len(embedding.papers)) == graph.reads.shape
    for vectors, repeated in ((embedding.authors, again.authors), (embedding.papers, again.papers)):
        assert vectors.dtype == np.float32 and np.isfinite(vectors).all()
        assert not vectors[[0, -1]].any(), "unknown and cold nodes have zeros"
        assert_array_equal(vectors, repeated, "it is seeded, and sees only what it says it uses")
    scores = embedding.score(author, paper)
    assert_allclose(scores, (embedding.authors[author] * embedding.papers[paper]).sum(1), atol=1e-4)
    assert_allclose(embedding.score_all(author[:9], paper[:9]).diagonal(), scores[:9], atol=1e-4)
    assert roc_auc_score(label, scores) > 0.7


@pytest.mark.parametrize("name", ["deepwalk", "gensim", "app", "bpr", "content", "lightgcn", "cagcn"])
@pytest.mark.parametrize("edges", [0, 1])
def test_a_graph_with_next_to_nothing_in_it(name, edges):
    reads = csr_array(np.array([[0, 0], [0, edges]], np.float32))
    empty = csr_array((2, 2), dtype=np.float32)
    embedding = installed(MODELS[name]).fit(Graph(reads, empty, empty, reads, np.zeros((2, 3), np.float32)))
    assert np.isfinite(embedding.score(np.array([0, 1]), np.array([1, 1]))).all()


def test_without_authors_on_the_walks_an_author_is_the_mean_of_their_papers(split):
    graph = split[0]
    vectors = MODELS["app"].fit(graph).inputs()
    assert_allclose(vectors.authors[5], vectors.papers[graph.wrote[[5]].indices].mean(0), atol=1e-6)


@pytest.mark.parametrize("settings", [{"bfmr": "app", "p": 2}, {"restart": 0.5}])
def test_settings_of_another_kind_of_walk_are_refused(settings):
    with pytest.raises(ConfigError, match="bfmr"):
        Walks.parse(settings, "here")


def test_cagcn_weights_on_a_graph_done_by_hand():
    # Author 1 reads papers 1 and 2; author 2 reads 2 and 3; author 3 reads 2, 3 and 1.
    reads = csr_array(np.array([[0, 0, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1], [0, 1, 1, 1]], np.float32))
    empty = csr_array((4, 4), dtype=np.float32)
    graph = Graph(reads, empty, empty, empty)
    phi = np.array([1 + 2 / 3 + 1 / 3, 2 / 3 + 1 + 2 / 3, 1 / 3 + 2 / 3 + 1])
    share, plain = phi / phi.sum(), 1 / np.sqrt(3 * np.array([2, 3, 2]))
    for weighting, expected in (("lightgcn", plain), ("cagcn", 2 * share * plain.sum()), ("cagcn*", 2 * share + plain)):
        assert_allclose(LightGcn(weighting=weighting, gamma=2).adjacency(graph).toarray()[3, 5:], expected, rtol=1e-6)


@pytest.mark.parametrize("reads", [10, 3000])  # few enough to cut their rows out of the graph, and too many
@pytest.mark.parametrize(("layers", "learned"), [(0, False), (1, False), (2, False), (4, False), (2, True)])
def test_the_engines_gradients_are_torchs(split, layers, learned, reads):
    torch = pytest.importorskip("torch")
    from citehop.models.embeddings.lightgcn_operations import EngineOperations, TorchOperations
    from citehop.models.embeddings.lightgcn_training import pairwise_loss

    adjacency, rng = LightGcn(weighting="cagcn*").adjacency(split[0]), np.random.default_rng(0)
    assert abs(adjacency - adjacency.T).max() > 0.1
    nodes = adjacency.shape[0]
    vectors = torch.tensor(rng.normal(size=(nodes, 12)), dtype=torch.float32, requires_grad=True)
    weights = torch.tensor(rng.random(layers + 1), dtype=torch.float32, requires_grad=learned)
    both = EngineOperations(adjacency, 12), TorchOperations(adjacency, "cpu")
    for _ in range(2):  # the second step finds the first one's values in the buffers
        author, papers = rng.integers(120, size=reads), rng.integers(122, 1300, (reads, 3))
        penalties, results = rng.integers(2, size=nodes) * rng.random(nodes) / reads, []
        for operations in both:
            scores = operations.scores(vectors, weights, author, papers)
            slopes = torch.autograd.grad(pairwise_loss("bpr", scores), [vectors, weights][: 1 + learned])
            vectors.grad = slopes[0]
            operations.add_to_gradient(vectors, penalties)
            results.append([scores.detach(), *slopes])
        for ours, theirs in zip(*results, strict=True):
            assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5 * float(theirs.abs().max()))


@pytest.mark.parametrize("batches", [2, 100])
def test_an_epoch_is_that_of_plain_torch(split, batches):
    torch = pytest.importorskip("torch")
    from citehop.models.embeddings.lightgcn_training import Training

    settings = {"dimensions": 8, "content": False, "loss": "bpr", "negatives": 2, "learning_rate": 0.01, "l2": 0.1}
    model = LightGcn(**settings, weighting="cagcn*", layers=2, batches=batches)
    ours, twin = Training(model, split[0]), Training(model, split[0])
    adjacency = torch.from_numpy(model.adjacency(split[0]).toarray()).to_sparse()
    own = torch.tensor(twin.state()[0], requires_grad=True)
    optimiser = torch.optim.Adam([own], 0.01, model.betas)
    for author, papers in twin.batches():
        mixed = (own + adjacency @ (own + adjacency @ own)) / 3
        scores = (mixed[author][:, None] * mixed[papers]).sum(2)
        squares = own.square().sum(1)
        penalty = squares[author].mean() + squares[papers[:, 0]].mean() + squares[papers[:, 1:]].mean()
        optimiser.zero_grad()
        (0.1 / 2 * penalty - (scores[:, :1] - scores[:, 1:]).sigmoid().log().mean()).backward()
        optimiser.step()
    ours.epoch()
    assert_allclose(ours.state()[0], own.detach(), atol=2e-4)


@pytest.mark.parametrize("name", ["lightgcn", "hinge", "bce"])
def test_the_route_for_a_gpu_leaves_no_tensor_on_the_cpu(split, name, monkeypatch):
    """torch's `meta` device holds no values, but like a GPU it refuses to be mixed with the CPU."""
    torch = pytest.importorskip("torch")
    from citehop.models.embeddings.lightgcn_training import Training

    def on_one_device(matrix, vectors):
        assert matrix.device == vectors.device
        return 1 * vectors

    # It has neither a sparse product nor a fused Adam.
    monkeypatch.setattr(torch.sparse, "mm", on_one_device)
    monkeypatch.setattr(torch.optim, "Adam", lambda *given, fused, adam=torch.optim.Adam: adam(*given))
    training = Training(MODELS[name].model_copy(update={"batches": 1}), split[0], "meta")
    training.epoch()
    assert training.operations.adjacency.is_meta


def test_the_softmax_loss_is_cross_entropy():
    torch = pytest.importorskip("torch")
    from citehop.models.embeddings.lightgcn_training import pairwise_loss

    scores = torch.from_numpy(np.random.default_rng(0).normal(size=(7, 5)))
    assert_allclose(pairwise_loss("softmax", scores), torch.nn.functional.cross_entropy(scores, torch.zeros(7).long()))


def test_the_rate_and_the_penalty_follow_the_gain_unless_they_are_given():
    halves = csr_array((50, 50), dtype=np.float32)  # with no edge, one layer of two is zero
    assert LightGcn(layers=0).rate_and_l2(halves) == pytest.approx((0.009, 0.03))
    assert LightGcn(layers=1).rate_and_l2(halves) == pytest.approx((0.018, 0.0075))
    assert LightGcn(learning_rate=0.5, l2=0).rate_and_l2(halves) == (0.5, 0)


def test_content_tells_who_would_read_a_paper_with_no_edge(split):
    graph = split[0]
    cold = np.arange(5, graph.n_papers, 10)
    kept = diags_array(np.isin(np.arange(graph.n_papers), cold, invert=True).astype(np.float32))
    without = replace(graph, reads=(graph.reads @ kept).tocsr(), cites=(kept @ graph.cites @ kept).tocsr())
    read, authors = graph.reads[:, cold].toarray().ravel() > 0, np.arange(graph.n_authors)
    learned, cosine = (
        roc_auc_score(read, installed(MODELS[name]).fit(without).score_all(authors, cold).ravel())
        for name in ("lightgcn", "content")
    )
    assert learned > cosine - 0.04 > 0.6


def test_negatives_are_unread_and_come_from_their_pools(split):
    graph, rng = split[0], np.random.default_rng(0)
    author = int(np.diff(graph.coauthors.indptr).argmax())
    read, readers = graph.reads[[author]].indices, column_degrees(graph.reads)
    theirs = graph.reads[graph.coauthors[[author]].indices].indices

    def draw(popular, coauthors):
        return NegativeSampler(graph, popular, coauthors)(np.full(5000, author), rng)

    assert not np.isin(draw(0.25, 0.25), [0, *read]).any()
    assert np.isin(draw(0, 0.5), theirs).mean() > np.isin(draw(0, 0), theirs).mean() + 0.15
    high = np.quantile(readers, 0.75)
    assert (readers[draw(0.5, 0)] > high).mean() > (readers[draw(0, 0)] > high).mean() + 0.15


def test_the_stopping_slice_is_out_of_the_training_graph(split):
    graph = split[0]
    held = StoppingSlice(graph, "auc", np.random.default_rng(0))
    assert graph.has_read(held.author, held.paper).all() and not held.rest.has_read(held.author, held.paper).any()
    assert held.rest.reads.nnz + len(held.author) == graph.reads.nnz and len(held.author) > 100


def test_rounding_does_not_decide_whether_a_read_beats_itself(split):
    graph = split[0]
    held = StoppingSlice(graph, "auc", np.random.default_rng(0))
    scores = np.random.default_rng(1).permutation(graph.n_papers).astype(float)

    def judged(rounding):
        embedding = SimpleNamespace(
            score=lambda author, paper: scores[paper] + rounding,
            score_all=lambda authors, papers: np.tile(scores[papers], (len(authors), 1)),
        )
        return held.judge(embedding)

    assert judged(1e-6) == judged(-1e-6)


def test_similarity_statistics_match_numpy(split):
    graph = split[0]
    unit, block = unit_content(graph), Block(np.array([0, 7, 7]), np.array([3, 3, 900]))
    found = ReadSimilarities(graph.reads, unit)(block)
    read = unit[graph.reads[[7]].indices]
    cosines, among = np.sort(read @ unit[900]), ((read @ read.T).sum(1) - 1) / (len(read) - 1)
    expected = {
        **{f"top{k}": cosines[-k:].mean() for k in (1, 3, 5, 10)},
        **dict(zip(["min", "q25", "median", "q75", "q90"], np.percentile(cosines, [0, 25, 50, 75, 90]), strict=True)),
        **{f"above{level}": np.mean(cosines > level / 100) for level in (30, 50, 70)},
        "mean": cosines.mean(),
        "std": cosines.std(),
        "peak": (cosines.max() - cosines.mean()) / cosines.std(),
        "local_pct": np.mean(among < cosines.mean()),
        "coherence": among.mean(),
    }
    assert {name: values[2] for name, values in found.items()} == pytest.approx(expected, abs=1e-5)
    assert not any(values[0] for values in found.values())
