"""A store written in format 1, which every later version must open whole. Never write the fixture again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store


@pytest.fixture
def written(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures" / "store-1.zip", tmp_path)
    return Store(tmp_path / "store"), pd.read_csv(tmp_path / "expected.csv")


def test_it_opens_with_everything_intact(written):
    store, _ = written
    assert not len(jobs.verify(store=store))
    read = json.loads(store.manifest.model_dump_json(exclude_unset=True))
    assert read == json.loads((store.path / "manifest.json").read_text())
    assert set(jobs.status(store=store)["kind"].to_pylist()) == {
        "table",
        "pair set",
        "view",
        "scores",
        "fitted",
        "model",
    }
    for schema, table in store.sql("SHOW ALL TABLES")[["schema", "name"]].to_numpy():
        assert len(store.sql(f'FROM "{schema}"."{table}"'))


def test_its_features_and_model_give_what_they_gave(written):
    store, expected = written
    features = store.features("counts", "test")
    pd.testing.assert_frame_equal(features, expected[features.columns], check_dtype=False)
    jobs.add_pairs("again", expected[["author", "paper"]], store=store)
    np.testing.assert_allclose(jobs.score("counts", pairs="again", store=store).table["score"], expected["score"])
