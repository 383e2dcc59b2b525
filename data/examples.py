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
papers.csv                            a bibliography, with authors and references
events.csv, queries.csv               timed events, and later queries with five candidates each
"""

_SEED = 1
_AUTHORS, _PAPERS = 200, 2400
_TRUE_CANDIDATES, _FALSE_CANDIDATES, _NEW_READS = 1000, 3000, 200
_AUTHORS_PER_INSTITUTE = 8
_EVENTS, _QUERIES, _SOURCES, _DESTINATIONS, _CANDIDATES_PER_QUERY = 3000, 100, 40, 160, 5


def example_tables() -> dict[str, pa.Table]:
    """By file name. They are the same at every call, since the manual shows what they give."""
    rng = np.random.default_rng(_SEED)
    graph = generate(_AUTHORS, _PAPERS, _SEED)
    titles = _titles(graph, rng)
    return {
        **_reads_and_labels(graph, rng),
        "cites.csv": pa.table(list(graph.cites.T), ["citing", "cited"]),
        "coauthors.csv": pa.table(list(graph.coauthors.T), ["author", "coauthor"]),
        "titles.csv": titles,
        "papers.csv": _bibliography(graph, titles, rng),
        **_events_and_queries(rng),
    }


def _reads_and_labels(graph: ScholarlyGraph, rng: Generator) -> dict[str, pa.Table]:
    withheld, new, known = np.split(rng.permutation(graph.reads), [_TRUE_CANDIDATES, _TRUE_CANDIDATES + _NEW_READS])
    is_read = np.zeros((graph.n_authors, graph.n_papers), bool)
    is_read[tuple(graph.reads.T)] = True
    unread = rng.choice(np.argwhere(~is_read), _FALSE_CANDIDATES + len(known), replace=False)
    test = _labelled(withheld, unread[:_FALSE_CANDIDATES], rng)
    return {
        "reads.csv": pa.table(list(known.T), ["author", "paper"]),
        "new_reads.csv": pa.table(list(new.T), ["author", "paper"]),
        "candidates.csv": test.drop_columns("label"),
        "test.csv": test,
        "train.csv": _labelled(known, unread[_FALSE_CANDIDATES:], rng),
    }


def _labelled(positives: ndarray, negatives: ndarray, rng: Generator) -> pa.Table:
    labels = np.repeat([1, 0], [len(positives), len(negatives)])
    rows = np.column_stack([np.concatenate([positives, negatives]), labels])
    return pa.table(list(rng.permutation(rows).T), ["author", "paper", "label"])


def _titles(graph: ScholarlyGraph, rng: Generator) -> pa.Table:
    """A title names its paper's topic, and no two are alike. Two topics share a venue."""
    openings = [f"{quality} {method} of {place}" for quality, method, place in product(QUALITIES, METHODS, PLACES)]
    unused = [rng.permutation(openings).tolist() for _ in SUBJECTS]
    titles = [f"{unused[topic].pop()} {SUBJECTS[topic]}" for topic in graph.topic]
    venues = [f"Journal {topic // 2 + 1}" for topic in graph.topic]
    return pa.table({"paper": np.arange(graph.n_papers), "title": titles, "year": graph.year, "venue": venues})


def _bibliography(graph: ScholarlyGraph, titles: pa.Table, rng: Generator) -> pa.Table:
    writers, papers = graph.wrote.T
    citing, cited = graph.cites.T
    rows = []
    for paper, topic in enumerate(graph.topic):
        authors = writers[papers == paper]
        if not len(authors):  # the graph tracks the authors of only some papers
            authors = rng.choice(writers[graph.topic[papers] == topic], 1)
        institutes = np.unique(authors // _AUTHORS_PER_INSTITUTE)
        rows.append(
            {
                "authors": "; ".join(f"Author {author}" for author in authors),
                "institutions": "; ".join(f"Institute {institute}" for institute in institutes),
                "references": "; ".join(map(str, cited[citing == paper])),
            }
        )
    links = pa.Table.from_pylist(rows)
    return pa.table([*titles.columns, *links.columns], ["id", *titles.column_names[1:], *links.column_names])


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
