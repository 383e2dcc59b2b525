"""Each test query's score of every destination, so that another evaluator can check the figures."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.featurestore.queries import Queries
from citehop.featurestore.vocabulary import Vocabulary
from citehop.jobs.events.judging import scored_pieces, scores_by_rule
from citehop.jobs.events.trials import EventLog, Trial
from citehop.jobs.features.computing import OnDemand
from citehop.models.fusion import Fusion
from citehop.schemas.errors import LimitError

MAX_SCORES = 2 * 10**9

_SCORES_AT_ONCE = 1 << 19
_BEHIND_SHORTLIST = -100  # a model's scores are standardised in a list of 1,000 at most, so they are all above this


def check_size(event_log: EventLog, queries: int) -> None:
    destinations = len(np.unique(event_log.events.paper))
    if queries * destinations > MAX_SCORES:
        raise LimitError(
            f"--scores would hold {queries:,} queries × {destinations:,} destinations, and the limit is "
            f"{MAX_SCORES:,} scores. Leave it out, or bring fewer events."
        )


def score_sheets(trial: Trial, compute: OnDemand, model: Fusion, ids: Mapping[str, Vocabulary]) -> Iterator[pa.Table]:
    """A row per event, repeats included: the `score` of its destination, and its `rivals` with their `rival_scores`."""
    event_log = trial.event_log
    destinations = np.unique(event_log.events.paper)
    step = max(_SCORES_AT_ONCE // len(destinations), 1)
    for events, queries, by_part in scored_pieces(trial, trial.starts(), compute, model):
        *_, of_shortlists = by_part.values()
        for start in range(0, len(events), step):
            some = slice(start, start + step)
            scores = _of_every_destination(event_log, queries.take(some), of_shortlists[some], destinations)
            yield _sheet(event_log, events[some], scores, destinations, ids)


def _of_every_destination(
    event_log: EventLog, queries: Queries, of_shortlists: ndarray, destinations: ndarray
) -> ndarray:
    """The model's scores on the shortlists. The others follow, in the order of the rule `recency`."""
    from scipy.stats import rankdata

    everything = np.tile(destinations, (len(queries.source), 1))
    recency = scores_by_rule(event_log, queries._replace(lists=everything))["recency"]
    scores = (_BEHIND_SHORTLIST - rankdata(-recency, "dense", axis=1)).astype(np.float32)
    query, place = np.nonzero(np.isin(queries.lists, destinations))
    scores[query, np.searchsorted(destinations, queries.lists[query, place])] = of_shortlists[query, place]
    return scores


def _sheet(
    event_log: EventLog, events: ndarray, scores: ndarray, destinations: ndarray, ids: Mapping[str, Vocabulary]
) -> pa.Table:
    source, destination, time, repeats = event_log.events
    # None of a source's destinations at one time is a rival of another.
    is_rival = np.ones(scores.shape, bool)
    for own, event in zip(is_rival, events, strict=True):
        meanwhile = slice(np.searchsorted(time, time[event]), np.searchsorted(time, time[event], "right"))
        true = destination[meanwhile][source[meanwhile] == source[event]]
        own[np.searchsorted(destinations, true)] = False
    bounds = np.r_[0, is_rival.sum(axis=1).cumsum()]
    rivals = ids["paper"].decode(destinations[np.nonzero(is_rival)[1]])
    sheet = {
        "source": ids["author"].decode(source[events]),
        "destination": ids["paper"].decode(destination[events]),
        "time": time[events],
        "score": scores[np.arange(len(events)), np.searchsorted(destinations, destination[events])],
        "rivals": pa.ListArray.from_arrays(bounds, rivals),
        "rival_scores": pa.ListArray.from_arrays(bounds, scores[is_rival]),
    }
    return pa.table(sheet).take(np.arange(len(events)).repeat(repeats[events].astype(np.int64)))
