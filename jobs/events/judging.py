"""MRR of a model and of the simple rules, overall and by kind of query."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from citehop.engine.dense.list_scores import true_ranks
from citehop.engine.temporal import lookback
from citehop.engine.temporal.rules import Replay
from citehop.engine.threads import map_in_threads
from citehop.featurestore.queries import Queries
from citehop.jobs.events.features import score_lists
from citehop.jobs.events.trials import EventLog, Trial
from citehop.jobs.features.computing import OnDemand
from citehop.models.candidates import distinct_lists
from citehop.models.fusion import Fusion
from citehop.schemas.progress import progress

RULES = ("recency", "popularity", "edgebank")
_JUDGED_CELLS = 1 << 21

Ranks = dict[str, ndarray]


def judge_against_all(trial: Trial, compute: OnDemand, model: Fusion, replay: Replay) -> dict[str, Any]:
    """Rank among all destinations: the shortlist by the model, and behind it the others by recency."""
    event_log, pieces, listed = trial.event_log, [], []
    for events, queries, scores in _scored(trial, trial.starts(), compute, model):
        rules, rivals = replay.ranks(events, np.searchsorted(event_log.events.time, queries.horizon), queries.lists)
        is_true = queries.lists == event_log.events.paper[events, None]
        listed.append(is_true.any(1))
        ranks = {
            name: np.where(listed[-1], _ranks(values, is_true, rivals), rules.behind_shortlist)
            for name, values in scores.items()
        }
        pieces.append(({**ranks, **{rule: getattr(rules, rule) for rule in RULES}}, _kinds(event_log, events, queries)))
    shortlisted = np.average(np.concatenate(listed), weights=event_log.events.repeats[trial.events])
    return {**_summary(pieces, event_log.events.repeats[trial.events]), "shortlisted": float(shortlisted)}


def judge_within_lists(trial: Trial, compute: OnDemand, model: Fusion) -> dict[str, Any]:
    """Rank among each list's candidates, on the lists that hold their true item."""
    event_log, pieces = trial.event_log, []
    starts = trial.starts()[:: len(trial.events) * trial.width // _JUDGED_CELLS + 1]
    for events, queries, scores in _scored(trial, starts, compute, model):
        lists, order = distinct_lists(queries.lists)
        is_true = lists == event_log.events.paper[events, None]
        scores = {name: np.take_along_axis(values, order, 1) for name, values in scores.items()}
        scores |= _rule_scores(event_log, queries._replace(lists=lists))
        held = is_true.any(1)
        ranks = {name: _ranks(values, is_true, lists > 0)[held] for name, values in scores.items()}
        pieces.append((ranks, _kinds(event_log, events[held], queries.take(held))))
    return _summary(pieces)


def _scored(trial: Trial, starts: range, compute: OnDemand, model: Fusion) -> Iterator[tuple[ndarray, Queries, Ranks]]:
    def score(start: int) -> tuple[ndarray, Queries, Ranks]:
        events, queries = trial.piece(start)
        return events, queries, score_lists(compute, model, queries)

    with model.scoring():
        yield from progress(map_in_threads(score, starts), "rank", len(starts), "batches")


def _ranks(scores: ndarray, is_true: ndarray, rivals: ndarray) -> ndarray:
    return true_ranks(scores.ravel(), np.arange(len(scores) + 1) * scores.shape[1], is_true.ravel(), rivals.ravel())


def _rule_scores(event_log: EventLog, queries: Queries) -> Ranks:
    lists = event_log.moments(queries)
    seen = lookback.pair_columns(event_log.history, lists) | lookback.target_columns(event_log.history, lists)
    is_own = seen["pair_count"] > 0
    recency = np.where(is_own, 1 / seen["pair_age"], np.nan_to_num(-seen["destination_age"], nan=-np.inf))
    scores = (recency, seen["destination_events"], is_own)
    return {rule: values.reshape(queries.lists.shape) for rule, values in zip(RULES, scores, strict=True)}


def _kinds(event_log: EventLog, events: ndarray, queries: Queries) -> Ranks:
    """By what each query knows. A query with a cold source or destination is a new pair too."""
    true = event_log.moments(queries._replace(lists=event_log.events.paper[events, None]))
    repeated = lookback.pair_columns(event_log.history, true)["pair_count"] > 0
    return {
        "repeated_pairs": repeated,
        "new_pairs": ~repeated,
        "cold_sources": lookback.source_columns(event_log.history, true)["source_events"] == 0,
        "cold_destinations": lookback.target_columns(event_log.history, true)["destination_events"] == 0,
    }


def _summary(pieces: list[tuple[Ranks, Ranks]], repeats: ndarray | None = None) -> dict[str, Any]:
    ranks, kinds = (
        {name: np.concatenate([piece[name] for piece in side]) for name in side[0]}
        for side in zip(*pieces, strict=True)
    )
    *parts, own = (name for name in ranks if name not in RULES)
    weights = np.ones(len(ranks[own])) if repeats is None else repeats.astype(np.float64)

    def figures(counted: ndarray) -> dict[str, Any]:
        total = counted.sum()
        mrr = {name: float((counted / values).sum() / total) if total else None for name, values in ranks.items()}
        return {"queries": int(total), "mrr": mrr[own], **{name: mrr[name] for name in (*parts, *RULES)}}

    return {**figures(weights), **{kind: figures(weights * chosen) for kind, chosen in kinds.items()}}
