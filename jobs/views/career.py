"""Paths from an author's own papers, in which a paper counts for less the older it is.

Each path has a second column, `career_*_share`, which is its value / (1 + `paper_momentum`).
"""

from pydantic import Field

from citehop.engine.sparse.paths import parse_path, path_producer
from citehop.models.career import Careers
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, Context, Producer, View

_TOP_K = 500
# Each step divides by the square root of the degree of the node that it leaves. `recent` also weighs it by its age.
_PATHS = {
    "career_citing_own": ("W C.T:recent", "Citations from the paper to the author's own"),
    "career_cocited_own": ("W C.T:recent C:recent", "Citations from the papers that cite the author's own"),
    "career_cited": ("W C:recent C", "Citations from the papers that the author cites"),
    "career_citing": ("W C:recent C.T", "Citations from the paper to those that the author cites"),
    "career_cocited": ("W C:recent C.T C:recent", "Citations from the papers that share references with the author's"),
    "career_team_wrote": ("W W.T:recent W", "Authorship by co-authors"),
    "career_team_cited": ("W W.T:recent W C:recent", "Citations from co-authors' papers"),
    "career_circle_wrote": ("W W.T:recent W W.T:recent W", "Authorship by co-authors' co-authors"),
    "career_cited_wrote": ("W C:recent W.T W", "Authorship by those whom the author cites"),
    "career_cited_cited": ("W C:recent W.T W C:recent", "Citations from those whom the author cites"),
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
    half_life: float = Field(default=3.0, gt=0)
    """The years in which a paper's weight halves."""


def declare(name: str, params: Params) -> View:
    uses = ("wrote", "cites", "years", "content")
    return View(name, _COLUMNS, lambda context: _prepare(context, params), params, uses=uses, needs=("wrote", "cites"))


def _prepare(context: Context, params: Params) -> Producer:
    careers, paths = Careers(context.graph, params.half_life), {}
    for name, (text, _) in _PATHS.items():
        *inner, last = parse_path(text, "0.5,0", _TOP_K, own=["recent"])
        paths[name] = (*inner, last._replace(top_k=0))
    follow = path_producer(context.graph, paths, recent=lambda matrix: matrix.normalised(0.5).scaled(careers.recency))

    def produce(block: Block) -> Columns:
        reached, described = follow(block), careers.describe(block)
        damping = 1 + described["paper_momentum"]
        return {**reached, **{f"{name}_share": values / damping for name, values in reached.items()}, **described}

    return produce
