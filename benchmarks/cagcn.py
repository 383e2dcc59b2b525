"""On the Loseit split: CIR weights beside scipy, and Recall@20 over all items for LightGCN, CAGCN and CAGCN*.

The epoch is chosen on a slice of the training pairs, and test pairs may be drawn as negatives.
"""

import sys
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from measure import arguments, best_of, show
from peer_embeddings import scipy_cir
from scipy import sparse

from citehop import jobs
from citehop.engine.sparse.cir import common_interacted_ratio
from citehop.engine.sparse.csr import binary
from citehop.engine.threads import use_threads
from citehop.featurestore import Store
from citehop.models.embeddings.interface import joint_adjacency
from citehop.models.embeddings.lightgcn import LightGcn
from citehop.models.embeddings.lightgcn_training import Training
from citehop.models.torch_threads import torch_threads

# Chosen with --validate.
SETTINGS = {"over": ("reads",), "popular_negatives": 0, "coauthor_negatives": 0, "stop_on": "recall"}
SETTINGS |= {"negatives": 8, "learning_rate": 0.01, "l2": 0.01, "batches": 8, "epochs": 80, "patience": 8}
MODELS = {
    "LightGCN": ({"layers": 1}, 0.0588),
    "CAGCN-jc": ({"layers": 3, "weighting": "cagcn"}, 0.0622),
    "CAGCN*-jc": ({"layers": 2, "weighting": "cagcn*"}, 0.0654),
}


def load(folder, validate):
    """The graph, and the pairs to find. An item that occurs only among those has index 0 and is never found."""
    with TemporaryDirectory() as path:
        jobs.ingest(reads=folder / "train.txt", store=path)
        graph, ids = Store(path).graph(), Store(path).ids
    if validate:
        reads = graph.reads.tocoo()
        held = np.random.default_rng(0).random(reads.nnz) < 0.1
        rest = sparse.csr_array((reads.data[~held], (reads.row[~held], reads.col[~held])), reads.shape)
        return replace(graph, reads=rest), reads.row[held], reads.col[held]
    test = pd.read_csv(folder / "test.txt", sep=" ", header=None).drop_duplicates()
    return graph, ids["author"].encode(pa.array(test[0])), ids["paper"].encode(pa.array(test[1]))


def recall(embedding, graph, author, paper, top=20):
    best = np.zeros((graph.n_authors, top), int)
    for first in range(0, graph.n_authors, 512):
        scores = embedding.authors[first : first + 512] @ embedding.papers.T
        scores[graph.reads[first : first + 512].nonzero()] = scores[:, 0] = -np.inf
        best[first : first + 512] = np.argpartition(scores, -top, axis=1)[:, -top:]
    return pd.Series((best[author] == paper[:, None]).any(axis=1)).groupby(author).mean().mean()


def published_schedule(name, graph, author, paper, threads):
    """The authors' own run: small steps on all training pairs, and the best of the epochs that were judged."""
    schedule = {"negatives": 1, "learning_rate": 0.001, "batches": graph.reads.nnz // 2048}
    l2 = 0.001 if "*" in name else 0.0001
    training = Training(LightGcn(**SETTINGS | MODELS[name][0] | schedule | {"l2": l2}), graph)
    found = {}
    with torch_threads(threads):
        for epoch in range(1, 1001):
            training.epoch()
            if epoch % 20 == 0:
                found[epoch] = recall(training.embedding(training.state()), graph, author, paper)
                print(f"{name}, epoch {epoch}: {found[epoch]:.4f}", file=sys.stderr, flush=True)
                if epoch - max(found, key=found.get) >= 200:
                    break
    best = max(found, key=found.get)
    return {"model": name, "best epoch": best, "Recall@20": found[best], "last epoch": epoch, "then": found[epoch]}


def time_weights(graph):
    adjacency, reads = joint_adjacency(graph, ["reads"]), binary(graph.reads)
    seconds, ours = best_of(3, lambda: common_interacted_ratio(adjacency, "jc"))
    peer_seconds, (into_users, into_items) = best_of(1, lambda: scipy_cir(reads))
    gap = abs(ours - sparse.block_array([[None, into_users], [into_items, None]])).max()
    show([{"citehop s": seconds, "scipy s": peer_seconds, "speed-up": peer_seconds / seconds, "largest gap": gap}])


def main() -> None:
    parser = arguments(__doc__, "the loseit folder")
    parser.add_argument("--only", choices=["weights", "recall"])
    parser.add_argument("--validate", action="store_true", help="judge on a tenth of the training pairs instead")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--published", action="store_true", help="run the authors' schedule instead, for an hour")
    given = parser.parse_args()
    graph, author, paper = load(given.data, given.validate)
    with use_threads(given.threads):
        if given.published:
            for name in given.models:
                show([published_schedule(name, graph, author, paper, given.threads)])
            return
        if given.only != "recall":
            time_weights(graph)
        if given.only != "weights":
            for name in given.models:
                own, published = MODELS[name]
                models = [LightGcn(**SETTINGS, **own, seed=seed) for seed in range(given.seeds)]
                found = [recall(model.fit(graph), graph, author, paper) for model in models]
                figures = {"Recall@20": np.mean(found), "lowest": min(found), "highest": max(found)}
                show([{"model": name, **figures, "published": published}])


if __name__ == "__main__":
    main()
