"""One more id must not draw a view's samples or random starts again."""

import numpy as np
import pandas as pd

from citehop import jobs
from citehop.featurestore import Store

VIEWS = ["spectral", "topics", "factors", "content"]


def test_a_new_paper_whose_id_sorts_first_moves_far_less_than_another_seed(scholarly, tmp_path):
    store, rng = Store(tmp_path / "store"), np.random.default_rng(0)
    reads = pd.DataFrame(scholarly.reads + 1, columns=["author", "paper"])
    content = pd.DataFrame({"paper": np.arange(scholarly.n_papers) + 1, "vector": list(scholarly.content())})
    pairs = pd.DataFrame({"author": rng.choice(reads["author"], 400), "paper": rng.choice(reads["paper"], 400)})
    jobs.ingest(reads=reads, content=content, test=pairs, store=store)

    def features(seed):
        for view in VIEWS:
            jobs.materialize(view, store=store, seed=seed)
        return {view: store.features(view, "test").iloc[:, 2:] for view in VIEWS}

    redrawn, before = features(1), features(2)
    jobs.ingest(reads=pd.DataFrame({"author": [5], "paper": [0]}), store=store)
    after = features(2)
    for view, own in before.items():
        by_paper, by_seed = (((other[view] - own).abs().mean() / own.std()).mean() for other in (after, redrawn))
        assert by_paper < by_seed / 3, view
