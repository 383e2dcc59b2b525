import pandas as pd
import pytest

from citehop import jobs
from citehop.jobs.datasets.holdouts import ensure_holdouts
from citehop.jobs.runtime.opening import writing_job
from citehop.schemas.errors import ConfigError
from citehop.schemas.training import HoldoutConfig


def ensure(store, hide=(), **settings):
    with writing_job(store) as opened:
        return ensure_holdouts(opened, HoldoutConfig(**settings), hide)


def pairs(store, name, label):
    return set(store.sql(f"SELECT author, paper FROM {name}.pairs WHERE label = {label}").itertuples(index=False))


def test_more_holdouts_leave_the_first_one_and_its_features_alone(store):
    assert ensure(store) == ["holdout"]
    jobs.materialize("counts", pairs="holdout", store=store)
    assert ensure(store, wanted_rows=10**6) == ["holdout", "holdout_2", "holdout_3"]
    assert store.manifest.is_fresh("holdout", "counts")
    assert ensure(store, holdouts=2) == ["holdout", "holdout_2"]


def test_an_inner_holdout_neither_sees_nor_draws_the_outer_one(store):
    (outer,) = ensure(store)
    (inner,) = ensure(store, [outer], holdout_share=0.5)
    assert not pairs(store, outer, 1) & (pairs(store, inner, 0) | pairs(store, inner, 1))
    seen = store.graph(store.manifest.pairs[inner].snapshot).reads.nnz
    assert seen == store.graph().reads.nnz - len(pairs(store, outer, 1)) - len(pairs(store, inner, 1))


def test_a_users_pair_set_is_never_drawn_over(store):
    jobs.add_pairs("holdout_2", pd.DataFrame({"author": [1], "paper": [2]}), store=store)
    assert ensure(store, holdouts=2) == ["drawn_holdout", "drawn_holdout_2"]
    assert store.manifest.pairs["holdout_2"].rows == 1
    with pytest.raises(ConfigError, match="no labels"):
        ensure(store, ["test"])
