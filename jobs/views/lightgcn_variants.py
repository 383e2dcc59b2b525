"""Many LightGCN scores from a few runs: each run's checkpoints, read through several mixes of layers.

The columns `NAME_run*_z` and `NAME_run*_author_rank`, such as `NAME_run1_best_mix2_z`, are [Relative statistics] of
each variant's score.
"""

from itertools import product
from typing import Annotated, Literal

from pydantic import Field

from citehop.jobs.views._embeddings import learned, score_producer
from citehop.jobs.views._names import column_prefix
from citehop.models.embeddings.lightgcn import LightGcn
from citehop.models.embeddings.lightgcn_layers import mix_layers, split_nodes
from citehop.models.relative import relative_columns, summarise, summary_meaning
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.training import DEFAULT_SEED, Seed
from citehop.schemas.view import Columns, Context, Producer, View

_STATISTICS, _SUMMARIES = ("z", "author_rank"), ("mean", "std", "agreement")
_AGREED_Z = 2

Mix = Annotated[tuple[float, ...], Field(min_length=1, max_length=17)]


class Params(Config):
    runs: tuple[LightGcn, ...] = Field(min_length=1, max_length=20)
    """The models to train, each a table of the parameters of `lightgcn`."""
    checkpoints: tuple[Literal["best", "early"], ...] = Field(default=("best", "early"), min_length=1)
    """The states of each run that are read: the best epoch, and that after `early_epoch`."""
    mixes: tuple[Mix, ...] = Field(
        default=((1, 1), (0, 1), (0, 0, 1), (0, 1, 1), (1, 1, 1, 1)), min_length=1, max_length=20
    )
    """Each is a list of weights for the layers, from layer 0 on."""
    seed: Seed | None = None
    """A seed for every run, in place of its own."""


def declare(name: str, params: Params) -> View:
    prefix = column_prefix(name)
    runs = [run if params.seed is None else run.model_copy(update={"seed": params.seed}) for run in params.runs]
    variants = {
        f"{prefix}_run{run + 1}_{checkpoint}_mix{mix + 1}": (run, checkpoint, params.mixes[mix])
        for run, checkpoint, mix in product(range(len(runs)), params.checkpoints, range(len(params.mixes)))
    }
    columns = relative_columns(dict.fromkeys(variants, _STATISTICS))
    for summary in _SUMMARIES:
        meaning = summary_meaning(summary, _AGREED_Z)
        columns[f"{prefix}_{summary}"] = f"{meaning} of the {len(variants)} variants' z-scores"

    def prepare(context: Context) -> Producer:
        graph = context.graph
        adjacencies = [run.adjacency(graph) for run in runs]
        checkpoints = [learned(context, run) for run in runs]
        embeddings = {
            variant: split_nodes(graph, mix_layers(adjacencies[run], checkpoints[run][checkpoint], mix))
            for variant, (run, checkpoint, mix) in variants.items()
        }
        score = score_producer(graph, embeddings, _STATISTICS, DEFAULT_SEED if params.seed is None else params.seed)

        def produce(block: Block) -> Columns:
            values = {column: each for column, each in score(block).items() if column in columns}
            z_scores = [values[f"{variant}_z"] for variant in variants]
            return values | {f"{prefix}_{each}": summarise(z_scores, each, _AGREED_Z) for each in _SUMMARIES}

        return produce

    uses = tuple(dict.fromkeys(used for run in runs for used in run.uses))
    return View(name, columns, prepare, params, version="4", uses=uses, extra="gnn")
