"""Citation propagation from an author's reads (R·C^k) and from their co-authors' (S·R·C^k).

With every matrix row-normalised, and C taken forward (`fwd`), backward (`bwd`) or undirected (`und`):

    H0 = R               Hk = prune(H(k-1) · C)
    G0 = prune(S · R)    Gk = prune(G(k-1) · C)

Rows are not normalised again after [Pruning].

| columns | value |
|---|---|
| `rc?_???` | Hk at the pair, from `rc1_fwd` to `rc4_und` |
| `src?_???` | Gk at the pair, from `src1_fwd` to `src3_und`. G0 is `sr` |
| `*_pop` | Each of those 22, divided by log1p(the paper's readers + citations in and out) |
| `*_delta` | `rc2` to `rc4` and `src1` to `src3`, less the value of the hop before |
| `*_und_log` | log1p of the undirected ones |
"""

from collections.abc import Collection

import numpy as np
from pydantic import Field

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.csr import column_degrees, row_degrees
from citehop.engine.sparse.paths import parse_path, path_producer
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, Context, Producer, View, selective_view

_DIRECTIONS = {"fwd": ("C", "forward"), "bwd": ("C.T", "backward"), "und": ("C.und", "undirected")}


class Params(Config):
    top_k: int = Field(default=1500, ge=1, lt=2**31)
    """How many of a row's largest entries `prune` keeps."""


def declare(name: str, params: Params) -> View:
    paths, columns, previous = {}, {}, {}
    for family, start, whose, hops in (("rc", "R", "the author's", 4), ("src", "S R", "co-authors'", 3)):
        if family == "src":
            paths["sr"], columns["sr"] = start, "The paper's share of co-authors' reads"
        for direction, (symbol, word) in _DIRECTIONS.items():
            for hop in range(1, hops + 1):
                column = f"{family}{hop}_{direction}"
                paths[column] = start + f" {symbol}" * hop
                columns[column] = f"Mass that reaches the paper from {whose} reads in {hop} {word} citation hop(s)"
                if hop > 1 or family == "src":
                    previous[column] = f"{family}{hop - 1}_{direction}" if hop > 1 else "sr"
    logged = [column for column in paths if column.endswith("_und")]
    columns |= {f"{column}_pop": f"{column} / log1p(the paper's readers + citations in and out)" for column in paths}
    columns |= {f"{column}_delta": f"{column} − {before}" for column, before in previous.items()}
    columns |= {f"{column}_log": f"log1p({column})" for column in logged}

    def paths_under(column: str) -> list[str]:
        path, _, suffix = column.rpartition("_")
        if column in paths:
            return [column]
        return [path, previous[path]] if suffix == "delta" else [path]

    def prepare(context: Context, wanted: Collection[str]) -> Producer:
        graph = context.graph
        needed = {path for column in wanted for path in paths_under(column)}
        read = path_producer(graph, {own: parse_path(paths[own], top_k=params.top_k) for own in paths if own in needed})
        popularity = np.log1p(column_degrees(graph.reads) + column_degrees(graph.cites) + row_degrees(graph.cites))
        damping = ratio(np.ones_like(popularity), popularity)

        def produce(block: Block) -> Columns:
            raw, damped = read(block), damping[block.paper]

            def derived(column: str) -> np.ndarray:
                path, _, suffix = column.rpartition("_")
                if suffix == "pop":
                    return raw[path] * damped
                if suffix == "delta":
                    return raw[path] - raw[previous[path]]
                return np.log1p(raw[path])

            return {column: raw[column] if column in paths else derived(column) for column in wanted}

        return produce

    return selective_view(name, columns, prepare, params, uses=("reads", "cites", "coauthors"))
