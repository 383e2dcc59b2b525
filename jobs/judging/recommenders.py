"""Recommenders are judged as `topn` judges them, over the whole catalogue."""

from typing import Any

import numpy as np

from citehop.engine.sparse.csr import row_degrees
from citehop.featurestore.features import Selection
from citehop.jobs.datasets.splits import default_protocol
from citehop.jobs.judging.judge import Case, Columns, Variants
from citehop.jobs.judging.rankings import RankingJudge, Standings
from citehop.jobs.lists.judging import BASELINES, judging_split, lists_on
from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.lists.recommender import Recommender
from citehop.jobs.pairs.baselines import classic_baselines
from citehop.models.topn import ranks_in, true_items
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Model
from citehop.schemas.progress import log

_TOP = 20
_COHORTS = {"under 10 reads": (0, 10), "10 to 49 reads": (10, 50), "50 reads or more": (50, np.inf)}


class RecommenderJudge(RankingJudge):
    settings = ListConfig
    metrics = ("recall@20", "ndcg@20")
    quick_limits = {"lists": 2000}  # noqa: RUF012
    held_out_lists = (
        "those of the test split of topn, from the whole catalogue. A stored recommender has seen all reads, "
        "so one with the same settings is trained without that split."
    )

    def case(self, model: Model, key: Block) -> Case:
        if key.time is not None:
            raise ConfigError("A recommender sees the whole graph. Leave out --time.")
        if model.graph != self.store.manifest.graph_inputs():
            log.info("The data has changed since this recommender was trained, so its next lists will differ.")
        return Case(*Recommender(self.store, model).standing(key))

    def held_out(
        self, selection: Selection, variants: Variants, config: Any, seed: int, stored: Any = None
    ) -> Standings:
        protocol = default_protocol(self.store)
        split = judging_split(self.store, protocol, seed=seed)
        authors = split.authors()
        lists = lists_on(self.store, split, protocol, authors, _TOP, config, selection, variants)
        truth, reads = split.truth[authors], row_degrees(split.graph.reads)[authors]
        return Standings(
            true_items(truth),
            {name: ranks_in(lists[name], truth) for name in variants},
            {name: ranks_in(lists[name], truth) for name in BASELINES},
            {name: (fewest <= reads) & (reads < beyond) for name, (fewest, beyond) in _COHORTS.items()},
            self.metrics,
            self.held_out_lists,
        )

    def pair_baselines(self, pairs: str) -> Columns:
        return classic_baselines(self.store, self.catalog, [pairs])
