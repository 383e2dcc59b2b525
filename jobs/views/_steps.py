"""Typed paths: from text such as `S R C.T:sym` to the engine's hops on one graph."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from citehop.engine.sparse.propagation import Hop, Path, Propagation, Step
from citehop.schemas.graph import Graph, column_degrees, row_degrees, undirected
from citehop.schemas.view import Producer

MAX_HOPS = 16

# symbol → the relation, and the kinds of node that it leads from and to
SYMBOLS = {
    "R": ("reads", "author", "paper"),
    "R.T": ("reads", "paper", "author"),
    "W": ("wrote", "author", "paper"),
    "W.T": ("wrote", "paper", "author"),
    "S": ("coauthors", "author", "author"),
    "S.T": ("coauthors", "author", "author"),
    "C": ("cites", "paper", "paper"),
    "C.T": ("cites", "paper", "paper"),
    "C.und": ("cites", "paper", "paper"),
}
# normalisation → the powers of the row's and the column's degree that divide an entry
NORMALISATIONS = {"row": (1, 0), "column": (0, 1), "sym": (0.5, 0.5), "none": (0, 0)}


class Factor(NamedTuple):
    symbol: str
    normalisation: str
    top_k: int


def parse_path(text: str, normalisation: str = "row", top_k: int = 0) -> tuple[Factor, ...]:
    """The factors of a path from authors to papers. Every product is pruned to `top_k`; the first factor is not."""
    factors: list[Factor] = []
    at = "author"
    for word in text.replace("·", " ").replace("*", " ").replace("@", " ").split():
        symbol, _, own = word.partition(":")
        if symbol not in SYMBOLS:
            raise ValueError(f"{symbol!r} in the path {text!r} is none of {', '.join(SYMBOLS)}")
        if (own or normalisation) not in NORMALISATIONS:
            raise ValueError(f"{own or normalisation!r} in the path {text!r} is none of {', '.join(NORMALISATIONS)}")
        _, source, target = SYMBOLS[symbol]
        if source != at:
            raise ValueError(f"in the path {text!r}, {symbol} starts from {source}s, but the path is at {at}s there")
        factors.append(Factor(symbol, own or normalisation, top_k if factors else 0))
        at = target
    if at != "paper":
        raise ValueError(f"the path {text!r} must end at papers")
    if len(factors) > MAX_HOPS:
        raise ValueError(f"a path may have {MAX_HOPS} factors, not {len(factors)}")
    return tuple(factors)


def relation_matrix(graph: Graph, symbol: str) -> csr_array:
    if symbol == "C.und":
        return undirected(graph)
    matrix = getattr(graph, SYMBOLS[symbol][0])
    return matrix.T.tocsr() if symbol.endswith(".T") else matrix


def normalised(matrix: csr_array, normalisation: str) -> Step:
    row_power, column_power = NORMALISATIONS[normalisation]
    row_scale = np.maximum(row_degrees(matrix), 1) ** -float(row_power)
    return Step(matrix, row_scale, np.maximum(column_degrees(matrix), 1) ** -float(column_power))


def path_producer(graph: Graph, paths: Mapping[str, tuple[Factor, ...]]) -> Producer:
    """One column per path."""
    kinds = {factor[:2] for path in paths.values() for factor in path}
    steps = {(symbol, how): normalised(relation_matrix(graph, symbol), how) for symbol, how in kinds}
    hops: list[Path] = [tuple(Hop(steps[factor[:2]], factor.top_k) for factor in path) for path in paths.values()]
    propagation, names = Propagation(hops), list(paths)
    return lambda block: dict(zip(names, propagation.read(block.authors, block.starts, block.paper), strict=True))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """0 where the denominator is."""
    return np.divide(top, bottom, out=np.zeros(top.shape, np.float32), where=bottom != 0)
