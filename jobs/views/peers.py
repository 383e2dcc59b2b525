"""What the authors who read alike, and those nearby in the co-author graph, have read."""

import numpy as np
from pydantic import Field

from citehop.engine.sparse.spreading import Frontier, Link
from citehop.jobs.views._links import asked_of, described, divided, identity, named, scaled
from citehop.jobs.views._steps import ratio
from citehop.schemas.config import Config
from citehop.schemas.graph import Block, binary, undirected
from citehop.schemas.view import Columns, Context, Producer, View


class Params(Config):
    top_k: int = Field(default=1500, ge=1, le=100_000)


def declare(name: str, params: Params) -> View:
    columns = {
        **described("cos", "cosine with the author's reads", "the paper's readers"),
        "closest": "The author's largest cosine with any other author",
        "crowd": "The sum of the author's cosines with other authors",
        "share": "The paper's share of others' reads, weighted by the squared cosine",
        "share_fwd": "That share, carried to the papers that those reads cite",
        "share_bwd": "That share, carried to the papers that cite those reads",
        "share_cite1": "That share after one undirected citation hop",
        "share_cite2": "That share after two undirected citation hops, divided by the paper's citation degree",
        "circle2": "Chance that two lazy steps over co-authors end at a reader of the paper",
        "circle5": "Likewise after five steps",
        "circle_cite": "The reads of those five steps' authors after two citation hops, over the paper's degree",
    }

    def prepare(context: Context) -> Producer:
        graph = context.graph
        reads, links, cites = binary(graph.reads), undirected(graph), binary(graph.cites)
        damped = scaled(reads, 0, 0.25)
        unit = divided(damped, np.sqrt(damped.power(2).sum(axis=1)))
        seeds, to_authors, readers = Link(unit), Link(unit.T), Link(reads)
        to_papers, shares = Link(scaled(reads, 0.5)), Link(scaled(reads))
        forward, backward = Link(scaled(cites, 0.5, 0.5)), Link(scaled(cites.T, 0.5, 0.5))
        linked, nearness = Link(scaled(links)), Link(scaled(links, 1, 1))
        social = Link(scaled(binary(graph.coauthors) + identity(graph.n_authors)))

        def produce(block: Block) -> Columns:
            asked, authors = asked_of(block), block.authors
            rows = asked.rows
            alike = Frontier.start(seeds, authors, params.top_k).hop(to_authors).without(authors)
            liked = alike.map(np.square).hop(to_papers)
            liked = liked.with_values(ratio(liked.rows.values, liked.reduce(np.add)[liked.owners]))
            near = Frontier.start(social, authors, params.top_k).hop(social)
            far = near.hop(social).hop(social).hop(social).without(authors)
            values = {
                **named("cos", alike.gather(readers, asked)),
                "closest": alike.reduce(np.maximum)[rows],
                "crowd": alike.reduce(np.add)[rows],
                "share": liked.at(asked),
                "share_fwd": liked.gather(forward, asked).total,
                "share_bwd": liked.gather(backward, asked).total,
                "share_cite1": liked.gather(linked, asked).total,
                "share_cite2": liked.hop(linked).gather(nearness, asked).total,
                "circle2": near.gather(readers, asked).total,
                "circle5": far.gather(readers, asked).total,
                "circle_cite": far.hop(shares).hop(linked).gather(nearness, asked).total,
            }
            return {f"{name}_{column}": column_values for column, column_values in values.items()}

        return produce

    own = {f"{name}_{column}": meaning for column, meaning in columns.items()}
    return View(name, own, prepare, params, uses=("reads", "cites", "coauthors"))
