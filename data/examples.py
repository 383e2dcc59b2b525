"""The small tables on which the manual's examples run. All is generated: no paper, author or venue is real."""

from itertools import product

import numpy as np
import pyarrow as pa
from numpy import ndarray
from numpy.random import Generator

from citehop.data.events import generate_events, random_candidates
from citehop.data.scholarly import METHODS, PLACES, QUALITIES, SUBJECTS, ScholarlyGraph, generate

ABOUT = """\
`citehop demo` generated these files for the examples of the manual. No paper, author or venue in them is real.

reads.csv, cites.csv, coauthors.csv   a graph, as edge lists
titles.csv                            the title, year and venue of its papers
candidates.csv                        pairs to score
test.csv                              the same pairs with their true labels
train.csv                             the reads with the label 1, and as many other pairs with the label 0
new_reads.csv                         reads that arrive later
papers.csv                            a bibliography of other papers, with authors and references
events.csv, queries.csv               timed events, and later queries with five candidates each
"""

_SEED = 1
_AUTHORS, _PAPERS = 200, 2400
_TRUE_CANDIDATES, _FALSE_CANDIDATES, _NEW_READS = 1000, 3000, 200
_LIBRARY_AUTHORS, _LIBRARY_PAPERS, _AUTHORS_PER_INSTITUTE = 100, 600, 8
_EVENTS, _QUERIES, _SOURCES, _DESTINATIONS, _CANDIDATES_PER_QUERY = 3000, 100, 40, 160, 5


def example_tables() -> dict[str, pa.Table]:
    """By file name. They are the same at every call, since the manual shows what they give."""
    rng = np.random.default_rng(_SEED)
    return {
        **_edges_and_labels(generate(_AUTHORS, _PAPERS, _SEED), rng),
        "papers.csv": _bibliography(generate(_LIBRARY_AUTHORS, _LIBRARY_PAPERS, _SEED), rng),
        **_events_and_queries(rng),
    }


def _edges_and_labels(graph: ScholarlyGraph, rng: Generator) -> dict[str, pa.Table]:
    withheld, new, known = np.split(rng.permutation(graph.reads), [_TRUE_CANDIDATES, _TRUE_CANDIDATES + _NEW_READS])
    authors, papers = np.unique(known[:, 0]), np.unique(graph.cites)  # no file names any that the edge lists lack
    is_unread = np.zeros((graph.n_authors, graph.n_papers), bool)
    is_unread[np.ix_(authors, papers)] = True
    is_unread[tuple(graph.reads.T)] = False
    unread = rng.choice(np.argwhere(is_unread), _FALSE_CANDIDATES + len(known), replace=False)
    test = _labelled(withheld, unread[:_FALSE_CANDIDATES], rng)
    return {
        "reads.csv": pa.table(list(known.T), ["author", "paper"]),
        "cites.csv": pa.table(list(graph.cites.T), ["citing", "cited"]),
        "coauthors.csv": pa.table(list(graph.coauthors.T), ["author", "coauthor"]),
        "titles.csv": pa.table({"paper": np.arange(graph.n_papers), **_described(graph, rng)}).take(papers),
        "candidates.csv": test.drop_columns("label"),
        "test.csv": test,
        "train.csv": _labelled(known, unread[_FALSE_CANDIDATES:], rng),
        "new_reads.csv": pa.table(list(new.T), ["author", "paper"]),
    }


def _labelled(positives: ndarray, negatives: ndarray, rng: Generator) -> pa.Table:
    labels = np.repeat([1, 0], [len(positives), len(negatives)])
    rows = np.column_stack([np.concatenate([positives, negatives]), labels])
    return pa.table(list(rng.permutation(rows).T), ["author", "paper", "label"])


def _described(graph: ScholarlyGraph, rng: Generator) -> dict[str, list]:
    """A title names its paper's topic, and no two are alike. Two topics share a venue."""
    openings = [f"{quality} {method} of {place}" for quality, method, place in product(QUALITIES, METHODS, PLACES)]
    unused = [rng.permutation(openings).tolist() for _ in SUBJECTS]
    return {
        "title": [f"{unused[topic].pop()} {SUBJECTS[topic]}" for topic in graph.topic],
        "year": graph.year.tolist(),
        "venue": [f"Journal {topic // 2 + 1}" for topic in graph.topic],
    }


def _bibliography(graph: ScholarlyGraph, rng: Generator) -> pa.Table:
    """Authors' numbers have two digits, since `Author 1` would be taken for an initial of `Author 17`."""
    writers, written = graph.wrote.T
    citing, cited = graph.cites.T
    ids, names, institutions, references = [], [], [], []
    for paper, topic in enumerate(graph.topic):
        authors = writers[written == paper]
        if not len(authors):  # the graph tracks the authors of only some papers
            authors = rng.choice(writers[graph.topic[written] == topic], 1)
        ids.append(f"P{paper}")
        names.append("; ".join(f"Author {author:02}" for author in authors))
        institutions.append("; ".join(f"Institute {own}" for own in np.unique(authors // _AUTHORS_PER_INSTITUTE)))
        references.append("; ".join(f"P{other}" for other in cited[citing == paper]))
    links = {"authors": names, "institutions": institutions, "references": references}
    return pa.table({"id": ids, **_described(graph, rng), **links})


def _events_and_queries(rng: Generator) -> dict[str, pa.Table]:
    """The last events become the queries: each one's destination lies among its candidates."""
    stream = generate_events(_EVENTS + _QUERIES, _SOURCES, _DESTINATIONS, seed=_SEED)
    events = pa.table(list(stream), ["src", "dst", "time"])
    later = stream.destination[_EVENTS:]
    lists, _ = random_candidates(later, _SOURCES, _SOURCES + _DESTINATIONS, _CANDIDATES_PER_QUERY, rng)
    queries = events[_EVENTS:].drop_columns("dst")
    for number, candidates in enumerate(lists.T, 1):
        queries = queries.append_column(f"c{number}", pa.array(candidates))
    return {"events.csv": events[:_EVENTS], "queries.csv": queries}
