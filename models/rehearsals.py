"""Newcomers to learn from: papers and readers that are taken out of a graph, and then described to what is left."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import binary, column_degrees, only_columns, only_rows, row_degrees, sorted_binary
from citehop.models.positives import reads_only_of, reads_outside
from citehop.models.profiles import Profile
from citehop.schemas.graph import UNKNOWN, Graph

_SHARE = 0.1  # of the papers or readers, hidden at once where there is no time to go by
_YEARS_NEEDED, _YEARS_AHEAD = 4, 2
_NO_AUTHORS, _NO_ABSTRACT, _NO_REFERENCES = 0.25, 0.2, 0.6  # the chance that a draft comes without
_WHOLE_HISTORY, _CLICKS = 0.4, 0.15  # the shares of a returning reader's requests; the rest bring a few papers
_MOST_LIKES = 20
_NEW_SHARES = 0.04, 0.14  # of the reads of one who has left the graph, the least and the most that are to be found
_NOTHING = np.zeros(0, np.int32)


class Request(NamedTuple):
    profile: Profile
    wanted: ndarray  # what its list should hold
    ignored: ndarray = _NOTHING  # neither right nor wrong


class DraftsPast(NamedTuple):
    """A graph, and papers that it lacks and that cite some of its own."""

    graph: Graph
    exists: ndarray  # a mask of the graph's papers
    drafts: ndarray
    year: float | None  # at whose start the graph ends; None where papers are hidden at random


def without_papers(graph: Graph, hidden: ndarray) -> Graph:
    """The graph as before the papers of a mask were written: without the reads and co-authors that only they make."""
    wrote, gone = only_columns(binary(graph.wrote), ~hidden), only_columns(binary(graph.wrote), hidden)
    lost_coauthors = reads_outside(gone @ gone.T, wrote @ wrote.T)
    return replace(
        graph,
        reads=reads_outside(graph.reads, reads_only_of(graph, np.flatnonzero(hidden))),
        cites=sorted_binary(only_rows(graph.cites, ~hidden)),
        coauthors=reads_outside(graph.coauthors, lost_coauthors),
        wrote=sorted_binary(wrote),
    )


def past_drafts(graph: Graph, rng: Generator, *, by_year: bool) -> Iterator[DraftsPast]:
    """By year, each graph ends a year earlier than the one before, and its drafts are of the two years that follow."""
    is_citing = row_degrees(graph.cites) > 0

    def without(hidden: ndarray, is_draft: ndarray, year: float | None) -> DraftsPast:
        past = without_papers(graph, hidden)
        is_cited = column_degrees(past.cites) > 0
        exists = ~hidden | (is_cited & ~is_draft)
        exists[UNKNOWN] = False
        return DraftsPast(past, exists, np.flatnonzero(is_draft & (graph.cites @ exists > 0)), year)

    if not by_year:
        for hidden in _tenths(is_citing, rng):
            yield without(hidden, is_draft=hidden, year=None)
        return
    years = graph.years
    assert years is not None
    citing_years = np.unique(years[is_citing & ~np.isnan(years)])
    for year in reversed(citing_years[1:].tolist()):  # the first has no past
        hidden = ~(years < year)  # an undated paper may lie in the future
        yield without(hidden, is_draft=(years >= year) & (years < year + _YEARS_AHEAD), year=year)


def has_years(graph: Graph) -> bool:
    """Whether most citing papers are dated, in enough years to tell a past from a future."""
    if graph.years is None:
        return False
    years = graph.years[row_degrees(graph.cites) > 0]
    dated = years[~np.isnan(years)]
    return 2 * len(dated) > len(years) and len(np.unique(dated)) >= _YEARS_NEEDED


def draft_request(past: Graph, text: Sequence[str], authors: ndarray, references: ndarray, rng: Generator) -> Request:
    """A paper as an unfinished draft. `text` is its title and its abstract."""
    lacks_authors, lacks_abstract, lacks_references = rng.random(3) < (_NO_AUTHORS, _NO_ABSTRACT, _NO_REFERENCES)
    shuffled = rng.permutation(references)
    given = shuffled[: 0 if lacks_references else rng.integers(len(references))]
    # Someone whose first paper this is would not be found by name.
    has_past = past.wrote.indptr[authors + 1] > past.wrote.indptr[authors]
    known = _NOTHING if lacks_authors else authors[has_past]
    profile = Profile.drafting(past, " ".join(text[:1] if lacks_abstract else text).strip(), known, given)
    return Request(profile, np.setdiff1d(references, given))


def past_readers(graph: Graph, rng: Generator, *, derived: bool) -> Iterator[tuple[Graph, csr_array]]:
    """Where reads have no dates: graphs, each with the reads that it lacks.

    Those are all the reads of a tenth of the readers or, if reads are `derived`, what a tenth of the papers cite.
    """
    if derived:
        for hidden in _tenths(row_degrees(graph.cites) > 0, rng):
            yield without_papers(graph, hidden), sorted_binary(only_columns(graph.wrote, hidden) @ graph.cites)
    else:
        for hidden in _tenths(row_degrees(graph.reads) > 1, rng):
            left, gone = (sorted_binary(only_rows(graph.reads, some)) for some in (~hidden, hidden))
            yield replace(graph, reads=left), gone


def reader_request(past: Graph, author: int, later: ndarray, rng: Generator, *, has_left: bool) -> Request:
    """Someone who goes on to read the papers `later`, none of which the graph can tell from their own edges.

    If the reader `has_left` the graph, `later` is all of their reads, and most of them stand for their history.
    """
    known, later = Profile.of(past, author), rng.permutation(later)
    if has_left:
        new_count = max(round(len(later) * rng.uniform(*_NEW_SHARES)), 1)
        new, history = np.split(later, [new_count])
        known = known._replace(reads=np.sort(history))
    else:
        new, history = later[~np.isin(later, np.r_[known.reads, known.wrote])], known.reads
    kind = rng.random()
    likes = int(np.exp(rng.uniform(0, np.log(_MOST_LIKES + 1))))  # a few papers are likelier than many

    def stranger(papers: ndarray) -> Profile:
        return Profile.liking(papers)._replace(author=author)  # whose own row must not vote

    # The four kinds of request: a whole history, an author with clicks, a few past papers, and a few of the later ones.
    if len(history) and kind < _WHOLE_HISTORY:
        return Request(stranger(history), new)
    if len(history) and kind < _WHOLE_HISTORY + _CLICKS and len(new) > 1:
        clicks, wanted = np.split(new, [min(likes, len(new) // 2)])
        return Request(known.clicking(clicks), wanted)
    if len(known.reads) and not has_left and (len(later) < 2 or rng.random() < 0.5):
        return Request(stranger(rng.permutation(history)[:likes]), new, ignored=history)
    liked, wanted = np.split(later, [min(likes, len(later) - 1)])
    return Request(stranger(liked), wanted)


def _tenths(among: ndarray, rng: Generator) -> Iterator[ndarray]:
    """Masks that share out those of `among` at random."""
    lots = rng.permutation(np.count_nonzero(among)) % round(1 / _SHARE)
    for lot in np.unique(lots):
        hidden = np.zeros(len(among), bool)
        hidden[np.flatnonzero(among)[lots == lot]] = True
        yield hidden
