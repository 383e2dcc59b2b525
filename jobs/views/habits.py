"""How an author reads and how a paper is read: what tells a model how far to trust the absence of a path."""

import numpy as np

from citehop.models.habits import describe_nodes
from citehop.schemas.config import NoSettings
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, Context, Producer, View

_OF_AUTHOR = {
    "author_taste": "Mean log readers of the author's reads",
    "author_taste_cited": "Mean log citations of the author's reads",
    "author_linked": "Share of the author's reads that are linked to another of them",
    "author_shared": "Share of the author's reads that a co-author has read",
    "author_circle": "Mean log reads of the author's co-authors",
    "author_repeats": "How often the author's pairs were listed, on average",
    "author_era": "Mean paper_era of the author's reads",
}
_OF_PAPER = {
    "paper_degree": "The paper's readers and linked papers",
    "paper_excess": "(paper_readers + 1) / (paper_cited_by + 1)",
    "paper_linked_readers": "Mean log readers of the papers linked to the paper",
    "paper_citer_readers": "Mean log readers of the papers that cite it",
    "paper_citer_references": "Mean log references of the papers that cite it",
    "paper_reader_reads": "Mean log reads of the paper's readers",
    "paper_reader_coauthors": "Mean log co-authors of the paper's readers",
    "paper_linked": "Share of the paper's readers who have read a paper linked to it",
    "paper_shared": "Share of the paper's readers with a co-author who has read it",
    "paper_clustering": "Share of the pairs of papers linked to the paper that are linked themselves",
    "paper_repeats": "How often the paper's pairs were listed, on average",
    "paper_era": "The paper's place in time, inferred from the direction of citations",
}
_OF_PAIR = {
    "era_gap": "paper_era − author_era",
    "era_z": "era_gap over the spread of the author's reads in time",
    "era_readers": "Mean author_era of the paper's readers, less the author's",
}


Params = NoSettings


def declare(name: str, params: Params) -> View:
    return View(
        name, _OF_AUTHOR | _OF_PAPER | _OF_PAIR, _prepare, params, version="3", uses=("reads", "cites", "coauthors")
    )


def _prepare(context: Context) -> Producer:
    tables = {"author": [*_OF_AUTHOR, "era_spread"], "paper": [*_OF_PAPER, "readers_era"]}

    def fit() -> Columns:
        """With a row for each node, a key costs one read from memory and not one for each column."""
        sizes = {"author": context.graph.n_authors, "paper": context.graph.n_papers}
        rows = {side: np.empty((sizes[side], len(names)), np.float32) for side, names in tables.items()}
        for name, values in describe_nodes(context.graph):
            side = "author" if name in tables["author"] else "paper"
            rows[side][:, tables[side].index(name)] = values
        return rows

    known = context.fitted("habits", tables, fit)
    of_authors, of_papers = known["author"], known["paper"]

    def produce(block: Block) -> Columns:
        *of_author, era_spread = of_authors.take(block.author, axis=0).T.copy()
        *of_paper, readers_era = of_papers.take(block.paper, axis=0).T.copy()
        columns = dict(zip(_OF_AUTHOR | _OF_PAPER, of_author + of_paper, strict=True))
        gap = columns["paper_era"] - columns["author_era"]
        return {
            **columns,
            "era_gap": gap,
            "era_z": gap / (era_spread + np.float32(0.3)),
            "era_readers": readers_era - columns["author_era"],
        }

    return produce
