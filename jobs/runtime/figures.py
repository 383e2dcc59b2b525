"""Figures that take a while to measure, kept so that an unchanged job can repeat them."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from citehop.featurestore import Store
from citehop.schemas.graph import GRAPH_INPUTS
from citehop.schemas.manifest import Snapshot


def kept_figures(
    store: Store, name: str, inputs: Any, version: str, measure: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """What `measure` returns, which must follow from the graph and from `inputs`, and be fit for JSON."""

    def as_arrays() -> dict[str, np.ndarray]:
        return {"json": np.frombuffer(json.dumps(measure()).encode(), np.uint8)}

    kept = store.pinned().fitted(name, inputs, version, Snapshot(), GRAPH_INPUTS, as_arrays)
    return dict(json.loads(kept["json"].tobytes()))
