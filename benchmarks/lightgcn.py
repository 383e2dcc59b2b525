"""LightGCN's training time to an AUC on held-out reads, beside plain torch.sparse; and one SpMM beside its peers.

Both use the same settings and sampler, with uniform negatives. Measuring the AUC is not timed.
"""

import time

import numpy as np
import torch
from held_out import HeldOut
from measure import arguments, best_of, show
from peer_embeddings import PlainLightGcn

from citehop.engine.sparse.spmm import spmm
from citehop.engine.threads import use_threads
from citehop.models.embeddings.lightgcn import LightGcn
from citehop.models.embeddings.lightgcn_training import Training


def time_to(target: float, epochs: int, epoch, auc) -> dict[str, float]:
    seconds = 0.0
    for number in range(1, epochs + 1):  # noqa: B007
        started = time.perf_counter()
        epoch()
        seconds += time.perf_counter() - started
        if (reached := auc()) >= target:
            break
    return {"seconds": seconds, "epochs": number, "AUC": reached}


def main() -> None:
    parser = arguments(__doc__, "a data set, such as geo")
    parser.add_argument("--auc", type=float, default=0.975)
    given = parser.parse_args()
    held = HeldOut(given.data)
    model = LightGcn(loss="bpr", negatives=1, learning_rate=0.04, betas=(0.9, 0.999), l2=0.005, content=False)
    graph, adjacency = held.graph, model.adjacency(held.graph)
    torch.set_num_threads(given.threads)
    with use_threads(given.threads):
        Training(model, graph).epoch()  # loads the kernels
        ours, sampler, peer = Training(model, graph), Training(model, graph), PlainLightGcn(model, adjacency)

        def our_auc() -> float:
            embedding = ours.embedding(ours.state())
            return held.auc(embedding.authors, embedding.papers)

        def peer_auc() -> float:
            with torch.no_grad():
                return held.auc(*np.split(peer.propagate().numpy(), [graph.n_authors]))

        rows = {
            "citehop": time_to(given.auc, model.epochs, ours.epoch, our_auc),
            "torch.sparse": time_to(given.auc, model.epochs, lambda: peer.epoch(sampler.batches()), peer_auc),
        }
        show(
            [{"": name, **row, "× citehop": row["seconds"] / rows["citehop"]["seconds"]} for name, row in rows.items()]
        )
        dense = np.random.default_rng(0).random((adjacency.shape[0], 128), np.float32)
        products = {
            "citehop": lambda: spmm(adjacency, dense),
            "torch.sparse": lambda: torch.sparse.mm(peer.adjacency, torch.from_numpy(dense)),
            "scipy": lambda: adjacency @ dense,
        }
        show([{"SpMM, d=128": name, "ms": 1000 * best_of(3, work)[0]} for name, work in products.items()])


if __name__ == "__main__":
    main()
