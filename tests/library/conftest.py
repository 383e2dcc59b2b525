import shutil

import pytest

import citehop


@pytest.fixture(scope="session")
def example_store(tmp_path_factory):
    """The store of `demo`'s example, with a recommender. Do not write to it."""
    path = tmp_path_factory.mktemp("example") / "citehop-store"
    citehop.demo(store=path, authors=60, papers=400, pairs=300, trees=20)
    citehop.recommender(store=path)
    return path


@pytest.fixture
def notebook(example_store, tmp_path, monkeypatch):
    """Work in a folder that has a copy of that store, under the default name."""
    shutil.copytree(example_store, tmp_path / "citehop-store")
    monkeypatch.chdir(tmp_path)
