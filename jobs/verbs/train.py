from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Unpack

from citehop.featurestore.features import column_names
from citehop.jobs.datasets.holdouts import ensure_holdouts
from citehop.jobs.datasets.ingesting import refit_text_model
from citehop.jobs.datasets.timed_holdouts import with_split_chosen
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.materializing import select_features
from citehop.jobs.pairs.training import ensure_stacker
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.runtime.runs import Stopwatch
from citehop.jobs.training.lifecycle import check_model_name
from citehop.jobs.training.settings import model_config
from citehop.jobs.verbs._results import Trained
from citehop.jobs.verbs._settings import Device, ExecutorName, TrainSettings
from citehop.schemas.config import distinct_names
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError
from citehop.schemas.keywords import public
from citehop.schemas.training import TrainConfig


@public(TrainConfig)
def train(
    features: str = "default",
    *,
    pairs: str | Sequence[str] = (),
    hide: str | Sequence[str] = (),
    name: str | None = None,
    repeats: int = 1,
    store: StoreLike = DEFAULT_STORE,
    executor: ExecutorName = "local",
    device: Device = "cpu",
    threads: int | None = None,
    **settings: Unpack[TrainSettings],
) -> Trained:
    """Train a stacker on a feature set, out of fold, and return its metrics. The model is named after the set.

    It learns from the labelled pair sets `pairs`, or else from a holdout of the graph that keeps clear of
    the labelled pair sets `hide`. `repeats` does it all again with the following seeds, as the
    models NAME_seedN, and adds the metrics' mean and standard deviation.

    With `split="time"` the holdout is the latest reads, and each row is judged by trees that saw only earlier rows.
    That is the default where the pairs to score are dated after the data.

    `f1` is 2·precision·recall / (precision + recall), at the `threshold` where it is highest. `auc` is the chance
    that a positive row scores above a negative one.

    Args:
        features: A feature set, a view or `view.column`.

    >>> trained = citehop.train("counts", name="small", trees=20, folds=3)
    >>> trained.model, trained.auc > 0.7
    ('small', True)
    """
    name, given, hidden = name or features, distinct_names(pairs), distinct_names(hide)
    if given and hidden:
        raise ConfigError("--hide applies to drawn holdouts, so it cannot go with --pairs.")
    with writing_job(store, threads) as opened:
        catalog = Catalog(opened)
        asked = model_config(catalog, TrainConfig, features, settings, "train")
        configs = with_split_chosen(opened, asked, given, hidden).over_seeds(repeats)
        names = [name, *(f"{name}_seed{config.seed}" for config in configs[1:])]
        for own in names:
            check_model_name(opened.manifest, own, "stacker")
        selection = select_features(catalog, features)
        if any("content" in catalog.record(view).uses for view in catalog.with_dependencies(selection)):
            refit_text_model(opened)
        models = []
        for own, config in zip(names, configs, strict=True):
            watch = Stopwatch()
            sources = given or ensure_holdouts(opened, config, hidden)
            watch.lap("holdouts")
            models.append(
                ensure_stacker(
                    opened, catalog, own, features, selection, sources, config, watch, executor=executor, device=device
                )
            )
    first = models[0]
    summary = {"model": name, "features": len(column_names(selection)), "pairs": [*first.trained_on], **first.metrics}
    if repeats > 1:
        summary["repeats"] = {"models": names}
        for metric in ("f1", "auc"):
            values = [model.metrics[metric] for model in models]
            summary["repeats"] |= {f"{metric}_mean": fmean(values), f"{metric}_sd": stdev(values)}
    return Trained(summary)
