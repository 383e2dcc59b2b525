"""`citehop run --features seed259` from an empty store, beside the same stages on the usual libraries.

Each peer stage runs on a stated share of its work and is scaled. The peers are not charged for reading the input,
making walks and batches, early stopping, CIR, path counts or any statistic relative to a reference.
"""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import torch
from measure import arguments, best_of, citehop, show
from peer_embeddings import PlainLightGcn, gensim_skipgram
from peer_highorder import load, products, topn_multiply
from scipy import sparse

from citehop.engine.threads import use_threads
from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import ViewRunner
from citehop.jobs.views._embeddings import learned, model_of
from citehop.models.embeddings.lightgcn_training import Training
from citehop.models.embeddings.walks import Walks

SNAPSHOTS = 2  # the holdout's and the whole graph


def peer_stages(store: Store, data: Path, threads: int):
    """(stage, the share of it that was timed, the seconds that share took)."""
    catalog, manifest = Catalog(store), store.manifest
    params = {view: catalog.view(view).params for view in catalog.select("seed259")}
    runners = [ViewRunner(store, manifest.pairs[pairs].snapshot) for pairs in ("holdout", "test")]
    graph, pairs = runners[0].graph(), manifest.pairs["test"].distinct

    widths = []
    for view, walks in params.items():
        if isinstance(walks, Walks):
            _, seconds = gensim_skipgram(walks.corpus(graph), walks, threads, 0.02)
            widths.append(2 * walks.dimensions)
            yield f"gensim: {view}", 0.02 / SNAPSHOTS, seconds

    for run in params["lightgcn_variants"].runs:
        stops = [int(learned(runner.context(run.uses), run)["best_epoch"]) for runner in runners]
        epochs = sum(min(best + run.patience, run.epochs) for best in stops)
        peer, batches = PlainLightGcn(run, run.adjacency(graph)), list(Training(run, graph).batches())
        peer.epoch(batches[:1])
        widths += [run.dimensions] * 10
        yield f"torch.sparse: {run.weighting}, {epochs} epochs", 1 / epochs, best_of(1, lambda: peer.epoch(batches))[0]  # noqa: B023

    bpr = model_of(params["bpr"])
    short = bpr.model_copy(update={"epochs": bpr.epochs // 4})
    yield "implicit: BPR-MF", short.epochs / bpr.epochs / SNAPSHOTS, best_of(1, lambda: short.fit(graph))[0]

    rng, seconds = np.random.default_rng(0), 0.0
    author, paper = (
        np.sort(rng.integers(graph.n_authors, size=pairs // 50)),
        rng.integers(graph.n_papers, size=pairs // 50),
    )
    table = rng.random((graph.n_papers, max(widths)), np.float32)
    for width in [*widths, bpr.dimensions]:
        vectors, started = table[:, :width].copy(), time.perf_counter()
        np.einsum("ij,ij->i", vectors[author], vectors[paper])
        seconds += time.perf_counter() - started
    yield "numpy: the embeddings' scores", 1 / 50, seconds

    r, s, directions, _ = load(data)
    tenth = sparse.diags((np.arange(r.shape[0]) % 10 == 0).astype(np.float32), format="csr")
    multiply = topn_multiply(threads)
    seconds, _ = best_of(1, lambda: list(products(r, s, directions, lambda left, right: multiply(tenth @ left, right))))
    yield "sparse_dot_topn: highorder's products", 0.1 / SNAPSHOTS, seconds

    model = manifest.models["seed259"]
    rows = store.features("seed259", "holdout")
    values = rows[[column for columns in model.columns.values() for column in columns]].to_numpy(np.float32)
    booster = lightgbm.Booster(model_str=store.files.read_bytes(model.boosters[0]).decode())
    settings = {**booster.params, "num_threads": threads, "num_iterations": 140}
    fold = rng.random(len(values)) < 1 - 1 / len(model.boosters)
    binned = lightgbm.Dataset(values[fold], rows["label"][fold], params=settings).construct()
    share = 140 / booster.num_trees() / len(model.boosters)
    yield "LightGBM: training", share, best_of(1, lambda: lightgbm.train(settings, binned))[0]
    sample = np.ascontiguousarray(values[: pairs // 50])
    seconds, _ = best_of(1, lambda: booster.predict(sample, num_threads=threads))
    yield "LightGBM: predict", len(sample) / pairs / len(model.boosters), seconds


def main() -> None:
    parser = arguments(__doc__, "the geo folder")
    parser.add_argument("--store", type=Path, help="keep the store in this new folder")
    given = parser.parse_args()
    if given.store and given.store.exists():
        parser.error("--store must not exist yet")
    torch.set_num_threads(given.threads)
    with TemporaryDirectory() as scratch, use_threads(given.threads):
        store = given.store or Path(scratch, "store")
        options = "--store", store, "--out", Path(scratch, "answer.csv"), "--threads", given.threads, "--json"
        job = citehop("run", given.data, "--features", "seed259", *options)
        trained = json.loads(job.stdout)["train"]
        show(
            [
                {
                    "seconds": job.seconds,
                    "peak GiB": job.peak_gib,
                    **{key: trained[key] for key in ("features", "f1", "auc")},
                }
            ]
        )
        stages = [
            {"stage": stage, "share timed": share, "seconds": seconds, "scaled": seconds / share}
            for stage, share, seconds in peer_stages(Store(store), given.data, given.threads)
        ]
    show(stages)
    total = sum(stage["scaled"] for stage in stages)
    show([{"peers, scaled": total, "citehop": job.seconds, "speed-up": total / job.seconds}])


if __name__ == "__main__":
    main()
