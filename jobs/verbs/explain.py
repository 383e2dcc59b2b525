import textwrap
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.directory import Directory
from citehop.featurestore.readers.cells import holds_dates, parse_times
from citehop.jobs.judging.kinds import default_model, judge_of
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.training.trained import load_boosters
from citehop.jobs.verbs._results import Explained
from citehop.jobs.verbs._settings import Device
from citehop.models.profiles import Profile
from citehop.models.reasons import Evidence, Reasons
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Block
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Model

Time = float | str | date

_WHO = {"author": "who", "paper": "which"}


@public()
def explain(
    author: str | int,
    paper: str | int,
    *,
    model: str | None = None,
    time: Time | None = None,
    paths: int = 5,
    store: StoreLike = DEFAULT_STORE,
    device: Device = "cpu",
    threads: int | None = None,
) -> Explained:
    """One pair's score on the whole graph, what each view adds to it, and the strongest paths between the two.

    They are named by id, name, DOI or title. With a `time`, the graph is what came before it. A recommender or
    ranker adds the pair's `rank` among its `candidates`. The model is by default `default`, or else the newest.
    Contributions are SHAP values in log-odds, averaged over the folds: `base` and they add up to `log_odds`.

    >>> why = citehop.explain(17, 42)
    >>> abs(why.base + sum(view.contribution for view in why.views) - why.log_odds) < 1e-6
    True
    """
    if paths < 0:
        raise ConfigError(f"--paths must be 0 or more, not {paths}.")
    with writing_job(store, threads) as opened:
        model = model or default_model(opened.manifest) or "default"
        judge, trained, names = judge_of(opened, [model], device), opened.manifest.model(model), _Names(opened)
        times = None if time is None else _placed(opened, time)
        key = Block(names.find("author", author), names.find("paper", paper), times)
        graph, features, figures = judge.case(trained, key)
        found = Reasons(graph).paths(Profile.of(graph, key.author[0]), key.paper[0], paths)
        explained = {
            "author": names.of("author", key.author[0]),
            "paper": names.of("paper", key.paper[0]),
            "model": model,
            **figures,
            "known": bool(graph.has_read(key.author, key.paper)[0]),
            **_contributions(opened, trained, features),
            "paths": [{"kind": path.kind, "strength": path.strength, "path": names.along(path)} for path in found],
        }
    return Explained(explained)


def _contributions(store: Store, model: Model, features: np.ndarray | None) -> dict[str, Any]:
    if features is None:
        return {"base": None, "log_odds": None, "views": [], "columns": []}
    *shares, base = load_boosters(store, model).contributions(features)[0]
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


def _placed(store: Store, time: Time) -> np.ndarray:
    """A time as users write one, on the dataset's axis."""
    cells = pa.array([str(time)])
    times = parse_times(cells)
    if not np.isfinite(times[0]):
        raise ConfigError(f"--time must be a number, a year or a date such as 2024-01-31, not {time!r}.")
    store.time_axis.check_keys(times, "The pair", are_dates=holds_dates(cells))
    return store.time_axis.of_keys(times)


class _Names:
    """Nodes as a user knows them: the id, and the name or title where there is one."""

    def __init__(self, store: Store) -> None:
        self._ids = store.ids
        self._directories = {
            side: Directory(store.files, store.manifest.dataset, side, ids) for side, ids in self._ids.items()
        }

    def find(self, side: str, given: str | int) -> np.ndarray:
        return np.array([self._directories[side].find(given)], np.int32)

    def of(self, side: str, index: int) -> str:
        own, detail = str(self._ids[side].ids[index].as_py()), self._directories[side].details[0][index].as_py()
        return f"{own} ({textwrap.shorten(detail, 60, placeholder='…')})" if detail and detail != own else own

    def along(self, path: Evidence) -> str:
        """The author and the paper at its ends go without saying."""
        *inner, last = path.links
        steps = [f"{link.verb} {link.side} {self.of(link.side, link.node)}, {_WHO[link.side]}" for link in inner]
        return " ".join([*steps, last.verb, "it"])
