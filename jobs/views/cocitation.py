"""Papers that are cited together with the author's reads, or cite what they cite.

An author who has read most of a paper's references probably wrote it, and so has read the rest of them.
"""

import numpy as np
from pydantic import Field

from citehop.engine.sparse.spreading import Frontier, Link
from citehop.jobs.views._links import asked_of, described, divided, identity, named, scaled
from citehop.schemas.config import Config
from citehop.schemas.graph import Block, binary, row_degrees, undirected
from citehop.schemas.view import Columns, Context, Producer, View


class Params(Config):
    top_k: int = Field(default=2000, ge=1, le=100_000)


def declare(name: str, params: Params) -> View:
    columns = {
        "together": "R·Cᵀ·C, symmetrically normalised: how often the paper is cited with the author's reads",
        "coupling": "R·C·Cᵀ, likewise: how many references the paper shares with the author's reads",
        **described("coverage", "share of references that the author has read", "the papers that cite the paper"),
        "written": "Sum of that share cubed: about how many of the author's likely own papers cite the paper",
        "damped1": "Paths of one citation, each divided by powers of the degrees at its ends",
        "damped2": "Two such steps over citations or readers, with a square root between so that many paths beat one",
    }

    def prepare(context: Context) -> Producer:
        graph = context.graph
        reads, cites = binary(graph.reads), binary(graph.cites)
        seeds, citers = Link(reads), Link(cites)
        forward, backward = Link(scaled(cites, 0.5, 0.5)), Link(scaled(cites.T, 0.5, 0.5))
        covering = Link(divided(cites.T, columns=row_degrees(cites) + 1))
        lazy = scaled(undirected(graph) + identity(graph.n_papers), 0.25, 0.75)
        linked = Link(lazy)

        def produce(block: Block) -> Columns:
            asked, read = asked_of(block), Frontier.start(seeds, block.authors, params.top_k)
            covered = read.hop(covering)
            values = {
                "together": read.hop(backward).gather(forward, asked).total,
                "coupling": read.hop(forward).gather(backward, asked).total,
                **named("coverage", covered.gather(citers, asked)),
                "written": covered.map(lambda share: share * share * share).gather(citers, asked).total,
                "damped1": read.gather(linked, asked).total,
                "damped2": read.hop(linked).map(np.sqrt).gather(linked, asked).total,
            }
            return {f"{name}_{column}": column_values for column, column_values in values.items()}

        return produce

    own = {f"{name}_{column}": meaning for column, meaning in columns.items()}
    return View(name, own, prepare, params, uses=("reads", "cites"), needs=("cites",))
