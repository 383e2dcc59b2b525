from types import SimpleNamespace

import numpy as np
import pytest
from dense import every_pair, graphs, normalise, prune
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from citehop.jobs.features.catalog import declare_view
from citehop.schemas.errors import ConfigError


def computed(graph, **settings):
    view = declare_view("tried", settings)
    columns = view.prepare(SimpleNamespace(graph=graph.only(view.uses)))(every_pair(graph))
    assert columns.keys() == view.columns.keys()
    return {name: values.reshape(graph.reads.shape) for name, values in columns.items()}


def ones(graph):
    return (normalise(matrix.toarray(), "none") for matrix in (graph.reads, graph.cites, graph.coauthors, graph.wrote))


@given(graphs(), st.integers(1, 12))
def test_highorder_matches_the_dense_definition(graph, top_k):
    r, c, s, _ = ones(graph)
    raw = {"sr": prune(normalise(s) @ normalise(r), top_k)}
    expected = {}
    for direction, hop in (("fwd", c), ("bwd", c.T), ("und", c + c.T)):
        for family, before, hops in (("rc", normalise(r), 4), ("src", raw["sr"], 3)):
            for k in range(1, hops + 1):
                after = raw[f"{family}{k}_{direction}"] = prune(before @ normalise(hop), top_k)
                if (family, k) != ("rc", 1):
                    expected[f"{family}{k}_{direction}_delta"] = after - before
                before = after
    popularity = np.maximum(np.log1p(r.sum(0) + c.sum(0) + c.sum(1)), 1e-30)
    expected |= raw | {f"{name}_pop": values / popularity for name, values in raw.items()}
    expected |= {f"{name}_log": np.log1p(values) for name, values in raw.items() if name.endswith("und")}
    actual = computed(graph, kind="highorder", top_k=top_k)
    assert len(actual) == 69
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        assert_allclose(actual[name], values, rtol=1e-5, atol=5e-7 if "delta" in name else 0, err_msg=name)


@given(graphs())
def test_counts_match_set_arithmetic(graph):
    r, c, s, _ = ones(graph)
    actual = computed(graph, kind="counts")
    author, paper = graph.n_authors // 2, graph.n_papers // 3
    read, team, readers = (set(np.flatnonzero(row)) for row in (r[author], s[author], r[:, paper]))
    citing, cited = set(np.flatnonzero(c[:, paper])), set(np.flatnonzero(c[paper]))
    shared = sum(len(read & set(np.flatnonzero(r[other]))) for other in readers)
    expected = {
        "author_reads": len(read),
        "author_coauthors": len(team),
        "paper_readers": len(readers),
        "paper_cited_by": len(citing),
        "paper_references": len(cited),
        "aap": len(team & readers),
        "aap_ratio": len(team & readers) / max(len(team), 1),
        "app_fwd": len(read & citing),
        "app_fwd_ratio": len(read & citing) / max(len(citing), 1),
        "app_fwd_jaccard": len(read & citing) / max(len(read | citing), 1),
        "app_bwd": len(read & cited),
        "app_bwd_ratio": len(read & cited) / max(len(cited), 1),
        "app_bwd_jaccard": len(read & cited) / max(len(read | cited), 1),
        "app": len(read & (citing | cited)),
        "app_ratio": len(read & (citing | cited)) / max(len(read), 1),
        "apap": shared,
        "apap_ratio": shared / max(len(read) * len(readers), 1),
        "has_local_evidence": int(bool(shared or team & readers or read & (citing | cited))),
    }
    assert {name: float(values[author, paper]) for name, values in actual.items()} == pytest.approx(expected)


@given(graphs())
def test_users_paths_match_dense_products(graph):
    r, c, s, w = ones(graph)
    paths = {
        "cocited": "R C.T C",
        "peers": {"path": "R·R.T:column·R", "top_k": 0, "normalisation": "sym"},
        "team": "S:none W C.und",
        "lazy": {"path": "S+I:0.5,0 R:none C.und+I:0,1", "top_k": 0},
    }
    actual = computed(graph, kind="paths", paths=paths, top_k=4)
    assert_allclose(actual["cocited"], prune(prune(normalise(r) @ normalise(c.T), 4) @ normalise(c), 4), rtol=1e-5)
    assert_allclose(actual["peers"], normalise(r, "sym") @ normalise(r.T, "column") @ normalise(r, "sym"), rtol=1e-5)
    staying, linked = s + np.eye(len(s)), normalise(c + c.T + np.eye(len(c)), "column")
    assert_allclose(actual["lazy"], staying / np.sqrt(staying.sum(1, keepdims=True)) @ r @ linked, rtol=1e-5)
    assert_allclose(actual["team"], prune(prune(s @ normalise(w), 4) @ normalise(c + c.T), 4), rtol=1e-5)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("R S", "S starts from authors"),
        ("R R.T", "end at papers"),
        ("R x", "'x'"),
        ("R C:max", "'max'"),
        ("R C:2,0", "powers from 0 to 1"),
        ("", "end at"),
    ],
)
def test_an_ill_typed_path_is_refused_with_its_cause(path, cause):
    with pytest.raises(ConfigError, match=cause):
        declare_view("tried", {"kind": "paths", "paths": {"column": path}})
