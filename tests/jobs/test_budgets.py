"""What streams under a small budget gives the results of what is held whole."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from citehop import jobs
from citehop.featurestore import budgets, pairsets
from citehop.featurestore.readers import textfiles
from citehop.jobs.pairs import matching
from citehop.models import metrics
from citehop.schemas.errors import InputError, LimitError


@pytest.fixture
def in_small_pieces(monkeypatch):
    def shrink():
        monkeypatch.setattr(budgets, "_LARGEST_WINDOW", 20_000)
        monkeypatch.setattr(textfiles, "_CHUNK_CHARACTERS", 5000)
        monkeypatch.setattr(matching, "_PIECE_ROWS", 700)
        monkeypatch.setattr(metrics, "_SCORES_AT_ONCE", 50)

    return shrink


def test_an_export_that_waits_on_disk_is_the_same(store, tmp_path, monkeypatch, in_small_pieces):
    monkeypatch.setattr(pairsets, "BLOCK_AUTHORS", 20)
    pairs = store.sql("SELECT author, paper FROM test.pairs").sample(frac=1, random_state=0)
    # Only the last row tells the types of these.
    pairs = pairs.assign(size=["1"] * 2999 + ["0.5"], code=["1"] * 2999 + ["007"], count=["1"] * 2999 + [""])
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    expected = jobs.export("counts", pairs=tmp_path / "pairs.csv", store=store, to="pandas")
    in_small_pieces()
    jobs.export("counts", pairs=tmp_path / "pairs.csv", store=store, out=tmp_path / "out.parquet", batch_rows=128)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)
    assert expected[["size", "code"]].to_numpy()[-2:].tolist() == [[1.0, "1"], [0.5, "007"]]
    assert expected[["author", "paper"]].to_numpy().tolist() == pairs[["author", "paper"]].to_numpy().tolist()


@pytest.mark.parametrize("key", [["index"], ["author", "paper"]])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_evaluating_in_pieces_gives_scikit_learns_figures(tmp_path, in_small_pieces, key, is_shuffled):
    rng, rows = np.random.default_rng(0), np.arange(3000)
    table = pd.DataFrame({"index": rows, "author": rows // 50, "paper": rows % 50, "label": rng.integers(2, size=3000)})
    table["score"] = (table.label + 2 * rng.random(3000)).round(1)
    table["known"] = (rng.random(3000) < 0.05 + 0.1 * table.label).astype(int)
    table["predicted"] = (table.score > 1.5).astype(int)
    made = table[[*key, "score", "known", "predicted"]]
    if is_shuffled:  # and some rows are predicted twice
        made = pd.concat([made.sample(frac=1, random_state=0), made[:900]])
    made.to_csv(tmp_path / "made.csv", index=False)
    labels, no_store = table[[*key, "label"]], tmp_path / "none"
    whole = jobs.evaluate(tmp_path / "made.csv", labels, store=no_store)
    in_small_pieces()
    found = jobs.evaluate(tmp_path / "made.csv", labels, store=no_store)
    assert found == whole
    for figures, own in ((found, table), (found.unknown, table[table.known == 0])):
        assert figures["f1"] == pytest.approx(f1_score(own.label, own.predicted))
        assert figures["auc"] == pytest.approx(roc_auc_score(own.label, np.where(own.known, 9, own.score)))
    with pytest.raises(InputError, match=r"1,000 rows .* such as (index 2000|\(40, 0\))"):
        jobs.evaluate(table[:2000][[*key, "predicted"]], labels, store=no_store)


def test_what_cannot_stream_is_refused_and_changes_nothing(store, tmp_path, monkeypatch):
    jobs.materialize("counts", store=store)
    before = store.manifest
    monkeypatch.setattr(budgets, "_BASE_BYTES", 2**29 - 1000)
    scored = pd.DataFrame({"index": range(200), "predicted": 1, "score": 0.5})
    refused = (
        lambda: jobs.export("counts", store=store),
        lambda: jobs.evaluate(scored, scored[["predicted"]], store=store),
        lambda: jobs.ingest(reads=pd.DataFrame({"author": ["new"], "paper": [1]}), store=store),
    )
    with budgets.memory_budget("512MiB"):
        for job in refused:
            with pytest.raises(LimitError, match="and the budget is"):
                job()
        jobs.export("counts", store=store, out=tmp_path / "out.csv")
    assert store.manifest == before
