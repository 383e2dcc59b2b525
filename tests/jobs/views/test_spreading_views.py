"""Every column of the views that spread from an author's reads, against its definition in dense numpy."""

from types import SimpleNamespace

import cloudpickle
import numpy as np
import pytest
from dense import every_pair, normalise, prune, random_graph
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from citehop.engine.sparse.frontier import HUB_DEGREE
from citehop.jobs.features.catalog import declare_view
from citehop.models import diffusion, node_tables, retrieval
from citehop.models.neighbours import fit_neighbours
from citehop.schemas.graph import Block, Graph


def computed(kind, graph, block=None, few_keys=False, **settings):
    view = declare_view(kind, {"kind": kind, **settings})
    context = SimpleNamespace(
        graph=graph.only(view.uses), fitted=lambda name, params, fit: fit(), is_whole=True, few_keys=few_keys
    )
    produce = view.prepare(context)
    if few_keys:
        produce = cloudpickle.loads(cloudpickle.dumps(produce))  # as for Ray
    columns = produce(every_pair(graph) if block is None else block)
    shape = graph.reads.shape if block is None else -1
    return {name.removeprefix(f"{kind}_"): values.reshape(shape) for name, values in columns.items()}


def assert_same(actual, expected, atol=1e-7, rtol=2e-4):
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        assert_allclose(actual[name], np.broadcast_to(values, actual[name].shape), rtol, atol, err_msg=name)


@pytest.fixture(scope="module", params=range(3))
def graph(request):
    """As in a store, node 0 has no edges."""
    made = random_graph(request.param, 14, 45, 0.15, hubs=request.param > 0)
    relations = (csr_array(np.pad(m.toarray(), (1, 0))) for m in (made.reads, made.cites, made.coauthors, made.wrote))
    rng = np.random.default_rng(request.param)
    content = np.pad(rng.standard_normal((45, 6), np.float32), ((1, 0), (0, 0)))
    return Graph(*relations, content=content, years=np.r_[np.nan, rng.integers(1990, 2020, 45)].astype(np.float32))


def ones(graph):
    return [1.0 * (matrix.toarray() != 0) for matrix in (graph.reads, graph.cites, graph.coauthors, graph.wrote)]


def over(top, bottom):
    top, bottom = np.broadcast_arrays(top, bottom)
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom != 0)


def sums(matrix):
    return matrix.sum(axis=1, keepdims=True)


def unit(rows):
    return over(rows, np.sqrt(sums(rows**2)))


def powers(matrix, row, column):
    return over(matrix, sums(matrix) ** row * matrix.sum(axis=0) ** column)


def bounded(rows, top_k):
    """The cut of these views: by size and with ties, unless that keeps more than twice `top_k`."""
    kept = prune(abs(rows), top_k) != 0
    place = np.argsort(np.argsort(-abs(rows).round(12), axis=1, kind="stable"), axis=1)
    return rows * np.where(sums(kept) > 2 * top_k, place < top_k, kept)


def others(by_author):
    return by_author * (1 - np.eye(*by_author.shape))


def pooled(name, rows, matrix):
    terms = rows[:, :, None] * (matrix != 0)
    breadth = over((abs(terms) ** 0.25).sum(axis=1), (matrix != 0).sum(axis=0))
    return {name: rows @ matrix, f"{name}_peak": terms.max(axis=1), f"{name}_breadth": breadth}


def rare_cosines(read, circles):
    roots = (circles.sum(axis=0) + 1) ** -0.25
    return unit(read * roots) @ unit(circles * roots).T


def coverage(read, circles):
    return read @ circles.T / (circles.sum(axis=1) + 1)


@pytest.mark.parametrize("top_k", [4, 1000])
def test_peers(graph, top_k):
    r, c, s, _ = ones(graph)
    links, social = normalise(c + c.T, "none"), normalise(s + np.eye(len(s)))
    alike = others(bounded(rare_cosines(r, r), top_k + 1))
    liked = bounded(alike**2 @ powers(r, 0.5, 0), top_k)
    liked = over(liked, sums(liked))
    near = far = bounded(social @ social, top_k)
    for _ in range(3):
        far = bounded(far @ social, top_k)
    far = others(far)
    expected = {
        **pooled("cos", alike, r),
        "closest": alike.max(axis=1, keepdims=True),
        "crowd": sums(alike),
        "share": liked,
        "share_fwd": liked @ normalise(c, "sym"),
        "share_bwd": liked @ normalise(c.T, "sym"),
        "share_cite1": liked @ normalise(links),
        "share_cite2": bounded(liked @ normalise(links), top_k) @ powers(links, 1, 1),
        "circle2": near @ r,
        "circle5": far @ r,
        "circle_cite": bounded(bounded(far @ normalise(r), top_k) @ normalise(links), top_k) @ powers(links, 1, 1),
    }
    assert_same(computed("peers", graph, top_k=top_k), expected)


@pytest.mark.parametrize("top_k", [4, 1000])
def test_cocitation(graph, top_k):
    r, c, _, _ = ones(graph)
    forward, lazy = normalise(c, "sym"), powers(normalise(c + c.T, "none") + np.eye(len(c)), 0.25, 0.75)
    covered = bounded(coverage(r, c), top_k)
    expected = {
        "together": bounded(r @ forward.T, top_k) @ forward,
        "coupling": bounded(r @ forward, top_k) @ forward.T,
        **pooled("coverage", covered, c),
        "written": covered**3 @ c,
        "damped1": r @ lazy,
        "damped2": np.sqrt(bounded(r @ lazy, top_k)) @ lazy,
    }
    assert_same(computed("cocitation", graph, top_k=top_k), expected)


@pytest.mark.parametrize(("neighbours", "top_k"), [(5, 6), (1000, 1000)])
def test_ease(graph, neighbours, top_k):
    r, c, _, _ = ones(graph)
    lists, linked = np.r_[r, c], normalise(c + c.T, "sym")
    damped = lists / np.maximum(r.sum(axis=0), 1) ** 0.25
    gram, penalties = damped @ damped.T, np.repeat([60, 8], [len(r), len(c)])
    chosen = others(bounded(gram[: len(r)] / np.sqrt(np.diag(gram) + penalties), neighbours + 1)) != 0
    weights = np.zeros(chosen.shape)
    for author, own in enumerate(chosen):
        weights[author, own] = np.linalg.solve(gram[own][:, own] + np.diag(penalties[own]), gram[author, own])
    predicted = bounded(weights @ lists, top_k)
    expected = {
        "score": weights @ lists,
        "peak": (weights[:, :, None] * lists).max(axis=1),
        "fit": over(sums(weights * gram[: len(r)]), sums(damped[: len(r)] ** 2)),
        "cite1": predicted @ linked,
        "cite2": bounded(predicted @ linked, top_k) @ linked,
    }
    assert_same(computed("ease", graph, neighbours=neighbours, top_k=top_k, iterations=60), expected, atol=1e-5)


@pytest.mark.parametrize(("top_k", "hub_degree"), [(None, HUB_DEGREE), (None, 5), (7, HUB_DEGREE)])
def test_diffusion(graph, top_k, hub_degree, monkeypatch):
    monkeypatch.setattr(diffusion, "HUB_DEGREE", hub_degree)
    r, c, _, _ = ones(graph)
    links, start = normalise(c + c.T, "none"), over(graph.reads.toarray() ** 0.5, sums(graph.reads.toarray() ** 0.5))
    degree, linked = np.maximum(r.sum(axis=0) + links.sum(axis=0), 1), normalise(links, "column")
    outward, onward = np.c_[normalise(r).T, np.eye(len(c))], np.r_[r, links] / degree

    # Dense rows are rounded to three digits at each hop. `usual` always comes from those.
    dense_rounding = 0.012
    rounding = 1e-5 if top_k else dense_rounding

    def cut(rows):
        return bounded(rows, top_k) if top_k else rows

    def shares_below(rows, values):
        """Values that differ by rounding alone may fall either way."""
        return [(rows[:, None, 1:] < values[:, :, None] * (1 + off)).mean(axis=2) for off in (-rounding, rounding)]

    expected, between, front = {}, {}, start / degree
    for step in range(1, 5):
        halfway = cut(front @ outward)
        nearness = expected[f"walk{step}"] = halfway @ onward
        front = cut(nearness)
        if depth := {2: "near", 4: "far"}.get(step):
            expected[f"{depth}_mass"], between[f"{depth}_pct"] = nearness * degree, shares_below(front, nearness)
            expected |= pooled(f"{depth}_linked", front, linked)
            expected |= pooled(f"{depth}_readers", halfway[:, : len(r)], normalise(r, "column"))
    own = np.log(front[:, 1:] + 1e-11)
    usual = np.log((start / degree @ np.linalg.matrix_power(outward @ onward, 4))[r.any(axis=1)] + 1e-11)
    expected |= {"author_mean": own.mean(axis=1)[:, None], "author_sd": own.std(axis=1)[:, None]}
    expected |= {"paper_mean": usual.mean(axis=0), "paper_sd": usual.std(axis=0)}
    z = (np.log(nearness + 1e-11) - usual.mean(axis=0)) / (usual.std(axis=0) + 0.1)

    front = cut(start / np.maximum(links.sum(axis=0), 1) @ linked)
    expected["cite1"] = front
    for step in range(2, 5):
        expected[f"cite{step}"] = front @ linked
        front = cut(front @ linked)
    expected["cite_sum"] = sum(0.7**step * expected[f"cite{step + 1}"] for step in range(4))
    between["cite_pct"] = shares_below(front, expected["cite4"])

    actual = computed("diffusion", graph, **({"exact_up_to": 0, "top_k": top_k} if top_k else {}))
    for name, (least, most) in between.items():
        assert_allclose(np.clip(actual[name], least, most), actual.pop(name), atol=1e-6, err_msg=name)
    assert_allclose(actual.pop("paper_z"), z, 4 * dense_rounding, 4 * dense_rounding)
    for name in ("author_mean", "author_sd", "paper_mean", "paper_sd"):  # of logarithms, so the error is absolute
        atol = rounding if name.startswith("author") else dense_rounding
        assert_allclose(actual.pop(name), np.broadcast_to(expected.pop(name), r.shape), 1e-4, atol, err_msg=name)
    assert_same(actual, expected, rtol=max(rounding, 2e-4))


def test_circles(graph):
    r, c, _, _ = ones(graph)
    expected = {}
    for prefix, circles in (("by_readers", r), ("by_citers", c), ("by_references", c.T)):
        counted = np.ones((len(r), len(circles)))
        counted = others(counted) if circles is r else counted
        sizes, degrees, shared = circles.sum(axis=1), circles.sum(axis=0), r @ circles.T
        cosine2, rare2 = over(shared**2, sums(r) * (sizes + 1)), rare_cosines(r, circles) ** 2
        likenesses = {
            "met": shared > 0,
            "cosine2": cosine2,
            "cosine4": cosine2**2,
            "rare2": rare2,
            "rare4": rare2**2,
            "covered": coverage(r, circles) ** 3,
            "walk": over(r / (degrees + 1) @ circles.T, sizes),
        }
        for name, likeness in likenesses.items():
            terms = (likeness * counted)[:, :, None] * circles
            expected[f"{prefix}_{name}_sum"] = terms.sum(axis=1)
            expected[f"{prefix}_{name}_mean"] = over(terms.sum(axis=1), degrees)
            expected[f"{prefix}_{name}_max"] = terms.max(axis=1)
        del expected[f"{prefix}_met_max"]
        together = np.einsum("ac,cp,cq,aq->apq", counted, circles, circles, r)  # author, paper, one of their reads
        cosines = np.sort(together / np.sqrt(np.outer(degrees + 1, degrees + 1)))
        expected[f"{prefix}_cosine_max"] = cosines[:, :, -1]
        expected[f"{prefix}_cosine_top3"] = cosines[:, :, -3:].sum(axis=2)
        expected[f"{prefix}_cosine_squares"] = (cosines**2).sum(axis=2)
        expected[f"{prefix}_given_max"] = (together / (degrees + 2)).max(axis=2)
        expected[f"{prefix}_implies_max"] = together.max(axis=2) / (degrees + 2)
    assert_same(computed("circles", graph), expected)


@pytest.mark.parametrize(("voters", "matches"), [(3, 5), (200, 500)])
def test_retrieval(graph, voters, matches, monkeypatch):
    monkeypatch.setattr(retrieval, "_VOTERS", voters)
    monkeypatch.setattr(retrieval, "_CONTENT_MATCHES", matches)
    r, c, s, w = ones(graph)
    known = np.maximum(r, w)

    def votes(weights, circles):
        return weights @ circles * (circles.sum(axis=0) + 1) ** -0.1

    content = unit(graph.content[1:].astype(float))
    content = np.pad(unit(content - content.mean(axis=0)), ((1, 0), (0, 0)))
    cosines = np.maximum(known @ content @ content.T * (r.sum(0) + w.sum(0) + c.sum(0) + c.sum(1) > 0), 0)
    best = np.r_[*(prune(row[None], matches + int(count)) for row, count in zip(cosines, known.sum(1), strict=True))]
    signal = signals(graph, half_life=2)
    sources = {
        "readers": votes(others(prune(rare_cosines(known, r), voters + 1)) ** 4, r),
        "cocited": votes(prune(coverage(known, c), voters) ** 3, c),
        "coupled": votes(prune(coverage(known, c.T), voters) ** 3, c.T),
        "cited": votes(known / np.sqrt(c.sum(axis=1) + 1), c),
        "citing": votes(known / np.sqrt(c.sum(axis=0) + 1), c.T),
        "coauthors": s @ r,
        "colleagues": s @ w,
        "filtered": smoothed(graph, signal + 0.5 * normalise(s) @ signal, half_life=2),
        "content": np.maximum(best - (cosines - best).max(axis=1, keepdims=True), 0) ** 2,
    }
    expected, blend = {}, 0
    for (name, scores), weight in zip(sources.items(), (1, 0.7, 0.2, 0.4, 0.3, 0.3, 0.3, 4, 0.4), strict=True):
        largest = (scores * (1 - known)).max(axis=1, keepdims=True)
        expected[name] = scores / np.where(largest > 0, largest, 1)
        blend = blend + weight * np.sqrt(expected[name]) * (1 - known)
    actual = computed("retrieval", graph)
    rank, own = actual.pop("rank"), actual["blend"]
    assert_same(actual, expected | {"blend": blend}, atol=1e-4)
    assert_allclose(rank, 1 + (own[:, None, :] > own[:, :, None]).sum(axis=2))


def faded(graph, half_life):
    age = graph.years[ones(graph)[3].any(axis=0)].max() - graph.years
    return np.nan_to_num(0.5 ** np.clip(age / half_life, 0, 20), nan=0.5)


def with_owners(links):
    return links + np.diag(links.any(axis=1))


def signals(graph, half_life=None):
    r, c, _, w = ones(graph)
    known = np.maximum(r, w)
    return known if half_life is None else known * np.sqrt(w * faded(graph, half_life) @ with_owners(c) + 0.02)


def normalised_lists(graph):
    """A, and D to the power of β."""
    c = ones(graph)[1]
    lists = np.vstack([signals(graph), with_owners(c), 0.5 * with_owners(c.T)])
    degrees = lists.sum(axis=0) + 3
    return lists / np.sqrt(sums(lists) + 3) / np.sqrt(degrees), degrees**0.3


def smoothed(graph, signal, half_life=None, steps=1):
    (lists, lift), trust = normalised_lists(graph), 1
    if half_life is not None:
        recent, w = faded(graph, half_life), ones(graph)[3]
        trust = np.r_[np.where(w.any(axis=1), normalise(w) @ recent, 1), recent, recent]
    reached = (signal / lift) @ lists.T * trust * (1 - np.eye(len(signal), len(lists)))
    for _ in range(steps - 1):
        reached = reached @ lists @ lists.T * trust
    return reached @ lists * lift * (1 if half_life is None else faded(graph, 4 * half_life))


@pytest.mark.parametrize("half_life", [None, 4])
def test_polynomial_filters(graph, half_life):
    signal = signals(graph, half_life)
    first, second = (smoothed(graph, signal, half_life, steps) for steps in (1, 2))
    expected = {"step1": first, "step2": second, "step2_gain": over(second, first), "step2_edge": first - second}
    expected["coauthors"] = smoothed(graph, normalise(ones(graph)[2]) @ signal, half_life)
    assert_same(computed("filters", graph, degree=2, dimensions=0, half_life=half_life), expected, atol=1e-6)


def test_the_low_pass_filter_is_that_of_an_exact_svd(graph):
    (lists, lift), signal = normalised_lists(graph), signals(graph)
    _, strengths, axes = np.linalg.svd(lists[np.count_nonzero(lists, axis=1) >= 8], full_matrices=False)
    dimensions = 3 + int((strengths[2:12] / strengths[3:13]).argmax())  # the iteration ends soonest at a gap
    papers = axes[:dimensions].T.round(12)
    authors, cosines = signal / lift @ papers, unit(papers) @ unit(papers).T
    score = authors @ papers.T * lift
    expected = {
        "score": score,
        "share": over(score, over(sums(score * signal / lift**2), sums(signal / lift**2))),
        "cos": unit(authors) @ unit(papers).T,
        "grip": (papers**2).sum(axis=1) / np.maximum(np.count_nonzero(lists, axis=0), 1),
    }
    actual = computed("filters", graph, dimensions=dimensions, rounds=100, nearness=True)
    to_own = np.maximum(signal[:, :, None] * cosines, 0)
    expected |= {"max": to_own.max(axis=1), "squares": (to_own**2).sum(axis=1), "eighths": (to_own**8).sum(axis=1)}
    assert_same({name: actual[f"{name}{dimensions}"] for name in expected}, expected, atol=2e-3)


@pytest.mark.parametrize("count", [10, 60])
def test_neighbours(graph, count):
    r = ones(graph)[0]
    weights = (r.sum(axis=1) + 5) ** -0.5
    lengths = weights @ r + weights[r.any(axis=1)].mean()
    cosines = others(r.T * weights @ r / np.sqrt(np.outer(lengths, lengths))) * (r.sum(axis=0) >= 3)[:, None]
    # Rounding decides between equal cosines, so the order is the table's, once that is shown to be a right one.
    table, order = fit_neighbours(graph, count, seed=0), np.zeros((graph.n_papers, count), int)
    order[table["papers"]] = table["nodes"]
    near = np.take_along_axis(cosines, order, axis=1)
    assert_allclose(near, -np.sort(-np.pad(cosines, ((0, 0), (0, count))))[:, :count], 1e-5)
    held = r[:, order] * (near > 0)
    expected = {
        "nearest_share": over((held * near)[..., :8].sum(axis=2), near[:, :8].sum(axis=1)),
        "share": over((held * near).sum(axis=2), near.sum(axis=1)),
        "sharp_share": over((held * near**4).sum(axis=2), (near**4).sum(axis=1)),
        "by_rank": held @ (1 / (np.arange(near.shape[1]) + 3)),
        "first": np.where(held.any(axis=2), held.argmax(axis=2), count),
        "total": (held * near).sum(axis=2),
        "closest": near[:, 0],
        "crowd": near.sum(axis=1),
    }
    assert_same(computed("neighbours", graph, neighbours=count), expected)


def test_trends(graph):
    _, c, _, w = ones(graph)
    recent, content = faded(graph, 2) * w.any(axis=0), unit(graph.content[1:].astype(float))
    content = np.pad(unit(content - content.mean(axis=0)), ((1, 0), (0, 0)))
    cosines = unit((w * recent + 0.3 * (w * recent) @ c) @ content) @ content.T
    rush = recent**2 @ c
    expected = {
        "rush": rush,
        "rate": rush / np.maximum(1 - recent**2, 0.2),
        "references": c @ rush / (c.sum(axis=1) + 1),
        "fashion": unit(recent[None] ** 2 @ content) @ content.T,
    }
    for name, sharpness in (("broad", 4), ("narrow", 10)):
        pull = recent * np.exp(sharpness * cosines)
        pull *= recent.sum() / sums(pull)
        cited = pull @ c
        own = {"pull": pull, "cited": cited / recent.sum(), "cited_share": cited / (recent @ c + 1)}
        expected |= {f"{name}_{column}": values for column, values in own.items()}
    assert_same(computed("trends", graph), expected, atol=1e-6)


def test_career(graph):
    _, c, _, w = ones(graph)
    age = graph.years[w.any(axis=0)].max() - graph.years
    recency = np.nan_to_num(0.5 ** (np.maximum(age, 0) / 3), nan=0.5)
    wrote, cite, cited_by, writers = (powers(matrix, 0.5, 0) for matrix in (w, c, c.T, w.T))
    own, momentum = wrote * recency, recency @ c
    team, cited = own @ writers @ wrote, own @ cite
    paths = {
        "citing_own": own @ cited_by,
        "cocited_own": (own @ cited_by * recency) @ cite,
        "cited": cited @ cite,
        "citing": cited @ cited_by,
        "cocited": (cited @ cited_by * recency) @ cite,
        "team_wrote": team,
        "team_cited": (team * recency) @ cite,
        "circle_wrote": (team * recency) @ writers @ wrote,
        "cited_wrote": cited @ writers @ wrote,
        "cited_cited": (cited @ writers @ wrote * recency) @ cite,
    }
    content, latest = unit(graph.content), np.fmax.reduce(np.where(w > 0, graph.years, np.nan), axis=1, keepdims=True)
    expected = {
        **paths,
        **{f"{name}_share": values / (1 + momentum) for name, values in paths.items()},
        "content": unit(w * recency @ content) @ content.T,
        "content_cited": unit(w * recency @ c @ content) @ content.T,
        "papers": sums(w),
        "activity": sums(w * recency),
        "gap": latest - graph.years,
        "paper_age": age,
        "paper_momentum": momentum,
        "paper_momentum_share": over(momentum, c.sum(axis=0)),
        "paper_team": w.sum(axis=0),
        "paper_team_momentum": normalise(w.T) @ normalise(w) @ momentum,
    }
    assert_same(computed("career", graph), expected, atol=1e-6)


def like_readers(count):
    """Author 1 read papers 1 to 5. So did `count` others, who all read paper 6 as well."""
    reads = np.zeros((count + 2, 8), np.float32)
    reads[1:, 1:6] = reads[2:, 6] = 1
    return Graph(csr_array(reads), csr_array((8, 8)), csr_array((count + 2,) * 2), csr_array(reads.shape))


@pytest.mark.parametrize("count", [150, 260, 1700, 3 * HUB_DEGREE])
def test_a_tie_among_like_readers_of_any_number_keeps_their_votes(count):
    graph, key = like_readers(count), Block(np.array([1]), np.array([6]))
    voters = count if count <= 400 else 200
    shared, own = 5 / np.sqrt(count + 1), 1 / np.sqrt(count)
    score = voters * shared / (voters * (shared + own) + 60)
    assert computed("ease", graph, key)["score"] == pytest.approx(score, rel=0.01)
    assert computed("peers", graph, key)["cos"] > 0.9 * min(count, 1500)


def test_papers_of_the_same_content_are_retrieved_however_many_they_are():
    reads, content = np.zeros((3, 900), np.float32), np.zeros((900, 2), np.float32)
    reads[1, 1] = reads[2, 2:] = 1
    content[1:700, 0] = content[700:, 1] = 1
    graph = Graph(csr_array(reads), csr_array((900, 900)), csr_array((3, 3)), csr_array((3, 900)), content)
    assert computed("retrieval", graph, Block(np.array([1, 1]), np.array([600, 800])))["content"].tolist() == [1, 0]


@pytest.mark.parametrize(("kind", "settings"), [("spectral", {}), ("topics", {"topics": 19}), ("content_smoothed", {})])
@pytest.mark.parametrize("worth_the_whole", [0.25, 1e9])
def test_rows_made_for_a_few_keys_equal_those_of_whole_tables(graph, monkeypatch, kind, settings, worth_the_whole):
    monkeypatch.setattr(node_tables, "_WORTH_THE_WHOLE", worth_the_whole)
    whole = computed(kind, graph, **settings)
    for authors, papers in [([0], [0]), ([1], [7]), ([3, 3, 9], [2, 40, 2])]:
        block = Block(np.array(authors, np.int32), np.array(papers, np.int32))
        for name, values in computed(kind, graph, block, few_keys=True, **settings).items():
            np.testing.assert_array_equal(values, whole[name][authors, papers], name)
