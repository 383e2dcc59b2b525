"""The one path language: from text such as `S R C.T:sym` to matrices and hops on a graph.

A factor is a symbol, and after `:` a normalisation. That is a name, or the two powers of the row's and the column's
degree that divide an entry, as in `R:0.5,0`. Beside the built-in symbols stand those of a store's declared relations,
as in `R V V.T`. In a weighted one, a degree is the sum of the weights.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from scipy.sparse import eye_array

from citehop.engine.sparse.csr import undirected_links
from citehop.engine.sparse.layouts import companions, union_layout
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.propagation import Hop, Propagation
from citehop.schemas.graph import Graph, is_symbol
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
    "S+I": ("coauthors", "author", "author"),
    "C": ("cites", "paper", "paper"),
    "C.T": ("cites", "paper", "paper"),
    "C.und": ("cites", "paper", "paper"),
    "C.und+I": ("cites", "paper", "paper"),
}
NORMALISATIONS = {"row": (1, 0), "column": (0, 1), "sym": (0.5, 0.5), "none": (0, 0)}


class Factor(NamedTuple):
    symbol: str
    normalisation: str
    top_k: int


def parse_path(
    text: str, normalisation: str = "row", top_k: int = 0, own: Collection[str] = (), *, declared: bool = False
) -> tuple[Factor, ...]:
    """The factors of a path from authors to papers. Every product is pruned to `top_k`; the first factor is not.

    `own` names further normalisations, which the caller gives to `path_producer`.
    With `declared`, it may follow declared relations, and then needs `check_ends` once their kinds of node are known.
    """
    factors: list[Factor] = []
    for word in text.replace("·", " ").replace("*", " ").replace("@", " ").split():
        symbol, _, named = word.partition(":")
        how = named or normalisation
        if symbol not in SYMBOLS and not (declared and is_symbol(symbol.removesuffix(".T"))):
            raise ValueError(f"{symbol!r} in the path {text!r} is none of {', '.join(SYMBOLS)}")
        if how not in own and _powers(how) is None:
            known = f"{', '.join(NORMALISATIONS)}, nor two powers from 0 to 1 such as 0.5,0"
            raise ValueError(f"{how!r} in the path {text!r} is none of {known}")
        factors.append(Factor(symbol, how, top_k if factors else 0))
    if all(factor.symbol in SYMBOLS for factor in factors):
        check_ends([factor.symbol for factor in factors], {})
    if len(factors) > MAX_HOPS:
        raise ValueError(f"a path may have {MAX_HOPS} factors, not {len(factors)}")
    return tuple(factors)


def check_ends(path: Sequence[str], declared: Mapping[str, tuple[str, str]]) -> None:
    """Refuse symbols that do not lead from authors to papers. `declared` has the kinds that each relation joins."""
    ends = {symbol: (source, target) for symbol, (_, source, target) in SYMBOLS.items()}
    for symbol, (source, target) in declared.items():
        ends |= {symbol: (source, target), f"{symbol}.T": (target, source)}
    text, at = " ".join(path), "author"
    for symbol in path:
        if symbol not in ends:
            raise ValueError(f"{symbol!r} in the path {text!r} is none of {', '.join(ends)}")
        source, target = ends[symbol]
        if source != at:
            raise ValueError(
                f"in the path {text!r}, {symbol} starts from {_plural(source)}, but the path is at {_plural(at)} there"
            )
        at = target
    if at != "paper":
        raise ValueError(f"the path {text!r} must end at papers")


def input_of(symbol: str) -> str:
    """What a view `uses` if it follows this symbol."""
    return SYMBOLS[symbol][0] if symbol in SYMBOLS else symbol.removesuffix(".T")


def _plural(kind: str) -> str:
    return kind if kind.endswith("s") else f"{kind}s"


def _powers(normalisation: str) -> tuple[float, ...] | None:
    if re.fullmatch(r"(1|0(\.\d+)?),(1|0(\.\d+)?)", normalisation):
        return tuple(map(float, normalisation.split(",")))
    return NORMALISATIONS.get(normalisation)


def matrix_of(graph: Graph, factor: str) -> Matrix:
    """One factor, such as `C.T:sym`. By itself a symbol is not normalised."""
    symbol, _, normalisation = factor.partition(":")
    if symbol in SYMBOLS:
        relation, weighted = getattr(graph, input_of(symbol)), False
    else:
        declared = graph.relations[input_of(symbol)]
        relation, weighted = declared.edges, declared.weighted
    kept, plain = companions(relation), symbol.removesuffix(".T")
    if plain not in kept:
        matrix = Matrix.of(relation, weighted)
        if ".und" in plain:
            matrix = Matrix.ones(undirected_links(graph), graph.n_papers, is_symmetric=True)
        if "+I" in plain:
            size = matrix.shape[0]
            with_loops = union_layout(matrix.pattern(), eye_array(size, dtype=bool, format="csr"))
            matrix = Matrix.ones(with_loops, size, is_symmetric=matrix.is_symmetric)
        kept.setdefault(plain, matrix)
    matrix = kept[plain] if symbol == plain else kept[plain].T
    return matrix.normalised(*_powers(normalisation or "none") or ())


def path_producer(graph: Graph, paths: Mapping[str, Sequence[Factor]], **own: Callable[[Matrix], Matrix]) -> Producer:
    """One column per path."""
    matrices = {
        (symbol, how): own[how](matrix_of(graph, symbol)) if how in own else matrix_of(graph, f"{symbol}:{how}")
        for symbol, how in {factor[:2] for path in paths.values() for factor in path}
    }
    hops = [tuple(Hop(matrices[factor[:2]], factor.top_k) for factor in path) for path in paths.values()]
    propagation, names = Propagation(hops), list(paths)
    return lambda block: dict(zip(names, propagation.read(block.authors, block.starts, block.paper), strict=True))
