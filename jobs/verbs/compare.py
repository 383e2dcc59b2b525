from typing import Any

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.features import FeatureReader
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.pairs.baselines import classic_baselines, single_sources
from citehop.jobs.pairs.labelled import author_groups
from citehop.jobs.pairs.scoring import columns_by_row, decide, store_scores
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.runtime.runs import Stopwatch, record_run
from citehop.jobs.training.trained import check_features, stacker
from citehop.models.metrics import side_by_side
from citehop.schemas.errors import InputError, NotFoundError
from citehop.schemas.progress import log
from citehop.schemas.training import HoldoutConfig

Columns = dict[str, np.ndarray]


def compare(
    *models: str,
    pairs: str | None = None,
    store: StoreLike = DEFAULT_STORE,
    device: str = "cpu",
    seed: int | None = None,
    threads: int | None = None,
) -> pa.Table:
    """Models side by side on the unknown pairs of one pair set, a row each, and how often they agree.

    By default, every model that `train` made, on the first one's training pairs, out of fold. With labels, the
    baselines are there too, each row is cut at its best threshold, and `gain` is over the first model.
    """
    seed = HoldoutConfig.parse({"seed": seed}, "compare").seed
    with writing_job(store, threads) as opened:
        watch, catalog, manifest = Stopwatch(), Catalog(opened), opened.manifest
        names = list(dict.fromkeys(models)) or manifest.stackers
        if not names:
            raise NotFoundError("model", "default", [], "Train one with `citehop train`.")
        trained = {name: stacker(manifest, name) for name in names}
        pairs = next(iter(trained[names[0]].trained_on)) if pairs is None else pairs
        for name in names:
            check_features(opened, catalog, name)
        scored = {
            name: columns_by_row(opened, pairs, store_scores(opened, catalog, name, pairs, device=device))
            for name in names
        }
        watch.lap("scores")
        unknown = ~scored[names[0]]["known"]
        if not unknown.any():
            raise InputError(f"Every pair of {pairs!r} is in the graph already, so no model has anything to decide.")
        log.info("Comparing on the %s unknown pairs of %s.", f"{unknown.sum():,}", pairs)
        if manifest.pairs[pairs].labelled:
            rows, decisions = _with_labels(opened, catalog, pairs, scored, seed)
        else:
            answers = [decide(opened, catalog, trained[n], pairs, scored[n], device=device) for n in names]
            decisions = [predicted[unknown] for predicted, _ in answers]
            rows = [
                {"name": name, "kind": "model", "positives": int(called.sum()), **rule}
                for name, called, (_, rule) in zip(names, decisions, answers, strict=True)
            ]
        for row, own in zip(rows, decisions, strict=True):
            row |= {
                f"agrees_with_{name}": float((own == other).mean())
                for name, other in zip(names, decisions, strict=False)
            }
        watch.lap("metrics")
        inputs = {name: opened.manifest.scores[pairs][name].fingerprint for name in names}
        config = {"models": names, "pairs": pairs, "seed": seed}
        record_run(
            opened, "compare", names[0], config=config, inputs=inputs, metrics={"rows": rows}, timings=watch.laps
        )
    return pa.Table.from_pylist(rows)


def _with_labels(
    store: Store, catalog: Catalog, pairs: str, scored: dict[str, Columns], seed: int
) -> tuple[list[dict[str, Any]], list[np.ndarray]]:
    first = next(iter(scored.values()))
    labels, unknown = first["label"], ~first["known"]
    if len(np.unique(labels[unknown])) < 2:
        raise InputError(f"The unknown pairs of {pairs!r} all have the same label. A comparison needs both.")
    views = {view: own for name in scored for view, own in store.manifest.models[name].columns.items()}
    kinds = {
        "model": {name: columns["score"] for name, columns in scored.items()},
        "baseline": classic_baselines(store, catalog, [pairs]),
        "source": single_sources(store, views, [pairs], labels),
    }
    named = [{"name": name, "kind": kind} for kind, some in kinds.items() for name in some]
    entries, labels = [scores[unknown] for some in kinds.values() for scores in some.values()], labels[unknown]
    keys, _ = FeatureReader(store.files, store.manifest, pairs, {}).in_row_order()
    authors = author_groups(keys)[unknown]
    found, decisions = side_by_side(labels, [[scores] for scores in entries], authors, seed)
    return [names | figures for names, figures in zip(named, found, strict=True)], decisions
