"""How many of a node's reads the rest of the graph would have foretold.

Co-authors share their references, so most reads have support: a like reader, or a citing paper whose other references
the author has read. For a pair with no support, what counts is how often its author and its paper have such reads.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.paths import matrix_of
from citehop.engine.threads import map_in_threads
from citehop.schemas.graph import Graph

KINDS = {
    "apart": "no other reader whose cosine with the author reaches 0.1",
    "untwinned": "no other reader whose cosine with the author reaches 0.25",
    "uncovered": "no citing paper of whose other references the author has read a quarter",
    "weak": "no co-author who has read the paper, no cosine of 0.15 and no coverage of 0.3",
    "weaker": "no such co-author, no link to another read, no cosine of 0.08 and no coverage of 0.15",
    "weakest": "no such co-author or link, no cosine of 0.04 and no coverage of 0.1",
}
_SPREAD = ("weak", "weaker")  # the kinds that are also counted over a paper's neighbours

OF_AUTHOR = {
    **{f"author_{kind}": f"The author's reads with {meaning}" for kind, meaning in KINDS.items()},
    **{f"author_{kind}_share": f"author_{kind}, as a share of the author's reads" for kind in KINDS},
    "author_teams": "The author's reads, each divided by the size of the team that shares it",
}
OF_PAPER = {
    **{f"paper_{kind}": f"The paper's reads with {meaning}" for kind, meaning in KINDS.items()},
    **{f"paper_{kind}_share": f"paper_{kind}, as a share of the paper's reads" for kind in KINDS},
    **{f"linked_{kind}_share": f"paper_{kind}_share of the linked papers together" for kind in _SPREAD},
    **{f"readers_{kind}_share": f"Mean author_{kind}_share of the paper's readers" for kind in _SPREAD},
    "paper_teams": "The paper's readers, with a team counted as one",
}
_TEAM_COSINE = 0.3  # a reader who is this like the author counts as a whole member of their team
_BATCH = 512  # authors


class Support(NamedTuple):
    """For each read, what speaks for it once it is itself left out."""

    cosine: ndarray  # the largest between the author and another reader
    coverage: ndarray  # the largest share that the author has read of a citing paper's references
    links: ndarray  # the author's reads that are linked to the paper
    coauthors: ndarray  # those who have read the paper
    team: ndarray  # about how many others read it together with the author


def support_of_reads(graph: Graph, top_k: int) -> Support:
    """In the order of the entries of `graph.reads`."""
    reads, cites, links, social = (matrix_of(graph, symbol) for symbol in ("R", "C", "C.und", "S"))

    def of_batch(first: int) -> tuple[ndarray, ...]:
        authors = np.arange(first, min(first + _BATCH, graph.n_authors))
        own = Frontier.start(reads, authors)
        asked, read = Asked.of(own.starts, own.nodes), Frontier.start(reads, authors, top_k)
        # A list is pooled only at the papers that it holds, so one of its shared papers is always the read itself.
        shared, covered = read.hop(reads.T), read.hop(cites.T)
        sizes = shared.each(reads.degrees[authors]) * reads.degrees[shared.nodes]
        alike = shared.with_values((shared.values - 1) / np.sqrt(sizes)).without(authors)
        covered = covered.with_values((covered.values - 1) / (cites.degrees[covered.nodes] + 1))
        members = alike.with_values(np.minimum(np.square(alike.values / _TEAM_COSINE), 1))
        coauthors = Frontier.start(social, authors).pull(reads, asked)
        team = np.maximum(members.pull(reads, asked), coauthors)
        peaks = alike.pool(reads, asked).peak, covered.pool(cites, asked).peak
        return *peaks, own.pull(links, asked), coauthors, team

    batches = map_in_threads(of_batch, range(0, graph.n_authors, _BATCH))
    return Support(*map(np.concatenate, zip(*batches, strict=True)))


def describe_support(graph: Graph, top_k: int) -> dict[str, ndarray]:
    """The columns `OF_AUTHOR` by author, and `OF_PAPER` by paper."""
    cosine, coverage, links, coauthors, team = support_of_reads(graph, top_k)
    is_alone = (coauthors == 0) & (links == 0)
    kinds = {
        "apart": cosine < 0.1,
        "untwinned": cosine < 0.25,
        "uncovered": coverage < 0.25,
        "weak": (coauthors == 0) & (cosine < 0.15) & (coverage < 0.3),
        "weaker": is_alone & (cosine < 0.08) & (coverage < 0.15),
        "weakest": is_alone & (cosine < 0.04) & (coverage < 0.1),
    }
    reads, linked = matrix_of(graph, "R"), matrix_of(graph, "C.und").to_scipy()
    degrees, readers = {"author": reads.degrees, "paper": reads.T.degrees}, reads.T.to_scipy()

    def totals(by_read: ndarray) -> dict[str, ndarray]:
        matrix = csr_array((by_read.astype(np.float32), graph.reads.indices, graph.reads.indptr), reads.shape)
        return {"author": matrix.sum(axis=1), "paper": matrix.sum(axis=0)}

    # The constants in each share keep one of very few reads from being 0 or 1.
    columns = {f"{side}_teams": total for side, total in totals(1 / (1 + team)).items()}
    for kind, is_of_kind in kinds.items():
        for side, total in totals(is_of_kind).items():
            columns |= {f"{side}_{kind}": total, f"{side}_{kind}_share": (total + 0.5) / (degrees[side] + 2)}
    for kind in _SPREAD:
        columns[f"linked_{kind}_share"] = (linked @ columns[f"paper_{kind}"] + 0.5) / (linked @ degrees["paper"] + 2)
        columns[f"readers_{kind}_share"] = (readers @ columns[f"author_{kind}_share"] + 0.2) / (degrees["paper"] + 1)
    return {name: values.astype(np.float32) for name, values in columns.items()}
