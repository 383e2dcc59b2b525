"""Reference values of every built-in view, so that no value changes unless the view's version does.

Stored features stay fresh while their view's version and settings hold, so code that gives other values under the
same version would mix old values with new. After raising a view's `version`, or adding a view, run

    python tests/reference_values.py

It rewrites `fixtures/reference-values.json`, and refuses if values changed under an unchanged version.
"""

import json
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.sparse import csr_array

from citehop.data.scholarly import generate
from citehop.engine.threads import use_threads
from citehop.jobs.features.catalog import declare_view
from citehop.schemas.config import fingerprint
from citehop.schemas.graph import Block, Events, Graph, Relation
from citehop.schemas.recipes import built_in_recipes

FILE = Path(__file__).parent / "fixtures" / "reference-values.json"

SETTINGS = {name: settings for recipe in built_in_recipes() for name, settings in recipe.views.items()} | {
    "diffusion_pruned": {"kind": "diffusion", "exact_up_to": 0},
    "paths": {"kind": "paths", "top_k": 50, "paths": {"cocited": "R C.T:sym C", "team": "S:none W C.und:column"}},
}

# These kinds take long to fit, or read the columns of those that do, so they get a small graph.
_TRAINED = {"bpr", "lightgcn", "lightgcn_variants", "skipgram", "walks", "ensemble", "negative"}
_TIMED = {"history", "social", "offers", "within"}

# By kind, as shares of a column's mean size. Another processor rounds differently; fitting magnifies that, and
# k-means moves a few nodes. Each is at least four times the change between AVX-512 and plain SSE code.
_TOLERANCES = dict.fromkeys([*_TRAINED, "spectral", "factors", "ease", "content_learned"], 2e-3) | {"topics": 5e-2}
_USUAL_TOLERANCE = 1e-4


def _matrix(edges, shape):
    """Ids count from 1 in a `Graph`. An edge that is listed twice gets the value 2."""
    return csr_array((np.ones(len(edges), np.float32), tuple(edges.T + 1)), shape=(shape[0] + 1, shape[1] + 1))


@cache
def _scholarly(authors, papers):
    """A graph and keys on it. The last author reads, and the first paper is cited by, half of all papers."""
    made, rng = generate(authors, papers, seed=7), np.random.default_rng(7)
    half = np.arange(1, papers, 2)
    reads = np.r_[made.reads, made.reads[::9], np.c_[np.full(len(half), authors - 1), half]]
    cites = np.r_[made.cites, np.c_[half, np.zeros_like(half)]]
    venues = _matrix(np.c_[np.arange(papers), made.topic][3:], (papers, made.topic.max() + 1))
    graph = Graph(
        _matrix(reads, (authors, papers)),
        _matrix(cites, (papers, papers)),
        _matrix(np.r_[made.coauthors, made.coauthors[:, ::-1]], (authors, authors)),
        _matrix(made.wrote, (authors, papers)),
        content=np.pad(made.content(), ((1, 0), (0, 0))),
        years=np.r_[np.nan, made.year].astype(np.float32),
        relations={"V": Relation(venues, "paper", "venue", False, np.arange(venues.shape[1]).astype(str))},
    )
    asking = np.r_[0, np.sort(rng.choice(np.arange(1, authors), 22, replace=False)), authors]
    asked = [np.r_[0, 1, np.sort(rng.choice(np.arange(2, papers + 1), 148, replace=False))] for _ in asking]
    return graph, Block(np.repeat(asking, 150).astype(np.int32), np.concatenate(asked).astype(np.int32))


@cache
def _messages(nodes=60, count=3000):
    """Events among one kind of node, and lists of destinations for some sources at two times."""
    rng = np.random.default_rng(7)
    source = rng.zipf(1.3, count) % (nodes - 1) + 1
    target = (source + rng.zipf(1.5, count)) % (nodes - 1) + 1
    time = np.cumsum(rng.integers(1, 100, count)).astype(np.float64)
    empty = csr_array((nodes, nodes), dtype=np.float32)
    events = Events(source, target, time, np.ones(count, np.int64))
    author, moment, paper = np.meshgrid(np.arange(20), time[[count // 2, -1]], np.arange(nodes), indexing="ij")
    graph = Graph(empty, empty, empty, empty, events=events, shared_ids=True)
    offered = rng.random(author.shape) < 0.7
    return graph, Block(author[offered], paper[offered], moment[offered])


def _case(name):
    kind = SETTINGS[name]["kind"]
    if kind in _TIMED:
        return _messages
    return _small if kind in _TRAINED else _large


def _small():
    return _scholarly(24, 160)


def _large():
    """Large enough that every view prunes at its default settings, and that the two hubs are thinned."""
    return _scholarly(400, 4400)


@cache
def _columns(name, case):
    view, (graph, block) = declare_view(name, SETTINGS[name]), case()
    given = {column: values for other in view.depends for column, values in _columns(other, case).items()}
    context = SimpleNamespace(
        graph=graph.only(view.uses),
        device="cpu",
        fitted=lambda name, params, fit: fit(),
        keys=lambda: [block],
        is_whole=True,
        few_keys=False,
        words=lambda: (graph.cites, np.ones(graph.n_papers, bool)),  # any counts with a row for each paper will do
    )
    with use_threads(1):  # several threads that train at once do not repeat themselves
        columns = view.prepare(context)(replace(block, features=given))
    return {column: np.asarray(columns[column], np.float32) for column in view.columns}


def _version(name):
    """The view's version and settings, and those of the views that it reads."""
    view = declare_view(name, SETTINGS[name])
    return " ".join([f"{view.version}:{fingerprint(view.params)[:8]}", *map(_version, view.depends)])


def _summary(values):
    """The mean size of the values, and three means with random signs.

    Large values are damped first and missing ones get a number, so that neither hides the others.
    """
    values = np.nan_to_num(values.astype(np.float64), nan=-7, posinf=1e9, neginf=-1e9)
    typical = np.abs(values).mean() or 1
    squashed = np.arcsinh(values / typical) * typical
    signs = np.random.default_rng(0).choice([-1, 1], (3, len(values)))
    return [float(f"{number:.7g}") for number in (np.abs(squashed).mean(), *(signs * squashed).mean(axis=1))]


def measured(name):
    """A view's entry in the file, as the code gives it now."""
    columns = _columns(name, _case(name))
    return {"version": _version(name), "columns": {column: _summary(values) for column, values in columns.items()}}


def frozen():
    return json.loads(FILE.read_text("utf-8"))


def changed_columns(name, before, now):
    """The columns of two entries that differ by more than rounding, or that only one of them has."""
    tolerance = _TOLERANCES.get(SETTINGS[name]["kind"], _USUAL_TOLERANCE)
    before, now = before["columns"], now["columns"]
    changed = before.keys() ^ now.keys()
    for column in before.keys() & now.keys():
        if not np.allclose(now[column], before[column], rtol=0, atol=tolerance * before[column][0]):
            changed.add(column)
    return sorted(changed)


def renewed(before, now):
    """The file's next content. An entry whose version holds is kept, so that small changes cannot add up."""
    kept = {name: before[name] for name in now if name in before and before[name]["version"] == now[name]["version"]}
    for name in kept:
        if changed := changed_columns(name, before[name], now[name]):
            sys.exit(f"View {name!r} gives other values for {', '.join(changed)}. Raise its version first.")
    return now | kept


def _as_text(entries):
    """JSON with a line for each column."""
    views = []
    for name, entry in sorted(entries.items()):
        lines = ",\n".join(f'  "{column}": {summary}' for column, summary in entry["columns"].items())
        views.append(f'"{name}": {{"version": "{entry["version"]}", "columns": {{\n{lines}\n}}}}')
    return "{\n" + ",\n".join(views) + "\n}\n"


if __name__ == "__main__":
    FILE.write_text(_as_text(renewed(frozen(), {name: measured(name) for name in SETTINGS})), "utf-8")
