"""Point-in-time joins: a timed row sees the graph as of its own time, rounded down to the start of a period.

That start follows from the row's time, the period and the dataset, and never from the other rows of its set.
Nothing here reads a label. All times are places on the dataset's axis.

## Periods

A timed row sees the edges from before the start of its period. The other rows of the set never decide what it sees.

| `--period` | a row sees the graph as of |
|---|---|
| {_UNITS} | The start of that period, in UTC. Weeks start on Monday |
| a number, such as `5` or `3600` | Its last multiple, in years, Unix time or plain numbers. Dates refuse it |
| `exact` | The row's own time |

The default is the shortest period that cuts the data at most {_DEFAULT_CUTS} times beside the new years. That is a year
for a bibliography, a month for three years of daily reads, and a round number for plain times. A row of 2005 then
always sees all of 2004, and a row dated after the last edge sees the whole graph. New data may change the default, so
name a period to keep it fixed.

- Data that is dated by years alone changes only at new year. Plain numbers refuse a period such as `month`.
- A pair set may see up to {MOST_SNAPSHOTS} snapshots, and one with more is refused when it is added. Periods between
  which nothing changed share one, and only one is in memory at a time.
- Every view is prepared again on each snapshot, so an embedding costs that many fits.
- Views of events, such as `history`, see the events up to each row's exact time, whatever the period.
- Vectors from `tfidf` are fitted again on each snapshot, without the texts of later papers.
- A file that you split at random, and not by time, does better without its column of times.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from math import ceil, isfinite, log10

import numpy as np
from numpy import ndarray

from citehop.featurestore.timeaxis import PLAIN, YEARS, TimeAxis
from citehop.schemas.errors import ConfigError

Period = str | float
"""A name from `PERIODS`, or a length in the axis's own unit."""

MOST_SNAPSHOTS = 1000  # of one pair set

_EXACT = "exact"
# Each period as numpy spells it. The default may also take those that fill the widest gaps between them.
_UNITS = {"year": "Y", "quarter": "3M", "month": "M", "week": "W", "day": "D", "hour": "h", "minute": "m"}
_DEFAULT_UNITS = ("Y", "3M", "M", "W", "D", "6h", "h", "10m", "m", "10s", "s")
PERIODS = (*_UNITS, _EXACT)

_DEFAULT_CUTS = 40  # beside the new years, since every snapshot prepares every view again
_MONDAY_TO_THURSDAY = 3 * 86_400  # numpy's weeks begin on a Thursday, as 1970 did
_MOST_YEARS = 1000


def parse_period(given: Period | None) -> Period | None:
    """A user's period, checked. A number may come as text."""
    if given is None:
        return None
    text = str(given).strip().lower()
    if text in PERIODS:
        return text
    try:
        length = float(text)
    except ValueError:
        length = 0
    if not (length > 0 and isfinite(length)):
        raise ConfigError(f"--period must be one of {', '.join(PERIODS)}, or a number above 0, not {given!r}.")
    return length


@dataclass(frozen=True)
class Timeline:
    """When a dataset changes: all that decides which snapshot a time sees.

    >>> timeline = Timeline(TimeAxis(frozenset({"years"})), np.arange(1990.0, 2016), np.zeros(0))
    >>> timeline.as_of(np.array([2004.0, 2011]), None), timeline.as_of(np.array([2004.0, 2011]), 5)
    (array([2004., 2011.]), array([2000., 2010.]))
    """

    axis: TimeAxis
    edge_times: ndarray  # distinct and ascending
    paper_years: ndarray  # likewise
    declared: Sequence["Timeline"] = ()  # of each declared relation that has times, which has no say in the period

    def as_of(self, times: ndarray, period: Period | None) -> ndarray:
        """For each time, the start of its period. Its row sees the edges that are strictly earlier."""
        if period == _EXACT or not len(self.edge_times):
            return times
        if period is None:
            return self._by_default(times)
        self._check(period)
        return self._rounded(times, _UNITS[period] if isinstance(period, str) else period)

    def snapshot_bounds(self, starts: ndarray, name: str) -> ndarray:
        """Of the distinct, ascending `starts`, those from which the graph is another than from the one before."""
        edges_seen = self.edge_times.searchsorted(starts)
        for relation in self.declared:
            edges_seen += relation.edge_times.searchsorted(relation.axis.of_keys(starts))
        # Which papers exist yet changes when a year of theirs begins, and when it ends.
        years = self.axis.years_at(starts)
        papers_seen = self.paper_years.searchsorted(years, "left") + self.paper_years.searchsorted(years, "right")
        bounds = starts[np.r_[True, (np.diff(edges_seen) != 0) | (np.diff(papers_seen) != 0)]]
        if len(bounds) > MOST_SNAPSHOTS:
            raise ConfigError(
                f"The rows of {name!r} would see {len(bounds):,} snapshots of the graph, and a pair set may have "
                f"{MOST_SNAPSHOTS:,}. Add it with a longer --period, or with none."
            )
        return bounds

    def _check(self, period: Period) -> None:
        if isinstance(period, str):
            if self.axis.unit == PLAIN:
                raise ConfigError(
                    f"The data's times are plain numbers, which have no {period}s. Give --period as a number."
                )
        elif self.axis.unit == YEARS:
            if period % 1 or period > _MOST_YEARS:
                raise ConfigError(
                    f"The data's times are years, so --period takes a whole number up to {_MOST_YEARS:,}, "
                    f"not {period:g}."
                )
        elif self.axis.has_dates:
            raise ConfigError(
                f"The data's times are dates, so nothing tells the unit of {period:g}. "
                f"Give --period as one of {', '.join(PERIODS)}."
            )

    def _by_default(self, times: ndarray) -> ndarray:
        if self._default_step is None:
            return times
        starts = self._rounded(times, self._default_step)
        if self._default_step == "W":  # a row of 2005 sees all of 2004
            starts = np.maximum(starts, self._rounded(times, "Y"))
        # Rows that come after all the data share one snapshot anyway, so rounding would only hide the latest edges.
        return np.where(times > self.edge_times[-1], times, starts)

    @cached_property
    def _default_step(self) -> str | float | None:
        """The shortest step that leaves few periods with an edge in them. None if no time needs rounding."""
        is_plain = self.axis.unit == PLAIN
        most = _DEFAULT_CUTS + (1 if is_plain else self._periods_with_edges("Y"))
        if len(self.edge_times) <= most:
            return None
        steps: Iterator[str | float] = self._round_numbers() if is_plain else iter(_DEFAULT_UNITS)
        chosen = next(steps)
        for step in steps:
            if self._periods_with_edges(step) > most:
                break
            chosen = step
        return chosen

    def _round_numbers(self) -> Iterator[float]:
        """Such as 500, 200, 100, 50, 20, from above the largest time downward."""
        for power in count(ceil(log10(np.abs(self.edge_times[[0, -1]]).max())), -1):
            yield from (digit * 10.0**power for digit in (5, 2, 1))

    def _periods_with_edges(self, step: str | float) -> int:
        return 1 + int(np.count_nonzero(np.diff(self._rounded(self.edge_times, step))))

    def _rounded(self, times: ndarray, step: str | float) -> ndarray:
        """Down to a multiple of a number, or to the start of one of numpy's units of time."""
        if not isinstance(step, str):
            return np.minimum(np.floor(times / step) * step, times)
        if self.axis.unit == YEARS:  # no shorter period can divide a year
            return times
        shift = _MONDAY_TO_THURSDAY if step == "W" else 0
        moments = (np.floor(self.axis.as_seconds(times)).astype(np.int64) + shift).astype("datetime64[s]")
        starts = moments.astype(f"datetime64[{step}]").astype("datetime64[s]").astype(np.float64) - shift
        return np.minimum(self.axis.of_seconds(starts), times)
