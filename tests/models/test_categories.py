import lightgbm
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from citehop.models.boosters import Boosters, numbered_names
from citehop.models.categories import hashed
from citehop.models.ranker import CandidateLists, RankerConfig, train_ranker

NAMES = ["noise", "venue__category"]


def test_a_ranker_splits_on_sets_of_categories_and_lightgbm_alone_agrees():
    rng = np.random.default_rng(0)
    venue = rng.integers(40, size=8000)
    features = np.column_stack([rng.random(8000), hashed(f"v{n}" for n in venue)]).astype(np.float32)
    lists = CandidateLists(features, venue % 2 == 0, np.full(400, 20))
    text = train_ranker(lists, NAMES, RankerConfig(trees=3, leaves=2, feature_share=1)).booster
    boosters = Boosters([text])
    scores = boosters.predict(features.T)
    # Three thresholds on hashes could not part 20 venues from 20 others.
    assert not boosters.uses_kernel and scores[lists.labels].min() > scores[~lists.labels].max()

    frame = pd.DataFrame(features, columns=NAMES).astype({"venue__category": "category"})
    assert_allclose(lightgbm.Booster(model_str=text).predict(frame[venue > 30]), scores[venue > 30])
    assert_allclose(boosters.contributions(features[:9].T).sum(axis=1), scores[:9])
    new, missing = boosters.predict(np.array([[0.5, 0.5], [*hashed(["new"]), np.nan]], np.float32))
    assert new == missing


def test_numbered_columns_stay_categories():
    assert numbered_names(NAMES, [1, 0]) == ["column0__category", "column1"]
