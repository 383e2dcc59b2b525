"""Judging lists, on reads that their recommender never saw."""

from collections.abc import Mapping
from typing import get_args

import numpy as np
from numpy import ndarray

from citehop.featurestore import Store
from citehop.featurestore.features import Selection, column_names
from citehop.featurestore.timeaxis import TimeAxis
from citehop.jobs.datasets.splits import Protocol, Split, draw_split
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.materializing import select_features
from citehop.jobs.lists.lister import ListConfig, Lister, Ranker, in_blocks
from citehop.jobs.lists.training import fit_recommender, gather_examples
from citehop.jobs.training.trained import load_boosters
from citehop.models.boosters import Boosters, numbered_names
from citehop.models.profiles import Profile
from citehop.models.ranker import CandidateLists
from citehop.models.retrieval import searching_once
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.manifest import Model, Snapshot
from citehop.schemas.progress import conclude, progress, stage
from citehop.schemas.training import DEFAULT_SEED
from citehop.schemas.wording import worded

BASELINES = ("retrieval", "most_read")


def judging_split(
    store: Store,
    protocol: Protocol,
    *,
    share: float = 0.1,
    year: float | None = None,
    validation: bool = False,
    seed: int = DEFAULT_SEED,
    given: Split | None = None,
) -> Split:
    """The split on which lists are judged. A `given` one is the test, and only its validation is drawn."""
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
            axis.check_keys(np.array([year], np.float64), worded("--year"), are_dates=False)
    rng = np.random.default_rng([seed, 0])
    split = given or draw_split(store, f"topn_{protocol}_test", Snapshot(), protocol, share, rng, year)
    if split and validation:
        split = draw_split(store, f"topn_{protocol}_validation", split.snapshot, protocol, share, rng)
    if split is None:
        raise InputError(
            f"Under the protocol {protocol}, no author has reads both to learn from and to find. "
            "Try another split, or bring more data."
        )
    return split


def lists_on(
    store: Store,
    split: Split,
    protocol: Protocol,
    authors: ndarray,
    top: int,
    config: ListConfig,
    selection: Selection | None = None,
    variants: Mapping[str, list[int]] | None = None,
) -> dict[str, ndarray]:
    """The lists of a `recommender` trained on the split's snapshot alone, and of its baselines, as (authors, top).

    With `variants`, one is trained for each, on the columns at those positions of the `selection`.
    """
    store = store.pinned()
    catalog = Catalog(store)
    selection = selection or select_features(catalog, config.features)
    names = column_names(selection)
    variants = variants or {"recommender": list(range(len(names)))}
    # BFMR2vec's rule leaves too few papers to train on, and they are of any year.
    inner: Protocol = "year" if protocol == "year" else "random"
    with stage("Training"):
        training = gather_examples(store, catalog, selection, config, split.name, split.snapshot, inner).lists
        each = progress(variants.values(), "train", unit="variants")
        rankers = [_ranker(training, names, own, config) for own in each]
    del training
    lister = Lister(store, catalog, split.snapshot, selection, config.candidates)
    return _ranked_lists(lister, split, authors, top, dict(zip(variants, rankers, strict=True)))


def stored_lists(store: Store, split: Split, model: Model, authors: ndarray, top: int) -> dict[str, ndarray]:
    """As `lists_on`, but `recommender` is a stored one, which scores the split's snapshot as it would new data."""
    lister = Lister(store, Catalog(store), split.snapshot, model.columns, ListConfig(**model.config).candidates)
    ranker = load_boosters(store, model).predict if model.boosters else None
    return _ranked_lists(lister, split, authors, top, {"recommender": ranker})


def _ranked_lists(
    lister: Lister, split: Split, authors: ndarray, top: int, by_variant: Mapping[str, Ranker | None]
) -> dict[str, ndarray]:
    names, rankers = [*by_variant, *BASELINES], list(by_variant.values())

    @searching_once()
    def every_list(some: ndarray) -> ndarray:
        found = lister.retrieve(some, split.allowed, top)
        by_name = [[own.indices for own in order] for order in lister.orders(some, found, top, rankers)]
        by_name.append([own.indices[:top] for own in found])
        by_name.append([lister.retriever.most_read(Profile.of(lister.graph, one), top, split.allowed) for one in some])
        lists = np.zeros((len(names), len(some), top), np.int32)
        for kind, of_authors in enumerate(by_name):
            for number, papers in enumerate(of_authors):
                lists[kind, number, : len(papers)] = papers
        return lists

    with stage("Lists"):
        lists = np.concatenate(list(in_blocks(every_list, authors, "recommend")), axis=1)
        conclude(f"the top {top} for {len(authors):,} authors")
    return dict(zip(names, lists, strict=True))


def _ranker(training: CandidateLists | None, names: list[str], columns: list[int], config: ListConfig) -> Ranker | None:
    if training is None:
        return None
    boosters = Boosters([fit_recommender(training.only(columns), numbered_names(names, columns), config)])
    return lambda features: boosters.predict(features[columns])
