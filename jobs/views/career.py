"""Paths from an author's own papers, in which a paper counts for less the older it is."""

import numpy as np
from pydantic import Field
from scipy.sparse import diags_array

from citehop.engine.sparse.propagation import Hop, Propagation, Step
from citehop.jobs.views._steps import ratio, relation_matrix
from citehop.models.embeddings.interface import unit_rows
from citehop.schemas.config import Config
from citehop.schemas.graph import Block, binary, column_degrees, row_degrees
from citehop.schemas.view import Columns, Context, Producer, View

_TOP_K = 500
# A * weighs the paper that the step leaves by how recent it is.
_PATHS = {
    "career_citing_own": ("W *C.T", "Citations from the paper to the author's own"),
    "career_cocited_own": ("W *C.T *C", "Citations from the papers that cite the author's own"),
    "career_cited": ("W *C C", "Citations from the papers that the author cites"),
    "career_citing": ("W *C C.T", "Citations from the paper to those that the author cites"),
    "career_cocited": ("W *C C.T *C", "Citations from the papers that share references with the author's"),
    "career_team_wrote": ("W *W.T W", "Authorship by co-authors"),
    "career_team_cited": ("W *W.T W *C", "Citations from co-authors' papers"),
    "career_circle_wrote": ("W *W.T W *W.T W", "Authorship by co-authors' co-authors"),
    "career_cited_wrote": ("W *C W.T W", "Authorship by those whom the author cites"),
    "career_cited_cited": ("W *C W.T W *C", "Citations from those whom the author cites"),
}
_COLUMNS = {
    **{name: f"{meaning}, with recent papers weighing more" for name, (_, meaning) in _PATHS.items()},
    **{f"{name}_share": f"{name} / (1 + paper_momentum)" for name in _PATHS},
    "career_content": "Cosine of the paper's content with that of the author's own, recent ones weighing more",
    "career_content_cited": "Likewise with the content of the papers that those cite",
    "career_papers": "Papers that the author wrote",
    "career_activity": "Those papers, with recent ones weighing more",
    "career_gap": "Years from the paper to the author's latest",
    "paper_age": "Years from the paper to the snapshot's latest",
    "paper_momentum": "Citations of the paper, with recent ones weighing more",
    "paper_momentum_share": "paper_momentum / the paper's citations",
    "paper_team": "The paper's authors",
    "paper_team_momentum": "The mean over the paper's authors of their papers' mean momentum",
}


class Params(Config):
    half_life: float = Field(default=3.0, gt=0)  # in years


def declare(name: str, params: Params) -> View:
    uses = ("wrote", "cites", "years", "content")
    return View(name, _COLUMNS, lambda context: _prepare(context, params), params, uses=uses, needs=("wrote", "cites"))


def _prepare(context: Context, params: Params) -> Producer:
    graph = context.graph
    wrote, cites, team = binary(graph.wrote), binary(graph.cites), column_degrees(graph.wrote)
    years = np.full(graph.n_papers, np.nan, np.float32) if graph.years is None else graph.years
    # The present is where the snapshot's papers end, not where the dataset's do.
    age = np.fmax.reduce(years[team > 0], initial=np.nan) - years
    recency = np.nan_to_num(0.5 ** np.clip(age / params.half_life, 0, 20), nan=0.5).astype(np.float32)

    def step(word: str) -> Step:
        matrix = relation_matrix(graph, word.lstrip("*"))
        scale = np.maximum(row_degrees(matrix), 1) ** -0.5
        return Step(matrix, scale * recency if word[0] == "*" else scale, np.ones(matrix.shape[1], np.float32))

    paths = [path.split() for path, _ in _PATHS.values()]
    steps = {word: step(word) for word in {word for path in paths for word in path}}
    propagation = Propagation(
        [(*(Hop(steps[word], _TOP_K) for word in path[:-1]), Hop(steps[path[-1]])) for path in paths]
    )
    recent = wrote @ diags_array(recency)
    momentum, papers, activity = recency @ cites, row_degrees(wrote), wrote @ recency
    latest = np.full(graph.n_authors, np.nan, np.float32)
    author, paper = wrote.tocoo().coords
    np.fmax.at(latest, author, years[paper])
    of_paper = {
        "paper_age": age,
        "paper_momentum": momentum,
        "paper_momentum_share": ratio(momentum, column_degrees(cites)),
        "paper_team": team,
        "paper_team_momentum": ratio(ratio(wrote @ momentum, papers) @ wrote, team),
    }
    content = np.zeros((graph.n_papers, 1), np.float32) if graph.content is None else unit_rows(graph.content)

    def produce(block: Block) -> Columns:
        values = dict(zip(_PATHS, propagation.read(block.authors, block.starts, block.paper), strict=True))
        damping, own = 1 + momentum[block.paper], recent[block.authors]
        tastes = np.stack([unit_rows(own @ content), unit_rows(own @ cites @ content)], axis=1)
        cosines = np.empty((2, len(block)), np.float32)
        for taste, (_, keys) in zip(tastes, block.by_author(), strict=True):
            cosines[:, keys] = (content[block.paper[keys]] * taste[:, None]).sum(axis=2)
        return {
            **values,
            **{f"{name}_share": column / damping for name, column in values.items()},
            "career_content": cosines[0],
            "career_content_cited": cosines[1],
            "career_papers": papers[block.author],
            "career_activity": activity[block.author],
            "career_gap": latest[block.author] - years[block.paper],
            **{name: column[block.paper] for name, column in of_paper.items()},
        }

    return produce
