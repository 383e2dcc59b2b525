"""Rankers are judged as `rank` evaluates them: the latest events, each against every destination."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from citehop.featurestore.features import FeatureReader, Selection, column_names
from citehop.featurestore.queries import Queries
from citehop.jobs.events.evaluating import Evaluation
from citehop.jobs.events.features import blocks
from citehop.jobs.events.inputs import load_events
from citehop.jobs.events.settings import RankConfig
from citehop.jobs.events.training import fit
from citehop.jobs.features.materializing import materialize_views
from citehop.jobs.judging.judge import Case, Columns, Variants
from citehop.jobs.judging.rankings import RankingJudge, Standings
from citehop.jobs.training.trained import load_fusion
from citehop.models.boosters import numbered_names
from citehop.models.fusion import Fusion, Panel
from citehop.models.rankings import ranks_within
from citehop.models.rules import RULE_COLUMNS, RULES, rule_scores
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Model, Snapshot
from citehop.schemas.progress import progress, stage


class RankerJudge(RankingJudge):
    settings = RankConfig
    metrics = ("mrr", "recall@10")
    quick_limits = {"training_lists": 10_000}  # noqa: RUF012
    held_out_lists = (
        "the latest 15% of the events, each ranked against every destination. If a ranker may have seen them, "
        "one with the same settings is trained on the earlier events."
    )

    def case(self, model: Model, key: Block) -> Case:
        """A score is relative to its list, so the pair joins its source's shortlist. By default, the time is now."""
        event_log, features = load_events(self.store, self.catalog, model.columns)
        time = np.array([event_log.next_time()]) if key.time is None else key.time
        shortlist = event_log.shortlists(key.author, time, model.config["shortlist"])
        [(_, block, _)] = blocks(Queries(key.author, time, np.c_[shortlist, key.paper], time))
        offered = Queries(key.author, time, block.paper[None], time)
        values, fusion = features.prepare(time[0], lambda: [offered])(block), load_fusion(self.store, model)
        with fusion.scoring():
            scores = fusion.own_scores(values, block.list_starts)
        [own] = np.flatnonzero(block.paper == key.paper[0])
        figures = {
            "time": self.store.time_axis.shown(float(time[0])),
            "score": float(scores[own]),
            "rank": float(ranks_within(scores, np.zeros(len(block), int))[own]),
            "candidates": len(block),
        }
        graph = self.store.graph(Snapshot(before=time[0]), ())
        return Case(graph, values[:, [own]] if fusion.trees else None, figures)

    def columns_to_ablate(self, model: Model) -> Selection:
        """Without the offers, since against all destinations each is offered every time."""
        return load_events(self.store, self.catalog, model.columns)[1].without("offers").selection

    def held_out(
        self, selection: Selection, variants: Variants, config: Any, seed: int, stored: Model | None = None
    ) -> Standings:
        event_log, features = load_events(self.store, self.catalog, selection)
        if features.of_kind("offers"):
            raise ConfigError("Against all destinations each is offered every time, so `offers` cannot be judged.")
        evaluation = Evaluation(event_log, features, config)
        if stored and self._has_not_seen(stored, evaluation):
            models = dict.fromkeys(variants, load_fusion(self.store, stored))
        else:
            models = _trained(evaluation, column_names(features.selection), variants, config)
        with stage("Test"):
            found, _ = evaluation.judge(evaluation.test, Panel(models, variants))
        ranks, rules = ({name: found.ranks[name] for name in names} for names in (variants, RULES))
        cohorts = {kind.replace("_", " "): among for kind, among in found.kinds.items()}
        return Standings(found.truth, ranks, rules, cohorts, self.metrics, self.held_out_lists)

    def as_stored(self, names: Sequence[str], seed: int) -> Standings | None:
        for name in names:
            model = self.store.manifest.model(name)
            event_log, features = load_events(self.store, self.catalog, self.columns_to_ablate(model))
            if not self._has_not_seen(model, Evaluation(event_log, features, RankConfig(**model.config))):
                return None
        return self.one_by_one(names, seed)

    def _has_not_seen(self, model: Model, evaluation: Evaluation) -> bool:
        """Whether a stored model learned only from events before the test's, and can be judged on these features."""
        if model.fingerprint == evaluation.plan(model.feature_set).stamp(self.store):
            return True
        has_same_columns = column_names(self.columns_to_ablate(model)) == column_names(model.columns)
        return has_same_columns and model.decision.get("until", np.inf) <= evaluation.test.start

    def pair_baselines(self, pairs: str) -> Columns:
        store = self.store
        materialize_views(store, self.catalog, self.catalog.select("history"), pairs)
        _, values = FeatureReader(store.files, store.manifest, pairs, {"history": RULE_COLUMNS}).in_row_order()
        return rule_scores(dict(zip(RULE_COLUMNS, values.T, strict=True)))


@stage("Training")
def _trained(evaluation: Evaluation, names: list[str], variants: Variants, config: RankConfig) -> dict[str, Fusion]:
    training, watched, _ = evaluation.examples()
    models = {}
    for name, columns in progress(variants.items(), "train", unit="variants"):
        models[name], _ = fit(training.only(columns), watched.only(columns), numbered_names(names, columns), config)
    return models
