"""Papers that are cited together with the author's reads, or cite what they cite.

An author who has read most of a paper's references probably wrote it, and so has read the rest of them.
"""

import numpy as np
from pydantic import Field

from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.paths import matrix_of
from citehop.jobs.views._names import prefixed
from citehop.models.circles import Circles, cubed
from citehop.models.pooling import described, named
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, Context, Producer, View


class Params(Config):
    top_k: int = Field(default=2000, ge=1, le=100_000)
    """How many of an author's largest values each hop keeps."""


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
        factors = ("R", "C", "C:sym", "C.T:sym", "C.und+I:0.25,0.75")
        reads, cites, forward, backward, linked = (matrix_of(context.graph, factor) for factor in factors)
        references = Circles(cites)

        def produce(block: Block) -> Columns:
            asked, read = Asked.of(block.starts, block.paper), Frontier.start(reads, block.authors, params.top_k)
            covered = references.coverage(read)
            values = {
                "together": read.hop(backward).pull(forward, asked),
                "coupling": read.hop(forward).pull(backward, asked),
                **named("coverage", covered.pool(cites, asked)),
                "written": covered.map(cubed).pull(cites, asked),
                "damped1": read.pull(linked, asked),
                "damped2": read.hop(linked).map(np.sqrt).pull(linked, asked),
            }
            return prefixed(name, values)

        return produce

    return View(name, prefixed(name, columns), prepare, params, version="2", uses=("reads", "cites"), needs=("cites",))
