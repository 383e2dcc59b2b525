"""With queries: train on folds that look like them, and score them shard by shard.

## Ranking with queries

Up to five folds go forward in time and end before the first query. If your queries start 30 days after the last event,
each fold also hides the 30 days before it. The figure `gap` is how far the last query lies past the last event, and
`trained_gap` is the same in the folds. They differ only if the events are too short for that. The last fold chooses the
number of trees and gives the `validation` figures, and then the model trains on all folds.

Training lists are made as the queries' seem to be, unless `--lists` says how.

| `--lists` | chosen when | the training lists are |
|---|---|---|
| `retrieved` | Lists depend on their source or time by more than one item | Shortlists of the same length |
| `borrowed` | Any two lists share over half of their candidates | The queries' own |
| `random` | Otherwise | The true item and random others, as popular and as cold as the queries' |

A retrieved or borrowed list that lacks its true item is dropped, so validation covers only the others.
`natural_positives`, `inserted_positives` and `lists_dropped` give the shares. The view `offers` is used only where
training can imitate it: for evenly drawn random lists, about as many and over as long a time as a fold's.

`--model` is refused if that ranker has learned from events that are not before the first query.

The store keeps the events, the queries, the model and each shard of scores, so an interrupted run goes on where it
stopped.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from citehop.engine.dense.list_scores import probability_text
from citehop.engine.threads import map_in_threads
from citehop.featurestore.features import column_names
from citehop.featurestore.files import Files
from citehop.featurestore.queries import SCORES_TABLE, Queries, QueryShards
from citehop.jobs.events.features import EventFeatures, score_lists
from citehop.jobs.events.judging import ranks_within_lists
from citehop.jobs.events.settings import RankConfig
from citehop.jobs.events.training import Fit, ensure_ranker, fit, joined, labelled_lists, plan_ranker
from citehop.jobs.events.trials import EventLog, make_trial
from citehop.jobs.runtime.executors import Task, write_parts
from citehop.jobs.runtime.runs import Stopwatch
from citehop.jobs.training.trained import load_fusion
from citehop.models.candidates import Mechanism, Survey, is_uniform, tell_mechanism
from citehop.models.folds import Fold, query_folds
from citehop.models.fusion import Fusion
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import InputError
from citehop.schemas.manifest import Snapshot, content_hash
from citehop.schemas.progress import conclude, log, progress, stage

_TRAINING_LISTS = 40_000
_TRAINING_WIDTH = 32  # of a longer list, the true item and others at random are kept
_ENOUGH_LISTS = 10_000  # per fold

_MADE: dict[Mechanism, str] = {
    "random": "each the true item and random others, so training lists are drawn likewise",
    "retrieved": "retrieved for their source or time, so training keeps shortlists that hold the true item",
    "borrowed": "much alike, so training borrows them and keeps those that hold the true item",
}


@dataclass(frozen=True)
class ScoreShards:
    """Scores standardised per query, in the shape and order of the queries."""

    files: Files
    parts: list[str]

    def read(self, part: str) -> np.ndarray:
        return np.column_stack([column.to_numpy() for column in self.files.read_table(part).columns])

    def texts(self) -> Iterator[np.ndarray]:
        made = map_in_threads(lambda part: probability_text(self.read(part)), self.parts)
        yield from progress(made, "write answer", len(self.parts), "shards")


def answer(
    event_log: EventLog,
    features: EventFeatures,
    config: RankConfig,
    shards: QueryShards,
    survey: Survey,
    *,
    name: str,
    feature_set: str,
    keep: int,
    watch: Stopwatch,
) -> tuple[ScoreShards, dict[str, Any]]:
    store, time = features.store, event_log.events.time
    folds = query_folds(time, survey.first, survey.last, config.training_lists or _TRAINING_LISTS)
    mechanism = config.lists
    if mechanism == "auto":
        mechanism = tell_mechanism(survey, store.graph(Snapshot(before=survey.first), ()).reads, config.seed)
        log.info("The queries' lists look to be %s (--lists says otherwise).", _MADE[mechanism])
    if features.of_kind("offers") and not (mechanism == "random" and _can_repeat_offers(event_log, survey, folds[-1])):
        log.info("Training cannot repeat how often these queries offer a candidate, so that is not a feature.")
        features = features.without("offers")
    gaps = {"gap": max(survey.last - time[-1], 0.0), "trained_gap": folds[-1].gap}
    if gaps["trained_gap"] < 0.99 * gaps["gap"]:
        log.info("Queries lie up to %g past the last event; the events leave room to train for %g.", *gaps.values())

    def train() -> Fit:
        model, figures = _train(event_log, features, config, survey, mechanism, folds)
        figures["training"] |= {key: float(gap) for key, gap in gaps.items()}
        return model, figures

    plan = plan_ranker(features, feature_set, config, list(map(content_hash, shards.parts)))
    unseen_from = min(survey.first, float(np.nextafter(time[-1], np.inf)))
    model, record = ensure_ranker(store, name, plan, train, unseen_from)
    watch.lap("train")
    return _score(features, model, shards, survey, record.fingerprint, keep, watch), dict(record.metrics)


def answer_as_stored(
    features: EventFeatures, name: str, shards: QueryShards, survey: Survey, *, keep: int, watch: Stopwatch
) -> ScoreShards:
    """By the stored ranker `name`, on the events as they are now. The `features` must be its own."""
    store = features.store
    record = store.manifest.model(name)
    if record.decision.get("until", -np.inf) > survey.first:
        raise InputError(
            f"{name} has learned from events that are not before the first query, so it may know the answers. "
            "Pick an earlier version, or leave out --model to train one."
        )
    if features.of_kind("offers"):
        log.warning("%s counts how often queries offer a candidate, so it suits only as many as it first had.", name)
    stamp = fingerprint(record.fingerprint, store.manifest.graph_inputs(), list(map(content_hash, shards.parts)))
    return _score(features, load_fusion(store, record), shards, survey, stamp, keep, watch)


def _score(
    features: EventFeatures,
    model: Fusion,
    shards: QueryShards,
    survey: Survey,
    stamp: str,
    keep: int,
    watch: Stopwatch,
) -> ScoreShards:
    """The `stamp` stands for the model, the events and the queries. Shards that are stored under it are reused."""
    store, ids = features.store, features.store.ids

    def queries() -> Iterator[Queries]:
        return map_in_threads(lambda number: shards.read(number, ids)[0], range(len(shards)))

    def make_task() -> Task:
        compute = features.prepare(survey.first, queries)

        def task(number: int) -> pa.Table:
            *_, scores = score_lists(compute, model, shards.read(number, ids)[0]).values()
            return pa.table({f"c{at + 1}": column for at, column in enumerate(scores.T.astype(np.float32, "C"))})

        return task

    with stage("Ranking"), model.scoring():
        parts = write_parts(store.files, f"scores/{stamp}", len(shards), make_task, "rank")
        conclude(f"{survey.queries:,} queries of {survey.lists.shape[1]:,} candidates")
    with store.editing() as draft:
        draft.tables[SCORES_TABLE] = parts
    watch.lap("rank")
    features.keep(queries(), keep, survey.first)
    return ScoreShards(store.files, parts)


def _can_repeat_offers(event_log: EventLog, survey: Survey, fold: Fold) -> bool:
    """A fold must last about as long as the queries, and have about as many, drawn as evenly."""
    lasts = event_log.events.time[fold.stop - 1] - fold.start
    return (
        lasts / 2 <= survey.last - survey.first <= 2 * lasts
        and min(len(fold) / 2, _ENOUGH_LISTS) <= survey.queries <= 3 * len(fold)
        and is_uniform(survey, event_log.counts(survey.first))
    )


def _train(
    event_log: EventLog,
    features: EventFeatures,
    config: RankConfig,
    survey: Survey,
    mechanism: Mechanism,
    folds: list[Fold],
) -> Fit:
    """Choose the model's size on the last fold, and then train it on all: the last is the most like the queries."""
    most = math.ceil((config.training_lists or _TRAINING_LISTS) / len(folds))
    asked = survey.queries if features.of_kind("offers") else most
    lists_by_fold, shares = [], []
    for fold in folds:
        trial = make_trial(event_log, fold, mechanism, survey.lists.shape[1], config.seed, asked, survey)
        compute = features.prepare(fold.known_until, trial.queries)
        lists, share = labelled_lists(trial, compute, most, _TRAINING_WIDTH)
        lists_by_fold.append(lists)
        shares.append(share)
    earlier, latest = [piece for lists in lists_by_fold[:-1] for piece in lists], lists_by_fold[-1]
    names = column_names(features.selection)
    model, chosen = fit(joined(earlier), joined(latest), names, config)
    validation = ranks_within_lists(trial, compute, model).summary()  # both are the last fold's
    del compute
    settled = config.model_copy(update={key: chosen[key] for key in ("trees", "tree_weight") if key in chosen})
    model, figures = fit(joined(earlier + latest), None, names, settled)
    inserted = float(mechanism == "random")
    made = {"candidates": mechanism, "natural_positives": 1 - inserted, "inserted_positives": inserted}
    training = {**figures, "folds": len(folds), **made, "lists_dropped": 1 - float(np.mean(shares))}
    return model, {"training": training, "validation": validation}
