"""Why a pair gets its score, in the terms that a user knows."""

import textwrap
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.directory import Directory
from citehop.featurestore.readers.cells import holds_dates, parse_times
from citehop.jobs.judging.judge import Case, Row
from citehop.models.boosters import Boosters
from citehop.models.profiles import Profile
from citehop.models.reasons import LinkedPath, Reasons
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Model

Time = float | str | date

_WHO = {"author": "who", "paper": "which"}


def explanation(
    names: "Names",
    name: str,
    model: Model,
    boosters: Boosters | None,
    key: Block,
    case: Case,
    reasons: Reasons,
    paths: int,
) -> Row:
    """All that is said of one pair. `reasons` is of the case's graph."""
    found = reasons.paths(Profile.of(case.graph, key.author[0]), key.paper[0], paths)
    return {
        "author": names.of("author", key.author[0]),
        "paper": names.of("paper", key.paper[0]),
        "model": name,
        **case.figures,
        "known": bool(case.graph.has_read(key.author, key.paper)[0]),
        **_contributions(boosters, model, case.features),
        "paths": [{"kind": path.kind, "strength": path.strength, "path": names.along(path)} for path in found],
    }


def _contributions(boosters: Boosters | None, model: Model, features: np.ndarray | None) -> dict[str, Any]:
    if features is None or boosters is None:
        return {"base": None, "log_odds": None, "views": [], "columns": []}
    *shares, base = boosters.contributions(features)[0]
    owners = [(view, column) for view, own in model.columns.items() for column in own]
    columns: list[dict[str, Any]] = [
        {"view": view, "column": column, "value": float(value), "contribution": float(share)}
        for (view, column), value, share in zip(owners, features[:, 0], shares, strict=True)
    ]
    views: list[dict[str, Any]] = [
        {"view": view, "contribution": sum(own["contribution"] for own in columns if own["view"] == view)}
        for view in model.columns
    ]
    return {
        "base": float(base),
        "log_odds": float(base + sum(shares)),
        "views": sorted(views, key=lambda row: -abs(row["contribution"])),
        "columns": sorted(columns, key=lambda row: -abs(row["contribution"])),
    }


def placed_time(store: Store, time: Time) -> np.ndarray:
    """A time as users write one, on the dataset's axis."""
    cells = pa.array([str(time)])
    times = parse_times(cells)
    if not np.isfinite(times[0]):
        raise ConfigError(f"--time must be a number, a year or a date such as 2024-01-31, not {time!r}.")
    store.time_axis.check_keys(times, "The pair", are_dates=holds_dates(cells))
    return store.time_axis.of_keys(times)


class Names:
    """Nodes as a user knows them: the id, and the name or title where there is one."""

    def __init__(self, store: Store) -> None:
        self._ids = store.ids
        self.directories = {side: Directory.of(store, side) for side in self._ids}

    def find(self, side: str, given: str | int) -> np.ndarray:
        return np.array([self.directories[side].find(given)], np.int32)

    def of(self, side: str, index: int) -> str:
        own, detail = str(self._ids[side].ids[index].as_py()), self.directories[side].details[0][index].as_py()
        return f"{own} ({textwrap.shorten(detail, 60, placeholder='…')})" if detail and detail != own else own

    def along(self, path: LinkedPath) -> str:
        """The author and the paper at its ends go without saying."""
        *inner, last = path.links
        steps = [f"{link.verb} {link.side} {self.of(link.side, link.node)}, {_WHO[link.side]}" for link in inner]
        return " ".join([*steps, last.verb, "it"])
