import textwrap
from contextlib import suppress
from typing import Any

import numpy as np

from citehop.featurestore import Store
from citehop.featurestore.directory import Directory
from citehop.featurestore.features import FeatureReader, Selection
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.features.catalog import Catalog, current_manifest
from citehop.jobs.features.computing import ViewRunner, features_by_view
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.training.trained import check_features, load_boosters, stacker
from citehop.models.profiles import Profile
from citehop.models.reasons import Evidence, Reasons
from citehop.schemas.errors import ConfigError, DamagedFileError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Snapshot

_WHO = {"author": "who", "paper": "which"}


def explain(
    author: str | int,
    paper: str | int,
    *,
    model: str = "default",
    paths: int = 5,
    store: StoreLike = DEFAULT_STORE,
    device: str = "cpu",
    threads: int | None = None,
) -> dict[str, Any]:
    """One pair's score on the whole graph, what each view adds to it, and the strongest paths between the two.

    They are named by id, name, DOI or title.
    Contributions are SHAP values in log-odds, averaged over the folds: `base` and they add up to `log_odds`.
    """
    if paths < 0:
        raise ConfigError(f"--paths must be 0 or more, not {paths}.")
    with writing_job(store, threads) as opened:
        catalog, trained = Catalog(opened), stacker(opened.manifest, model)
        check_features(opened, catalog, model)
        names = _Names(opened)
        block = Block(names.find("author", author), names.find("paper", paper))
        runner = ViewRunner(opened, Snapshot(), device)
        values = _stored_features(opened, trained.columns, block)
        if values is None:
            [values] = features_by_view(runner, catalog, trained.columns, [block])
        graph = runner.graph()
        found = Reasons(graph).paths(Profile.of(graph, block.author[0]), block.paper[0], paths)
        boosters = load_boosters(opened, trained)
        *shares, base = boosters.contributions(values)[0]
        score = boosters.predict(values)[0]
    owners = [(view, column) for view, own in trained.columns.items() for column in own]
    columns: list[dict[str, Any]] = [
        {"view": view, "column": column, "value": float(value), "contribution": float(share)}
        for (view, column), value, share in zip(owners, values[:, 0], shares, strict=True)
    ]
    views: list[dict[str, Any]] = [
        {"view": view, "contribution": sum(own["contribution"] for own in columns if own["view"] == view)}
        for view in trained.columns
    ]
    return {
        "author": names.of("author", block.author[0]),
        "paper": names.of("paper", block.paper[0]),
        "model": model,
        "score": float(score),
        "known": bool(graph.has_read(block.author, block.paper)[0]),
        "base": float(base),
        "log_odds": float(base + sum(shares)),
        "views": sorted(views, key=lambda row: -abs(row["contribution"])),
        "columns": sorted(columns, key=lambda row: -abs(row["contribution"])),
        "paths": [{"kind": path.kind, "strength": path.strength, "path": names.along(path)} for path in found],
    }


def _stored_features(store: Store, selection: Selection, key: Block) -> np.ndarray | None:
    """The pair's features on the whole graph, if a pair set holds them, which spares preparing every view."""
    manifest = current_manifest(store)
    ids = [store.ids[side].decode(getattr(key, side))[0].as_py() for side in ("author", "paper")]
    for pairs, pair_set in manifest.pairs.items():
        if pair_set.snapshot == Snapshot() and all(manifest.is_fresh(pairs, view) for view in selection):
            with suppress(DamagedFileError):
                if (values := FeatureReader(store.files, manifest, pairs, selection).of_pair(*ids)) is not None:
                    return values
    return None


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
