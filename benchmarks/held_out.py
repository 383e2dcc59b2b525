"""A data set's graph without a tenth of its reads, and those reads with as many non-edges."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from sklearn.metrics import roc_auc_score

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.datasets.holdouts import ensure_holdouts
from citehop.jobs.runtime.opening import writing_job
from citehop.schemas.training import HoldoutConfig


class HeldOut:
    def __init__(self, data: Path) -> None:
        with TemporaryDirectory() as folder:
            jobs.ingest(data, store=folder)
            with writing_job(Store(folder)) as store:
                (name,) = ensure_holdouts(store, HoldoutConfig(holdouts=1))
                pairs = store.manifest.pairs[name]
                rows = pa.concat_tables(map(store.files.read_table, pairs.parts))
                self.graph = store.graph(pairs.snapshot)
                self.author, self.paper = (store.ids[side].encode(rows[side]) for side in ("author", "paper"))
                self.label = rows["label"].to_numpy()

    def auc(self, authors: np.ndarray, papers: np.ndarray) -> float:
        return float(roc_auc_score(self.label, np.einsum("ij,ij->i", authors[self.author], papers[self.paper])))
