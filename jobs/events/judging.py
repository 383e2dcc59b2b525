"""Where a model and the simple rules rank the true destinations of a trial."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from citehop.engine.temporal import lookback
from citehop.engine.temporal.rules import Replay
from citehop.featurestore.queries import Queries
from citehop.jobs.events.features import score_lists
from citehop.jobs.events.trials import EventLog, Trial
from citehop.jobs.features.computing import OnDemand
from citehop.jobs.runtime.executors import map_blocks
from citehop.models.candidates import distinct_lists
from citehop.models.fusion import Fusion, Panel
from citehop.models.rankings import TrueItems, rank_among_rivals
from citehop.models.rules import RULES, rule_scores
from citehop.schemas.progress import progress

_JUDGED_CELLS = 1 << 21

ByName = dict[str, ndarray]


@dataclass(frozen=True)
class TrueRanks:
    """Per event that was asked as a query."""

    truth: TrueItems
    ranks: ByName  # by each part of the model, then by the model itself, then by each rule
    kinds: ByName  # masks of the kinds of query

    def summary(self) -> dict[str, Any]:
        """MRR, overall and by kind of query."""
        *parts, own = (name for name in self.ranks if name not in RULES)

        def figures(among: ndarray) -> dict[str, Any]:
            mrr = {name: self.truth.mean(ranks, "mrr", among) for name, ranks in self.ranks.items()}
            others = {name: mrr[name] for name in (*parts, *RULES)}
            return {"queries": int(self.truth.weights[among].sum()), "mrr": mrr[own], **others}

        every = np.ones(len(self.truth.owners), bool)
        return {**figures(every), **{kind: figures(among) for kind, among in self.kinds.items()}}


def ranks_against_all(
    trial: Trial, compute: OnDemand, model: Fusion | Panel, replay: Replay
) -> tuple[TrueRanks, float]:
    """Ranks among all destinations, and the share of shortlists that hold the true one.

    The shortlist is ordered by the model, and behind it the others by recency.
    """
    event_log = trial.event_log
    ranks, kinds, listed = [], [], []
    for events, queries, scores in scored_pieces(trial, trial.starts(), compute, model):
        known = np.searchsorted(event_log.events.time, queries.horizon)
        rules, rivals = replay.ranks(events, known, queries.lists)
        is_true = queries.lists == event_log.events.paper[events, None]
        listed.append(is_true.any(1))
        by_model = {
            name: np.where(listed[-1], rank_among_rivals(values, is_true, rivals), rules.behind_shortlist)
            for name, values in scores.items()
        }
        ranks.append(by_model | {rule: getattr(rules, rule) for rule in RULES})
        kinds.append(_kinds(event_log, events, queries))
    repeats = event_log.events.repeats[trial.events].astype(np.float64)
    truth = TrueItems(np.arange(len(repeats)), event_log.events.author[trial.events], repeats)
    shortlisted = float(np.average(np.concatenate(listed), weights=repeats))
    return TrueRanks(truth, _joined(ranks), _joined(kinds)), shortlisted


def ranks_within_lists(trial: Trial, compute: OnDemand, model: Fusion) -> TrueRanks:
    """Ranks among each list's candidates, on the lists that hold their true item."""
    event_log = trial.event_log
    ranks, kinds, sources = [], [], []
    stride = len(trial.events) * trial.width // _JUDGED_CELLS + 1
    starts = trial.starts()[::stride]
    for events, queries, scores in scored_pieces(trial, starts, compute, model):
        lists, order = distinct_lists(queries.lists)
        is_true = lists == event_log.events.paper[events, None]
        scores = {name: np.take_along_axis(values, order, 1) for name, values in scores.items()}
        scores |= scores_by_rule(event_log, queries._replace(lists=lists))
        held = is_true.any(1)
        ranks.append({name: rank_among_rivals(values, is_true, lists > 0)[held] for name, values in scores.items()})
        kinds.append(_kinds(event_log, events[held], queries.take(held)))
        sources.append(queries.source[held])
    owners = np.concatenate(sources)
    return TrueRanks(TrueItems.of(np.arange(len(owners)), owners), _joined(ranks), _joined(kinds))


def scored_pieces(
    trial: Trial, starts: range, compute: OnDemand, model: Fusion | Panel
) -> Iterator[tuple[ndarray, Queries, ByName]]:
    def score(start: int) -> tuple[ndarray, Queries, ByName]:
        events, queries = trial.piece(start)
        return events, queries, score_lists(compute, model, queries)

    with model.scoring():
        yield from progress(map_blocks(score, starts), "rank", len(starts), "batches")


def scores_by_rule(event_log: EventLog, queries: Queries) -> ByName:
    lists = event_log.moments(queries)
    seen = lookback.pair_columns(event_log.history, lists) | lookback.target_columns(event_log.history, lists)
    return {rule: values.reshape(queries.lists.shape) for rule, values in rule_scores(seen).items()}


def _kinds(event_log: EventLog, events: ndarray, queries: Queries) -> ByName:
    """By what each query knows. A query with a cold source or destination is a new pair too."""
    true = event_log.moments(queries._replace(lists=event_log.events.paper[events, None]))
    repeated = lookback.pair_columns(event_log.history, true)["pair_count"] > 0
    return {
        "repeated_pairs": repeated,
        "new_pairs": ~repeated,
        "cold_sources": lookback.source_columns(event_log.history, true)["source_events"] == 0,
        "cold_destinations": lookback.target_columns(event_log.history, true)["destination_events"] == 0,
    }


def _joined(pieces: list[ByName]) -> ByName:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
