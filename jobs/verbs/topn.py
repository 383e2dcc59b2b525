from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from numpy import ndarray

from citehop.featurestore import Store
from citehop.featurestore.timeaxis import TimeAxis
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.datasets.splits import Protocol, Split, default_protocol, draw_split
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.materializing import select_features
from citehop.jobs.lists.lister import ListConfig, Lister, in_blocks, train_lists, training_stamp
from citehop.jobs.lists.recommender import check_request
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.runtime.runs import Stopwatch, record_run, recorded_metrics
from citehop.models.boosters import Boosters
from citehop.models.profiles import Profile
from citehop.models.topn import list_metrics
from citehop.models.tree_settings import tree_config
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.manifest import Snapshot
from citehop.schemas.progress import conclude, stage
from citehop.schemas.training import DEFAULT_SEED


def topn(
    *,
    protocol: Protocol | None = None,
    top: int | Sequence[int] = (10, 20, 30),
    share: float = 0.1,
    year: float | None = None,
    validation: bool = False,
    authors: int | None = None,
    store: StoreLike = DEFAULT_STORE,
    threads: int | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Precision, recall, F1 and NDCG of lists from the whole catalogue, on reads that their recommender never saw.

    `protocol` is `random`, `year`, `bfmr` or `bfmr_loose`; by default `year` where reads are dated.
    The test is about `share` of the data, or all from `year` on. With `validation`, it is a like split of what is
    left: tune on that. `authors` caps how many are judged, and `settings` are those of `ListConfig`.
    """
    tops, config = sorted({top} if isinstance(top, int) else set(top)), tree_config(ListConfig, "topn", settings)
    for length in tops or [0]:
        check_request(length)
    if authors is not None and authors < 1:
        raise ConfigError(f"--authors must be 1 or more, not {authors}.")
    with writing_job(store, threads) as opened:
        watch = Stopwatch()
        protocol = protocol or ("year" if year is not None else default_protocol(opened))
        split = judging_split(opened, protocol, share=share, year=year, validation=validation, seed=config.seed)
        asked = {"top": tops, "share": share, "year": year, "authors": authors, **config.model_dump()}
        inputs = {"model": training_stamp(opened, config)}
        if recorded := recorded_metrics(opened, "topn", split.name, config=asked, inputs=inputs):
            return recorded
        judged = split.authors(authors, config.seed)
        lists = lists_on(opened, split, protocol, judged, tops[-1], config)
        figures = {name: list_metrics(papers, split.truth[judged], tops) for name, papers in lists.items()}
        cut = split.snapshot.before
        metrics = {
            "protocol": protocol,
            "pairs": split.name,
            **({} if cut is None else {"year": opened.time_axis.shown(cut)}),
            "authors": len(judged),
            "true_pairs": int(split.truth[judged].nnz),
            **figures.pop("recommender"),
            "baselines": figures,
        }
        watch.lap("topn")
        record_run(opened, "topn", split.name, config=asked, inputs=inputs, metrics=metrics, timings=watch.laps)
    return metrics


def judging_split(
    store: Store,
    protocol: Protocol,
    *,
    share: float = 0.1,
    year: float | None = None,
    validation: bool = False,
    seed: int = DEFAULT_SEED,
) -> Split:
    """The split on which lists are judged."""
    dataset = store.manifest.dataset
    if protocol not in get_args(Protocol):
        raise ConfigError(f"The protocols are {', '.join(get_args(Protocol))}, not {protocol!r}.")
    if not 0 < share <= 0.5:
        raise ConfigError(f"--share must be above 0 and at most 0.5, not {share}.")
    if year is not None and protocol != "year":
        raise ConfigError(f"--year cannot go with --protocol {protocol}.")
    if protocol.startswith("bfmr") and "reads" not in dataset.derived:
        raise ConfigError("BFMR2vec's protocol needs a bibliography, with who wrote what. Use --protocol random.")
    if protocol == "year":
        axis = store.time_axis
        if axis == TimeAxis():
            raise ConfigError(
                "A split by year needs a bibliography with years, or reads with times. Use --protocol random."
            )
        if year is not None:
            axis.check_keys(np.array([year], np.float64), "--year", are_dates=False)
    rng = np.random.default_rng([seed, 0])
    split = draw_split(store, f"topn_{protocol}_test", Snapshot(), protocol, share, rng, year)
    if split and validation:
        split = draw_split(store, f"topn_{protocol}_validation", split.snapshot, protocol, share, rng)
    if split is None:
        raise InputError(
            f"Under the protocol {protocol}, no author has reads both to learn from and to find. "
            "Try another split, or bring more data."
        )
    return split


def lists_on(
    store: Store, split: Split, protocol: Protocol, authors: ndarray, top: int, config: ListConfig
) -> dict[str, ndarray]:
    """The lists of a recommender trained on the split's snapshot alone, and of its baselines, as (authors, top)."""
    catalog = Catalog(store)
    selection = select_features(catalog, config.features)
    # BFMR2vec's rule leaves too few papers to train on, and they are of any year.
    inner: Protocol = "year" if protocol == "year" else "random"
    trained = train_lists(store, catalog, selection, config, split.name, split.snapshot, inner)
    ranker = None if trained.booster is None else Boosters([trained.booster])
    lister = Lister(store, catalog, split.snapshot, selection, config.candidates)

    def three_lists(some: ndarray) -> ndarray:
        found, lists = lister.retrieve(some, split.allowed, top), np.zeros((3, len(some), top), np.int32)
        for number, (author, ranked) in enumerate(zip(some, lister.order(some, found, top, ranker), strict=True)):
            popular = lister.retriever.most_read(Profile.of(lister.graph, author), top, split.allowed)
            for kind, papers in enumerate((ranked.indices, found[number].indices[:top], popular)):
                lists[kind, number, : len(papers)] = papers
        return lists

    with stage("Lists"):
        lists = np.concatenate(list(in_blocks(three_lists, authors, "recommend")), axis=1)
        conclude(f"the top {top} for {len(authors):,} authors")
    return dict(zip(("recommender", "retrieval", "most_read"), lists, strict=True))
