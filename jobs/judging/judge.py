"""What differs between the kinds of model when they are inspected."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy import ndarray

from citehop.featurestore import Store
from citehop.featurestore.features import FeatureReader, Selection
from citehop.jobs.features.catalog import Catalog, current_manifest
from citehop.jobs.features.computing import SideKeys, ViewRunner
from citehop.jobs.pairs.scoring import columns_by_row, store_scores
from citehop.jobs.training.trained import load_boosters
from citehop.schemas.errors import DamagedFileError
from citehop.schemas.graph import Block, Graph
from citehop.schemas.manifest import Model, Snapshot
from citehop.schemas.training import TreeConfig

Row = dict[str, Any]
Columns = dict[str, ndarray]
Variants = Mapping[str, list[int]]
"""By name, the positions of a variant's columns in a selection."""


class Case(NamedTuple):
    """One pair, as a model sees it."""

    graph: Graph
    features: ndarray | None  # shaped (columns, 1); None if trees play no part in the score
    figures: Row  # its score, and whatever else this kind of model says of it


@dataclass(frozen=True)
class Judge(ABC):
    store: Store
    catalog: Catalog
    device: str = "cpu"
    executor: str = "local"

    settings: ClassVar[type[TreeConfig]]
    metrics: ClassVar[tuple[str, ...]]  # the first gets intervals
    quick_limits: ClassVar[dict[str, int]]  # the most that these settings are in an ablation's short schedule

    def case(self, model: Model, key: Block) -> Case:
        """A key of one pair, on the whole graph or, if it has a time, on the graph before that."""
        snapshot = Snapshot(before=None if key.time is None else float(key.time[0]))
        runner = ViewRunner(self.store, snapshot, self.device, few_keys=True)
        values = self._stored_features(model.columns, key) if key.time is None else None
        if values is None:
            values = SideKeys(runner, self.catalog, lambda: [key]).features(model.columns)
        return Case(runner.graph(), values, {"score": float(load_boosters(self.store, model).predict(values)[0])})

    def scores(self, name: str, pairs: str) -> Columns:
        """A model's scores of a pair set in row order, with `known`; with labels, also `label` and `trained_on`."""
        parts = store_scores(self.store, self.catalog, name, pairs, executor=self.executor, device=self.device)
        return columns_by_row(self.store, pairs, parts)

    @abstractmethod
    def default_decision(self, model: Model, pairs: str, scored: Columns) -> tuple[ndarray, Row]:
        """Each row's answer where the user gave no rule, and the figures of the rule."""

    @abstractmethod
    def against_labels(self, name: str, pairs: str, scored: Columns, predicted: ndarray) -> Row:
        """The figures of a labelled pair set's scores."""

    @abstractmethod
    def compare(self, names: Sequence[str], pairs: str | None, seed: int) -> list[Row]:
        """A row for each model and baseline, on the pair set or else on this kind's own held-out rows."""

    def default_pairs(self, model: Model) -> str | None:
        """The pair set that holds the model's held-out rows, if one does."""
        return None

    def columns_to_ablate(self, model: Model) -> Selection:
        return model.columns

    @abstractmethod
    def prepare_ablation(self, selection: Selection, config: Any, pairs: Sequence[str]) -> dict[str, str]:
        """Make ready the rows that variants train on, and return hashes of them by the names of their sources."""

    @abstractmethod
    def ablate(
        self, selection: Selection, variants: Variants, configs: Sequence[Any], sources: Sequence[str]
    ) -> dict[str, Row]:
        """Train each variant with each config. By name, the figures of each variant and then of each baseline."""

    def _stored_features(self, selection: Selection, key: Block) -> np.ndarray | None:
        """The pair's features on the whole graph, if a pair set holds them, which spares preparing every view."""
        store, manifest = self.store, current_manifest(self.store)
        ids = [store.ids[side].decode(getattr(key, side))[0].as_py() for side in ("author", "paper")]
        for pairs, pair_set in manifest.pairs.items():
            if pair_set.snapshot == Snapshot() and manifest.holds(pairs, selection):
                with suppress(DamagedFileError):
                    if (values := FeatureReader(store.files, manifest, pairs, selection).of_pair(*ids)) is not None:
                        return values
        return None
