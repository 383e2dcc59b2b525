"""Training on several of one's own pair sets, which each see another graph."""

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.schemas.errors import InputError


def test_the_set_that_a_row_is_in_does_not_tell_its_label(tmp_path):
    store = tmp_path / "store"
    author, paper = np.divmod(np.random.default_rng(0).choice(300 * 600, 11_000, replace=False), 600)
    noise = pd.DataFrame({"author": author, "paper": paper})
    positives, negatives = noise[:2000].assign(label=1), noise[9000:].assign(label=0)
    jobs.ingest(reads=noise[:9000], store=store)

    def train_on(first, second):
        jobs.add_pairs("first", first, store=store)
        jobs.add_pairs("second", second, store=store)
        return jobs.train("counts", pairs=["first", "second"], trees=60, learning_rate=0.1, folds=3, store=store)

    found = train_on(pd.concat([positives[300:], negatives[:300]]), pd.concat([positives[:300], negatives[300:]]))
    assert found["auc"] == pytest.approx(0.5, abs=0.06)
    with pytest.raises(InputError, match="'first' has the label 1"):
        train_on(positives, negatives)
