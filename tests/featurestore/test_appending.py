import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store, appending, dataset, files
from citehop.jobs.datasets import ingesting


def edges(rng, columns, rows, ids, spell, timed):
    table = pd.DataFrame({column: rng.integers(ids, size=rows) for column in columns}).map(spell)
    return table.assign(time=rng.integers(5, 9, rows)) if timed else table


@pytest.mark.parametrize(
    ("first", "later", "timed", "is_quick"),
    [(int, int, False, True), ("é{}".format, str, True, True), (int, "x{}".format, False, False)],
)
def test_new_edge_lists_give_the_dataset_that_a_whole_build_gives(tmp_path, monkeypatch, first, later, timed, is_quick):
    monkeypatch.setattr(files, "ROW_GROUP_ROWS", 16)  # so that nodes and edges go on from one piece into the next
    for module in (appending, dataset):
        monkeypatch.setattr(module, "PIECE_ROWS", 16)
    rng = np.random.default_rng(0)
    batches = [
        {"reads": edges(rng, ["author", "paper"], 300, 15, first, timed)},
        {"cites": edges(rng, ["citing", "cited"], 30, 20, first, timed)},
        {"reads": edges(rng, ["author", "paper"], 20, 18, first, timed)},
        {"reads": edges(rng, ["author", "paper"], 9, 40, later, timed)},
    ]
    builds, build = [], ingesting.build_dataset
    monkeypatch.setattr(ingesting, "build_dataset", lambda *given, **more: builds.append(1) or build(*given, **more))
    for batch in batches:
        jobs.ingest(**batch, store=tmp_path / "quick")
    assert len(builds) == (1 if is_quick else 2)
    monkeypatch.setattr(ingesting, "append_edges", lambda *_: None)
    for batch in batches:
        jobs.ingest(**batch, store=tmp_path / "whole")
    assert Store(tmp_path / "quick").manifest.dataset == Store(tmp_path / "whole").manifest.dataset


def test_a_table_that_is_built_in_pieces_has_every_edge_once(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "ROW_GROUP_ROWS", 4096)
    monkeypatch.setattr(dataset, "PIECE_ROWS", 4096)
    cites = edges(np.random.default_rng(0), ["citing", "cited"], 150_000, 90, int, timed=True)
    sizes = jobs.ingest(reads=pd.DataFrame({"author": [1], "paper": [1]}), cites=cites, store=tmp_path / "store")
    expected = cites.value_counts().sort_index().reset_index()
    assert Store(tmp_path / "store").sql("SELECT citing, cited, time, count FROM cites").to_numpy().tolist() == (
        expected.to_numpy().tolist()
    )
    distinct = len(cites.drop_duplicates(["citing", "cited"]))
    assert (sizes.cites.rows, sizes.cites.distinct, sizes.cites.loops) == (150_000, distinct, 90)
