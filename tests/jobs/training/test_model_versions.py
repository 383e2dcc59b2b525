import json
import shutil
from pathlib import Path

import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.schemas.errors import ConfigError, DamagedFileError, NotFoundError


def train(store, trees):
    return jobs.train("counts", trees=trees, folds=2, holdouts=1, store=store)


@pytest.fixture(scope="module")
def three_versions(ingested, tmp_path_factory):
    store = Store(shutil.copytree(ingested, tmp_path_factory.mktemp("versions") / "store"))
    found = []
    for trees in (20, 10, 1):
        found.append((train(store, trees), jobs.score("counts", store=store, threshold=0.5).table["score"]))
    return store.path, found


@pytest.fixture
def versioned(three_versions, tmp_path):
    return Store(shutil.copytree(three_versions[0], tmp_path / "store"))


def versions(store):
    return store.sql("SELECT version, in_use FROM models").to_numpy().tolist()


def test_each_training_is_a_version_with_its_data_settings_and_metrics(versioned, three_versions):
    table = versioned.sql("FROM models")
    assert versions(versioned) == [[1, False], [2, False], [3, True]]
    assert [json.loads(text)["trees"] for text in table["settings"]] == [20, 10, 1]
    assert [json.loads(text)["auc"] for text in table["metrics"]] == [trained.auc for trained, _ in three_versions[1]]
    assert set(table["reads"]) == {versioned.sql("SELECT count(*) AS n FROM reads").n[0]}
    status = jobs.status(store=versioned, to="pandas").dropna(subset="version")
    assert dict(zip(status.name, status.version, strict=True)) == {"counts": 3, "counts@1": 1, "counts@2": 2}


def test_a_version_scores_as_it_did_when_picked_or_rolled_back_to(versioned, three_versions, cli):
    first, second, _ = (scores for _, scores in three_versions[1])
    assert first != second
    assert jobs.score("counts@1", store=versioned, threshold=0.5).table["score"] == first
    assert versioned.manifest.models["counts"].version == 3
    cli("use", "counts@2", "--store", versioned.path)
    assert jobs.score("counts", store=versioned, threshold=0.5).table["score"] == second
    assert jobs.explain(3, 5, model="counts@1", store=versioned).score != jobs.explain(3, 5, store=versioned).score


def test_the_same_training_makes_no_version_and_no_number_is_given_twice(versioned):
    train(versioned, 20)
    assert versions(versioned) == [[1, True], [2, False], [3, False]]
    jobs.drop("model", "counts@3", store=versioned)
    train(versioned, 2)
    assert versions(versioned) == [[1, False], [2, False], [4, True]]


def test_versions_are_compared_out_of_fold(versioned, three_versions):
    table = jobs.compare("counts@1", "counts@3", store=versioned, to="pandas").set_index("name")
    assert table.auc["counts@1"] == pytest.approx(three_versions[1][0][0].auc, abs=1e-3)
    assert table.auc["counts@3"] == pytest.approx(three_versions[1][2][0].auc, abs=1e-3)


def test_gc_keeps_the_version_in_use_however_old(versioned):
    jobs.use("counts@1", store=versioned)
    second = versioned.manifest.model("counts@2")
    jobs.gc(store=versioned, keep=1)
    assert versions(versioned) == [[1, True], [3, False]]
    assert not (versioned.path / second.boosters[0]).exists()
    assert not len(jobs.verify(store=versioned))
    jobs.drop("model", "counts", store=versioned)
    assert versions(versioned) == []


def test_slips_change_nothing(versioned):
    before = versioned.manifest
    with pytest.raises(NotFoundError, match="counts@1, counts@2, counts@3"):
        jobs.use("counts@9", store=versioned)
    with pytest.raises(ConfigError, match="which version"):
        jobs.use("counts", store=versioned)
    with pytest.raises(ConfigError, match="in use"):
        jobs.drop("model", "counts@3", store=versioned)
    with pytest.raises(ConfigError, match="stands for a version"):
        jobs.train("counts", name="counts@2", store=versioned)
    (versioned.path / before.model("counts@1").boosters[0]).write_text("damaged")
    with pytest.raises(DamagedFileError):
        jobs.use("counts@1", store=versioned)
    assert versioned.manifest == before


def test_a_released_stores_model_is_version_1(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[2] / "fixtures" / "store-1.zip", tmp_path)
    store = Store(tmp_path / "store")
    released = store.manifest.model("counts@1")
    train(store, 2)
    assert versions(store) == [[1, False], [2, True]]
    jobs.use("counts@1", store=store)
    assert store.manifest.models["counts"] == released
