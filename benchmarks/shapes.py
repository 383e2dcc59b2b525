"""Generated inputs for every verb, in several sizes and shapes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pa_csv

from citehop.data.events import generate_events
from citehop.data.scholarly import generate

_GEO_AUTHORS, _GEO_PAPERS, _GEO_PAIRS = 6611, 79_937, 2_047_262
_TIMES_GEO = {"near-empty": 0.006, "tiny": 0.015, "geo-sized": 1, "hubs": 1, "10x": 10}
SHAPES = list(_TIMES_GEO)
_FEW = 1000  # pairs, in a file that is not stored

_OWN_VIEW = """
[views.peers_read]
kind = "paths"
paths = { peers_read = "S R" }
"""


def geo_like(times):
    """A graph of that many times geo's authors and papers, and as many times its number of pairs to score."""
    return generate(int(_GEO_AUTHORS * times), int(_GEO_PAPERS * times), seed=7), int(_GEO_PAIRS * times)


def write_inputs(shape, folder):
    graph, n_pairs = geo_like(_TIMES_GEO[shape])
    events = generate_events(25 * graph.n_authors, graph.n_authors, graph.n_papers // 10)
    if shape == "near-empty":
        graph = replace(graph, cites=graph.cites[:1], coauthors=graph.coauthors[:1], reads=graph.reads[::8])
        n_pairs = 100
    if shape == "hubs":
        graph = _with_hubs(graph)
        for end in (events.source[::20], events.destination[1::20]):
            end[:] = end[0]
    labels = graph.write_course_layout(folder / "course", n_pairs)
    pairs = graph.split(n_pairs)[1]
    tenth = slice(None, None, 10)
    tables = {
        "labels": {"Index": np.arange(n_pairs), "label": labels.astype(np.int8)},
        "mine": {"author": pairs[tenth, 0], "paper": pairs[tenth, 1], "label": labels[tenth].astype(np.int8)},
        "events": {"src": events.source, "dst": events.destination, "time": events.time},
        "few": {"author": pairs[:_FEW, 0], "paper": pairs[:_FEW, 1]},
    }
    works, authors = _bibliography(graph), _ids("A", pairs[:_FEW, 0])
    years = graph.year.max() - np.arange(len(authors)) % 3
    tables |= {
        "bibliography": works[:-20],
        "update": works[-20:-10],
        "drafts": works[-10:],
        "timed": {"author": authors, "paper": works["id"].take(pairs[:_FEW, 1]), "time": years},
    }
    for name, columns in tables.items():
        pa_csv.write_csv(pa.table(columns), folder / f"{name}.csv")
    (folder / "own.toml").write_text(_OWN_VIEW)


def _bibliography(graph):
    """The same papers, authorships and citations as one table of works, oldest first."""
    papers = np.arange(graph.n_papers)

    def listed(paper, entries):
        order = paper.argsort(kind="stable")
        starts = np.searchsorted(paper[order], np.r_[papers, len(papers)])
        return pc.binary_join(pa.ListArray.from_arrays(starts, entries.take(order)), ";")

    return pa.table(
        {
            "id": _ids("P", papers),
            "title": pc.binary_join_element_wise(graph.titles(), _ids("at site ", papers), " "),
            "year": graph.year,
            "authors": listed(graph.wrote[:, 1], _ids("A", graph.wrote[:, 0])),
            "references": listed(graph.cites[:, 0], _ids("P", graph.cites[:, 1])),
        }
    )


def _ids(prefix, numbers):
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def _with_hubs(graph):
    """Every author reads paper 0, author 0 reads every paper, and every paper cites paper 0."""
    everyone, everything = np.arange(graph.n_authors), np.arange(graph.n_papers)
    reads = np.r_[graph.reads, np.c_[everyone, 0 * everyone], np.c_[0 * everything, everything]]
    return replace(graph, reads=np.unique(reads, axis=0), cites=np.r_[graph.cites, np.c_[everything, 0 * everything]])
