"""Graph filters: the author's reads, smoothed over co-reading and citations. `models/filters.py` has the formula.

The directions are fitted on the 50,000 longest lists of eight papers or more, and on the 100,000 papers that those hold
most often. Other papers get 0. The store keeps the directions, and the first list after new data fits them again.

Each projection but the last fades out over the 32 directions about its end. Directions of nearly equal strength mix
when a few edges are added, so a sharp cut would change more lists.
"""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.jobs.views._names import prefixed
from citehop.models.directions import BAND_COLUMNS, NEAR_COLUMNS, LowPass, fit_directions, in_bands
from citehop.models.draws import lots
from citehop.models.filters import GraphFilter
from citehop.models.profiles import Profile
from citehop.schemas.config import Config
from citehop.schemas.graph import RELATIONS, Block
from citehop.schemas.training import DEFAULT_SEED, Seed
from citehop.schemas.view import Columns, Context, Producer, View

_BANDS = (32, 128, 256, 512)


class Params(Config):
    degree: int = Field(default=1, ge=1, le=8)
    """Steps of smoothing. Each has its columns, so that a model learns the polynomial."""
    dimensions: int = Field(default=256, ge=0, le=2048)
    """The smoothest directions. The signal is projected on the first 32, 128, 256, 512 and all of them."""
    rounds: int = Field(default=3, ge=1, le=100)
    """Rounds of the iteration that finds them."""
    nearness: bool = False
    """Also compare the paper with each of the author's, along those directions."""
    half_life: float | None = Field(default=None, gt=0)
    """The years in which a paper's weight halves. By default, age does not count."""
    top_k: int = Field(default=1000, ge=1, le=100_000)
    """How many lists each step keeps."""
    seed: Seed = DEFAULT_SEED
    """The seed of the iteration's random start."""

    @property
    def bands(self) -> list[int]:
        """The numbers of directions at which the low-pass filter is read."""
        if not self.dimensions:
            return []
        return [*(band for band in _BANDS if band < self.dimensions), self.dimensions]

    @property
    def compared_bands(self) -> list[int]:
        return self.bands[:3] if self.nearness else []


def _columns(params: Params) -> dict[str, str]:
    columns = {"step1": "The author's papers after one step of smoothing"}
    for step in range(2, params.degree + 1):
        columns[f"step{step}"] = f"The same after {step} steps"
        columns[f"step{step}_gain"] = "That value over the one a step earlier"
        columns[f"step{step}_edge"] = "What that step takes away: a filter that passes the middle frequencies"
    columns["coauthors"] = "The mean of the co-authors' papers after one step"
    for described, bands in ((BAND_COLUMNS, params.bands), (NEAR_COLUMNS, params.compared_bands)):
        for band in bands:
            along = f"along the {band} smoothest directions"
            columns |= {f"{column}{band}": f"{meaning}, {along}" for column, meaning in described.items()}
    return columns


def declare(name: str, params: Params) -> View:
    columns = prefixed(name, _columns(params))

    def prepare(context: Context) -> Producer:
        graph = context.graph
        smoothing = GraphFilter(graph, params.half_life, params.top_k)
        along_directions = _along_directions(context, smoothing, params)

        def produce(block: Block) -> Columns:
            asked, authors = Asked.of(block.starts, block.paper), block.authors
            profiles = [Profile.of(graph, author) for author in authors]
            signal = smoothing.signal(profiles)
            lists = smoothing.lists(signal, authors)
            earlier = smoothing.scores_at(lists, asked)
            values = [earlier]
            for _ in range(1, params.degree):
                lists = smoothing.further(lists)
                later = smoothing.scores_at(lists, asked)
                values += [later, ratio(later, earlier), earlier - later]
                earlier = later
            of_coauthors = smoothing.lists(smoothing.signal_of_coauthors(profiles), authors)
            values.append(smoothing.scores_at(of_coauthors, asked))
            values += [column for describe in along_directions for column in describe(signal, asked)]
            return dict(zip(columns, values, strict=True))

        return produce

    if params.half_life is None:
        return View(name, columns, prepare, params, version="2", uses=RELATIONS)
    return View(name, columns, prepare, params, version="3", uses=(*RELATIONS, "years"), needs=("wrote", "years"))


def _along_directions(
    context: Context, smoothing: GraphFilter, params: Params
) -> list[Callable[[Frontier, Asked], list[np.ndarray] | np.ndarray]]:
    if not params.dimensions:
        return []

    def fit() -> Columns:
        starts = smoothing.lots_of_lists(params.seed), lots(context.graph, "paper", params.seed, "core")
        found = fit_directions(smoothing.normalised, params.dimensions, params.rounds, *starts)
        return in_bands(found["papers"], found["vectors"], params.bands)

    banded = context.fitted("filters", [params.bands, params.rounds, params.seed], fit)
    low_pass = LowPass(banded, smoothing.normalised, smoothing.lift)
    nearness = [low_pass.nearness(number + 1).describe for number in range(len(params.compared_bands))]
    return [low_pass.describe, *nearness]
