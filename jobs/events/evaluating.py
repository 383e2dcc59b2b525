"""Without queries: train on the earliest events, and rank the later ones against all destinations.

## Ranking without queries

The protocol is tgbl-wiki-v2's. Events are split at the 0.70 and 0.85 quantiles of time. Each is ranked against all
destinations but its source's other true ones at that time, and a tie counts half. Earlier validation and test events
update the history, and not the model. `--update-every N` takes them in N at a time, in training too.

The model reorders a shortlist of the source's latest destinations, those near them and trending ones. The rest follow
by recency. The figure `shortlisted` is the share of shortlists that hold the true destination.

Past {_ROWS_KEPT_WHOLE} rows, trees train on a sample of each shortlist that keeps its later places ever more rarely.
The loss counts each kept row for those that were left out.

`--scores FILE.parquet` lets another evaluator check the figure. It has a row for each test event: `source`,
`destination`, `time`, that destination's `score`, and the lists `rivals` and `rival_scores`. In TGB's terms, `score` is
`y_pred_pos` and `rival_scores` is `y_pred_neg`. It holds at most 2 billion scores.
"""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from citehop.engine.temporal.rules import Replay
from citehop.featurestore.features import column_names
from citehop.featurestore.outputs import write_output
from citehop.jobs.events.features import EventFeatures
from citehop.jobs.events.judging import TrueRanks, ranks_against_all
from citehop.jobs.events.settings import RankConfig
from citehop.jobs.events.sheets import check_size, score_sheets
from citehop.jobs.events.training import Fit, ensure_ranker, fit, joined, labelled_lists, plan_ranker
from citehop.jobs.events.trials import EventLog, Trial, make_trial
from citehop.jobs.runtime.figures import kept_figures
from citehop.jobs.runtime.runs import Stopwatch
from citehop.jobs.training.lifecycle import Plan
from citehop.models.folds import Fold, evaluation_folds
from citehop.models.fusion import Fusion, Panel
from citehop.models.ranker import CandidateLists
from citehop.schemas.progress import conclude, stage

_FIGURES_VERSION = "1"  # changes whenever the same model and events would give other figures
_TRAINING_LISTS = 100_000
_NETWORK_WIDTH = 56
_ROWS_KEPT_WHOLE = 1_000_000


class Evaluation:
    """The events, split in time into training folds, a validation fold and a test fold."""

    def __init__(self, event_log: EventLog, features: EventFeatures, config: RankConfig) -> None:
        self._event_log, self._features, self._config = event_log, features, config
        events = event_log.events
        *self._earlier, self.validation, self.test = evaluation_folds(events.time, events.repeats, config.update_every)

    def plan(self, feature_set: str) -> Plan[RankConfig]:
        return plan_ranker(self._features, feature_set, self._config, "evaluation")

    def trial(self, fold: Fold, most: int | None = None) -> Trial:
        config = self._config
        return make_trial(self._event_log, fold, "retrieved", config.shortlist, config.seed, most or len(fold))

    def examples(self) -> tuple[CandidateLists, CandidateLists, float]:
        """Lists to train on, lists to stop by, and the share of the former that lacked their true item."""
        most = math.ceil((self._config.training_lists or _TRAINING_LISTS) / len(self._earlier))
        width = self._training_width(sum(min(len(fold), most) for fold in self._earlier))

        def lists_of(fold: Fold) -> tuple[list[CandidateLists], float]:
            compute = self._features.prepare(fold.start)
            return labelled_lists(self.trial(fold, most), compute, most, width)

        pieces, shares = zip(*map(lists_of, self._earlier), strict=True)
        watched, _ = lists_of(self.validation)
        return joined([group for some in pieces for group in some]), joined(watched), 1 - float(np.mean(shares))

    def _training_width(self, lists: int) -> int | None:
        """How many candidates of each list to train on. None thins the lists by place."""
        if self._config.ranker != "tree":  # a network sees each list's mean, which thinning by place would move
            return _NETWORK_WIDTH
        return self._config.shortlist if lists * self._config.shortlist <= _ROWS_KEPT_WHOLE else None

    def judge(self, fold: Fold, model: Fusion | Panel) -> tuple[TrueRanks, float]:
        conclude(f"{len(fold):,} events, each ranked against every destination")
        return ranks_against_all(self.trial(fold), self._features.prepare(fold.start), model, self._replay)

    @cached_property
    def _replay(self) -> Replay:
        return Replay(*self._event_log.events)


def evaluate_on_latest(
    event_log: EventLog,
    features: EventFeatures,
    config: RankConfig,
    *,
    name: str,
    feature_set: str,
    keep: int,
    watch: Stopwatch,
    scores: Path | None = None,
) -> dict[str, Any]:
    """`scores` is a file for the test queries' scores."""
    features = features.without("offers")  # every destination is offered every time
    evaluation = Evaluation(event_log, features, config)
    test = evaluation.test
    if scores is not None:
        check_size(event_log, int(event_log.events.repeats[test.first : test.stop].sum()))

    def train() -> Fit:
        training, watched, dropped = evaluation.examples()
        model, figures = fit(training, watched, column_names(features.selection), config)
        made = {"candidates": "retrieved", "natural_positives": 1.0, "inserted_positives": 0.0}
        return model, {"training": {**figures, **made, "lists_dropped": dropped}}

    model, record = ensure_ranker(features.store, name, evaluation.plan(feature_set), train, test.start)
    watch.lap("train")

    def judge() -> dict[str, Any]:
        found = {}
        for split, fold in (("validation", evaluation.validation), ("test", test)):
            with stage(split.capitalize()):
                ranks, shortlisted = evaluation.judge(fold, model)
            found[split] = {**ranks.summary(), "shortlisted": shortlisted}
        return found

    judged = [record.fingerprint, record.stored_files]
    figures = record.metrics | kept_figures(features.store, "rank_figures", judged, _FIGURES_VERSION, judge)
    watch.lap("rank")
    if scores is not None:
        with stage("Scores"):
            sheets = score_sheets(evaluation.trial(test), features.prepare(test.start), model, features.store.ids)
            write_output(scores, sheets)
            conclude(f"those of the {len(test):,} test events")
    features.keep(evaluation.trial(test).queries(), keep, test.start)
    return figures
