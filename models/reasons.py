"""The actual paths between a person and a paper, and their summary in one line."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.sparse.csr import entries
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.paths import matrix_of
from citehop.models.profiles import Profile
from citehop.schemas.graph import Graph


class Link(NamedTuple):
    """One step of a path, and the node at which it arrives."""

    verb: str  # such as `read` or `is cited by`
    side: str  # `author` or `paper`
    node: int


class LinkedPath(NamedTuple):
    """One path from the person to the paper. Its last link arrives at the paper."""

    kind: str  # the typed path, such as `R C`
    strength: float  # the product over its links of 1 / √(the degrees at both ends)
    links: tuple[Link, ...]


class _Step(NamedTuple):
    verb: str
    side: str  # at which it arrives
    back: str  # the symbol that leads the other way


_STEPS = {
    "R": _Step("read", "paper", "R.T"),
    "R.T": _Step("was read by", "author", "R"),
    "W": _Step("wrote", "paper", "W.T"),
    "S": _Step("works with", "author", "S"),
    "C": _Step("cites", "paper", "C.T"),
    "C.T": _Step("is cited by", "paper", "C"),
}
# Typed paths in the order that a summary names them. {n} counts the distinct nodes just before the paper.
_PHRASES = {
    "R C": "cited by {n} paper{s} you {read}",
    "S R": "{n} co-author{s} {reads} it",
    "W C.T": "cites {n} of your papers",
    "S W": "written by {n} co-author{s}",
    "R C.T": "cites {n} paper{s} you {read}",
    "R C.T C": "cited beside papers you {read} in {n} paper{s}",
    "R R.T R": "{read_by} by {n} author{s} with papers in common with you",
    "R C C.T": "shares {n} reference{s} with papers you {read}",
    "W C.T C": "cited beside your papers in {n} paper{s}",
}
# Where every citation is stored both ways, its direction is unknown and must not be claimed.
_UNDIRECTED_PHRASES = {
    "R C": "linked by citation to {n} paper{s} you {read}",
    "S R": _PHRASES["S R"],
    "W C": "linked by citation to {n} of your papers",
    "S W": _PHRASES["S W"],
    "R R.T R": _PHRASES["R R.T R"],
    "R C C": "two citations from papers you {read}, by way of {n} paper{s}",
}
_PHRASES_SHOWN = 2


class Reasons:
    """Finds paths of two and three links on one snapshot. Calls may come from several threads."""

    def __init__(self, graph: Graph) -> None:
        self._hops = {symbol: matrix_of(graph, symbol) for symbol in (*_STEPS, "W.T")}
        self._matrices = {symbol: hop.rows.as_scipy(hop.shape[1]) for symbol, hop in self._hops.items()}
        self._undirected = bool(graph.cites.nnz) and all(
            np.array_equal(getattr(graph.cites, part), getattr(self._matrices["C.T"], part))
            for part in ("indptr", "indices")
        )
        self._phrases = _UNDIRECTED_PHRASES if self._undirected else _PHRASES

    def paths(self, profile: Profile, paper: int, limit: int | None = None) -> list[LinkedPath]:
        """The paths that visit no node twice, strongest first."""
        found: list[LinkedPath] = []
        for kind in self._phrases:
            symbols = kind.split()
            nodes, strength = self._walk_back(profile, symbols, paper)
            for index in np.argsort(-strength, kind="stable")[:limit]:
                visited = [profile.author, *(int(own[index]) for own in nodes)]
                links = map(self._link, symbols, visited, visited[1:])
                found.append(LinkedPath(kind, float(strength[index]), tuple(links)))
        return sorted(found, key=lambda path: -path.strength)[:limit]

    def summaries(self, profile: Profile, papers: ndarray) -> list[str]:
        """A line per paper that the person has not read, such as "cited by 4 papers you cite; 2 co-authors cite it".

        It is empty where no path exists. People "cite" a paper only if one of their own does. Else they "read" it.
        """
        return self.summaries_of([profile], [papers])

    def summaries_of(self, profiles: Sequence[Profile], lists: Sequence[ndarray]) -> list[str]:
        """The `summaries` of several people's lists, one list after another."""
        papers = np.concatenate([np.zeros(0, np.int64), *lists])
        people = np.arange(len(lists)).repeat(list(map(len, lists)))
        verbs = list(map(self._verb_of, profiles))
        said: list[list[str]] = [[] for _ in papers]
        shown = np.zeros(len(papers), int)
        for kind, phrase in self._phrases.items():
            waiting = np.flatnonzero(shown < _PHRASES_SHOWN)
            if not len(waiting):
                break
            counts, all_cite = self._count_links(profiles, kind.split(), people[waiting], papers[waiting])
            is_linked = counts > 0
            linked = waiting[is_linked]
            shown[linked] += 1
            details = linked, people[linked], counts[is_linked], all_cite[is_linked]
            for number, person, count, others_cite in zip(*(column.tolist() for column in details), strict=True):
                said[number].append(_worded(phrase, count, verbs[person], others_cite=others_cite))
        return ["; ".join(phrases) for phrases in said]

    def _verb_of(self, profile: Profile) -> str:
        """What the person does to their papers."""
        if not profile.author:
            return "like"
        cited = entries(self._matrices["C"], profile.wrote)[1].tolist() if len(profile.wrote) else []
        return "cite" if set(cited).issuperset(profile.reads.tolist()) else "read"

    def _do_cite(self, authors: ndarray, papers: ndarray) -> ndarray:
        """For each pair, whether a paper of the author's cites the paper."""
        if not (len(authors) and self._matrices["W"].nnz):
            return np.zeros(len(authors), bool)
        distinct, n_authors = np.unique(papers).astype(np.int64), self._matrices["W"].shape[0]
        place_of_cited, citing = entries(self._matrices["C.T"], distinct)
        citation, writers = entries(self._matrices["W.T"], citing)
        citing_pairs = distinct[place_of_cited[citation]] * n_authors + writers
        return np.isin(papers.astype(np.int64) * n_authors + authors, citing_pairs)

    def _degrees(self, symbol: str, nodes: ndarray) -> ndarray:
        return np.maximum(self._hops[symbol].degrees[nodes], 1)

    def _link(self, symbol: str, start: int, node: int) -> Link:
        verb, side, _ = _STEPS[symbol]
        if symbol in ("R", "R.T"):
            author, paper = (start, node) if symbol == "R" else (node, start)
            if self._do_cite(np.array([author]), np.array([paper]))[0]:
                verb = verb.replace("read", "cited")
        return Link("is linked to" if self._undirected and symbol == "C" else verb, side, node)

    def _count_links(
        self, profiles: Sequence[Profile], symbols: list[str], people: ndarray, papers: ndarray
    ) -> tuple[ndarray, ndarray]:
        """For each paper, how many nodes next to it the rest of the path reaches; and if readers, whether all cite it.

        `people` ascends, and tells for each paper the profile at which the path starts.
        """
        start = Frontier.ones([_first_nodes(own, symbols[0]) for own in profiles], self._hops[symbols[0]].shape[1])
        all_cite = np.ones(len(papers), bool)
        if not len(start.nodes):
            return np.zeros(len(papers), int), all_cite
        rows = np.arange(len(profiles) + 1)
        if len(symbols) == 2 and symbols[-1] != "R":  # this lists no neighbours, of which a hub has very many
            return start.pull(self._hops[symbols[1]], Asked.of(people.searchsorted(rows), papers)).astype(int), all_cite
        position, neighbour = entries(self._matrices[_STEPS[symbols[-1]].back], papers)
        asked = Asked.of(people[position].searchsorted(rows), neighbour)
        kept = (start.at(asked) if len(symbols) == 2 else start.pull(self._hops[symbols[1]], asked)) > 0
        if symbols[-1] == "R":
            kept &= neighbour != np.array([profile.author for profile in profiles])[people[position]]
            readers = position[kept]
            all_cite[readers[~self._do_cite(neighbour[kept], papers[readers])]] = False
        return np.bincount(position[kept], minlength=len(papers)), all_cite

    def _walk_back(self, profile: Profile, symbols: list[str], paper: int) -> tuple[list[ndarray], ndarray]:
        """The nodes of every such path, an array per link, and each path's strength."""
        # From the paper backwards, since it has far fewer neighbours than all of a person's reads have.
        nodes = [np.array([paper])]
        degree_product = np.ones(1)
        for symbol in reversed(symbols[1:]):
            back = _STEPS[symbol].back
            path, before = entries(self._matrices[back], nodes[0])  # each path branches into its extensions
            degree_product = degree_product * self._degrees(back, nodes[0])
            degree_product = degree_product[path] * self._degrees(symbol, before)
            nodes = [before, *(visited[path] for visited in nodes)]

        first = _first_nodes(profile, symbols[0])
        kept = np.isin(nodes[0], first)
        for symbol, visited in zip(symbols[:-1], nodes[:-1], strict=True):
            end_of_path = paper if _STEPS[symbol].side == "paper" else profile.author
            kept &= visited != end_of_path
        nodes = [visited[kept] for visited in nodes]
        # The first link's degrees are the person's own and that of the node at which it arrives.
        arrival_degrees = self._degrees(_STEPS[symbols[0]].back, nodes[0])
        return nodes, (degree_product[kept] * len(first) * arrival_degrees) ** -0.5


@lru_cache(4096)
def _worded(phrase: str, count: int, read: str, *, others_cite: bool) -> str:
    reads = read_by = "read"
    if others_cite:
        reads, read_by = "cites" if count == 1 else "cite", "cited"
    plural = "" if count == 1 else "s"
    return phrase.format(n=f"{count:,}", s=plural, read=read, reads=reads, read_by=read_by)


def _first_nodes(profile: Profile, symbol: str) -> ndarray:
    return {"R": profile.reads, "W": profile.wrote, "S": profile.coauthors}[symbol]
