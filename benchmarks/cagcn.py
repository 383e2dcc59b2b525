"""On the Loseit split: CIR weights beside scipy, and Recall@20 over all items for LightGCN, CAGCN and CAGCN*.

Only the layers and the weighting are set. Test pairs choose nothing, and may be drawn as negatives.
"""

import sys
import time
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

MODELS = {
    "LightGCN": ({"layers": 1}, 0.0588),
    "CAGCN-jc": ({"layers": 3, "weighting": "cagcn"}, 0.0622),
    "CAGCN*-jc": ({"layers": 2, "weighting": "cagcn*"}, 0.0654),
}
PUBLISHED = {"loss": "bpr", "negatives": 1, "learning_rate": 0.001, "betas": (0.9, 0.999)}
PATIENCE = 60  # epochs of the published schedule without a gain


def load(folder):
    """The graph, and the test pairs. An item that occurs only among those has index 0 and is never found."""
    with TemporaryDirectory() as path:
        jobs.ingest(reads=folder / "train.txt", store=path)
        graph, ids = Store(path).graph(), Store(path).ids
    test = pd.read_csv(folder / "test.txt", sep=" ", header=None).drop_duplicates().sort_values(0)
    return graph, ids["author"].encode(pa.array(test[0])), ids["paper"].encode(pa.array(test[1]))


def validation_split(graph):
    """The graph without one read of each user, and those pairs."""
    reads, degrees = graph.reads.copy(), np.diff(graph.reads.indptr)
    author = np.flatnonzero(degrees > 1)
    held = reads.indptr[author] + np.random.default_rng(0).integers(degrees[author])
    paper = reads.indices[held]
    reads.data[held] = 0
    reads.eliminate_zeros()
    return replace(graph, reads=reads), author, paper


def recalls(embedding, graph, author, paper):
    """Recall@20 over all unread items, and a smooth one that varies less, where a pair counts half at rank 20."""
    ranks = np.empty(len(author))
    for first in range(0, graph.n_authors, 128):
        scores = embedding.authors[first : first + 128] @ embedding.papers.T
        scores[graph.reads[first : first + 128].nonzero()] = scores[:, 0] = -np.inf
        for pair in np.flatnonzero((author >= first) & (author < first + 128)):
            own = scores[author[pair] - first]
            ranks[pair] = np.count_nonzero(own >= own[paper[pair]])
    found = pd.DataFrame({"Recall@20": ranks <= 20, "smooth": 1 / (1 + (ranks / 20) ** 2)})
    return found.groupby(author).mean().mean().to_dict()


def published_schedule(name, graph, threads):
    """The authors' small steps. Returns the embedding of the epoch that is best on validation, and its figures."""
    rest, author, paper = validation_split(graph)
    l2 = 0.001 if "*" in name else 0.0001
    model = LightGcn(**MODELS[name][0], **PUBLISHED, batches=rest.reads.nnz // 2048, l2=l2)
    training, best = Training(model, rest), {"smooth": 0}
    with torch_threads(threads):
        for epoch in range(1, 1001):
            training.epoch()
            if epoch % 20:
                continue
            state = training.state()
            figures = {"epoch": epoch, **recalls(training.embedding(state), rest, author, paper)}
            print(name, "on validation:", figures, file=sys.stderr, flush=True)
            if figures["smooth"] > best["smooth"]:
                best, learned = figures, {"best": state[0], "layer_weights": state[1]}
            elif epoch - best["epoch"] >= PATIENCE:
                break
    return model.embed(graph, learned), best


def time_weights(graph):
    adjacency, reads = joint_adjacency(graph, ["reads"]), binary(graph.reads)
    seconds, ours = best_of(3, lambda: common_interacted_ratio(adjacency, "jc"))
    peer_seconds, (into_users, into_items) = best_of(1, lambda: scipy_cir(reads))
    gap = abs(ours - sparse.block_array([[None, into_users], [into_items, None]])).max()
    show([{"citehop s": seconds, "scipy s": peer_seconds, "speed-up": peer_seconds / seconds, "largest gap": gap}])


def published_row(name, graph, author, paper, threads):
    started = time.process_time()
    embedding, best = published_schedule(name, graph, threads)
    row = {"model": name, "epoch": best["epoch"], "CPU s": time.process_time() - started}
    return row | {"validation": best["Recall@20"], "test": recalls(embedding, graph, author, paper)["Recall@20"]}


def default_row(name, graph, author, paper, seeds, negatives):
    settings, published = MODELS[name]
    found, seconds = [], []
    for seed in range(seeds):
        started = time.process_time()
        embedding = LightGcn(**settings, negatives=negatives, seed=seed).fit(graph)
        seconds.append(time.process_time() - started)
        found.append(recalls(embedding, graph, author, paper)["Recall@20"])
    figures = {"Recall@20": np.mean(found), "lowest": min(found), "highest": max(found), "published": published}
    return {"model": name, **figures, "CPU s": np.median(seconds)}


def main() -> None:
    parser = arguments(__doc__, "the loseit folder")
    parser.add_argument("--only", choices=["weights", "recall"])
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--validate", action="store_true", help="judge on one training pair of each user instead")
    choice.add_argument("--published", action="store_true", help="run the authors' schedule, for minutes a model")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--negatives", type=int, default=LightGcn().negatives)
    given = parser.parse_args()
    graph, author, paper = load(given.data)
    if given.validate:
        graph, author, paper = validation_split(graph)
    with use_threads(given.threads):
        if given.only != "recall" and not given.published:
            time_weights(graph)
        for name in given.models if given.only != "weights" else ():
            if given.published:
                show([published_row(name, graph, author, paper, given.threads)])
            else:
                show([default_row(name, graph, author, paper, given.seeds, given.negatives)])


if __name__ == "__main__":
    main()
