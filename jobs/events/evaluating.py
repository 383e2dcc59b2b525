"""Without queries: train on the earliest events, and rank the later ones against all destinations."""

from typing import Any

import numpy as np

from citehop.engine.temporal.rules import Replay
from citehop.jobs.events.features import Features
from citehop.jobs.events.judging import judge_against_all
from citehop.jobs.events.settings import RankConfig
from citehop.jobs.events.training import Fit, ensure_ranker, fit, joined, labelled_lists, plan_ranker
from citehop.jobs.events.trials import EventLog, Trial, make_trial
from citehop.jobs.runtime.runs import Stopwatch
from citehop.models.folds import Fold, evaluation_folds
from citehop.models.ranker import Groups
from citehop.schemas.progress import conclude, stage

_TRAINING_LISTS = 80_000


def evaluate(
    event_log: EventLog,
    features: Features,
    config: RankConfig,
    *,
    name: str,
    feature_set: str,
    keep: int,
    watch: Stopwatch,
) -> dict[str, Any]:
    features = features.without("offers")  # every destination is offered every time
    *earlier, validation, test = evaluation_folds(event_log.events.time, event_log.events.repeats, config.update_every)

    def trial(fold: Fold, most: int) -> Trial:
        return make_trial(event_log, fold, "retrieved", config.shortlist, config.seed, most)

    def train() -> Fit:
        groups: list[Groups] = []
        shares, most = [], -(-(config.training_lists or _TRAINING_LISTS) // len(earlier))
        for fold in earlier:
            some, share = labelled_lists(trial(fold, most), features.prepare(fold.start), most, config.shortlist)
            groups += some
            shares.append(share)
        watched, _ = labelled_lists(trial(validation, most), features.prepare(validation.start), most, config.shortlist)
        model, figures = fit(joined(groups), joined(watched), features, config)
        made = {"candidates": "retrieved", "natural_positives": 1.0, "inserted_positives": 0.0}
        return model, {"training": {**figures, **made, "lists_dropped": 1 - float(np.mean(shares))}}

    plan = plan_ranker(features, feature_set, config, "evaluation")
    model, record = ensure_ranker(features.store, name, plan, train, test.start)
    watch.lap("train")
    replay, figures = Replay(*event_log.events), dict(record.metrics)
    for split, fold in (("validation", validation), ("test", test)):
        with stage(split.capitalize()):
            figures[split] = judge_against_all(trial(fold, len(fold)), features.prepare(fold.start), model, replay)
            conclude(f"{len(fold):,} events, each ranked against every destination")
    watch.lap("rank")
    features.keep(trial(test, len(test)).queries(), keep, test.start)
    return figures
