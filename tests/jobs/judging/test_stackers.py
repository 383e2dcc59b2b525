import numpy as np
import pandas as pd
import pytest

from citehop import jobs


def test_every_verb_leaves_out_the_strangers_that_train_does(tmp_path):
    """The reads are noise, but most papers have one reader, so the rows whose paper is a stranger are mostly true."""
    rng, store = np.random.default_rng(0), tmp_path / "store"
    reads = pd.DataFrame({"author": rng.integers(200, size=3000), "paper": rng.integers(1000, 3000, 3000), "label": 1})
    false = reads.assign(author=rng.integers(200, size=3000), paper=rng.choice(reads["paper"].unique(), 3000), label=0)
    rows = pd.concat([reads, false]).drop_duplicates(["author", "paper"])
    jobs.ingest(rows, store=store)
    jobs.add_pairs("train", rows, store=store)
    trained = jobs.train("counts", pairs="train", trees=10, store=store)
    assert trained.strangers > 500

    compared = jobs.compare(["counts"], store=store, to="pandas").set_index("name")
    assert compared.loc["counts", ["f1", "auc"]].tolist() == pytest.approx([trained.f1, trained.auc])
    assert compared["auc"].to_numpy() == pytest.approx(0.5, abs=0.05)
    ablated = jobs.ablate("counts", store=store, to="pandas").set_index("variant")
    figures = ["f1", "f1_low", "f1_high", "auc"]
    assert ablated.loc["popularity", figures].tolist() == pytest.approx(compared.loc["popularity", figures].tolist())
    page = jobs.report("counts", out=tmp_path / "report.html", ablation=False, store=store).read_text()
    assert all(f"{auc:.4f}" in page for auc in compared["auc"])
