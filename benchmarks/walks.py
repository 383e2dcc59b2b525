"""Random walks beside PecanPy and fastnode2vec, in millions of steps a second."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from held_out import HeldOut
from measure import arguments, best_of, run_process, show

from citehop.engine.threads import map_in_threads, use_threads
from citehop.models.embeddings.interface import joint_adjacency
from citehop.models.embeddings.walks import Walks

SETTINGS, LENGTH = ((1, 1), (2, 1), (0.5, 2)), 40


def steps_a_second(corpus) -> float:
    corpus.chunk(0)
    seconds, _ = best_of(1, lambda: list(map_in_threads(corpus.chunk, corpus.chunks)))
    return len(corpus.starts) * (LENGTH - 1) / seconds / 1e6


def main() -> None:
    parser = arguments(__doc__, "a data set, such as geo")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with pecanpy and fastnode2vec")
    given = parser.parse_args()
    graph = HeldOut(given.data).graph
    corpora = {f"{p},{q}": Walks(p=p, q=q, walks=2, length=LENGTH).corpus(graph) for p, q in SETTINGS}
    adjacency, script = joint_adjacency(graph, Walks().over), Path(__file__).with_name("peer_walks.py")
    with use_threads(given.threads):
        ours = {setting: steps_a_second(corpus) for setting, corpus in corpora.items()}
    with TemporaryDirectory() as folder:
        path = Path(folder, "graph.npz")
        np.savez(path, indptr=adjacency.indptr, indices=adjacency.indices, starts=corpora["1,1"].starts)
        peers = json.loads(run_process(given.peer_python, script, path, given.threads, LENGTH, *corpora).stdout)
    show(
        [
            {"p,q": setting, "citehop": rate, **peers[setting], "speed-up": rate / max(peers[setting].values())}
            for setting, rate in ours.items()
        ]
    )


if __name__ == "__main__":
    main()
