"""Recommenders are judged as `topn` judges them, over the whole catalogue."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import row_degrees
from citehop.featurestore.features import Selection
from citehop.featurestore.vocabulary import encode_pairs
from citehop.jobs.datasets.splits import Protocol, Split, default_protocol
from citehop.jobs.judging.judge import Case, Columns, Variants
from citehop.jobs.judging.rankings import RankingJudge, Standings
from citehop.jobs.lists.judging import BASELINES, judging_split, lists_on, stored_lists
from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.lists.recommender import Recommender
from citehop.jobs.pairs.baselines import classic_baselines
from citehop.models.positives import reads_outside
from citehop.models.topn import ranks_in, true_items, without_items
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Model

_TOP = 20
_LISTS_NEEDED = 30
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
        return Case(*Recommender(self.store, model).standing(key))

    def held_out(
        self, selection: Selection, variants: Variants, config: Any, seed: int, stored: Any = None
    ) -> Standings:
        protocol = default_protocol(self.store)
        split = judging_split(self.store, protocol, seed=seed)
        authors = split.authors()
        lists = lists_on(self.store, split, protocol, authors, _TOP, config, selection, variants)
        return self._standings(split, lists, variants, self.held_out_lists)

    def as_stored(self, names: Sequence[str], seed: int) -> Standings | None:
        """On the split of `topn`, without any model's labels.

        Dated reads are never split at random instead. All that would be left are the oldest, which a model that has
        learned to find the next reads rightly ranks low.
        """
        store, models = self.store, {name: self.store.manifest.model(name) for name in names}
        if any(model.boosters and "labelled" not in model.files for model in models.values()):
            return None
        labels = [self._labels(model) for model in models.values() if model.boosters]
        all_learned_at_random = all(model.metrics.get("protocol") == "random" for model in models.values())
        protocol: Protocol = "random" if all_learned_at_random else default_protocol(store)
        whole = judging_split(store, protocol, seed=seed)
        split = replace(whole, truth=reads_outside(whole.truth, *labels))
        authors = split.authors()
        if len(authors) < _LISTS_NEEDED:
            return None
        # A true read that is not judged must not take a place in the list either, so the lists start out longer.
        learned = reads_outside(whole.truth, split.truth)[authors]
        wanted = _TOP + int(row_degrees(learned).max())
        lists: Columns = {}
        for name, model in models.items():
            length = min(wanted, max(ListConfig(**model.config).candidates, _TOP))
            own = stored_lists(store, split, model, authors, length)
            own = {ranker: without_items(papers, learned)[:, :_TOP] for ranker, papers in own.items()}
            lists |= {name: own["recommender"], **{baseline: own[baseline] for baseline in BASELINES}}
        about = f"those of the {protocol} split of topn, without the reads that any of the models was trained to find."
        return self._standings(split, lists, names, about)

    def _labels(self, model: Model) -> csr_array:
        ids, rows = self.store.ids, self.store.files.read_table(model.files["labelled"])
        pairs = encode_pairs(ids, rows)
        return csr_array((np.ones(len(rows), np.float32), pairs), shape=(len(ids["author"]), len(ids["paper"])))

    def _standings(self, split: Split, lists: Columns, variants: Iterable[str], about: str) -> Standings:
        authors = split.authors()
        truth, reads = split.truth[authors], row_degrees(split.graph.reads)[authors]
        return Standings(
            true_items(truth),
            {name: ranks_in(lists[name], truth) for name in variants},
            {name: ranks_in(lists[name], truth) for name in BASELINES},
            {name: (fewest <= reads) & (reads < beyond) for name, (fewest, beyond) in _COHORTS.items()},
            self.metrics,
            about,
        )

    def pair_baselines(self, pairs: str) -> Columns:
        return classic_baselines(self.store, self.catalog, [pairs])
