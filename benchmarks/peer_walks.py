"""Millions of steps a second for PecanPy and fastnode2vec, as JSON. Arguments: GRAPH.npz THREADS LENGTH P,Q...

Only their compiled kernels are timed, without compiling or turning walks into text. fastnode2vec, which makes one
walk a call, gets a parallel loop around it. PecanPy needs numpy 1, so this runs in an environment of its own.
"""

import json
import sys
import time

import numba
import numpy as np
from fastnode2vec.graph import _random_walk
from numba_progress import ProgressBar
from pecanpy import pecanpy


@numba.njit(parallel=True)
def fastnode2vec_walks(indptr, indices, length, p, q, starts):
    walks = np.empty((len(starts), length), indices.dtype)
    for i in numba.prange(len(starts)):
        walks[i] = _random_walk(indptr, indices, length, p, q, starts[i])
    return walks


def main(path, threads, length, *settings):
    numba.set_num_threads(int(threads))
    graph, length, rates = dict(np.load(path)), int(length), {}

    def rate(walk, starts):
        walk(starts[:8])
        started = time.perf_counter()
        walk(starts)
        return len(starts) * (length - 1) / (time.perf_counter() - started) / 1e6

    for setting in settings:
        p, q = map(float, setting.split(","))
        # PecanPy's table per edge (PreComp) takes Σ degree² entries, so second-order walks are made on the fly.
        walker = (pecanpy.FirstOrderUnweighted if p == q == 1 else pecanpy.SparseOTF)(p=p, q=q)
        walker.indptr, walker.indices = (graph[name].astype(np.uint32) for name in ("indptr", "indices"))
        walker.data = np.ones(len(walker.indices), np.float32)
        steps = walker.get_has_nbrs(), walker.get_move_forward()
        starts = graph["starts"]
        with ProgressBar(total=1, disable=True) as bar:
            rates[setting] = {
                "PecanPy": rate(
                    lambda some: walker._random_walks(len(some), length - 1, None, some, *steps, bar),  # noqa: B023
                    starts[: None if p == q == 1 else len(starts) // 10].astype(np.uint32),
                )
            }
        rates[setting]["fastnode2vec"] = rate(
            lambda some: fastnode2vec_walks(graph["indptr"], graph["indices"], length, p, q, some),  # noqa: B023
            starts,
        )
    print(json.dumps(rates))


if __name__ == "__main__":
    main(*sys.argv[1:])
