"""Long random walks from an author's reads, each divided by the degree of the paper that it reaches.

Dividing by the degree compares the walk with one that has run for ever, so it measures nearness, not popularity. A read
that is listed n times starts with the weight √n. Each hop rounds to bfloat16, so values are right to two or three
digits.

Exact walks cost authors × edges, so past `exact_up_to` they get [Pruning]. The limit counts nodes and not edges, so
that a holdout's snapshot and the whole graph fall on the same side of it. If new ids take a store past it, a model that
was trained before refuses to score until it is trained again.
"""

from collections.abc import Callable

from pydantic import Field

from citehop.engine.sparse.matrix import Matrix
from citehop.jobs.views._kept import kept_matrix
from citehop.jobs.views._names import prefixed
from citehop.models.diffusion import DISCOUNT, Diffusion, against_usual
from citehop.models.pooling import described
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.training import DEFAULT_SEED
from citehop.schemas.view import Columns, Context, Producer, View


class Params(Config):
    steps: int = Field(default=4, ge=2, le=32)
    """Steps of the walk over co-reading and citations."""
    citation_steps: int = Field(default=4, ge=2, le=32)
    """Steps of the walk over citations alone."""
    # Exact walks cost authors × edges. The limit counts nodes, which all snapshots of a dataset share,
    # so that a model never trains on exact values and scores pruned ones.
    exact_up_to: float = Field(default=2e9, ge=0)
    """The walks are not pruned while authors × (authors + papers) is at most this."""
    top_k: int = Field(default=1500, ge=1, le=100_000)
    """On a larger graph, how many of an author's largest values each hop keeps."""
    seed: int = Field(default=DEFAULT_SEED, ge=0)
    """The seed of the fixed samples."""

    def is_exact(self, n_authors: int, n_papers: int) -> bool:
        return n_authors * (n_authors + n_papers) <= self.exact_up_to


def _columns(params: Params) -> dict[str, str]:
    walk, hops = "a walk over co-reading and citations", "undirected citation hop(s)"
    columns = {f"walk{k}": f"Nearness after {k} step(s) of {walk}" for k in range(1, params.steps + 1)}
    for depth, steps in (("near", 2), ("far", params.steps)):
        value = f"nearness after {steps} steps"
        columns[f"{depth}_mass"] = f"Chance that {walk} is at the paper after {steps} steps"
        columns[f"{depth}_pct"] = f"Share of a fixed sample of papers with less {value}"
        columns |= described(f"{depth}_linked", value, "the papers linked to the paper")
        columns |= described(f"{depth}_readers", f"nearness after {steps - 1} step(s)", "the paper's readers")
    for side, others in (("author", "papers"), ("paper", "authors")):
        usual = f"of log nearness after {params.steps} steps, between the {side} and a fixed sample of {others}"
        columns |= {f"{side}_mean": f"Mean {usual}", f"{side}_sd": f"Standard deviation {usual}"}
    columns["paper_z"] = "The pair's log nearness, standardised by the paper's mean and standard deviation"
    columns |= {f"cite{k}": f"Nearness after {k} {hops}" for k in range(1, params.citation_steps + 1)}
    columns["cite_sum"] = f"The sum of those, discounted by {DISCOUNT} a hop"
    columns["cite_pct"] = f"Share of a fixed sample of papers that are less near after all {hops}"
    return columns


def declare(name: str, params: Params) -> View:
    def prepare(context: Context) -> Producer:
        graph = context.graph
        top_k = 0 if params.is_exact(graph.n_authors, graph.n_papers) else params.top_k

        def keep(matrix: str, build: Callable[[], Matrix]) -> Matrix:
            return kept_matrix(context, f"diffusion {matrix}", build)

        diffusion = Diffusion(graph, params.steps, params.citation_steps, top_k, params.seed, keep)
        usual = context.fitted("diffusion", params, diffusion.usual_nearness)

        def produce(block: Block) -> Columns:
            values = diffusion.describe(block)
            values |= against_usual(values[f"walk{params.steps}"], usual["mean"][block.paper], usual["sd"][block.paper])
            return prefixed(name, values)

        return produce

    columns = prefixed(name, _columns(params))
    return View(name, columns, prepare, params, version="5", uses=("reads", "cites"), regime=params.is_exact)
