"""One time axis for years, dates and Unix times.

Tables keep times as the user wrote them, with dates as seconds since 1970, so one store may spell time in several
ways. The axis counts in the dataset's own unit if it has only one, and otherwise in seconds.

An *edge* of 1997 may have come about on that year's last day, so it is visible from 1998-01-01 on.
A *key* (a pair, a query or a snapshot's bound) dated 1998 means that year's start. An edge is visible to a key
if its place on the axis is strictly lower. Likewise, where edges are known by their day alone, a key with a clock
means that day's start.

## Times

Papers' years and the times of edges, pairs and queries lie on one axis, however each is written.

| written | is |
|---|---|
| `2015-06-01`, with or without a clock | That moment, in UTC unless it names a zone |
| `01/02/2024` | A day, if another row shows which number is the month |
| a whole number from 1000 to 2999 | A year |
| `20150601` | That day |
| a number from 10⁸ to 10¹⁰ | Unix seconds. Milliseconds, microseconds and nanoseconds are told by their size |
| any other number | A plain number, such as a counter. One among a relation's numbers makes them all plain |

- A paper or an edge of 1997 is visible from 1998-01-01 on. A pair or a query dated 1998 means that year's start.
- Where no edge has a clock, one of 1 June is visible from 2 June on. So a pair dated the evening of 1 June does not see
  it.
- Plain numbers are only compared with each other. Beside years or dates they are refused.
- A relation with no dates at all stays visible. An undated edge among dated ones may lie in the future, so it is
  hidden.
- A snapshot shows no year or content of later papers. It shows a paper of the current year once that has been read.
- Views count time in the unit of the edges if they have only one, and otherwise in seconds. Where edges have only
  years, a date on a pair counts as its year.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.featurestore.files import PIECE_ROWS, Files
from citehop.schemas.errors import InputError
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Dataset
from citehop.schemas.tables import DATES

# Spellings of time. Stores keep these names.
YEARS, DAYS, SECONDS, PLAIN = "years", "yyyymmdd", "seconds", "plain"
_PER_SECOND = {"milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
# What else is known of a dataset's times.
_CALENDAR = "calendar"  # they are surely years or dates, and do not merely look so
_AT_EPOCH = "at epoch"  # dates begin in the first hour of 1970, so small numbers are seconds and not years
_WHOLE_DAYS = "whole days"  # every edge is dated by its day or its year, with no clock
_CLASH = "clash"  # plain numbers stand beside years or dates, which only a store of format 1 can hold

_FIRST_YEAR, _LAST_YEAR = 1000, 2999
_USUAL_YEARS = (1800, 2100)  # a counter of events is unlikely to stay within these
_UNIX_SECONDS = (1e8, 1e10)  # from 1973 to 2286
# The numbers that each spelling covers, from the first up to the second, in the order in which they are tried.
_SPANS: dict[str, tuple[float, float]] = {
    SECONDS: _UNIX_SECONDS,
    **{name: (_UNIX_SECONDS[0] * scale, _UNIX_SECONDS[1] * scale) for name, scale in _PER_SECOND.items()},
    YEARS: (_FIRST_YEAR, _LAST_YEAR + 1),
    DAYS: (_USUAL_YEARS[0] * 1e4, (_USUAL_YEARS[1] + 1) * 1e4),
}
_DAY = 86_400
_REMEDY = "Write times as years (2015), dates (2015-06-01) or Unix times, or leave the column out."


@dataclass(frozen=True)
class TimeAxis:
    """What a dataset's times mean, and where other times lie among them.

    >>> axis = TimeAxis(frozenset({"years", "seconds"}))
    >>> bool(axis.of_edges(np.array([1997.0]))[0] < axis.of_key(1998))
    True
    """

    traits: frozenset[str] = frozenset()

    @property
    def unit(self) -> str:
        """`PLAIN` also where the dataset has no times."""
        spellings = self.traits - {_CALENDAR, _AT_EPOCH, _WHOLE_DAYS, _CLASH}
        if not spellings or PLAIN in spellings:
            return PLAIN
        return SECONDS if len(spellings) > 1 else min(spellings)

    @property
    def has_dates(self) -> bool:
        """Whether the times are days or moments of the calendar, and not years or amounts of some unit."""
        return self.unit == DAYS or (self.unit not in (YEARS, PLAIN) and _CALENDAR in self.traits)

    @property
    def has_clash(self) -> bool:
        return _CLASH in self.traits

    def joined(self, traits: Iterable[str]) -> "TimeAxis":
        """The axis that also has room for a declared relation's times. They do not move the dataset's own."""
        both = self.traits | set(traits)
        if {PLAIN, _CALENDAR} <= both:
            both |= {_CLASH}
        return TimeAxis(both)

    def of_edges(self, times: ndarray) -> ndarray:
        """The places of the dataset's own times. NaN stays NaN."""
        others = self.traits & {YEARS, DAYS, *_PER_SECOND}
        if self.unit != SECONDS or not others:
            return times
        placed = times.copy()
        for spelling, found in _by_spelling(times):
            if spelling == YEARS and spelling in others:
                placed[found] = np.nextafter(_to_seconds(times[found] + 1, YEARS), -np.inf)
            elif spelling in others:
                placed[found] = _to_seconds(times[found], spelling)
        return placed

    def of_keys(self, times: ndarray) -> ndarray:
        """The places of pairs' or queries' times. A time that is on the axis already stays where it is."""
        placed = self._in_own_unit(times)
        if _WHOLE_DAYS not in self.traits:
            return placed
        day = _DAY * _PER_SECOND.get(self.unit, 1)
        midnight = np.floor(placed / day) * day
        # The very next number is no time of day, but the bound by which a job shows that day's edges too.
        return np.where(placed > np.nextafter(midnight, np.inf), midnight, placed)

    def _in_own_unit(self, times: ndarray) -> ndarray:
        if self.unit == PLAIN or (self.unit == SECONDS and _AT_EPOCH in self.traits and YEARS not in self.traits):
            return times
        # Many rows share a time, and telling its spelling is slow.
        coded = pa.array(times).dictionary_encode()
        time_of_key, distinct = coded.indices.to_numpy(), coded.dictionary.to_numpy()
        placed = distinct.astype(np.float64)
        for spelling, found in _by_spelling(distinct):
            if spelling == PLAIN and _CALENDAR in self.traits:
                spelling = SECONDS  # `check_keys` lets such numbers pass only as dates, around 1970
            if spelling not in (PLAIN, self.unit):
                seconds = _to_seconds(distinct[found], spelling)
                if "nanoseconds" in (spelling, self.unit):
                    # A float cannot hold them exactly, and a key that is rounded up would see the edge of its own time.
                    seconds = np.where(seconds % 1, seconds - 1e-6, seconds)
                placed[found] = _from_seconds(seconds, self.unit)
        return placed[time_of_key]

    def of_key(self, time: float) -> float:
        """The place of a snapshot's bound."""
        if self.has_clash:
            raise InputError(
                "The store holds plain numbers as times beside years or dates, so nothing tells which came first. "
                f"{_REMEDY} Then ingest the data again."
            )
        times = np.array([time], np.float64)
        if 0 < time < _DAY:  # the data may have changed since this time was checked
            self.check_keys(times, "The snapshot", are_dates=False)
        return float(self.of_keys(times)[0])

    def check_keys(self, times: ndarray, name: str, *, are_dates: bool) -> None:
        """Refuse times that cannot be placed. `are_dates` if they were written as dates."""
        if are_dates and PLAIN in self.traits:
            raise InputError(
                f"{name} has dates, but the data's times are plain numbers, so nothing tells which came first. "
                "Write both in the same way."
            )
        if are_dates or _CALENDAR not in self.traits or _AT_EPOCH in self.traits:
            return
        if len(odd := _plain_among(_distinct(times))):
            raise InputError(
                f"{name} has the time {odd[0]:.15g}, which cannot be placed beside the data's years or dates. {_REMEDY}"
            )

    def year_at(self, time: float) -> float | None:
        """The year in which a key's time lies, so that papers of earlier years exist. None if that cannot be told."""
        year = float(self.years_at(np.array([time], np.float64))[0])
        return None if np.isnan(year) else year

    def years_at(self, times: ndarray) -> ndarray:
        """Likewise for many times, with NaN for None."""
        years = np.full(len(times), np.nan)
        if self.traits & {PLAIN, _AT_EPOCH}:
            return years
        for spelling, found in _by_spelling(times):
            if spelling == PLAIN and _CALENDAR in self.traits:
                spelling = SECONDS
            if spelling != PLAIN:
                years[found] = _from_seconds(_to_seconds(times[found], spelling), YEARS)
        return years

    def as_seconds(self, places: ndarray) -> ndarray:
        """When each place begins, in seconds since 1970. The axis must not be plain."""
        return _to_seconds(places, self.unit)

    def of_seconds(self, seconds: ndarray) -> ndarray:
        """The reverse."""
        return _from_seconds(seconds, self.unit)

    def as_cuts(self, places: ndarray) -> ndarray:
        """For each edge's place, the bound that hides it and all later ones.

        A year in which some edges are known by year alone cannot be divided, so it is hidden whole.
        """
        if self.unit != SECONDS or YEARS not in self.traits:
            return places
        years = _from_seconds(places, YEARS)
        by_year_alone = places == np.nextafter(_to_seconds(years + 1, YEARS), -np.inf)
        return np.where(np.isin(years, years[by_year_alone]), _to_seconds(years, YEARS), places)

    def shown(self, time: float) -> float:
        """A bound as users are told it: the start of a year as that year, whatever the axis counts in."""
        year = self.year_at(time)
        return year if year is not None and self.of_key(year) == self.of_key(time) else time


def are_dates(table: pa.Table) -> bool:
    """Whether a reader found this table's times written as dates."""
    return DATES.items() <= (table.schema.metadata or {}).items()


def load_axis(files: Files, dataset: Dataset) -> TimeAxis:
    if dataset.times is not None:
        return TimeAxis(frozenset(dataset.times))
    names = map(dataset.table_of_given, RELATIONS)
    given = tuple(dataset.tables[name] for name in names if name in dataset.tables)
    return _unmarked_axis(files.root, given, dataset.tables["papers"])


def traits_of_edges(times: ndarray, *, are_dates: bool) -> set[str]:
    """How one relation spells time. `are_dates` if its times were written as dates."""
    if not are_dates:
        return _traits_of(times)
    is_at_epoch = ((times > 0) & (times <= _LAST_YEAR)).any()
    return {SECONDS, _CALENDAR, *([_AT_EPOCH] if is_at_epoch else [])}


def survey_times(files: Files, dataset: Dataset, years: ndarray) -> tuple[str, ...]:
    """How the dataset's sources spell time, for `Dataset.times`. `years` are the distinct ones of its papers."""
    traits: set[str] = set()
    unplaced: list[tuple[str, float]] = []
    dated = [relation for relation in RELATIONS if has_times(files, dataset, relation)]
    for relation in dated:
        numbers: list[tuple[str, ndarray]] = []
        is_given = np.zeros(len(years), bool)
        for source in dataset.sources:
            for part in source.tables.get(relation, ()):
                times = _known(files.read_table(part, ["time"])["time"])
                is_given |= np.isin(years, times)
                if source.dated:
                    traits |= traits_of_edges(times, are_dates=True)
                else:
                    numbers.append((source.origin or "A table", _representatives(times)))
        # The files of one relation are judged together: one of them may count from 1000 to 2999 by chance.
        found = _traits_of(np.concatenate([np.zeros(0), *(times for _, times in numbers)]))
        if PLAIN in found:
            unplaced += [(origin, odd[0]) for origin, times in numbers if len(odd := _plain_among(times))]
        traits |= found
        # Their papers' years date the citations and authorships that have no time of their own.
        built = _given_times(files, dataset, relation) if relation in ("cites", "wrote") else ()
        if any(np.isin(years[~is_given], times).any() for times in built):
            traits |= {YEARS, _CALENDAR}
    if unplaced and _CALENDAR in traits:
        origin, time = unplaced[0]
        raise InputError(
            f"{origin} has the time {time:.15g}, which cannot be placed beside the years or dates of the other data. "
            + _REMEDY
        )
    pieces = (times for relation in dated for times in _given_times(files, dataset, relation))
    return tuple(sorted(traits | _whole_days(traits, pieces)))


def has_times(files: Files, dataset: Dataset, relation: str) -> bool:
    """Whether any edge of the relation that was given as such has a time."""
    return any(map(len, _given_times(files, dataset, relation)))


def _given_times(files: Files, dataset: Dataset, relation: str) -> Iterator[ndarray]:
    table = dataset.table_of_given(relation)
    if table in dataset.tables:
        yield from (_known(piece["time"]) for piece in files.read_pieces(dataset.tables[table], ["time"], PIECE_ROWS))


def _representatives(times: ndarray) -> ndarray:
    """A few of the numbers, in their order, which have the same traits as all and the same first odd one."""
    if not len(times):
        return times
    kinds = [found & (times != 0) for _, found in _by_spelling(times)] + [times == 0, times % _DAY != 0]
    return times[np.unique([times.argmin(), times.argmax(), *(found.argmax() for found in kinds)])]


def _distinct(times: ndarray) -> ndarray:
    """In the order of their first rows."""
    return pa.array(times).unique().to_numpy()


def _whole_days(traits: set[str], pieces: Iterable[ndarray]) -> set[str]:
    """The trait of edges with no clock. An axis that counts in years or days has no need of it."""
    axis = TimeAxis(frozenset(traits))
    if axis.unit in (PLAIN, YEARS, DAYS) or _CALENDAR not in traits:
        return set()
    for times in pieces:
        places = axis.of_edges(_distinct(times))
        ends_year = np.nextafter(places, np.inf) % _DAY == 0
        if (axis.as_seconds(places[~ends_year]) % _DAY).any():
            return set()
    return {_WHOLE_DAYS}


@lru_cache(maxsize=8)
def _unmarked_axis(root: Path, relations: tuple[str, ...], papers: str) -> TimeAxis:
    """A store of format 1 does not say how its times were written, so their values must."""
    files = Files(root)
    years = _known(files.read_table(papers, ["year"])["year"])
    traits: set[str] = set()
    for file in relations:
        times = _known(files.read_table(file, ["time"])["time"])
        if len(times) and np.isin(times, years).all():
            traits |= {YEARS, _CALENDAR}
        else:
            traits |= _traits_of(times)
    traits |= _whole_days(traits, (_known(files.read_table(file, ["time"])["time"]) for file in relations))
    return TimeAxis().joined(traits)


def _known(column: pa.ChunkedArray) -> ndarray:
    return column.drop_null().to_numpy().astype(np.float64, copy=False)


def _traits_of(times: ndarray) -> set[str]:
    """Of one relation's numbers. If any is plain then all are: events numbered 0 to 5000 pass through no years."""
    if not len(times):
        return set()
    times = np.unique(times)
    if len(_plain_among(times)):
        return {PLAIN}
    traits = {spelling for spelling, _ in _by_spelling(times)} - {PLAIN}
    are_usual_years = _USUAL_YEARS[0] <= times.min() and times.max() <= _USUAL_YEARS[1]
    are_midnights = times.max() >= _UNIX_SECONDS[0] and not (times % _DAY).any()
    return traits | {_CALENDAR} if are_usual_years or are_midnights or len(traits) > 1 else traits


def _plain_among(times: ndarray) -> ndarray:
    """The numbers that are no time of the calendar. Among Unix seconds, 0 is one."""
    masks = dict(_by_spelling(times))
    plain = times[masks[PLAIN]] if PLAIN in masks else times[:0]
    return plain[plain != 0] if SECONDS in masks else plain


def _by_spelling(times: ndarray) -> Iterator[tuple[str, ndarray]]:
    """Each spelling that some of the finite `times` look like, with a mask of those."""
    left, size = np.isfinite(times), np.abs(times)
    for spelling, (least, beyond) in _SPANS.items():
        if spelling == SECONDS:
            found = (size >= least) & (size < beyond)
            # A date without a clock is a whole number of days, however far back it lies.
            rest = np.flatnonzero(left & ~found & (size >= _DAY) & (times < beyond) & (size < 4 * beyond))
            found[rest] = np.round(times[rest] / _DAY) * _DAY == times[rest]
        else:
            found = left & (times >= least) & (times < beyond)
        if spelling in (YEARS, DAYS):  # neither 1997.5 nor 20150231 survives the round trip
            some = times[found]
            found[found] = _from_seconds(_to_seconds(some, spelling), spelling) == some
        if found.any():
            left = left & ~found
            yield spelling, found
    if left.any():
        yield PLAIN, left


def _to_seconds(times: ndarray, spelling: str) -> ndarray:
    """When each of these times begins, in seconds since 1970."""
    if spelling == YEARS:
        starts = (times.astype(np.int64) - 1970).astype("datetime64[Y]")
    elif spelling == DAYS:
        digits = times.astype(np.int64)
        months = (digits // 10_000 - 1970) * 12 + digits // 100 % 100 - 1
        starts = months.astype("datetime64[M]").astype("datetime64[D]") + (digits % 100 - 1)
    else:
        return times / _PER_SECOND.get(spelling, 1)
    return starts.astype("datetime64[s]").astype(np.float64)


def _from_seconds(seconds: ndarray, unit: str) -> ndarray:
    """The same times in a unit; years and days are those in which they lie."""
    if unit not in (YEARS, DAYS):
        return seconds * _PER_SECOND.get(unit, 1)
    days = np.floor(seconds).astype(np.int64).astype("datetime64[s]").astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    year, month = np.divmod(months.astype(np.int64), 12)
    if unit == YEARS:
        return year + 1970.0
    return (year + 1970.0) * 10_000 + (month + 1) * 100 + (days - months).astype(np.int64) + 1
