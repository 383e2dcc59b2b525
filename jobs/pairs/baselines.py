"""Scores that need no training, to set beside a model's."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from citehop.featurestore import Store
from citehop.featurestore.features import FeatureReader, Selection
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.materializing import materialize_views
from citehop.models.metrics import strongest_column
from citehop.schemas.progress import conclude, stage

BASELINES = "baselines"
_NAMES = {"popularity": "popularity", "common_neighbours": "common neighbours", "adamic_adar": "Adamic–Adar"}


@stage("Baselines")
def classic_baselines(store: Store, catalog: Catalog, sources: Sequence[str]) -> dict[str, ndarray]:
    """Popularity, common neighbours and Adamic–Adar, for the rows of these pair sets in turn."""
    for source in sources:
        materialize_views(store, catalog, catalog.select(BASELINES), source)
    conclude(", ".join(_NAMES.values()))
    return dict(zip(_NAMES.values(), _values(store, {BASELINES: list(_NAMES)}, sources).T, strict=True))


def single_sources(
    store: Store, selection: Selection, sources: Sequence[str], labels: ndarray, judged: ndarray
) -> dict[str, ndarray]:
    """Each view's strongest column on the `judged` rows, named `view.column`, and negated if low is positive."""
    found = {}
    for view, columns in selection.items():
        values = _values(store, {view: columns}, sources)
        position, scores = strongest_column(labels, values, judged)
        found[f"{view}.{columns[position]}"] = scores
    return found


def _values(store: Store, selection: Selection, sources: Sequence[str]) -> ndarray:
    readers = (FeatureReader(store.files, store.manifest, source, selection) for source in sources)
    return np.concatenate([reader.in_row_order()[1] for reader in readers])
