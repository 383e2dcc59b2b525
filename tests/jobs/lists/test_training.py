"""Which rows a recommender is trained on."""

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.materializing import select_features
from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.lists.training import gather_examples
from citehop.jobs.runtime.opening import writing_job
from citehop.schemas.manifest import Snapshot


@pytest.fixture
def examples(scholarly, tmp_path):
    jobs.ingest(reads=pd.DataFrame(scholarly.reads, columns=["author", "paper"]), store=tmp_path / "store")

    def gather(**settings):
        with writing_job(Store(tmp_path / "store"), 1) as store:
            catalog, config = Catalog(store), ListConfig(candidates=60, **settings)
            return gather_examples(
                store, catalog, select_features(catalog, "counts"), config, "x", Snapshot(), "random"
            )

    return gather


def test_rows_over_their_chances_add_up_to_all_false_candidates(examples):
    whole = examples(negative_share=1).lists
    sample = examples(negative_share=0.1, close_rivals=4).lists
    assert whole.chances is None
    assert sample.labels.sum() == whole.labels.sum()
    assert len(sample.labels) < 0.4 * len(whole.labels)
    assert (1 / sample.chances[~sample.labels]).sum() == pytest.approx((~whole.labels).sum(), rel=0.05)
    assert (sample.chances == 1).sum() == 4 * len(sample.sizes)
    assert np.min(sample.chances) == 0.1


def test_splits_are_drawn_until_they_give_the_wanted_lists(examples):
    every = examples(lists=10_000)
    wanted = every.metrics["lists"] // 2
    some = examples(lists=2 * wanted, wanted_lists=wanted)
    assert wanted <= some.metrics["lists"] < every.metrics["lists"]
    assert len(some.splits) < len(every.splits)
